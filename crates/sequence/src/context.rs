//! Conditions to run a call under.

use alloy_primitives::{Address, B256, Bytes, bytes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;
use substate_model::{BlockEnv, Fork, schema};

/// A condition that a call runs under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Context {
    /// This many seconds later, with no block in between.
    Time(u32),
    /// This many blocks later, at the same time.
    Blocks(u32),
    /// At this base fee and gas price.
    Fee(u64),
    /// With this PREVRANDAO or difficulty, and other block hashes.
    Randomness(#[schemars(with = "schema::HashText")] B256),
    /// With only this much gas.
    Gas(u32),
    /// Under another fork.
    Fork(Fork),
    /// With a callee that misbehaves.
    Callee {
        /// The callee's address.
        #[schemars(with = "schema::AddressText")]
        address: Address,
        /// How.
        fault: CalleeFault,
    },
}

/// What a callee does in place of its own code.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum CalleeFault {
    #[strum(to_string = "reverts")]
    Reverts,
    #[strum(to_string = "returns false")]
    ReturnsFalse,
    #[strum(to_string = "returns nothing")]
    ReturnsNothing,
    #[strum(to_string = "burns its gas")]
    BurnsGas,
}

impl CalleeFault {
    /// Code that does it.
    pub const fn code(self) -> Bytes {
        match self {
            Self::Reverts => bytes!("600080fd"),
            Self::ReturnsFalse => bytes!("60206000f3"),
            Self::ReturnsNothing => bytes!("00"),
            Self::BurnsGas => bytes!("fe"),
        }
    }
}

impl Context {
    /// What it has in common with the same context for another contract.
    pub fn kind(&self) -> String {
        match self {
            Self::Time(_) => "time".into(),
            Self::Blocks(_) => "blocks".into(),
            Self::Fee(_) => "fee".into(),
            Self::Randomness(_) => "randomness".into(),
            Self::Gas(_) => "gas".into(),
            Self::Fork(fork) => fork.to_string(),
            Self::Callee { fault, .. } => format!("callee {fault}"),
        }
    }

    /// Changes the block's values that last no longer than the call.
    pub fn apply(&self, env: &mut BlockEnv) {
        match *self {
            Self::Fee(fee) => env.base_fee = env.base_fee.map(|_| fee),
            Self::Randomness(value) if env.fork >= Fork::Paris => env.prev_randao = Some(value),
            Self::Randomness(value) => env.difficulty = value.into(),
            Self::Fork(fork) => *env = env.under(fork),
            _ => {}
        }
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(seconds) => write!(f, "{seconds} s later"),
            Self::Blocks(count) => write!(f, "{count} blocks later"),
            Self::Fee(fee) => write!(f, "at {fee} wei for a unit of gas"),
            Self::Randomness(_) => write!(f, "with other randomness"),
            Self::Gas(gas) => write!(f, "with {gas} gas"),
            Self::Fork(fork) => write!(f, "under {fork}"),
            Self::Callee { address, fault } => write!(f, "if {address:#x} {fault}"),
        }
    }
}
