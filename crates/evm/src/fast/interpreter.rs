//! The loop. It keeps the program counter, the stack's top and the gas in registers.
//!
//! An opcode is found by a tree of comparisons, with the commonest nearest the root, and not by a
//! table: virtual machines restrict the prediction of indirect jumps, and leave that of branches
//! alone. A `match` here has at most three opcodes, as one with more would become a table.
#![expect(
    unsafe_code,
    reason = "bounds checks on the code and the stack would take most of its gain"
)]

use super::Hashes;
use alloy_primitives::U256;
use revm::{
    bytecode::opcode::*,
    interpreter::{
        InputsImpl, Interpreter, STACK_LIMIT,
        instructions::{GasTable, i256::i256_cmp},
        interpreter_types::Jumps,
    },
    primitives::hardfork::SpecId,
};
use std::{hint::cold_path, mem, ptr};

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

pub(super) struct Rules<'a> {
    pub(super) gas: &'a GasTable,
    /// What hashing two words costs, besides the opcode's own price.
    pub(super) pair_gas: u64,
    pub(super) spec: SpecId,
}

/// Runs up to the first instruction that is revm's. `false` if the gas has run out on the way.
///
/// Gas is checked only at jumps and at the end. The instructions between have no effect that
/// outlives a fault, and there are no more of them than the code is long.
#[inline(always)]
pub(super) fn run_pure(
    interpreter: &mut Interpreter,
    rules: &Rules<'_>,
    hashes: &mut Hashes,
) -> bool {
    let Interpreter { bytecode, stack, gas: meter, memory, input, .. } = interpreter;
    let stack = stack.data_mut();
    let (Some(jumps), Ok(gas), STACK_LIMIT..) =
        (bytecode.legacy_jump_table(), i64::try_from(meter.remaining()), stack.capacity())
    else {
        return true;
    };
    let code = bytecode.bytecode_ptr();
    let call_data = ptr::from_ref::<[u8]>(&input.input.as_bytes_memory(memory));
    let mut memory = memory.context_memory_mut();
    let bottom = stack.as_mut_ptr();
    let mut registers = Registers {
        pc: code.wrapping_add(bytecode.pc()),
        top: bottom.wrapping_add(stack.len()),
        gas,
        code,
        bottom,
        jumps: jumps.as_slice(),
        memory: &mut memory,
        // SAFETY: call data lies below the frame's own memory, and nothing here moves either.
        call_data: unsafe { &*call_data },
        input,
        rules,
        hashes,
    };
    while registers.step().is_some() {}

    let Registers { pc, top, gas, .. } = registers;
    // SAFETY: every value below `top` has been written.
    unsafe { stack.set_len(top.offset_from_unsigned(bottom)) };
    bytecode.absolute_jump(pc.addr() - code.addr());
    u64::try_from(gas).map(|gas| meter.set_remaining(gas)).is_ok()
}

/// The state of the loop. Each method that runs an instruction returns `None` to leave that to revm,
/// and has then changed nothing; or to end the loop, once `gas` is below zero.
///
/// # Safety
///
/// revm pads code so that every instruction but a STOP has all its data and then another opcode
/// after it, and `pc` moves only past whole instructions or to a valid JUMPDEST. `top` is one past
/// the last value of a buffer with room for `STACK_LIMIT`.
struct Registers<'a> {
    pc: *const u8,
    top: *mut U256,
    gas: i64,
    code: *const u8,
    bottom: *mut U256,
    /// A bit for each byte of code, set at a valid JUMPDEST.
    jumps: &'a [u8],
    memory: &'a mut [u8],
    call_data: &'a [u8],
    input: &'a InputsImpl,
    rules: &'a Rules<'a>,
    hashes: &'a mut Hashes,
}

