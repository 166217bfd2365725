//! The state at a point in history, with one rule for what is certain.

#[cfg(test)]
mod tests;

use crate::{
    CodeSource, EndOfBlock, History, Subject,
    evidence::{AccountState, proven},
    search::{Found, Point, Search},
};
use alloy_primitives::{
    Address, B256, U256,
    map::{AddressMap, HashMap},
};
use std::collections::BTreeSet;
use substate_evm::{Code, EmptyState, Overlay, State, StateError};
use substate_model::{Account, AccountRead, BlockRecord, StateKey, Substate};

/// The most blocks that a search reads in each direction, unless it is told otherwise.
const USUAL_REACH: usize = 128;

/// The state just before a transaction, or between two blocks.
///
/// A value comes from that transaction's own record, else from elsewhere in the archive where it
/// is certain, else from the history's node. What is left is [unknown](OnUnknown), and never zero
/// in silence.
#[expect(missing_debug_implementations, reason = "it may hold a node")]
pub struct StateAt<'a> {
    /// What a read does that nothing settles.
    pub on_unknown: OnUnknown,
    /// The most blocks that the search for a slot reads in each direction.
    pub slot_reach: usize,
    /// Whether it may ask the history's node.
    pub asks_node: bool,
    /// The whole state at one block, for the values that no step between there and here names.
    pub world: Option<StoredWorld<'a>>,
    origin: Option<Origin<'a>>,
    node: Option<Box<dyn State + 'a>>,
    /// What has been searched for. An account's search is long, so its failure is kept too.
    accounts: AddressMap<Found<AccountState>>,
    slots: HashMap<(Address, U256), U256>,
    block_hashes: HashMap<u64, B256>,
    guesses: BTreeSet<StateKey>,
}

/// The whole world state, as an import from genesis keeps it.
#[expect(missing_debug_implementations, reason = "it holds a world")]
pub struct StoredWorld<'a> {
    /// The block at whose end it stands.
    pub block: u64,
    /// Its accounts and slots.
    pub state: Box<dyn State + 'a>,
}

/// What a [`StateAt`] does with a value that is not certain.
#[derive(Clone, Debug)]
pub enum OnUnknown {
    /// The read ends the run with [`StateError::Unknown`].
    Fail,
    /// The value is taken from this state, and its key is [listed](StateAt::guesses).
    Guess(Overlay<EmptyState>),
}

impl OnUnknown {
    /// Guesses that accounts are absent, and that slots are zero.
    pub fn guess_zero() -> Self {
        Self::Guess(Overlay::default())
    }
}

#[derive(Clone, Copy)]
struct Origin<'a> {
    history: &'a History,
    point: Point<'a>,
}

impl<'a> Origin<'a> {
    fn substate(self) -> Option<&'a Substate> {
        let Point::InBlock { block, index } = self.point else { return None };
        block.transactions.get(index as usize)
    }

    fn read(self, address: Address) -> Option<&'a AccountRead> {
        let Point::InBlock { block, .. } = self.point else { return None };
        proven(block, self.substate()?.input.get(address)?)
    }

    /// The last end of a block, up to this point.
    fn boundary(self) -> Option<EndOfBlock> {
        match self.point {
            Point::InBlock { block, .. } => EndOfBlock::before(block),
            Point::After(block) => Some(block),
        }
    }
}

impl<'a> StateAt<'a> {
    /// Just before the transaction at `index` of a held block, or after its last if there is none.
    pub fn new(history: &'a History, block: &'a BlockRecord, index: u32) -> Self {
        let index = index.min(block.transactions.len() as u32);
        let point = Point::InBlock { block, index };
        Self { origin: Some(Origin { history, point }), ..Self::unrecorded() }
    }

    /// After a block and all its system steps. The block need not be held.
    pub fn after(history: &'a History, block: EndOfBlock) -> Self {
        Self { origin: Some(Origin { history, point: Point::After(block) }), ..Self::unrecorded() }
    }

