//! Running traces, one after another, until one ends at an instruction that is revm's.
//!
//! An op's kind is found by comparisons, and not through a table: virtual machines restrict the
//! prediction of indirect jumps, and leave that of branches alone. A `match` of more than three
//! kinds would become a table, so `black_box` keeps the rarer ones apart.
#![expect(
    unsafe_code,
    reason = "slots lie beyond the stack's length, and an operand is chosen without a branch"
)]

use super::{
    Hashes, Shortcuts, Traces,
    op::{
        self, ENTRY_TOP, Exit, Moves, Op, Operand, Origin, SLOTS, Sequel, Slot, guard, kind, small,
    },
};
use crate::machine::EvmContext;
use alloy_primitives::U256;
use revm::{
    bytecode::opcode::*,
    interpreter::{
        InstructionResult, Interpreter, STACK_LIMIT, Stack, instructions::GasTable,
        interpreter_types::Jumps,
    },
};
use std::{
    hint::{black_box, select_unpredictable},
    mem,
};

/// With more values than this, the slots of a trace would pass the stack's limit.
const MAX_DEPTH: usize = STACK_LIMIT - (SLOTS - ENTRY_TOP as usize);

/// Gas is counted with a sign, as it is checked only at exits and steps.
const MAX_GAS: u64 = 1 << 62;

/// A word as one vector. A processor hands a store on to a later load only if the store covers all
/// of that, so each word is written whole.
#[cfg(target_arch = "x86_64")]
type Lanes = std::arch::x86_64::__m256i;
#[cfg(not(target_arch = "x86_64"))]
type Lanes = [u64; 4];

type Halt = InstructionResult;

/// Runs the next instruction through revm. It is given the opcode, as the code is seldom in a cache.
pub(super) trait Step<'a>:
    FnMut(u8, &mut Interpreter, &mut EvmContext<'a>) -> Result<(), Halt>
{
}

impl<'a, F: FnMut(u8, &mut Interpreter, &mut EvmContext<'a>) -> Result<(), Halt>> Step<'a> for F {}

/// Runs as far as traces go, which may be nowhere.
#[inline(always)]
pub(super) fn run_traces<'a>(
    interpreter: &mut Interpreter,
    context: &mut EvmContext<'a>,
    prices: &GasTable,
    shortcuts: &mut Shortcuts,
    step: &mut impl Step<'a>,
) -> Result<(), Halt> {
    let Shortcuts { traces, hashes, operands } = shortcuts;
    let stack = interpreter.stack.data_mut();
    let depth = stack.len();
    let gas = interpreter.gas.remaining();
    if depth > MAX_DEPTH || stack.capacity() < STACK_LIMIT || gas > MAX_GAS {
        return Ok(());
    }
    if traces.is_full() {
        traces.clear();
    }
    let bottom = stack.as_mut_ptr();
    mem::swap(&mut interpreter.stack, operands);
    let mut runner = Runner {
        pc: interpreter.bytecode.pc(),
        depth,
        gas: gas.cast_signed(),
        bottom,
        slots: bottom,
        interpreter,
        context,
        prices,
        traces,
        hashes,
        step,
    };
    let ending = runner.run();

    let Runner { pc, depth, gas, .. } = runner;
    interpreter.stack.data_mut().clear();
    mem::swap(&mut interpreter.stack, operands);
    // SAFETY: an exit writes each slot by which it makes the stack grow.
    unsafe { interpreter.stack.data_mut().set_len(depth) };
    match ending {
        Ok(()) => {
            interpreter.bytecode.absolute_jump(pc);
            interpreter.gas.set_remaining(gas.cast_unsigned());
        }
        Err(_) => traces.abandon(),
    }
    ending
}

/// # Safety
///
/// `bottom` is the frame's stack, with room for `STACK_LIMIT` values. A trace is entered only with
/// the depth that it needs and at most `MAX_DEPTH`, so all its slots are within that. The translator
/// names as operands only constants, values that the trace has found, and results of earlier ops.
struct Runner<'r, 'a, S> {
    /// These three are as at the start of the trace, but for gas that has been paid on the way.
    pc: usize,
    depth: usize,
    gas: i64,
    bottom: *mut U256,
    slots: *mut U256,
    /// While traces run, its stack holds only the operands of a step.
    interpreter: &'r mut Interpreter,
    context: &'r mut EvmContext<'a>,
    prices: &'r GasTable,
    traces: &'r mut Traces,
    hashes: &'r mut Hashes,
    step: &'r mut S,
}

