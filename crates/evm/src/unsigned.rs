//! From a message back to the transaction that was signed.

use alloy_consensus::{
    EthereumTypedTransaction, TxEip1559, TxEip2930, TxEip4844, TxEip7702, TxLegacy, TxType,
};
use alloy_eips::eip7702::{Authorization, SignedAuthorization};
use substate_model::Message;

/// `None` for an unknown type. A message that its type cannot express gives some other transaction.
pub fn unsigned_transaction(message: &Message) -> Option<EthereumTypedTransaction<TxEip4844>> {
    let &Message { nonce, gas_limit, value, .. } = message;
    let input = message.data.clone();
    let chain_id = message.chain_id.unwrap_or_default();
    let access_list = message.access_list.clone().into();
    let max_fee_per_gas = message.max_fee_per_gas.to();
    let max_priority_fee_per_gas = message.max_priority_fee_per_gas.unwrap_or_default().to();

    Some(match TxType::try_from(message.tx_type).ok()? {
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
    })
}

fn signed_authorization(entry: &substate_model::Authorization) -> SignedAuthorization {
    let &substate_model::Authorization { chain_id, address, nonce, y_parity, r, s, .. } = entry;
    SignedAuthorization::new_unchecked(Authorization { chain_id, address, nonce }, y_parity, r, s)
}
