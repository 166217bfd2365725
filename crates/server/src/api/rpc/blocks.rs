//! The methods that read blocks, transactions and receipts. What the archive lacks, the node answers.

use super::{
    endpoint::{Endpoint, Stop, unrecorded},
    fault::{Fault, SERVER_ERROR, fault, unavailable},
    shapes::{self, Placed, placed},
};
use alloy_consensus::Header;
use alloy_eips::{BlockId, Encodable2718};
use alloy_primitives::{B256, Bytes, U64};
use alloy_rlp::Encodable;
use serde_json::{Value, json};
use std::sync::Arc;
use substate_jobs::JobError;
use substate_model::{BlockRecord, Fork, HeaderRecord, TxPosition, TxRef, describe};
use substate_recorder::{Block, encoded_receipts, rebuild};

/// Our answer, or else what we lack for one.
type Own = Result<Value, Fault>;

/// What can be asked of a block.
#[derive(Clone, Copy, Debug)]
pub(super) enum Part {
    Block { with_transactions: bool },
    Header,
    TransactionCount,
    Transaction(usize),
    Receipts,
    RawBlock,
    RawHeader,
    RawReceipts,
}

impl Part {
    /// The call that asks a node for it.
    fn call(self, number: u64) -> (&'static str, Value) {
        let number = U64::from(number);
        let method = match self {
            Self::Block { with_transactions } => {
                return ("eth_getBlockByNumber", json!([number, with_transactions]));
            }
            Self::Transaction(index) => {
                return (
                    "eth_getTransactionByBlockNumberAndIndex",
                    json!([number, U64::from(index)]),
                );
            }
            Self::Header => "eth_getHeaderByNumber",
            Self::TransactionCount => "eth_getBlockTransactionCountByNumber",
            Self::Receipts => "eth_getBlockReceipts",
            Self::RawBlock => "debug_getRawBlock",
            Self::RawHeader => "debug_getRawHeader",
            Self::RawReceipts => "debug_getRawReceipts",
        };
        (method, json!([number]))
    }
}

/// What can be asked of a transaction.
#[derive(Clone, Copy, Debug)]
pub(super) enum Aspect {
    Transaction,
    Receipt,
    Raw,
}

/// A block that is held.
struct Held {
    record: Arc<BlockRecord>,
    header: Option<HeaderRecord>,
}

