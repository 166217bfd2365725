//! The errors of JSON-RPC, with geth's codes.

use alloy_primitives::Bytes;
use serde::Serialize;
use std::io;
use substate_analysis::{call::CallError, trace::TraceError};
use substate_archive::ArchiveError;
use substate_evm::StateError;
use substate_jobs::JobError;
use substate_model::describe;
use substate_replayer::ReplayError;

pub(super) const PARSE_ERROR: i32 = -32700;
pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const UNKNOWN_METHOD: i32 = -32601;
pub(super) const INVALID_PARAMS: i32 = -32602;
pub(super) const SERVER_ERROR: i32 = -32000;
pub(super) const TIMED_OUT: i32 = -32002;
pub(super) const TOO_LARGE: i32 = -32003;
const REVERTED: i32 = 3;

#[derive(Debug, Serialize)]
pub(super) struct Fault {
    code: i32,
    pub(super) message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Bytes>,
}

pub(super) fn fault(code: i32, message: impl ToString) -> Fault {
    Fault { code, message: message.to_string(), data: None }
}

/// Something that neither the archive nor a node can give.
pub(super) fn unavailable(lack: impl std::fmt::Display) -> Fault {
    fault(
        SERVER_ERROR,
        format_args!("{lack}; `substate serve --rpc URL` asks an archive node for it"),
    )
}

impl From<JobError> for Fault {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Replay(ReplayError::UnknownTransaction(_)) => {
                fault(SERVER_ERROR, "transaction not found")
            }
            error => fault(SERVER_ERROR, describe(&error)),
        }
    }
}

impl From<StateError> for Fault {
    fn from(error: StateError) -> Self {
        match error {
            StateError::Unknown(key) => {
                unavailable(format_args!("the archive does not know {key} at this point"))
            }
            error => fault(SERVER_ERROR, describe(&error)),
        }
    }
}

impl From<CallError> for Fault {
    fn from(error: CallError) -> Self {
        match error {
            CallError::State(error) | CallError::Trace(TraceError::State(error)) => error.into(),
            CallError::Overrides(problem) => fault(INVALID_PARAMS, problem),
            CallError::Reverted { ref data, .. } => {
                Self { data: Some(data.clone()), ..fault(REVERTED, &error) }
            }
            error => fault(SERVER_ERROR, error),
        }
    }
}

impl From<ArchiveError> for Fault {
    fn from(error: ArchiveError) -> Self {
        JobError::from(error).into()
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        fault(SERVER_ERROR, format_args!("cannot hold the answer: {error}"))
    }
}
