//! The model's values as revm takes them. `substate-evm` does the same, but depending on it would
//! bring the product's choice of revm features into the baseline.

use revm::{
    context::{BlockEnv, CfgEnv, TxEnv},
    context_interface::{
        block::BlobExcessGasAndPrice,
        either::Either,
        transaction::{Authorization, RecoveredAuthority, RecoveredAuthorization},
    },
    primitives::{U256, hardfork::SpecId},
};
use substate_model::{self as model, Fork, Message};

pub fn cfg_env(env: &model::BlockEnv) -> CfgEnv {
    let spec = match env.fork {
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
    };
    CfgEnv::new_with_spec(spec).with_chain_id(env.chain_id)
}

pub fn block_env(env: &model::BlockEnv) -> BlockEnv {
    BlockEnv {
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

pub fn tx_env(message: &Message) -> TxEnv {
    // Authorities come recovered, so the baseline pays for no signature.
    let authorizations = message.authorizations.iter().map(|entry| {
        let &model::Authorization { chain_id, address, nonce, authority, .. } = entry;
        Either::Right(RecoveredAuthorization::new_unchecked(
            Authorization { chain_id, address, nonce },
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
