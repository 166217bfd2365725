use super::layout::MAX_DEPTH;
use alloy_primitives::{U256, keccak256};
use std::collections::BTreeMap;

/// A longer key is not remembered, and its slots stay raw.
const MAX_INPUT_BYTES: usize = 4096 + 32;
const MAX_BYTES: usize = 64 << 20;
const BYTES_PER_ENTRY: usize = 96;
/// How far past a hash a slot may lie. Two hashes are never as near as this to one another.
const REACH_BITS: usize = 128;

/// The Keccak inputs from which slots are derived: a key, if any, and then a slot.
#[derive(Debug, Default)]
pub(crate) struct Preimages {
    inputs: BTreeMap<U256, Box<[u8]>>,
    bytes: usize,
}

impl Preimages {
    pub(crate) fn note(&mut self, hash: U256, input: &[u8]) {
        if (32..=MAX_INPUT_BYTES).contains(&input.len()) && !self.inputs.contains_key(&hash) {
            // The newest are those that the step in hand needs.
            if self.bytes > MAX_BYTES {
                *self = Self::default();
            }
            self.bytes += input.len() + BYTES_PER_ENTRY;
            self.inputs.insert(hash, input.into());
        }
    }

    /// Where the value under `key` of the mapping at `slot` is; with no key, an array's data.
    pub(crate) fn derive(&mut self, key: &[u8], slot: U256) -> U256 {
        let input = [key, &slot.to_be_bytes::<32>()].concat();
        let hash = keccak256(&input).into();
        self.note(hash, &input);
        hash
    }

    /// The hash that a slot lies behind, with the key and the slot that it is derived from; then
    /// the same for that slot, and so on.
    pub(crate) fn origins(&self, slot: U256) -> impl Iterator<Item = (U256, &[u8], U256)> {
        std::iter::successors(self.origin(slot), |(.., parent)| self.origin(*parent))
            .take(MAX_DEPTH)
    }

    fn origin(&self, slot: U256) -> Option<(U256, &[u8], U256)> {
        let (hash, input) = self.inputs.range(..=slot).next_back()?;
        let (key, parent) = input.split_last_chunk::<32>()?;
        ((slot - hash).bit_len() <= REACH_BITS).then(|| (*hash, key, U256::from_be_bytes(*parent)))
    }
}
