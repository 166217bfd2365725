//! Which contracts a shard's blocks reach, so that a search for a slot can pass over the others.

use crate::{Shard, ShardError, Store, checksum};
use alloy_primitives::{Address, B256};
use std::collections::BTreeSet;
use substate_model::BlockRecord;

/// The end of an address. It is no longer than the part that an archive indexes, so a shard is
/// never passed over whose blocks that index would list.
type Suffix = [u8; 4];

fn suffix(address: Address) -> Suffix {
    *address.last_chunk().expect("an address is longer")
}

fn name(sha256: B256) -> String {
    format!("contracts/{sha256:x}")
}

/// The contracts of the blocks that are being packed.
#[derive(Default)]
pub(crate) struct ContractsWriter(BTreeSet<Suffix>);

impl ContractsWriter {
    pub(crate) fn add_block(&mut self, block: &BlockRecord) {
        let contracts = block.transactions.iter().flat_map(|tx| tx.contracts());
        self.0.extend(contracts.map(|(address, _)| suffix(address)));
    }

    /// Returns the checksum that the manifest names it by.
    pub(crate) fn put(self, store: &Store) -> Result<B256, ShardError> {
        let bytes = Vec::from_iter(self.0.into_iter().flatten());
        let sha256 = checksum(&bytes);
        store.put(&name(sha256), bytes)?;
        Ok(sha256)
    }
}

/// The contracts of a published shard.
#[derive(Debug)]
pub struct Contracts(Option<Vec<Suffix>>);

impl Contracts {
    /// A shard whose list is absent or damaged may reach any contract.
    pub fn load(store: &Store, shard: &Shard) -> Result<Self, ShardError> {
        let Some(sha256) = shard.contracts else { return Ok(Self(None)) };
        let bytes = store.get(&name(sha256))?.filter(|bytes| checksum(bytes) == sha256);
        Ok(Self(bytes.map(|bytes| bytes.as_chunks().0.to_vec())))
    }

    /// `false` only if no transaction of the shard reaches it.
    pub fn may_include(&self, contract: Address) -> bool {
        self.0.as_ref().is_none_or(|sorted| sorted.binary_search(&suffix(contract)).is_ok())
    }
}
