//! Names for slots, calls, events and reverts, from ABIs and the layouts of solc and Vyper.
//!
//! [`Symbols`] goes both ways: from a path such as `pool.reserves[token].amount` to a [`Variable`],
//! and from a run that a [`Watch`] has seen to an [`Explanation`]. Whatever users write for a value
//! is a JSON value, whose text is read by the Solidity type that it is meant for.

mod abi;
mod artifact;
mod book;
mod explanation;
mod names;
mod nearest;
mod standards;
mod storage;
mod symbols;
mod syntax;
mod value;
mod watch;

pub use abi::Decoded;
pub use artifact::{Artifact, Interface, SourceLines};
pub use book::Book;
pub use explanation::{CallLine, Change, ETHER, Explanation, Subject};
pub use names::Names;
pub use nearest::unknown;
pub use storage::{Declaration, Field, Variable};
pub use symbols::Symbols;
pub use syntax::Invocation;
pub use value::{Comparison, amount, text_of};
pub use watch::{Frame, Watch};

use substate_evm::StateError;

/// A name or a value that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum SymbolError {
    /// What was written is wrong.
    #[error("{0}")]
    Mistake(String),
    /// The state that it takes is not there.
    #[error(transparent)]
    State(#[from] StateError),
}

impl From<String> for SymbolError {
    fn from(problem: String) -> Self {
        Self::Mistake(problem)
    }
}
