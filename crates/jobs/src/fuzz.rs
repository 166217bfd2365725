use crate::{
    Findings, JobError, Progress, Report, Run, Workspace,
    document::{Inline, inline},
    fork::check_overrides,
    source::ChainNode,
    spec::Work,
};
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Instant;
use strum::VariantArray;
use substate_analysis::{History, ParentStates};
use substate_fuzz::{
    CallCounts, Campaign, ContractReport, Exploration, Finding, FuzzError, Invariant, Knowledge,
    Options, Oracle, Recording, Reproducer, Standing,
};
use substate_model::{BlockRange, BlockRanges, Overrides, Selection, TxRef, list, schema};
use substate_replayer::{Checkpoint, Plan};
use substate_scenario::Export;
use substate_symbols::Names;

const DEFAULT_EXECUTIONS: u64 = 200_000;
const MAX_CONTRACTS: u32 = 10_000;
/// Each has its reproducer, with code, so a report must not have too many.
const MAX_FINDINGS: usize = 2000;

/// Fuzzes contracts in their recorded state: those in `address`, or all that the selection calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FuzzSpec {
    /// Which contracts, and which part of their history.
    #[serde(flatten)]
    pub selection: Selection,
    /// How many calls to make to each contract.
    #[schemars(range(min = 1), example = DEFAULT_EXECUTIONS)]
    pub executions: Option<u64>,
    /// Stop with each contract after this long, whatever is left of its executions.
    #[schemars(range(min = 1))]
    pub seconds: Option<u32>,
    /// Only this many contracts, the most called.
    #[schemars(range(min = 1, max = MAX_CONTRACTS))]
    pub top: Option<u32>,
    /// Other contracts that sequences may call too.
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<schema::AddressText>")]
    pub with: Vec<Address>,
    /// Start from the state just before this transaction, and not after the last.
    pub at: Option<TxRef>,
    /// What must stay true, such as `balance >= totalSupply()`.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "schema::List<String>")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub invariant: Vec<Invariant>,
    /// Look only for these.
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<Oracle>")]
    pub oracle: Vec<Oracle>,
    /// How the next call is chosen: random, depth-first or learned.
    pub exploration: Option<Exploration>,
    /// Do not walk a model of the recorded calls.
    pub no_model: bool,
    /// Do not vary the conditions of calls.
    pub no_contexts: bool,
    /// What an earlier run has learnt.
    #[serde(deserialize_with = "inline")]
    #[schemars(with = "Option<Inline<serde_json::Map<String, serde_json::Value>>>")]
    pub knowledge: Option<Box<Knowledge>>,
    /// Add what this run has learnt to its report.
    pub save_knowledge: bool,
    /// The name of a configured node, to settle the values that findings rest on.
    pub source: Option<String>,
    /// Do not fuzz, and only run this finding again.
    #[serde(deserialize_with = "inline")]
    #[schemars(with = "Option<Inline<serde_json::Map<String, serde_json::Value>>>")]
    pub reproduce: Option<Box<Reproducer>>,
    /// With that: replaced code, balances or slots, to try a repair.
    #[serde(rename = "override", deserialize_with = "inline")]
    #[schemars(with = "Option<Inline<Overrides>>")]
    pub overrides: Option<Overrides>,
    /// Artifacts by address, to name slots, calls, events and reverts.
    #[serde(deserialize_with = "inline")]
    #[schemars(with = "Option<Inline<Names>>")]
    pub names: Option<Names>,
}

/// An invariant has commas of its own.
fn one_or_many<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Vec<Invariant>, D::Error> {
    let texts: Vec<String> =
        serde_with::As::<serde_with::OneOrMany<serde_with::Same>>::deserialize(field)?;
    texts.iter().map(|text| text.parse().map_err(serde::de::Error::custom)).collect()
}

/// What fuzzing found.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FuzzReport {
    /// The calls made.
    pub executions: u64,
    /// Those that did not fail.
    pub successes: u64,
    /// The ways of conditional jumps that were taken, in history or now.
    pub edges: u64,
    /// Those that the recorded calls took.
    pub recorded_edges: u64,
    /// The first 2,000 faults.
    pub findings: Vec<Finding>,
    /// How many of those rest on a value that is not certain.
    pub unconfirmed: u64,
    /// Each contract.
    pub contracts: Vec<ContractReport>,
    /// What it has learnt, if that was asked for.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub knowledge: Option<Box<Knowledge>>,
}

/// A checkpoint.
#[derive(Default, Serialize, Deserialize)]
struct Saved {
    /// The contracts that are left, the last first.
    pending: Vec<Address>,
    report: FuzzReport,
    knowledge: Knowledge,
    standing: Option<Standing>,
    /// In all, and on the contract in hand.
    seconds: [f64; 2],
}

impl Work for FuzzSpec {
    fn selection(&self) -> Option<&Selection> {
        self.reproduce.is_none().then_some(&self.selection)
    }

