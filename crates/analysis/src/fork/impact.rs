//! What a change means for a transaction, once its sender may choose another gas limit.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::VariantArray;
use substate_replayer::merge_fields;

/// What a change means for a transaction, once its sender may choose another gas limit.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    SerializeDisplay,
    DeserializeFromStr,
    JsonSchema,
    VariantArray,
    strum::Display,
)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "`Impacts` explains each")]
pub enum Impact {
    Unchanged,
    GasOnly,
    EffectsChanged,
    Fixable,
    Broken,
    NewlySucceeding,
    AlreadyFailing,
    Inconclusive,
}

impl std::str::FromStr for Impact {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase().replace(['-', ' '], "_");
        let names = Vec::from_iter(Self::VARIANTS.iter().map(Self::to_string));
        match names.iter().position(|own| *own == name) {
            Some(position) => Ok(Self::VARIANTS[position]),
            None => Err(format!("the impacts are {}", names.join(", "))),
        }
    }
}

/// Transactions by impact. Each has exactly one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Impacts {
    /// Transactions with the same effects and the same gas, at their own limit.
    pub unchanged: u64,
    /// Transactions with the same effects and other gas, at their own limit.
    pub gas_only: u64,
    /// Transactions whose effects differ even at the highest limit, though no call newly fails.
    pub effects_changed: u64,
    /// Transactions to which another gas limit gives their old effects.
    pub fixable: u64,
    /// Transactions that fail even at the highest limit, or lose effects to a call that does.
    pub broken: u64,
    /// Transactions that failed, and now succeed.
    pub newly_succeeding: u64,
    /// Transactions that fail without the change too.
    pub already_failing: u64,
    /// Transactions that read state that is not known.
    pub inconclusive: u64,
}

merge_fields!(Impacts: unchanged, gas_only, effects_changed, fixable, broken, newly_succeeding, already_failing, inconclusive);

impl Impacts {
    pub(super) const fn count_of(&mut self, impact: Impact) -> &mut u64 {
        match impact {
            Impact::Unchanged => &mut self.unchanged,
            Impact::GasOnly => &mut self.gas_only,
            Impact::EffectsChanged => &mut self.effects_changed,
            Impact::Fixable => &mut self.fixable,
            Impact::Broken => &mut self.broken,
            Impact::NewlySucceeding => &mut self.newly_succeeding,
            Impact::AlreadyFailing => &mut self.already_failing,
            Impact::Inconclusive => &mut self.inconclusive,
        }
    }

    /// The transactions with one impact.
    pub const fn of(mut self, impact: Impact) -> u64 {
        *self.count_of(impact)
    }

    /// All transactions.
    pub fn total(self) -> u64 {
        Impact::VARIANTS.iter().map(|impact| self.of(*impact)).sum()
    }
}
