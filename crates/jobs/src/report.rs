use crate::{
    Covered, FuzzReport, ModelReport, ReplayReport, Run, ScenarioReport, Traced, Verified,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU64;
use substate_analysis::{deadcode::DeadCodeFindings, fork::ForkFindings, profile::ProfileFindings};
use substate_archive::CompactReport;
use substate_model::{BlockRange, BlockRanges};
use substate_recorder::RecordSummary;

/// The result of a job that ran to its end.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Report {
    /// What the exit status would be.
    pub verdict: Verdict,
    /// Wall time of the work.
    pub seconds: f64,
    /// What is particular to the job's type.
    #[serde(flatten)]
    pub findings: Findings,
    /// Blocks that were asked for and not there.
    pub missing_ranges: Vec<BlockRange>,
    /// Rows that a server has left out, at its limit of size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped_rows: Option<NonZeroU64>,
    /// What produced it.
    pub versions: Versions,
}

impl Run<'_> {
    pub(crate) fn report(
        &self,
        findings: Findings,
        passed: bool,
        seconds: f64,
        missing: &BlockRanges,
    ) -> Report {
        Report {
            verdict: Verdict::of(passed),
            seconds,
            findings,
            missing_ranges: missing.as_slice().to_vec(),
            dropped_rows: None,
            versions: self.workspace.versions(),
        }
    }
}

/// The part of a [`Report`] that depends on the job's type.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(missing_docs, reason = "one for each `JobSpec`")]
pub enum Findings {
    Replay(ReplayReport),
    Record(RecordSummary),
    Verify(Verified),
    Compact(CompactReport),
    Fork(Covered<ForkFindings>),
    Deadcode(Covered<DeadCodeFindings>),
    Profile(Covered<ProfileFindings>),
    Trace(Covered<Traced>),
    Fuzz(FuzzReport),
    Model(ModelReport),
    Scenario(ScenarioReport),
}

/// Whether all is well.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Exit status 0.
    Pass,
    /// Exit status 1: it found a mismatch or a fault.
    Fail,
}

impl Verdict {
    /// `Pass` for `true`.
    pub const fn of(passed: bool) -> Self {
        if passed { Self::Pass } else { Self::Fail }
    }
}

/// The versions that a result depends on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Versions {
    /// This program.
    pub substate: String,
    /// The EVM.
    pub revm: String,
    /// The engine built on it.
    pub engine: String,
}