    /// Just before the transaction that an analysis has in hand.
    ///
    /// # Panics
    ///
    /// If the subject has only the head of its block: the search would pass over the other transactions.
    pub fn before(subject: Subject<'a>, history: &'a History) -> Self {
        assert!(
            !subject.block.transactions.is_empty(),
            "the analysis must not take its transactions alone"
        );
        Self::new(history, subject.block, subject.index)
    }

    /// At a point of which there is no record, so that every value is unknown.
    pub fn unrecorded() -> Self {
        Self {
            on_unknown: OnUnknown::Fail,
            slot_reach: USUAL_REACH,
            asks_node: true,
            world: None,
            origin: None,
            node: None,
            accounts: AddressMap::default(),
            slots: HashMap::default(),
            block_hashes: HashMap::default(),
            guesses: BTreeSet::new(),
        }
    }

    /// The same state, with this answer to what is unknown.
    pub fn with(self, on_unknown: OnUnknown) -> Self {
        Self { on_unknown, ..self }
    }

    /// The values that have been guessed so far.
    pub const fn guesses(&self) -> &BTreeSet<StateKey> {
        &self.guesses
    }

    /// How many certain values have come from outside the transaction's own record.
    pub fn filled(&self) -> usize {
        let accounts = self.accounts.values().filter(|found| matches!(found, Found::Certain(_)));
        accounts.count() + self.slots.len() + self.block_hashes.len()
    }

    /// The node's state before the block, if there is a node that can be asked for it.
    fn node(&mut self) -> Option<&mut (dyn State + 'a)> {
        let origin = self.origin?;
        let boundary = origin.boundary()?;
        // A node is asked by a block's hash, which a block from another tool lacks.
        if !self.asks_node || boundary.hash.is_zero() {
            return None;
        }
        let node = origin.history.node.as_deref()?;
        Some(self.node.get_or_insert_with(|| node.state_after(boundary)).as_mut())
    }

    /// The state that has the value for which a search has come to `found`, if any does.
    fn holder<T>(&mut self, found: &Found<T>) -> Option<&mut (dyn State + 'a)> {
        match found {
            Found::AsStored => Some(self.world.as_mut()?.state.as_mut()),
            Found::AsBeforeTheBlock => self.node(),
            Found::Certain(_) | Found::Unknown => None,
        }
    }

