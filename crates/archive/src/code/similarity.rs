//! Finding stored contracts that resemble a new one.

use alloy_primitives::{B256, map::HashMap};

/// Slots in the table from feature to contract.
const FEATURE_SLOTS: u32 = 1 << 20;
/// How many of the latest contracts can be found.
const REMEMBERED: usize = 1 << 13;
/// How many of the contracts that the table suggests are compared in full.
const CANDIDATES: usize = 32;
/// With fewer features in common, a base saves less than naming it costs.
const MIN_SHARED_FEATURES: usize = 4;

/// A sample of the runs of twelve instructions in `code`, hashed, sorted and without repeats.
///
/// Push operands are left out: recompiling moves every jump target, and little else.
pub(super) fn features(code: &[u8]) -> Vec<u32> {
    const PUSH1: u8 = 0x60;
    const PUSH32: u8 = 0x7f;
    let mut features = Vec::with_capacity(code.len() / 8);
    let mut run = 0u128;
    let mut pc = 0;
    while let Some(&opcode) = code.get(pc) {
        run = (run << 8 | u128::from(opcode)) & u128::MAX >> 32;
        let folded = run as u64 ^ ((run >> 64) as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let hash = folded.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        if hash >> 62 == 0 {
            features.push((hash >> 30) as u32);
        }
        pc += match opcode {
            PUSH1..=PUSH32 => usize::from(opcode - PUSH1) + 2,
            _ => 1,
        };
    }
    features.sort_unstable();
    features.dedup();
    features.shrink_to_fit();
    features
}

/// The latest contracts to have shown each feature. It is held in memory only, at a bounded size.
#[derive(Debug, Default)]
pub(super) struct SimilarityIndex {
    /// Positions in `contracts` plus one, newest first; zero where there is none.
    by_feature: HashMap<u32, [u16; 4]>,
    contracts: Vec<Contract>,
    inserted: usize,
}

#[derive(Debug)]
struct Contract {
    hash: B256,
    rows: u8,
    features: Vec<u32>,
}

impl SimilarityIndex {
    pub(super) fn insert(&mut self, hash: B256, rows: u8, features: Vec<u32>) {
        let position = self.inserted % REMEMBERED;
        self.inserted += 1;
        for feature in &features {
            let slot = self.by_feature.entry(feature % FEATURE_SLOTS).or_default();
            slot.rotate_right(1);
            slot[0] = position as u16 + 1;
        }
        let contract = Contract { hash, rows, features };
        match self.contracts.get_mut(position) {
            Some(oldest) => *oldest = contract,
            None => self.contracts.push(contract),
        }
    }

    /// The best base for a contract with these features.
    pub(super) fn most_similar(&self, features: &[u32]) -> Option<B256> {
        let mut votes = HashMap::<u16, u32>::default();
        let slots =
            features.iter().filter_map(|feature| self.by_feature.get(&(feature % FEATURE_SLOTS)));
        for voter in slots.flatten().filter(|position| **position != 0) {
            *votes.entry(*voter).or_default() += 1;
        }
        let mut ranked: Vec<_> =
            votes.into_iter().map(|(position, votes)| (votes, position)).collect();
        ranked.sort_unstable();

        let scored = ranked.iter().rev().take(CANDIDATES).filter_map(|(_, position)| {
            let other = &self.contracts[usize::from(*position) - 1];
            let shared = features
                .iter()
                .filter(|feature| other.features.binary_search(feature).is_ok())
                .count();
            // Without this discount, every contract soon ends a chain of the greatest length.
            let score = shared * 1000 / (3 + usize::from(other.rows));
            (shared >= MIN_SHARED_FEATURES).then_some((score, other.hash))
        });
        scored.max().map(|(_, hash)| hash)
    }
}
