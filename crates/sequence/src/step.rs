use crate::{AGENT, Context, STRANGER};
use alloy_primitives::{Address, Bytes, Selector, U256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;
use substate_model::schema;

/// One call of a sequence.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    /// The stranger, the stranger's contract, or a recorded sender.
    #[schemars(with = "schema::AddressText")]
    pub from: Address,
    /// The contract.
    #[schemars(with = "schema::AddressText")]
    pub to: Address,
    /// In wei.
    #[schemars(with = "schema::Quantity")]
    pub value: U256,
    /// The call data.
    #[schemars(with = "schema::HexData")]
    pub data: Bytes,
    /// How much time passes before it.
    pub wait_seconds: u32,
    /// What the stranger's contract does if it is called meanwhile.
    pub reaction: Reaction,
    /// A condition that it runs under.
    pub context: Option<Context>,
}

/// What the stranger's contract does when it is called.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Reaction {
    /// The stranger's contract returns true.
    #[default]
    Accept,
    /// The stranger's contract fails.
    Refuse,
    /// The stranger's contract writes a slot, as a wallet might, which a stipend cannot pay for.
    SpendGas,
    /// The stranger's contract makes this call, unless it is inside that call already.
    Reenter {
        /// The contract.
        #[schemars(with = "schema::AddressText")]
        to: Address,
        /// The call data.
        #[schemars(with = "schema::HexData")]
        data: Bytes,
    },
}

/// A function of a contract.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Function {
    /// The contract.
    #[schemars(with = "schema::AddressText")]
    pub contract: Address,
    /// Absent for a call with less than four bytes of data.
    #[schemars(with = "Option<schema::HexData>")]
    pub selector: Option<Selector>,
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}:", self.contract)?;
        self.selector.map_or_else(|| "fallback".to_owned(), |selector| selector.to_string()).fmt(f)
    }
}

impl Step {
    /// The function that it calls.
    pub fn function(&self) -> Function {
        Function { contract: self.to, selector: self.data.first_chunk().map(Selector::from) }
    }

    /// Whether the stranger or the stranger's contract sends it.
    pub fn is_by_stranger(&self) -> bool {
        self.from == STRANGER || self.from == AGENT
    }

    /// Whether anyone at all could make it happen.
    pub fn is_unprivileged(&self) -> bool {
        self.is_by_stranger()
            && !matches!(self.context, Some(Context::Callee { .. } | Context::Fork(_)))
    }

    /// Its arguments, as whole words.
    pub fn words(&self) -> impl ExactSizeIterator<Item = U256> {
        words(self.data.get(4..).unwrap_or_default())
    }

    /// Replaces one word of its arguments, if it has that many.
    pub fn set_word(&mut self, index: usize, word: U256) {
        let mut data = self.data.to_vec();
        if let Some(place) = data.get_mut(4 + index * 32..4 + (index + 1) * 32) {
            place.copy_from_slice(&word.to_be_bytes::<32>());
            self.data = data.into();
        }
    }
}

pub(crate) fn words(bytes: &[u8]) -> impl ExactSizeIterator<Item = U256> {
    bytes.as_chunks::<32>().0.iter().map(|word| U256::from_be_bytes(*word))
}