    fn check(&self, workspace: &Workspace) -> Result<(), JobError> {
        let faults = [
            ("executions", (self.executions == Some(0)).then_some("executions must be at least 1")),
            ("seconds", (self.seconds == Some(0)).then_some("seconds must be at least 1")),
            (
                "top",
                self.top
                    .filter(|top| !(1..=MAX_CONTRACTS).contains(top))
                    .map(|_| "top must be from 1 to 10,000"),
            ),
            ("reproduce", self.reproduce.as_ref().and_then(|finding| finding.problem())),
            (
                "override",
                (self.overrides.is_some() && self.reproduce.is_none())
                    .then_some("an override goes with --reproduce"),
            ),
            (
                "invariant",
                (!self.invariant.is_empty() && self.selection.address.len() != 1)
                    .then_some("an invariant is about one contract: name it"),
            ),
        ];
        if let Some((field, problem)) =
            faults.into_iter().find_map(|(field, problem)| Some((field, problem?)))
        {
            return Err(JobError::invalid(field, problem));
        }
        self.overrides.iter().try_for_each(check_overrides)?;
        ChainNode::check(self.source.as_deref(), workspace)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let start = Instant::now();
        let (mut report, seconds, missing) = match &self.reproduce {
            Some(reproducer) => {
                (self.reproduce(reproducer)?, start.elapsed().as_secs_f64(), BlockRanges::default())
            }
            None => {
                let missing = Plan::check(&self.selection, &run.held()?)?;
                self.fuzz(run).map(|Saved { report, seconds, .. }| (report, seconds[0], missing))?
            }
        };
        report.findings.iter_mut().for_each(|finding| self.export(finding));
        let passed = report.findings.is_empty();
        Ok(run.report(Findings::Fuzz(report), passed, seconds, &missing))
    }
}

impl FuzzSpec {
    fn options(&self) -> Options {
        let usual =
            Oracle::VARIANTS.iter().copied().filter(|oracle| *oracle != Oracle::InvalidOpcode);
        Options {
            seed: self.selection.seed,
            executions: self.executions.unwrap_or(if self.seconds.is_some() {
                u64::MAX
            } else {
                DEFAULT_EXECUTIONS
            }),
            oracles: if self.oracle.is_empty() {
                usual.collect()
            } else {
                self.oracle.iter().copied().chain([Oracle::Invariant]).collect()
            },
            invariants: self.invariant.clone(),
            exploration: self.exploration.unwrap_or_default(),
            uses_model: !self.no_model,
            uses_contexts: !self.no_contexts,
        }
    }

    fn reproduce(&self, reproducer: &Reproducer) -> Result<FuzzReport, JobError> {
        let finding = reproducer
            .finding(&self.overrides.clone().unwrap_or_default())
            .map_err(FuzzError::from)?;
        Ok(FuzzReport {
            executions: reproducer.steps.len() as u64,
            findings: finding.into_iter().collect(),
            ..FuzzReport::default()
        })
    }

    /// Gives a finding its scenario file, and its names.
    fn export(&self, finding: &mut Finding) {
        let (Reproducer { oracle, invariant, state, .. }, names) =
            (&finding.reproducer, self.names.clone().unwrap_or_default());
        let title =
            format!("No {} in {:#x}", oracle.to_string().replace('_', " "), finding.contract);
        let export = Export::new(title, finding.reproducer.trial(), state, &names);
        // A file that users have edited may hold what no scenario can, and its finding still counts.
        match export.without_fault(*oracle, invariant.clone()) {
            Err(error) => tracing::warn!("a finding has no scenario: {error}"),
            Ok((text, outcome)) => {
                let calls = outcome
                    .steps
                    .into_iter()
                    .map(|step| step.explanation)
                    .filter(|step| !step.calls.is_empty());
                (finding.scenario, finding.named) =
                    (Some(text), calls.filter(|_| self.names.is_some()).collect());
            }
        }
    }

    fn contracts(&self, run: &mut Run<'_>) -> Result<Vec<Address>, JobError> {
        if !self.selection.address.is_empty() {
            return Ok(self.selection.address.clone());
        }
        let (replayer, mut counts) = (run.workspace.replayer()?, Checkpoint::default());
        let plan = Plan::new(replayer.archive(), &self.selection, &run.held()?, run.cancel)?;
        replayer.run::<_, (), JobError>(
            &CallCounts,
            &plan,
            &mut counts,
            run.cancel,
            |(), _| Ok(()),
            |so_far, _| {
                run.monitor
                    .progress(Progress { blocks: so_far.coverage.blocks, ..Progress::default() });
                Ok(())
            },
        )?;
        match Vec::from_iter(
            counts.summary.ranked().take(MAX_CONTRACTS as usize + 1).map(|(address, _)| *address),
        ) {
            none if none.is_empty() => {
                Err(JobError::invalid("address", "the selection calls no contract"))
            }
            many if many.len() > MAX_CONTRACTS as usize && self.top.is_none() => {
                Err(JobError::invalid(
                    "top",
                    "the selection calls over 10,000 contracts; --top N takes the most called",
                ))
            }
            contracts => Ok(contracts),
        }
    }

