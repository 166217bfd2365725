//! What an [`Observer`](crate::Observer) is told about a run, and about each call in it.

use crate::machine::EvmContext;
use alloy_primitives::{Address, B256, Bytes, Selector, U256};
use revm::{
    bytecode::opcode,
    context::CreateScheme,
    handler::FrameResult,
    interpreter::{CallScheme, FrameInput, Gas, InstructionResult},
};

/// What a transaction has paid and earned before its first call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Start {
    /// Execution gas for the transaction itself, its call data, its lists and its recipient.
    pub intrinsic_gas: u64,
    /// The gas left that only the growth of state may use (EIP-8037).
    pub reservoir: u64,
    /// The refund for authorities that already existed (EIP-7702).
    pub refund: u64,
}

/// A call or a creation.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The opcode that makes such a call. A transaction counts as a `CALL` or a `CREATE`.
    pub opcode: u8,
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
    /// The gas that it may also use for the growth of state (EIP-8037).
    pub reservoir: u64,
    /// Who the code sees as its sender.
    pub caller: Address,
    /// The ether that it moves.
    pub value: U256,
    /// How many logs the transaction had before it.
    pub log_count: usize,
}

/// How a [`Call`] ended.
#[derive(Clone, Debug)]
pub struct Exit {
    /// revm's name for the way.
    pub result: InstructionResult,
    /// The execution gas that it and its callees used, which is all of its gas if it halted.
    pub gas_used: u64,
    /// The state gas that they used, less what they gave back by undoing earlier growth (EIP-8037).
    pub state_gas: i64,
    /// The part of its gas limit that goes back to the caller.
    pub gas_left: u64,
    /// What it returned.
    pub output: Bytes,
    /// Whether a precompile ran.
    pub is_precompile: bool,
    /// How many logs the transaction has after it.
    pub log_count: usize,
}

/// A frame's gas, as if the reservoir had paid for all state.
#[inline(always)]
pub(crate) const fn execution_gas_left(gas: &Gas) -> u64 {
    // A frame that has run out of gas may hold any number.
    gas.remaining().wrapping_add(gas.state_gas_spilled())
}

impl Call {
    /// Whether it runs another contract's code on its caller's storage.
    pub fn is_delegated(&self) -> bool {
        self.code_address != self.address
    }

    pub(crate) fn of(input: &FrameInput, context: &EvmContext<'_>) -> Self {
        let journal = &context.journaled_state.inner;
        match input {
            FrameInput::Call(call) => Self {
                opcode: match call.scheme {
                    CallScheme::Call => opcode::CALL,
                    CallScheme::CallCode => opcode::CALLCODE,
                    CallScheme::DelegateCall => opcode::DELEGATECALL,
                    CallScheme::StaticCall => opcode::STATICCALL,
                },
                code_address: call.bytecode_address,
                address: call.target_address,
                code_hash: call.known_bytecode.0,
                code_bytes: call.known_bytecode.1.len(),
                is_creation: false,
                selector: call.input.as_bytes(context).first_chunk().map(Selector::from),
                gas_limit: call.gas_limit,
                reservoir: call.reservoir,
                caller: call.caller,
                value: call.transfer_value().unwrap_or_default(),
                log_count: journal.logs.len(),
            },
            FrameInput::Create(create) => {
                let creator = journal.state.get(&create.caller());
                let address =
                    create.created_address(creator.map_or(0, |account| account.info.nonce));
                Self {
                    opcode: match create.scheme() {
                        CreateScheme::Create2 { .. } => opcode::CREATE2,
                        _ => opcode::CREATE,
                    },
                    code_address: address,
                    address,
                    code_hash: create.init_code_hash(),
                    code_bytes: create.init_code().len(),
                    is_creation: true,
                    selector: None,
                    gas_limit: create.gas_limit(),
                    reservoir: create.reservoir(),
                    caller: create.caller(),
                    value: create.value(),
                    log_count: journal.logs.len(),
                }
            }
            FrameInput::Empty => Self::default(),
        }
    }
}

impl Exit {
    pub(crate) fn of(frame: &FrameResult, context: &EvmContext<'_>) -> Self {
        let result = frame.instruction_result();
        // revm settles a frame's gas only when it hands the result to the caller.
        let mut gas = *frame.gas();
        if !result.is_ok() {
            gas.tracker_mut().rollback_state_gas();
        }
        if !result.is_ok_or_revert() {
            gas.spend_all();
        }
        Self {
            result,
            gas_used: gas.limit().saturating_sub(execution_gas_left(&gas)),
            state_gas: gas.state_gas_spent(),
            gas_left: gas.remaining(),
            output: frame.interpreter_result().output.clone(),
            is_precompile: matches!(frame, FrameResult::Call(call) if call.was_precompile_called),
            log_count: context.journaled_state.inner.logs.len(),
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
