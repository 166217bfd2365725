//! Translating instructions into ops, on a stack of operands in place of values.

use super::{
    constants::Constants,
    op::{
        self, ENTRY_TOP, Exit, FIRST_TEMPORARY, Moves, Op, Operand, Origin, Packed, SCRATCH,
        Sequel, Slot, kind, small,
    },
};
use alloy_primitives::U256;
use revm::{
    bytecode::{JumpTable, opcode::*},
    interpreter::instructions::GasTable,
};

/// A trace ends at the first JUMPDEST after this many instructions, and at twice as many anyway.
const ENOUGH_INSTRUCTIONS: u32 = 200;
/// This leaves a slot for each value that an exit may have to save.
const LAST_TEMPORARY: Slot = SCRATCH - ENTRY_TOP - 2;
const WINDOW: usize = FIRST_TEMPORARY as usize;

/// All of a fork's rules that a trace depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Dialect {
    pub(super) prices: GasTable,
    pub(super) has_shifts: bool,
    pub(super) has_push0: bool,
}

impl Dialect {
    /// Whether the fork is older than an instruction that revm would not get to check.
    const fn lacks(&self, opcode: u8) -> bool {
        match opcode {
            SHL | SHR => !self.has_shifts,
            PUSH0 => !self.has_push0,
            _ => false,
        }
    }
}

/// The code that is being translated, with revm's padding.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) code: &'a [u8],
    pub(super) jumps: &'a JumpTable,
    pub(super) dialect: &'a Dialect,
}

/// Why a translation cannot go on.
pub(super) enum Pause {
    /// At a JUMPI on this condition, of which only a run can tell the way.
    Branch(Operand),
    End(Sequel),
}

/// The state of one trace's translation.
#[derive(Clone, Debug)]
pub(super) struct Translator {
    /// What each slot would hold by now.
    stack: [Operand; WINDOW],
    top: usize,
    /// The lowest slot that has been used, and the lowest that the frame has.
    lowest: usize,
    bottom: usize,
    next_temporary: Slot,
    start_pc: usize,
    pc: usize,
    instructions: u32,
    owed_gas: u32,
}

impl Translator {
    /// `depth` is the number of values on the frame's stack.
    pub(super) fn new(pc: usize, depth: usize) -> Self {
        let top = usize::from(ENTRY_TOP);
        Self {
            stack: std::array::from_fn(|slot| Operand::slot(slot as Slot)),
            top,
            lowest: top,
            bottom: top.saturating_sub(depth),
            next_temporary: FIRST_TEMPORARY,
            start_pc: pc,
            pc,
            instructions: 0,
            owed_gas: 0,
        }
    }

    /// How many values the trace needs on the stack.
    pub(super) const fn needed_depth(&self) -> u8 {
        ENTRY_TOP - self.lowest as u8
    }

    /// Whether a later op or an exit may use the operand, other than as the branch that it is at.
    pub(super) fn holds_below_branch(&self, operand: Operand) -> bool {
        self.stack[self.lowest..self.top - 2].contains(&operand)
    }

    /// Adds the ops of the next instructions.
    pub(super) fn advance(
        &mut self,
        source: Source<'_>,
        constants: &mut Constants,
        ops: &mut Vec<Op>,
    ) -> Pause {
        loop {
            let opcode = source.code[self.pc];
            if self.is_long_enough(opcode) {
                return Pause::End(Sequel::Trace);
            }
            let translated = match opcode {
                PUSH1..=PUSH32 => self.push(opcode, source, constants),
                PUSH0 if source.dialect.has_push0 => self.push(opcode, source, constants),
                JUMPDEST => Some(()),
                POP => self.reach(1).map(|slot| self.top = slot),
                DUP1..=DUP16 => self.duplicate(opcode),
                SWAP1..=SWAP16 => self.swap(opcode),
                JUMP | JUMPI => match self.jump(opcode, source, constants) {
                    Ok(()) => continue,
                    Err(pause) => return pause,
                },
                _ => self.operate(opcode, source.dialect, constants, ops),
            };
            if translated.is_none() {
                return Pause::End(Sequel::Revm);
            }
            self.pass(opcode, source);
        }
    }

