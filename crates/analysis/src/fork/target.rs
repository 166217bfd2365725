use alloy_primitives::{U128, U256};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::{fmt, str::FromStr};
use substate_model::{BlockEnv, Fork, UnknownFork};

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

/// A block under another fork. What it lacks gets the value that changes the least: no base fee,
/// the lowest blob fee, and for opcode `0x44` the answer that it had.
pub(super) fn moved(env: &BlockEnv, fork: Fork) -> BlockEnv {
    let opcode_0x44 = env.prev_randao.map_or(env.difficulty, Into::into);
    BlockEnv {
        fork,
        difficulty: if fork < Fork::Paris { opcode_0x44 } else { U256::ZERO },
        prev_randao: (fork >= Fork::Paris).then(|| opcode_0x44.into()),
        base_fee: (fork >= Fork::London).then(|| env.base_fee.unwrap_or(0)),
        excess_blob_gas: (fork >= Fork::Cancun).then(|| env.excess_blob_gas.unwrap_or(0)),
        blob_base_fee: (fork >= Fork::Cancun).then(|| env.blob_base_fee.unwrap_or(U128::ONE)),
        ..*env
    }
}
