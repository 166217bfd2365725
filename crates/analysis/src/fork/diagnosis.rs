//! Where a transaction newly fails, and why.

use super::{
    Impact,
    tree::{Frame, Tree, Twins},
    trial::Trial,
};
use crate::opcode_name;
use alloy_primitives::{Address, Selector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::StateError;
use substate_model::{STIPEND, schema};

/// Where and why a transaction newly fails.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Site {
    /// The reason for the failure.
    pub cause: Cause,
    /// The contract whose code runs in the innermost call that newly fails.
    #[schemars(with = "schema::AddressText")]
    pub contract: Address,
    /// The function called there.
    #[schemars(with = "Option<schema::HexData>")]
    pub selector: Option<Selector>,
    /// The instruction at which that call ends; absent where no code runs.
    pub pc: Option<u32>,
    /// The instruction's opcode.
    pub opcode: Option<String>,
    /// The fixed amount of gas that starves the call.
    pub fixed_gas: Option<u64>,
}

/// Why a transaction newly fails. Those that no gas limit cures come first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// A call with only the 2,300-gas stipend runs out of it.
    Stipend,
    /// A call runs out of another fixed amount, or a contract measures its gas and reverts.
    FixedGas,
    /// Gas runs out even with the highest limit tried.
    GasCap,
    /// A call fails with gas left, even at the highest limit tried.
    Behaviour,
    /// No block could include the transaction, whatever its limit.
    Invalid,
    /// A higher gas limit cures it.
    GasLimit,
    /// Only a limit above 2^24 cures it, whose excess pays for new state in any call (EIP-8037).
    Reservoir,
    /// The transaction's limit is over the cap, and a lower one cures it.
    OverCap,
    /// Another limit lets every call succeed again, but not with the old effects.
    OtherEffects,
    /// With more gas, the transaction reads state that is not known.
    Unknown,
}

impl Cause {
    /// The impact of the transactions that have it.
    pub const fn impact(self) -> Impact {
        match self {
            Self::Stipend | Self::FixedGas | Self::GasCap | Self::Behaviour | Self::Invalid => {
                Impact::Broken
            }
            Self::GasLimit | Self::Reservoir | Self::OverCap => Impact::Fixable,
            Self::OtherEffects => Impact::EffectsChanged,
            Self::Unknown => Impact::Inconclusive,
        }
    }
}

/// A [`Site`], with what is particular to one transaction.
#[derive(Clone, Debug)]
pub(super) struct Diagnosis {
    pub(super) site: Site,
    /// How deep the call is; zero for the outermost.
    pub(super) depth: usize,
}

/// Finds where the run at `gas_limit`, which gave the tree `new`, fails and `old` did not.
///
/// `cause` is given where it is known from elsewhere than the failure itself.
pub(super) fn diagnose(
    trial: &mut Trial<'_, '_>,
    old: &Tree,
    new: &Tree,
    gas_limit: u64,
    cause: Option<Cause>,
) -> Result<Diagnosis, StateError> {
    let mut in_full = Tree::in_full();
    let mut calls = new.new_failure(old);
    if calls.first().is_some_and(|call| call.new.has_code && call.new.end.is_none()) {
        trial.run(gas_limit, Some(&mut in_full))?;
        calls = in_full.new_failure(old);
    }
    let fixed_gas = if cause.is_none() { starving_amount(&calls) } else { None };
    let failing = calls.first().map(|call| call.new);
    let is_same_code = !trial.pair.overrides.has_changes();
    let cause = cause.unwrap_or(match fixed_gas {
        Some(STIPEND) => Cause::Stipend,
        Some(_) => Cause::FixedGas,
        // From Amsterdam, gas can run out before the first call begins.
        None if failing.is_none_or(|frame| frame.is_out_of_gas) => Cause::GasCap,
        None if is_same_code && failing.is_some_and(Frame::refuses_its_gas) => Cause::FixedGas,
        None => Cause::Behaviour,
    });
    let end = failing.and_then(|frame| frame.end);
    let message = trial.pair.after.message;
    let recipient = message.to.unwrap_or_else(|| message.from.create(message.nonce));
    let site = Site {
        cause,
        contract: failing.map_or(recipient, |frame| frame.contract),
        selector: failing.and_then(|frame| frame.selector),
        pc: end.map(|place| place.pc),
        opcode: end.map(|place| opcode_name(place.opcode)),
        fixed_gas,
    };
    Ok(Diagnosis { site, depth: calls.len().saturating_sub(1) })
}

/// If the first call runs out of gas: the gas of the innermost one that asked for the same in both runs.
pub(super) fn starving_amount(calls: &[Twins<'_>]) -> Option<u64> {
    if !calls.first()?.new.is_out_of_gas {
        return None;
    }
    let is_fixed = |Twins { old, new }: &&Twins<'_>| {
        // The old run may have had less to give than the call asked for.
        !new.is_capped && (new.gas_limit == old.gas_limit || old.is_capped)
    };
    calls.iter().find(is_fixed).map(|call| call.new.gas_limit)
}