    fn fuzz(&self, run: &mut Run<'_>) -> Result<Saved, JobError> {
        let start = Instant::now();
        let mut saved = match run.resumed::<String>()? {
            Some(text) => serde_json::from_str(&text).map_err(|_| JobError::StaleCheckpoint)?,
            None => Saved {
                pending: self.contracts(run)?.into_iter().rev().collect(),
                knowledge: *self.knowledge.clone().unwrap_or_default(),
                ..Saved::default()
            },
        };
        let (replayer, options, earlier_seconds) =
            (run.workspace.replayer()?, self.options(), saved.seconds[0]);
        let (history, node) = (
            History::new(replayer.archive().clone(), run.held()?),
            ChainNode::connect(self.source.as_deref(), run)?,
        );
        let blocks = self.selection.blocks.clone().unwrap_or_else(|| BlockRange::ALL.into());
        while let Some(&contract) = saved.pending.last().filter(|_| self.left(&saved) > 0) {
            let (clock, spent) = (Instant::now(), saved.seconds[1]);
            let boundary = [contract]
                .into_iter()
                .chain(self.with.iter().copied().filter(|other| *other != contract))
                .collect();
            let recording =
                match Recording::of(boundary, self.at, &blocks, &history, replayer.code()) {
                    // Among all that a selection calls, some have destroyed themselves.
                    Err(FuzzError::NoCode(gone) | FuzzError::NoHistory(gone))
                        if gone == contract && self.selection.address.is_empty() =>
                    {
                        saved.pending.pop();
                        continue;
                    }
                    recording => recording?,
                };
            let mut campaign = Campaign::new(
                &recording,
                &options,
                (&history, replayer.code()),
                &saved.knowledge,
                saved.standing.take(),
            )?;
            campaign.node = node.as_ref().map(|node| node as &dyn ParentStates);
            while self.seconds.is_none_or(|limit| saved.seconds[1] < limit.into())
                && replayer.pool().install(|| campaign.round()).map_err(FuzzError::from)?
            {
                saved.seconds = [
                    earlier_seconds + start.elapsed().as_secs_f64(),
                    spent + clock.elapsed().as_secs_f64(),
                ];
                self.keep_up(run, &campaign, &mut saved, options.executions)?;
            }
            let (report, findings) = campaign.finish(&mut saved.knowledge);
            saved.report.add(report, findings);
            saved.pending.pop();
            saved.seconds = [earlier_seconds + start.elapsed().as_secs_f64(), 0.0];
        }
        saved.report.knowledge = self.save_knowledge.then(|| saved.knowledge.clone().into());
        Ok(saved)
    }

    /// How many contracts are still to be fuzzed, at most.
    fn left(&self, saved: &Saved) -> usize {
        saved
            .pending
            .len()
            .min(self.top.map_or(usize::MAX, |top| top as usize - saved.report.contracts.len()))
    }

    /// Reports progress, and saves a checkpoint if one is due.
    fn keep_up(
        &self,
        run: &mut Run<'_>,
        campaign: &Campaign<'_>,
        saved: &mut Saved,
        budget: u64,
    ) -> Result<(), JobError> {
        let ((executions, findings), done) = (campaign.progress(), saved.report.contracts.len());
        let share = (executions as f64 / budget as f64)
            .max(self.seconds.map_or(0.0, |limit| saved.seconds[1] / f64::from(limit)));
        run.monitor.progress(Progress {
            fraction: Some((done as f64 + share.min(1.0)) / (done + self.left(saved)) as f64),
            transactions: saved.report.executions + executions,
            findings: saved.report.findings.len() as u64 + findings,
            ..Progress::default()
        });
        let is_canceled = run.is_canceled();
        if is_canceled || run.monitor.wants_checkpoint() {
            saved.standing = Some(campaign.save());
            run.save(&serde_json::to_string(saved).map_err(std::io::Error::from)?)?;
            saved.standing = None;
        }
        if is_canceled { Err(JobError::Interrupted) } else { Ok(()) }
    }
}

impl FuzzReport {
    fn add(&mut self, contract: ContractReport, findings: Vec<Finding>) {
        self.executions += contract.executions;
        self.successes += contract.successes;
        self.edges += contract.edges;
        self.recorded_edges += contract.recorded_edges;
        self.contracts.push(contract);
        self.findings.extend(findings);
        self.findings.sort_by_key(|finding| !finding.confirmed);
        self.findings.truncate(MAX_FINDINGS);
        self.unconfirmed = self.findings.iter().filter(|finding| !finding.confirmed).count() as u64;
    }
}