impl Registers<'_> {
    #[inline(always)]
    fn step(&mut self) -> Option<()> {
        let opcode = self.byte(0);
        if opcode >= PUSH1 {
            if opcode < DUP1 {
                match opcode {
                    PUSH1 => self.push(PUSH1, U256::from(self.byte(1)), 1),
                    PUSH2 => self.push_label(),
                    PUSH4 => self.push_selector(),
                    _ => self.push_long(opcode),
                }
            } else if opcode < SWAP1 {
                self.duplicate(opcode)
            } else if opcode <= SWAP16 {
                self.swap(opcode)
            } else {
                None
            }
        } else if opcode >= POP {
            if opcode <= MSTORE {
                match opcode {
                    POP => self.pop(),
                    MLOAD => self.load(),
                    _ => self.store(),
                }
            } else if opcode <= JUMPI {
                match opcode {
                    JUMP => self.jump(),
                    JUMPI => self.jump_if(),
                    _ => None,
                }
            } else {
                match opcode {
                    JUMPDEST => self.finish(JUMPDEST, 0),
                    PUSH0 if self.rules.spec >= SpecId::SHANGHAI => self.push(PUSH0, U256::ZERO, 0),
                    _ => None,
                }
            }
        } else if opcode < LT {
            self.arithmetic(opcode)
        } else if opcode <= ISZERO {
            self.comparison(opcode)
        } else if opcode < KECCAK256 {
            self.bitwise(opcode)
        } else {
            self.environment(opcode)
        }
    }

    #[inline(always)]
    fn arithmetic(&mut self, opcode: u8) -> Option<()> {
        if opcode <= SUB {
            return match opcode {
                ADD => self.binary(ADD, |a, b| Some(a.wrapping_add(b))),
                SUB => self.binary(SUB, |a, b| Some(a.wrapping_sub(b))),
                _ if opcode > ADD => self.binary(MUL, |a, b| Some(a.wrapping_mul(b))),
                _ => None,
            };
        }
        require(opcode == DIV)?;
        self.binary(DIV, divide)
    }

    #[inline(always)]
    fn comparison(&mut self, opcode: u8) -> Option<()> {
        if opcode >= EQ {
            match opcode {
                EQ => self.compare(EQ, |a, b| a == b),
                _ => self.is_zero(),
            }
        } else if opcode <= GT {
            // Each pair differs only in the order of its operands.
            self.compare(opcode, |a, b| if opcode == LT { a < b } else { b < a })
        } else {
            self.compare(opcode, |a, b| {
                if opcode == SLT { i256_cmp(a, b).is_lt() } else { i256_cmp(a, b).is_gt() }
            })
        }
    }

    #[inline(always)]
    fn bitwise(&mut self, opcode: u8) -> Option<()> {
        if opcode <= XOR {
            return match opcode {
                AND => self.binary(AND, |a, b| Some(a & b)),
                OR => self.binary(OR, |a, b| Some(a | b)),
                _ => self.binary(XOR, |a, b| Some(a ^ b)),
            };
        }
        let has_shifts = self.rules.spec >= SpecId::PETERSBURG;
        match opcode {
            SHL if has_shifts => self.binary(SHL, |bits, word| Some(word << small(&bits)?)),
            SHR if has_shifts => self.binary(SHR, |bits, word| Some(word >> small(&bits)?)),
            NOT => self.unary(NOT, |word| Some(!*word)),
            _ => None,
        }
    }

    #[inline(always)]
    fn environment(&mut self, opcode: u8) -> Option<()> {
        if opcode >= CALLDATALOAD {
            let data = self.call_data;
            return match opcode {
                CALLDATALOAD => self.unary(CALLDATALOAD, |offset| word_at(data, offset)),
                CALLDATASIZE => self.push(CALLDATASIZE, U256::from(data.len()), 0),
                _ => None,
            };
        }
        match opcode {
            KECCAK256 => self.hash_pair(),
            CALLER => self.push(CALLER, self.input.caller_address.into_word().into(), 0),
            CALLVALUE => self.push(CALLVALUE, self.input.call_value, 0),
            _ => None,
        }
    }

    #[inline(always)]
    fn push(&mut self, opcode: u8, value: U256, operand_bytes: usize) -> Option<()> {
        self.require_room()?;
        // SAFETY: the stack has just been found to have room.
        unsafe { write(self.top, value) };
        self.top = self.top.wrapping_add(1);
        self.finish(opcode, operand_bytes)
    }

    /// A PUSH2, which is mostly the target of the jump after it.
    #[inline(always)]
    fn push_label(&mut self) -> Option<()> {
        self.require_room()?;
        let label = self.label(1);
        match self.byte(3) {
            JUMP if self.is_target(label) => {
                self.pay(PUSH2);
                self.pay(JUMP);
                self.go_to(label)
            }
            JUMPI if self.is_target(label) => {
                let is_taken = !is_zero(self.value(0)?);
                self.drop(1);
                self.branch(is_taken)
            }
            _ => self.push(PUSH2, U256::from(label), 2),
        }
    }

    /// A PUSH4, which is mostly a rung of the ladder that finds a function by its selector.
    #[inline(always)]
    fn push_selector(&mut self) -> Option<()> {
        let selector = U256::from(u32::from_be_bytes(self.bytes(1)));
        if self.byte(5) != EQ || !self.has_branch_at(6) {
            return self.push(PUSH4, selector, 4);
        }
        self.require_room()?;
        let is_taken = *self.value(0)? == selector;
        self.drop(1);
        self.finish(PUSH4, 4);
        self.finish(EQ, 0);
        self.branch(is_taken)
    }

    #[inline(always)]
    fn push_long(&mut self, opcode: u8) -> Option<()> {
        let length = usize::from(opcode - PUSH0);
        require(self.pc.addr() - self.code.addr() >= 32)?;
        // SAFETY: the 32 bytes that end with the operand are within the code.
        let window = unsafe { *self.pc.add(length).sub(31).cast::<[u8; 32]>() };
        self.push(opcode, U256::from_be_bytes(window) & MASKS[length], length)
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<()> {
        self.value(0)?;
        self.drop(1);
        self.finish(POP, 0)
    }

    #[inline(always)]
    fn duplicate(&mut self, opcode: u8) -> Option<()> {
        let original = self.place(usize::from(opcode - DUP1))?;
        self.require_room()?;
        // SAFETY: both places are within the stack.
        unsafe {
            self.top.cast::<Lanes>().write_unaligned(original.cast::<Lanes>().read_unaligned())
        };
        self.top = self.top.wrapping_add(1);
        self.finish(opcode, 0)
    }

    #[inline(always)]
    fn swap(&mut self, opcode: u8) -> Option<()> {
        let deep = self.place(usize::from(opcode - SWAP1) + 1)?.cast::<Lanes>();
        let first = self.top.wrapping_sub(1).cast::<Lanes>();
        // SAFETY: both places are within the stack.
        unsafe {
            let value = first.read_unaligned();
            first.write_unaligned(deep.read_unaligned());
            deep.write_unaligned(value);
        }
        self.finish(opcode, 0)
    }

    #[inline(always)]
    fn load(&mut self) -> Option<()> {
        self.set(0, word_at(self.memory, self.value(0)?)?)?;
        self.finish(MLOAD, 0)
    }

    #[inline(always)]
    fn store(&mut self) -> Option<()> {
        let word = self.value(1)?.to_be_bytes::<32>();
        let offset = small(self.value(0)?)?;
        *self.memory.get_mut(offset..)?.first_chunk_mut()? = word;
        self.drop(2);
        self.finish(MSTORE, 0)
    }

    /// The hash of two words, as every slot of a mapping takes.
    #[inline(always)]
    fn hash_pair(&mut self) -> Option<()> {
        require(small(self.value(1)?)? == 64)?;
        let pair = self.memory.get(small(self.value(0)?)?..)?.first_chunk()?;
        let hash = self.hashes.of(pair);
        self.set(1, hash)?;
        self.drop(1);
        self.gas -= self.rules.pair_gas.cast_signed();
        self.finish(KECCAK256, 0)
    }

    #[inline(always)]
    fn jump(&mut self) -> Option<()> {
        let target = small(self.value(0)?)?;
        require(self.is_target(target))?;
        self.drop(1);
        self.pay(JUMP);
        self.go_to(target)
    }

    #[inline(always)]
    fn jump_if(&mut self) -> Option<()> {
        let is_taken = !is_zero(self.value(1)?);
        let target = small(self.value(0)?)?;
        require(self.is_target(target))?;
        self.drop(2);
        self.finish(JUMPI, 0);
        if is_taken { self.go_to(target) } else { Some(()) }
    }

    #[inline(always)]
    fn is_zero(&mut self) -> Option<()> {
        let holds = is_zero(self.value(0)?);
        if !self.has_branch_at(1) {
            return self.unary(ISZERO, |_| Some(U256::from(holds)));
        }
        self.require_room()?;
        self.drop(1);
        self.finish(ISZERO, 0);
        self.branch(holds)
    }

    #[inline(always)]
    fn compare(&mut self, opcode: u8, holds: impl FnOnce(&U256, &U256) -> bool) -> Option<()> {
        self.binary(opcode, |a, b| Some(U256::from(holds(&a, &b))))
    }

    #[inline(always)]
    fn unary(&mut self, opcode: u8, result: impl FnOnce(&U256) -> Option<U256>) -> Option<()> {
        self.set(0, result(self.value(0)?)?)?;
        self.finish(opcode, 0)
    }

    #[inline(always)]
    fn binary(
        &mut self,
        opcode: u8,
        result: impl FnOnce(U256, U256) -> Option<U256>,
    ) -> Option<()> {
        let second = *self.value(1)?;
        self.set(1, result(*self.value(0)?, second)?)?;
        self.drop(1);
        self.finish(opcode, 0)
    }

    /// Whether the instruction at `offset` is a PUSH2 of a valid target, with a JUMPI after it.
    #[inline(always)]
    fn has_branch_at(&self, offset: usize) -> bool {
        self.byte(offset) == PUSH2
            && self.byte(offset + 3) == JUMPI
            && self.is_target(self.label(offset + 1))
    }

    /// Runs such a PUSH2 and its JUMPI, whose condition has left the stack.
    #[inline(always)]
    fn branch(&mut self, is_taken: bool) -> Option<()> {
        let target = self.label(1);
        self.finish(PUSH2, 2);
        self.finish(JUMPI, 0);
        if is_taken { self.go_to(target) } else { Some(()) }
    }

    /// Lands after the JUMPDEST at a valid target, which saves a dispatch.
    #[inline(always)]
    fn go_to(&mut self, target: usize) -> Option<()> {
        self.pc = self.code.wrapping_add(target);
        self.finish(JUMPDEST, 0);
        require(self.gas >= 0)
    }

    /// Pays for the instruction, and moves past it.
    #[inline(always)]
    fn finish(&mut self, opcode: u8, operand_bytes: usize) -> Option<()> {
        self.pay(opcode);
        self.pc = self.pc.wrapping_add(1 + operand_bytes);
        Some(())
    }

    #[inline(always)]
    fn pay(&mut self, opcode: u8) {
        self.gas -= i64::from(self.rules.gas[usize::from(opcode)]);
    }

    #[inline(always)]
    fn is_target(&self, position: usize) -> bool {
        self.jumps.get(position / 8).is_some_and(|bits| bits >> (position % 8) & 1 != 0)
    }

    /// Bytes of code after `pc`, which must belong to an instruction that is known to be there.
    #[inline(always)]
    fn bytes<const N: usize>(&self, offset: usize) -> [u8; N] {
        // SAFETY: see the type's own comment.
        unsafe { *self.pc.add(offset).cast() }
    }

    #[inline(always)]
    fn byte(&self, offset: usize) -> u8 {
        u8::from_be_bytes(self.bytes(offset))
    }

    #[inline(always)]
    fn label(&self, offset: usize) -> usize {
        u16::from_be_bytes(self.bytes(offset)).into()
    }

    #[inline(always)]
    fn require_room(&self) -> Option<()> {
        require(self.top != self.bottom.wrapping_add(STACK_LIMIT))
    }

    /// Where a value is, `depth` below the top of the stack.
    #[inline(always)]
    fn place(&self, depth: usize) -> Option<*mut U256> {
        let place = self.top.wrapping_sub(depth + 1);
        require(place >= self.bottom).map(|()| place)
    }

    #[inline(always)]
    fn value(&self, depth: usize) -> Option<&U256> {
        // SAFETY: the place is within the stack.
        self.place(depth).map(|place| unsafe { &*place })
    }

    #[inline(always)]
    fn set(&mut self, depth: usize, value: U256) -> Option<()> {
        // SAFETY: the place is within the stack.
        self.place(depth).map(|place| unsafe { write(place, value) })
    }

    /// Takes off values that have been found to be there.
    #[inline(always)]
    fn drop(&mut self, count: usize) {
        self.top = self.top.wrapping_sub(count);
    }
}

