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

/// The hash at or shortly before a slot, with what was hashed.
pub(crate) struct Origin<'a> {
    pub(crate) hash: U256,
    /// Empty for the data of an array or a string.
    pub(crate) key: &'a [u8],
    /// The slot of the mapping, the array or the string.
    pub(crate) parent: U256,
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

    /// Where a slot is derived from, then where its parent is derived from, and so on.
    pub(crate) fn origins(
        &self,
        slot: U256,
        language: Language,
    ) -> impl Iterator<Item = Origin<'_>> {
        let first = self.origin(slot, language);
        std::iter::successors(first, move |origin| self.origin(origin.parent, language))
            .take(MAX_DEPTH)
    }

    fn origin(&self, slot: U256, language: Language) -> Option<Origin<'_>> {
        let (hash, input) = self.inputs.range(..=slot).next_back()?;
        let (key, parent) = match language {
            Language::Solidity => input.split_last_chunk::<32>()?,
            Language::Vyper => {
                let (parent, key) = input.split_first_chunk::<32>()?;
                if key.len() != 32 {
                    return None;
                }
                (key, parent)
            }
        };
        if (slot - hash).bit_len() > REACH_BITS {
            return None;
        }
        Some(Origin { hash: *hash, key, parent: U256::from_be_bytes(*parent) })
    }
}
