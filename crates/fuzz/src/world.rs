//! State in memory: where sequences start, and what they have changed.

use alloy_primitives::{
    Address, B256, U256,
    map::{AddressMap, B256Map, HashMap},
};
use substate_evm::{Code, State, StateError};
use substate_model::{Account, AccountWrite, Input, StateKey};

/// Some accounts, slots and code. As a [`State`], it guesses that all else is absent or zero.
#[derive(Clone, Debug, Default)]
pub struct World {
    /// `None` for one that is known not to exist.
    pub accounts: AddressMap<Option<Account>>,
    /// By account and key.
    pub slots: HashMap<(Address, U256), U256>,
    /// By hash.
    pub code: B256Map<Code>,
}

impl World {
    /// Takes in what a transaction read.
    pub(crate) fn read(&mut self, input: &Input) {
        for read in &input.accounts {
            self.accounts.insert(read.address, read.account);
            self.slots
                .extend(read.storage.iter().map(|slot| ((read.address, slot.key), slot.value)));
        }
    }

    /// Takes in what a transaction wrote.
    pub fn write(&mut self, writes: &[AccountWrite]) {
        for write in writes {
            self.accounts.insert(write.address, write.account);
            self.slots
                .extend(write.storage.iter().map(|slot| ((write.address, slot.key), slot.value)));
            if write.account.is_none() {
                self.slots.retain(|(address, _), _| *address != write.address);
            }
        }
    }

    pub(crate) fn code_at(&self, address: Address) -> Option<&Code> {
        self.code.get(&self.accounts.get(&address)?.as_ref()?.code()?)
    }
}

impl State for &World {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        Ok(self.accounts.get(&address).copied().flatten())
    }

    fn has_storage(&mut self, _: Address) -> Result<bool, StateError> {
        Ok(false)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        Ok(self.slots.get(&(address, key)).copied().unwrap_or_default())
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        self.code.get(&hash).cloned().ok_or_else(|| StateError::unknown(StateKey::Code(hash)))
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        Err(StateError::unknown(StateKey::BlockHash(number)))
    }
}
