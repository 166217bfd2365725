use crate::store::StoreError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{error::Error, fmt::Display, io};
use substate_archive::ArchiveError;
use substate_jobs::JobError;
use substate_model::describe;
use substate_replayer::ReplayError;

/// A server that cannot start, or cannot go on.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum ServeError {
    #[error("cannot listen on {address}")]
    Listen { address: String, source: io::Error },
    #[error("{0} is not a loopback address, so it needs a token: set SUBSTATE_TOKEN")]
    NeedsToken(String),
    #[error("{setting}: {problem}")]
    Setting { setting: String, problem: String },
    #[error(transparent)]
    Job(#[from] JobError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the server cannot run")]
    Runtime(#[from] io::Error),
}

impl ServeError {
    pub(crate) fn setting(setting: impl Display, problem: impl Display) -> Self {
        Self::Setting { setting: setting.to_string(), problem: problem.to_string() }
    }
}

/// What went wrong with a request or a job.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Error")]
pub(crate) struct Problem {
    /// For people.
    pub(crate) message: String,
    /// For programs.
    pub(crate) code: Code,
    /// Whose it is to put right.
    #[serde(rename = "type")]
    blame: Blame,
    /// The field, parameter or header at fault.
    field: Option<Box<str>>,
    /// Where the codes are explained.
    link: Box<str>,
}

/// What went wrong, as a name that does not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ErrorCode")]
pub(crate) enum Code {
    /// 400: the body is not a JSON object.
    MalformedBody,
    /// 400: a field or parameter is unknown, missing or wrong.
    InvalidField,
    /// 401: the bearer token is missing or wrong.
    Unauthorized,
    /// 403: the request comes from another site's page, or names another host.
    ForeignOrigin,
    /// 404: there is no such path, job, block or transaction.
    NotFound,
    /// 405: the path takes other methods.
    MethodNotAllowed,
    /// 409: a closed range has blocks that are not recorded.
    MissingBlocks,
    /// 409: the selection holds no transaction.
    NothingSelected,
    /// 409: the job has not finished.
    JobUnfinished,
    /// 409: some rows were dropped, or the job has not succeeded; `partial=true` takes what there is.
    RowsIncomplete,
    /// 409: another process is writing to the archive.
    ArchiveLocked,
    /// 413: the body is over the limit.
    BodyTooLarge,
    /// 415: the body is not declared as `application/json`.
    UnsupportedMediaType,
    /// 429: the queue is full; `Retry-After` says when to try again.
    QueueFull,
    /// 500: a source could not be read, or gave a block that failed a check.
    RecordingFailed,
    /// 500: the archive or the job store could not be read or written.
    Storage,
    /// 500: a fault in this program.
    Internal,
    /// 500: the server died three times in a row while the job ran and made no progress.
    Crashed,
    /// 503: the server has no room for this now, or has no archive that it can read.
    Unavailable,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Blame {
    InvalidRequest,
    Auth,
    System,
    Internal,
}

impl Code {
    pub(crate) const fn http_status(self) -> u16 {
        match self {
            Self::MalformedBody | Self::InvalidField => 400,
            Self::Unauthorized => 401,
            Self::ForeignOrigin => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::MissingBlocks
            | Self::NothingSelected
            | Self::JobUnfinished
            | Self::RowsIncomplete
            | Self::ArchiveLocked => 409,
            Self::BodyTooLarge => 413,
            Self::UnsupportedMediaType => 415,
            Self::QueueFull => 429,
            Self::RecordingFailed | Self::Storage | Self::Internal | Self::Crashed => 500,
            Self::Unavailable => 503,
        }
    }

    pub(crate) fn because(self, message: impl Display) -> Problem {
        let blame = match self {
            Self::Unauthorized | Self::ForeignOrigin => Blame::Auth,
            Self::QueueFull
            | Self::ArchiveLocked
            | Self::RecordingFailed
            | Self::Storage
            | Self::Unavailable => Blame::System,
            Self::Internal | Self::Crashed => Blame::Internal,
            _ => Blame::InvalidRequest,
        };
        let link = "/openapi.json#/components/schemas/ErrorCode".into();
        Problem { message: message.to_string(), code: self, blame, field: None, link }
    }

    fn caused_by(self, error: &(dyn Error + 'static)) -> Problem {
        self.because(describe(error))
    }
}

impl Problem {
    pub(crate) fn invalid(field: &str, problem: impl Display) -> Self {
        Code::InvalidField.because(format_args!("{field}: {problem}")).at(field)
    }

    pub(crate) fn at(self, field: &str) -> Self {
        Self { field: Some(field.into()), ..self }
    }
}

impl From<JobError> for Problem {
    fn from(error: JobError) -> Self {
        match &error {
            JobError::Invalid { field, problem } => Self::invalid(field, problem),
            JobError::Replay(ReplayError::SampleSize) => Self::invalid("sample", error),
            JobError::Replay(ReplayError::Gaps(_)) => {
                Code::MissingBlocks.caused_by(&error).at("blocks")
            }
            JobError::Replay(ReplayError::UnknownTransaction(_)) => {
                Code::NotFound.caused_by(&error).at("tx")
            }
            JobError::Replay(ReplayError::UnknownBlock(_)) => {
                Code::NotFound.caused_by(&error).at("tx_list")
            }
            JobError::Replay(ReplayError::NothingSelected) => {
                Code::NothingSelected.caused_by(&error)
            }
            JobError::Archive(ArchiveError::Locked(_)) => Code::ArchiveLocked.caused_by(&error),
            JobError::NotFound { field, .. } => Code::NotFound.caused_by(&error).at(field),
            JobError::Record(_) => Code::RecordingFailed.caused_by(&error),
            JobError::Archive(_) | JobError::Output(_) => Code::Storage.caused_by(&error),
            _ => Code::Internal.caused_by(&error),
        }
    }
}

impl From<ArchiveError> for Problem {
    fn from(error: ArchiveError) -> Self {
        JobError::from(error).into()
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Code::Storage.caused_by(&error)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::ResourceBusy => Code::Unavailable.because(error),
            _ => StoreError::from(error).into(),
        }
    }
}
