//! Watching a run, instruction by instruction, in terms that need none of revm's generics.

use crate::machine::{EvmContext, Instructions};
use alloy_primitives::{Address, B256, Bytes, Selector, U256};
use revm::{
    handler::FrameResult,
    interpreter::{
        FrameInput, InstructionResult, Interpreter, InterpreterAction,
        interpreter_types::{Jumps, LoopControl},
    },
};
use std::ops::Range;

/// Sees every call and every instruction of a run.
pub trait Observer {
    /// A call or a creation begins. It may end without running an instruction.
    fn enter(&mut self, _call: &Call) {}

    /// The data of the call that has just begun.
    fn call_data(&mut self, _data: &[u8]) {}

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

/// A call or a creation.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// Whose code runs; for a creation, the new contract.
    pub code_address: Address,
    /// Whose storage and balance it works on.
    pub address: Address,
    /// The hash of that code.
    pub code_hash: B256,
    /// Its length.
    pub code_bytes: usize,
    /// Whether the code is init code.
    pub is_creation: bool,
    /// The start of the call data, if that is long enough.
    pub selector: Option<Selector>,
    /// Its gas, with any stipend.
    pub gas_limit: u64,
    /// Who the code sees as its sender.
    pub caller: Address,
    /// The ether that it moves.
    pub value: U256,
}

/// How a [`Call`] ended.
#[derive(Clone, Debug)]
pub struct Exit {
    /// revm's name for the way.
    pub result: InstructionResult,
    /// The gas that does not go back to the caller.
    pub gas_used: u64,
    /// What it returned.
    pub output: Bytes,
    /// Whether a precompile ran.
    pub is_precompile: bool,
}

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
    /// Its opcode.
    #[inline]
    pub fn opcode(&self) -> u8 {
        self.interpreter.bytecode.opcode()
    }

    /// Its position in the code.
    #[inline]
    pub fn pc(&self) -> usize {
        self.interpreter.bytecode.pc()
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

    /// The part of that memory that an executed instruction's operands name.
    pub fn memory(&self, offset: U256, length: U256) -> impl std::ops::Deref<Target = [u8]> {
        self.interpreter
            .memory
            .slice_len(if length.is_zero() { 0 } else { offset.to() }, length.to())
    }

    /// A part of that memory, to change what the frame computes.
    pub fn memory_mut(&mut self, range: Range<usize>) -> impl std::ops::DerefMut<Target = [u8]> {
        self.interpreter.memory.slice_mut(range.start, range.len())
    }

    /// Runs it, and returns its own gas, without what it hands to a callee. `None` if it faults.
    #[inline(always)]
    pub fn execute(&mut self) -> Option<u64> {
        let before = self.interpreter.gas.remaining();
        match self.interpreter.step(self.instructions.table, self.instructions.gas, self.context) {
            Ok(()) => Some(before.saturating_sub(self.interpreter.gas.remaining())),
            Err(stop) => self.stop_at(stop, before),
        }
    }

    #[cold]
    fn stop_at(&mut self, stop: InstructionResult, gas_before: u64) -> Option<u64> {
        self.stop = Some(stop);
        let handed_on = match self.interpreter.bytecode.action() {
            Some(InterpreterAction::NewFrame(FrameInput::Call(call))) => call.gas_limit,
            Some(InterpreterAction::NewFrame(FrameInput::Create(create))) => create.gas_limit(),
            _ if stop.is_ok_or_revert() => 0,
            _ => return None,
        };
        Some(gas_before.saturating_sub(self.interpreter.gas.remaining() + handed_on))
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
}

impl Call {
    /// Whether it runs another contract's code on its caller's storage.
    pub fn is_delegated(&self) -> bool {
        self.code_address != self.address
    }

    pub(crate) fn of(input: &FrameInput, context: &EvmContext<'_>) -> Self {
        match input {
            FrameInput::Call(call) => Self {
                code_address: call.bytecode_address,
                address: call.target_address,
                code_hash: call.known_bytecode.0,
                code_bytes: call.known_bytecode.1.len(),
                is_creation: false,
                selector: call.input.as_bytes(context).first_chunk().map(Selector::from),
                gas_limit: call.gas_limit,
                caller: call.caller,
                value: call.transfer_value().unwrap_or_default(),
            },
            FrameInput::Create(create) => {
                let creator = context.journaled_state.inner.state.get(&create.caller());
                let address =
                    create.created_address(creator.map_or(0, |account| account.info.nonce));
                Self {
                    code_address: address,
                    address,
                    code_hash: create.init_code_hash(),
                    code_bytes: create.init_code().len(),
                    is_creation: true,
                    selector: None,
                    gas_limit: create.gas_limit(),
                    caller: create.caller(),
                    value: create.value(),
                }
            }
            FrameInput::Empty => Self::default(),
        }
    }
}

impl Exit {
    pub(crate) fn of(frame: &FrameResult) -> Self {
        let (result, gas) = (frame.instruction_result(), frame.gas());
        Self {
            result,
            gas_used: gas.limit().saturating_sub(if result.is_ok_or_revert() {
                gas.remaining()
            } else {
                0
            }),
            output: frame.interpreter_result().output.clone(),
            is_precompile: matches!(frame, FrameResult::Call(call) if call.was_precompile_called),
        }
    }

    /// Whether it ran out of gas, in any of the ways that revm tells apart.
    pub const fn is_out_of_gas(&self) -> bool {
        use InstructionResult::*;
        matches!(
            self.result,
            OutOfGas
                | MemoryOOG
                | MemoryLimitOOG
                | PrecompileOOG
                | InvalidOperandOOG
                | ReentrancySentryOOG
        )
    }
}
