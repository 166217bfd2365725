use crate::format;
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::Serialize;
use std::fmt;
use substate_model::{TxPosition, schema};
use thousands::Separable;

/// One value of a report. It knows what it is, so that a printer can format it and link it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
pub enum Cell {
    /// A value that is missing.
    Empty,
    /// Words.
    Text(String),
    /// A name from the chain or from a program, such as an opcode or a call.
    Code(String),
    /// A number of things.
    Count(u64),
    /// An amount of gas.
    Gas(u64),
    /// An amount of gas that may be negative.
    GasChange(i64),
    /// A size in bytes.
    Bytes(u64),
    /// A part of a whole, from 0 to 1.
    Share(f64),
    /// A length of time, in seconds.
    Seconds(f64),
    /// A contract.
    Address(#[schemars(with = "schema::AddressText")] Address),
    /// A transaction.
    Transaction(TxPosition),
    /// A block, by its number.
    Block(u64),
    /// A value as it was before a change, or as it was recorded.
    Old(String),
    /// A value as it is after a change, or as it was replayed.
    New(String),
    /// A word that gives a verdict.
    Badge {
        /// The word.
        text: String,
        /// Whether it is good or bad.
        tone: Tone,
    },
    /// A value that comes from some of a job's rows. A page leads from it to those.
    Rows {
        /// The value.
        cell: Box<Self>,
        /// Which rows, such as `impact = broken`; empty for all.
        filter: String,
    },
    /// Several values, with nothing between them.
    Line(Vec<Self>),
}

/// What something means for the reader, which a printer may show as a colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    /// Nothing to note.
    Neutral,
    /// As it should be, or better.
    Good,
    /// Neither good nor bad.
    Info,
    /// A little worse.
    Notice,
    /// Worth a look.
    Warning,
    /// Different from what was expected.
    Odd,
    /// A fault.
    Bad,
    /// A fault that leaves nothing to compare.
    Severe,
    /// Not known.
    Unknown,
}

/// A [`Cell::Line`] of anything that can be a cell.
#[macro_export]
macro_rules! line {
    ($($part:expr),+ $(,)?) => {
        $crate::Cell::Line(vec![$($crate::Cell::from($part)),+])
    };
}

impl Cell {
    /// A name from the chain or from a program.
    pub fn code(name: impl ToString) -> Self {
        Self::Code(name.to_string())
    }

    /// The share that `part` is of `whole`.
    pub fn share(part: u64, whole: u64) -> Self {
        Self::Share(part as f64 / whole.max(1) as f64)
    }

    /// A word that gives a verdict.
    pub fn badge(text: &str, tone: Tone) -> Self {
        Self::Badge { text: text.to_owned(), tone }
    }

    /// The same value, with the rows that it comes from. There are none behind a zero.
    pub fn of_rows(self, filter: impl Into<String>) -> Self {
        match self {
            Self::Empty | Self::Count(0) | Self::Gas(0) => self,
            _ => Self::Rows { cell: self.into(), filter: filter.into() },
        }
    }

    fn plain(&self) -> &Self {
        match self {
            Self::Rows { cell, .. } => cell,
            _ => self,
        }
    }

    /// Whether a column of such cells is aligned to the right.
    pub(crate) fn is_numeric(&self) -> bool {
        use Cell::{Bytes, Count, Gas, GasChange, Seconds, Share};
        matches!(self.plain(), Count(_) | Gas(_) | GasChange(_) | Bytes(_) | Share(_) | Seconds(_))
    }

    /// The size that a chart gives it.
    pub(crate) fn magnitude(&self) -> f64 {
        match *self.plain() {
            Self::Count(value) | Self::Gas(value) | Self::Bytes(value) => value as f64,
            Self::Share(value) | Self::Seconds(value) => value,
            _ => 0.0,
        }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("-"),
            Self::Text(text) | Self::Code(text) | Self::Old(text) | Self::New(text) => {
                f.write_str(text)
            }
            Self::Badge { text, .. } => f.write_str(text),
            Self::Count(value) | Self::Gas(value) => f.write_str(&format::number(*value)),
            Self::GasChange(gas) => f.write_str(&gas.separate_with_commas()),
            Self::Bytes(count) => f.write_str(&format::bytes(*count)),
            Self::Share(share) => f.write_str(&format::percent(*share)),
            Self::Seconds(seconds) => write!(f, "{seconds:.3} s"),
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Transaction(position) => position.fmt(f),
            Self::Block(number) => number.fmt(f),
            Self::Rows { cell, .. } => cell.fmt(f),
            Self::Line(parts) => parts.iter().try_for_each(|part| part.fmt(f)),
        }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<u64> for Cell {
    fn from(count: u64) -> Self {
        Self::Count(count)
    }
}

impl From<Address> for Cell {
    fn from(address: Address) -> Self {
        Self::Address(address)
    }
}

impl From<TxPosition> for Cell {
    fn from(position: TxPosition) -> Self {
        Self::Transaction(position)
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}
