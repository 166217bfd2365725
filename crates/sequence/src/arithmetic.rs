//! Noticing arithmetic that wraps around.

use alloy_primitives::U256;
use substate_evm::{Instruction, revm::bytecode::opcode as op};

const MAX_NEGATIVES: usize = 16;

/// A result that is not the true one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wrap {
    pub(crate) result: U256,
    pub(crate) is_below_zero: bool,
}

/// Follows the arithmetic of one step.
#[derive(Debug, Default)]
pub(crate) struct Wraps {
    /// Constants with their top bit set. Compilers subtract a constant by adding one of these.
    negatives: Vec<U256>,
    /// The last sum or product, and its operands with all their bits together.
    last: Option<(U256, U256)>,
}

impl Wraps {
    pub(crate) const fn watches(opcode: u8) -> bool {
        matches!(opcode, op::ADD | op::MUL | op::SUB | op::AND | op::NOT | op::PUSH32)
    }

    pub(crate) fn clear(&mut self) {
        self.negatives.clear();
        self.last = None;
    }

    /// Executes any instruction.
    #[inline]
    pub(crate) fn execute(&mut self, instruction: &mut Instruction<'_, '_>) -> Option<Wrap> {
        let opcode = instruction.opcode();
        if !Self::watches(opcode) {
            instruction.execute();
            return None;
        }
        let left = instruction.peek(0);
        let right = instruction.peek(1);
        instruction.execute()?;
        let result = instruction.peek(0);
        let wrap = |has_wrapped: bool, is_below_zero| {
            has_wrapped.then_some(Wrap { result, is_below_zero })
        };
        match opcode {
            op::ADD if self.is_negative(left) || self.is_negative(right) => {
                wrap(result >= left && result >= right, true)
            }
            op::ADD => {
                self.last = Some((result, left | right));
                wrap(result < left, false)
            }
            op::MUL => {
                self.last = Some((result, left | right));
                let may_wrap = left.bit_len() + right.bit_len() > 256;
                wrap(may_wrap && left.checked_mul(right).is_none(), false)
            }
            op::SUB => wrap(left < right, true),
            op::AND => wrap(self.is_cut(left, right) || self.is_cut(right, left), false),
            _ => {
                if result.bit(255) && !self.negatives.contains(&result) {
                    self.negatives.insert(0, result);
                    self.negatives.truncate(MAX_NEGATIVES);
                }
                None
            }
        }
    }

    fn is_negative(&self, operand: U256) -> bool {
        operand.bit(255) && self.negatives.contains(&operand)
    }

    /// Whether `mask` brings the last result back into a narrow type that its operands were of.
    fn is_cut(&self, value: U256, mask: U256) -> bool {
        self.last.is_some_and(|(result, operands)| {
            value == result
                && value > mask
                && operands <= mask
                && mask.bit_len().is_multiple_of(8)
                && mask.trailing_ones() == mask.bit_len()
        })
    }
}
