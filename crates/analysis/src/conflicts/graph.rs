//! Which transactions of a block must wait for which.

use alloy_primitives::{Address, U256, map::HashMap};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use std::{cmp::Reverse, collections::BinaryHeap, fmt};
use substate_model::{AccountRead, BlockEnv, BlockRecord, StateKey, Substate};

/// A read of a value that an earlier transaction of the block was the last to change.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Conflict {
    /// The position of the transaction that reads.
    pub reader: u32,
    /// That of the one that has written.
    pub writer: u32,
    /// A slot as `ADDRESS:SLOT`, or an account's balance, nonce and code as `ADDRESS:account`.
    #[serde(serialize_with = "serialize_name")]
    #[schemars(with = "String")]
    pub key: StateKey,
}

fn serialize_name<S: Serializer>(key: &StateKey, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&KeyName::from(*key))
}

/// What a row calls a key.
#[derive(Clone, Copy, Debug)]
pub struct KeyName {
    /// The account.
    pub address: Address,
    /// `None` for its balance, nonce and code.
    pub slot: Option<U256>,
}

impl From<StateKey> for KeyName {
    fn from(key: StateKey) -> Self {
        match key {
            StateKey::Account(address) => Self { address, slot: None },
            StateKey::Slot(address, slot) => Self { address, slot: Some(slot) },
            StateKey::Code(_) | StateKey::BlockHash(_) => panic!("no transaction changes these"),
        }
    }
}

impl fmt::Display for KeyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.slot {
            Some(slot) => write!(f, "{:#x}:{slot:#x}", self.address),
            None => write!(f, "{:#x}:account", self.address),
        }
    }
}

/// The transactions of one block, and the order that their conflicts impose.
///
/// A write after a read or a write imposes none by itself, as an executor can keep both versions.
#[derive(Debug)]
pub struct Graph {
    /// The gas of each transaction.
    pub gas: Vec<u64>,
    /// By reader. Fee payments to the coinbase cause none.
    pub conflicts: Vec<Conflict>,
    /// For each transaction, those that it waits for, ascending.
    pub dependencies: Vec<Vec<u32>>,
    /// For each transaction, whether it changes the coinbase's account, by a fee or otherwise.
    changes_coinbase: Vec<bool>,
}

impl Graph {
    /// The graph of a block's transactions.
    pub fn of(block: &BlockRecord) -> Self {
        let transactions = &block.transactions;
        let mut graph = Self {
            gas: transactions.iter().map(|tx| tx.output.gas_used).collect(),
            conflicts: Vec::new(),
            dependencies: Vec::with_capacity(transactions.len()),
            changes_coinbase: Vec::with_capacity(transactions.len()),
        };
        let mut writers =
            HashMap::with_capacity_and_hasher(4 * transactions.len(), Default::default());
        for (index, substate) in (0..).zip(transactions) {
            graph.add(index, substate, &block.env, &mut writers);
        }
        graph
    }

    fn add(
        &mut self,
        index: u32,
        substate: &Substate,
        env: &BlockEnv,
        writers: &mut HashMap<StateKey, u32>,
    ) {
        let first_conflict = self.conflicts.len();
        let mut changes_coinbase = false;
        for read in &substate.input.accounts {
            let address = read.address;
            let write = substate.output.write(address);
            let is_changed = write.is_some_and(|write| write.account != read.account);
            changes_coinbase |= is_changed && address == env.coinbase;
            let mut note_read = |key, writer: Option<u32>| {
                self.conflicts.extend(writer.map(|writer| Conflict { reader: index, writer, key }));
            };
            if address != env.coinbase || !only_pays_fee(substate, read, env) {
                let key = StateKey::Account(address);
                let writer = if is_changed {
                    writers.insert(key, index)
                } else {
                    writers.get(&key).copied()
                };
                note_read(key, writer);
            }
            for slot in &read.storage {
                let key = StateKey::Slot(address, slot.key);
                note_read(key, writers.get(&key).copied());
            }
            for slot in write.iter().flat_map(|write| &write.storage) {
                writers.insert(StateKey::Slot(address, slot.key), index);
            }
        }
        let mut dependencies =
            Vec::from_iter(self.conflicts[first_conflict..].iter().map(|it| it.writer));
        dependencies.sort_unstable();
        dependencies.dedup();
        self.dependencies.push(dependencies);
        self.changes_coinbase.push(changes_coinbase);
    }

