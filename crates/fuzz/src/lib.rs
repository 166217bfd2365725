//! Fuzzes deployed contracts in their recorded state, with no node, source or ABI.
//!
//! A [`Recording`] has a contract's state and its recorded calls. A [`Campaign`] explores from
//! there in rounds. Each round has a fixed number of lanes, which run on any thread with their own
//! seeded generator and are merged in order, so no result depends on the number of threads.

mod assets;
mod call_counts;
mod campaign;
mod conclusion;
mod constants;
mod contexts;
mod coverage;
mod dictionary;
mod interface;
mod invariants;
mod lane;
mod learning;
mod lines;
mod merging;
mod minimization;
mod model;
mod moves;
mod mutation;
mod nearby;
mod options;
mod preparation;
mod recording;
mod report;
mod senders;
mod similarity;
mod stake;
mod standing;
mod surroundings;
mod survey;
mod tally;
mod tracer;
mod values;

pub use call_counts::CallCounts;
pub use campaign::Campaign;
pub use learning::Exploration;
pub use model::{DefUse, Machine, Model, Ordering, Sequence, Transition};
pub use options::{Knowledge, Options};
pub use recording::Recording;
pub use report::{ContractReport, Point};
pub use standing::Standing;
pub use survey::{ContextEffect, Sensitivity};
pub use tally::FunctionReport;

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
    #[error("the invariant `{title}` {problem}")]
    Invariant { title: String, problem: String },
    #[error("{0}")]
    UnknownFunction(String),
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error(transparent)]
    State(#[from] StateError),
}
