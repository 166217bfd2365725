//! The parts of the JSON reports that the suites read.

use crate::measurements::Measurements;
use serde::Deserialize;
use substate_model::Fork;

/// From `substate replay --repeat`, and from the baseline.
#[derive(Deserialize)]
pub(crate) struct Replay {
    pub(crate) transactions: u64,
    pub(crate) gas: u64,
    passes: Vec<f64>,
}

impl Replay {
    /// Transactions per second in the first pass.
    pub(crate) fn cold(&self) -> f64 {
        self.transactions as f64 / self.passes[0]
    }

    /// Transactions per second in the quickest of the later passes.
    pub(crate) fn best_warm(&self) -> f64 {
        self.transactions as f64 / self.passes[1..].iter().copied().fold(f64::MAX, f64::min)
    }

    /// Transactions per second in the median of the later passes.
    pub(crate) fn warm(&self) -> f64 {
        let later: Measurements = self.passes[1..].iter().copied().collect();
        self.transactions as f64 / later.median()
    }
}

#[derive(Deserialize)]
pub(crate) struct Record {
    pub(crate) blocks: u64,
    pub(crate) state_root_seconds: f64,
}

#[derive(Deserialize)]
pub(crate) struct Info {
    pub(crate) transactions: u64,
    pub(crate) forks: Vec<ForkInfo>,
}

#[derive(Deserialize)]
pub(crate) struct ForkInfo {
    pub(crate) fork: Fork,
    pub(crate) first_block: u64,
    pub(crate) last_block: u64,
    pub(crate) transactions: u64,
    pub(crate) bytes: u64,
}

/// From any job.
#[derive(Deserialize)]
pub(crate) struct Timed {
    pub(crate) seconds: f64,
}
