use crate::{Block, BlockFault, Transaction, block::Prepared};
use alloy_consensus::{BlockBody, Header, TxType};
use alloy_eips::{Encodable2718, eip4895::Withdrawals};
use alloy_primitives::{Address, B256, U8, keccak256};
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

impl From<Block> for JsonBlock {
    fn from(Block { header, body }: Block) -> Self {
        Self {
            hash: header.hash_slow(),
            transactions: body.transactions,
            uncles: body.ommers.iter().map(Header::hash_slow).collect(),
            withdrawals: body.withdrawals,
            header,
        }
    }
}

impl JsonBlock {
    /// Believes none of the hashes in the JSON. `ommers` are their headers, if the source has them.
    ///
    /// `senders` is empty, or else stands in for the transactions' signatures.
    pub(crate) fn prepare(
        self,
        rules: &ChainRules,
        ommers: Vec<Header>,
        senders: &[Address],
    ) -> Result<Prepared, BlockFault> {
        let Self { hash, transactions, withdrawals, header, .. } = self;
        // anvil makes up the hash of an unsigned transaction.
        for tx in transactions.iter().skip(senders.len()) {
            BlockFault::compare("a transaction's hash", *tx.hash(), keccak256(tx.encoded_2718()))?;
        }
        let has_ommer_headers = header.ommers_hash_is_empty() || !ommers.is_empty();
        let withdrawals =
            withdrawals.filter(|list| header.withdrawals_root.is_some() || !list.is_empty());
        BlockFault::compare("hash", hash, header.hash_slow())?;
        let block = Block::new(header, BlockBody { transactions, ommers, withdrawals });
        Prepared::with_senders(rules, block, has_ommer_headers, senders)
    }
}

/// What the JSON of a block says about its transactions, whether or not they are Ethereum's.
#[derive(Default, Deserialize)]
pub(crate) struct Outline {
    transactions: Vec<TransactionOutline>,
}

#[derive(Deserialize)]
struct TransactionOutline {
    from: Address,
    #[serde(default, rename = "type")]
    kind: U8,
}

impl Outline {
    /// Empty if the JSON has not even that.
    pub(crate) fn of(block: &str) -> Self {
        serde_json::from_str(block).unwrap_or_default()
    }

    pub(crate) fn senders(&self) -> Vec<Address> {
        self.transactions.iter().map(|tx| tx.from).collect()
    }

    /// A message, if a transaction has a type that Ethereum does not.
    pub(crate) fn foreign_type(&self) -> Option<String> {
        let mut kinds = self.transactions.iter().map(|tx| tx.kind.to::<u8>());
        let kind = kinds.find(|kind| TxType::try_from(*kind).is_err())?;
        Some(format!(
            "it has a transaction of type {kind:#x}, which is not Ethereum's; layer 2s are not supported"
        ))
    }
}
