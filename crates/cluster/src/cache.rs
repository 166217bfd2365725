//! A worker's archive, into which shards are fetched as a task needs them.

use alloy_primitives::{Address, map::B256Map};
use parking_lot::Mutex;
use std::{
    num::NonZeroUsize,
    ops::{ControlFlow, Range},
    panic::resume_unwind,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};
use substate_archive::{Archive, ArchiveError};
use substate_jobs::{JobError, Workspace};
use substate_model::{BlockRange, BlockRanges};
use substate_replayer::Supplier;
use substate_shards::{Contracts, Manifest, Shard, ShardError, Store, pull};

/// What a worker keeps from one task to the next.
#[derive(Debug)]
pub(crate) struct Cache {
    store: Store,
    path: PathBuf,
    workers: NonZeroUsize,
    archive: Archive,
    /// An archive takes one writer at a time.
    writing: Mutex<()>,
    /// By the checksum of their shard.
    contracts: Mutex<B256Map<Contracts>>,
}

impl Cache {
    pub(crate) fn new(store: Store, workspace: &Workspace) -> Result<Self, JobError> {
        Ok(Self {
            store,
            path: workspace.path.clone(),
            workers: workspace.workers,
            archive: workspace.archive()?.clone(),
            writing: Mutex::default(),
            contracts: Mutex::default(),
        })
    }

    /// Fetches those of the blocks that are not here yet.
    pub(crate) fn fetch(
        &self,
        blocks: &BlockRanges,
        cancel: &AtomicBool,
    ) -> Result<(), ShardError> {
        let _writing = self.writing.lock();
        // A fetch that failed part of the way has stored some blocks.
        self.archive.catch_up()?;
        let lacking = blocks.without(&self.archive.ranges()?);
        if lacking.is_empty() {
            return Ok(());
        }
        tracing::info!("fetching blocks {lacking}");
        let observe = |_: &_, _| match cancel.load(Ordering::Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        // While a thread of a pool waits for another pool, it takes on more of its own pool's work,
        // which may want the lock that it holds. So a plain thread does the waiting.
        let pulled = thread::scope(|scope| {
            scope.spawn(|| pull(&self.store, &self.path, &lacking, self.workers, observe)).join()
        });
        pulled.unwrap_or_else(|panic| resume_unwind(panic))?;
        Ok(self.archive.catch_up()?)
    }

    fn may_reach(&self, shard: &Shard, contract: Address) -> Result<bool, ShardError> {
        if let Some(contracts) = self.contracts.lock().get(&shard.sha256) {
            return Ok(contracts.may_include(contract));
        }
        let contracts = Contracts::load(&self.store, shard)?;
        let may_reach = contracts.may_include(contract);
        self.contracts.lock().insert(shard.sha256, contracts);
        Ok(may_reach)
    }
}

/// Supplies the searches of one task.
#[derive(Debug)]
pub(crate) struct TaskSupplier {
    cache: Arc<Cache>,
    cancel: Arc<AtomicBool>,
    shards: Vec<Shard>,
    /// For each shard, whether all of it is known to be in the cache.
    is_fetched: Vec<AtomicBool>,
    /// Set by a failure that another attempt may not meet.
    pub(crate) has_failed_in_passing: AtomicBool,
}

impl TaskSupplier {
    pub(crate) fn new(cache: Arc<Cache>, cancel: Arc<AtomicBool>) -> Result<Self, ShardError> {
        let shards = Manifest::load(&cache.store)?.shards;
        let held = cache.archive.ranges()?;
        let is_held = |shard: &Shard| BlockRanges::from(shard.blocks).without(&held).is_empty();
        let is_fetched = shards.iter().map(|shard| is_held(shard).into()).collect();
        Ok(Self { cache, cancel, shards, is_fetched, has_failed_in_passing: false.into() })
    }

    /// The positions of the shards that have some of `blocks`.
    fn overlapping(&self, blocks: BlockRange) -> Range<usize> {
        let start = self.shards.partition_point(|shard| shard.blocks.last < blocks.first);
        let end = self.shards.partition_point(|shard| shard.blocks.first <= blocks.last);
        start..end.max(start)
    }

    fn fetch_shard(&self, position: usize, contract: Option<Address>) -> Result<(), ShardError> {
        let shard = &self.shards[position];
        if self.is_fetched[position].load(Ordering::Acquire) {
            return Ok(());
        }
        if let Some(contract) = contract
            && !self.cache.may_reach(shard, contract)?
        {
            return Ok(());
        }
        self.cache.fetch(&shard.blocks.into(), &self.cancel)?;
        self.is_fetched[position].store(true, Ordering::Release);
        Ok(())
    }
}

impl Supplier for TaskSupplier {
    fn parts(&self, blocks: BlockRange) -> Vec<BlockRange> {
        let shards = self.shards[self.overlapping(blocks)].iter();
        Vec::from_iter(shards.map(|shard| BlockRange {
            first: shard.blocks.first.max(blocks.first),
            last: shard.blocks.last.min(blocks.last),
        }))
    }

    fn supply(&self, part: BlockRange, contract: Option<Address>) -> Result<(), ArchiveError> {
        let fetched =
            self.overlapping(part).try_for_each(|position| self.fetch_shard(position, contract));
        fetched.map_err(|error| {
            if !matches!(error, ShardError::Corrupt { .. }) {
                self.has_failed_in_passing.store(true, Ordering::Relaxed);
            }
            ArchiveError::Unfetched(error.into())
        })
    }
}
