//! Traces that equal geth's, within a bound on their size.

mod calls;
mod curves;
mod diff;
mod ending;
mod erc7562;
mod fault;
mod flat;
mod four_byte;
mod lookups;
mod named;
mod opcodes;
mod options;
mod precompiles;
mod room;
mod state;
mod steps;
mod tracing;

pub use calls::{CallFrame, CallLog};
pub use diff::{CallDiff, CallPair};
pub(crate) use fault::OUT_OF_GAS;
pub use flat::FlatCall;
pub use named::Named;
pub use options::{TraceOptions, Tracer};
pub(crate) use precompiles::is_precompile;
pub use room::MAX_TRACE_BYTES;
pub use state::StateTrace;
pub use steps::StructLogs;
pub use tracing::{TraceRow, Tracing};

use alloy_primitives::{Address, map::AddressSet};
use options::Choice;
use room::{ROOM_SIZES, Reservation, Room};
use serde::Serialize;
use std::collections::BTreeMap;
use substate_evm::{Executor, State, StateError};
use substate_model::StateKey;
use substate_replayer::Subject;

/// A trace, with the memory that is set aside for it. Drop it before making another.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct HeldTrace {
    /// The trace.
    pub trace: Trace,
    /// Where a creation that never began would have put its contract. Nothing settles these
    /// accounts, and the trace takes them to be absent.
    #[serde(skip)]
    pub assumed_absent: Vec<Address>,
    #[serde(skip)]
    _reservation: Option<Reservation>,
}

/// What a tracer answers.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Trace {
    /// From `prestateTracer`.
    State(StateTrace),
    /// From `callTracer` and `erc7562Tracer`.
    Calls(Box<CallFrame>),
    /// From `flatCallTracer`.
    FlatCalls(Vec<FlatCall>),
    /// From the default tracer.
    Steps(StructLogs),
    /// From `4byteTracer`.
    Selectors(BTreeMap<String, u64>),
    /// From `muxTracer`, by the name of each tracer. `noopTracer` answers with none.
    Several(BTreeMap<String, Self>),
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
    /// geth's answer has a value that is neither in the record nor certain from history.
    #[error(
        "this tracer shows {0}, which the transaction does not read and the archive does not settle; `substate trace --rpc URL` asks a node"
    )]
    Unsettled(Box<StateKey>),
    /// The record lacks something.
    #[error(transparent)]
    State(#[from] StateError),
}

impl TraceError {
    /// A failure to read a value that only the tracer wants.
    fn beyond_the_record(error: StateError) -> Self {
        match error {
            StateError::Unknown(key) => Self::Unsettled(key),
            other => Self::State(other),
        }
    }
}

/// Traces a transaction. A large trace waits until other large ones have been dropped.
///
/// geth's tracers show some state that the transaction does not read. That comes from `before`.
pub fn trace(
    subject: Subject<'_>,
    before: &mut dyn State,
    executor: &mut Executor,
    options: &TraceOptions,
) -> Result<HeldTrace, TraceError> {
    for bytes in ROOM_SIZES {
        let reservation = Reservation::wait_for(bytes);
        let room = Room::new(bytes);
        let mut run = Run { subject, before, executor, room, assumed: AddressSet::default() };
        let trace = run.trace(&options.0)?;
        if !run.room.is_exceeded {
            let mut assumed_absent = Vec::from_iter(run.assumed);
            assumed_absent.sort_unstable();
            return Ok(HeldTrace { trace, assumed_absent, _reservation: reservation });
        }
    }
    Err(TraceError::TooLarge)
}

/// One attempt to make a trace within some room.
struct Run<'a> {
    subject: Subject<'a>,
    before: &'a mut dyn State,
    executor: &'a mut Executor,
    room: Room,
    assumed: AddressSet,
}

impl Run<'_> {
    fn trace(&mut self, choice: &Choice) -> Result<Trace, TraceError> {
        Ok(match choice {
            Choice::Steps(config) => Trace::Steps(steps::trace(self, *config)?),
            Choice::Calls(config) => Trace::Calls(calls::trace(self, *config)?.into()),
            Choice::FlatCalls(config) => Trace::FlatCalls(flat::trace(self, *config)?),
            Choice::State(config) => Trace::State(state::trace(self, *config)?),
            Choice::Erc7562(config) => Trace::Calls(erc7562::trace(self, config)?.into()),
            Choice::FourByte => Trace::Selectors(four_byte::trace(self)?),
            Choice::Nothing => Trace::Several(BTreeMap::new()),
            Choice::Several(choices) => {
                let mut traces = BTreeMap::new();
                for (name, choice) in choices {
                    traces.insert(name.clone(), self.trace(choice)?);
                }
                Trace::Several(traces)
            }
        })
    }
}
