use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::{fmt, str::FromStr};
use substate_model::{Fork, UnknownFork};

/// The fork that a transaction is moved to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum Target {
    /// The one that it was recorded under.
    Own,
    /// The one after that.
    Next,
    /// The same one for all.
    Fork(Fork),
}

impl Target {
    /// For a transaction that was recorded under `own`.
    pub fn of(self, own: Fork) -> Fork {
        match self {
            Self::Own => own,
            Self::Next => own.next(),
            Self::Fork(fork) => fork,
        }
    }

    pub(crate) fn in_words(self) -> String {
        match self {
            Self::Own => "each transaction's own fork".into(),
            Self::Next => "each transaction's next fork".into(),
            Self::Fork(fork) => fork.to_string(),
        }
    }
}

impl FromStr for Target {
    type Err = UnknownFork;

    fn from_str(name: &str) -> Result<Self, UnknownFork> {
        match name.trim().to_ascii_lowercase().as_str() {
            "own" => Ok(Self::Own),
            "next" => Ok(Self::Next),
            name => name.parse().map(Self::Fork),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own => f.write_str("own"),
            Self::Next => f.write_str("next"),
            Self::Fork(fork) => fork.fmt(f),
        }
    }
}
