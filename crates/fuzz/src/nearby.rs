//! The likeliest value of everything at one point in history, from the nearest substates.
//!
//! A search is too quick to wait for certain values. Each contract's are loaded when it is first
//! read, and depend on nothing but the point, so the order of the reads does not matter.

use alloy_primitives::{Address, B256, U256, map::AddressMap};
use quick_cache::sync::Cache;
use std::{collections::BTreeSet, sync::Arc};
use substate_archive::ArchiveError;
use substate_evm::{Code, EmptyState, Overlay, State, StateError};
use substate_model::{Account, BlockRecord, Input, Substate, TxPosition};
use substate_replayer::{CodeSource, History};

/// How many of the blocks that reach some contracts are read, up to the point and after it.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub(crate) earlier: usize,
    pub(crate) later: usize,
}

impl Window {
    pub(crate) const UNDER_TEST: Self = Self { earlier: 256, later: 32 };
    const OTHER: Self = Self { earlier: 64, later: 8 };
}

const CACHED_ACCOUNTS: usize = 4096;

type Values = Overlay<EmptyState>;

/// A point in history, with the values near it.
pub(crate) struct Nearby<'a> {
    pub(crate) history: &'a History,
    /// The state is as it was just before this position, which may be past a block's end.
    pub(crate) point: TxPosition,
    pub(crate) block: Arc<BlockRecord>,
    boundary: Vec<Address>,
    /// What the transactions that reach the contracts under test have of any account.
    around_boundary: Values,
    others: Cache<Address, Values>,
}

impl<'a> Nearby<'a> {
    pub(crate) fn new(
        boundary: &[Address],
        point: TxPosition,
        history: &'a History,
    ) -> Result<Self, ArchiveError> {
        let mut nearby = Self {
            history,
            point,
            block: history.block(point.block)?,
            boundary: boundary.into(),
            around_boundary: Values::default(),
            others: Cache::new(CACHED_ACCOUNTS),
        };
        let mut values = Values::default();
        nearby.visit(boundary, Window::UNDER_TEST, |tx, is_earlier| {
            values.remember(&tx.input);
            if is_earlier {
                values.write(&tx.output.writes);
            }
        })?;
        nearby.around_boundary = values;
        Ok(nearby)
    }

    /// Values that have all there is of one account.
    pub(crate) fn values_of(&self, address: Address) -> Result<Values, ArchiveError> {
        if self.boundary.contains(&address) {
            return Ok(self.around_boundary.clone());
        }
        self.others.get_or_insert_with(&address, || {
            let mut values = Values::default();
            let mut seen = self.around_boundary.clone();
            if let Ok(account @ Some(_)) = seen.account(address) {
                values.set_account(address, account);
                seen.own_slots(address)
                    .for_each(|(key, value)| values.set_slot(address, key, value));
            }
            self.visit(&[address], Window::OTHER, |tx, is_earlier| {
                let accounts = tx.input.get(address).into_iter().cloned().collect();
                values.remember(&Input { accounts, block_hashes: Vec::new() });
                if is_earlier && let Some(write) = tx.output.write(address) {
                    values.write(std::slice::from_ref(write));
                }
            })?;
            Ok(values)
        })
    }

    /// Visits the transactions near the point that reach the contracts, with whether each is before
    /// it. The nearer comes later: first those after the point from afar, and then those before.
    fn visit(
        &self,
        contracts: &[Address],
        window: Window,
        mut visit: impl FnMut(&Substate, bool),
    ) -> Result<(), ArchiveError> {
        let Self { history, point, .. } = *self;
        let mut earlier = BTreeSet::new();
        let mut later = BTreeSet::new();
        for &contract in contracts {
            for number in history.blocks_down_from(point.block, contract).take(window.earlier) {
                earlier.insert(number?);
            }
            for number in history.blocks_up_from(point.block, contract).take(window.later + 1) {
                later.insert(number?);
            }
        }
        let split_in = |number: u64, otherwise: usize| {
            if number == point.block { point.index as usize } else { otherwise }
        };
        for &number in later.iter().take(window.later + 1).rev() {
            let block = history.block(number)?;
            let after_point = block.transactions[split_in(number, 0)..].iter().rev();
            after_point.filter(|tx| tx.reaches(contracts)).for_each(|tx| visit(tx, false));
        }
        for &number in earlier.iter().rev().take(window.earlier).rev() {
            let block = history.block(number)?;
            let before_point = &block.transactions[..split_in(number, block.transactions.len())];
            before_point.iter().filter(|tx| tx.reaches(contracts)).for_each(|tx| visit(tx, true));
        }
        Ok(())
    }
}

/// Those values as a state, in which all else is absent or zero.
pub(crate) struct Guesses<'a> {
    nearby: Option<&'a Nearby<'a>>,
    /// This spares each read the cache that all threads share.
    loaded: AddressMap<Values>,
}

impl<'a> Guesses<'a> {
    pub(crate) fn new(nearby: Option<&'a Nearby<'a>>) -> Self {
        Self { nearby, loaded: AddressMap::default() }
    }

    pub(crate) fn of(&mut self, address: Address) -> Result<&mut Values, StateError> {
        use alloy_primitives::map::Entry;
        Ok(match self.loaded.entry(address) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let values = self.nearby.map(|nearby| nearby.values_of(address)).transpose();
                new.insert(values.map_err(StateError::failed)?.unwrap_or_default())
            }
        })
    }
}

impl State for Guesses<'_> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        self.of(address)?.account(address)
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        self.of(address)?.has_storage(address)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        self.of(address)?.slot(address, key)
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        match self.nearby {
            Some(nearby) => nearby.history.code().code(hash),
            None => EmptyState.code(hash),
        }
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        EmptyState.block_hash(number)
    }
}
