//! What a report says of another EVM's trace.

use alloy_primitives::U256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_model::schema;

/// How another EVM's trace of a transaction compares with that of the reference engine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TraceComparison {
    /// They part at a step.
    Differ {
        /// How many steps come before it.
        step: u64,
        /// The reference engine's step; null if its trace has ended.
        reference: Option<TraceStep>,
        /// The other EVM's step; null if its trace has ended.
        tested: Option<TraceStep>,
    },
    /// They are equal, so the difference is in what no step shows, such as a fee or a refund.
    Agree {
        /// How many steps each has.
        steps: u64,
    },
    /// They were not compared to their end.
    NotMade {
        /// Why not.
        reason: String,
    },
}

impl TraceComparison {
    /// They were not compared, for this reason.
    pub fn not_made(reason: impl Into<String>) -> Self {
        Self::NotMade { reason: reason.into() }
    }
}

/// The machine just before an instruction, as in EIP-3155.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TraceStep {
    /// The instruction's position in its code.
    pub pc: u64,
    /// The name of its opcode.
    pub op: String,
    /// The gas that is left.
    pub gas: u64,
    /// The depth of its call, from 1.
    pub depth: u16,
    /// How many values the stack has.
    pub stack_size: u16,
    /// The value on top of the stack.
    #[schemars(with = "Option<schema::Quantity>")]
    pub top: Option<U256>,
}
