//! Counts of what a change does to transactions at their own gas limits, and their gas.

use super::{Failure, ForkRow, Outcome};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_replayer::{Merge, merge_fields};

/// Transactions by outcome. Each has exactly one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Outcomes {
    /// The same effects and the same gas.
    pub unaffected: u64,
    /// The same effects, for more gas.
    pub more_gas: u64,
    /// The same effects, for less gas.
    pub less_gas: u64,
    /// Transactions that succeed or fail as before, with other writes, logs, output or transfers.
    pub output_changed: u64,
    /// Transactions that succeeded, and now fail.
    pub newly_failing: u64,
    /// Transactions that failed, and now succeed.
    pub newly_succeeding: u64,
    /// Transactions that no block could include.
    pub no_longer_valid: u64,
    /// Transactions that read state that is not known, or have no run to be compared with.
    pub inconclusive: u64,
}

/// The newly failing ones, by how the outermost frame ends.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Failures {
    /// Transactions that run out of gas.
    pub out_of_gas: u64,
    /// Transactions that revert.
    pub revert: u64,
    /// Transactions that reach an opcode that the fork does not have.
    pub invalid_opcode: u64,
    /// Transactions that jump to where they may not.
    pub invalid_jump: u64,
    /// Transactions that halt in another way.
    pub other: u64,
}

/// What a change does to some transactions.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// The transactions by what becomes of them at their own gas limits.
    pub outcomes: Outcomes,
    /// The newly failing transactions, by how they end.
    pub failures: Failures,
    /// The gas of the compared transactions without the change.
    pub gas_before: u64,
    /// The gas of the compared transactions with the change, fixable ones at their least limit.
    pub gas_after: u64,
    /// The part of `gas_after` that pays for new state.
    #[serde(default)]
    pub state_gas: u64,
    /// The transactions that run both with and without the change, and are not broken. In the table
    /// of forks, which raises no limit, only those whose effects stay the same.
    #[serde(default)]
    pub gas_compared: u64,
}

merge_fields!(Outcomes: unaffected, more_gas, less_gas, output_changed, newly_failing, newly_succeeding, no_longer_valid, inconclusive);
merge_fields!(Failures: out_of_gas, revert, invalid_opcode, invalid_jump, other);
merge_fields!(Tally: outcomes, failures, gas_before, gas_after, state_gas, gas_compared);

impl Outcomes {
    /// Each outcome with its count.
    pub const fn counts(&self) -> [(Outcome, u64); 8] {
        [
            (Outcome::Unaffected, self.unaffected),
            (Outcome::MoreGas, self.more_gas),
            (Outcome::LessGas, self.less_gas),
            (Outcome::OutputChanged, self.output_changed),
            (Outcome::NewlyFailing, self.newly_failing),
            (Outcome::NewlySucceeding, self.newly_succeeding),
            (Outcome::NoLongerValid, self.no_longer_valid),
            (Outcome::Inconclusive, self.inconclusive),
        ]
    }

    /// All transactions.
    pub fn total(&self) -> u64 {
        self.counts().iter().map(|(_, count)| count).sum()
    }
}

impl Tally {
    pub(super) fn add(&mut self, row: &ForkRow, compares_gas: bool) {
        let Self { outcomes, failures, .. } = self;
        *match row.outcome {
            Outcome::Unaffected => &mut outcomes.unaffected,
            Outcome::MoreGas => &mut outcomes.more_gas,
            Outcome::LessGas => &mut outcomes.less_gas,
            Outcome::OutputChanged => &mut outcomes.output_changed,
            Outcome::NewlyFailing => &mut outcomes.newly_failing,
            Outcome::NewlySucceeding => &mut outcomes.newly_succeeding,
            Outcome::NoLongerValid => &mut outcomes.no_longer_valid,
            Outcome::Inconclusive => &mut outcomes.inconclusive,
        } += 1;
        match row.failure {
            Some(Failure::OutOfGas) => failures.out_of_gas += 1,
            Some(Failure::Revert) => failures.revert += 1,
            Some(Failure::InvalidOpcode) => failures.invalid_opcode += 1,
            Some(Failure::InvalidJump) => failures.invalid_jump += 1,
            Some(Failure::Other) => failures.other += 1,
            None => {}
        }
        if compares_gas && let (Some(before), Some(after)) = (row.gas_before, row.counted_gas()) {
            self.gas_before.merge(before);
            self.gas_after.merge(after);
            self.state_gas.merge(row.state_gas.unwrap_or(0));
            self.gas_compared += 1;
        }
    }
}
