//! The layout of the archive's state table.

use crate::{
    RecordError, SealedHeader,
    block::{Ancestor, Lineage},
    world::{MerkleSource, MerkleWorld, NodeKey},
};
use alloy_consensus::Header;
use alloy_primitives::{B256, Bytes, U256, keccak256};
use alloy_rlp::{RlpDecodable, RlpEncodable};
use substate_archive::{Archive, Write};
use substate_evm::StateError;
use substate_replayer::StoredWorld;

const ACCOUNT_NODE: u8 = b'a';
const STORAGE_NODE: u8 = b's';
const ANCESTOR: u8 = b'h';
const SNAPSHOT: u8 = b'r';

/// The block whose tries are stored. The import may be further on.
#[derive(Clone, Copy, Debug, RlpEncodable, RlpDecodable)]
pub(super) struct Snapshot {
    pub(super) number: u64,
    pub(super) state_root: B256,
}

/// An [`Ancestor`] without its hash.
#[derive(Debug, RlpEncodable, RlpDecodable)]
struct AncestorRow {
    header: Header,
    total_difficulty: U256,
    ommer_hashes: Vec<B256>,
}

/// The stored world state, as a source of trie nodes.
#[derive(Debug)]
pub(super) struct StoredState(pub(super) Archive);

impl StoredState {
    pub(super) fn snapshot(&self) -> Result<Snapshot, RecordError> {
        decode(&self.0.state_row(&[SNAPSHOT])?.unwrap_or_default())
    }

    /// `None` if no import has begun.
    pub(super) fn lineage(&self) -> Result<Option<Lineage>, RecordError> {
        let ancestors = self.0.state_rows(vec![ANCESTOR]).map(|row| {
            let AncestorRow { header, total_difficulty, ommer_hashes } = decode(&row?.1)?;
            Ok(Ancestor { header: SealedHeader::new(header), total_difficulty, ommer_hashes })
        });
        Ok(Lineage::of(ancestors.collect::<Result<_, RecordError>>()?))
    }
}

/// The world state that an import from genesis has left in an archive, if one has.
pub fn stored_world(archive: &Archive) -> Result<Option<StoredWorld<'static>>, RecordError> {
    let Some(row) = archive.state_row(&[SNAPSHOT])? else { return Ok(None) };
    let Snapshot { number, state_root } = decode(&row)?;
    let world = MerkleWorld::new(StoredState(archive.clone()), state_root);
    Ok(Some(StoredWorld { block: number, state: Box::new(world) }))
}

fn decode<T: alloy_rlp::Decodable>(row: &[u8]) -> Result<T, RecordError> {
    Ok(alloy_rlp::decode_exact(row).map_err(StateError::failed)?)
}

/// The ancestors take turns in a fixed set of rows.
pub(super) fn put_ancestor(write: &mut Write<'_>, ancestor: &Ancestor) {
    let turn = ancestor.header.number % Lineage::DEPTH as u64;
    let Ancestor { header, total_difficulty, ommer_hashes } = ancestor.clone();
    let row = AncestorRow { header: header.into_inner(), total_difficulty, ommer_hashes };
    write.put_state(vec![ANCESTOR, turn as u8], Some(&alloy_rlp::encode(row)));
}

/// Writes the trie nodes that have changed since the last snapshot.
pub(super) fn put_snapshot(
    write: &mut Write<'_>,
    world: &mut MerkleWorld<StoredState>,
    snapshot: Snapshot,
) -> Result<(), RecordError> {
    for owner in world.take_wiped() {
        for row in world.source.0.state_rows(trie_prefix(Some(owner))) {
            write.put_state(row?.0, None);
        }
    }
    world.save(|key, node| write.put_state(node_key(key), node));
    write.put_state(vec![SNAPSHOT], Some(&alloy_rlp::encode(snapshot)));
    Ok(())
}

fn trie_prefix(owner: Option<B256>) -> Vec<u8> {
    owner.map_or_else(|| vec![ACCOUNT_NODE], |owner| [&[STORAGE_NODE], &owner[..]].concat())
}

/// Nodes are stored by place, so a new version overwrites the old and the table does not grow.
fn node_key(NodeKey { owner, path }: NodeKey<'_>) -> Vec<u8> {
    [&trie_prefix(owner)[..], &path.pack(), &[path.len() as u8]].concat()
}

impl MerkleSource for StoredState {
    fn node(&self, key: NodeKey<'_>, hash: B256) -> Result<Bytes, StateError> {
        let row = self.0.state_row(&node_key(key)).map_err(StateError::failed)?;
        (row.filter(|node| keccak256(node) == hash).map(Bytes::from)).ok_or_else(|| {
            StateError::failed(format!("trie node {hash} is missing from the archive"))
        })
    }

    fn code(&self, hash: B256) -> Result<Bytes, StateError> {
        self.0.code(hash).map_err(StateError::failed)
    }

    fn block_hash(&self, number: u64) -> Result<B256, StateError> {
        Ok(self.0.held_summary(number).map_err(StateError::failed)?.hash)
    }
}
