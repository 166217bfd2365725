//! The scenario's transactions as a node shows them. Its hashes are made up, and hold a number.

use crate::session::Run;
use alloy_primitives::{Address, B256, Bloom, Log, U64, logs_bloom};
use serde_json::{Value, json};
use substate_model::BlockEnv;

/// The most block hashes that a filter gives at once.
const MAX_HASHES: u64 = 256;

pub(super) struct Ledger<'a> {
    pub(super) runs: &'a [Run],
    pub(super) env: &'a BlockEnv,
}

fn hash(mark: u8, number: u64) -> B256 {
    let mut hash = B256::repeat_byte(mark);
    hash[24..].copy_from_slice(&number.to_be_bytes());
    hash
}

fn block_hash(number: u64) -> B256 {
    hash(0xb1, number)
}

fn hex(number: impl TryInto<u64>) -> U64 {
    U64::from(number.try_into().unwrap_or(u64::MAX))
}

/// Whether a filter's field, which may be absent, one value or a list, admits a value.
fn admits(wanted: &Value, found: Option<String>) -> bool {
    let is_same = |wanted: &Value| {
        wanted.as_str().zip(found.as_ref()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    wanted.is_null()
        || is_same(wanted)
        || wanted.as_array().is_some_and(|all| all.is_empty() || all.iter().any(is_same))
}

impl Ledger<'_> {
    pub(super) fn transaction_hash(position: usize) -> B256 {
        hash(0x7c, position as u64)
    }

    pub(super) fn number_of(hash: B256) -> u64 {
        u64::from_be_bytes(*hash.last_chunk().expect("it has 32 bytes"))
    }

    /// The number that a tag such as `latest` stands for.
    pub(super) fn number(&self, tag: &Value) -> u64 {
        let number = tag.as_str().and_then(|text| text.parse::<U64>().ok());
        number.map_or(if tag == "earliest" { 0 } else { self.env.number }, |number| number.to())
    }

    fn find(&self, hash: B256) -> Option<(usize, &Run)> {
        let position = Self::number_of(hash) as usize;
        Some((
            position,
            self.runs.get(position).filter(|_| Self::transaction_hash(position) == hash)?,
        ))
    }

    /// The transactions before this one in its block.
    fn earlier(&self, position: usize) -> impl Iterator<Item = &Run> {
        self.runs[..position]
            .iter()
            .rev()
            .take_while(move |run| run.block == self.runs[position].block)
    }

    /// An object with the fields that say where a transaction is.
    fn placed(&self, position: usize, mut object: Value) -> Value {
        let block = self.runs[position].block;
        object["blockNumber"] = json!(hex(block));
        object["blockHash"] = json!(block_hash(block));
        object["transactionHash"] = json!(Self::transaction_hash(position));
        object["transactionIndex"] = json!(hex(self.earlier(position).count()));
        object
    }

    pub(super) fn hashes_after(&self, seen: u64) -> Value {
        let first = seen.max(self.env.number.saturating_sub(MAX_HASHES)).saturating_add(1);
        json!(Vec::from_iter((first..=self.env.number).map(block_hash)))
    }

    pub(super) fn fees(&self) -> Value {
        let fee = hex(self.env.base_fee.unwrap_or(0));
        json!({ "oldestBlock": hex(self.env.number), "baseFeePerGas": [fee, fee], "gasUsedRatio": [0.5], "reward": [["0x0"]] })
    }

    pub(super) fn block(&self, number: u64, is_full: bool) -> Value {
        if number > self.env.number {
            return Value::Null;
        }
        let own =
            Vec::from_iter(self.runs.iter().enumerate().filter(|(_, run)| run.block == number));
        let hashes = own.iter().map(|(position, _)| Self::transaction_hash(*position));
        let timestamp = own
            .first()
            .filter(|_| number < self.env.number)
            .map_or(self.env.timestamp, |(_, run)| run.timestamp);
        json!({
            "number": hex(number), "hash": block_hash(number), "parentHash": block_hash(number.saturating_sub(1)),
            "timestamp": hex(timestamp), "miner": self.env.coinbase, "difficulty": self.env.difficulty,
            "gasLimit": hex(self.env.gas_limit), "baseFeePerGas": self.env.base_fee.map(hex),
            "gasUsed": hex(own.iter().map(|(_, run)| run.output.gas_used).sum::<u64>()),
            "nonce": "0x0000000000000000", "extraData": "0x", "logsBloom": Bloom::ZERO, "uncles": [],
            "transactions": Vec::from_iter(hashes.map(|hash| if is_full { self.transaction(hash) } else { json!(hash) })),
        })
    }

    pub(super) fn transaction(&self, hash: B256) -> Value {
        let Some((position, Run { message, .. })) = self.find(hash) else { return Value::Null };
        self.placed(position, json!({
            "hash": hash, "type": "0x0", "chainId": hex(self.env.chain_id), "from": message.from, "to": message.to,
            "nonce": hex(message.nonce), "value": message.value, "input": message.data,
            "gas": hex(message.gas_limit), "gasPrice": "0x0", "v": "0x1b", "r": "0x1", "s": "0x1",
        }))
    }

    pub(super) fn receipt(&self, hash: B256) -> Value {
        let Some((position, run @ Run { message, output, .. })) = self.find(hash) else {
            return Value::Null;
        };
        let created: Option<Address> =
            message.to.is_none().then(|| message.from.create(message.nonce));
        let earlier_gas: u64 = self.earlier(position).map(|run| run.output.gas_used).sum();
        self.placed(position, json!({
            "type": "0x0", "from": message.from, "to": message.to, "contractAddress": created,
            "status": hex(u8::from(!run.has_failed())), "effectiveGasPrice": "0x0",
            "gasUsed": hex(output.gas_used), "cumulativeGasUsed": hex(earlier_gas + output.gas_used),
            "logs": Vec::from_iter(self.logs_of(position).map(|(_, view)| view)), "logsBloom": logs_bloom(&output.logs),
        }))
    }

    fn logs_of(&self, position: usize) -> impl Iterator<Item = (&Log, Value)> {
        let first: usize = self.earlier(position).map(|run| run.output.logs.len()).sum();
        self.runs[position].output.logs.iter().zip(first..).map(move |(log, index)| {
            let view = json!({ "address": log.address, "topics": log.topics(), "data": log.data.data, "logIndex": hex(index), "removed": false });
            (log, self.placed(position, view))
        })
    }

    /// The logs in a filter's blocks, or else those of the transactions that it has not `seen`.
    pub(super) fn logs(&self, filter: &Value, seen: Option<usize>) -> Value {
        let named =
            filter["blockHash"].as_str().and_then(|hash| hash.parse().ok()).map(Self::number_of);
        let [first, last] =
            ["fromBlock", "toBlock"].map(|key| named.unwrap_or_else(|| self.number(&filter[key])));
        let is_selected = |position: &usize| {
            seen.map_or((first..=last).contains(&self.runs[*position].block), |seen| {
                *position >= seen
            })
        };
        let is_wanted = |log: &Log| {
            let topic = |index: usize| {
                admits(&filter["topics"][index], log.topics().get(index).map(ToString::to_string))
            };
            admits(&filter["address"], Some(log.address.to_string())) && (0..4).all(topic)
        };
        let all =
            (0..self.runs.len()).filter(is_selected).flat_map(|position| self.logs_of(position));
        all.filter(|(log, _)| is_wanted(log)).map(|(_, view)| view).collect()
    }
}
