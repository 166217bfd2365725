//! Accounts that the EVM loads for every call, though few calls depend on them.
//!
//! These are the sender of a free call, the coinbase, and the precompiles. An archive with gaps seldom
//! knows them, so they are taken for absent, and the call stands only if nothing has looked at them.

use crate::{trace::is_precompile, what_if::Imagined};
use alloy_primitives::{Address, B256, U256};
use substate_evm::{
    Code, Executor, Instruction, Observer, State, StateError, revm::bytecode::opcode::*,
};
use substate_model::{Account, BlockEnv, BlockRecord, Fork, Message, StateKey};

pub(super) struct Bystanders<'a, S> {
    state: S,
    env: &'a BlockEnv,
    message: &'a Message,
    assumed: Vec<Address>,
}

impl<'a, S: State> Bystanders<'a, S> {
    pub(super) const fn new(state: S, env: &'a BlockEnv, message: &'a Message) -> Self {
        Self { state, env, message, assumed: Vec::new() }
    }

    /// Fails with the first of the accounts taken for absent on which the run may depend.
    pub(super) fn require_unnoticed(
        &self,
        run: &Imagined,
        executor: &mut Executor,
    ) -> Result<(), StateError> {
        if self.assumed.is_empty() {
            return Ok(());
        }
        let mut watch = Watch { assumed: &self.assumed, fork: self.env.fork, noticed: None };
        run.subject_in(&BlockRecord::default()).observe(executor, &mut watch)?;
        watch.noticed.map_or(Ok(()), |address| Err(StateError::unknown(StateKey::Account(address))))
    }

    fn may_stand_by(&self, address: Address) -> bool {
        let Message { from, to, value, max_fee_per_gas, authorizations, .. } = self.message;
        if !authorizations.is_empty() {
            return false;
        }
        if address == *from {
            return value.is_zero()
                && max_fee_per_gas.is_zero()
                && to.is_some_and(|to| to != *from);
        }
        if is_precompile(address, self.env.fork) {
            return value.is_zero() || *to != Some(address);
        }
        address == self.env.coinbase && *to != Some(address)
    }
}

impl<S: State> State for Bystanders<'_, S> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        match self.state.account(address) {
            Err(StateError::Unknown(_)) if self.may_stand_by(address) => {
                self.assumed.push(address);
                Ok(None)
            }
            account => account,
        }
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

struct Watch<'a> {
    assumed: &'a [Address],
    fork: Fork,
    noticed: Option<Address>,
}

impl Observer for Watch<'_> {
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let address_at = |depth| Address::from_word(instruction.peek(depth).into());
        let named = match instruction.opcode() {
            BALANCE | EXTCODESIZE | EXTCODECOPY | EXTCODEHASH | SELFDESTRUCT => Some(address_at(0)),
            // The price of a call depends on whether its callee exists, if it pays or the fork is old.
            CALL if !instruction.peek(2).is_zero() || self.fork < Fork::SpuriousDragon => {
                Some(address_at(1))
            }
            CALL | CALLCODE | DELEGATECALL | STATICCALL
                if !is_precompile(address_at(1), self.fork) =>
            {
                Some(address_at(1))
            }
            _ => None,
        };
        if let Some(address) = named.filter(|address| self.assumed.contains(address)) {
            self.noticed.get_or_insert(address);
        }
        instruction.execute();
    }
}
