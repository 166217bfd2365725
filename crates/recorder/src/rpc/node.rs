//! The questions that we ask a node about its blocks.

use super::{
    NodeError, NodeHeader, NodeUrl,
    client::{Answer, Client},
};
use crate::{
    BlockFault, RecordError,
    block::Prepared,
    source::{JsonBlock, Outline},
};
use alloy_consensus::Header;
use alloy_primitives::{B256, Log, U64};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::sync::{Arc, atomic::AtomicBool};
use substate_model::{BlockRecord, ChainRules};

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
        headers: &[NodeHeader],
        limits: NodeLimits,
        cancel: Arc<AtomicBool>,
    ) -> Result<Self, RecordError> {
        let connections = limits.connections.max(1);
        let client = Client::new(url, headers, NodeLimits { connections, ..limits }, cancel)?;
        Ok(Self { client, connections })
    }

    /// The number of its latest block.
    pub fn tip(&self) -> Result<u64, NodeError> {
        Ok(self.client.call::<U64>("eth_blockNumber", json!([]))?.to())
    }

    /// The node's own answer to any call.
    pub fn call(&self, method: &'static str, params: Value) -> Result<Value, NodeError> {
        self.client.call(method, params)
    }

    pub(super) fn block_hashes(
        &self,
        numbers: impl IntoIterator<Item = u64>,
    ) -> Result<Vec<B256>, NodeError> {
        Ok(self.headers::<Hashed>(numbers)?.into_iter().map(|block| block.hash).collect())
    }

    /// Some fields of some blocks' headers. A node that has let bodies expire still has those.
    pub(super) fn headers<T: DeserializeOwned>(
        &self,
        numbers: impl IntoIterator<Item = u64>,
    ) -> Result<Vec<T>, NodeError> {
        let numbers = Vec::from_iter(numbers);
        let call = |number: &u64| ("eth_getBlockByNumber", json!([U64::from(*number), false]));
        let answers = self.client.call_all(&Vec::from_iter(numbers.iter().map(call)))?;
        let header = |(number, answer): (u64, Answer)| match found(&answer, number) {
            Err(lack @ (NodeError::Expired(_) | NodeError::Lacks(_))) => {
                let alone = self.client.ask("eth_getHeaderByNumber", json!([U64::from(number)]))?;
                found(&alone, number).map_err(|_| lack)
            }
            header => header,
        };
        numbers.into_iter().zip(answers).map(header).collect()
    }

    /// Adds to an error about expired blocks where the node's history starts, if it tells.
    pub(super) fn with_start_of_history(&self, error: NodeError) -> NodeError {
        match error {
            NodeError::Expired(said) if let Ok(Some(first)) = self.late_start() => {
                NodeError::Expired(format!("its history starts at block {first}; {said}"))
            }
            error => error,
        }
    }

    /// A block with its ommers, checked against its hash.
    pub(super) fn block(&self, rules: &ChainRules, number: u64) -> Result<Prepared, RecordError> {
        let answer = self.client.ask("eth_getBlockByNumber", json!([U64::from(number), true]))?;
        let json = answer.text().map_err(|error| self.with_start_of_history(error))?;
        let block: JsonBlock = found(&answer, number).map_err(|error| {
            Outline::of(json).foreign_type().map_or(error, NodeError::Unsupported)
        })?;
        let senders =
            if rules.has_unsigned_senders { Outline::of(json).senders() } else { Vec::new() };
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
            .and_then(|()| block.prepare(rules, ommers, &senders)))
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

fn found<T: DeserializeOwned>(answer: &Answer, number: u64) -> Result<T, NodeError> {
    answer.parse::<Option<T>>()?.ok_or_else(|| NodeError::Lacks(format!("block {number}")))
}
