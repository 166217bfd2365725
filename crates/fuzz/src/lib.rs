//! Fuzzes deployed contracts in their recorded state, with no node, source or ABI.
//!
//! A [`Recording`] has a contract's state and its recorded calls. A [`Campaign`] explores from
//! there in rounds. Each round has a fixed number of lanes, which run on any thread with their own
//! seeded generator and are merged in order, so no result depends on the number of threads.

mod call_counts;
mod campaign;
mod conclusion;
mod contexts;
mod coverage;
mod interface;
mod lane;
mod learning;
mod model;
mod mutation;
mod recording;
mod similarity;
mod survey;
mod tracer;
mod values;

pub use call_counts::CallCounts;
pub use campaign::{Campaign, ContractReport, Knowledge, Options, Point, Standing};
pub use learning::Exploration;
pub use model::{DefUse, Machine, Model, Ordering, Sequence, Transition};
pub use recording::Recording;
pub use survey::{ContextEffect, Sensitivity};

use alloy_primitives::Address;
use substate_archive::ArchiveError;
use substate_evm::StateError;
use substate_model::TxRef;

type Rng = rand::rngs::Xoshiro256PlusPlus;

/// Fuzzing that could not be done. A finding is a result, and not one of these.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum FuzzError {
    #[error("no selected transaction reaches a contract at {0:#x}")]
    NoHistory(Address),
    #[error("{0:#x} has no code at the starting point; --at TX starts before another transaction")]
    NoCode(Address),
    #[error("transaction {0} is not in the archive")]
    UnknownTransaction(TxRef),
    #[error("the invariant `{0}` does not hold at the start, or calls what the contract lacks")]
    BrokenAtStart(String),
    #[error(
        "the invariant `{invariant}` does not hold at the start, on a guess of {key}; --rpc URL settles that"
    )]
    UnknownAtStart { invariant: String, key: substate_model::StateKey },
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error(transparent)]
    State(#[from] StateError),
}
