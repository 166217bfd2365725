//! Finding stored contracts that resemble a new one.

use alloy_primitives::{B256, map::HashMap};
use std::cmp::Reverse;

/// A run is a feature if its hash starts with this many zero bits. More features find no better bases.
const SAMPLING_BITS: u32 = 4;
/// A feature is this many further bits of that hash.
const FEATURE_BITS: u32 = 21;
/// How many of the contracts that the table suggests are compared in full.
const CANDIDATES: usize = 24;
/// How many of the latest contracts can be found.
const REMEMBERED: usize = 1 << 13;
/// With fewer features in common, a base saves less than naming it costs.
const MIN_SHARED_FEATURES: usize = 4;

/// A sample of the runs of twelve instructions in a contract, hashed and without repeats.
///
/// Push operands are left out: recompiling moves every jump target, and little else.
pub(super) struct Features {
    list: Vec<u32>,
    set: FeatureSet,
}

impl Features {
    pub(super) fn of(code: &[u8]) -> Self {
        const PUSH1: u8 = 0x60;
        const PUSH32: u8 = 0x7f;
        // Every hash is written to the end of the list, which spares a branch that cannot be guessed.
        let mut list = vec![0; code.len()];
        let mut count = 0;
        let mut run = 0u128;
        let mut pc = 0;
        while let Some(&opcode) = code.get(pc) {
            run = (run << 8 | u128::from(opcode)) & u128::MAX >> 32;
            let folded = run as u64 ^ ((run >> 64) as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let hash = folded.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            list[count] = (hash >> (64 - SAMPLING_BITS - FEATURE_BITS)) as u32;
            count += usize::from(hash >> (64 - SAMPLING_BITS) == 0);
            pc += match opcode {
                PUSH1..=PUSH32 => usize::from(opcode - PUSH1) + 2,
                _ => 1,
            };
        }
        let mut set = FeatureSet::new();
        let list = list[..count].iter().copied().filter(|feature| set.insert(*feature)).collect();
        Self { list, set }
    }

    /// The half of the features by which contracts are looked up.
    fn keys(&self) -> impl Iterator<Item = u32> {
        self.list.iter().copied().filter(|feature| feature >> (FEATURE_BITS - 1) == 0)
    }

    fn count_among(&self, others: &[u32]) -> usize {
        others.iter().map(|other| usize::from(self.set.contains(*other))).sum()
    }
}

/// A table of bits that fits the processor's nearest cache. It takes about one feature in a
/// hundred for another.
struct FeatureSet(Box<[u64; Self::WORDS]>);

impl FeatureSet {
    const WORDS: usize = 1 << 10;

    fn new() -> Self {
        Self(Box::new([0; Self::WORDS]))
    }

    fn contains(&self, feature: u32) -> bool {
        self.0[feature as usize / 64 % Self::WORDS] >> (feature % 64) & 1 == 1
    }

    /// Whether the feature is new.
    fn insert(&mut self, feature: u32) -> bool {
        let is_new = !self.contains(feature);
        self.0[feature as usize / 64 % Self::WORDS] |= 1 << (feature % 64);
        is_new
    }
}

/// The latest contracts to have shown each key. It is held in memory only, at a bounded size.
#[derive(Debug, Default)]
pub(super) struct SimilarityIndex {
    /// Positions in `contracts` plus one, newest first; zero where there is none.
    by_key: HashMap<u32, [u16; 4]>,
    contracts: Vec<Contract>,
    inserted: usize,
}

#[derive(Debug)]
struct Contract {
    hash: B256,
    rows: u8,
    features: Box<[u32]>,
}

impl SimilarityIndex {
    pub(super) fn insert(&mut self, hash: B256, rows: u8, features: Features) {
        let position = self.inserted % REMEMBERED;
        self.inserted += 1;
        for key in features.keys() {
            let latest = self.by_key.entry(key).or_default();
            *latest = [position as u16 + 1, latest[0], latest[1], latest[2]];
        }
        let contract = Contract { hash, rows, features: features.list.into() };
        match self.contracts.get_mut(position) {
            Some(oldest) => *oldest = contract,
            None => self.contracts.push(contract),
        }
    }

    /// The best base for a contract with these features.
    pub(super) fn most_similar(&self, features: &Features) -> Option<B256> {
        let scored = self.candidates(features).filter_map(|other| {
            let shared = features.count_among(&other.features);
            // Without this discount, every contract soon ends a chain of the greatest length.
            let score = shared * 1000 / (3 + usize::from(other.rows));
            (shared >= MIN_SHARED_FEATURES).then_some((score, other.hash))
        });
        scored.max().map(|(_, hash)| hash)
    }

    /// The contracts that the most keys lead to.
    fn candidates(&self, features: &Features) -> impl Iterator<Item = &Contract> {
        let mut votes = vec![0u32; self.contracts.len() + 1];
        for latest in features.keys().filter_map(|key| self.by_key.get(&key)) {
            for entry in latest {
                votes[usize::from(*entry)] += 1;
            }
        }
        let votes = &votes[1..];
        let mut positions: Vec<_> = (0..votes.len()).filter(|at| votes[*at] > 0).collect();
        if positions.len() > CANDIDATES {
            positions.select_nth_unstable_by_key(CANDIDATES, |at| Reverse((votes[*at], *at)));
            positions.truncate(CANDIDATES);
        }
        positions.into_iter().map(|position| &self.contracts[position])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloy_primitives::keccak256;

    /// Bytes that have nothing in common with those of another seed.
    fn contract(seed: u8) -> Vec<u8> {
        (0..=u8::MAX).flat_map(|word| keccak256([seed, word])).collect()
    }

    #[test]
    fn an_edited_contract_finds_its_original_and_prefers_a_short_chain() {
        let mut index = SimilarityIndex::default();
        for seed in 0..100 {
            index.insert(B256::repeat_byte(seed), 1, Features::of(&contract(seed)));
        }
        index.insert(B256::repeat_byte(200), 5, Features::of(&contract(7)));
        let mut edited = contract(7);
        edited.splice(3000..3500, contract(8)[..900].iter().copied());
        assert_eq!(index.most_similar(&Features::of(&edited)), Some(B256::repeat_byte(7)));
    }
}
