use std::io;
use substate_archive::ArchiveError;
use substate_evm::StateError;
use substate_fuzz::FuzzError;
use substate_recorder::RecordError;
use substate_replayer::ReplayError;

/// A job that could not do its work. One that ran and found something wrong has a report instead.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum JobError {
    #[error("{problem}")]
    Invalid { field: String, problem: String },
    #[error("{problem}")]
    NotFound { field: &'static str, problem: String },
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error(transparent)]
    Replay(ReplayError),
    #[error(transparent)]
    Record(RecordError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Scenario(substate_scenario::ScenarioError),
    #[error("cannot store the job's rows or checkpoint")]
    Output(#[from] io::Error),
    #[error("the cluster cannot do the work")]
    Cluster(#[source] crate::ClusterFault),
    #[error("the checkpoint is from another build of the program")]
    StaleCheckpoint,
    #[error("interrupted")]
    Interrupted,
}

impl JobError {
    /// A request whose `field` is at fault.
    pub fn invalid(field: &str, problem: impl Into<String>) -> Self {
        Self::Invalid { field: field.into(), problem: problem.into() }
    }
}

impl From<ReplayError> for JobError {
    fn from(error: ReplayError) -> Self {
        match error {
            ReplayError::Interrupted => Self::Interrupted,
            ReplayError::Archive(error) => Self::Archive(error),
            error => Self::Replay(error),
        }
    }
}

impl From<RecordError> for JobError {
    fn from(error: RecordError) -> Self {
        match error {
            RecordError::Interrupted => Self::Interrupted,
            RecordError::Archive(error) => Self::Archive(error),
            error => Self::Record(error),
        }
    }
}

impl From<FuzzError> for JobError {
    fn from(error: FuzzError) -> Self {
        let problem = error.to_string();
        match error {
            FuzzError::NoHistory(_) | FuzzError::NoCode(_) => {
                Self::NotFound { field: "address", problem }
            }
            FuzzError::UnknownTransaction(_) => Self::NotFound { field: "at", problem },
            FuzzError::Invariant { .. } => Self::invalid("invariant", problem),
            FuzzError::UnknownFunction(_) => Self::invalid("exclude", problem),
            FuzzError::Archive(error) => Self::Archive(error),
            FuzzError::State(error) => Self::State(error),
        }
    }
}
