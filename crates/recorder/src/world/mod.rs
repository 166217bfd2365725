//! The state that a block is executed on.

mod flat;
mod known_code;
mod merkle;
mod prestate;
mod trie;
mod witness;

pub(crate) use flat::{FlatWorld, Listing, Parent, Since};
pub(crate) use known_code::KnownCode;
pub(crate) use merkle::{MerkleSource, MerkleWorld, NodeKey};
pub(crate) use prestate::Prestate;
pub(crate) use witness::Witness;

use alloy_primitives::{Address, B256};
use substate_evm::{Code, State, StateError};
use substate_model::AccountWrite;

/// A [`State`] that moves on with each transaction.
pub(crate) trait World: State {
    /// Takes in the changes of one transaction or system step, and the code that it deployed.
    fn apply(&mut self, writes: &[AccountWrite], code: Vec<(B256, Code)>)
    -> Result<(), StateError>;

    /// Says that the reads that follow are those of this transaction, or come after it.
    fn enter_transaction(&mut self, _index: usize) {}

    /// The state root, if the world is complete enough to have one.
    fn root(&mut self) -> Result<Option<B256>, StateError>;

    /// Whether the source speaks for this account even if no transaction read it.
    fn vouches_for(&self, _address: Address) -> bool {
        true
    }
}
