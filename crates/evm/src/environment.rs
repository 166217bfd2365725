//! Translation between the model's messages and blocks and revm's.

use alloy_eips::eip7702::{self, RecoveredAuthority, RecoveredAuthorization};
use alloy_primitives::{U128, U256};
use revm::{
    context::TxEnv,
    context_interface::{block::BlobExcessGasAndPrice, either::Either},
    primitives::hardfork::SpecId,
};
use substate_model::{Authorization, BlockEnv, Fork, Message};

/// revm's name for a fork.
pub const fn spec_id(fork: Fork) -> SpecId {
    match fork {
        Fork::Frontier => SpecId::FRONTIER,
        Fork::Homestead => SpecId::HOMESTEAD,
        Fork::TangerineWhistle => SpecId::TANGERINE,
        Fork::SpuriousDragon => SpecId::SPURIOUS_DRAGON,
        Fork::Byzantium => SpecId::BYZANTIUM,
        Fork::Petersburg => SpecId::PETERSBURG,
        Fork::Istanbul => SpecId::ISTANBUL,
        Fork::Berlin => SpecId::BERLIN,
        Fork::London => SpecId::LONDON,
        Fork::Paris => SpecId::MERGE,
        Fork::Shanghai => SpecId::SHANGHAI,
        Fork::Cancun => SpecId::CANCUN,
        Fork::Prague => SpecId::PRAGUE,
        Fork::Osaka => SpecId::OSAKA,
        Fork::Amsterdam => SpecId::AMSTERDAM,
    }
}

/// A block as revm takes it.
pub fn block_env(env: &BlockEnv) -> revm::context::BlockEnv {
    revm::context::BlockEnv {
        number: U256::from(env.number),
        beneficiary: env.coinbase,
        timestamp: U256::from(env.timestamp),
        gas_limit: env.gas_limit,
        basefee: env.base_fee.unwrap_or_default(),
        difficulty: env.difficulty,
        prevrandao: env.prev_randao,
        blob_excess_gas_and_price: env.blob_base_fee.map(|price| BlobExcessGasAndPrice {
            excess_blob_gas: env.excess_blob_gas.unwrap_or_default(),
            blob_gasprice: price.to(),
        }),
        slot_num: env.slot_number.unwrap_or_default(),
    }
}

/// A message as revm takes it.
pub fn tx_env(message: &Message) -> TxEnv {
    let authorizations = message.authorizations.iter().map(|entry| {
        let &Authorization { chain_id, address, nonce, authority, .. } = entry;
        Either::Right(RecoveredAuthorization::new_unchecked(
            eip7702::Authorization { chain_id, address, nonce },
            authority.map_or(RecoveredAuthority::Invalid, RecoveredAuthority::Valid),
        ))
    });
    TxEnv {
        tx_type: message.tx_type,
        caller: message.from,
        gas_limit: message.gas_limit,
        gas_price: message.max_fee_per_gas.to(),
        kind: message.to.into(),
        value: message.value,
        data: message.data.clone(),
        nonce: message.nonce,
        chain_id: message.chain_id,
        access_list: message.access_list.clone().into(),
        gas_priority_fee: message.max_priority_fee_per_gas.map(|tip| tip.to()),
        blob_hashes: message.blob_hashes.clone(),
        max_fee_per_blob_gas: message.max_fee_per_blob_gas.to(),
        authorization_list: authorizations.collect(),
    }
}

/// The message of a revm transaction. An authorization that comes recovered has no signature left.
pub fn message_of(tx: &TxEnv) -> Message {
    let authorizations = tx.authorization_list.iter().map(|entry| match entry {
        Either::Left(signed) => authorization_of(signed),
        Either::Right(recovered) => Authorization {
            chain_id: recovered.chain_id,
            address: recovered.address,
            nonce: recovered.nonce,
            authority: recovered.authority(),
            ..Authorization::default()
        },
    });
    Message {
        tx_type: tx.tx_type,
        chain_id: tx.chain_id,
        from: tx.caller,
        to: tx.kind.into_to(),
        nonce: tx.nonce,
        value: tx.value,
        data: tx.data.clone(),
        gas_limit: tx.gas_limit,
        max_fee_per_gas: U128::from(tx.gas_price),
        max_priority_fee_per_gas: tx.gas_priority_fee.map(U128::from),
        access_list: tx.access_list.0.clone(),
        blob_hashes: tx.blob_hashes.clone(),
        max_fee_per_blob_gas: U128::from(tx.max_fee_per_blob_gas),
        authorizations: authorizations.collect(),
    }
}

/// A signed authorization, with the account that has signed it.
pub fn authorization_of(signed: &eip7702::SignedAuthorization) -> Authorization {
    // alloy's own method takes a pure-Rust curve, which is much slower than libsecp256k1.
    let authority = signed.signature().ok().and_then(|signature| {
        alloy_consensus::crypto::secp256k1::recover_signer(&signature, signed.signature_hash()).ok()
    });
    Authorization {
        chain_id: signed.chain_id,
        address: signed.address,
        nonce: signed.nonce,
        authority,
        y_parity: signed.y_parity(),
        r: signed.r(),
        s: signed.s(),
    }
}
