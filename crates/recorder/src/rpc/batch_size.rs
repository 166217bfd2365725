//! How many calls a node takes in one request.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The largest batch that the usual hosted endpoints take.
pub(super) const LARGEST_BATCH: usize = 50;

pub(super) struct BatchSize {
    /// Shrinks for good once the node refuses a batch and takes its parts.
    limit: AtomicUsize,
    /// A provider that counts calls a second refuses every batch above its allowance. This is halved
    /// by each rate limit, and grows back while batches are answered.
    allowance: AtomicUsize,
    largest_answered: AtomicUsize,
}

impl BatchSize {
    pub(super) const fn new() -> Self {
        Self {
            limit: AtomicUsize::new(LARGEST_BATCH),
            allowance: AtomicUsize::new(LARGEST_BATCH),
            largest_answered: AtomicUsize::new(0),
        }
    }

    pub(super) fn get(&self) -> usize {
        self.limit.load(Relaxed).min(self.allowance.load(Relaxed))
    }

    pub(super) fn limit_to(&self, size: usize) {
        self.limit.fetch_min(size, Relaxed);
    }

    /// A refusal of a size that the node has taken before had another cause.
    pub(super) fn after_refusal_above(&self, size: usize) {
        self.limit_to(size.max(self.largest_answered.load(Relaxed)));
    }

    pub(super) fn after_rate_limit(&self, size: usize) {
        if size > 1 {
            self.allowance.fetch_min(size / 2, Relaxed);
        }
    }

    pub(super) fn after_answer(&self, size: usize) {
        self.largest_answered.fetch_max(size, Relaxed);
        // Only a full batch shows that there may be room for more.
        let _ = self.allowance.compare_exchange(size, size + 1, Relaxed, Relaxed);
    }
}
