//! The loop. It keeps the program counter, the stack's top and the gas in registers.
#![expect(
    unsafe_code,
    reason = "bounds checks on the code and the stack would take most of its gain"
)]

use super::Hashes;
use crate::machine::{EvmContext, Instructions};
use alloy_primitives::U256;
use revm::{
    bytecode::opcode::*,
    interpreter::{
        InstructionResult, Interpreter, InterpreterAction, STACK_LIMIT,
        instructions::{GasTable, i256::i256_cmp},
        interpreter_types::{Jumps, LoopControl},
    },
    primitives::hardfork::SpecId,
};

/// For each length of a PUSH, its bytes among the 32 that end with it.
static MASKS: [U256; 33] = {
    let mut masks = [U256::ZERO; 33];
    let mut length = 1;
    while length <= 32 {
        masks[length] = U256::MAX.wrapping_shr(256 - 8 * length);
        length += 1;
    }
    masks
};

/// Runs a frame until it ends or calls, as `Interpreter::run_plain` does. Each instruction that is
/// not pure goes to `step`.
pub(crate) fn run<'a>(
    interpreter: &mut Interpreter,
    context: &mut EvmContext<'a>,
    instructions: &Instructions<'a>,
    hashes: &mut Hashes,
    step: impl FnMut(&mut Interpreter, &mut EvmContext<'a>) -> Result<(), InstructionResult>,
) -> InterpreterAction {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("movbe")
    {
        #[target_feature(enable = "avx2,bmi2,movbe")]
        fn with_wide_moves<'a>(
            interpreter: &mut Interpreter,
            context: &mut EvmContext<'a>,
            instructions: &Instructions<'a>,
            hashes: &mut Hashes,
            step: impl FnMut(&mut Interpreter, &mut EvmContext<'a>) -> Result<(), InstructionResult>,
        ) -> InterpreterAction {
            run_frame(interpreter, context, instructions, hashes, step)
        }
        // SAFETY: the processor has just been found to have those features.
        return unsafe { with_wide_moves(interpreter, context, instructions, hashes, step) };
    }
    run_frame(interpreter, context, instructions, hashes, step)
}

#[inline(always)]
fn run_frame<'a>(
    interpreter: &mut Interpreter,
    context: &mut EvmContext<'a>,
    instructions: &Instructions<'a>,
    hashes: &mut Hashes,
    mut step: impl FnMut(&mut Interpreter, &mut EvmContext<'a>) -> Result<(), InstructionResult>,
) -> InterpreterAction {
    let spec = context.cfg.spec;
    let pair_gas = context.cfg.gas_params.keccak256_cost(64);
    let rules = Rules {
        gas: instructions.gas,
        pair_gas,
        has_shifts: spec >= SpecId::PETERSBURG,
        has_push0: spec >= SpecId::SHANGHAI,
    };
    let stop = loop {
        if !run_pure(interpreter, &rules, hashes) {
            break InstructionResult::OutOfGas;
        }
        if let Err(stop) = step(interpreter, context) {
            break stop;
        }
    };
    if interpreter.bytecode.action().is_none() {
        interpreter.halt(stop);
    }
    interpreter.take_next_action()
}

struct Rules<'a> {
    gas: &'a GasTable,
    /// What hashing two words costs, besides the opcode's own price.
    pair_gas: u64,
    has_shifts: bool,
    has_push0: bool,
}

#[inline(always)]
fn small(word: &U256) -> Option<usize> {
    let [low, rest @ ..] = *word.as_limbs();
    (rest[0] | rest[1] | rest[2] | low >> 32 == 0).then_some(low as usize)
}

