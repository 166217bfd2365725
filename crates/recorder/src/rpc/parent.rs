//! The state at a block's parent, as far as a node has told us.
//!
//! Asking for each value when execution reaches it would take thousands of round trips. Instead, a
//! pass over the block guesses at what it lacks and notes it, all of that is fetched at once, and
//! the block runs again. The first whole pass that makes no guess is the true one.

use super::{
    Node, NodeError,
    hints::Hints,
    proof::{existence, proof_call, proven_existence},
};
use crate::{
    chain::is_vacant_with_storage,
    world::{FlatWorld, Listing, Parent, Since, World},
};
use alloy_primitives::{
    Address, B256, U64, U256,
    map::{AddressMap, AddressSet, B256Map, HashMap},
};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};
use substate_evm::{Code, State, StateError};
use substate_model::{Account, BlockEnv, Chain, Fork, StateKey};
use substate_replayer::EndOfBlock;

pub(super) struct RemoteParent {
    env: BlockEnv,
    pub(super) hash: B256,
    accounts: AddressMap<Since<Option<Account>>>,
    slots: HashMap<(Address, U256), Since<U256>>,
    pub(super) code: B256Map<Code>,
    pub(super) block_hashes: BTreeMap<u64, B256>,
    transaction: Option<usize>,
    /// What the current pass has had to guess.
    guessed: BTreeSet<StateKey>,
    /// What the current pass has been told.
    pub(super) told_accounts: BTreeMap<Address, Option<Account>>,
    pub(super) told_slots: BTreeMap<(Address, U256), U256>,
    /// Whether an account can exist and be empty. On the public networks none does since the Merge.
    has_empty_accounts: bool,
    /// The accounts whose proofs the next fetch asks for along with the values.
    to_prove: Vec<Address>,
    hints: Arc<Hints>,
    /// The sender of each transaction, if a block is to be run.
    pub(super) senders: Vec<Address>,
}

impl RemoteParent {
    pub(super) fn new(env: BlockEnv, hash: B256, is_public: bool, hints: Arc<Hints>) -> Self {
        Self {
            hints,
            senders: Vec::new(),
            block_hashes: [(env.number - 1, hash)].into(),
            has_empty_accounts: env.fork < Fork::Paris || !is_public,
            to_prove: Vec::new(),
            accounts: AddressMap::default(),
            slots: HashMap::default(),
            code: B256Map::default(),
            transaction: None,
            guessed: BTreeSet::new(),
            told_accounts: BTreeMap::new(),
            told_slots: BTreeMap::new(),
            env,
            hash,
        }
    }

    /// Takes in `prestateTracer`'s answer for a transaction. Traces must come in block order.
    pub(super) fn add_trace(&mut self, index: usize, trace: AddressMap<Listing>) {
        for (address, listing) in trace {
            for (key, value) in &listing.storage {
                self.slots
                    .entry((address, *key))
                    .or_insert(Since { first: Some(index), value: *value });
            }
            // Tracers show an absent account as an empty one, or not at all.
            if !self.accounts.contains_key(&address) {
                let account = self.keep_code(listing);
                if account.is_some() || !self.has_empty_accounts {
                    self.accounts.insert(address, Since { first: Some(index), value: account });
                }
            }
        }
    }

    /// The account, unless it is empty.
    fn keep_code(&mut self, listing: Listing) -> Option<Account> {
        let account = listing.account();
        self.code.entry(account.code_hash).or_insert_with(|| Code::new(listing.code));
        Some(account).filter(|account| *account != Account::EMPTY)
    }

    /// Notes state that the block is sure to read, so that the first pass gets further.
    pub(super) fn expect(&mut self, keys: impl IntoIterator<Item = StateKey>) {
        let unknown = keys.into_iter().filter(|key| match *key {
            StateKey::Account(address) => !self.accounts.contains_key(&address),
            StateKey::Slot(address, key) => !self.slots.contains_key(&(address, key)),
            StateKey::Code(_) | StateKey::BlockHash(_) => true,
        });
        self.guessed.extend(unknown);
    }

    /// Has the next fetch ask for the proof of every account that could be empty, along with the
    /// values. That is more work for the node than asking afterwards, and one round less.
    pub(super) fn prove_existence_at_once(&mut self) {
        if !self.has_empty_accounts {
            return;
        }
        let senders = AddressSet::from_iter(self.senders.iter().copied());
        let accounts = self.guessed.iter().filter_map(|key| match key {
            StateKey::Account(address) if !senders.contains(address) => Some(*address),
            _ => None,
        });
        self.to_prove = accounts.collect();
    }

    /// Has a pass run on a world that starts from it.
    pub(super) fn lend<T>(&mut self, pass: impl FnOnce(&mut dyn World) -> T) -> T {
        pass(&mut FlatWorld::new(self, None))
    }

    pub(super) fn has_guessed(&self) -> bool {
        !self.guessed.is_empty()
    }

