//! A partial world: bare values with no proof, and so with no state root.

use super::{MerkleWorld, Witness, World};
use crate::chain::is_vacant_with_storage;
use alloy_primitives::{
    Address, B256, Bytes, KECCAK256_EMPTY, U256, keccak256,
    map::{AddressMap, AddressSet, B256Map, U256Map},
};
use serde::Deserialize;
use std::collections::BTreeMap;
use substate_evm::{Code, Overlay, State, StateError};
use substate_model::{Account, AccountWrite, BlockEnv, StateKey};

/// The state that a [`FlatWorld`] starts from.
pub(crate) trait Parent: State {
    /// As [`World::enter_transaction`].
    fn enter_transaction(&mut self, _index: usize) {}
}

impl Parent for Prestate {}
impl Parent for MerkleWorld<Witness> {}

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
        self.listed.as_ref().is_none_or(|listed| listed.contains(&address))
            || self.state.has_changed(address)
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

/// The state in a block bundle, where what is not listed does not exist, or is zero.
pub(crate) struct Prestate {
    env: BlockEnv,
    accounts: AddressMap<(Account, U256Map<U256>)>,
    code: B256Map<Code>,
    block_hashes: BTreeMap<u64, B256>,
}

impl Prestate {
    pub(crate) fn into_world(
        env: &BlockEnv,
        listings: AddressMap<Listing>,
        block_hashes: BTreeMap<u64, B256>,
    ) -> FlatWorld<Self> {
        let listed = listings.keys().copied().collect();
        let mut accounts = AddressMap::default();
        let mut code = B256Map::default();
        for (address, listing) in listings {
            let account = listing.account();
            code.entry(account.code_hash).or_insert_with(|| Code::new(listing.code));
            accounts.insert(address, (account, listing.storage));
        }
        FlatWorld::new(Self { env: env.clone(), accounts, code, block_hashes }, Some(listed))
    }
}

impl State for Prestate {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        Ok(self.accounts.get(&address).map(|(account, _)| *account))
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        let listed = self.accounts.get(&address).map(|(_, storage)| storage);
        Ok(listed.is_some_and(|storage| storage.values().any(|value| !value.is_zero()))
            || is_vacant_with_storage(self.env.chain_id, self.env.fork, address))
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        let listed = self.accounts.get(&address).and_then(|(_, storage)| storage.get(&key));
        Ok(listed.copied().unwrap_or_default())
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        self.code.get(&hash).cloned().ok_or_else(|| StateError::unknown(StateKey::Code(hash)))
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        let listed = self.block_hashes.get(&number).copied();
        listed.ok_or_else(|| StateError::unknown(StateKey::BlockHash(number)))
    }
}
