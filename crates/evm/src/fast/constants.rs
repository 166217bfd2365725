//! The constants of all traces.

use super::op::{Operand, small};
use alloy_primitives::{U256, map::FbBuildHasher};
use std::hash::BuildHasher;

/// Each constant below this is at its own position. That takes in every jump target.
const SMALL_CONSTANTS: usize = 1 << 16;
/// A table of all the others would miss the processor's cache at each lookup.
const RECENT_CONSTANTS: usize = 1 << 11;

#[derive(Debug)]
pub(super) struct Constants {
    pub(super) values: Vec<U256>,
    /// Large constants by their hash, so that a common one is kept about once.
    recent: Vec<Operand>,
    hasher: FbBuildHasher<32>,
}

impl Constants {
    pub(super) fn new() -> Self {
        let mut values = Vec::with_capacity(4 * SMALL_CONSTANTS);
        values.extend((0..SMALL_CONSTANTS).map(U256::from));
        let recent = vec![Operand::ZERO; RECENT_CONSTANTS];
        Self { values, recent, hasher: FbBuildHasher::default() }
    }

    #[inline]
    pub(super) fn operand(&mut self, value: U256) -> Operand {
        if let Some(index @ ..SMALL_CONSTANTS) = small(&value) {
            return Operand::constant(index);
        }
        let place = self.hasher.hash_one(value) as usize % RECENT_CONSTANTS;
        if self.value(self.recent[place]) != Some(value) {
            self.recent[place] = Operand::constant(self.values.len());
            self.values.push(value);
        }
        self.recent[place]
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
