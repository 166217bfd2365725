use alloy_primitives::{U256, keccak256};

const ENTRIES: usize = 256;

/// The latest hashes of two words. A contract finds the same slot of a mapping again and again.
#[derive(Debug)]
pub(crate) struct Hashes {
    entries: Box<[([u8; 64], U256); ENTRIES]>,
    is_filled: [bool; ENTRIES],
}

impl Default for Hashes {
    fn default() -> Self {
        Self { entries: Box::new([([0; 64], U256::ZERO); ENTRIES]), is_filled: [false; ENTRIES] }
    }
}

impl Hashes {
    pub(crate) const fn forget(&mut self) {
        self.is_filled = [false; ENTRIES];
    }

    #[inline]
    pub(super) fn of(&mut self, input: &[u8; 64]) -> U256 {
        let word = |start: usize| {
            u64::from_le_bytes(*input[start..].first_chunk().expect("it is within the input"))
        };
        let index = ((word(24) ^ word(56).rotate_right(24)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> 56) as usize;
        let entry = &mut self.entries[index];
        if !std::mem::replace(&mut self.is_filled[index], true) || entry.0 != *input {
            *entry = (*input, keccak256(input).into());
        }
        entry.1
    }
}