impl<'a, S: Step<'a>> Runner<'_, 'a, S> {
    #[inline(always)]
    fn run(&mut self) -> Result<(), Halt> {
        let mut start = self.traces.start_at(&self.interpreter.bytecode, self.pc, self.depth);
        while usize::from(self.traces.ops[start].result()) <= self.depth {
            self.slots = self.bottom.wrapping_add(self.depth).wrapping_sub(ENTRY_TOP.into());
            let exit = self.run_ops(start + 1)?;
            match self.take_exit(exit)? {
                Some(next) => start = next,
                None => break,
            }
        }
        Ok(())
    }

    /// Returns the exit that the ops lead to.
    #[inline(always)]
    fn run_ops(&mut self, mut position: usize) -> Result<usize, Halt> {
        loop {
            let op = self.traces.ops[position];
            let kind = op.kind();
            position += 1;
            let is_done = if op.is_guard() {
                position = self.guard(op, position);
                Some(())
            } else if kind >= MLOAD {
                match kind {
                    kind::EXIT => return Ok(op.detail as usize),
                    MSTORE => self.store(op),
                    MLOAD => self.load(op),
                    _ => self.take_rare(op, &mut position),
                }
            } else if kind < KECCAK256 {
                match kind {
                    ADD => self.compute(ADD, op),
                    AND => self.compute(AND, op),
                    SUB => self.compute(SUB, op),
                    _ => self.compute(black_box(kind), op),
                }
            } else {
                self.read_frame(op)
            };
            if is_done.is_none() {
                self.hand_to_revm(op)?;
            }
        }
    }

    #[inline(always)]
    fn take_rare(&mut self, op: Op, position: &mut usize) -> Option<()> {
        let value = self.value(op.first());
        match black_box(op.kind()) {
            kind::PASS => {
                let value = *value;
                self.interpreter.stack.data_mut().push(value);
            }
            kind::OPEN_END => {
                let jumps = !value.is_zero();
                *position = self.traces.pass_branch(jumps, &self.interpreter.bytecode);
            }
            _ => return None,
        }
        Some(())
    }

    /// Returns the op to go on with. `next` is the one after the guard.
    #[inline(always)]
    fn guard(&mut self, op: Op, next: usize) -> usize {
        let first = self.value(op.first());
        let second = self.value(op.second());
        let holds = if op.kind() == kind::GUARD_EQUAL { first == second } else { first < second };
        if holds == (op.result() & guard::HELD != 0) {
            next
        } else if op.result() & guard::HAS_WAY_OUT != 0 {
            op.detail as usize
        } else {
            self.traces.add_way_out(next - 1, &self.interpreter.bytecode)
        }
    }

    #[inline(always)]
    fn compute(&mut self, kind: u8, op: Op) -> Option<()> {
        self.set(op.result(), op::compute(kind, self.value(op.first()), self.value(op.second()))?);
        Some(())
    }

    /// `None`, here and below, leaves the instruction to revm.
    #[inline(always)]
    fn store(&mut self, op: Op) -> Option<()> {
        let offset = small(self.value(op.first()))?;
        let word = self.value(op.second()).to_be_bytes::<32>();
        *self.interpreter.memory.context_memory_mut().get_mut(offset..)?.first_chunk_mut()? = word;
        Some(())
    }

    #[inline(always)]
    fn load(&mut self, op: Op) -> Option<()> {
        let word = word_at(&self.interpreter.memory.context_memory(), self.value(op.first()))?;
        self.set(op.result(), word);
        Some(())
    }

    #[inline(always)]
    fn read_frame(&mut self, op: Op) -> Option<()> {
        let Interpreter { input, memory, .. } = &*self.interpreter;
        let value = match op.kind() {
            // The range that revm gives for no data lies outside memory.
            CALLDATALOAD if input.input.is_empty() => return None,
            CALLDATALOAD => word_at(&input.input.as_bytes_memory(memory), self.value(op.first()))?,
            CALLDATASIZE => U256::from(input.input.len()),
            KECCAK256 => self.hash_pair(op)?,
            other => match black_box(other) {
                CALLER => input.caller_address.into_word().into(),
                CALLVALUE => input.call_value,
                _ => return None,
            },
        };
        self.set(op.result(), value);
        Some(())
    }

    /// The hash of two words, as every slot of a mapping takes.
    #[inline(always)]
    fn hash_pair(&mut self, op: Op) -> Option<U256> {
        const PAIR_BYTES: usize = 64;
        let offset = small(self.value(op.first()))?;
        if small(self.value(op.second()))? != PAIR_BYTES {
            return None;
        }
        let memory = self.interpreter.memory.context_memory();
        let hash = self.hashes.of(memory.get(offset..)?.first_chunk()?);
        self.gas -= self.context.cfg.gas_params.keccak256_cost(PAIR_BYTES).cast_signed();
        Some(hash)
    }

