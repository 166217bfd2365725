//! What outlives a request: the archive's history with its caches, and the node behind it.

use super::fallback::{Fallback, SharedFallback};
use crate::queue::Queue;
use alloy_primitives::B256;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use std::sync::Arc;
use substate_archive::{Archive, ArchiveError, Revision};
use substate_jobs::{JobError, Scope, Workspace};
use substate_replayer::{History, StateIndex};

const REMEMBERED_HASHES: usize = 4096;

pub(crate) struct Gateway {
    pub(super) fallback: Option<Arc<Fallback>>,
    current: Mutex<Option<Current>>,
    /// The numbers of the blocks that have lately been asked for by hash.
    numbers: Cache<B256, u64>,
}

struct Current {
    revision: Option<Revision>,
    scope: Scope,
    history: Arc<History>,
}

impl Gateway {
    /// `fallback` names the source to ask for what the archive cannot vouch for.
    pub(crate) fn new(queue: &Arc<Queue>, fallback: Option<String>) -> Self {
        Self {
            fallback: fallback.map(|source| Fallback::new(Arc::clone(queue), source).into()),
            current: Mutex::default(),
            numbers: Cache::new(REMEMBERED_HASHES),
        }
    }

    /// All the blocks that the archive holds now.
    pub(super) fn history(&self, workspace: &Workspace) -> Result<Arc<History>, JobError> {
        let archive = workspace.archive()?;
        let mut current = self.current.lock();
        let revision = archive.revision();
        if let Some(old) =
            current.as_ref().filter(|old| revision.is_some() && old.revision == revision)
        {
            return Ok(Arc::clone(&old.history));
        }
        let scope = Scope::of(archive)?;
        let mut index = None;
        if let Some(old) = &mut *current {
            if old.scope == scope {
                old.revision = revision;
                return Ok(Arc::clone(&old.history));
            }
            if !old.scope.is_reorganised(archive, u64::MAX)? {
                index = old.history.index.clone();
            } else if let Some(fallback) = &self.fallback {
                fallback.forget();
            }
        }
        let mut history = History::new(workspace.replayer()?, scope.ranges());
        history.index = Some(index.unwrap_or_else(|| StateIndex::default().into()));
        if let Some(fallback) = &self.fallback {
            history.node = Some(Box::new(SharedFallback(Arc::clone(fallback))));
        }
        Ok(Arc::clone(
            &current.insert(Current { revision, scope, history: history.into() }).history,
        ))
    }

    /// The number of a block that is held.
    pub(super) fn number_of(
        &self,
        archive: &Archive,
        hash: B256,
    ) -> Result<Option<u64>, ArchiveError> {
        if let Some(number) = self.numbers.get(&hash)
            && archive.summary(number)?.is_some_and(|block| block.hash == hash)
        {
            return Ok(Some(number));
        }
        Ok(archive.find_block(hash)?.inspect(|number| self.numbers.insert(hash, *number)))
    }
}
