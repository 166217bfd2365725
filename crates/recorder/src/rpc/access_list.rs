//! `eth_getBlockAccessList`, which names in advance every account and slot that a block reads.
//!
//! The list only says what to ask for, so a wrong one costs time and nothing else.

use super::{Node, NodeError};
use crate::block::Prepared;
use alloy_primitives::{Address, U256};
use serde::Deserialize;
use serde_json::json;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use substate_model::{Fork, StateKey};

/// Asks a node for access lists, until it turns out to lack the method.
#[derive(Default)]
pub(super) struct AccessLists {
    is_missing: AtomicBool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AccessedAccount {
    address: Address,
    #[serde(default)]
    storage_changes: Vec<ChangedSlot>,
    #[serde(default)]
    storage_reads: Vec<U256>,
}

#[derive(Deserialize)]
struct ChangedSlot {
    /// geth says `slot`, and the JSON-RPC specification `key`.
    #[serde(alias = "key")]
    slot: U256,
}

impl AccessLists {
    /// `None` if the block has no list, or the node does not give it.
    pub(super) fn keys_of(
        &self,
        node: &Node,
        block: &Prepared,
    ) -> Result<Option<Vec<StateKey>>, NodeError> {
        if block.env.fork < Fork::Amsterdam || self.is_missing.load(Relaxed) {
            return Ok(None);
        }
        let params = json!([block.header.hash()]);
        match node.client.call::<Option<Vec<AccessedAccount>>>("eth_getBlockAccessList", params) {
            Ok(list) => Ok(list.map(|list| list.iter().flat_map(AccessedAccount::keys).collect())),
            Err(NodeError::MissingMethod { .. } | NodeError::Refused(_)) => {
                self.is_missing.store(true, Relaxed);
                Ok(None)
            }
            Err(NodeError::Interrupted) => Err(NodeError::Interrupted),
            // Nodes keep these lists for a shorter time than blocks.
            Err(error) => {
                tracing::debug!("block {}: no access list: {error}", block.env.number);
                Ok(None)
            }
        }
    }
}

impl AccessedAccount {
    fn keys(&self) -> impl Iterator<Item = StateKey> {
        let changed = self.storage_changes.iter().map(|change| change.slot);
        let slots = changed.chain(self.storage_reads.iter().copied());
        slots.map(|key| StateKey::Slot(self.address, key)).chain([StateKey::Account(self.address)])
    }
}