impl Endpoint<'_> {
    /// Null if there is no such block.
    pub(super) fn part_of_block(&self, block: BlockId, part: Part) -> Result<Value, Fault> {
        let Some(number) = self.resolve(block)? else { return Ok(Value::Null) };
        if let (Some(stop), Part::Block { with_transactions }) = (&self.stop, part)
            && stop.stands_for(number)
        {
            return self.block_at_stop(stop, number, with_transactions);
        }
        let held = self.held(number)?;
        let own = match &held {
            Some(held) => held.part(part),
            None if self.history()?.held().contains(number + 1) => Err(unavailable(format_args!(
                "block {number} is not recorded, though /rpc/TX runs a transaction of the next without it"
            ))),
            None => Err(unrecorded(number)),
        };
        let is_partial = matches!(part, Part::Receipts) && held.is_some_and(|it| it.lacks_roots());
        let (method, params) = part.call(number);
        self.or_nodes(own, is_partial, method, params)
    }

    /// The same for a whole block, by the method with which Foundry sets up a fork.
    pub(super) fn block_by_number(&self, block: BlockId, part: Part) -> Result<Value, Fault> {
        let mut fields = self.part_of_block(block, part)?;
        if matches!(part, Part::Block { with_transactions: false }) {
            self.set_apart_in_foundrys_cache(&mut fields)?;
        }
        Ok(fields)
    }

    /// Null if there is no such transaction.
    pub(super) fn aspect_of_transaction(&self, hash: B256, aspect: Aspect) -> Result<Value, Fault> {
        let method = match aspect {
            Aspect::Transaction => "eth_getTransactionByHash",
            Aspect::Receipt => "eth_getTransactionReceipt",
            Aspect::Raw => "debug_getRawTransaction",
        };
        let Some(TxPosition { block, index }) = self.locate(TxRef::Hash(hash))? else {
            return Ok(self.ask_node(method, json!([hash]))?.unwrap_or_default());
        };
        if block > self.head()? {
            return Ok(Value::Null);
        }
        if matches!(aspect, Aspect::Transaction) {
            self.require_runnable(TxPosition { block, index })?;
        }
        let held = self.held(block)?.ok_or_else(|| unrecorded(block))?;
        let index = index as usize;
        let own = match aspect {
            Aspect::Transaction => held.part(Part::Transaction(index)),
            Aspect::Receipt => held.receipt(index),
            Aspect::Raw => held.rebuilt().map(|it| hex(it.body.transactions[index].encoded_2718())),
        };
        let is_partial = matches!(aspect, Aspect::Receipt) && held.lacks_roots();
        self.or_nodes(own, is_partial, method, json!([hash]))
    }

    /// Where a recorded transaction is.
    pub(super) fn locate(&self, tx: TxRef) -> Result<Option<TxPosition>, JobError> {
        let hash = match tx {
            TxRef::Position(position) => {
                return Ok(self.archive.holds(position)?.then_some(position));
            }
            TxRef::Hash(hash) => hash,
        };
        for number in self.archive.blocks_near_hash(hash) {
            let block = self.history()?.block(number?)?;
            if let Some(index) = block.transactions.iter().position(|tx| tx.hash == hash) {
                return Ok(Some(TxPosition { block: block.env.number, index: index as u32 }));
            }
        }
        Ok(None)
    }

    /// The node's answer if ours is missing or partial, and there is a node.
    fn or_nodes(&self, own: Own, is_partial: bool, method: &'static str, params: Value) -> Own {
        if own.is_ok() && !is_partial {
            return own;
        }
        self.ask_node(method, params)?.map_or(own, Ok)
    }

    fn held(&self, number: u64) -> Result<Option<Held>, Fault> {
        let history = self.history()?;
        if !history.held().contains(number) {
            return Ok(None);
        }
        Ok(Some(Held { record: history.block(number)?, header: self.archive.header(number)? }))
    }

    /// The stop's block with the transactions that have not run yet, or a stand-in for its parent.
    fn block_at_stop(&self, stop: &Stop, number: u64, with_transactions: bool) -> Own {
        let record = &stop.block;
        let held =
            Held { record: Arc::clone(record), header: self.archive.header(record.env.number)? };
        let header =
            held.header.as_ref().map_or_else(|| bare_header(record), |it| it.header.clone());
        if number < record.env.number {
            // Foundry's cache on disk takes two forks for one if their blocks have the same values.
            let mark = record.transactions[stop.index as usize].hash;
            let header = Header {
                number,
                parent_hash: B256::ZERO,
                beneficiary: alloy_primitives::Address::from_word(mark),
                ..header
            };
            let mut fields = shapes::header(&header, record.parent_hash);
            fields["transactions"] = json!([]);
            fields["uncles"] = json!([]);
            return Ok(fields);
        }
        let mut fields = shapes::header(&header, record.hash);
        fields["transactions"] = held.transactions(stop.index as usize, with_transactions)?;
        fields["uncles"] = json!([]);
        Ok(fields)
    }
}

/// The header of a block of which only the values that the EVM sees are stored.
fn bare_header(block: &BlockRecord) -> Header {
    let env = &block.env;
    Header {
        parent_hash: block.parent_hash,
        beneficiary: env.coinbase,
        difficulty: env.difficulty,
        number: env.number,
        gas_limit: env.gas_limit,
        timestamp: env.timestamp,
        mix_hash: env.prev_randao.unwrap_or_default(),
        base_fee_per_gas: env.base_fee,
        excess_blob_gas: env.excess_blob_gas,
        blob_gas_used: env.excess_blob_gas.map(|_| 0),
        slot_number: env.slot_number,
        ..Header::default()
    }
}

