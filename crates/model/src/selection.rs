use crate::{BlockRanges, Substate, TxListEntry, list, ranges::parse_number, schema, tx_list};
use alloy_primitives::{Address, B256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::{fmt, str::FromStr};

/// Which transactions to work on: those that meet every condition given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Selection {
    /// In one of these blocks.
    pub blocks: Option<BlockRanges>,
    /// One of these transactions, by hash or as BLOCK:INDEX.
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<TxRef>")]
    pub tx: Vec<TxRef>,
    /// More transactions to choose from, as the text of a list or of a table with a header.
    #[serde(deserialize_with = "tx_list::deserialize", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<TxRef>")]
    pub tx_list: Vec<TxListEntry>,
    /// Reaching one of these contracts, at any depth.
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<schema::AddressText>")]
    pub address: Vec<Address>,
    /// Of one of these kinds: call, create, transfer.
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<TxKind>")]
    pub kind: Vec<TxKind>,
    /// At most this many of the transactions that meet the other conditions, drawn at random.
    #[schemars(range(min = 1, max = Selection::MAX_SAMPLE))]
    pub sample: Option<u64>,
    /// Decides which ones the sample has.
    pub seed: u64,
    /// Whether a closed range may hold blocks that are not recorded.
    pub allow_gaps: bool,
}

impl Selection {
    /// The largest sample: its positions are kept in memory.
    pub const MAX_SAMPLE: u64 = 10_000_000;

    /// The transactions that it names, one by one or by their blocks.
    pub fn named(&self) -> impl Iterator<Item = TxListEntry> {
        self.tx.iter().copied().map(TxListEntry::Transaction).chain(self.tx_list.iter().copied())
    }

    /// The name of the first condition that can leave out some transactions of a block.
    pub fn first_narrowing(&self) -> Option<&'static str> {
        let conditions = [
            ("tx", !self.tx.is_empty()),
            ("tx_list", !self.tx_list.is_empty()),
            ("address", !self.address.is_empty()),
            ("kind", !self.kind.is_empty()),
            ("sample", self.sample.is_some()),
        ];
        conditions.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }

    /// Whether a substate meets the conditions on its content: `address` and `kind`.
    pub fn admits(&self, substate: &Substate) -> bool {
        (self.kind.is_empty() || self.kind.contains(&substate.kind()))
            && (self.address.is_empty() || substate.reaches(&self.address))
    }
}

/// What a transaction does at its outermost level.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_kind)]
pub enum TxKind {
    /// A transaction whose recipient has code.
    Call,
    /// A transaction with no recipient.
    Create,
    /// A transaction whose recipient has no code.
    Transfer,
}

fn unknown_kind(_: &str) -> String {
    "the kinds are call, create and transfer".into()
}

/// Where a transaction stands in the chain.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct TxPosition {
    /// The block's number.
    pub block: u64,
    /// The position in the block, from zero.
    pub index: u32,
}

impl fmt::Display for TxPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.block, self.index)
    }
}

/// A transaction as users name it: by hash, or as `BLOCK:INDEX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum TxRef {
    /// By hash.
    Hash(B256),
    /// By place.
    Position(TxPosition),
}

impl fmt::Display for TxRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hash(hash) => hash.fmt(f),
            Self::Position(position) => position.fmt(f),
        }
    }
}

impl FromStr for TxRef {
    type Err = TxRefError;

    fn from_str(text: &str) -> Result<Self, TxRefError> {
        let text = text.trim();
        let parsed = match text.split_once(':') {
            Some((block, index)) => (parse_number(block).ok().zip(index.trim().parse().ok()))
                .map(|(block, index)| Self::Position(TxPosition { block, index })),
            None => text.to_ascii_lowercase().parse().ok().map(Self::Hash),
        };
        parsed.ok_or_else(|| TxRefError::of(text))
    }
}

/// Text that names no transaction.
#[derive(Debug, thiserror::Error)]
#[error("`{}` is neither a transaction hash (0x and 64 hex digits) nor BLOCK:INDEX", .0.escape_debug())]
pub struct TxRefError(String);

impl TxRefError {
    pub(crate) fn of(text: &str) -> Self {
        Self(text.chars().take(100).collect())
    }
}
