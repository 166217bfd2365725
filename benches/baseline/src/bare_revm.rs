//! Stock revm. `substate-evm` has the same translations, but depending on it would bring the
//! product's choice of revm features into the baseline.

use crate::block::{BareEvm, Block, Prestate};
use alloy_primitives::{Address, B256, Bytes, U256};
use eyre::Result;
use revm::{
    Context, Database, ExecuteEvm, MainBuilder, MainContext,
    context::{BlockEnv, CfgEnv, TxEnv},
    context_interface::{
        block::BlobExcessGasAndPrice,
        either::Either,
        transaction::{Authorization, RecoveredAuthority, RecoveredAuthorization},
    },
    primitives::hardfork::SpecId,
    state::{AccountInfo, Bytecode},
};
use std::convert::Infallible;
use substate_model::{self as model, Account, Fork, Message};

pub struct Revm;

impl BareEvm for Revm {
    type Code = Bytecode;
    type Account = AccountInfo;
    type Message = TxEnv;

    fn code(bytes: Bytes) -> Bytecode {
        Bytecode::new_legacy(bytes)
    }

    fn delegation(bytes: Bytes) -> Option<Bytecode> {
        Bytecode::new_eip7702_raw(bytes).ok()
    }

    fn account(account: Account, code: Bytecode) -> AccountInfo {
        AccountInfo::new(account.balance, account.nonce, account.code_hash, code)
    }

    fn message(message: &Message) -> TxEnv {
        tx_env(message)
    }

    fn execute(block: &Block<Self>) -> Result<()> {
        let Some(first) = block.transactions.first() else { return Ok(()) };
        let mut evm = Context::mainnet()
            .with_db(&first.prestate)
            .with_cfg(cfg_env(&block.env))
            .with_block(block_env(&block.env))
            .build_mainnet();
        block.check_gas(|transaction| {
            evm.ctx.journaled_state.database = &transaction.prestate;
            Ok(evm.transact(transaction.message.clone())?.result.tx_gas_used())
        })
    }
}

impl Database for &Prestate<Revm> {
    type Error = Infallible;

    fn basic(&mut self, address: Address) -> Result<Option<AccountInfo>, Infallible> {
        Ok(self.accounts.get(&address).cloned())
    }

    fn code_by_hash(&mut self, _: B256) -> Result<Bytecode, Infallible> {
        unreachable!("every account comes with its code")
    }

    fn storage(&mut self, address: Address, key: U256) -> Result<U256, Infallible> {
        Ok(self.storage.get(&(address, key)).copied().unwrap_or_default())
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, Infallible> {
        Ok(self.block_hashes.get(&number).copied().unwrap_or_default())
    }
}

fn cfg_env(env: &model::BlockEnv) -> CfgEnv {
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

fn block_env(env: &model::BlockEnv) -> BlockEnv {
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

fn tx_env(message: &Message) -> TxEnv {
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
