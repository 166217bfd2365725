//! The state of a scenario: what it has changed, over what the archive has for certain.

use alloy_primitives::{Address, B256, U256, map::AddressSet};
use std::{collections::BTreeSet, rc::Rc, sync::Arc};
use substate_analysis::{Found, History};
use substate_evm::{Code, Effects, State, StateError};
use substate_fuzz::{World, made_up_block_hash};
use substate_model::{
    Account, AccountRead, BlockEnv, BlockRecord, Fork, Precompile, StateKey, Substate, TxPosition,
};
use substate_replayer::CodeSource;
use substate_symbols::Watch;

/// How many of a contract's blocks are searched each way for a slot that a step cannot do without.
const FAR_BLOCKS: usize = 10_000;
/// The same for one that would merely be good to know.
const NEAR_BLOCKS: usize = 4;

/// The archive, for scenarios that start from history.
#[derive(Clone, Copy)]
#[expect(missing_debug_implementations, reason = "a code source may be a whole archive")]
pub struct Past<'a> {
    /// Its blocks.
    pub history: &'a History,
    /// Its code.
    pub code: &'a dyn CodeSource,
}

/// Where in history a scenario starts.
#[derive(Clone)]
pub(crate) struct Origin<'a> {
    pub(crate) past: Past<'a>,
    pub(crate) block: Arc<BlockRecord>,
    /// The state is as it was just before this position, which may be past the block's end.
    pub(crate) point: TxPosition,
}

impl Origin<'_> {
    pub(crate) fn substate(&self) -> Option<&Substate> {
        self.block.transactions.get(self.point.index as usize)
    }

    fn read(&self, address: Address) -> Option<&AccountRead> {
        self.substate()?.input.get(address)
    }

    fn account(&self, address: Address) -> Result<Found<Option<Account>>, StateError> {
        if let Some(read) = self.read(address) {
            return Ok(Found::Certain(read.account));
        }
        let found = self.past.history.account(self.point, address).map_err(StateError::failed)?;
        Ok(found.map(|(account, _)| account))
    }

    fn slot(&self, address: Address, key: U256, reach: usize) -> Result<Found<U256>, StateError> {
        match self.read(address).and_then(|read| read.slot(key)) {
            Some(value) => Ok(Found::Certain(value)),
            None => self
                .past
                .history
                .slot_within(reach, self.point, (address, key), true)
                .map_err(StateError::failed),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Chain<'a> {
    pub(crate) env: BlockEnv,
    pub(crate) world: World,
    pub(crate) origin: Option<Origin<'a>>,
    /// Addresses that the scenario has made up, and of which history can therefore have nothing.
    pub(crate) made_up: AddressSet,
    /// Accounts whose storage starts empty, whatever history has.
    pub(crate) emptied: AddressSet,
    /// What was not known and was taken for zero; `None` if that is an error.
    pub(crate) assumed: Option<BTreeSet<StateKey>>,
    pub(crate) watch: Rc<Watch>,
    reach: usize,
}

impl<'a> Chain<'a> {
    pub(crate) fn new(origin: Option<Origin<'a>>, assumes_zero: bool) -> Self {
        let (chain_id, number, timestamp, gas_limit) = (31_337, 1, 1_700_000_000, 30_000_000);
        let empty = || {
            BlockEnv { chain_id, number, timestamp, gas_limit, ..BlockEnv::default() }
                .under(Fork::Osaka)
        };
        let env = origin.as_ref().map_or_else(empty, |origin| origin.block.env.clone());
        let (world, made_up, emptied, watch) = Default::default();
        Self {
            env,
            world,
            origin,
            made_up,
            emptied,
            assumed: assumes_zero.then(BTreeSet::new),
            watch,
            reach: FAR_BLOCKS,
        }
    }

    pub(crate) fn apply(&mut self, Effects { output, new_code, .. }: &Effects) {
        self.world.write(&output.writes);
        self.world.code.extend(new_code.iter().cloned());
        self.emptied.extend(
            output.writes.iter().filter(|write| write.account.is_none()).map(|write| write.address),
        );
    }

    /// An account to change. One that history does not settle is taken to be new, as it is declared.
    pub(crate) fn declare(&mut self, address: Address) -> Result<&mut Account, StateError> {
        if let Err(failure @ StateError::Failed(_)) = self.glance(|chain| chain.account(address)) {
            return Err(failure);
        }
        Ok(self.world.accounts.entry(address).or_default().get_or_insert_default())
    }

    /// Reads without a long search, and without assuming anything.
    pub(crate) fn glance<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let usual = (self.assumed.take(), std::mem::replace(&mut self.reach, NEAR_BLOCKS));
        let found = read(self);
        (self.assumed, self.reach) = usual;
        found
    }

    fn settle<T: Default>(&mut self, key: StateKey, found: Found<T>) -> Result<T, StateError> {
        match (found, &mut self.assumed) {
            (Found::Certain(value), _) => Ok(value),
            (_, None) => Err(StateError::unknown(key)),
            (_, Some(assumed)) => {
                assumed.insert(key);
                Ok(T::default())
            }
        }
    }
}

impl State for Chain<'_> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        if let Some(known) = self.world.accounts.get(&address) {
            return Ok(*known);
        }
        let Some(origin) = &self.origin else { return Ok(None) };
        if self.watch.creator_of(address).is_some_and(|creator| self.made_up.contains(&creator)) {
            self.made_up.insert(address);
        }
        // A precompile must be callable, and has nothing but a balance.
        let is_precompile = Precompile::at(address).is_some() && origin.read(address).is_none();
        let account = if is_precompile || self.made_up.contains(&address) {
            None
        } else {
            self.settle(StateKey::Account(address), origin.account(address)?)?
        };
        self.emptied.extend(account.is_none().then_some(address));
        Ok(*self.world.accounts.entry(address).or_insert(account))
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        Ok(self
            .origin
            .as_ref()
            .and_then(|origin| origin.read(address))
            .is_some_and(|read| read.has_storage))
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        if let Some(known) = self.world.slots.get(&(address, key)) {
            return Ok(*known);
        }
        let is_new = || {
            self.emptied.contains(&address)
                || self.watch.is_keyed_by(key, |own| self.made_up.contains(&own))
        };
        let Some(origin) = self.origin.as_ref().filter(|_| !is_new()) else {
            return Ok(U256::ZERO);
        };
        let value =
            self.settle(StateKey::Slot(address, key), origin.slot(address, key, self.reach)?)?;
        Ok(*self.world.slots.entry((address, key)).or_insert(value))
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        match &self.origin {
            Some(origin) if !self.world.code.contains_key(&hash) => origin.past.code.code(hash),
            _ => self.world.code.code(hash),
        }
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        let Some(origin) = self.origin.as_ref().filter(|origin| number < origin.point.block) else {
            return Ok(made_up_block_hash(&self.env, number));
        };
        let recorded = origin.substate().and_then(|substate| substate.input.block_hash(number));
        let hash =
            recorded.or(origin.past.history.block_hash(number).map_err(StateError::failed)?);
        self.settle(StateKey::BlockHash(number), hash.map_or(Found::Unknown, Found::Certain))
    }
}
