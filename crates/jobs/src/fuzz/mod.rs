//! Fuzzing as a job: its options, and running a finding again.

mod campaigns;
mod findings;
mod report;
mod subject;

pub use report::FuzzReport;

use crate::{
    Document, Job, JobError, Json, Presentation, Report, Run, Workspace, parse_address,
    rules::check_overrides, source::ChainNode,
};
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{path::PathBuf, time::Instant};
use strum::VariantArray;
use substate_fuzz::{Exploration, Knowledge, Options};
use substate_model::{BlockRanges, Overrides, Selection, TxRef, list, schema};
use substate_scenario::Scenario;
use substate_sequence::{Invariant, Oracle, Reproducer, STRANGER};
use substate_symbols::{Names, Symbols};

const DEFAULT_EXECUTIONS: u64 = 200_000;
const MAX_CONTRACTS: u32 = 10_000;
const STRATEGIES: &str = "Strategies";

/// Fuzz contracts: those that are named, all that the selection calls, or those of a scenario.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FuzzSpec {
    /// The contracts, and the transactions whose calls are the seeds.
    #[arg(skip)]
    #[serde(flatten)]
    pub selection: Selection,
    /// Start at the end of this scenario, and not in the archive: an object, or the text of its file.
    #[arg(skip)]
    #[schemars(with = "Option<Document<Scenario>>")]
    pub scenario: Option<Value>,
    /// The same as a file. Only the command line can name one.
    #[arg(skip)]
    #[serde(skip)]
    pub scenario_file: Option<PathBuf>,
    /// With a scenario, the names of the contracts under test. The default is all of them.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<String>")]
    pub target: Vec<String>,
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
    /// Only these make calls: addresses, a scenario's accounts, or `stranger`.
    #[arg(long, value_name = "ACCOUNT", value_delimiter = ',')]
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<String>")]
    pub sender: Vec<String>,
    /// Never call this function: a name, a signature or a selector, perhaps after its contract and
    /// a dot. There may be several.
    #[arg(long, value_name = "FUNCTION")]
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<String>")]
    pub exclude: Vec<String>,
    /// The name of a configured node, to settle the values that findings rest on.
    #[arg(skip)]
    pub source: Option<String>,
    /// Do not fuzz, and only run this finding again. It needs no archive.
    #[arg(long, value_name = "FILE")]
    #[schemars(with = "Option<Document<Json>>")]
    pub reproduce: Option<Document<Reproducer>>,
    /// Replaced code, balances or slots: to fuzz a patch, or to try it on a finding that is run again.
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
    /// Add the lines that ran to its report, as a tracefile of lcov. It needs sources.
    #[arg(skip)]
    pub lcov: bool,
    /// Artifacts by address, to name slots, calls, events and reverts.
    #[arg(skip)]
    pub names: Option<Document<Names>>,
}

/// An invariant and a signature have commas of their own.
fn one_or_many<'de, D: serde::Deserializer<'de>, T: std::str::FromStr<Err: std::fmt::Display>>(
    field: D,
) -> Result<Vec<T>, D::Error> {
    let texts: Vec<String> =
        serde_with::As::<serde_with::OneOrMany<serde_with::Same>>::deserialize(field)?;
    texts.iter().map(|text| text.parse().map_err(serde::de::Error::custom)).collect()
}

impl Job for FuzzSpec {
    const TYPE: &'static str = "fuzz";
    const PRESENTATION: Presentation = Presentation {
        main_fields: &["address", "executions", "invariant", "oracle"],
        main_columns: &[],
        is_test: true,
    };

    type Findings = FuzzReport;

    fn selection(&self) -> Option<&Selection> {
        (self.reproduce.is_none() && !self.has_scenario()).then_some(&self.selection)
    }

    fn reads_history(&self) -> bool {
        true
    }