    /// Goes on from the JUMPI at which it has paused.
    pub(super) fn branch(&mut self, jumps: bool, source: Source<'_>, constants: &Constants) {
        let target = constants.value(self.pop());
        self.pop();
        self.pass(JUMPI, source);
        if jumps {
            self.pc = target.expect("it pauses only at a known target").to();
        }
    }

    /// The exit for where it has got to. Moves past the first group are added to `more_moves`.
    pub(super) fn exit(&mut self, sequel: Sequel, more_moves: &mut Vec<Moves>) -> Exit {
        let filler = Packed::new(SCRATCH, Operand::ZERO);
        let mut groups = [[filler; 4]; (WINDOW + ENTRY_TOP as usize) / 4];
        let mut moves = groups.as_flattened_mut().iter_mut();
        let mut count = 0usize;
        let mut add = |slot, operand| {
            *moves.next().expect("there is room for every slot") = Packed::new(slot, operand);
            count += 1;
        };
        let is_in_place = |stack: &[Operand], slot: usize| {
            slot < usize::from(ENTRY_TOP) && stack[slot] == Operand::slot(slot as Slot)
        };

        // Slots are filled from the bottom, so a value that goes up from a changed one is saved first.
        let mut saved = [None; ENTRY_TOP as usize];
        for slot in self.lowest..self.top {
            let from = self.stack[slot].0 as usize;
            if from < slot.min(saved.len()) && !is_in_place(&self.stack, from) {
                self.stack[slot] = Operand::slot(*saved[from].get_or_insert_with(|| {
                    add(self.next_temporary, Operand::slot(from as Slot));
                    self.next_temporary += 1;
                    self.next_temporary - 1
                }));
            }
        }
        for slot in (self.lowest..self.top).filter(|slot| !is_in_place(&self.stack, *slot)) {
            add(slot as Slot, self.stack[slot]);
        }

        let more = &groups[1..count.div_ceil(4).max(1)];
        let exit = Exit {
            moves: groups[0],
            more_moves: more_moves.len() as u32,
            more_groups: more.len() as u8,
            growth: self.top as i8 - ENTRY_TOP as i8,
            sequel,
            gas: self.owed_gas,
            pc: self.pc as u32,
            next: 0,
            next_pc: Exit::UNLINKED,
        };
        more_moves.extend_from_slice(more);
        exit
    }

    #[inline]
    fn is_long_enough(&self, opcode: u8) -> bool {
        let is_full = (self.top == WINDOW)
            | (self.next_temporary > LAST_TEMPORARY)
            | (self.owed_gas > u16::MAX.into())
            | (self.instructions >= 2 * ENOUGH_INSTRUCTIONS);
        let has_looped = (self.pc == self.start_pc) & (self.instructions > 0);
        is_full | has_looped | (self.instructions >= ENOUGH_INSTRUCTIONS) & (opcode == JUMPDEST)
    }

    /// Moves past an instruction that has been translated.
    #[inline]
    fn pass(&mut self, opcode: u8, source: Source<'_>) {
        self.owed_gas += u32::from(source.dialect.prices[usize::from(opcode)]);
        self.instructions += 1;
        self.pc += 1;
    }

    #[inline]
    fn push(&mut self, opcode: u8, source: Source<'_>, constants: &mut Constants) -> Option<()> {
        let length = usize::from(opcode - PUSH0);
        let operand = match &source.code[self.pc + 1..][..length] {
            [byte] => Operand::constant((*byte).into()),
            [high, low] => Operand::constant(u16::from_be_bytes([*high, *low]).into()),
            bytes => constants.operand(U256::from_be_slice(bytes)),
        };
        self.put(operand);
        self.pc += length;
        Some(())
    }

