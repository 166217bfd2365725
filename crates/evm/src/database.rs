//! Adapters between [`State`] and revm's [`Database`], in both directions.

use crate::{Code, State, StateError};
use alloy_primitives::{Address, B256, U256, map::B256Map};
use revm::{
    Database,
    state::{AccountInfo, Bytecode},
};
use substate_model::{Account, Fork};

/// A [`State`] as revm's [`Database`].
#[derive(Debug)]
pub struct StateDatabase<S> {
    /// The state that answers the reads.
    pub state: S,
    /// Decides whether code can be a delegation.
    pub fork: Fork,
}

impl<S: State> Database for StateDatabase<S> {
    type Error = StateError;

    fn basic(&mut self, address: Address) -> Result<Option<AccountInfo>, StateError> {
        // Code is left for revm to ask for: a source may lack code that never runs.
        Ok(self.state.account(address)?.map(|Account { nonce, balance, code_hash }| AccountInfo {
            balance,
            nonce,
            code_hash,
            account_id: None,
            code: None,
        }))
    }

    fn code_by_hash(&mut self, hash: B256) -> Result<Bytecode, StateError> {
        Ok(self.state.code(hash)?.into_bytecode(self.fork))
    }

    fn storage(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        self.state.slot(address, key)
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        self.state.block_hash(number)
    }
}

/// Any revm [`Database`] as a [`State`], to capture substates from a caller's own EVM.
#[derive(Debug)]
pub struct DatabaseState<D> {
    /// The database that answers the reads.
    pub database: D,
    /// A database may hand out code with its account and never by hash.
    code: B256Map<Code>,
}

impl<D: Database> DatabaseState<D> {
    /// Wraps `database`.
    pub fn new(database: D) -> Self {
        Self { database, code: B256Map::default() }
    }
}

impl<D: Database> State for DatabaseState<D> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        let Some(info) = self.database.basic(address).map_err(StateError::failed)? else {
            return Ok(None);
        };
        if let Some(code) = &info.code {
            self.code.insert(info.code_hash, Code(code.clone()));
        }
        Ok(Some(account_of(&info)))
    }

    /// revm's databases cannot tell, and stock revm creates contracts as if there were none.
    fn has_storage(&mut self, _: Address) -> Result<bool, StateError> {
        Ok(false)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        self.database.storage(address, key).map_err(StateError::failed)
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        match self.code.get(&hash) {
            Some(code) => Ok(code.clone()),
            None => self.database.code_by_hash(hash).map(Code).map_err(StateError::failed),
        }
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        self.database.block_hash(number).map_err(StateError::failed)
    }
}

pub(crate) const fn account_of(info: &AccountInfo) -> Account {
    Account { nonce: info.nonce, balance: info.balance, code_hash: info.code_hash }
}
