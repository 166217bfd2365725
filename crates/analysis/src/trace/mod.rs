//! Traces in geth's shapes, within a bound on their size.
//!
//! Call trees, struct logs and prestates are made here, as revm-inspectors' differ from geth's in
//! their errors, logs and state gas. The other tracers are that library's.

mod calls;
mod diff;
mod ending;
mod fault;
mod lookups;
mod named;
mod opcodes;
mod room;
mod state;
mod steps;
mod tracing;

pub use calls::{CallFrame, CallLog};
pub use diff::{CallDiff, CallPair};
pub use named::Named;
pub use room::MAX_TRACE_BYTES;
pub use state::StateTrace;
pub use steps::StructLogs;
pub use tracing::{TraceRow, Tracing};

pub use alloy_rpc_types_trace::geth::GethDebugTracingOptions as TraceOptions;
use alloy_rpc_types_trace::geth::{GethDefaultTracingOptions, GethTrace};
use room::{ROOM_SIZES, Reservation, Room};
use serde::Serialize;
use serde_json::{Map, Value, json};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use substate_evm::{Executor, StateError};
use substate_replayer::Subject;

/// A trace, with the memory that is set aside for it. Drop it before making another.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct HeldTrace {
    /// The trace.
    pub trace: Trace,
    #[serde(skip)]
    _reservation: Option<Reservation>,
}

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
        if self == Self::Diff {
            config.insert("diffMode".into(), true.into());
        }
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

/// Finds what is wrong with options, without a transaction.
pub fn check_options(options: &TraceOptions) -> Result<(), TraceError> {
    Ok(substate_evm::check_trace_options(options)?)
}

/// Traces a transaction. A large trace waits until other large ones have been dropped.
pub fn trace(
    subject: Subject<'_>,
    executor: &mut Executor,
    options: &TraceOptions,
) -> Result<HeldTrace, TraceError> {
    for bytes in ROOM_SIZES {
        let reservation = Reservation::wait_for(bytes);
        if let Some(trace) = trace_within(subject, executor, options, Room::new(bytes))? {
            return Ok(HeldTrace { trace, _reservation: reservation });
        }
    }
    Err(TraceError::TooLarge)
}

/// `None` if it does not fit.
fn trace_within(
    subject: Subject<'_>,
    executor: &mut Executor,
    options: &TraceOptions,
    mut room: Room,
) -> Result<Option<Trace>, TraceError> {
    let config = &options.tracer_config.0;
    let trace = match options.tracer.as_ref().map_or("", |tracer| tracer.as_str()) {
        "" => Trace::Steps(steps::trace(subject, executor, &options.config, &mut room)?),
        "callTracer" => Trace::Calls(calls::trace(subject, executor, config, &mut room)?.into()),
        "prestateTracer" => Trace::State(state::trace(subject, executor, config)?),
        name => {
            measure_for_library(subject, executor, name, config, &mut room)?;
            if room.is_exceeded {
                return Ok(None);
            }
            let place = (subject.block.hash, subject.index as usize, subject.substate.hash);
            let state = &mut subject.state();
            Trace::Execution(
                executor.trace(subject.execution(), state, options.clone(), place)?.into(),
            )
        }
    };
    Ok((!room.is_exceeded).then_some(trace))
}

/// The library's tracers know no bound, so ours first take the room of what those would keep.
fn measure_for_library(
    subject: Subject<'_>,
    executor: &mut Executor,
    name: &str,
    config: &Value,
    room: &mut Room,
) -> Result<(), TraceError> {
    const KEEPS_STEPS: &str = "erc7562Tracer";
    if !matches!(name, "4byteTracer" | "noopTracer") {
        calls::trace(subject, executor, &Value::Null, room)?;
    }
    if name == KEEPS_STEPS || config.get(KEEPS_STEPS).is_some() {
        let with_memory = GethDefaultTracingOptions::default().enable_memory();
        steps::trace(subject, executor, &with_memory, room)?;
    }
    Ok(())
}

impl From<substate_evm::TraceError> for TraceError {
    fn from(error: substate_evm::TraceError) -> Self {
        match error {
            substate_evm::TraceError::Options(problem) => Self::Options(problem),
            substate_evm::TraceError::Execution(error) => Self::State(error.into()),
        }
    }
}
