use crate::{AGENT, Context, agent::is_strangers, token};
use alloy_primitives::{Address, Bytes, Selector, U256, bytes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;
use substate_model::schema;

const ADDRESS_BITS: std::ops::RangeInclusive<usize> = 113..=160;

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
    /// Its gas, where that is not the usual.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gas: Option<u64>,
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
    /// The stranger's contract makes any number of calls in the same way, and chooses its answer.
    Act {
        /// The calls, in order. It goes on if one fails.
        #[serde(default)]
        calls: Vec<InnerCall>,
        /// What it returns.
        #[schemars(with = "schema::HexData")]
        returns: Bytes,
    },
}

/// A call that the stranger's contract makes while it is being called.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InnerCall {
    /// The contract.
    #[schemars(with = "schema::AddressText")]
    pub to: Address,
    /// In wei.
    #[schemars(with = "schema::Quantity")]
    pub value: U256,
    /// The call data.
    #[schemars(with = "schema::HexData")]
    pub data: Bytes,
}

impl From<Step> for InnerCall {
    fn from(Step { to, value, data, .. }: Step) -> Self {
        Self { to, value, data }
    }
}

impl From<InnerCall> for Step {
    fn from(InnerCall { to, value, data }: InnerCall) -> Self {
        Self { from: AGENT, to, value, data, ..Self::default() }
    }
}

const TRUE: Bytes = bytes!("0000000000000000000000000000000000000000000000000000000000000001");

impl Reaction {
    /// The simplest form of making these calls and giving this answer.
    pub fn of(mut calls: Vec<InnerCall>, returns: Bytes) -> Self {
        match &calls[..] {
            [] if returns == TRUE => Self::Accept,
            [only] if returns == TRUE && only.value.is_zero() => {
                let InnerCall { to, data, .. } = calls.remove(0);
                Self::Reenter { to, data }
            }
            _ => Self::Act { calls, returns },
        }
    }

    /// The calls that the stranger's contract makes.
    pub fn calls(&self) -> Vec<InnerCall> {
        match self {
            Self::Reenter { to, data } => {
                vec![InnerCall { to: *to, value: U256::ZERO, data: data.clone() }]
            }
            Self::Act { calls, .. } => calls.clone(),
            Self::Accept | Self::Refuse | Self::SpendGas => Vec::new(),
        }
    }

    /// What the stranger's contract returns, unless it fails.
    pub fn returns(&self) -> Bytes {
        match self {
            Self::Act { returns, .. } => returns.clone(),
            _ => TRUE,
        }
    }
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
    /// A call whose arguments are whole words.
    pub fn call(from: Address, to: Address, selector: Selector, arguments: &[U256]) -> Self {
        let arguments = arguments.iter().flat_map(U256::to_be_bytes::<32>);
        Self { from, to, data: selector.into_iter().chain(arguments).collect(), ..Self::default() }
    }

    /// The function that it calls.
    pub fn function(&self) -> Function {
        Function { contract: self.to, selector: self.data.first_chunk().map(Selector::from) }
    }

    /// That function, and those that the stranger's contract calls if it is called back.
    pub fn functions(&self) -> impl Iterator<Item = Function> {
        let inner = self.reaction.calls().into_iter().map(|call| Self::from(call).function());
        [self.function()].into_iter().chain(inner)
    }

    /// Whether the stranger or the stranger's contract sends it.
    pub fn is_by_stranger(&self) -> bool {
        is_strangers(self.from)
    }

    /// Whether anyone at all could make it happen.
    pub fn is_unprivileged(&self) -> bool {
        self.is_by_stranger() && !self.is_imagined()
    }

    /// Whether it runs on code or rules that the chain does not have.
    pub const fn is_imagined(&self) -> bool {
        matches!(self.context, Some(Context::Callee { .. } | Context::Fork(_)))
    }

    /// Whether someone hands tokens to the stranger with it.
    pub fn is_gift_of_tokens(&self) -> bool {
        !self.is_by_stranger()
            && self.function().selector == Some(token::TRANSFER)
            && self.words().next().and_then(as_address).is_some_and(is_strangers)
    }

    /// Whether time or blocks pass before it.
    pub const fn waits(&self) -> bool {
        self.wait_seconds > 0 || matches!(self.context, Some(Context::Time(_) | Context::Blocks(_)))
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

/// An address as an argument, or on the stack.
pub fn word_of(address: Address) -> U256 {
    address.into_word().into()
}

/// The address that a word seems to be. Amounts are shorter, and hashes longer.
pub fn as_address(word: U256) -> Option<Address> {
    (ADDRESS_BITS.contains(&word.bit_len())).then(|| Address::from_word(word.into()))
}

/// The whole words of some bytes.
pub fn words(bytes: &[u8]) -> impl ExactSizeIterator<Item = U256> {
    bytes.as_chunks::<32>().0.iter().map(|word| U256::from_be_bytes(*word))
}
