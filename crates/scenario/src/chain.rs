//! The state of a scenario: what it has changed, over what history has for certain.

use alloy_primitives::{Address, B256, U256, map::AddressSet};
use std::{cell::RefCell, rc::Rc};
use substate_evm::{Code, EmptyState, Overlay, State, StateError};
use substate_model::{Account, BlockEnv, CHEAT_CODES, Fork, Precompile, StateKey};
use substate_replayer::{OnUnknown, StateAt};
use substate_sequence::made_up_block_hash;
use substate_symbols::Watch;

/// How many of a contract's blocks are searched each way for a slot that a step cannot do without.
const FAR_BLOCKS: usize = 10_000;
/// The same for one that would merely be good to know.
const NEAR_BLOCKS: usize = 4;

#[derive(Clone)]
pub(crate) struct Chain<'a> {
    pub(crate) env: BlockEnv,
    pub(crate) state: Overlay<Ground<'a>>,
    pub(crate) watch: Rc<Watch>,
    /// The hashes of the blocks below this one are history's.
    first_own_block: u64,
}

/// The state before the scenario.
#[derive(Clone)]
pub(crate) struct Ground<'a> {
    /// `None` for a chain that is empty. Clones share it, so that none of their guesses is lost.
    history: Option<Rc<RefCell<StateAt<'a>>>>,
    /// Addresses that the scenario has made up, and of which history can therefore have nothing.
    made_up: AddressSet,
    watch: Rc<Watch>,
    wants_cheat_codes: bool,
}

impl<'a> Chain<'a> {
    /// `recorded` is the block that it starts in, if the archive has that.
    pub(crate) fn new(mut history: Option<StateAt<'a>>, recorded: Option<&BlockEnv>) -> Self {
        let usual = BlockEnv {
            chain_id: 31_337,
            number: 1,
            timestamp: 1_700_000_000,
            gas_limit: 30_000_000,
            ..BlockEnv::default()
        };
        if let Some(history) = &mut history {
            history.slot_reach = FAR_BLOCKS;
        }
        let watch = Rc::<Watch>::default();
        let ground = Ground {
            history: history.map(|history| Rc::new(history.into())),
            made_up: AddressSet::default(),
            watch: Rc::clone(&watch),
            wants_cheat_codes: false,
        };
        Self {
            env: recorded.cloned().unwrap_or_else(|| usual.under(Fork::Osaka)),
            state: Overlay::new(ground),
            watch,
            first_own_block: recorded.map_or(0, |env| env.number),
        }
    }

    /// Notes an address that nobody else can have used.
    pub(crate) fn make_up(&mut self, address: Address) {
        self.state.base.made_up.insert(address);
    }

    /// What to add to a failure, if any code has looked for Foundry's cheat codes.
    pub(crate) const fn cheat_codes_note(&self) -> &'static str {
        match self.state.base.wants_cheat_codes {
            true => "; the code calls Foundry's cheat codes, which are not supported",
            false => "",
        }
    }

    /// All that the scenario has changed. Of the accounts that it has made up, nothing is left to history.
    pub(crate) fn changes(&mut self) -> Result<Overlay<()>, StateError> {
        let mut changes = self.state.over(());
        for address in self.state.base.made_up.clone() {
            changes.set_account(address, self.account(address)?);
            changes.clear_storage(address);
            self.state
                .own_slots(address)
                .for_each(|(key, value)| changes.set_slot(address, key, value));
        }
        Ok(changes)
    }

    /// What was not known, and was taken for absent or zero.
    pub(crate) fn guesses(&self) -> Vec<StateKey> {
        let history = self.state.base.history.as_ref();
        history.map_or_default(|history| history.borrow().guesses().iter().copied().collect())
    }

    /// Settles an account. What neither the scenario nor history says of it is guessed, and listed.
    pub(crate) fn assume(&mut self, address: Address) -> Result<Account, StateError> {
        let usual = self.state.base.set_policy(OnUnknown::guess_zero());
        let account = self.account(address);
        self.state.base.set_policy(usual);
        let account = account?.unwrap_or_default();
        self.state.set_account(address, Some(account));
        Ok(account)
    }

    /// The account of a sender. Giving it a balance is enough for that, since its code does not run.
    pub(crate) fn sender(&mut self, address: Address) -> Result<Account, StateError> {
        match self.state.own_balance(address) {
            Some(_) => self.assume(address),
            None => Ok(self.account(address)?.unwrap_or_default()),
        }
    }

    pub(crate) fn balance(&mut self, address: Address) -> Result<U256, StateError> {
        match self.state.own_balance(address) {
            Some(balance) => Ok(balance),
            None => Ok(self.account(address)?.unwrap_or_default().balance),
        }
    }

    /// Reads what is merely good to know: without a long search, and without guessing.
    pub(crate) fn peek<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let usual = self.state.base.set_policy(OnUnknown::Fail);
        self.state.base.set_reach(NEAR_BLOCKS);
        let found = read(self);
        self.state.base.set_reach(FAR_BLOCKS);
        self.state.base.set_policy(usual);
        found
    }
}

impl Ground<'_> {
    /// Returns the policy that it replaces.
    fn set_policy(&self, policy: OnUnknown) -> OnUnknown {
        match &self.history {
            Some(history) => std::mem::replace(&mut history.borrow_mut().on_unknown, policy),
            None => policy,
        }
    }

    fn set_reach(&self, blocks: usize) {
        if let Some(history) = &self.history {
            history.borrow_mut().slot_reach = blocks;
        }
    }

    /// Reads from history, unless the scenario has made the account up.
    fn read<T>(&mut self, address: Address, read: impl FnOnce(&mut dyn State) -> T) -> T {
        if self.watch.creator_of(address).is_some_and(|creator| self.made_up.contains(&creator)) {
            self.made_up.insert(address);
        }
        match &self.history {
            Some(history) if !self.made_up.contains(&address) => read(&mut *history.borrow_mut()),
            _ => read(&mut EmptyState),
        }
    }
}

impl State for Ground<'_> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        if address == CHEAT_CODES {
            self.wants_cheat_codes = true;
            return Ok(None);
        }
        if Precompile::at(address).is_none() {
            return self.read(address, |state| state.account(address));
        }
        // A precompile must be callable, and has nothing but a balance.
        let usual = self.set_policy(OnUnknown::guess_zero());
        let account = self.read(address, |state| state.account(address));
        self.set_policy(usual);
        account
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        self.read(address, |state| state.has_storage(address))
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        if self.history.is_none() || self.watch.is_keyed_by(key, |own| self.made_up.contains(&own))
        {
            return Ok(U256::ZERO);
        }
        self.read(address, |state| state.slot(address, key))
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        match &self.history {
            Some(history) => history.borrow_mut().code(hash),
            None => EmptyState.code(hash),
        }
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        match &self.history {
            Some(history) => history.borrow_mut().block_hash(number),
            None => EmptyState.block_hash(number),
        }
    }
}

impl State for Chain<'_> {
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
        match number < self.first_own_block {
            true => self.state.block_hash(number),
            false => Ok(made_up_block_hash(&self.env, number)),
        }
    }
}
