//! From what an archive keeps of a block back to the block as the network encodes it.

use crate::{Block, BlockFault, Transaction};
use alloy_consensus::BlockBody;
use alloy_primitives::Signature;
use substate_evm::unsigned_transaction;
use substate_model::{BlockRecord, HeaderRecord, Message};

/// A recorded block as the network encodes it.
///
/// Nothing is checked: a message that its type cannot express gives some other transaction.
pub fn rebuild(record: &BlockRecord, stored: HeaderRecord) -> Result<Block, BlockFault> {
    let HeaderRecord { header, signatures, ommers, withdrawals, .. } = stored;
    let transactions = record.transactions.iter().zip(signatures);
    let body = BlockBody {
        transactions: transactions
            .map(|(substate, signature)| sign(&substate.message, signature))
            .collect::<Result<_, _>>()?,
        ommers: ommers.unwrap_or_default(),
        withdrawals: (header.withdrawals_root.is_some() || !withdrawals.is_empty())
            .then(|| withdrawals.into()),
    };
    Ok(Block::new(header, body))
}

fn sign(message: &Message, signature: Signature) -> Result<Transaction, BlockFault> {
    let unknown_type = || BlockFault::Rule(format!("no transaction has type {}", message.tx_type));
    Ok(unsigned_transaction(message).ok_or_else(unknown_type)?.into_envelope(signature))
}
