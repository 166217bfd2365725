//! Stock evm2, with its default features.

use crate::block::{BareEvm, Block, Prestate};
use alloy_consensus::{
    TxEip1559, TxEip2930, TxEip4844, TxEip7702, TxLegacy, transaction::Recovered,
};
use alloy_eips::eip7702::{Authorization, SignedAuthorization};
use alloy_primitives::{Address, B256, Bytes, U256};
use evm2::{
    AccountInfo, BaseEvmTypes, Evm, ExecutionConfig, Precompiles, SpecId, Version,
    bytecode::Bytecode,
    env::BlockEnv,
    ethereum::{LazyTxEip7702, TxEnvelope, ethereum_tx_registry},
    evm::{Database, Db},
};
use eyre::{Result, eyre};
use std::{cell::Cell, convert::Infallible};
use substate_model::{self as model, Account, Fork, Message};

pub struct Evm2;

impl BareEvm for Evm2 {
    type Code = Bytecode;
    type Account = AccountInfo;
    type Message = Recovered<TxEnvelope>;

    fn code(bytes: Bytes) -> Bytecode {
        Bytecode::new_legacy(bytes)
    }

    fn delegation(bytes: Bytes) -> Option<Bytecode> {
        Bytecode::new_eip7702_raw(bytes).ok()
    }

    fn account(account: Account, code: Bytecode) -> AccountInfo {
        AccountInfo::new(account.balance, account.nonce, account.code_hash, Some(code))
    }

    fn message(message: &Message) -> Recovered<TxEnvelope> {
        Recovered::new_unchecked(envelope(message), message.from)
    }

    fn execute(block: &Block<Self>) -> Result<()> {
        let Some(first) = block.transactions.first() else { return Ok(()) };
        let prestate = Cell::new(&first.prestate);
        let spec = spec_id(block.env.fork);
        let mut version = Version::new(spec);
        version.chain_id = block.env.chain_id;
        let mut evm = Evm::<BaseEvmTypes>::new_with_execution_config(
            ExecutionConfig::for_spec_and_version(spec, version),
            spec,
            block_env(&block.env),
            ethereum_tx_registry(spec),
            Db::new(Current(&prestate)),
            Precompiles::base(spec),
        );
        block.check_gas(|transaction| {
            prestate.set(&transaction.prestate);
            let result = evm.call_tx(&transaction.message).map_err(|error| eyre!("{error}"))?;
            let overlay = &mut evm.overlay_db_mut().cache;
            overlay.accounts.clear();
            overlay.storage.clear();
            Ok(result.tx_gas_used())
        })
    }
}

/// The prestate of the transaction that is running. evm2 owns its database, so it is swapped here.
struct Current<'a, 'block>(&'a Cell<&'block Prestate<Evm2>>);

impl Database for Current<'_, '_> {
    type Error = Infallible;

    fn get_account(&mut self, address: &Address) -> Result<Option<AccountInfo>, Infallible> {
        Ok(self.0.get().accounts.get(address).cloned())
    }

    fn get_code_by_hash(&mut self, _: &B256) -> Result<Bytecode, Infallible> {
        unreachable!("every account comes with its code")
    }

    fn get_storage(&mut self, address: &Address, key: &U256) -> Result<U256, Infallible> {
        Ok(self.0.get().storage.get(&(*address, *key)).copied().unwrap_or_default())
    }

    fn get_block_hash(&mut self, number: &U256) -> Result<B256, Infallible> {
        Ok(self.0.get().block_hashes.get(&number.saturating_to()).copied().unwrap_or_default())
    }
}

fn spec_id(fork: Fork) -> SpecId {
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

fn block_env(env: &model::BlockEnv) -> BlockEnv {
    BlockEnv::<BaseEvmTypes> {
        number: U256::from(env.number),
        beneficiary: env.coinbase,
        timestamp: U256::from(env.timestamp),
        gas_limit: U256::from(env.gas_limit),
        basefee: U256::from(env.base_fee.unwrap_or_default()),
        difficulty: env.difficulty,
        prevrandao: env.prev_randao.unwrap_or_default().into(),
        blob_basefee: U256::from(env.blob_base_fee.unwrap_or_default()),
        slot_num: U256::from(env.slot_number.unwrap_or_default()),
        ..Default::default()
    }
}

fn envelope(message: &Message) -> TxEnvelope {
    let Message { nonce, gas_limit, value, .. } = *message;
    let chain_id = message.chain_id.unwrap_or_default();
    let to = message.to;
    let input = message.data.clone();
    let access_list = message.access_list.clone().into();
    let max_fee_per_gas = message.max_fee_per_gas.to();
    let max_priority_fee_per_gas = message.max_priority_fee_per_gas.unwrap_or_default().to();
    match message.tx_type {
        0 => TxEnvelope::Legacy(TxLegacy {
            chain_id: message.chain_id,
            nonce,
            gas_price: max_fee_per_gas,
            gas_limit,
            to: to.into(),
            value,
            input,
        }),
        1 => TxEnvelope::Eip2930(TxEip2930 {
            chain_id,
            nonce,
            gas_price: max_fee_per_gas,
            gas_limit,
            to: to.into(),
            value,
            access_list,
            input,
        }),
        2 => TxEnvelope::Eip1559(TxEip1559 {
            chain_id,
            nonce,
            gas_limit,
            max_fee_per_gas,
            max_priority_fee_per_gas,
            to: to.into(),
            value,
            access_list,
            input,
        }),
        3 => {
            let transaction = TxEip4844 {
                chain_id,
                nonce,
                gas_limit,
                max_fee_per_gas,
                max_priority_fee_per_gas,
                to: to.unwrap_or_default(),
                value,
                access_list,
                blob_versioned_hashes: message.blob_hashes.clone(),
                max_fee_per_blob_gas: message.max_fee_per_blob_gas.to(),
                input,
            };
            TxEnvelope::Eip4844(transaction.into())
        }
        _ => {
            let authorization_list = message.authorizations.iter().map(signed).collect();
            let transaction = TxEip7702 {
                chain_id,
                nonce,
                gas_limit,
                max_fee_per_gas,
                max_priority_fee_per_gas,
                to: to.unwrap_or_default(),
                value,
                access_list,
                authorization_list,
                input,
            };
            // Authorities come recovered, so the baseline pays for no signature.
            let authorities = message.authorizations.iter().map(|entry| entry.authority).collect();
            LazyTxEip7702::from_cached_recovered_authorizations(transaction, authorities).into()
        }
    }
}

fn signed(entry: &model::Authorization) -> SignedAuthorization {
    let model::Authorization { chain_id, address, nonce, y_parity, r, s, .. } = *entry;
    SignedAuthorization::new_unchecked(Authorization { chain_id, address, nonce }, y_parity, r, s)
}
