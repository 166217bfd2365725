//! The questions that we ask a node about its chain and its blocks.

use super::{NodeError, NodeUrl, client::Client};
use crate::{BlockFault, Network, RecordError, block::Prepared, source::JsonBlock};
use alloy_consensus::Header;
use alloy_primitives::{B256, Log, U64};
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use std::{sync::atomic::AtomicBool, time::Duration};
use substate_model::{Activation, BlockRange, BlockRecord, Chain, ChainRules, Fork};

/// A connection to a node.
#[expect(missing_debug_implementations, reason = "it holds a URL that must not be printed")]
pub struct Node {
    pub(super) client: Client,
    pub(super) connections: usize,
}

/// How hard a node may be pressed.
#[derive(Clone, Copy, Debug)]
pub struct NodeLimits {
    /// The most requests under way at a time.
    pub connections: usize,
    /// How often in a row a request is repeated while the node answers nothing.
    pub retries: usize,
}

/// What the user has said about a node's chain.
#[derive(Clone, Debug)]
pub enum ExpectedChain {
    /// It must be this one.
    Exactly(Chain),
    /// Whichever it is, this fork holds from its first block on, as on a development node.
    AlwaysAt(Fork),
    /// It is a public network, or else the one that the archive already has, or else anvil's.
    Known(Option<Chain>),
}

#[derive(Deserialize)]
struct Hashed {
    hash: B256,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    gas_used: U64,
    logs: Vec<Log>,
}

impl Node {
    /// Sends nothing yet.
    pub fn new(
        url: &NodeUrl,
        limits: NodeLimits,
        cancel: Arc<AtomicBool>,
    ) -> Result<Self, RecordError> {
        let connections = limits.connections.max(1);
        let client = Client::new(url, NodeLimits { connections, ..limits }, cancel)?;
        Ok(Self { client, connections })
    }

    /// The node's chain. Its rules are never guessed.
    pub fn chain(&self, expected: ExpectedChain) -> Result<Chain, RecordError> {
        let chain_id = self.client.call::<U64>("eth_chainId", json!([]))?.to();
        let genesis_hash = self.block_hashes([0])?[0];
        let is_it = |chain: &Chain| chain.identity() == (genesis_hash, chain_id);
        let wrong = |expected: Chain| NodeError::WrongChain {
            chain_id,
            genesis_hash,
            expected: expected.to_string(),
        };
        let public = Network::public_chain(genesis_hash, chain_id);
        let development = |fork| {
            let rules = ChainRules {
                chain_id,
                forks: vec![(fork, Activation::Block(0))],
                eip155_block: Some(0),
                has_optional_requests: true,
                ..ChainRules::default()
            };
            Chain { name: None, genesis_hash, rules }
        };
        Ok(match (expected, public) {
            (ExpectedChain::AlwaysAt(_) | ExpectedChain::Known(_), Some(public)) => public,
            (ExpectedChain::AlwaysAt(fork), None) => development(fork),
            (ExpectedChain::Known(None), None) => {
                development(self.anvil_fork()?.ok_or(NodeError::UnknownChain(chain_id))?)
            }
            (ExpectedChain::Exactly(chain) | ExpectedChain::Known(Some(chain)), _) => {
                if is_it(&chain) { chain } else { Err(wrong(chain))? }
            }
        })
    }

