//! What geth knows about each opcode: its name, its fork, and the memory that it uses.

use alloy_primitives::{Bytes, U256};
use std::borrow::Cow;
use substate_evm::{
    Instruction,
    revm::bytecode::opcode::{self as op, OpCode},
};
use substate_model::Fork;

/// `None` if the fork does not have it.
pub(super) fn defined(opcode: u8, fork: Fork) -> Option<OpCode> {
    if fork >= substate_evm::first_fork_with(opcode) { OpCode::new(opcode) } else { None }
}

/// The opcode's name in a step of the struct logs.
pub(super) fn step_name(opcode: u8, fork: Fork) -> Cow<'static, str> {
    match defined(opcode, fork) {
        Some(_) if opcode == op::DIFFICULTY && fork >= Fork::Paris => "PREVRANDAO".into(),
        Some(known) => known.as_str().into(),
        None => undefined(opcode),
    }
}

/// The opcode's name in an error. There geth also names the opcodes of other forks, and those of EOF.
pub(super) fn error_name(opcode: u8) -> Cow<'static, str> {
    const DATA: [&str; 4] = ["DATALOAD", "DATALOADN", "DATASIZE", "DATACOPY"];
    const JUMPS: [&str; 6] = ["RJUMP", "RJUMPI", "RJUMPV", "CALLF", "RETF", "JUMPF"];
    let name = match opcode {
        _ if let Some(known) = OpCode::new(opcode) => known.as_str(),
        0xd0..=0xd3 => DATA[usize::from(opcode - 0xd0)],
        0xe0..=0xe5 => JUMPS[usize::from(opcode - 0xe0)],
        0xec => "EOFCREATE",
        0xee => "RETURNCONTRACT",
        0xf7 => "RETURNDATALOAD",
        0xf8 => "EXTCALL",
        0xf9 => "EXTDELEGATECALL",
        0xfb => "EXTSTATICCALL",
        _ => return undefined(opcode),
    };
    name.into()
}

fn undefined(opcode: u8) -> Cow<'static, str> {
    format!("opcode {opcode:#x} not defined").into()
}

/// How far into memory an instruction reaches. `operands` has the top of the stack first.
pub(super) fn memory_end(opcode: u8, operands: &[U256; 7]) -> U256 {
    let end_of = |offset: usize, length: U256| match length.is_zero() {
        true => U256::ZERO,
        false => operands[offset].saturating_add(length),
    };
    let end = |offset, length: usize| end_of(offset, operands[length]);
    match opcode {
        op::MLOAD | op::MSTORE => end_of(0, U256::from(32)),
        op::MSTORE8 => end_of(0, U256::ONE),
        op::KECCAK256 | op::LOG0..=op::LOG4 | op::RETURN | op::REVERT => end(0, 1),
        op::CALLDATACOPY | op::CODECOPY | op::RETURNDATACOPY => end(0, 2),
        op::MCOPY => end(0, 2).max(end(1, 2)),
        op::EXTCODECOPY => end(1, 3),
        op::CREATE | op::CREATE2 => end(1, 2),
        op::CALL | op::CALLCODE => end(3, 4).max(end(5, 6)),
        op::DELEGATECALL | op::STATICCALL => end(2, 3).max(end(4, 5)),
        _ => U256::ZERO,
    }
}

/// The memory that an instruction is about to read, as geth's tracers copy it: they take the low 64
/// bits of the operands as signed numbers, and give up on what lies far beyond the memory's end.
pub(super) fn padded_memory(
    instruction: &Instruction<'_, '_>,
    offset: U256,
    length: U256,
) -> Option<Bytes> {
    const MAX_PADDING_BYTES: i64 = 1 << 20;
    let start = offset.wrapping_to::<u64>().cast_signed();
    let bytes = length.wrapping_to::<u64>().cast_signed();
    let furthest = instruction.memory_bytes() as i64 + MAX_PADDING_BYTES;
    if start < 0 || bytes < 0 || start.checked_add(bytes)? > furthest {
        return None;
    }
    let mut copy = instruction.memory(U256::from(start), U256::from(bytes)).to_vec();
    copy.resize(bytes as usize, 0);
    Some(copy.into())
}
