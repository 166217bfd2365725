use crate::{Code, Effects, State, StateError};
use alloy_primitives::{
    Address, B256, Bytes, U256, keccak256,
    map::{AddressMap, B256Map, U256Map},
};
use std::sync::Arc;
use substate_model::{Account, AccountOverride, AccountWrite, Input, Overrides};

/// Changes and overrides, laid over any state.
///
/// A clone shares the changes until either side adds to them, and then still shares the storage of
/// every account that stays as it is. Over `()`, it is the changes alone.
#[derive(Clone, Debug, Default)]
pub struct Overlay<S> {
    /// Answers for whatever has not changed.
    pub base: S,
    changes: Arc<Changes>,
}

#[derive(Clone, Debug, Default)]
struct Changes {
    accounts: AddressMap<AccountChange>,
    code: Arc<B256Map<Code>>,
}

/// A field that is `None` has the value that the base gives it.
#[derive(Clone, Debug, Default)]
struct AccountChange {
    exists: Option<bool>,
    nonce: Option<u64>,
    balance: Option<U256>,
    code_hash: Option<B256>,
    storage: Arc<U256Map<U256>>,
    /// Whether none of the base's storage is left, as after a deletion.
    is_wiped: bool,
}

impl AccountChange {
    /// The account, if none of it comes from the base.
    fn whole(&self) -> Option<Option<Account>> {
        if !self.exists? {
            return Some(None);
        }
        Some(Some(Account {
            nonce: self.nonce?,
            balance: self.balance?,
            code_hash: self.code_hash?,
        }))
    }

    fn set_account(&mut self, account: Option<Account>) {
        let Account { nonce, balance, code_hash } = account.unwrap_or_default();
        self.exists = Some(account.is_some());
        self.nonce = Some(nonce);
        self.balance = Some(balance);
        self.code_hash = Some(code_hash);
        if account.is_none() {
            self.wipe();
        }
    }

    fn set_slot(&mut self, key: U256, value: U256) {
        Arc::make_mut(&mut self.storage).insert(key, value);
    }

    fn wipe(&mut self) {
        self.storage = Arc::default();
        self.is_wiped = true;
    }
}

impl<S> Overlay<S> {
    /// Starts with no change.
    pub fn new(base: S) -> Self {
        Self { base, changes: Arc::default() }
    }

    /// The same changes over another state.
    pub fn over<T>(&self, base: T) -> Overlay<T> {
        Overlay { base, changes: Arc::clone(&self.changes) }
    }

    fn change(&mut self, address: Address) -> &mut AccountChange {
        Arc::make_mut(&mut self.changes).accounts.entry(address).or_default()
    }

    fn existing(&mut self, address: Address) -> &mut AccountChange {
        let change = self.change(address);
        change.exists = Some(true);
        change
    }

    /// Takes in what a run wrote, and the code that it deployed.
    pub fn apply(&mut self, effects: &Effects) {
        self.write(&effects.output.writes);
        for (hash, code) in &effects.new_code {
            self.add_code(*hash, code.clone());
        }
    }

    /// Takes in what a transaction wrote.
    pub fn write(&mut self, writes: &[AccountWrite]) {
        for write in writes {
            let change = self.change(write.address);
            change.set_account(write.account);
            for slot in &write.storage {
                change.set_slot(slot.key, slot.value);
            }
        }
    }

    /// Takes in what a transaction read, as the values from now on.
    pub fn remember(&mut self, input: &Input) {
        for read in &input.accounts {
            let change = self.change(read.address);
            change.set_account(read.account);
            if read.account.is_some_and(|account| account.is_vacant()) && !read.has_storage {
                change.wipe();
            }
            for slot in &read.storage {
                change.set_slot(slot.key, slot.value);
            }
        }
    }

    /// Takes in the whole accounts of another overlay, with their slots and code.
    pub fn absorb<T>(&mut self, other: &Overlay<T>) {
        for (address, account) in other.own_accounts() {
            self.set_account(address, account);
            other.own_slots(address).for_each(|(key, value)| self.set_slot(address, key, value));
        }
        for (hash, code) in other.changes.code.iter() {
            self.add_code(*hash, code.clone());
        }
    }

    /// Takes in overrides with geth's meaning. An account that has one exists.
    pub fn replace(&mut self, Overrides(overrides): &Overrides) {
        for (&address, AccountOverride { balance, nonce, code, state, state_diff }) in overrides {
            let change = self.existing(address);
            change.balance = balance.or(change.balance);
            change.nonce = nonce.map(|nonce| nonce.to()).or(change.nonce);
            if state.is_some() {
                change.wipe();
            }
            for (key, value) in state.iter().chain(state_diff).flatten() {
                change.set_slot(*key, *value);
            }
            if let Some(code) = code {
                self.set_code(address, code.clone());
            }
        }
    }

    /// Replaces an account. `None` deletes it, with its storage.
    pub fn set_account(&mut self, address: Address, account: Option<Account>) {
        self.change(address).set_account(account);
    }

    /// Replaces a balance, and leaves the rest of the account to the base.
    pub fn set_balance(&mut self, address: Address, balance: U256) {
        self.existing(address).balance = Some(balance);
    }

    /// Replaces a nonce, and leaves the rest of the account to the base.
    pub fn set_nonce(&mut self, address: Address, nonce: u64) {
        self.existing(address).nonce = Some(nonce);
    }

    /// Replaces an account's code, and leaves the rest of it to the base.
    pub fn set_code(&mut self, address: Address, code: Bytes) {
        let hash = keccak256(&code);
        self.existing(address).code_hash = Some(hash);
        self.add_code(hash, Code::new(code));
    }

