use crate::JobError;
use alloy_primitives::{Address, B256, U256};
use schemars::JsonSchema;
use serde::Serialize;
use substate_analysis::trace::Named;
use substate_archive::Archive;
use substate_model::{
    BlockEnv, BlockRecord, Status, Substate, SystemStep, TxKind, TxPosition, TxRef, Verification,
    schema,
};
use substate_replayer::ReplayError;

/// One substate, with what it takes from its block.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TransactionView {
    /// The block's number.
    pub block: u64,
    /// The transaction's position in its block.
    pub index: u32,
    /// The block's hash.
    #[schemars(with = "schema::HashText")]
    pub block_hash: B256,
    /// What it does at its outermost level.
    pub kind: TxKind,
    /// How much the recording of its block proved.
    pub verification: Verification,
    /// The block's values.
    pub env: BlockEnv,
    /// The transaction's record.
    #[serde(flatten)]
    pub substate: Substate,
    /// The transaction's calls, events and state by name, where names were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named: Option<Named>,
}

impl TransactionView {
    /// Looks a transaction up.
    pub fn of(archive: &Archive, tx: TxRef) -> Result<Self, JobError> {
        let (mut block, position) = archive.find(tx)?.ok_or(ReplayError::UnknownTransaction(tx))?;
        let substate = block.transactions.swap_remove(position.index as usize);
        Ok(Self {
            block: position.block,
            index: position.index,
            block_hash: block.hash,
            kind: substate.kind(),
            verification: block.verification,
            env: block.env,
            substate,
            named: None,
        })
    }
}

/// A transaction in a list.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TransactionEntry {
    /// Where it stands.
    #[serde(flatten)]
    pub position: TxPosition,
    /// The transaction's hash.
    #[schemars(with = "schema::HashText")]
    pub hash: B256,
    /// What it does at its outermost level.
    pub kind: TxKind,
    /// The sender.
    #[schemars(with = "schema::AddressText")]
    pub from: Address,
    /// The recipient, unless it creates a contract.
    #[schemars(with = "Option<schema::AddressText>")]
    pub to: Option<Address>,
    /// Wei sent.
    #[schemars(with = "schema::Quantity")]
    pub value: U256,
    /// How it ended.
    pub status: Status,
    /// The gas that it used.
    pub gas_used: u64,
}

impl TransactionEntry {
    /// The first `limit` transactions from `first` on that reach a contract, at any depth.
    pub fn reaching(
        archive: &Archive,
        contract: Address,
        first: TxPosition,
        limit: usize,
    ) -> Result<Vec<Self>, JobError> {
        let mut entries = Vec::new();
        for number in archive.blocks_near_contract(contract, first.block) {
            let block = archive.block(number?)?;
            let reaches = |substate: &Substate| substate.reaches(&[contract]);
            entries.extend(Self::all(&block, reaches).filter(|entry| entry.position >= first));
            if entries.len() >= limit {
                break;
            }
        }
        entries.truncate(limit);
        Ok(entries)
    }

    fn all(block: &BlockRecord, wanted: impl Fn(&Substate) -> bool) -> impl Iterator<Item = Self> {
        (0..).zip(&block.transactions).filter(move |(_, tx)| wanted(tx)).map(|(index, tx)| Self {
            position: TxPosition { block: block.env.number, index },
            hash: tx.hash,
            kind: tx.kind(),
            from: tx.message.from,
            to: tx.message.to,
            value: tx.message.value,
            status: tx.output.status,
            gas_used: tx.output.gas_used,
        })
    }
}

/// One block, with its transactions in brief.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BlockView {
    /// The block's values.
    #[serde(flatten)]
    pub env: BlockEnv,
    /// The block's hash.
    #[schemars(with = "schema::HashText")]
    pub hash: B256,
    /// The hash of the block's parent.
    #[schemars(with = "schema::HashText")]
    pub parent_hash: B256,
    /// How much its recording proved.
    pub verification: Verification,
    /// The gas that its transactions used.
    pub gas_used: u64,
    /// In block order.
    pub transactions: Vec<TransactionEntry>,
    /// Changes outside transactions.
    pub system: Vec<SystemStep>,
}

impl BlockView {
    /// Looks a block up; `None` if it is not held.
    pub fn of(archive: &Archive, number: u64) -> Result<Option<Self>, JobError> {
        if archive.summary(number)?.is_none() {
            return Ok(None);
        }
        let block = archive.block(number)?;
        let gas_used = block.gas_used();
        let transactions = TransactionEntry::all(&block, |_| true).collect();
        let BlockRecord { env, hash, parent_hash, verification, system, .. } = block;
        Ok(Some(Self { env, hash, parent_hash, verification, gas_used, transactions, system }))
    }
}
