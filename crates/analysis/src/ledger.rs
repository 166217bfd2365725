//! The gas that no instruction is charged, so that the parts add up to the receipt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::{Call, Effects, Exit, Start};
use substate_replayer::merge_fields;

/// Gas outside instructions. Theirs and all of this, less the refund, is the gas used.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct OtherGas {
    /// For the transaction itself, its calldata and its lists.
    pub intrinsic: u64,
    /// Used by precompiles.
    pub precompiles: u64,
    /// From Amsterdam on, for the accounts, slots and code that are added (EIP-8037). No other
    /// figure includes any of it.
    #[serde(default)]
    pub state: u64,
    /// For storing new contracts' code; from Amsterdam on, only for hashing it.
    pub code_deposit: u64,
    /// Lost when a frame halts.
    pub burnt: u64,
    /// Added to reach the calldata floor (EIP-7623).
    pub floor: u64,
    /// Given back at the end.
    pub refund: u64,
}

merge_fields!(OtherGas: intrinsic, precompiles, state, code_deposit, burnt, floor, refund);

/// Follows one transaction's frames.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    /// All instructions' gas so far. The observer adds to it.
    pub(crate) instructions: u64,
    other: OtherGas,
    /// For each open frame: what was accounted for when it began, and whether it creates.
    open: Vec<(u64, bool)>,
}

impl Ledger {
    const fn accounted(&self) -> u64 {
        self.instructions + self.other.precompiles + self.other.code_deposit + self.other.burnt
    }

    pub(crate) const fn start(&mut self, start: &Start) {
        self.other.intrinsic = start.intrinsic_gas;
    }

    pub(crate) fn enter(&mut self, call: &Call) {
        self.open.push((self.accounted(), call.is_creation));
    }

    pub(crate) fn exit(&mut self, exit: &Exit) {
        let (before, is_creation) = self.open.pop().unwrap_or_default();
        let rest = exit.gas_used.saturating_sub(self.accounted() - before);
        if exit.result.is_halt() {
            self.other.burnt += rest;
        } else if exit.is_precompile {
            self.other.precompiles += rest;
        } else if is_creation {
            self.other.code_deposit += rest;
        }
    }

    pub(crate) fn close(&self, Effects { gas, halt, .. }: &Effects) -> OtherGas {
        let mut other = self.other;
        other.state = gas.state_gas_spent_final();
        other.refund = gas.inner_refunded();
        other.floor = gas.floor_gas().saturating_sub(gas.spent_sub_refunded());
        // A halt also burns gas that no frame had: what was set aside for a new recipient.
        if halt.is_some() {
            let explained = other.intrinsic + other.state + self.accounted();
            other.burnt += gas.total_gas_spent().saturating_sub(explained);
        }
        other
    }
}
