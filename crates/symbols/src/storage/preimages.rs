use super::layout::{Language, MAX_DEPTH};
use alloy_primitives::{U256, keccak256};
use std::collections::BTreeMap;

/// A longer key is not remembered, and its slots stay raw.
const MAX_INPUT_BYTES: usize = 4096 + 32;
const MAX_BYTES: usize = 64 << 20;
const BYTES_PER_ENTRY: usize = 96;
/// How far past a hash a slot may lie. Two hashes are never as near as this to one another.
const REACH_BITS: usize = 128;

/// The Keccak inputs from which slots are derived: a slot with a key, if any, and the strings
/// that Vyper hashes before it takes them for keys.
#[derive(Debug, Default)]
pub(crate) struct Preimages {
    inputs: BTreeMap<U256, Box<[u8]>>,
    bytes: usize,
}

impl Preimages {
    pub(crate) fn note(&mut self, hash: U256, input: &[u8]) {
        if input.len() <= MAX_INPUT_BYTES && !self.inputs.contains_key(&hash) {
            // The newest are those that the step in hand needs.
            if self.bytes > MAX_BYTES {
                *self = Self::default();
            }
            self.bytes += input.len() + BYTES_PER_ENTRY;
            self.inputs.insert(hash, input.into());
        }
    }

    pub(crate) fn hash(&mut self, input: &[u8]) -> U256 {
        let hash = keccak256(input).into();
        self.note(hash, input);
        hash
    }

    pub(crate) fn input(&self, hash: U256) -> Option<&[u8]> {
        self.inputs.get(&hash).map(Box::as_ref)
    }

    /// Where Solidity keeps the value under `key` of the mapping at `slot`; with no key, an array's
    /// data.
    pub(crate) fn derive(&mut self, key: &[u8], slot: U256) -> U256 {
        self.hash(&[key, &slot.to_be_bytes::<32>()].concat())
    }

    /// The hash that a slot lies behind, with the key and the slot that it is derived from; then
    /// the same for that slot, and so on.
    pub(crate) fn origins(
        &self,
        slot: U256,
        language: Language,
    ) -> impl Iterator<Item = (U256, &[u8], U256)> {
        let first = self.origin(slot, language);
        std::iter::successors(first, move |(.., parent)| self.origin(*parent, language))
            .take(MAX_DEPTH)
    }

    fn origin(&self, slot: U256, language: Language) -> Option<(U256, &[u8], U256)> {
        let (hash, input) = self.inputs.range(..=slot).next_back()?;
        let (key, parent) = match language {
            Language::Solidity => input.split_last_chunk::<32>()?,
            Language::Vyper => {
                let (parent, key) = input.split_first_chunk::<32>()?;
                (key.len() == 32).then_some((key, parent))?
            }
        };
        ((slot - hash).bit_len() <= REACH_BITS).then(|| (*hash, key, U256::from_be_bytes(*parent)))
    }
}
