//! Struct logs: their size before they are made, and their last differences from geth's.

use super::TraceOptions;
use alloy_rpc_types_trace::geth::DefaultFrame;
use substate_evm::{Executor, Instruction, Observer, StateError, revm::bytecode::opcode};
use substate_replayer::Subject;

const STEP_BYTES: u64 = 100;
/// On average: most words on a stack are small numbers.
const STACK_WORD_BYTES: u64 = 32;
const SLOT_BYTES: u64 = 134;

/// geth leaves out what is empty.
pub(super) fn conform(trace: &mut DefaultFrame) {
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

pub(super) fn estimate_bytes(
    subject: Subject<'_>,
    executor: &mut Executor,
    options: &TraceOptions,
) -> Result<u64, StateError> {
    let mut size = Size { options, steps: 0, slots: 0, bytes: 0 };
    executor.observe(subject.execution(), &mut subject.state(), &mut size)?;
    Ok(size.bytes)
}

struct Size<'a> {
    options: &'a TraceOptions,
    steps: u64,
    slots: u64,
    bytes: u64,
}

impl Observer for Size<'_> {
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let config = &self.options.config;
        self.steps += 1;
        if config.limit.is_none_or(|limit| limit == 0 || self.steps <= limit) {
            let touches_storage = config.is_storage_enabled()
                && matches!(instruction.opcode(), opcode::SLOAD | opcode::SSTORE);
            self.slots += u64::from(touches_storage);
            // Return data is no larger than some frame's memory was, so this one's stands for it.
            let copies =
                u64::from(config.is_memory_enabled()) + u64::from(config.is_return_data_enabled());
            self.bytes += STEP_BYTES
                + u64::from(config.is_stack_enabled())
                    * instruction.stack().len() as u64
                    * STACK_WORD_BYTES
                + copies * instruction.memory_bytes() as u64 * 2
                + u64::from(touches_storage) * self.slots * SLOT_BYTES;
        }
        instruction.execute();
    }
}
