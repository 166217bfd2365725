//! One transaction, with all that its page shows.

use crate::{JobError, TransactionEntry, Workspace, source::ChainNode};
use alloy_primitives::{Bytes, U256};
use schemars::JsonSchema;
use serde::Serialize;
use substate_analysis::inspection::Inspection;
use substate_evm::Executor;
use substate_model::{Fork, TxRef, Verification, schema};
use substate_symbols::Names;

/// A transaction, and what it did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct InspectionView {
    /// The transaction in brief.
    #[serde(flatten)]
    pub entry: TransactionEntry,
    /// How many transactions its block has.
    pub block_transactions: usize,
    /// The time of its block, in Unix seconds.
    pub timestamp: u64,
    /// The rules that it ran under.
    pub fork: Fork,
    /// How much the recording of its block proved.
    pub verification: Verification,
    /// The sender's nonce.
    pub nonce: u64,
    /// The most gas that it could use.
    pub gas_limit: u64,
    /// The wei that it paid for gas and blobs.
    #[schemars(with = "schema::Quantity")]
    pub fee: U256,
    /// Its whole call data.
    #[schemars(with = "schema::HexData")]
    pub data: Bytes,
    /// What running it again shows.
    #[serde(flatten)]
    pub inspection: Inspection,
}

impl Workspace {
    /// Runs a transaction on the calling thread, with these names and those of common standards.
    pub fn inspect(&self, tx: TxRef, names: &Names) -> Result<InspectionView, JobError> {
        let archive = self.archive()?;
        self.with_transaction(tx, |subject| {
            let history = ChainNode::history(self, archive.ranges()?, None)?;
            let rules = archive.chain()?.expect("an archive with a block has a chain").rules;
            let symbols = names.symbols().with_standards();
            let inspection = Executor::with_local(|executor| {
                Inspection::of(subject, &symbols, &history, &rules, executor)
            });
            let env = subject.env;
            let message = &subject.substate.message;
            let gas_price = U256::from(message.gas_price(env.base_fee.unwrap_or(0)));
            let blob_price = U256::from(env.blob_base_fee.unwrap_or_default());
            Ok(InspectionView {
                entry: TransactionEntry::of(env.number, subject.index, subject.substate),
                block_transactions: subject.block.transactions.len(),
                timestamp: env.timestamp,
                fork: env.fork,
                verification: subject.block.verification,
                nonce: message.nonce,
                gas_limit: message.gas_limit,
                fee: gas_price * U256::from(subject.substate.output.gas_used)
                    + blob_price * U256::from(message.blob_gas()),
                data: message.data.clone(),
                inspection: inspection.map_err(|source| subject.failure(source))?,
            })
        })
    }
}
