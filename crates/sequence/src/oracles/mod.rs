//! The reruns that settle a suspicion, with a file for each kind of fault.

pub(crate) mod chance;
pub(crate) mod failure;
pub(crate) mod frozen;
pub(crate) mod overflow;
pub(crate) mod reentrancy;
pub(crate) mod takeover;
pub(crate) mod theft;
mod victim;

/// A hash of some numbers in order, to tell whether two runs went the same way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Trail(u64);

impl Trail {
    const fn add(&mut self, number: u64) {
        self.0 = (self.0 ^ number).wrapping_mul(0x100_0000_01b3).rotate_left(23);
    }
}

/// A variable that is not in a mapping has a slot below this.
const PLAIN_SLOTS: u64 = 1 << 16;
