//! What a campaign is given.

use crate::{
    Exploration,
    learning::{CallTable, HeistTable},
    similarity::Experience,
};
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_sequence::{Invariant, Oracle};
use substate_symbols::Symbols;

/// How to fuzz.
#[derive(Clone, Debug)]
pub struct Options {
    /// With `executions`, it decides the result.
    pub seed: u64,
    /// How many calls to make.
    pub executions: u64,
    /// What to look for.
    pub oracles: Vec<Oracle>,
    /// What must stay true.
    pub invariants: Vec<Invariant>,
    /// Whether a name in an invariant is of the first contract, and not of whichever has it.
    pub has_one_subject: bool,
    /// The only accounts that send calls, if any are chosen.
    pub senders: Vec<Address>,
    /// The functions that are left out.
    pub excluded: Vec<String>,
    /// The names and the artifacts of contracts.
    pub symbols: Symbols,
    /// How the next call is chosen.
    pub exploration: Exploration,
    /// Whether to walk a model of the recorded calls.
    pub uses_model: bool,
    /// Whether to vary the conditions of calls.
    pub uses_contexts: bool,
}

/// What fuzzing some contracts has taught, to be applied to others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Knowledge {
    pub(crate) table: CallTable,
    #[serde(default)]
    pub(crate) heists: HeistTable,
    pub(crate) experiences: Vec<Experience>,
}