/// Runs up to the first instruction that is revm's. `false` if the gas has run out on the way.
///
/// Gas is checked only at jumps and at the end. The instructions between have no effect that
/// outlives a fault, and there are no more of them than the code is long.
#[inline(always)]
fn run_pure(interpreter: &mut Interpreter, rules: &Rules<'_>, hashes: &mut Hashes) -> bool {
    let Interpreter { bytecode, stack, gas: meter, memory, .. } = interpreter;
    let stack = stack.data_mut();
    let (Some(jumps), Ok(mut gas), STACK_LIMIT..) =
        (bytecode.legacy_jump_table(), i64::try_from(meter.remaining()), stack.capacity())
    else {
        return true;
    };
    let code = bytecode.bytecode_ptr();
    let bottom = stack.as_mut_ptr();
    let mut memory = memory.context_memory_mut();
    let memory: &mut [u8] = &mut memory;

    // SAFETY: revm pads code so that every instruction but a STOP has all its data and then another
    // opcode after it, and `pc` moves only past whole instructions or to a valid JUMPDEST. `top` is
    // one past the last value of a buffer with room for `STACK_LIMIT`, and `has` and `has_room`
    // guard every access to it.
    let (pc, depth) = unsafe {
        let mut pc = code.add(bytecode.pc());
        let mut top = bottom.add(stack.len());
        let limit = bottom.add(STACK_LIMIT);
        macro_rules! has {
            ($count:expr) => {
                top.addr() - bottom.addr() >= $count * size_of::<U256>()
            };
        }
        macro_rules! has_room {
            () => {
                top != limit
            };
        }
        macro_rules! pay {
            ($($opcode:expr),+) => { $(gas -= i64::from(rules.gas[usize::from($opcode)]);)+ };
        }
        macro_rules! push {
            ($value:expr, $length:expr) => {{
                top.write($value);
                (top, pc) = (top.add(1), pc.add($length));
            }};
        }
        macro_rules! binary {
            (|$a:ident, $b:ident| $result:expr) => {{
                let ($a, $b) = (*top.sub(1), *top.sub(2));
                *top.sub(2) = $result;
                (top, pc) = (top.sub(1), pc.add(1));
            }};
        }
        macro_rules! operand {
            ($offset:expr) => {
                usize::from(u16::from_be_bytes(*pc.add($offset).cast()))
            };
        }
        // Lands after the JUMPDEST, which saves a dispatch.
        macro_rules! jump {
            ($target:expr) => {{
                pay!(JUMPDEST);
                pc = code.add($target + 1);
                if gas < 0 {
                    return false;
                }
            }};
        }
        loop {
            let opcode = *pc;
            match opcode {
                PUSH1 if has_room!() => push!(U256::from(*pc.add(1)), 2),
                PUSH2 if has_room!() => match (*pc.add(3), operand!(1)) {
                    (JUMP, target) if jumps.is_valid(target) => {
                        pay!(JUMP);
                        jump!(target);
                    }
                    (JUMPI, target) if has!(1) && jumps.is_valid(target) => {
                        pay!(JUMPI);
                        top = top.sub(1);
                        if (*top).is_zero() { pc = pc.add(4) } else { jump!(target) }
                    }
                    (_, value) => push!(U256::from(value), 3),
                },
                PUSH4 if has_room!() => {
                    let value = U256::from(u32::from_be_bytes(*pc.add(1).cast()));
                    // One rung of the ladder that finds a function by its selector.
                    if *pc.add(5) == EQ
                        && *pc.add(6) == PUSH2
                        && *pc.add(9) == JUMPI
                        && has!(1)
                        && jumps.is_valid(operand!(7))
                    {
                        pay!(EQ, PUSH2, JUMPI);
                        top = top.sub(1);
                        if *top == value { jump!(operand!(7)) } else { pc = pc.add(10) }
                    } else {
                        push!(value, 5);
                    }
                }
                PUSH3 | PUSH5..=PUSH32 if has_room!() && pc.addr() - code.addr() >= 32 => {
                    let length = usize::from(opcode - PUSH0);
                    push!(
                        U256::from_be_bytes::<32>(*pc.add(length).sub(31).cast()) & MASKS[length],
                        1 + length
                    );
                }
                PUSH0 if has_room!() && rules.has_push0 => push!(U256::ZERO, 1),
                DUP1..=DUP16 if has_room!() && has!(usize::from(opcode - DUP1) + 1) => {
                    push!(*top.sub(usize::from(opcode - DUP1) + 1), 1);
                }
                SWAP1..=SWAP16 if has!(usize::from(opcode - SWAP1) + 2) => {
                    std::ptr::swap_nonoverlapping(
                        top.sub(1),
                        top.sub(usize::from(opcode - SWAP1) + 2),
                        1,
                    );
                    pc = pc.add(1);
                }
                POP if has!(1) => (top, pc) = (top.sub(1), pc.add(1)),
                JUMPDEST => pc = pc.add(1),
                JUMP if has!(1)
                    && let Some(target) = small(&*top.sub(1))
                    && jumps.is_valid(target) =>
                {
                    top = top.sub(1);
                    jump!(target);
                }
                JUMPI
                    if has!(2)
                        && let Some(target) = small(&*top.sub(1))
                        && jumps.is_valid(target) =>
                {
                    top = top.sub(2);
                    if (*top).is_zero() { pc = pc.add(1) } else { jump!(target) }
                }
                ISZERO if has!(1) => {
                    let is_zero = (*top.sub(1)).is_zero();
                    if *pc.add(1) == PUSH2
                        && *pc.add(4) == JUMPI
                        && has_room!()
                        && jumps.is_valid(operand!(2))
                    {
                        pay!(PUSH2, JUMPI);
                        top = top.sub(1);
                        if is_zero { jump!(operand!(2)) } else { pc = pc.add(5) }
                    } else {
                        (*top.sub(1), pc) = (U256::from(is_zero), pc.add(1));
                    }
                }
                NOT if has!(1) => (*top.sub(1), pc) = (!*top.sub(1), pc.add(1)),
                ADD if has!(2) => binary!(|a, b| a.wrapping_add(b)),
                SUB if has!(2) => binary!(|a, b| a.wrapping_sub(b)),
                MUL if has!(2) => binary!(|a, b| a.wrapping_mul(b)),
                DIV if has!(2) && (*top.sub(2)).is_power_of_two() => {
                    binary!(|a, b| a >> b.trailing_zeros());
                }
                LT if has!(2) => binary!(|a, b| U256::from(a < b)),
                GT if has!(2) => binary!(|a, b| U256::from(a > b)),
                SLT if has!(2) => binary!(|a, b| U256::from(i256_cmp(&a, &b).is_lt())),
                EQ if has!(2) => binary!(|a, b| U256::from(a == b)),
                AND if has!(2) => binary!(|a, b| a & b),
                OR if has!(2) => binary!(|a, b| a | b),
                XOR if has!(2) => binary!(|a, b| a ^ b),
                SHL if has!(2)
                    && rules.has_shifts
                    && let Some(bits @ ..256) = small(&*top.sub(1)) =>
                {
                    binary!(|_bits, b| b << bits);
                }
                SHR if has!(2)
                    && rules.has_shifts
                    && let Some(bits @ ..256) = small(&*top.sub(1)) =>
                {
                    binary!(|_bits, b| b >> bits);
                }
                MLOAD
                    if has!(1)
                        && let Some(word) = small(&*top.sub(1))
                            .and_then(|offset| memory.get(offset..)?.first_chunk::<32>()) =>
                {
                    (*top.sub(1), pc) = (U256::from_be_bytes(*word), pc.add(1));
                }
                MSTORE
                    if has!(2)
                        && let Some(word) = small(&*top.sub(1)).and_then(|offset| {
                            memory.get_mut(offset..)?.first_chunk_mut::<32>()
                        }) =>
                {
                    *word = (*top.sub(2)).to_be_bytes();
                    (top, pc) = (top.sub(2), pc.add(1));
                }
                KECCAK256
                    if has!(2)
                        && small(&*top.sub(2)) == Some(64)
                        && let Some(pair) = small(&*top.sub(1))
                            .and_then(|offset| memory.get(offset..)?.first_chunk()) =>
                {
                    gas -= rules.pair_gas as i64;
                    binary!(|_offset, _length| hashes.of(pair));
                }
                _ => break,
            }
            pay!(opcode);
        }
        (pc.offset_from_unsigned(code), top.offset_from_unsigned(bottom))
    };
    // SAFETY: every value below `top` has been written.
    unsafe { stack.set_len(depth) };
    bytecode.absolute_jump(pc);
    u64::try_from(gas).map(|gas| meter.set_remaining(gas)).is_ok()
}