    /// Replaces the guesses with the node's answers, and gets ready for another pass.
    pub(super) fn fetch(&mut self, node: &Node) -> Result<(), NodeError> {
        // By hash, so that a reorganisation cannot slip in another block's state.
        let at = json!({ "blockHash": self.hash });
        let wanted = std::mem::take(&mut self.guessed);
        let calls = wanted.iter().flat_map(|key| -> Vec<(_, Value)> {
            match *key {
                StateKey::Account(address) => {
                    ["eth_getBalance", "eth_getTransactionCount", "eth_getCode"]
                        .map(|method| (method, json!([address, at])))
                        .into()
                }
                StateKey::Slot(address, key) => {
                    vec![("eth_getStorageAt", json!([address, B256::from(key), at]))]
                }
                StateKey::Code(_) | StateKey::BlockHash(_) => Vec::new(),
            }
        });
        let to_prove = std::mem::take(&mut self.to_prove);
        let proof_calls = to_prove.iter().map(|address| proof_call(*address, &[], self.hash));
        let mut answers = node.client.call_all(&calls.chain(proof_calls).collect::<Vec<_>>())?;
        let proofs = answers.split_off(answers.len() - to_prove.len());
        let mut answers = answers.into_iter();
        let mut next = || answers.next().expect("each call has an answer");

        let mut empty = Vec::new();
        let mut ancestors = Vec::new();
        for key in wanted {
            match key {
                StateKey::Account(address) => {
                    let balance = next().parse()?;
                    let nonce = next().parse::<U64>()?.to();
                    let code = next().parse()?;
                    let account =
                        self.keep_code(Listing { balance, nonce, code, ..Listing::default() });
                    if account.is_none() && self.has_empty_accounts {
                        empty.push(address);
                    }
                    self.accounts.insert(address, Since::start(account));
                    if let Some(contract) = account.filter(|account| account.code().is_some()) {
                        self.hints.note_contract(
                            address,
                            contract,
                            self.code[&contract.code_hash].clone(),
                        );
                    }
                }
                StateKey::Slot(address, key) => {
                    let value = next().parse()?;
                    self.slots.insert((address, key), Since::start(value));
                    self.hints.note_slot(address, key, value);
                }
                StateKey::BlockHash(number) => ancestors.push(number),
                StateKey::Code(_) => {}
            }
        }
        self.block_hashes
            .extend(ancestors.iter().copied().zip(node.block_hashes(ancestors.clone())?));
        let exist = match proven_existence(proofs, &empty) {
            Some(exist) => exist,
            None => existence(node, &empty, self.hash, self.env.fork)?,
        };
        for (address, exists) in empty.iter().zip(exist) {
            self.accounts.insert(*address, Since::start(exists.then_some(Account::EMPTY)));
        }
        (self.transaction, self.told_accounts, self.told_slots) = Default::default();
        Ok(())
    }

    fn usable<T: Copy>(&self, known: Option<&Since<T>>) -> Option<T> {
        known?.at(self.transaction)
    }

    fn guess_account(&mut self, address: Address) -> Option<Account> {
        self.guessed.insert(StateKey::Account(address));
        let (account, code) = self.hints.contract(address)?;
        self.code.entry(account.code_hash).or_insert(code);
        Some(account)
    }

    fn guess_slot(&mut self, address: Address, key: U256) -> U256 {
        self.guessed.insert(StateKey::Slot(address, key));
        if let Some(hint) = self.hints.slot(address, key) {
            return hint;
        }
        // In a mapping, the sender's address passes both for an owner and for an ample balance.
        let is_hashed = key.bit_len() > 200;
        match self.transaction.and_then(|index| self.senders.get(index)) {
            Some(sender) if is_hashed => sender.into_word().into(),
            _ => U256::ZERO,
        }
    }
}

impl State for RemoteParent {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        let known = self.usable(self.accounts.get(&address));
        self.told_accounts.extend(known.map(|account| (address, account)));
        Ok(known.unwrap_or_else(|| self.guess_account(address)))
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        Ok(is_vacant_with_storage(self.env.chain_id, self.env.fork, address))
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        let known = self.usable(self.slots.get(&(address, key)));
        self.told_slots.extend(known.map(|value| ((address, key), value)));
        Ok(known.unwrap_or_else(|| self.guess_slot(address, key)))
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        self.code.get(&hash).cloned().ok_or_else(|| StateError::unknown(StateKey::Code(hash)))
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        let known = self.block_hashes.get(&number).copied();
        if known.is_none() {
            self.guessed.insert(StateKey::BlockHash(number));
        }
        Ok(known.unwrap_or_default())
    }
}

impl Node {
    /// The state that a block of `chain` left, asked for value by value.
    pub fn state_after(&self, block: EndOfBlock, chain: &Chain) -> impl State + use<'_> {
        let child = BlockEnv {
            chain_id: chain.rules.chain_id,
            fork: block.fork,
            number: block.number.saturating_add(1),
            ..BlockEnv::default()
        };
        let parent = RemoteParent::new(child, block.hash, chain.name.is_some(), Arc::default());
        Asking { node: self, parent }
    }
}

struct Asking<'a> {
    node: &'a Node,
    parent: RemoteParent,
}

impl Asking<'_> {
    fn ask<T>(
        &mut self,
        read: impl Fn(&mut RemoteParent) -> Result<T, StateError>,
    ) -> Result<T, StateError> {
        read(&mut self.parent)?;
        if self.parent.has_guessed() {
            self.parent.fetch(self.node).map_err(StateError::failed)?;
        }
        read(&mut self.parent)
    }
}

impl State for Asking<'_> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        self.ask(|parent| parent.account(address))
    }

    fn has_storage(&mut self, address: Address) -> Result<bool, StateError> {
        self.parent.has_storage(address)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        self.ask(|parent| parent.slot(address, key))
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        self.parent.code(hash)
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        self.ask(|parent| parent.block_hash(number))
    }
}

impl Parent for &mut RemoteParent {
    fn enter_transaction(&mut self, index: usize) {
        self.transaction = Some(index);
    }
}
