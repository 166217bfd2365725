use crate::Code;
use alloy_primitives::{Address, B256, U256};
use std::error::Error;
use substate_model::{Account, StateKey};

/// The world as a message finds it. Reads take `&mut self` so that they can cache and capture.
pub trait State {
    /// The account at `address`; `None` if there is none.
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError>;

    /// Whether a [vacant](Account::is_vacant) account has storage.
    fn has_storage(&mut self, address: Address) -> Result<bool, StateError>;

    /// One slot of an account that has been read.
    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError>;

    /// The code of an account that has been read.
    fn code(&mut self, hash: B256) -> Result<Code, StateError>;

    /// The hash of one of the 256 most recent ancestors.
    fn block_hash(&mut self, number: u64) -> Result<B256, StateError>;
}

impl<S: State + ?Sized> State for &mut S {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        (**self).account(address)
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        (**self).has_storage(address)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        (**self).slot(address, key)
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        (**self).code(hash)
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        (**self).block_hash(number)
    }
}

/// The state of a chain in which nothing exists.
#[derive(Clone, Copy, Debug, Default)]
pub struct EmptyState;

impl State for EmptyState {
    fn account(&mut self, _: Address) -> Result<Option<Account>, StateError> {
        Ok(None)
    }

    fn has_storage(&mut self, _: Address) -> Result<bool, StateError> {
        Ok(false)
    }

    fn slot(&mut self, _: Address, _: U256) -> Result<U256, StateError> {
        Ok(U256::ZERO)
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        Err(StateError::unknown(StateKey::Code(hash)))
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        Err(StateError::unknown(StateKey::BlockHash(number)))
    }
}

/// A read that has no answer. It ends the run: unknown is not zero.
#[derive(Debug, thiserror::Error)]
pub enum StateError {
    /// The state does not hold this value.
    #[error("{0} is not known")]
    Unknown(Box<StateKey>),
    /// Whatever holds the state failed.
    #[error(transparent)]
    Failed(Box<dyn Error + Send + Sync>),
}

impl StateError {
    /// `key` is not in the state.
    #[cold]
    pub fn unknown(key: StateKey) -> Self {
        Self::Unknown(Box::new(key))
    }

    /// Wraps a failure of the store behind a state.
    #[cold]
    pub fn failed(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Failed(cause.into())
    }
}

impl revm::context::DBErrorMarker for StateError {}