    fn check(&self, workspace: &Workspace, _: &BlockRanges) -> Result<(), JobError> {
        match &self.reproduce {
            Some(reproducer) => self.check_reproduction(reproducer)?,
            None => self.check_search(workspace)?,
        }
        ChainNode::check(self.source.as_deref(), workspace)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report<FuzzReport>, JobError> {
        let start = Instant::now();
        let done = match &self.reproduce {
            Some(reproducer) => {
                let symbols = self.names.as_deref().map_or_default(Names::symbols);
                campaigns::Fuzzed {
                    report: self.reproduce(reproducer, &symbols, run)?,
                    seconds: start.elapsed().as_secs_f64(),
                    missing: BlockRanges::default(),
                    symbols,
                }
            }
            None => campaigns::run_all(self, run)?,
        };
        self.report(done, run)
    }

    fn so_far(&self, run: &mut Run<'_>) -> Result<Option<Report<FuzzReport>>, JobError> {
        campaigns::so_far(self, run)?.map(|done| self.report(done, run)).transpose()
    }
}

impl FuzzSpec {
    fn report(
        &self,
        mut done: campaigns::Fuzzed,
        run: &Run<'_>,
    ) -> Result<Report<FuzzReport>, JobError> {
        for finding in &mut done.report.findings {
            self.export(finding, &done.symbols)?;
        }
        done.report.names =
            done.symbols.book.accounts().map(|(it, name)| (it, name.into())).collect();
        let passed = done.report.findings.is_empty();
        Ok(run.report::<Self>(done.report, passed, done.seconds, &done.missing))
    }

    const fn has_scenario(&self) -> bool {
        self.scenario.is_some() || self.scenario_file.is_some()
    }

    fn check_search(&self, workspace: &Workspace) -> Result<(), JobError> {
        self.overrides.as_deref().map_or(Ok(()), check_overrides)?;
        if self.scenario.is_some()
            && let Some(document) = self.document()?
        {
            document.check_setup(Some(&workspace.browser))?;
        }
        let has_invariant = !self.invariant.is_empty();
        let only_seed = Selection { seed: self.selection.seed, ..Selection::default() };
        let selects = self.selection != only_seed
            || self.top.is_some()
            || self.at.is_some()
            || !self.with.is_empty();
        let faults = [
            (self.executions == Some(0), "executions", "executions must be at least 1"),
            (self.seconds == Some(0), "seconds", "seconds must be at least 1"),
            (
                self.top.is_some_and(|top| !(1..=MAX_CONTRACTS).contains(&top)),
                "top",
                "top must be from 1 to 10,000",
            ),
            (
                self.has_scenario() && selects,
                "scenario",
                "a scenario says itself where to start and with which contracts; --target chooses among those",
            ),
            (
                !self.has_scenario() && !self.target.is_empty(),
                "target",
                "a target is one of a scenario's contracts",
            ),
            (
                has_invariant && !self.has_scenario() && self.selection.address.len() != 1,
                "invariant",
                "an invariant is about one contract: name it",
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
            ("scenario", self.has_scenario()),
            ("target", !self.target.is_empty()),
            ("sender", !self.sender.is_empty()),
            ("exclude", !self.exclude.is_empty()),
            ("lcov", self.lcov),
        ];
        if let Some((field, _)) = unused.into_iter().find(|(_, is_given)| *is_given) {
            let problem = "--reproduce runs only the finding's own calls, and takes no selection or option of a search";
            return Err(JobError::invalid(field, problem));
        }
        self.overrides.as_deref().map_or(Ok(()), check_overrides)
    }

    fn options(&self, symbols: Symbols) -> Result<Options, JobError> {
        let senders = self.sender.iter().map(|name| match symbols.book.address(name.trim()) {
            Err(_) if name.trim().eq_ignore_ascii_case("stranger") => Ok(STRANGER),
            address => address
                .map_err(|problem| JobError::invalid("sender", format!("a sender: {problem}"))),
        });
        let senders = senders.collect::<Result<_, _>>()?;
        let usual_executions = if self.seconds.is_some() { u64::MAX } else { DEFAULT_EXECUTIONS };
        let mut oracles = self.oracle.clone();
        if oracles.is_empty() {
            oracles.extend(Oracle::VARIANTS.iter().filter(|own| **own != Oracle::InvalidOpcode));
        }
        oracles.push(Oracle::Invariant);
        Ok(Options {
            seed: self.selection.seed,
            executions: self.executions.unwrap_or(usual_executions),
            oracles,
            invariants: self.invariant.clone(),
            exploration: self.exploration.unwrap_or_default(),
            uses_model: !self.no_model,
            uses_contexts: !self.no_contexts,
            has_one_subject: !self.has_scenario(),
            excluded: self.exclude.clone(),
            senders,
            symbols,
        })
    }
}