    /// Replaces one slot.
    pub fn set_slot(&mut self, address: Address, key: U256, value: U256) {
        self.change(address).set_slot(key, value);
    }

    /// Makes every slot of an account zero.
    pub fn clear_storage(&mut self, address: Address) {
        self.change(address).wipe();
    }

    /// Makes code available by its hash.
    pub fn add_code(&mut self, hash: B256, code: Code) {
        Arc::make_mut(&mut Arc::make_mut(&mut self.changes).code).insert(hash, code);
    }

    /// Takes back every change to an account.
    pub fn forget(&mut self, address: Address) {
        Arc::make_mut(&mut self.changes).accounts.remove(&address);
    }

    /// Whether it changes any account.
    pub fn has_changes(&self) -> bool {
        !self.changes.accounts.is_empty()
    }

    /// Whether it changes anything of this account.
    pub fn has_changed(&self, address: Address) -> bool {
        self.changes.accounts.contains_key(&address)
    }

    /// An account's balance, if the changes set it.
    pub fn own_balance(&self, address: Address) -> Option<U256> {
        self.changes.accounts.get(&address)?.balance
    }

    /// The accounts that the changes set in full, in no order. A deleted one is `None`.
    pub fn own_accounts(&self) -> impl Iterator<Item = (Address, Option<Account>)> {
        let accounts = self.changes.accounts.iter();
        accounts.filter_map(|(address, change)| Some((*address, change.whole()?)))
    }

    /// The keys and values of the slots of an account that the changes set, in no order.
    pub fn own_slots(&self, address: Address) -> impl Iterator<Item = (U256, U256)> {
        let change = self.changes.accounts.get(&address);
        change
            .into_iter()
            .flat_map(|change| change.storage.iter().map(|(key, value)| (*key, *value)))
    }

    /// An account's code, if the changes set it and have its bytes.
    pub fn own_code(&self, address: Address) -> Option<&Code> {
        let hash = self.changes.accounts.get(&address)?.code_hash?;
        self.changes.code.get(&hash).filter(|code| !code.bytes().is_empty())
    }
}

impl<S: State> State for Overlay<S> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        let change = self.changes.accounts.get(&address);
        let Some(change) = change.filter(|change| change.exists.is_some()) else {
            return self.base.account(address);
        };
        if let Some(account) = change.whole() {
            return Ok(account);
        }
        let base = self.base.account(address)?.unwrap_or_default();
        Ok(Some(Account {
            nonce: change.nonce.unwrap_or(base.nonce),
            balance: change.balance.unwrap_or(base.balance),
            code_hash: change.code_hash.unwrap_or(base.code_hash),
        }))
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        match self.changes.accounts.get(&address) {
            Some(change) if change.storage.values().any(|value| !value.is_zero()) => Ok(true),
            Some(change) if change.is_wiped => Ok(false),
            _ => self.base.has_storage(address),
        }
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        match self.changes.accounts.get(&address) {
            Some(change) if let Some(value) = change.storage.get(&key) => Ok(*value),
            Some(change) if change.is_wiped => Ok(U256::ZERO),
            _ => self.base.slot(address, key),
        }
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        match self.changes.code.get(&hash) {
            Some(code) => Ok(code.clone()),
            None => self.base.code(hash),
        }
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        self.base.block_hash(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::EmptyState;
    use substate_model::Slot;

    const CONTRACT: Address = Address::repeat_byte(0xc0);
    const ONE: U256 = U256::ONE;

    /// A contract with nonce 1, whose slot 1 holds 1.
    fn base() -> Overlay<EmptyState> {
        let mut base = Overlay::default();
        base.set_nonce(CONTRACT, 1);
        base.set_slot(CONTRACT, ONE, ONE);
        base
    }

    #[test]
    fn a_deletion_takes_the_storage_even_if_the_account_comes_back() {
        let mut state = Overlay::new(base());
        state.write(&[AccountWrite { address: CONTRACT, account: None, storage: Vec::new() }]);
        assert_eq!(state.account(CONTRACT).unwrap(), None);
        state.set_balance(CONTRACT, ONE);
        assert_eq!(
            state.account(CONTRACT).unwrap(),
            Some(Account { balance: ONE, ..Account::EMPTY })
        );
        assert_eq!(state.slot(CONTRACT, ONE).unwrap(), U256::ZERO);
        assert!(!state.has_storage(CONTRACT).unwrap());
    }

    #[test]
    fn an_override_replaces_only_what_it_names() {
        let slots = Some([(U256::ZERO, ONE)].into());
        let cases = [
            (AccountOverride { balance: Some(ONE), ..Default::default() }, ONE),
            (AccountOverride { state_diff: slots.clone(), ..Default::default() }, ONE),
            (AccountOverride { state: slots, ..Default::default() }, U256::ZERO),
        ];
        for (replacement, unlisted_slot) in cases {
            let mut state = Overlay::new(base());
            state.replace(&Overrides([(CONTRACT, replacement)].into()));
            assert_eq!(state.account(CONTRACT).unwrap().unwrap().nonce, 1);
            assert_eq!(state.slot(CONTRACT, ONE).unwrap(), unlisted_slot);
        }
    }

    #[test]
    fn a_clone_keeps_its_own_changes() {
        let mut original = base();
        let mut clone = original.clone();
        let storage = vec![Slot { key: ONE, value: U256::MAX }];
        clone.write(&[AccountWrite { address: CONTRACT, account: Some(Account::EMPTY), storage }]);
        assert_eq!(original.slot(CONTRACT, ONE).unwrap(), ONE);
        assert_eq!(clone.slot(CONTRACT, ONE).unwrap(), U256::MAX);
    }
}
