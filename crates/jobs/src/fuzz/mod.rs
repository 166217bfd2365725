//! Fuzzing as a job: its options, and running a finding again.

mod campaigns;
mod report;

pub use report::FuzzReport;

use crate::{
    Document, Job, JobError, Json, Report, Run, Workspace, parse_address, rules::check_overrides,
    source::ChainNode,
};
use alloy_primitives::Address;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Instant;
use strum::VariantArray;
use substate_archive::ArchiveError;
use substate_fuzz::{Exploration, Knowledge, Options};
use substate_model::{BlockRanges, Overrides, Selection, TxRef, list, schema};
use substate_replayer::{History, StateAt};
use substate_scenario::Export;
use substate_sequence::{Finding, Invariant, Oracle, Reproducer, Reproduction};
use substate_symbols::Names;

const DEFAULT_EXECUTIONS: u64 = 200_000;
const MAX_CONTRACTS: u32 = 10_000;
const STRATEGIES: &str = "Strategies";
/// How many of the unknown values an inconclusive run names.
const NAMED_KEYS: usize = 8;

/// Fuzz contracts in their recorded state: those that are named, or all that the selection calls.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FuzzSpec {
    /// The contracts, and the transactions whose calls are the seeds.
    #[arg(skip)]
    #[serde(flatten)]
    pub selection: Selection,
    /// How many calls to make to each contract. The default is 200,000.
    #[arg(long, value_name = "N")]
    #[schemars(range(min = 1), example = DEFAULT_EXECUTIONS)]
    pub executions: Option<u64>,
    /// Stop with each contract after this many seconds. Such a run cannot be repeated exactly.
    #[arg(long, value_name = "N")]
    #[schemars(range(min = 1))]
    pub seconds: Option<u32>,
    /// Fuzz only this many contracts, the most called.
    #[arg(long, value_name = "N")]
    #[schemars(range(min = 1, max = MAX_CONTRACTS))]
    pub top: Option<u32>,
    /// Other contracts that sequences may call too.
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address, value_delimiter = ',')]
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<schema::AddressText>")]
    pub with: Vec<Address>,
    /// Start from the state just before this transaction, and not after the last selected one.
    #[arg(long, value_name = "TX")]
    pub at: Option<TxRef>,
    /// What must stay true, such as 'balance >= totalSupply()'. There may be several.
    #[arg(long, value_name = "TEXT")]
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<String>")]
    pub invariant: Vec<Invariant>,
    /// Look only for these faults, such as `reentrancy,ether_gain`. The default is all but
    /// `invalid_opcode`.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<Oracle>")]
    pub oracle: Vec<Oracle>,
    /// The name of a configured node, to settle the values that findings rest on.
    #[arg(skip)]
    pub source: Option<String>,
    /// Do not fuzz, and only run this finding again. It needs no archive.
    #[arg(long, value_name = "FILE")]
    #[schemars(with = "Option<Document<Json>>")]
    pub reproduce: Option<Document<Reproducer>>,
    /// For a finding that is run again: replaced code, balances or slots, to try a repair.
    #[arg(long = "override", value_name = "FILE")]
    #[serde(rename = "override")]
    pub overrides: Option<Document<Overrides>>,
    /// How the next call is chosen: `random`, `depth-first` or `learned`. The default is `random`.
    #[arg(long, value_name = "NAME", help_heading = STRATEGIES)]
    pub exploration: Option<Exploration>,
    /// Do not walk a model of the recorded calls.
    #[arg(long, help_heading = STRATEGIES)]
    pub no_model: bool,
    /// Do not vary time, fees, gas and callees.
    #[arg(long, help_heading = STRATEGIES)]
    pub no_contexts: bool,
    /// Start from what an earlier run has learnt.
    #[arg(long, value_name = "FILE", help_heading = STRATEGIES)]
    #[schemars(with = "Option<Document<Json>>")]
    pub knowledge: Option<Document<Knowledge>>,
    /// Add what this run has learnt to its report.
    #[arg(skip)]
    pub save_knowledge: bool,
    /// Artifacts by address, to name slots, calls, events and reverts.
    #[arg(skip)]
    pub names: Option<Document<Names>>,
}

/// An invariant has commas of its own.
fn one_or_many<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Vec<Invariant>, D::Error> {
    let texts: Vec<String> =
        serde_with::As::<serde_with::OneOrMany<serde_with::Same>>::deserialize(field)?;
    texts.iter().map(|text| text.parse().map_err(serde::de::Error::custom)).collect()
}

impl Job for FuzzSpec {
    const TYPE: &'static str = "fuzz";

    type Findings = FuzzReport;

    fn selection(&self) -> Option<&Selection> {
        self.reproduce.is_none().then_some(&self.selection)
    }

    fn reads_history(&self) -> bool {
        true
    }