    /// Has revm run an op's instruction, with exactly the gas that it would have there.
    #[inline(always)]
    fn hand_to_revm(&mut self, op: Op) -> Result<(), Halt> {
        let Origin { pc, owed_gas } = Origin::unpack(op.detail);
        let owed_gas = i64::from(owed_gas);
        let gas = u64::try_from(self.gas - owed_gas).or(Err(Halt::OutOfGas))?;
        self.interpreter.gas.set_remaining(gas);
        self.interpreter.bytecode.absolute_jump(pc.into());
        let opcode = usize::from(op.kind());
        let inputs = usize::from(OPCODE_INFO[opcode].map_or(0, |info| info.inputs()));

        let both = [*self.value(op.first()), *self.value(op.second())];
        let operands: &mut Stack = &mut self.interpreter.stack;
        match inputs {
            0 => {}
            1 => operands.data_mut().push(both[0]),
            _ => operands.data_mut().extend([both[1], both[0]]),
        }
        (self.step)(op.kind(), self.interpreter, self.context)?;
        let result = self.interpreter.stack.data_mut().drain(..).next();
        self.set(op.result(), result.unwrap_or_default());
        // The exit will charge these again.
        let paid_early = owed_gas + i64::from(self.prices[opcode]);
        self.gas = self.interpreter.gas.remaining().cast_signed() + paid_early;
        Ok(())
    }

    /// Returns the trace that comes next, unless revm does.
    #[inline(always)]
    fn take_exit(&mut self, index: usize) -> Result<Option<usize>, Halt> {
        let exit = &self.traces.exits[index];
        let &Exit { sequel, next, next_pc, .. } = exit;
        self.gas -= i64::from(exit.gas);
        if self.gas < 0 {
            return Err(Halt::OutOfGas);
        }
        self.copy(&exit.moves);
        for group in 0..usize::from(exit.more_groups) {
            self.copy(&self.traces.more_moves[exit.more_moves as usize + group]);
        }
        let top = ENTRY_TOP.wrapping_add_signed(exit.growth);
        self.depth = self.depth.wrapping_add_signed(exit.growth.into());
        self.pc = exit.pc as usize;
        if sequel == Sequel::Revm || self.depth > MAX_DEPTH {
            return Ok(None);
        }

        let mut pc = self.pc;
        if sequel == Sequel::Jump {
            let Some(target) = small(self.value(Operand::slot(top - 1))) else { return Ok(None) };
            let price = i64::from(self.prices[usize::from(JUMP)]);
            let is_valid = target == next_pc as usize
                || self.interpreter.bytecode.is_valid_legacy_jump(target);
            if !is_valid || self.gas < price {
                return Ok(None);
            }
            self.gas -= price;
            self.depth -= 1;
            pc = target;
        }
        self.pc = pc;
        if pc == next_pc as usize {
            return Ok(Some(next as usize));
        }
        if self.traces.is_full() {
            return Ok(None);
        }
        let next = self.traces.start_at(&self.interpreter.bytecode, pc, self.depth);
        let exit = &mut self.traces.exits[index];
        exit.next = next as u32;
        exit.next_pc = pc as u32;
        Ok(Some(next))
    }

    #[inline(always)]
    fn copy(&self, moves: &Moves) {
        for to_slot in moves {
            let from = self.place(to_slot.operand()).cast::<Lanes>();
            let to = self.slots.wrapping_add(to_slot.byte().into()).cast::<Lanes>();
            // SAFETY: see the type's own comment.
            unsafe { to.write_unaligned(from.read_unaligned()) };
        }
    }

    #[inline(always)]
    fn place(&self, operand: Operand) -> *const U256 {
        let index = operand.0 as usize;
        let constants = self.traces.constants.values.as_ptr().wrapping_sub(SLOTS);
        select_unpredictable(index < SLOTS, self.slots.cast_const(), constants).wrapping_add(index)
    }

    #[inline(always)]
    fn value(&self, operand: Operand) -> &U256 {
        // SAFETY: see the type's own comment.
        unsafe { &*self.place(operand) }
    }

    #[inline(always)]
    fn set(&mut self, slot: Slot, value: U256) {
        let place = self.slots.wrapping_add(slot.into()).cast::<Lanes>();
        // SAFETY: see the type's own comment. Any 32 bytes are valid as either type.
        unsafe { place.write_unaligned(mem::transmute::<[u64; 4], Lanes>(value.into_limbs())) };
    }
}

/// `None` unless the whole word is within the bytes.
#[inline(always)]
fn word_at(bytes: &[u8], offset: &U256) -> Option<U256> {
    Some(U256::from_be_bytes::<32>(*bytes.get(small(offset)?..)?.first_chunk()?))
}