    fn search(&self, Origin { history, point }: Origin<'a>, reach: usize) -> Search<'a> {
        Search { history, point, reach, stored_at: self.world.as_ref().map(|world| world.block) }
    }

    /// The state to guess a value from, unless guessing is not allowed.
    fn guess(&mut self, key: StateKey) -> Result<&mut Overlay<EmptyState>, StateError> {
        match &mut self.on_unknown {
            OnUnknown::Fail => Err(StateError::unknown(key)),
            OnUnknown::Guess(guesses) => {
                self.guesses.insert(key);
                Ok(guesses)
            }
        }
    }

    /// The guess that there is no account covers all its slots.
    fn has_guessed_absent(&mut self, address: Address) -> Result<bool, StateError> {
        let OnUnknown::Guess(guesses) = &mut self.on_unknown else { return Ok(false) };
        Ok(self.guesses.contains(&StateKey::Account(address))
            && guesses.account(address)?.is_none())
    }

    #[inline]
    fn certain_account(&mut self, address: Address) -> Result<Option<AccountState>, StateError> {
        let Some(origin) = self.origin else { return Ok(None) };
        match origin.read(address) {
            Some(read) => Ok(Some(AccountState::as_read(read))),
            None => self.search_account(origin, address),
        }
    }

    #[cold]
    fn search_account(
        &mut self,
        origin: Origin<'a>,
        address: Address,
    ) -> Result<Option<AccountState>, StateError> {
        let mut found = match self.accounts.get(&address) {
            Some(found) => *found,
            None => {
                self.search(origin, USUAL_REACH).account(address).map_err(StateError::failed)?
            }
        };
        if let Some(holder) = self.holder(&found) {
            let account = holder.account(address)?;
            let has_storage = account.is_some_and(|account| account.is_vacant())
                && holder.has_storage(address)?;
            found = Found::Certain(AccountState { account, has_storage });
        }
        self.accounts.insert(address, found);
        Ok(match found {
            Found::Certain(state) => Some(state),
            Found::AsStored | Found::AsBeforeTheBlock | Found::Unknown => None,
        })
    }

    #[cold]
    fn search_slot(&mut self, address: Address, key: U256) -> Result<Option<U256>, StateError> {
        let Some(origin) = self.origin else { return Ok(None) };
        if let Some(value) = self.slots.get(&(address, key)) {
            return Ok(Some(*value));
        }
        let owner = self.certain_account(address)?;
        if owner.is_some_and(|owner| owner.is_without_storage()) {
            return Ok(Some(U256::ZERO));
        }
        let owner = owner.and_then(|owner| owner.account);
        let without_code = owner.is_some_and(|account| account.code().is_none());
        let found = self.search(origin, self.slot_reach).slot(address, key, without_code);
        let value = match found.map_err(StateError::failed)? {
            Found::Certain(value) => value,
            found if let Some(holder) = self.holder(&found) => holder.slot(address, key)?,
            _ => return Ok(None),
        };
        self.slots.insert((address, key), value);
        Ok(Some(value))
    }

    /// A node gives code by address, so it is first asked for an account that has this code.
    #[cold]
    fn fetch_code(&mut self, origin: Origin<'a>, hash: B256) -> Result<Code, StateError> {
        let recorded = origin.substate().into_iter().flat_map(Substate::contracts);
        let searched = self.accounts.iter().filter_map(|(address, found)| match found {
            Found::Certain(state) => Some((*address, state.account?.code()?)),
            _ => None,
        });
        let owner = recorded.chain(searched).find(|(_, code)| *code == hash);
        match (owner, self.node()) {
            (Some((address, _)), Some(node)) => node.account(address).and_then(|_| node.code(hash)),
            _ => Err(StateError::unknown(StateKey::Code(hash))),
        }
    }

    fn certain_block_hash(&mut self, number: u64) -> Result<Option<B256>, StateError> {
        let Some(origin) = self.origin else { return Ok(None) };
        let recorded = origin.substate().and_then(|substate| substate.input.block_hash(number));
        if let Some(hash) = recorded.or_else(|| self.block_hashes.get(&number).copied()) {
            return Ok(Some(hash));
        }
        let hash = match origin.history.block_hash(number).map_err(StateError::failed)? {
            Some(hash) => hash,
            None if let Some(node) = self.node() => node.block_hash(number)?,
            None => return Ok(None),
        };
        self.block_hashes.insert(number, hash);
        Ok(Some(hash))
    }
}

impl State for StateAt<'_> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        match self.certain_account(address)? {
            Some(state) => Ok(state.account),
            None => self.guess(StateKey::Account(address))?.account(address),
        }
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        match self.certain_account(address)? {
            Some(state) => Ok(state.has_storage),
            None => self.guess(StateKey::Account(address))?.has_storage(address),
        }
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        if let Some(value) = self.origin.and_then(|origin| origin.read(address)?.slot(key)) {
            return Ok(value);
        }
        match self.search_slot(address, key)? {
            Some(value) => Ok(value),
            None if self.has_guessed_absent(address)? => Ok(U256::ZERO),
            None => self.guess(StateKey::Slot(address, key))?.slot(address, key),
        }
    }

    /// Code is named by its hash, so it is never a guess.
    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        let Some(origin) = self.origin else { return EmptyState.code(hash) };
        match origin.history.code().code(hash) {
            Err(StateError::Unknown(_)) => self.fetch_code(origin, hash),
            result => result,
        }
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        match self.certain_block_hash(number)? {
            Some(hash) => Ok(hash),
            None => self.guess(StateKey::BlockHash(number)).map(|_| B256::ZERO),
        }
    }
}
