use super::{MerkleSource, NodeKey};
use alloy_primitives::{B256, Bytes, keccak256, map::B256Map};
use std::collections::BTreeMap;
use substate_evm::StateError;
use substate_model::StateKey;

/// Trie nodes and code, found by their own hashes. So whoever supplied them cannot lie.
#[derive(Debug, Default)]
pub(crate) struct Witness {
    preimages: B256Map<Bytes>,
    pub(crate) block_hashes: BTreeMap<u64, B256>,
}

impl FromIterator<Bytes> for Witness {
    fn from_iter<I: IntoIterator<Item = Bytes>>(preimages: I) -> Self {
        let preimages = preimages.into_iter().map(|bytes| (keccak256(&bytes), bytes)).collect();
        Self { preimages, block_hashes: BTreeMap::new() }
    }
}

impl MerkleSource for Witness {
    fn node(&self, _: NodeKey<'_>, hash: B256) -> Result<Bytes, StateError> {
        let node = self.preimages.get(&hash).cloned();
        node.ok_or_else(|| StateError::failed(format!("the proofs given lack trie node {hash}")))
    }

    fn code(&self, hash: B256) -> Result<Bytes, StateError> {
        self.preimages.get(&hash).cloned().ok_or_else(|| StateError::unknown(StateKey::Code(hash)))
    }

    fn block_hash(&self, number: u64) -> Result<B256, StateError> {
        let known = self.block_hashes.get(&number).copied();
        known.ok_or_else(|| StateError::unknown(StateKey::BlockHash(number)))
    }
}
