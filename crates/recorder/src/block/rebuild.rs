//! From what an archive keeps of a block back to the block as the network encodes it.

use crate::{Block, BlockFault, Transaction};
use alloy_consensus::{
    BlockBody, EthereumTypedTransaction, TxEip1559, TxEip2930, TxEip4844, TxEip7702, TxLegacy,
    TxType,
};
use alloy_eips::eip7702::{Authorization, SignedAuthorization};
use alloy_primitives::Signature;
use substate_model::{BlockRecord, HeaderRecord, Message};

/// Nothing is checked: a message that its type cannot express gives some other transaction.
pub(crate) fn rebuild(record: &BlockRecord, stored: HeaderRecord) -> Result<Block, BlockFault> {
    let HeaderRecord { header, signatures, ommers, withdrawals } = stored;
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
    let tx_type = TxType::try_from(message.tx_type)
        .map_err(|_| BlockFault::Rule(format!("no transaction has type {}", message.tx_type)))?;
    let &Message { nonce, gas_limit, value, .. } = message;
    let input = message.data.clone();
    let chain_id = message.chain_id.unwrap_or_default();
    let access_list = message.access_list.clone().into();
    let max_fee_per_gas = message.max_fee_per_gas.to();
    let max_priority_fee_per_gas = message.max_priority_fee_per_gas.unwrap_or_default().to();

    let unsigned: EthereumTypedTransaction<TxEip4844> = match tx_type {
        TxType::Legacy => TxLegacy {
            chain_id: message.chain_id,
            nonce,
            gas_price: max_fee_per_gas,
            gas_limit,
            to: message.to.into(),
            value,
            input,
        }
        .into(),
        TxType::Eip2930 => TxEip2930 {
            chain_id,
            nonce,
            gas_price: max_fee_per_gas,
            gas_limit,
            to: message.to.into(),
            value,
            access_list,
            input,
        }
        .into(),
        TxType::Eip1559 => TxEip1559 {
            chain_id,
            nonce,
            gas_limit,
            max_fee_per_gas,
            max_priority_fee_per_gas,
            to: message.to.into(),
            value,
            access_list,
            input,
        }
        .into(),
        TxType::Eip4844 => TxEip4844 {
            chain_id,
            nonce,
            gas_limit,
            max_fee_per_gas,
            max_priority_fee_per_gas,
            to: message.to.unwrap_or_default(),
            value,
            access_list,
            blob_versioned_hashes: message.blob_hashes.clone(),
            max_fee_per_blob_gas: message.max_fee_per_blob_gas.to(),
            input,
        }
        .into(),
        TxType::Eip7702 => TxEip7702 {
            chain_id,
            nonce,
            gas_limit,
            max_fee_per_gas,
            max_priority_fee_per_gas,
            to: message.to.unwrap_or_default(),
            value,
            access_list,
            authorization_list: message.authorizations.iter().map(signed_authorization).collect(),
            input,
        }
        .into(),
    };
    Ok(unsigned.into_envelope(signature))
}

fn signed_authorization(entry: &substate_model::Authorization) -> SignedAuthorization {
    let &substate_model::Authorization { chain_id, address, nonce, y_parity, r, s, .. } = entry;
    SignedAuthorization::new_unchecked(Authorization { chain_id, address, nonce }, y_parity, r, s)
}
