//! The constants of all traces, each kept once.

use super::op::{Operand, small};
use alloy_primitives::{U256, map::U256Map};

/// Each constant below this is at its own position. That takes in every jump target.
const SMALL_CONSTANTS: usize = 1 << 16;

#[derive(Debug)]
pub(super) struct Constants {
    pub(super) values: Vec<U256>,
    large: U256Map<Operand>,
}

impl Constants {
    pub(super) fn new() -> Self {
        let mut values = Vec::with_capacity(4 * SMALL_CONSTANTS);
        values.extend((0..SMALL_CONSTANTS).map(U256::from));
        Self { values, large: U256Map::default() }
    }

    #[inline]
    pub(super) fn operand(&mut self, value: U256) -> Operand {
        if let Some(index @ ..SMALL_CONSTANTS) = small(&value) {
            return Operand::constant(index);
        }
        *self.large.entry(value).or_insert_with(|| {
            self.values.push(value);
            Operand::constant(self.values.len() - 1)
        })
    }

    /// `None` if the operand is a slot.
    #[inline]
    pub(super) fn value(&self, operand: Operand) -> Option<U256> {
        match operand.as_constant()? {
            index @ ..SMALL_CONSTANTS => Some(U256::from(index)),
            index => Some(self.values[index]),
        }
    }
}
