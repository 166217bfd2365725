//! What a trace is made of.

use alloy_primitives::U256;
use revm::{
    bytecode::opcode::{ADD, AND, DIV, EQ, LT, MUL, OR, SHL, SHR, SLT, SUB, XOR},
    interpreter::instructions::i256::i256_cmp,
};

/// A word in a window on the frame's stack. The values that a trace finds there are below
/// [`ENTRY_TOP`], those that it leaves end below [`FIRST_TEMPORARY`], and its results go from there.
pub(super) type Slot = u8;

pub(super) const SLOTS: usize = 256;
pub(super) const ENTRY_TOP: Slot = 64;
pub(super) const FIRST_TEMPORARY: Slot = 104;
/// Takes what is moved only to fill a group.
pub(super) const SCRATCH: Slot = 255;

/// A slot, or a position among the constants. It has 24 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Operand(pub(super) u32);

impl Operand {
    pub(super) const ZERO: Self = Self::constant(0);

    pub(super) const fn slot(slot: Slot) -> Self {
        Self(slot as u32)
    }

    pub(super) const fn constant(index: usize) -> Self {
        assert!(SLOTS + index < 1 << 24, "the traces are dropped long before this");
        Self((SLOTS + index) as u32)
    }

    #[inline]
    pub(super) const fn as_constant(self) -> Option<usize> {
        (self.0 as usize).checked_sub(SLOTS)
    }
}

/// A byte and an operand in 32 bits. Traces are run from main memory, so their size is their speed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packed(u32);

impl Packed {
    #[inline]
    pub(super) const fn new(byte: u8, operand: Operand) -> Self {
        Self(operand.0 << 8 | byte as u32)
    }

    #[inline]
    pub(super) const fn byte(self) -> u8 {
        self.0 as u8
    }

    #[inline]
    pub(super) const fn operand(self) -> Operand {
        Operand(self.0 >> 8)
    }
}

/// An op's kind is the opcode of its instruction, or one of these. No trace has a PUSH.
pub(super) mod kind {
    use revm::bytecode::opcode::{PUSH1, PUSH2, PUSH3, PUSH4, PUSH5, PUSH6};

    /// Leaves the trace unless `first == second` is as it was when the trace was made.
    pub(crate) const GUARD_EQUAL: u8 = PUSH1;
    /// Leaves the trace unless `first < second` is as it was when the trace was made.
    pub(crate) const GUARD_LESS: u8 = PUSH2;
    /// Takes the [`Exit`](super::Exit) that `detail` names.
    pub(crate) const EXIT: u8 = PUSH3;
    /// Hands `first` to a coming instruction of revm's, which has more than two operands.
    pub(crate) const PASS: u8 = PUSH4;
    /// Ends a trace that is still being made, at a branch on `first`.
    pub(crate) const OPEN_END: u8 = PUSH5;
    /// Heads a trace, and is not run. `detail` is its pc, and `result` the values that it needs.
    pub(crate) const START: u8 = PUSH6;
}

/// The bits of a guard's `result`.
pub(super) mod guard {
    /// The comparison held when the trace was made.
    pub(crate) const HELD: u8 = 1;
    /// The branch was taken then.
    pub(crate) const JUMPED: u8 = 1 << 1;
    /// `detail` is the op at which a failure goes on. Until the first, it is the trace's start.
    pub(crate) const HAS_WAY_OUT: u8 = 1 << 2;
}

/// One operation. `first` is what would have been on top of the stack.
#[derive(Clone, Copy, Debug)]
pub(super) struct Op {
    kind_and_first: Packed,
    result_and_second: Packed,
    /// For an instruction, its [`Origin`].
    pub(super) detail: u32,
}

impl Op {
    #[inline]
    pub(super) const fn new(
        kind: u8,
        result: Slot,
        first: Operand,
        second: Operand,
        detail: u32,
    ) -> Self {
        Self {
            kind_and_first: Packed::new(kind, first),
            result_and_second: Packed::new(result, second),
            detail,
        }
    }

    #[inline]
    pub(super) const fn is_guard(self) -> bool {
        matches!(self.kind(), kind::GUARD_EQUAL | kind::GUARD_LESS)
    }

    #[inline]
    pub(super) const fn kind(self) -> u8 {
        self.kind_and_first.byte()
    }

    #[inline]
    pub(super) const fn result(self) -> Slot {
        self.result_and_second.byte()
    }

    #[inline]
    pub(super) const fn first(self) -> Operand {
        self.kind_and_first.operand()
    }

    #[inline]
    pub(super) const fn second(self) -> Operand {
        self.result_and_second.operand()
    }
}

/// Where an op comes from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) pc: u16,
    /// The constant prices of the trace's earlier instructions, which are paid only at its exit.
    pub(super) owed_gas: u16,
}

impl Origin {
    pub(super) const fn pack(self) -> u32 {
        (self.pc as u32) << 16 | self.owed_gas as u32
    }

    pub(super) const fn unpack(detail: u32) -> Self {
        Self { pc: (detail >> 16) as u16, owed_gas: detail as u16 }
    }
}

/// Copies of an operand to a slot. They come in fours, so that few exits need a loop.
pub(super) type Moves = [Packed; 4];

/// How a trace ends: it puts the stack as the instructions would have left it, and pays for them.
#[derive(Clone, Debug)]
pub(super) struct Exit {
    pub(super) moves: Moves,
    /// Where its further moves are, and how many groups of them.
    pub(super) more_moves: u32,
    pub(super) more_groups: u8,
    pub(super) growth: i8,
    pub(super) sequel: Sequel,
    pub(super) gas: u32,
    pub(super) pc: u32,
    /// The trace that came next the last time, and where in the code that starts.
    pub(super) next: u32,
    pub(super) next_pc: u32,
}

impl Exit {
    /// A `next_pc` that no jump has.
    pub(super) const UNLINKED: u32 = u32::MAX;
}

/// What is at the `pc` of an exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sequel {
    /// The start of another trace.
    Trace,
    /// A JUMP to a target that the trace does not know, such as a return.
    Jump,
    /// An instruction that revm must run on the frame's own stack.
    Revm,
}

/// The result of an op that is a function of its operands. `None` leaves another to revm.
#[inline(always)]
pub(super) fn compute(kind: u8, first: &U256, second: &U256) -> Option<U256> {
    Some(match kind {
        ADD => first.wrapping_add(*second),
        SUB => first.wrapping_sub(*second),
        MUL => first.wrapping_mul(*second),
        DIV if second.is_power_of_two() => *first >> second.trailing_zeros(),
        DIV => first.checked_div(*second).unwrap_or_default(),
        LT => U256::from(first < second),
        SLT => U256::from(i256_cmp(first, second).is_lt()),
        EQ => U256::from(first == second),
        AND => first & second,
        OR => first | second,
        XOR => first ^ second,
        SHL => *second << first.saturating_to::<usize>(),
        SHR => *second >> first.saturating_to::<usize>(),
        _ => return None,
    })
}

/// `None` from 2^32 - 1 on.
#[inline(always)]
pub(super) fn small(word: &U256) -> Option<usize> {
    let [low, rest @ ..] = *word.as_limbs();
    (rest[0] | rest[1] | rest[2] == 0 && low < u64::from(u32::MAX)).then_some(low as usize)
}
