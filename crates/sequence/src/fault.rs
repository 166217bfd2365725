//! What an oracle has found.

use crate::{Condition, oracles::chance::Shift, token::USUAL_DECIMALS};
use alloy_primitives::{Address, U256, utils::format_units};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;
use substate_model::schema;

/// A suspicion that reruns have borne out.
#[derive(Clone, Debug)]
pub struct Fault {
    /// What happens, in plain words.
    pub summary: String,
    /// What the stranger takes, if that is the fault.
    pub loss: Option<Loss>,
    pub(crate) proof: Proof,
}

/// What a test without our oracles can check to see that the fault is still there.
#[derive(Clone, Debug)]
pub(crate) enum Proof {
    /// The last step ends as it does now, with the same changes.
    SameEffects,
    /// The sequence pays as it does now, both in its own blocks and in shifted ones.
    SamePayments(Shift),
    /// The stranger gains more of what is lost than it has earned, and ends with no less ether or
    /// of any of these tokens.
    Gain { tokens: Vec<Address>, earned: U256 },
    /// The last step changes this slot.
    Change { contract: Address, slot: U256 },
    /// The last step succeeds, and the code of these accounts has this many ways to send ether.
    SendsNoEther(Vec<(Address, usize)>),
    /// The invariant is false after the last step.
    Breach(Box<Condition>),
}

/// An amount that is stolen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Loss {
    /// The token; absent for ether.
    #[schemars(with = "Option<schema::AddressText>")]
    pub token: Option<Address>,
    /// In the smallest unit.
    #[schemars(with = "schema::Quantity")]
    pub amount: U256,
    /// How many of the amount's digits follow the point.
    pub decimals: u8,
}

impl Fault {
    pub(crate) fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), loss: None, proof: Proof::SameEffects }
    }

    pub(crate) fn with(self, proof: Proof) -> Self {
        Self { proof, ..self }
    }
}

impl Loss {
    pub(crate) const fn of_ether(amount: U256) -> Self {
        Self { token: None, amount, decimals: USUAL_DECIMALS }
    }

    /// In whole tokens, or in ether.
    pub fn units(&self) -> f64 {
        f64::from(self.amount) / 10f64.powi(self.decimals.into())
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = format_units(self.amount, self.decimals).map_err(|_| fmt::Error)?;
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        f.write_str(format!("{whole}.{}", fraction.trim_end_matches('0')).trim_end_matches('.'))?;
        match self.token {
            Some(token) => write!(f, " of the token {token:#x}"),
            None => f.write_str(" ether"),
        }
    }
}
