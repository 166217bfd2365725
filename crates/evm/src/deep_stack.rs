//! The operands of `DUPN`, `SWAPN` and `EXCHANGE` (EIP-8024). revm keeps its decoding private.

use revm::bytecode::opcode::{DUPN, EXCHANGE, SWAPN};

/// What one of those instructions does. The top of the stack has depth 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeepStackMove {
    /// Pushes a copy of the value at this depth.
    Copy(usize),
    /// Exchanges the values at these depths, the shallower first.
    Swap(usize, usize),
}

impl DeepStackMove {
    /// `None` for any other opcode, and for an operand that could pass for a `PUSH` or a `JUMPDEST`.
    pub const fn decode(opcode: u8, immediate: u8) -> Option<Self> {
        let single = immediate.wrapping_add(145) as usize;
        let row = ((immediate ^ 143) / 16) as usize;
        let column = ((immediate ^ 143) % 16) as usize;
        match (opcode, immediate) {
            (DUPN, ..=90 | 128..) => Some(Self::Copy(single - 1)),
            (SWAPN, ..=90 | 128..) => Some(Self::Swap(0, single)),
            (EXCHANGE, ..=81 | 128..) if row < column => Some(Self::Swap(row + 1, column + 1)),
            (EXCHANGE, ..=81 | 128..) => Some(Self::Swap(column + 1, 29 - row)),
            _ => None,
        }
    }

    /// How many values the stack must hold.
    pub const fn required_stack(self) -> usize {
        let (Self::Copy(deepest) | Self::Swap(_, deepest)) = self;
        deepest + 1
    }
}
