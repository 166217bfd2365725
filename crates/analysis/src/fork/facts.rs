//! Comparing two runs of a transaction, fact by fact.

use alloy_primitives::{Address, B256, Bytes, Log, U256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use substate_evm::{Effects, Execution, State, StateError, revm::context::result::HaltReason};
use substate_model::{Output, Slot, Status, is_ether_transfer};

/// What a change does to a transaction at its own gas limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "`Outcomes` explains each")]
pub enum Outcome {
    Unaffected,
    MoreGas,
    LessGas,
    OutputChanged,
    NewlyFailing,
    NewlySucceeding,
    NoLongerValid,
    Inconclusive,
}

/// How the outermost frame ends, when it newly fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "`Failures` explains each")]
pub enum Failure {
    OutOfGas,
    Revert,
    InvalidOpcode,
    InvalidJump,
    Other,
}

/// Which effects differ between the two runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Changes {
    /// Slots, code, nonces, or which accounts exist.
    pub writes_differ: bool,
    /// The logs.
    pub logs_differ: bool,
    /// Returned or reverted data.
    pub return_data_differs: bool,
    /// Balances, net of fees.
    pub transfers_differ: bool,
}

impl Changes {
    /// Whether any of them shows on the chain, which keeps no return data.
    pub(super) const fn are_lasting(self) -> bool {
        self.writes_differ || self.logs_differ || self.transfers_differ
    }
}

impl Outcome {
    pub(super) fn of(old: &Output, new: &Output, changes: Changes) -> Self {
        match (
            old.status == Status::Success,
            new.status == Status::Success,
            new.gas_used.cmp(&old.gas_used),
        ) {
            (true, false, _) => Self::NewlyFailing,
            (false, true, _) => Self::NewlySucceeding,
            _ if changes != Changes::default() => Self::OutputChanged,
            (.., Ordering::Greater) => Self::MoreGas,
            (.., Ordering::Less) => Self::LessGas,
            (.., Ordering::Equal) => Self::Unaffected,
        }
    }
}

impl Failure {
    pub(super) const fn of(effects: &Effects) -> Self {
        match effects.halt {
            None => Self::Revert,
            Some(HaltReason::OutOfGas(_)) => Self::OutOfGas,
            Some(
                HaltReason::OpcodeNotFound | HaltReason::InvalidFEOpcode | HaltReason::NotActivated,
            ) => Self::InvalidOpcode,
            Some(HaltReason::InvalidJump) => Self::InvalidJump,
            Some(_) => Self::Other,
        }
    }
}

/// What one run changed. Differences, unlike final values, compare across replaced state.
pub(super) struct Side<'a> {
    /// By ascending address, modulo 2^256.
    transfers: Vec<(Address, U256)>,
    writes: Vec<(Address, Write<'a>)>,
    logs: &'a [Log],
    return_data: &'a Bytes,
}

#[derive(Default, PartialEq)]
struct Write<'a> {
    /// Whether it exists afterwards, if that changed.
    exists: Option<bool>,
    nonces: u64,
    code: Option<B256>,
    storage: &'a [Slot],
}

impl<'a> Side<'a> {
    pub(super) fn new(
        Execution { env, message, .. }: Execution<'_>,
        output: &'a Output,
        state: &mut dyn State,
    ) -> Result<Self, StateError> {
        let base_fee = env.base_fee.unwrap_or(0);
        let fee = U256::from(message.gas_price(base_fee)) * U256::from(output.gas_used);
        let tip = fee.saturating_sub(U256::from(base_fee) * U256::from(output.gas_used));
        let mut transfers = Vec::new();
        let mut writes = Vec::new();
        for write in &output.writes {
            let address = write.address;
            let old = state.account(write.address)?;
            let [before, after] = [old, write.account].map(Option::unwrap_or_default);
            let paid = if address == message.from { fee } else { U256::ZERO };
            let earned =
                if address == env.coinbase && write.account.is_some() { tip } else { U256::ZERO };
            let gain =
                after.balance.wrapping_sub(before.balance).wrapping_add(paid).wrapping_sub(earned);
            // The fee alone can bring the coinbase into being, or have it swept away as empty.
            let is_by_fee = address == env.coinbase && before.is_vacant() && after.is_vacant();
            let exists = write.account.is_some();
            let change = Write {
                exists: (exists != old.is_some() && !is_by_fee).then_some(exists),
                nonces: after.nonce.wrapping_sub(before.nonce),
                code: (after.code_hash != before.code_hash).then_some(after.code_hash),
                storage: &write.storage,
            };
            if !gain.is_zero() {
                transfers.push((address, gain));
            }
            if change != Write::default() {
                writes.push((address, change));
            }
        }
        Ok(Self { transfers, writes, logs: &output.logs, return_data: &output.return_data })
    }

    /// The protocol's own logs of ether transfers (EIP-7708) would flag every payment.
    fn logs(&self) -> impl Iterator<Item = &Log> {
        self.logs.iter().filter(|log| !is_ether_transfer(log))
    }

    pub(super) fn changes(&self, other: &Self) -> Changes {
        Changes {
            writes_differ: self.writes != other.writes,
            logs_differ: !self.logs().eq(other.logs()),
            return_data_differs: self.return_data != other.return_data,
            transfers_differ: self.transfers != other.transfers,
        }
    }
}
