use crate::{Code, State, StateError};
use alloy_primitives::{Address, B256, U256, map::AddressMap};
use substate_model::{Account, AccountRead, AncestorHash, Input, Slot};

/// The capture hook: a [`State`] that notes every read on its way to the state behind it.
///
/// Put it above any cache that outlives a transaction, and call [`Capture::take_input`] after
/// each one. `examples/record_from_revm.rs` does so from a plain revm loop.
#[derive(Debug)]
pub struct Capture<S> {
    /// The state that answers the reads.
    pub state: S,
    accounts: AddressMap<AccountRead>,
    block_hashes: Vec<AncestorHash>,
}

impl<S: State> Capture<S> {
    /// Starts with nothing read.
    pub fn new(state: S) -> Self {
        Self { state, accounts: AddressMap::default(), block_hashes: Vec::new() }
    }

    /// Everything read since the last call.
    pub fn take_input(&mut self) -> Input {
        let mut accounts: Vec<_> = self.accounts.drain().map(|(_, read)| read).collect();
        accounts.sort_unstable_by_key(|read| read.address);
        for read in &mut accounts {
            read.storage.sort_unstable_by_key(|slot| slot.key);
            read.storage.dedup();
        }
        let mut block_hashes = std::mem::take(&mut self.block_hashes);
        block_hashes.sort_unstable_by_key(|ancestor| ancestor.number);
        Input { accounts, block_hashes }
    }

    fn read(&mut self, address: Address) -> Result<&mut AccountRead, StateError> {
        use alloy_primitives::map::Entry;
        Ok(match self.accounts.entry(address) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let account = self.state.account(address)?;
                let has_storage =
                    account.is_some_and(|a| a.is_vacant()) && self.state.has_storage(address)?;
                new.insert(AccountRead { address, account, has_storage, storage: Vec::new() })
            }
        })
    }
}

impl<S: State> State for Capture<S> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        Ok(self.read(address)?.account)
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        Ok(self.read(address)?.has_storage)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        let value = self.state.slot(address, key)?;
        self.read(address)?.storage.push(Slot { key, value });
        Ok(value)
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        self.state.code(hash)
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        let ancestor = AncestorHash { number, hash: self.state.block_hash(number)? };
        if !self.block_hashes.contains(&ancestor) {
            self.block_hashes.push(ancestor);
        }
        Ok(ancestor.hash)
    }
}
