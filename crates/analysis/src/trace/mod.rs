//! Traces in geth's shapes, within a bound on their size.
//!
//! Call trees, struct logs and prestates are made here, as revm-inspectors' differ from geth's in
//! their errors, logs and state gas. The other tracers are that library's.

mod calls;
mod ending;
mod fault;
mod lookups;
mod named;
mod opcodes;
mod state;
mod steps;

pub use calls::{CallFrame, CallLog};
pub use named::Named;
pub use state::StateTrace;
pub use steps::StructLogs;

use alloy_primitives::B256;
pub use alloy_rpc_types_trace::geth::GethDebugTracingOptions as TraceOptions;
use alloy_rpc_types_trace::geth::GethTrace;
use serde::Serialize;
use serde_json::{Map, Value, json};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use substate_evm::{Executor, StateError};
use substate_replayer::{Analysis, Step, Subject};

/// The most JSON that struct logs or a call tree may come to.
pub const MAX_STRUCT_LOG_BYTES: u64 = 256 << 20;

/// What a tracer answers.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Trace {
    /// From the prestate tracer.
    State(StateTrace),
    /// From the call tracer.
    Calls(Box<CallFrame>),
    /// From the default tracer.
    Steps(StructLogs),
    /// From any other.
    Execution(Box<GethTrace>),
}

/// A trace that cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    /// The options name no tracer that there is, or do not suit it.
    #[error("{0}")]
    Options(String),
    /// It would not fit in memory.
    #[error(
        "the trace would be over 256 MiB; for struct logs set `limit`, `disableStack` or `disableStorage`, and for calls `onlyTopCall`"
    )]
    TooLarge,
    /// The record lacks something.
    #[error(transparent)]
    State(#[from] StateError),
}

/// geth's built-in tracers, by short names and by geth's own.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    SerializeDisplay,
    DeserializeFromStr,
    strum::Display,
    strum::EnumString,
)]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown_tracer)]
pub enum Tracer {
    /// The tree of calls.
    #[default]
    #[strum(to_string = "call", serialize = "callTracer")]
    Call,
    /// The state that was read.
    #[strum(to_string = "prestate", serialize = "prestateTracer")]
    Prestate,
    /// The state that changed, before and after.
    #[strum(to_string = "diff")]
    Diff,
    /// How often each selector was called, with each length of data.
    #[strum(to_string = "four-byte", serialize = "4byte", serialize = "4byteTracer")]
    FourByte,
    /// Every instruction.
    #[strum(to_string = "struct-logs", serialize = "struct", serialize = "structLogs")]
    StructLogs,
}

fn unknown_tracer(_: &str) -> String {
    "the tracers are call, prestate, diff, four-byte and struct-logs".into()
}

impl Tracer {
    /// With its settings, as geth takes them.
    pub fn options(self, mut config: Map<String, Value>) -> Result<TraceOptions, TraceError> {
        config.extend((self == Self::Diff).then(|| ("diffMode".into(), true.into())));
        let options = match self {
            Self::Call => json!({ "tracer": "callTracer", "tracerConfig": config }),
            Self::Prestate | Self::Diff => {
                json!({ "tracer": "prestateTracer", "tracerConfig": config })
            }
            Self::FourByte => json!({ "tracer": "4byteTracer" }),
            Self::StructLogs => config.into(),
        };
        serde_json::from_value(options).map_err(|error| TraceError::Options(error.to_string()))
    }
}

/// Tracing as an [`Analysis`].
#[derive(Debug)]
pub struct Tracing {
    /// As geth takes them.
    pub options: TraceOptions,
    /// With these, each row also has its transaction by name.
    pub symbols: Option<substate_symbols::Symbols>,
}

/// One transaction's trace, or why it has none.
#[derive(Debug, Serialize)]
pub struct TraceRow {
    /// Its block.
    pub block: u64,
    /// Its position there.
    pub index: u32,
    /// Its hash.
    pub hash: B256,
    /// As geth gives it.
    pub result: Option<Trace>,
    /// Set if it would be too large.
    pub error: Option<String>,
    /// Where names were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named: Option<Named>,
}

impl Analysis for Tracing {
    type Summary = u64;
    type Row = TraceRow;

    /// Struct logs are what geth gives where no tracer is named.
    fn has_large_rows(&self) -> bool {
        self.options.tracer.is_none()
    }

    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        used_bytes: &mut u64,
    ) -> Result<Step<TraceRow>, StateError> {
        // The rows of a chunk wait in memory together, so they share the room.
        let mut room_bytes = MAX_STRUCT_LOG_BYTES.saturating_sub(*used_bytes);
        let (result, error) = match trace(subject, executor, &self.options, &mut room_bytes) {
            Ok(trace) => (Some(trace), None),
            Err(TraceError::State(error)) => return Err(error),
            Err(refusal) => (None, Some(refusal.to_string())),
        };
        *used_bytes = MAX_STRUCT_LOG_BYTES - room_bytes;
        Ok(TraceRow {
            block: subject.env.number,
            index: subject.index,
            hash: subject.substate.hash,
            result,
            error,
            named: self
                .symbols
                .as_ref()
                .map(|symbols| Named::of(subject, symbols, executor))
                .transpose()?,
        }
        .into())
    }
}

/// Finds what is wrong with options, without a transaction.
pub fn check_options(options: &TraceOptions) -> Result<(), TraceError> {
    Ok(substate_evm::check_trace_options(options)?)
}

/// How much more JSON a trace may come to.
#[derive(Clone, Copy, Debug)]
struct Room {
    bytes: u64,
    is_exceeded: bool,
}

impl Room {
    /// `false` if these bytes do not fit, or earlier ones did not.
    const fn take(&mut self, bytes: usize) -> bool {
        match self.bytes.checked_sub(bytes as u64) {
            Some(left) => self.bytes = left,
            None => self.is_exceeded = true,
        }
        !self.is_exceeded
    }
}

/// Traces a transaction, taking its struct logs or its calls out of `room_bytes`.
pub fn trace(
    subject: Subject<'_>,
    executor: &mut Executor,
    options: &TraceOptions,
    room_bytes: &mut u64,
) -> Result<Trace, TraceError> {
    let config = &options.tracer_config.0;
    let mut room = Room { bytes: *room_bytes, is_exceeded: false };
    let trace = match options.tracer.as_ref().map_or("", |tracer| tracer.as_str()) {
        "" => Trace::Steps(steps::trace(subject, executor, &options.config, &mut room)?),
        "callTracer" => Trace::Calls(calls::trace(subject, executor, config, &mut room)?.into()),
        "prestateTracer" => Trace::State(state::trace(subject, executor, config)?),
        _ => {
            let place = (subject.block.hash, subject.index as usize, subject.substate.hash);
            let state = &mut subject.state();
            Trace::Execution(
                executor.trace(subject.execution(), state, options.clone(), place)?.into(),
            )
        }
    };
    if room.is_exceeded {
        return Err(TraceError::TooLarge);
    }
    *room_bytes = room.bytes;
    Ok(trace)
}

impl From<substate_evm::TraceError> for TraceError {
    fn from(error: substate_evm::TraceError) -> Self {
        match error {
            substate_evm::TraceError::Options(problem) => Self::Options(problem),
            substate_evm::TraceError::Execution(error) => Self::State(error.into()),
        }
    }
}
