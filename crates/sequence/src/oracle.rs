//! The kinds of fault.

use crate::Place;
use alloy_primitives::Address;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A kind of fault.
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
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_oracle)]
pub enum Oracle {
    /// A payment runs out of its 2,300-gas stipend, and is lost or blocks someone else's call.
    GaslessSend,
    /// A call fails, and its caller goes on as if it had not.
    ExceptionDisorder,
    /// A slot that is read before a call-out is used by a re-entered function, and written later.
    Reentrancy,
    /// A few seconds decide what is paid.
    TimestampDependency,
    /// The block's number, hashes or randomness decide what is paid.
    BlockDependency,
    /// A stranger chooses the code of a DELEGATECALL.
    DangerousDelegatecall,
    /// The contract accepts ether, and has no instruction that could send any.
    FrozenEther,
    /// An `assert` of Solidity 0.8 or later fails.
    Assertion,
    /// A call reaches INVALID. Off by default: older code uses `assert` to refuse bad input.
    InvalidOpcode,
    /// A stranger ends with more ether than it had, and no less of any token.
    EtherGain,
    /// A stranger makes it destroy itself.
    Destruction,
    /// One of the user's invariants stops holding.
    Invariant,
    /// A stranger ends with more of one token at others' cost, and no less of any other asset.
    TokenGain,
    /// A stranger changes the owner, the admin or the implementation.
    Takeover,
    /// Arithmetic wraps around, and the result is stored.
    Overflow,
}

impl Oracle {
    /// Whether the stranger can then do anything with all that the contract has.
    pub const fn is_loss_of_control(self) -> bool {
        matches!(self, Self::Takeover | Self::DangerousDelegatecall | Self::Destruction)
    }

    /// Whether it is about what the stranger gains.
    pub const fn is_theft(self) -> bool {
        matches!(self, Self::EtherGain | Self::TokenGain)
    }

    /// Of the faults at one instruction, the lowest names the finding: a cause before its result.
    pub const fn precedence(self) -> u8 {
        match self {
            Self::Takeover => 0,
            Self::DangerousDelegatecall | Self::Destruction => 1,
            Self::Reentrancy => 2,
            Self::BlockDependency | Self::TimestampDependency => 3,
            Self::EtherGain | Self::TokenGain => 4,
            Self::Invariant | Self::Assertion | Self::InvalidOpcode | Self::Overflow => 5,
            Self::ExceptionDisorder => 6,
            Self::GaslessSend | Self::FrozenEther => 7,
        }
    }
}

fn unknown_oracle(_: &str) -> String {
    format!("the oracles are {}", <Oracle as strum::VariantArray>::VARIANTS.iter().join(", "))
}

/// Findings with the same key are one finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    /// The kind of fault.
    pub oracle: Oracle,
    /// The contract at fault.
    pub contract: Address,
    /// The instruction at fault. For an invariant, the function that breaks it and its number.
    pub place: Place,
}
