//! The state of a what-if run: overrides, then the record, then what is certain from elsewhere.

use super::Assessment;
use crate::history::Found;
use alloy_primitives::{
    Address, B256, U256, keccak256,
    map::{AddressMap, B256Map, HashMap},
};
use substate_evm::{Code, State, StateError};
use substate_model::{Account, AccountOverride, Overrides, StateKey};
use substate_replayer::Subject;

/// [`Overrides`], with their code hashed and analysed.
pub(super) struct Replacements {
    accounts: AddressMap<(AccountOverride, Option<B256>)>,
    code: B256Map<Code>,
}

impl Replacements {
    pub(super) fn new(Overrides(overrides): &Overrides) -> Self {
        let accounts = overrides
            .iter()
            .map(|(address, new)| (*address, (new.clone(), new.code.as_ref().map(keccak256))));
        let code = overrides
            .values()
            .filter_map(|new| new.code.clone())
            .map(|code| (keccak256(&code), Code::new(code)));
        Self { accounts: accounts.collect(), code: code.collect() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.accounts.is_empty()
    }
}

pub(super) struct WhatIfState<'a> {
    assessment: &'a Assessment<'a>,
    subject: Subject<'a>,
    replaces: bool,
    /// Whether any read has been answered by an override.
    pub(super) has_replaced: bool,
    /// Added to the sender's balance.
    pub(super) top_up: U256,
    accounts: AddressMap<(Option<Account>, bool)>,
    slots: HashMap<(Address, U256), U256>,
    block_hashes: HashMap<u64, B256>,
    node: Option<Box<dyn State + 'a>>,
}

impl<'a> WhatIfState<'a> {
    pub(super) fn new(assessment: &'a Assessment<'a>, subject: Subject<'a>) -> Self {
        let (accounts, slots, block_hashes, node) = Default::default();
        Self {
            assessment,
            subject,
            replaces: false,
            has_replaced: false,
            top_up: U256::ZERO,
            accounts,
            slots,
            block_hashes,
            node,
        }
    }

    /// Switches the overrides on or off.
    pub(super) const fn replacing(&mut self, replaces: bool) -> &mut Self {
        self.replaces = replaces;
        self
    }

    pub(super) fn filled(&self) -> usize {
        self.accounts.len() + self.slots.len() + self.block_hashes.len()
    }

    /// The transaction that deploys a contract would only collide with its replacement.
    #[inline]
    fn replacement(&mut self, address: Address) -> Option<&'a (AccountOverride, Option<B256>)> {
        let new = self.assessment.replacements.accounts.get(&address).filter(|_| self.replaces)?;
        let substate = self.subject.substate;
        let was_vacant = substate
            .input
            .get(address)
            .is_some_and(|read| read.account.is_none_or(|account| account.is_vacant()));
        let has_code =
            substate.output.write(address).and_then(|write| write.account?.code()).is_some();
        let is_deployed_here = was_vacant && has_code && address != substate.message.from;
        self.has_replaced |= !is_deployed_here;
        (!is_deployed_here).then_some(new)
    }

    fn node(&mut self, key: StateKey) -> Result<&mut (dyn State + 'a), StateError> {
        // A node is asked by the hash of the parent, which an imported block lacks.
        let node = self.assessment.node.filter(|_| !self.subject.block.is_from_peer());
        let node = node.ok_or_else(|| StateError::unknown(key))?;
        let block =
            self.assessment.history.block(self.subject.env.number).map_err(StateError::failed)?;
        Ok(self.node.get_or_insert_with(|| node.before(&block)).as_mut())
    }

    /// The account as history has it, and whether it is vacant with storage.
    #[inline]
    fn historical(&mut self, address: Address) -> Result<(Option<Account>, bool), StateError> {
        if let Some(read) = self.subject.substate.input.get(address) {
            return Ok((read.account, read.has_storage));
        }
        if let Some(filled) = self.accounts.get(&address) {
            return Ok(*filled);
        }
        let key = StateKey::Account(address);
        let filled = match self
            .assessment
            .history
            .account(self.subject.position(), address)
            .map_err(StateError::failed)?
        {
            Found::Certain(filled) => filled,
            Found::AsBeforeTheBlock => {
                (self.node(key)?.account(address)?, self.node(key)?.has_storage(address)?)
            }
            Found::Unknown => return Err(StateError::unknown(key)),
        };
        Ok(*self.accounts.entry(address).or_insert(filled))
    }

    #[cold]
    fn fill_slot(&mut self, address: Address, slot: U256) -> Result<U256, StateError> {
        let (account, has_storage) = self.historical(address)?;
        let Some(account) = account.filter(|account| !account.is_vacant() || has_storage) else {
            return Ok(U256::ZERO);
        };
        if let Some(filled) = self.slots.get(&(address, slot)) {
            return Ok(*filled);
        }
        let found = self.assessment.history.slot(
            self.subject.position(),
            address,
            slot,
            account.code().is_some(),
        );
        let key = StateKey::Slot(address, slot);
        let value = match found.map_err(StateError::failed)? {
            Found::Certain(value) => value,
            Found::AsBeforeTheBlock => self.node(key)?.slot(address, slot)?,
            Found::Unknown => return Err(StateError::unknown(key)),
        };
        Ok(*self.slots.entry((address, slot)).or_insert(value))
    }
}

impl State for WhatIfState<'_> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        let mut account = self.historical(address)?.0;
        if let Some((new, code_hash)) = self.replacement(address) {
            let old = account.unwrap_or_default();
            account = Some(Account {
                nonce: new.nonce.map_or(old.nonce, |nonce| nonce.to()),
                balance: new.balance.unwrap_or(old.balance),
                code_hash: code_hash.unwrap_or(old.code_hash),
            });
        }
        if !self.top_up.is_zero() && address == self.subject.substate.message.from {
            let sender = account.get_or_insert_default();
            sender.balance = sender.balance.saturating_add(self.top_up);
        }
        Ok(account)
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        Ok(self.historical(address)?.1)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        if let Some((AccountOverride { state, state_diff, .. }, _)) = self.replacement(address) {
            let listed =
                state.as_ref().or(state_diff.as_ref()).and_then(|slots| slots.get(&key).copied());
            if let Some(value) = listed.or(state.as_ref().map(|_| U256::ZERO)) {
                return Ok(value);
            }
        }
        let recorded = self.subject.substate.input.get(address).and_then(|read| read.slot(key));
        recorded.map_or_else(|| self.fill_slot(address, key), Ok)
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        if let Some(new) = self.assessment.replacements.code.get(&hash) {
            return Ok(new.clone());
        }
        match self.subject.code.code(hash) {
            Err(StateError::Unknown(key)) => {
                // A node gives code by address.
                let owner = self.subject.substate.contracts().find(|(_, code)| *code == hash);
                let node = self.node(*key)?;
                owner.map(|(address, _)| node.account(address)).transpose()?;
                node.code(hash)
            }
            result => result,
        }
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        if let Some(known) = self.subject.substate.input.block_hash(number) {
            return Ok(known);
        }
        let hash = match self.assessment.history.block_hash(number).map_err(StateError::failed)? {
            Some(hash) => hash,
            None => self.node(StateKey::BlockHash(number))?.block_hash(number)?,
        };
        Ok(*self.block_hashes.entry(number).or_insert(hash))
    }
}
