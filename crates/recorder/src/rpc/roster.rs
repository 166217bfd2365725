//! Which means are worth trying at a node.

use super::Means;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use strum::VariantArray;

const FAILURES_TOLERATED: u64 = 3;
/// A means that keeps failing is tried once in this many blocks: it may work for later ones.
const REST: u64 = 256;

/// The means that the node is not known to lack, each with the blocks in a row that it has not given.
pub(super) struct Roster(Mutex<BTreeMap<Means, u64>>);

impl Roster {
    pub(super) fn new(only: Option<Means>) -> Self {
        let all = only.as_ref().map_or(Means::VARIANTS, std::slice::from_ref);
        Self(Mutex::new(all.iter().map(|means| (*means, 0)).collect()))
    }

    /// The means to try for the next block, the cheapest first. The dearest is always among them.
    pub(super) fn next(&self) -> Vec<Means> {
        let mut misses = self.0.lock();
        let dearest = misses.keys().last().copied();
        let mut chosen = Vec::new();
        for (means, misses) in misses.iter_mut() {
            let is_resting = *misses >= FAILURES_TOLERATED && Some(*means) != dearest;
            *misses += u64::from(is_resting);
            if !is_resting || misses.is_multiple_of(REST) {
                chosen.push(*means);
            }
        }
        chosen
    }

    pub(super) fn succeeded(&self, means: Means) {
        self.0.lock().entry(means).and_modify(|misses| *misses = 0);
    }

    pub(super) fn failed(&self, means: Means) {
        self.0.lock().entry(means).and_modify(|misses| *misses += 1);
    }

    /// Drops a means that the node lacks, which is never the dearest.
    pub(super) fn give_up(&self, means: Means) {
        self.0.lock().remove(&means);
    }
}
