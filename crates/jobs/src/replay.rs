use crate::{
    Findings, JobError, JobSpec, Report, Run, Workspace, analysis::run_analysis, spec::Work,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::{Engine, Executor};
use substate_model::{Selection, TxRef};
use substate_replayer::{Analysis, Coverage, Equality, EqualityRow, EqualitySummary, Mismatch};

const MAX_REPEAT: u32 = 10_000;

/// Replays transactions, each alone, and compares all that they do with the record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReplaySpec {
    /// Which transactions.
    #[serde(flatten)]
    pub selection: Selection,
    /// Stop at the first new mismatch.
    pub fail_fast: bool,
    /// Make this many passes, and time each.
    #[schemars(range(min = 1, max = MAX_REPEAT))]
    pub repeat: Option<u32>,
    /// What replays: `fast`, or stock revm as `reference`. With a baseline, the default is the latter.
    pub engine: Option<EngineName>,
    /// An earlier report, whose mismatches do not count as failures.
    pub baseline: Option<Baseline>,
}

/// The engines.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown_engine)]
pub enum EngineName {
    /// revm with shortcuts. A mismatch is run again on the reference before it is reported.
    Fast,
    /// Stock revm.
    Reference,
}

fn unknown_engine(_: &str) -> String {
    "the engines are fast and reference".into()
}

/// The part of a replay report that a later replay is compared with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    /// The mismatches that were new then.
    pub mismatches: Vec<Mismatch>,
    /// Those that were already known then.
    #[serde(default)]
    pub known_mismatches: Vec<Mismatch>,
}

/// What a replay found. With `repeat`, the counts are those of one pass.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReplayReport {
    /// What was run.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// How it compared.
    #[serde(flatten)]
    pub summary: EqualitySummary,
    /// Whether `fail_fast` cut it short.
    pub stopped: bool,
    /// What replayed.
    pub engine: EngineName,
    /// The seconds of each pass.
    pub passes: Vec<f64>,
}

impl ReplaySpec {
    fn engine_name(&self) -> EngineName {
        let usual = if self.baseline.is_some() { EngineName::Reference } else { EngineName::Fast };
        self.engine.unwrap_or(usual)
    }

    pub(crate) fn analysis(&self, workspace: &Workspace) -> Equality {
        let earlier =
            self.baseline.iter().flat_map(|old| old.mismatches.iter().chain(&old.known_mismatches));
        let known =
            earlier.flat_map(|old| old.differences.iter().map(|found| (old.hash, found.clone())));
        Equality {
            engine: Engine { is_fast: self.engine_name() == EngineName::Fast, ..workspace.engine },
            fail_fast: self.fail_fast,
            known: known.collect(),
        }
    }
}

impl Work for ReplaySpec {
    fn selection(&self) -> Option<&Selection> {
        Some(&self.selection)
    }

    fn check(&self, _: &Workspace) -> Result<(), JobError> {
        match self.repeat {
            None | Some(1..=MAX_REPEAT) => Ok(()),
            Some(_) => {
                Err(JobError::invalid("repeat", format!("repeat must be from 1 to {MAX_REPEAT}")))
            }
        }
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let (equality, repeat) = (self.analysis(run.workspace), self.repeat.unwrap_or(1) as usize);
        // Repeated passes are there to time this machine.
        let shared = (repeat == 1).then(|| JobSpec::Replay(self.clone()));
        let done = run_analysis(&equality, &self.selection, shared, repeat, run)?;
        let (passed, seconds) =
            (Equality::findings(&done.result.summary) == 0, done.passes.iter().sum());
        let report = ReplayReport {
            coverage: done.result.coverage,
            summary: done.result.summary,
            stopped: done.result.stopped,
            passes: done.passes,
            engine: self.engine_name(),
        };
        Ok(run.report(Findings::Replay(report), passed, seconds, &done.missing))
    }
}

impl Workspace {
    /// Replays one transaction on the calling thread.
    pub fn replay(&self, tx: TxRef) -> Result<(EqualityRow, EqualitySummary), JobError> {
        let mut summary = EqualitySummary::default();
        let equality = Equality { engine: self.engine.fast(), ..Equality::default() };
        self.with_transaction(tx, |subject| {
            let step = Executor::with_engine(equality.engine(), |executor| {
                equality.analyze(subject, executor, &mut summary)
            });
            Ok((step.map_err(|source| subject.failure(source))?.row, summary))
        })
    }
}
