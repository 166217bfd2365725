//! Watching a run, instruction by instruction, in terms that need none of revm's generics.

use crate::{
    Call, Exit, Start,
    frame::execution_gas_left,
    machine::{EvmContext, Instructions},
};
use alloy_primitives::{Address, Bytes, U256};
use revm::bytecode::opcode;
use revm::interpreter::{
    FrameInput, Gas, InstructionResult, Interpreter, InterpreterAction,
    interpreter_types::{Jumps, LoopControl, ReturnData},
};
use std::ops::Range;

/// Sees every call and every instruction of a run.
pub trait Observer {
    /// Whether the fast engine may keep from it the instructions that use only the frame itself:
    /// its stack, memory, code and call data. The stack that it sees may then have only the operands.
    fn skips_pure_instructions(&self) -> bool {
        false
    }

    /// The run begins. From Amsterdam its gas can run out here, and then no call follows.
    fn start(&mut self, _start: &Start) {}

    /// A call or a creation begins. It may end without running an instruction.
    fn enter(&mut self, _call: &Call) {}

    /// The data of the call that has just begun.
    fn call_data(&mut self, _data: &[u8]) {}

    /// The code of the creation that has just begun.
    fn init_code(&mut self, _code: &Bytes) {}

    /// Must [execute](Instruction::execute) the instruction, and may look before and after.
    #[inline]
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        instruction.execute();
    }

    /// The innermost call or creation ends.
    fn exit(&mut self, _exit: &Exit) {}
}

/// Sees nothing.
impl Observer for () {}

/// The instruction that a frame is at.
#[expect(missing_debug_implementations, reason = "it holds the whole machine")]
pub struct Instruction<'run, 'a> {
    interpreter: &'run mut Interpreter,
    context: &'run mut EvmContext<'a>,
    instructions: &'run Instructions<'a>,
    /// Why the frame stops here, if it does.
    stop: Option<InstructionResult>,
}

impl Instruction<'_, '_> {
    /// Its opcode; `STOP` once the frame has stopped, when it may be past the end of its code.
    #[inline]
    pub fn opcode(&self) -> u8 {
        if self.stop.is_some() { opcode::STOP } else { self.interpreter.bytecode.opcode() }
    }

    /// Its position in the code.
    #[inline]
    pub fn pc(&self) -> usize {
        self.interpreter.bytecode.pc()
    }

    /// The byte after it, which is the operand of `DUPN`, `SWAPN` and `EXCHANGE` (EIP-8024).
    pub fn immediate(&self) -> u8 {
        let code = self.interpreter.bytecode.original_byte_slice();
        code.get(self.pc() + 1).copied().unwrap_or_default()
    }

    /// The frame's gas, its state gas and its share of the refund.
    #[inline]
    pub const fn gas(&self) -> &Gas {
        &self.interpreter.gas
    }

    /// The part of its price that does not depend on its operands.
    pub fn constant_gas(&self) -> u64 {
        self.instructions.gas[usize::from(self.opcode())].into()
    }

    /// Whether the frame may change no state.
    pub const fn is_static(&self) -> bool {
        self.interpreter.runtime_flag.is_static
    }

    /// Whether the transaction has already paid for access to an account (EIP-2929).
    pub fn is_warm(&self, address: Address) -> bool {
        let journal = &self.context.journaled_state.inner;
        let loaded = journal.state.get(&address);
        loaded.is_some_and(|account| !account.is_cold_transaction_id(journal.transaction_id))
            || journal.warm_addresses.is_warm(&address)
    }

    /// An account as the transaction has it now, with the slots that it has used, if it is loaded.
    pub fn loaded(&self, address: Address) -> Option<&revm::state::Account> {
        self.context.journaled_state.inner.state.get(&address)
    }

    /// What the frame's last call returned.
    pub fn return_data(&self) -> &Bytes {
        self.interpreter.return_data.buffer()
    }

    /// How many logs the transaction has so far.
    pub const fn log_count(&self) -> usize {
        self.context.journaled_state.inner.logs.len()
    }

    /// The stack, with its top at the end.
    #[inline]
    pub fn stack(&self) -> &[U256] {
        self.interpreter.stack.data()
    }

    /// The value that has `depth` others above it; zero if there is none.
    #[inline]
    pub fn peek(&self, depth: usize) -> U256 {
        self.stack().iter().nth_back(depth).copied().unwrap_or_default()
    }