    #[inline]
    fn duplicate(&mut self, opcode: u8) -> Option<()> {
        let original = self.reach(usize::from(opcode - DUP1) + 1)?;
        self.put(self.stack[original]);
        Some(())
    }

    #[inline]
    fn swap(&mut self, opcode: u8) -> Option<()> {
        let deep = self.reach(usize::from(opcode - SWAP1) + 2)?;
        self.stack.swap(deep, self.top - 1);
        Some(())
    }

    /// Follows a jump whose target and condition are known.
    fn jump(&mut self, opcode: u8, source: Source<'_>, constants: &Constants) -> Result<(), Pause> {
        const FAULT: Pause = Pause::End(Sequel::Revm);
        let lowest = self.reach(if opcode == JUMP { 1 } else { 2 }).ok_or(FAULT)?;
        let Some(target) = constants.value(self.stack[self.top - 1]) else {
            return Err(Pause::End(if opcode == JUMP { Sequel::Jump } else { Sequel::Revm }));
        };
        let target = small(&target).filter(|target| source.jumps.is_valid(*target)).ok_or(FAULT)?;
        if opcode == JUMPI {
            let condition = self.stack[lowest];
            let known = constants.value(condition).ok_or(Pause::Branch(condition))?;
            self.branch(!known.is_zero(), source, constants);
        } else {
            self.pop();
            self.pass(JUMP, source);
            self.pc = target;
        }
        Ok(())
    }

    /// `None` if the instruction needs the frame's own stack, or lacks its operands.
    fn operate(
        &mut self,
        opcode: u8,
        dialect: &Dialect,
        constants: &mut Constants,
        ops: &mut Vec<Op>,
    ) -> Option<()> {
        let info = OPCODE_INFO[usize::from(opcode)]?;
        // Those from DUPN on have data, or start or end a frame.
        if opcode >= DUPN || info.is_terminating() || dialect.lacks(opcode) {
            return None;
        }
        let inputs = usize::from(info.inputs());
        let lowest = self.reach(inputs)?;
        let first = if inputs > 0 { self.stack[self.top - 1] } else { Operand::ZERO };
        let second = if inputs > 1 { self.stack[self.top - 2] } else { Operand::ZERO };
        for &operand in &self.stack[lowest..lowest + inputs.saturating_sub(2)] {
            ops.push(Op::new(kind::PASS, SCRATCH, operand, operand, 0));
        }
        self.top = lowest;

        let (kind, first, second) = match opcode {
            GT => (LT, second, first),
            SGT => (SLT, second, first),
            ISZERO => (EQ, first, Operand::ZERO),
            NOT => (XOR, first, constants.operand(U256::MAX)),
            _ => (opcode, first, second),
        };
        if let Some(first) = constants.value(first)
            && let Some(second) = constants.value(second)
            && let Some(known) = op::compute(kind, &first, &second)
        {
            self.put(constants.operand(known));
            return Some(());
        }
        let origin = Origin { pc: self.pc as u16, owed_gas: self.owed_gas as u16 };
        let result = if info.outputs() > 0 { self.put_temporary() } else { SCRATCH };
        ops.push(Op::new(kind, result, first, second, origin.pack()));
        Some(())
    }

    /// The slot that is `count` below the top, if the frame has that many values.
    #[inline]
    fn reach(&mut self, count: usize) -> Option<usize> {
        let slot = self.top.checked_sub(count).filter(|slot| *slot >= self.bottom)?;
        self.lowest = self.lowest.min(slot);
        Some(slot)
    }

    #[inline]
    const fn put(&mut self, operand: Operand) {
        self.stack[self.top] = operand;
        self.top += 1;
    }

    const fn put_temporary(&mut self) -> Slot {
        let slot = self.next_temporary;
        self.next_temporary += 1;
        self.put(Operand::slot(slot));
        slot
    }

    const fn pop(&mut self) -> Operand {
        self.top -= 1;
        self.stack[self.top]
    }
}
