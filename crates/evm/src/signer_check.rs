//! EIP-8151: ECRECOVER gives an account that has code only if that has vouched for the signature.

use crate::machine::EvmContext;
use alloy_primitives::{Address, Bytes, keccak256};
use revm::{
    context::{Cfg, JournalTr},
    context_interface::{context::ContextError, journaled_state::JournalLoadError},
    interpreter::{CallInputs, InstructionResult, InterpreterResult},
    precompile::utilities::right_pad,
};

const VOUCH_DOMAIN: &str = "EIP-8151 vouch";

/// Charges for a look at the signer that the precompile has `recovered`, and may take it back.
pub(crate) fn check_signer(
    context: &mut EvmContext<'_>,
    call: &CallInputs,
    recovered: &mut InterpreterResult,
) {
    let Ok(word) = recovered.output[..].try_into() else { return };
    let signer = Address::from_word(word);
    let signature = right_pad::<128>(&call.input.as_bytes(context)).into_owned();
    let prices = context.cfg.gas_params();
    // One access is to the account, and one to its code.
    let warm_cost = 2 * prices.warm_storage_read_cost();
    let cold_cost = warm_cost + prices.cold_account_additional_cost();
    let gas = recovered.gas.remaining();
    let journal = &mut context.journaled_state;
    // An account that is not paid for must not be read.
    let loaded = match gas < warm_cost {
        true => Err(JournalLoadError::ColdLoadSkipped),
        false => journal.load_account_info_skip_cold_load(signer, true, gas < cold_cost),
    };
    match loaded {
        Ok(account) => {
            let cost = if account.is_cold { cold_cost } else { warm_cost };
            recovered.gas.set_remaining(gas - cost);
            let is_contract =
                account.code.as_ref().is_some_and(|code| !code.is_empty() && !code.is_eip7702());
            let slot = keccak256([&keccak256(VOUCH_DOMAIN)[..], &signature].concat());
            if is_contract && journal.tload(signer, slot.into()).is_zero() {
                recovered.output = Bytes::new();
            }
        }
        Err(error) => {
            if let JournalLoadError::DBError(error) = error {
                context.error = Err(ContextError::Db(error));
            }
            recovered.result = InstructionResult::PrecompileOOG;
            recovered.gas.spend_all();
            recovered.output = Bytes::new();
        }
    }
}
