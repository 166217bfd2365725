//! Fuzzes deployed contracts in their recorded state, with no node, source or ABI.
//!
//! A [`Recording`] has a contract's state and its recorded calls. A [`Campaign`] explores from
//! there in rounds. Each round has a fixed number of lanes, which run on any thread with their own
//! seeded generator and are merged in order, so no result depends on the number of threads.

mod agent;
mod call_counts;
mod campaign;
mod context;
mod coverage;
mod finding;
mod interface;
mod invariant;
mod lane;
mod learning;
mod model;
mod mutation;
mod oracle;
mod probe;
mod recording;
mod reproducer;
mod runner;
mod similarity;
mod staging;
mod step;
mod survey;
mod values;
mod wording;
mod world;

pub use agent::{AGENT, STRANGER, WEALTH};
pub use call_counts::CallCounts;
pub use campaign::{Campaign, ContractReport, Knowledge, Options, Point, Standing};
pub use context::{CalleeFault, Context};
pub use finding::Finding;
pub use invariant::Invariant;
pub use learning::Exploration;
pub use model::{DefUse, Function, Machine, Model, Ordering, Source, Transition};
pub use oracle::Oracle;
pub use recording::Recording;
pub use reproducer::{Reproducer, Trial};
pub use staging::made_up_block_hash;
pub use step::{Reaction, Step};
pub use survey::{ContextEffect, Sensitivity};
pub use world::World;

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
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error(transparent)]
    State(#[from] StateError),
}
