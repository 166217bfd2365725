//! How a call ended, in geth's words.

use super::{
    fault::{OUT_OF_GAS, max_code_bytes},
    precompiles,
};
use alloy_primitives::U256;
use alloy_sol_types::{Panic, Revert, SolError};
use substate_evm::{
    Call, Exit,
    revm::{context_interface::cfg::GasParams, interpreter::InstructionResult},
    spec_id,
};
use substate_model::Fork;

const NO_GAS_FOR_CODE: &str = "contract creation code storage out of gas";

/// The instruction that has ended a frame.
#[derive(Debug, Default)]
pub(super) enum LastStep {
    /// The frame ran no instruction, or its last one says nothing about an error.
    #[default]
    None,
    /// The last instruction faulted, with geth's message for that.
    Fault(String),
    /// `RETURN`. A creation can still fail afterwards.
    Return { gas_left: u64 },
}

/// `None` for a success.
pub(super) fn error_of(
    call: &Call,
    input: &[u8],
    exit: &Exit,
    last_step: LastStep,
    fork: Fork,
) -> Option<String> {
    use InstructionResult::*;
    let message = match (exit.result, last_step) {
        (result, _) if result.is_ok() => return None,
        (_, LastStep::Fault(message)) => return Some(message),
        (_, LastStep::Return { gas_left }) => return Some(deposit_error(exit, gas_left, fork)),
        (Revert, _) => "execution reverted",
        (CallTooDeep, _) => "max call depth exceeded",
        (OutOfFunds, _) => "insufficient balance for transfer",
        (CreateCollision, _) => "contract address collision",
        (PrecompileError, _) if let Some(message) = precompiles::error(call, input, fork) => {
            return Some(message);
        }
        _ if exit.is_out_of_gas() => OUT_OF_GAS,
        (other, _) => return Some(format!("{other:?}")),
    };
    Some(message.into())
}

/// Why the code that a creation has returned is not stored.
fn deposit_error(exit: &Exit, gas_left: u64, fork: Fork) -> String {
    let bytes = exit.output.len();
    let limit = max_code_bytes(fork);
    // Until Amsterdam, geth charges for the code before it looks at its size.
    let is_unpaid = fork < Fork::Amsterdam
        && gas_left < GasParams::new_spec(spec_id(fork)).code_deposit_cost(bytes);
    if fork >= Fork::London && exit.output.starts_with(&[0xef]) {
        "invalid code: must not begin with 0xef".into()
    } else if exit.result == InstructionResult::CreateContractSizeLimit && !is_unpaid {
        format!("max code size exceeded: code size {bytes} limit {limit}")
    } else {
        NO_GAS_FOR_CODE.into()
    }
}

/// Whether a creation that returns `length` bytes goes on without code, as only Frontier allows.
pub(super) fn unpaid_code(fork: Fork, length: U256, gas_left: u64) -> bool {
    fork == Fork::Frontier
        && gas_left < GasParams::new_spec(spec_id(fork)).code_deposit_cost(length.saturating_to())
}

/// The text of Solidity's `Error(string)`, or the meaning of its `Panic(uint256)`.
///
/// Unlike an ABI library, geth asks for no padding, and takes any bytes for text.
pub(super) fn revert_reason(exit: &Exit) -> Option<String> {
    if exit.result != InstructionResult::Revert {
        return None;
    }
    let (selector, arguments) = exit.output.split_first_chunk()?;
    let word_at = |offset: usize| {
        arguments.get(offset..)?.first_chunk::<32>().map(|word| U256::from_be_bytes(*word))
    };
    match *selector {
        Panic::SELECTOR => word_at(0).map(panic_reason),
        Revert::SELECTOR => {
            let offset = word_at(0)?.saturating_to();
            let length = word_at(offset)?.saturating_to();
            let text = arguments[offset + 32..].get(..length)?;
            (!text.is_empty()).then(|| go_text(text))
        }
        _ => None,
    }
}

/// Go's JSON replaces each byte that is not UTF-8, where Rust replaces a broken sequence once.
fn go_text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}

fn panic_reason(code: U256) -> String {
    let reason = match code.saturating_to::<u8>() {
        0x00 => "generic panic",
        0x01 => "assert(false)",
        0x11 => "arithmetic underflow or overflow",
        0x12 => "division or modulo by zero",
        0x21 => "enum overflow",
        0x22 => "invalid encoded storage byte array accessed",
        0x31 => "out-of-bounds array access; popping on an empty array",
        0x32 => "out-of-bounds access of an array or bytesN",
        0x41 => "out of memory",
        0x51 => "uninitialized function",
        _ => return format!("unknown panic code: {code:#x}"),
    };
    reason.into()
}
