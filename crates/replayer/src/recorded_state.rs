use alloy_primitives::{Address, B256, U256, map::B256Map};
use substate_evm::{Code, State, StateError};
use substate_model::{Account, AccountRead, Input, StateKey};

/// Somewhere to get code by its hash.
pub trait CodeSource {
    /// The code with this hash.
    fn code(&self, hash: B256) -> Result<Code, StateError>;
}

impl CodeSource for B256Map<Code> {
    fn code(&self, hash: B256) -> Result<Code, StateError> {
        self.get(&hash).cloned().ok_or_else(|| StateError::unknown(StateKey::Code(hash)))
    }
}

/// A substate's input as a [`State`]. Whatever it does not hold is unknown, and never zero.
#[derive(Clone, Copy)]
#[expect(missing_debug_implementations, reason = "a code source may be a whole archive")]
pub struct RecordedState<'a> {
    /// What the transaction read.
    pub input: &'a Input,
    /// The code that the input names.
    pub code: &'a dyn CodeSource,
}

impl RecordedState<'_> {
    fn read(&self, address: Address) -> Result<&AccountRead, StateError> {
        self.input.get(address).ok_or_else(|| StateError::unknown(StateKey::Account(address)))
    }
}

impl State for RecordedState<'_> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        Ok(self.read(address)?.account)
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        Ok(self.read(address)?.has_storage)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        self.read(address)?
            .slot(key)
            .ok_or_else(|| StateError::unknown(StateKey::Slot(address, key)))
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        self.code.code(hash)
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        self.input
            .block_hash(number)
            .ok_or_else(|| StateError::unknown(StateKey::BlockHash(number)))
    }
}
