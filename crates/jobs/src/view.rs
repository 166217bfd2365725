use crate::JobError;
use alloy_primitives::{Address, B256, U256};
use schemars::JsonSchema;
use serde::Serialize;
use substate_analysis::trace::Named;
use substate_archive::Archive;
use substate_model::{
    BlockEnv, BlockRange, BlockRecord, Status, Substate, SystemStep, TxKind, TxPosition, TxRef,
    Verification, schema,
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

    /// The first `limit` transactions from `first` on that an account has any part in, and where to
    /// go on from. No index leads to those, so one search reads only so many blocks.
    pub fn involving(
        archive: &Archive,
        account: Address,
        first: TxPosition,
        limit: usize,
    ) -> Result<(Vec<Self>, Option<TxPosition>), JobError> {
        const SEARCHED_TRANSACTIONS: usize = 50_000;
        let word = account.into_word();
        let is_involved = |tx: &Substate| {
            tx.message.from == account
                || tx.message.to == Some(account)
                || tx.output.write(account).is_some()
                || tx.output.logs.iter().any(|log| log.topics().contains(&word))
                || tx.reaches(&[account])
        };
        let mut entries = Vec::new();
        let mut searched = 0;
        let blocks = archive.ranges()?.intersection(&BlockRange::starting_at(first.block).into());
        for number in blocks.numbers() {
            if searched >= SEARCHED_TRANSACTIONS {
                return Ok((entries, Some(TxPosition { block: number, index: 0 })));
            }
            let block = archive.block(number)?;
            searched += block.transactions.len() + 1;
            entries.extend(Self::all(&block, is_involved).filter(|entry| entry.position >= first));
            if let Some(next) = entries.get(limit).map(|entry: &Self| entry.position) {
                entries.truncate(limit);
                return Ok((entries, Some(next)));
            }
        }
        Ok((entries, None))
    }

    fn all(block: &BlockRecord, wanted: impl Fn(&Substate) -> bool) -> impl Iterator<Item = Self> {
        let transactions = (0..).zip(&block.transactions).filter(move |(_, tx)| wanted(tx));
        transactions.map(|(index, tx)| Self::of(block.env.number, index, tx))
    }

    pub(crate) fn of(block: u64, index: u32, tx: &Substate) -> Self {
        Self {
            position: TxPosition { block, index },
            hash: tx.hash,
            kind: tx.kind(),
            from: tx.message.from,
            to: tx.message.to,
            value: tx.message.value,
            status: tx.output.status,
            gas_used: tx.output.gas_used,
        }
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
    /// The nearest earlier block that the archive holds.
    pub previous: Option<u64>,
    /// The nearest later one.
    pub next: Option<u64>,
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
        let held = archive.ranges()?;
        let previous = held.without(&BlockRange::starting_at(number).into()).last();
        let next = held.without(&BlockRange { first: 0, last: number }.into()).numbers().next();
        Ok(Some(Self {
            env,
            hash,
            parent_hash,
            verification,
            gas_used,
            transactions,
            system,
            previous,
            next,
        }))
    }
}
