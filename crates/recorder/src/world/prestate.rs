//! The state in a block bundle, where what is not listed does not exist, or is zero.

use super::{FlatWorld, KnownCode, Listing, Parent, Since};
use crate::chain::is_vacant_with_storage;
use alloy_primitives::{
    Address, B256, U256,
    map::{AddressMap, B256Map, U256Map},
};
use std::collections::BTreeMap;
use strum::VariantArray;
use substate_evm::{Code, State, StateError};
use substate_model::{Account, BlockEnv, StateKey, SystemKind};

#[derive(Default)]
pub(crate) struct Prestate {
    env: BlockEnv,
    accounts: AddressMap<Since<Option<Account>>>,
    slots: AddressMap<U256Map<Since<U256>>>,
    code: B256Map<Code>,
    block_hashes: BTreeMap<u64, B256>,
    /// Whether it has only what transactions read.
    is_traced: bool,
    transaction: Option<usize>,
}

impl Prestate {
    /// From the state before the block.
    pub(crate) fn into_world(
        env: &BlockEnv,
        listings: AddressMap<Listing>,
        block_hashes: BTreeMap<u64, B256>,
        known_code: &KnownCode,
    ) -> FlatWorld<Self> {
        let mut state = Self { env: env.clone(), block_hashes, ..Self::default() };
        state.add(listings, None, known_code);
        state.world()
    }

    /// From the state before each transaction.
    pub(crate) fn of_traces(
        env: &BlockEnv,
        traces: Vec<AddressMap<Listing>>,
        block_hashes: BTreeMap<u64, B256>,
        known_code: &KnownCode,
    ) -> FlatWorld<Self> {
        let mut state = Self { env: env.clone(), block_hashes, is_traced: true, ..Self::default() };
        for (index, trace) in traces.into_iter().enumerate() {
            state.add(trace, Some(index), known_code);
        }
        state.world()
    }

    fn add(&mut self, listings: AddressMap<Listing>, first: Option<usize>, known_code: &KnownCode) {
        for (address, listing) in listings {
            let contract = known_code.hashed(listing.code);
            let account = Account {
                nonce: listing.nonce,
                balance: listing.balance,
                code_hash: contract.hash,
            };
            // Tracers show an absent account as an empty one.
            let is_absent = self.is_traced && account == Account::EMPTY;
            let value = if is_absent { None } else { Some(account) };
            self.accounts.entry(address).or_insert(Since { first, value });
            self.code.entry(contract.hash).or_insert(contract.code);
            let slots = self.slots.entry(address).or_default();
            for (key, value) in listing.storage {
                slots.entry(key).or_insert(Since { first, value });
            }
        }
    }

    fn world(self) -> FlatWorld<Self> {
        let listed = self.accounts.keys().copied().collect();
        FlatWorld::new(self, Some(listed))
    }
}

impl Parent for Prestate {
    fn enter_transaction(&mut self, index: usize) {
        self.transaction = Some(index);
    }

    fn has_only_part_of(&self, address: Address) -> bool {
        let is_system_contract =
            SystemKind::VARIANTS.iter().any(|kind| kind.contract() == Some(address));
        self.is_traced && (is_system_contract || self.transaction.is_none())
    }
}

impl State for Prestate {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        Ok(self.accounts.get(&address).and_then(|listed| listed.at(self.transaction)?))
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        let listed = self.slots.get(&address).into_iter().flat_map(U256Map::values);
        let mut values = listed.filter_map(|slot| slot.at(self.transaction));
        Ok(values.any(|value| !value.is_zero())
            || is_vacant_with_storage(self.env.chain_id, self.env.fork, address))
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        let listed = self.slots.get(&address).and_then(|slots| slots.get(&key));
        Ok(listed.and_then(|slot| slot.at(self.transaction)).unwrap_or_default())
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        self.code.get(&hash).cloned().ok_or_else(|| StateError::unknown(StateKey::Code(hash)))
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        let listed = self.block_hashes.get(&number).copied();
        listed.ok_or_else(|| StateError::unknown(StateKey::BlockHash(number)))
    }
}
