//! geth's overrides of the state and of the block.

use super::CallError;
use crate::trace::is_precompile;
use alloy_primitives::{Address, B256, Bytes, U64, U128, U256};
use serde::{Deserialize, de::IgnoredAny};
use std::collections::BTreeMap;
use substate_evm::Overlay;
use substate_model::{AccountOverride, BlockEnv, ChainRules, Fork, Overrides, Schedule};

/// What a call replaces, by the names in the options of `debug_traceCall`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct CallOverrides {
    /// Accounts.
    #[serde(rename = "stateOverrides")]
    pub state: Option<StateOverrides>,
    /// Values of the block.
    #[serde(rename = "blockOverrides")]
    pub block: Option<BlockOverrides>,
}

/// What is replaced at each address.
#[derive(Debug, Default, Deserialize)]
pub struct StateOverrides(BTreeMap<Address, Replacement>);

/// Unlike geth, it refuses an unknown key: a misspelt override would go unnoticed.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Replacement {
    balance: Option<U256>,
    nonce: Option<U64>,
    code: Option<Bytes>,
    state: Option<BTreeMap<U256, U256>>,
    state_diff: Option<BTreeMap<U256, U256>>,
    move_precompile_to_address: Option<Address>,
}

impl StateOverrides {
    /// The changes of state. What happens to precompiles goes into `schedule`.
    pub(super) fn apply(
        self,
        fork: Fork,
        schedule: &mut Schedule,
    ) -> Result<Overlay<()>, CallError> {
        let mut accounts = BTreeMap::new();
        for (&address, replacement) in &self.0 {
            if is_precompile(address, fork) {
                schedule.moved_precompiles.insert(address, None);
            }
            if let Some(target) = replacement.move_precompile_to_address {
                if !is_precompile(address, fork) {
                    return Err(CallError::Invalid(format!(
                        "account {address} is not a precompile"
                    )));
                }
                if self.0.contains_key(&target) {
                    return Err(CallError::Invalid(format!(
                        "account {target} is already overridden"
                    )));
                }
                schedule.moved_precompiles.insert(target, Some(address));
            }
        }
        for (address, Replacement { balance, nonce, code, state, state_diff, .. }) in self.0 {
            if state.is_some() && state_diff.is_some() {
                let problem = format!("account {address} has both 'state' and 'stateDiff'");
                return Err(CallError::Overrides(problem));
            }
            let account = AccountOverride { balance, nonce, code, state, state_diff };
            if account != AccountOverride::default() {
                accounts.insert(address, account);
            }
        }
        let mut overlay = Overlay::new(());
        overlay.replace(&Overrides(accounts));
        Ok(overlay)
    }
}

/// What is replaced in the block. The aliases are the names that Foundry and older geth have.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct BlockOverrides {
    #[serde(alias = "blockNumber")]
    number: Option<U64>,
    difficulty: Option<U256>,
    #[serde(alias = "timestamp")]
    time: Option<U64>,
    gas_limit: Option<U64>,
    #[serde(alias = "coinbase")]
    fee_recipient: Option<Address>,
    #[serde(alias = "random")]
    prev_randao: Option<B256>,
    #[serde(alias = "baseFee")]
    base_fee_per_gas: Option<U64>,
    blob_base_fee: Option<U128>,
    beacon_root: Option<IgnoredAny>,
    withdrawals: Option<IgnoredAny>,
}

impl BlockOverrides {
    pub(super) fn apply(self, env: &mut BlockEnv, rules: &ChainRules) -> Result<(), CallError> {
        for (name, value) in [("beaconRoot", self.beacon_root), ("withdrawals", self.withdrawals)] {
            if value.is_some() {
                let problem =
                    format!("block override \"{name}\" is not supported for this RPC method");
                return Err(CallError::Overrides(problem));
            }
        }
        env.number = self.number.map_or(env.number, |number| number.to());
        env.timestamp = self.time.map_or(env.timestamp, |time| time.to());
        if self.number.is_some() || self.time.is_some() || self.prev_randao.is_some() {
            let is_proof_of_stake = env.prev_randao.or(self.prev_randao).is_some();
            *env = env.under(rules.fork_at(env.number, env.timestamp, is_proof_of_stake));
        }
        env.gas_limit = self.gas_limit.map_or(env.gas_limit, |gas| gas.to());
        env.coinbase = self.fee_recipient.unwrap_or(env.coinbase);
        if env.fork >= Fork::Paris {
            env.prev_randao = self.prev_randao.or(env.prev_randao);
        } else {
            env.difficulty = self.difficulty.unwrap_or(env.difficulty);
        }
        env.base_fee = env.base_fee.map(|own| self.base_fee_per_gas.map_or(own, |fee| fee.to()));
        env.blob_base_fee = env.blob_base_fee.map(|own| self.blob_base_fee.unwrap_or(own));
        Ok(())
    }
}
