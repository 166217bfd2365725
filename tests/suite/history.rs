//! Whatever `StateAt` calls certain is the value that the chain had.

use crate::support::{
    Scratch,
    lab::{Lab, Source},
};
use alloy_primitives::{Address, KECCAK256_EMPTY, U256, keccak256};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng, seq::IndexedRandom};
use serde_json::Value;
use std::{collections::BTreeMap, fs, num::NonZeroUsize};
use substate_evm::{State, StateError};
use substate_model::{Account, AccountWrite, BlockRange, BlockRanges, BlockRecord, Fork};
use substate_replayer::{History, Replayer, StateAt};

/// Every account and slot. The import has checked these writes against each block's state root.
#[derive(Default)]
struct World {
    accounts: BTreeMap<Address, Account>,
    storage: BTreeMap<Address, BTreeMap<U256, U256>>,
}

impl World {
    fn at_genesis(scratch: &Scratch) -> Self {
        let genesis: Value =
            serde_json::from_slice(&fs::read(scratch.path("genesis.json")).unwrap()).unwrap();
        let word = |text: &Value| text.as_str().map_or(U256::ZERO, |text| text.parse().unwrap());
        let mut world = Self::default();
        for (address, fields) in genesis["alloc"].as_object().unwrap() {
            let address = address.parse().unwrap();
            let code =
                fields["code"].as_str().map(|code| alloy_primitives::hex::decode(code).unwrap());
            let account = Account {
                nonce: word(&fields["nonce"]).to(),
                balance: word(&fields["balance"]),
                code_hash: code.map_or(KECCAK256_EMPTY, keccak256),
            };
            world.accounts.insert(address, account);
            for (key, value) in fields["storage"].as_object().into_iter().flatten() {
                world.storage.entry(address).or_default().insert(key.parse().unwrap(), word(value));
            }
        }
        world
    }

    fn apply(&mut self, writes: &[AccountWrite]) {
        for write in writes {
            let Some(account) = write.account else {
                self.accounts.remove(&write.address);
                self.storage.remove(&write.address);
                continue;
            };
            self.accounts.insert(write.address, account);
            let slots = write.storage.iter().map(|slot| (slot.key, slot.value));
            self.storage.entry(write.address).or_default().extend(slots);
        }
    }

    fn slot(&self, address: Address, key: U256) -> U256 {
        self.storage.get(&address).and_then(|slots| slots.get(&key)).copied().unwrap_or_default()
    }
}

#[derive(Debug, Default)]
struct Tally {
    certain: u64,
    unknown: u64,
}

impl Tally {
    #[track_caller]
    fn check<T: PartialEq + std::fmt::Debug>(
        &mut self,
        read: Result<T, StateError>,
        truth: T,
        what: &str,
    ) {
        match read {
            Err(StateError::Unknown(_)) => self.unknown += 1,
            read => {
                assert_eq!(read.unwrap(), truth, "{what}");
                self.certain += 1;
            }
        }
    }
}

/// Each account that the chain ever read, with each slot and with one that it may never have read.
fn places(blocks: &[BlockRecord]) -> Vec<(Address, U256)> {
    let inputs = blocks.iter().flat_map(BlockRecord::transitions).map(|(input, _)| input);
    let mut places = Vec::new();
    for read in inputs.flat_map(|input| &input.accounts) {
        places.push((read.address, U256::ONE));
        places.extend(read.storage.iter().map(|slot| (read.address, slot.key)));
    }
    places.sort();
    places.dedup();
    places
}

/// Asks for random values before every transaction, from an archive with random gaps.
fn compare_with_the_chain(scratch: &Scratch, seed: u64) {
    let mut rng = Rng::seed_from_u64(seed);
    let blocks = scratch.records();
    let places = places(&blocks);
    let numbers = blocks.iter().map(|block| block.env.number);
    let held =
        BlockRanges::from_iter(numbers.filter(|_| rng.random_ratio(9, 10)).map(BlockRange::single));
    let replayer = Replayer::new(scratch.archive(), NonZeroUsize::MIN).unwrap();
    let history = History::new(&replayer, held.clone());

    let mut world = World::at_genesis(scratch);
    let mut tally = Tally::default();
    for block in blocks.iter().filter(|block| block.env.number > 0) {
        let early = block.system.iter().filter(|step| step.kind.precedes_transactions()).count();
        for (step, (_, writes)) in block.transitions().enumerate() {
            if let Some(index) = step.checked_sub(early)
                && index <= block.transactions.len()
                && held.contains(block.env.number)
            {
                let mut state = StateAt::new(&history, block, index as u32);
                for &(address, key) in places.sample(&mut rng, 8) {
                    let what = format!("{address} {key:#x} at {}:{index}", block.env.number);
                    tally.check(
                        state.account(address),
                        world.accounts.get(&address).copied(),
                        &what,
                    );
                    tally.check(state.slot(address, key), world.slot(address, key), &what);
                }
            }
            world.apply(writes);
        }
    }
    assert!(tally.certain > 500 && tally.unknown > 100, "both must be common: {tally:?}");
}

#[test]
fn on_the_sample_chain() {
    compare_with_the_chain(&Scratch::with_sample(500), 1);
}

#[test]
fn on_contracts_that_create_and_destroy_each_other() {
    for (seed, fork) in (0..).zip([Fork::Frontier, Fork::London, Fork::Prague, Fork::Amsterdam]) {
        let lab = Lab::with_random_programs(fork, seed);
        lab.record(Source::File);
        compare_with_the_chain(&lab.scratch, seed);
    }
}
