//! Blocks, transactions, receipts and logs in geth's JSON.

use alloy_consensus::{Header, transaction::to_eip155_value};
use alloy_primitives::{B256, Log, Signature, U64, U128, logs_bloom};
use serde_json::{Value, json};
use substate_model::{BlockRecord, Message, Status, Substate};

/// A transaction in its block.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub(super) block: &'a BlockRecord,
    pub(super) index: usize,
    /// The gas and the number of logs of the transactions before it.
    earlier_gas: u64,
    earlier_logs: usize,
}

/// Each transaction of a block.
pub(super) fn placed(block: &BlockRecord) -> impl Iterator<Item = Placed<'_>> {
    let mut next = Placed { block, index: 0, earlier_gas: 0, earlier_logs: 0 };
    block.transactions.iter().map(move |substate| {
        let this = next;
        next.index += 1;
        next.earlier_gas = next.earlier_gas.saturating_add(substate.output.gas_used);
        next.earlier_logs += substate.output.logs.len();
        this
    })
}

pub(super) fn header(header: &Header, hash: B256) -> Value {
    let mut fields = json!(header);
    fields["hash"] = json!(hash);
    fields
}

impl<'a> Placed<'a> {
    pub(super) fn substate(self) -> &'a Substate {
        &self.block.transactions[self.index]
    }

    fn gas_price(self) -> U128 {
        self.substate().message.gas_price(self.block.env.base_fee.unwrap_or(0))
    }

    pub(super) fn transaction(self, signature: Signature) -> Value {
        let Substate { hash, message, .. } = self.substate();
        let parity = U64::from(signature.v());
        let mut fields = json!({
            "blockHash": self.block.hash,
            "blockNumber": U64::from(self.block.env.number),
            "blockTimestamp": U64::from(self.block.env.timestamp),
            "from": message.from,
            "gas": U64::from(message.gas_limit),
            "gasPrice": self.gas_price(),
            "hash": hash,
            "input": message.data,
            "nonce": U64::from(message.nonce),
            "to": message.to,
            "transactionIndex": U64::from(self.index),
            "value": message.value,
            "type": U64::from(message.tx_type),
            "v": parity,
            "r": signature.r(),
            "s": signature.s(),
        });
        if let Some(chain_id) = message.chain_id {
            fields["chainId"] = json!(U64::from(chain_id));
        }
        if message.tx_type == 0 {
            fields["v"] = json!(U128::from(to_eip155_value(signature.v(), message.chain_id)));
        } else {
            fields["yParity"] = json!(parity);
            add_typed_fields(&mut fields, message);
        }
        fields
    }

    /// Before Byzantium a receipt has the state root after its transaction in place of a status.
    pub(super) fn receipt(self, state_root: Option<&B256>) -> Value {
        let Substate { hash, message, output, .. } = self.substate();
        let created = message.to.is_none().then(|| message.from.create(message.nonce));
        let mut fields = json!({
            "blockHash": self.block.hash,
            "blockNumber": U64::from(self.block.env.number),
            "transactionHash": hash,
            "transactionIndex": U64::from(self.index),
            "from": message.from,
            "to": message.to,
            "gasUsed": U64::from(output.gas_used),
            "cumulativeGasUsed": U64::from(self.earlier_gas.saturating_add(output.gas_used)),
            "contractAddress": created,
            "logs": Vec::from_iter(self.logs(|_| true)),
            "logsBloom": logs_bloom(&output.logs),
            "type": U64::from(message.tx_type),
            "effectiveGasPrice": self.gas_price(),
        });
        match state_root {
            Some(root) => fields["root"] = json!(root),
            None => fields["status"] = json!(U64::from(output.status == Status::Success)),
        }
        if !message.blob_hashes.is_empty() {
            fields["blobGasUsed"] = json!(U64::from(message.blob_gas()));
            fields["blobGasPrice"] = json!(self.block.env.blob_base_fee);
        }
        fields
    }

    pub(super) fn logs(self, is_wanted: impl Fn(&Log) -> bool) -> impl Iterator<Item = Value> {
        let numbered = self.substate().output.logs.iter().zip(self.earlier_logs..);
        numbered.filter(move |(log, _)| is_wanted(log)).map(move |(log, log_index)| {
            json!({
                "address": log.address,
                "topics": log.topics(),
                "data": log.data.data,
                "blockNumber": U64::from(self.block.env.number),
                "transactionHash": self.substate().hash,
                "transactionIndex": U64::from(self.index),
                "blockHash": self.block.hash,
                "blockTimestamp": U64::from(self.block.env.timestamp),
                "logIndex": U64::from(log_index),
                "removed": false,
            })
        })
    }
}

fn add_typed_fields(fields: &mut Value, message: &Message) {
    fields["accessList"] = json!(message.access_list);
    if let Some(tip) = message.max_priority_fee_per_gas {
        fields["maxFeePerGas"] = json!(message.max_fee_per_gas);
        fields["maxPriorityFeePerGas"] = json!(tip);
    }
    if !message.blob_hashes.is_empty() {
        fields["maxFeePerBlobGas"] = json!(message.max_fee_per_blob_gas);
        fields["blobVersionedHashes"] = json!(message.blob_hashes);
    }
    if !message.authorizations.is_empty() {
        let entries = message.authorizations.iter().map(|entry| {
            json!({
                "chainId": entry.chain_id,
                "address": entry.address,
                "nonce": U64::from(entry.nonce),
                "yParity": U64::from(entry.y_parity),
                "r": entry.r,
                "s": entry.s,
            })
        });
        fields["authorizationList"] = entries.collect();
    }
}