    /// The stack, to change what the frame computes.
    pub fn stack_mut(&mut self) -> &mut [U256] {
        self.interpreter.stack.data_mut()
    }

    /// The balance of the account that the frame works on.
    pub fn balance(&self) -> U256 {
        let account =
            self.context.journaled_state.inner.state.get(&self.interpreter.input.target_address);
        account.map_or(U256::ZERO, |account| account.info.balance)
    }

    /// The length of the frame's memory.
    #[inline]
    pub fn memory_bytes(&self) -> usize {
        self.interpreter.memory.len()
    }

    /// The part of that memory that operands name, as far as the memory goes.
    pub fn memory(&self, offset: U256, length: U256) -> impl std::ops::Deref<Target = [u8]> {
        let start = offset.saturating_to::<usize>();
        let range = self.within_memory(start..start.saturating_add(length.saturating_to()));
        self.interpreter.memory.slice_len(range.start, range.len())
    }

    /// A part of that memory, as far as the memory goes, to change what the frame computes.
    pub fn memory_mut(&mut self, range: Range<usize>) -> impl std::ops::DerefMut<Target = [u8]> {
        let range = self.within_memory(range);
        self.interpreter.memory.slice_mut(range.start, range.len())
    }

    /// revm does not check the bounds of memory.
    fn within_memory(&self, range: Range<usize>) -> Range<usize> {
        let end = range.end.min(self.memory_bytes());
        range.start.min(end)..end
    }

    /// Why the frame has stopped at it, once it has been executed.
    pub const fn stop(&self) -> Option<InstructionResult> {
        self.stop
    }

    /// The gas of the frame that it starts, once it has been executed.
    pub fn gas_handed_on(&mut self) -> Option<u64> {
        match self.interpreter.bytecode.action() {
            Some(InterpreterAction::NewFrame(FrameInput::Call(call))) => Some(call.gas_limit),
            Some(InterpreterAction::NewFrame(FrameInput::Create(create))) => {
                Some(create.gas_limit())
            }
            _ => None,
        }
    }

    /// Runs it, and returns its own execution gas: without state gas, and without what it hands to
    /// a callee. `None` if it faults, or if the frame has stopped already.
    #[inline(always)]
    pub fn execute(&mut self) -> Option<u64> {
        if self.stop.is_some() {
            return None;
        }
        let before = execution_gas_left(self.gas());
        match self.interpreter.step(self.instructions.table, self.instructions.gas, self.context) {
            Ok(()) => Some(before.saturating_sub(execution_gas_left(self.gas()))),
            Err(stop) => self.stop_at(stop, before),
        }
    }

    #[cold]
    fn stop_at(&mut self, stop: InstructionResult, gas_before: u64) -> Option<u64> {
        self.stop = Some(stop);
        let handed_on = self.gas_handed_on().or(stop.is_ok_or_revert().then_some(0))?;
        Some(gas_before.saturating_sub(execution_gas_left(self.gas()) + handed_on))
    }
}

/// An [`Observer`] behind one dynamic call for each stretch of a frame, and none for each instruction.
pub(crate) trait Watch: Observer {
    fn run<'a>(
        &mut self,
        interpreter: &mut Interpreter,
        context: &mut EvmContext<'a>,
        instructions: &Instructions<'a>,
    ) -> InterpreterAction;

    /// Runs a single instruction.
    fn step<'a>(
        &mut self,
        interpreter: &mut Interpreter,
        context: &mut EvmContext<'a>,
        instructions: &Instructions<'a>,
    ) -> Result<(), InstructionResult>;
}

impl<O: Observer> Watch for O {
    fn run<'a>(
        &mut self,
        interpreter: &mut Interpreter,
        context: &mut EvmContext<'a>,
        instructions: &Instructions<'a>,
    ) -> InterpreterAction {
        let mut instruction = Instruction { interpreter, context, instructions, stop: None };
        let stop = loop {
            self.instruction(&mut instruction);
            if let Some(stop) = instruction.stop {
                break stop;
            }
        };
        if interpreter.bytecode.action().is_none() {
            interpreter.halt(stop);
        }
        interpreter.take_next_action()
    }

    fn step<'a>(
        &mut self,
        interpreter: &mut Interpreter,
        context: &mut EvmContext<'a>,
        instructions: &Instructions<'a>,
    ) -> Result<(), InstructionResult> {
        let mut instruction = Instruction { interpreter, context, instructions, stop: None };
        self.instruction(&mut instruction);
        instruction.stop.map_or(Ok(()), Err)
    }
}