    /// How many transactions wait for none.
    pub fn independent(&self) -> u64 {
        self.dependencies.iter().filter(|earlier| earlier.is_empty()).count() as u64
    }

    /// The gas after which each transaction ends, with as many cores as there are transactions.
    pub fn ends(&self) -> Vec<u64> {
        self.ends_with(false)
    }

    /// The gas of the critical path if fee payments were conflicts too.
    pub fn critical_gas_with_fees(&self) -> u64 {
        self.ends_with(true).into_iter().max().unwrap_or(0)
    }

    fn ends_with(&self, counts_fees: bool) -> Vec<u64> {
        let mut ends = Vec::<u64>::with_capacity(self.gas.len());
        // Every transaction reads the coinbase, and so would wait for the last that changed it.
        let mut coinbase_is_free = 0;
        for (index, earlier) in self.dependencies.iter().enumerate() {
            let start =
                earlier.iter().map(|it| ends[*it as usize]).fold(coinbase_is_free, u64::max);
            ends.push(start.saturating_add(self.gas[index]));
            if counts_fees && self.changes_coinbase[index] {
                coinbase_is_free = ends[index];
            }
        }
        ends
    }

    /// The chain of waiting transactions that has the most gas, in block order.
    pub fn critical_path(&self) -> Vec<u32> {
        let ends = self.ends();
        let rank = |index: &u32| (ends[*index as usize], Reverse(*index));
        let last = (0..ends.len() as u32).max_by_key(rank);
        let earlier =
            |index: &u32| self.dependencies[*index as usize].iter().copied().max_by_key(rank);
        let mut path = Vec::from_iter(std::iter::successors(last, earlier));
        path.reverse();
        path
    }

    /// For each number of cores, the gas after which the block is done if a free core always takes
    /// the earliest transaction that waits for none.
    pub fn gas_on(&self, cores: impl IntoIterator<Item = u32>) -> Vec<u64> {
        let mut dependants = vec![Vec::new(); self.gas.len()];
        for (index, earlier) in self.dependencies.iter().enumerate() {
            earlier.iter().for_each(|writer| dependants[*writer as usize].push(index));
        }
        cores.into_iter().map(|cores| self.schedule(cores as usize, &dependants)).collect()
    }

    fn schedule(&self, cores: usize, dependants: &[Vec<usize>]) -> u64 {
        let mut unfinished = Vec::from_iter(self.dependencies.iter().map(Vec::len));
        let free = (0..unfinished.len()).filter(|index| unfinished[*index] == 0);
        let mut ready = BinaryHeap::from_iter(free.map(Reverse));
        let mut running = BinaryHeap::new();
        let mut now = 0u64;
        loop {
            while running.len() < cores
                && let Some(Reverse(index)) = ready.pop()
            {
                running.push(Reverse((now.saturating_add(self.gas[index]), index)));
            }
            let Some(&Reverse((next_end, _))) = running.peek() else { return now };
            now = next_end;
            while let Some(&Reverse((end, index))) = running.peek()
                && end == now
            {
                running.pop();
                for &dependant in &dependants[index] {
                    unfinished[dependant] -= 1;
                    if unfinished[dependant] == 0 {
                        ready.push(Reverse(dependant));
                    }
                }
            }
        }
    }
}

/// Whether all that a transaction does with the coinbase is to pay its tip.
fn only_pays_fee(substate: &Substate, coinbase: &AccountRead, env: &BlockEnv) -> bool {
    let Substate { message, output, .. } = substate;
    if message.from == env.coinbase || message.to == Some(env.coinbase) {
        return false;
    }
    let base_fee = env.base_fee.unwrap_or(0);
    let tip = U256::from(message.gas_price(base_fee)).saturating_sub(U256::from(base_fee));
    let mut expected = coinbase.account.unwrap_or_default();
    expected.balance = expected.balance.saturating_add(tip * U256::from(output.gas_used));
    let after = output.write(env.coinbase).map_or(coinbase.account, |write| write.account);
    after.unwrap_or_default() == expected
}
