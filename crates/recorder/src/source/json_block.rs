use crate::{Block, BlockFault, Transaction, block::Prepared};
use alloy_consensus::{BlockBody, Header};
use alloy_eips::{Encodable2718, eip4895::Withdrawals};
use alloy_primitives::{B256, keccak256};
use serde::Deserialize;
use substate_model::ChainRules;

/// A block as `eth_getBlockByNumber` gives it with full transactions.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct JsonBlock {
    pub(crate) hash: B256,
    #[serde(default)]
    pub(crate) transactions: Vec<Transaction>,
    #[serde(default)]
    pub(crate) uncles: Vec<B256>,
    withdrawals: Option<Withdrawals>,
    #[serde(flatten)]
    pub(crate) header: Header,
}

impl JsonBlock {
    /// Believes none of the hashes in the JSON. `ommers` are their headers, if the source has them.
    pub(crate) fn prepare(
        self,
        rules: &ChainRules,
        ommers: Vec<Header>,
    ) -> Result<Prepared, BlockFault> {
        let Self { hash, transactions, withdrawals, header, .. } = self;
        for tx in &transactions {
            BlockFault::compare("a transaction's hash", *tx.hash(), keccak256(tx.encoded_2718()))?;
        }
        let has_ommer_headers = header.ommers_hash_is_empty() || !ommers.is_empty();
        let withdrawals =
            withdrawals.filter(|list| header.withdrawals_root.is_some() || !list.is_empty());
        BlockFault::compare("hash", hash, header.hash_slow())?;
        let block = Block::new(header, BlockBody { transactions, ommers, withdrawals });
        Prepared::new(rules, block, has_ommer_headers)
    }
}