    fn check(&self, workspace: &Workspace, _: &BlockRanges) -> Result<(), JobError> {
        match &self.reproduce {
            Some(reproducer) => self.check_reproduction(reproducer)?,
            None => self.check_search()?,
        }
        ChainNode::check(self.source.as_deref(), workspace)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report<FuzzReport>, JobError> {
        let start = Instant::now();
        let mut done = match &self.reproduce {
            Some(reproducer) => campaigns::Fuzzed {
                report: self.reproduce(reproducer, run)?,
                seconds: start.elapsed().as_secs_f64(),
                missing: BlockRanges::default(),
            },
            None => campaigns::run_all(self, run)?,
        };
        let names = self.names.as_deref().cloned().unwrap_or_default();
        for finding in &mut done.report.findings {
            self.export(finding, &names)?;
        }
        let passed = done.report.findings.is_empty();
        Ok(run.report::<Self>(done.report, passed, done.seconds, &done.missing))
    }
}

impl FuzzSpec {
    fn check_search(&self) -> Result<(), JobError> {
        let has_invariant = !self.invariant.is_empty();
        let faults = [
            (self.executions == Some(0), "executions", "executions must be at least 1"),
            (self.seconds == Some(0), "seconds", "seconds must be at least 1"),
            (
                self.top.is_some_and(|top| !(1..=MAX_CONTRACTS).contains(&top)),
                "top",
                "top must be from 1 to 10,000",
            ),
            (self.overrides.is_some(), "override", "an override goes with --reproduce"),
            (
                has_invariant && self.selection.address.len() != 1,
                "invariant",
                "an invariant is about one contract: name it",
            ),
            (
                !has_invariant && self.oracle.contains(&Oracle::Invariant),
                "oracle",
                "the oracle `invariant` needs an --invariant to check",
            ),
        ];
        match faults.into_iter().find(|(applies, ..)| *applies) {
            Some((_, field, problem)) => Err(JobError::invalid(field, problem)),
            None => Ok(()),
        }
    }

    fn check_reproduction(&self, reproducer: &Reproducer) -> Result<(), JobError> {
        if let Some(problem) = reproducer.problem() {
            return Err(JobError::invalid("reproduce", problem));
        }
        let unused = [
            ("address", self.selection != Selection::default()),
            ("executions", self.executions.is_some()),
            ("seconds", self.seconds.is_some()),
            ("top", self.top.is_some()),
            ("with", !self.with.is_empty()),
            ("at", self.at.is_some()),
            ("invariant", !self.invariant.is_empty()),
            ("oracle", !self.oracle.is_empty()),
        ];
        if let Some((field, _)) = unused.into_iter().find(|(_, is_given)| *is_given) {
            let problem = "--reproduce runs only the finding's own calls, and takes no selection or option of a search";
            return Err(JobError::invalid(field, problem));
        }
        self.overrides.as_deref().map_or(Ok(()), check_overrides)
    }

    fn options(&self) -> Options {
        let usual_executions = if self.seconds.is_some() { u64::MAX } else { DEFAULT_EXECUTIONS };
        let mut oracles = self.oracle.clone();
        if oracles.is_empty() {
            oracles.extend(Oracle::VARIANTS.iter().filter(|own| **own != Oracle::InvalidOpcode));
        }
        oracles.push(Oracle::Invariant);
        Options {
            seed: self.selection.seed,
            executions: self.executions.unwrap_or(usual_executions),
            oracles,
            invariants: self.invariant.clone(),
            exploration: self.exploration.unwrap_or_default(),
            uses_model: !self.no_model,
            uses_contexts: !self.no_contexts,
        }
    }

    fn reproduce(&self, reproducer: &Reproducer, run: &Run<'_>) -> Result<FuzzReport, JobError> {
        let history = self.history_for_repair(run)?;
        let mut block = None;
        if let Some((history, start)) = history.as_ref().zip(reproducer.start)
            && history.held().contains(start.block)
        {
            // The archive at hand may be of another chain.
            let own = history.block(start.block)?;
            block = (own.env == reproducer.env).then_some(own);
        }
        let state = match (&history, &block, reproducer.start) {
            (Some(history), Some(block), Some(start)) => StateAt::new(history, block, start.index),
            _ if self.source.is_some() => {
                let problem =
                    "a node can be asked only with an archive that has the finding's block";
                return Err(JobError::invalid("source", problem));
            }
            _ => StateAt::unrecorded(),
        };
        let overrides = self.overrides.as_deref().cloned().unwrap_or_default();
        let findings = match reproducer.reproduce(&overrides, state)? {
            Reproduction::Found(finding) => vec![*finding],
            Reproduction::Gone => Vec::new(),
            Reproduction::Inconclusive(keys) => {
                let keys = keys.iter().take(NAMED_KEYS).join(", ");
                let problem = format!(
                    "inconclusive: the fault does not show, but the run reads what is not known \
                     ({keys}); give those values in the override, or use the archive and --rpc URL"
                );
                return Err(JobError::invalid("override", problem));
            }
        };
        let mut report =
            FuzzReport { executions: reproducer.steps.len() as u64, ..FuzzReport::default() };
        report.add_findings(findings);
        Ok(report)
    }

    /// Only replaced code can read more than a finding has, and even that may do without an archive.
    fn history_for_repair(&self, run: &Run<'_>) -> Result<Option<History>, JobError> {
        if self.overrides.is_none() && self.source.is_none() {
            return Ok(None);
        }
        match run.history(self.source.as_deref()) {
            Err(JobError::Archive(ArchiveError::NotFound(_))) => Ok(None),
            history => history.map(Some),
        }
    }

    /// Gives a finding its scenario file, and its names.
    fn export(&self, finding: &mut Finding, names: &Names) -> Result<(), JobError> {
        let reproducer = &finding.reproducer;
        let oracle = reproducer.oracle;
        let title = match oracle {
            Oracle::Invariant => format!("The invariant holds in {:#x}", finding.contract),
            _ => {
                format!("No {} in {:#x}", substate_report::format::words(oracle), finding.contract)
            }
        };
        let export = Export::new(title, reproducer.trial(), &reproducer.whole_state()?, names)
            .with_guesses(reproducer.uncertain.clone());
        // A file that users have edited may hold what no scenario can, and its finding still counts.
        match export.without_fault(oracle, reproducer.invariant.clone()) {
            Err(error) => tracing::warn!("a finding has no scenario: {error}"),
            Ok((text, outcome)) => {
                finding.scenario = Some(text);
                if self.names.is_some() {
                    let steps = outcome.steps.into_iter().map(|step| step.explanation);
                    finding.named = steps.filter(|step| !step.calls.is_empty()).collect();
                }
            }
        }
        Ok(())
    }
}
