use crate::{JobError, RecordSpec, ReplaySpec, Report, Run, VerifySpec};
use serde::{Deserialize, Serialize};

/// A piece of work. Types and fields are named as the commands and their flags are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum JobSpec {
    /// Replay transactions and check equality.
    Replay(ReplaySpec),
    /// Record blocks from a source.
    Record(RecordSpec),
    /// Check the integrity of every stored byte.
    Verify(VerifySpec),
}

impl JobSpec {
    /// Does the work.
    pub fn run(&self, mut run: Run<'_>) -> Result<Report, JobError> {
        match self {
            Self::Replay(spec) => spec.run(&mut run),
            Self::Record(spec) => spec.run(&mut run),
            Self::Verify(spec) => spec.run(&mut run),
        }
    }
}