    /// The fork that the node names, if it is anvil.
    fn anvil_fork(&self) -> Result<Option<Fork>, NodeError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Info {
            hard_fork: Fork,
        }
        match self.client.call::<Info>("anvil_nodeInfo", json!([])) {
            Err(error) if error.is_declined() => Ok(None),
            info => Ok(Some(info?.hard_fork)),
        }
    }

    /// The number of its latest block.
    pub fn tip(&self) -> Result<u64, NodeError> {
        Ok(self.client.call::<U64>("eth_blockNumber", json!([]))?.to())
    }

    /// Its blocks from the last `span` of time before its latest one.
    pub fn latest_blocks(&self, span: Duration) -> Result<BlockRange, NodeError> {
        #[derive(Deserialize)]
        struct Timed {
            timestamp: U64,
        }
        let time_of = |number| {
            Ok::<u64, NodeError>(self.by_number::<Timed>([number], false)?[0].timestamp.to())
        };
        let last = self.tip()?;
        let since = time_of(last)?.saturating_sub(span.as_secs());
        // Each block is at least a second younger than its parent. Genesis has no transactions.
        let mut first = last.saturating_sub(span.as_secs()).max(1).min(last);
        let mut within = last;
        while first < within {
            let middle = first.midpoint(within);
            if time_of(middle)? >= since { within = middle } else { first = middle + 1 }
        }
        Ok(BlockRange { first, last })
    }

    /// The blocks that hold these transactions.
    pub fn blocks_of(&self, transactions: &[B256]) -> Result<Vec<u64>, NodeError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Mined {
            block_number: Option<U64>,
        }
        let params = transactions.iter().map(|hash| json!([hash]));
        let found = self.client.call_each::<Option<Mined>>("eth_getTransactionByHash", params)?;
        let block = |(hash, mined): (&B256, Option<Mined>)| {
            let number = mined.and_then(|mined| mined.block_number);
            number
                .map(|number| number.to())
                .ok_or_else(|| NodeError::Lacks(format!("transaction {hash} in a block")))
        };
        transactions.iter().zip(found).map(block).collect()
    }

    pub(super) fn block_hashes(
        &self,
        numbers: impl IntoIterator<Item = u64>,
    ) -> Result<Vec<B256>, NodeError> {
        Ok(self.by_number::<Hashed>(numbers, false)?.into_iter().map(|block| block.hash).collect())
    }

    pub(super) fn by_number<T: serde::de::DeserializeOwned>(
        &self,
        numbers: impl IntoIterator<Item = u64>,
        with_transactions: bool,
    ) -> Result<Vec<T>, NodeError> {
        let numbers: Vec<_> = numbers.into_iter().collect();
        let params = numbers.iter().map(|number| json!([U64::from(*number), with_transactions]));
        let blocks = self.client.call_each::<Option<T>>("eth_getBlockByNumber", params)?;
        let found = |(number, block): (u64, Option<T>)| {
            block.ok_or_else(|| NodeError::Lacks(format!("block {number}")))
        };
        numbers.into_iter().zip(blocks).map(found).collect()
    }

    /// A block with its ommers, checked against its hash.
    pub(super) fn block(&self, rules: &ChainRules, number: u64) -> Result<Prepared, RecordError> {
        let block: JsonBlock = self.by_number([number], true)?.remove(0);
        let params =
            (0..block.uncles.len().min(3)).map(|index| json!([block.hash, U64::from(index)]));
        let ommers = match self
            .client
            .call_each::<Option<Header>>("eth_getUncleByBlockHashAndIndex", params)
        {
            Ok(ommers) => ommers.into_iter().flatten().collect(),
            Err(NodeError::MissingMethod { .. }) => Vec::new(),
            Err(error) => return Err(error.into()),
        };
        (BlockFault::compare("number", block.header.number, number)
            .and_then(|()| block.prepare(rules, ommers)))
        .map_err(BlockFault::in_block(number))
    }

    /// Before Byzantium the receipts root is out of reach, so each receipt is compared by itself.
    pub(super) fn check_receipts(&self, record: &BlockRecord) -> Result<(), RecordError> {
        if record.transactions.is_empty() {
            return Ok(());
        }
        let receipts: Vec<Receipt> =
            match self.client.call("eth_getBlockReceipts", json!([record.hash])) {
                Err(error) if error.is_declined() => {
                    let params = record.transactions.iter().map(|substate| json!([substate.hash]));
                    self.client.call_each("eth_getTransactionReceipt", params)?
                }
                receipts => receipts?,
            };
        let compare = || {
            BlockFault::compare(
                "the number of receipts",
                receipts.len(),
                record.transactions.len(),
            )?;
            for (receipt, substate) in receipts.iter().zip(&record.transactions) {
                BlockFault::compare(
                    "a receipt's gasUsed",
                    receipt.gas_used.to(),
                    substate.output.gas_used,
                )?;
                let [stated, computed] =
                    [&receipt.logs, &substate.output.logs].map(|logs| format!("{logs:?}"));
                BlockFault::compare("a receipt's logs", stated, computed)?;
            }
            Ok(())
        };
        compare().map_err(BlockFault::in_block(record.env.number))
    }
}
