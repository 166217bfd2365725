//! Finding stored contracts that resemble a new one.

use alloy_primitives::{B256, map::HashMap};

/// Slots in the table from feature to contract.
const FEATURE_SLOTS: usize = 1 << 20;
/// How many of the latest contracts can be found.
const REMEMBERED: usize = 1 << 15;

/// A sample of the runs of eight instructions in `code`, hashed, sorted and without repeats.
///
/// Push operands are left out: recompiling moves every jump target, and little else.
pub(super) fn features(code: &[u8]) -> Vec<u32> {
    const PUSH1: u8 = 0x60;
    const PUSH32: u8 = 0x7f;
    let mut features = Vec::with_capacity(code.len() / 8);
    let (mut run, mut pc) = (0u64, 0);
    while let Some(&opcode) = code.get(pc) {
        run = run << 8 | u64::from(opcode);
        let hash = run.wrapping_mul(0x9e37_79b9_7f4a_7c15);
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
    features
}

/// The latest contracts to have shown each feature. It is held in memory only, at a fixed size.
#[derive(Debug, Default)]
pub(super) struct SimilarityIndex {
    /// Positions in `contracts` plus one, newest first; zero where there is none.
    by_feature: Vec<[u16; 4]>,
    contracts: Vec<B256>,
    inserted: usize,
}

impl SimilarityIndex {
    pub(super) fn insert(&mut self, hash: B256, features: &[u32]) {
        if self.by_feature.is_empty() {
            self.by_feature = vec![[0; 4]; FEATURE_SLOTS];
        }
        let position = self.inserted % REMEMBERED;
        self.inserted += 1;
        self.contracts.resize(self.contracts.len().max(position + 1), hash);
        self.contracts[position] = hash;
        for feature in features {
            let slot = &mut self.by_feature[slot_of(*feature)];
            slot.rotate_right(1);
            slot[0] = position as u16 + 1;
        }
    }

    /// Contracts that probably share features with these, likeliest first.
    pub(super) fn candidates(&self, features: &[u32]) -> impl Iterator<Item = B256> + '_ {
        let mut votes = HashMap::<u16, u32>::default();
        let slots = features.iter().filter_map(|feature| self.by_feature.get(slot_of(*feature)));
        for voter in slots.flatten().filter(|position| **position != 0) {
            *votes.entry(*voter).or_default() += 1;
        }
        let mut ranked: Vec<_> =
            votes.into_iter().map(|(position, votes)| (votes, position)).collect();
        ranked.sort_unstable();
        ranked.into_iter().rev().map(|(_, position)| self.contracts[usize::from(position) - 1])
    }
}

const fn slot_of(feature: u32) -> usize {
    feature as usize / ((1 << 32) / FEATURE_SLOTS)
}