impl Held {
    fn part(&self, part: Part) -> Own {
        let record = &*self.record;
        Ok(match part {
            Part::Header => shapes::header(&self.header()?.header, record.hash),
            Part::RawHeader => hex(alloy_rlp::encode(&self.header()?.header)),
            Part::RawBlock => hex(alloy_rlp::encode(self.whole()?)),
            Part::TransactionCount => json!(U64::from(self.own_record()?.transactions.len())),
            Part::Transaction(index) => {
                let signature = self.header()?.signatures.get(index);
                let signed = placed(record).nth(index).zip(signature);
                signed.map_or_default(|(placed, signature)| placed.transaction(*signature))
            }
            Part::Receipts => {
                let roots = self.state_roots();
                let receipt = |placed: Placed<'_>| placed.receipt(roots.get(placed.index));
                placed(self.own_record()?).map(receipt).collect()
            }
            Part::RawReceipts => {
                let receipts = encoded_receipts(self.own_record()?, self.state_roots());
                receipts
                    .ok_or_else(|| self.lack("the state roots in its receipts"))?
                    .into_iter()
                    .map(hex)
                    .collect()
            }
            Part::Block { with_transactions } => {
                let block = self.whole()?;
                let mut fields = shapes::header(&block.header, record.hash);
                fields["size"] = json!(U64::from(block.length()));
                fields["transactions"] = self.transactions(0, with_transactions)?;
                fields["uncles"] =
                    block.body.ommers.iter().map(|it| json!(it.hash_slow())).collect();
                if let Some(withdrawals) = &block.body.withdrawals {
                    fields["withdrawals"] = json!(withdrawals);
                }
                fields
            }
        })
    }

    fn receipt(&self, index: usize) -> Own {
        let placed = placed(self.own_record()?).nth(index);
        Ok(placed.map_or_default(|placed| placed.receipt(self.state_roots().get(index))))
    }

    /// The transactions from `first` on, or their hashes.
    fn transactions(&self, first: usize, is_whole: bool) -> Own {
        let listed = placed(&self.record).skip(first);
        if !is_whole {
            return Ok(listed.map(|placed| json!(placed.substate().hash)).collect());
        }
        let signed = listed.zip(self.header()?.signatures.iter().skip(first));
        Ok(signed.map(|(placed, signature)| placed.transaction(*signature)).collect())
    }

    fn header(&self) -> Result<&HeaderRecord, Fault> {
        self.header.as_ref().ok_or_else(|| self.lack("its header, which recording it again adds"))
    }

    fn own_record(&self) -> Result<&BlockRecord, Fault> {
        match self.record.is_from_peer() {
            true => Err(self.lack("its hash, and may lack transactions")),
            false => Ok(&self.record),
        }
    }

    fn state_roots(&self) -> &[B256] {
        self.header.as_ref().map_or(&[], |header| &header.state_roots)
    }

    fn lacks_roots(&self) -> bool {
        self.record.env.fork < Fork::Byzantium
            && self.state_roots().len() < self.record.transactions.len()
    }

    fn rebuilt(&self) -> Result<Block, Fault> {
        rebuild(&self.record, self.header()?.clone())
            .map_err(|error| fault(SERVER_ERROR, describe(&error)))
    }

    /// The same with its ommers.
    fn whole(&self) -> Result<Block, Fault> {
        if self.header()?.ommers.is_none() {
            return Err(self.lack("its ommers"));
        }
        self.rebuilt()
    }

    fn lack(&self, what: &str) -> Fault {
        unavailable(format_args!("block {} is recorded without {what}", self.record.env.number))
    }
}

fn hex(bytes: Vec<u8>) -> Value {
    json!(Bytes::from(bytes))
}
