//! Struct logs: their size before they are made, and their last differences from geth's.

use super::TraceOptions;
use alloy_primitives::{Address, B256};
use alloy_rpc_types_trace::geth::DefaultFrame;
use std::collections::BTreeMap;
use substate_evm::{
    Call, Executor, Exit, Instruction, Observer, StateError, revm::bytecode::opcode,
};
use substate_model::Slot;
use substate_replayer::Subject;

const STEP_BYTES: u64 = 100;
/// On average: most words on a stack are small numbers.
const STACK_WORD_BYTES: u64 = 32;
const SLOT_BYTES: u64 = 134;

pub(super) fn conform(trace: &mut DefaultFrame, survey: &Survey<'_>) {
    // geth gathers slots by the account that has them, and the library by whose code runs.
    let mut seen = BTreeMap::<Address, BTreeMap<B256, B256>>::new();
    for &(step, address, Slot { key, value }) in &survey.accesses {
        let slots = seen.entry(address).or_default();
        slots.insert(key.into(), value.into());
        if let Some(step) = trace.struct_logs.get_mut(step) {
            step.storage = Some(slots.clone());
        }
    }
    // geth prices a store, and so counts its refund, before it logs it.
    for index in 1..trace.struct_logs.len() {
        if let [store, next] = &mut trace.struct_logs[index - 1..=index]
            && store.op == "SSTORE"
            && store.depth == next.depth
        {
            store.refund_counter = next.refund_counter;
        }
    }
    for step in &mut trace.struct_logs {
        step.refund_counter.take_if(|refund| *refund == 0);
        // geth logs a step before it runs, so only a fault of the stack or of gas shows.
        step.error = step.error.take().and_then(|fault| match &fault {
            _ if fault.contains("OOG") || fault.contains("OutOfGas") => Some("out of gas".into()),
            _ if fault.contains("StackUnderflow") => Some("stack underflow".into()),
            _ if fault.contains("StackOverflow") => Some("stack limit reached".into()),
            _ => None,
        });
        step.memory.take_if(|memory| memory.is_empty());
        step.return_data.take_if(|data| data.is_empty());
    }
}

/// What a run without a tracer tells about its struct logs.
pub(super) struct Survey<'a> {
    options: &'a TraceOptions,
    /// An estimate of their size.
    pub(super) bytes: u64,
    steps: u64,
    frames: Vec<Address>,
    /// Each load and store that is logged, with its step.
    accesses: Vec<(usize, Address, Slot)>,
}

impl<'a> Survey<'a> {
    pub(super) fn of(
        subject: Subject<'_>,
        executor: &mut Executor,
        options: &'a TraceOptions,
    ) -> Result<Self, StateError> {
        let mut survey =
            Self { options, bytes: 0, steps: 0, frames: Vec::new(), accesses: Vec::new() };
        executor.observe(subject.execution(), &mut subject.state(), &mut survey)?;
        Ok(survey)
    }
}

impl Observer for Survey<'_> {
    fn enter(&mut self, call: &Call) {
        self.frames.push(call.address);
    }

    fn exit(&mut self, _: &Exit) {
        self.frames.pop();
    }

    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let (config, opcode) = (&self.options.config, instruction.opcode());
        let [key, stored] = [0, 1].map(|depth| instruction.peek(depth));
        self.steps += 1;
        let is_logged = config.limit.is_none_or(|limit| limit == 0 || self.steps <= limit);
        let touches_storage = is_logged
            && config.is_storage_enabled()
            && matches!(opcode, opcode::SLOAD | opcode::SSTORE);
        if is_logged {
            // Return data is no larger than some frame's memory was, so this one's stands for it.
            let copies =
                u64::from(config.is_memory_enabled()) + u64::from(config.is_return_data_enabled());
            self.bytes += STEP_BYTES
                + u64::from(config.is_stack_enabled())
                    * instruction.stack().len() as u64
                    * STACK_WORD_BYTES
                + copies * instruction.memory_bytes() as u64 * 2
                + u64::from(touches_storage) * self.accesses.len() as u64 * SLOT_BYTES;
        }
        if instruction.execute().is_some() && touches_storage {
            let value = if opcode == opcode::SLOAD { instruction.peek(0) } else { stored };
            self.accesses.extend(
                self.frames
                    .last()
                    .map(|address| (self.steps as usize - 1, *address, Slot { key, value })),
            );
        }
    }
}
