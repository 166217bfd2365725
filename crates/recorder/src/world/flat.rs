//! A partial world: bare values with no proof, and so with no state root.

use super::{MerkleWorld, Witness, World};
use alloy_primitives::{
    Address, B256, Bytes, KECCAK256_EMPTY, U256, keccak256,
    map::{AddressSet, U256Map},
};
use serde::Deserialize;
use substate_evm::{Code, Overlay, State, StateError};
use substate_model::{Account, AccountWrite};

/// The state that a [`FlatWorld`] starts from.
pub(crate) trait Parent: State {
    /// As [`World::enter_transaction`].
    fn enter_transaction(&mut self, _index: usize) {}

    /// Whether it may lack slots of this account that a system step reads.
    fn has_only_part_of(&self, _address: Address) -> bool {
        false
    }
}

impl Parent for MerkleWorld<Witness> {}

/// A value, and the first transaction that may use it; `None` if it holds from the block's start.
///
/// A trace shows the state before its own transaction. That is the parent's too only if nothing
/// earlier changed it, which is known once execution gets there and still asks the parent.
#[derive(Clone, Copy)]
pub(crate) struct Since<T> {
    pub(crate) first: Option<usize>,
    pub(crate) value: T,
}

impl<T> Since<T> {
    pub(crate) const fn start(value: T) -> Self {
        Self { first: None, value }
    }

    pub(crate) fn at(self, transaction: Option<usize>) -> Option<T> {
        (self.first <= transaction).then_some(self.value)
    }
}

/// The changes of a block so far, over the state at its parent.
pub(crate) struct FlatWorld<S> {
    pub(crate) state: Overlay<S>,
    /// Where given, the only accounts that the source speaks for, besides those that changed.
    listed: Option<AddressSet>,
}

impl<S: State> FlatWorld<S> {
    pub(crate) fn new(parent: S, listed: Option<AddressSet>) -> Self {
        Self { state: Overlay::new(parent), listed }
    }
}

impl<S: State> State for FlatWorld<S> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        self.state.account(address)
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        self.state.has_storage(address)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        self.state.slot(address, key)
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        self.state.code(hash)
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        self.state.block_hash(number)
    }
}

impl<S: Parent> World for FlatWorld<S> {
    fn enter_transaction(&mut self, index: usize) {
        self.state.base.enter_transaction(index);
    }

    fn apply(
        &mut self,
        writes: &[AccountWrite],
        code: Vec<(B256, Code)>,
    ) -> Result<(), StateError> {
        self.state.write(writes);
        for (hash, code) in code {
            self.state.add_code(hash, code);
        }
        Ok(())
    }

    fn root(&mut self) -> Result<Option<B256>, StateError> {
        Ok(None)
    }

    fn vouches_for(&self, address: Address) -> bool {
        let is_listed = self.listed.as_ref().is_none_or(|listed| listed.contains(&address));
        (is_listed || self.state.has_changed(address)) && !self.state.base.has_only_part_of(address)
    }
}

/// An account in the shape of geth's `prestateTracer`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Listing {
    pub(crate) balance: U256,
    #[serde(with = "alloy_serde::quantity")]
    pub(crate) nonce: u64,
    pub(crate) code: Bytes,
    pub(crate) storage: U256Map<U256>,
}

impl Listing {
    pub(crate) fn account(&self) -> Account {
        let code_hash = if self.code.is_empty() { KECCAK256_EMPTY } else { keccak256(&self.code) };
        Account { nonce: self.nonce, balance: self.balance, code_hash }
    }
}
