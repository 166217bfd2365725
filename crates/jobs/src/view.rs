use crate::JobError;
use alloy_primitives::B256;
use serde::Serialize;
use substate_archive::Archive;
use substate_model::{BlockEnv, Substate, TxKind, TxRef, Verification};
use substate_replayer::ReplayError;

/// One substate, with what it takes from its block.
#[derive(Clone, Debug, Serialize)]
pub struct TransactionView {
    /// Its block's number.
    pub block: u64,
    /// Its position there.
    pub index: u32,
    /// Its block's hash.
    pub block_hash: B256,
    /// What it does at its outermost level.
    pub kind: TxKind,
    /// How much the recording of its block proved.
    pub verification: Verification,
    /// Its block's values.
    pub env: BlockEnv,
    /// Its record.
    #[serde(flatten)]
    pub substate: Substate,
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
        })
    }
}