/// A word as one vector. A processor hands a store on to a later load only if it covers all of
/// that, so each word is written whole.
#[cfg(target_arch = "x86_64")]
type Lanes = std::arch::x86_64::__m256i;
#[cfg(not(target_arch = "x86_64"))]
type Lanes = [u64; 4];

/// # Safety
///
/// `place` must be within the stack.
#[inline(always)]
unsafe fn write(place: *mut U256, value: U256) {
    // SAFETY: both types are 32 bytes, of which any are valid.
    unsafe {
        place.cast::<Lanes>().write_unaligned(mem::transmute::<[u64; 4], Lanes>(value.into_limbs()))
    }
}

#[inline(always)]
fn require(holds: bool) -> Option<()> {
    if !holds {
        cold_path();
        return None;
    }
    Some(())
}

#[inline(always)]
fn is_zero(word: &U256) -> bool {
    let [a, b, c, d] = *word.as_limbs();
    a | b | c | d == 0
}

#[inline(always)]
fn small(word: &U256) -> Option<usize> {
    let [low, rest @ ..] = *word.as_limbs();
    require(rest[0] | rest[1] | rest[2] | low >> 32 == 0).map(|()| low as usize)
}

/// `None` unless the whole word is within the bytes.
#[inline(always)]
fn word_at(bytes: &[u8], offset: &U256) -> Option<U256> {
    Some(U256::from_be_bytes::<32>(*bytes.get(small(offset)?..)?.first_chunk()?))
}

/// `None` for a divisor of zero.
#[inline(always)]
fn divide(dividend: U256, divisor: U256) -> Option<U256> {
    match divisor.is_power_of_two() {
        true => Some(dividend >> divisor.trailing_zeros()),
        false => dividend.checked_div(divisor),
    }
}
