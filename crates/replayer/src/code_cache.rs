use crate::CodeSource;
use alloy_primitives::{B256, KECCAK256_EMPTY, map::FbBuildHasher};
use quick_cache::{Weighter, sync::Cache};
use std::{borrow::Borrow, cell::RefCell};
use substate_archive::{Archive, ArchiveError};
use substate_evm::{Code, StateError};
use substate_model::StateKey;

const CAPACITY_BYTES: u64 = 256 << 20;
/// Each thread finds this many contracts without a lock.
const NEAR_ENTRIES: usize = 1024;
/// A thread takes its own copy of a handle that it has used this often, or all would fight over the
/// busiest ones' reference counts.
const BUSY_USES: u64 = 64;

/// The archive's code, analysed once and shared by all workers.
#[derive(Debug)]
pub struct CodeCache {
    archive: Archive,
    cache: Cache<B256, Code, ByCodeSize, FbBuildHasher<32>>,
}

/// Bounds a cache by the memory that its code takes.
#[derive(Clone, Debug)]
pub struct ByCodeSize;

impl<Key, Value: Borrow<Code>> Weighter<Key, Value> for ByCodeSize {
    fn weight(&self, _: &Key, code: &Value) -> u64 {
        // The jump table has a bit for each byte.
        code.borrow().bytes().len() as u64 * 9 / 8 + 256
    }
}

impl CodeCache {
    /// Starts empty.
    pub fn new(archive: Archive) -> Self {
        let cache =
            Cache::with(256, CAPACITY_BYTES, ByCodeSize, Default::default(), Default::default());
        Self { archive, cache }
    }

    /// How many contracts it holds, and their size in bytes.
    pub fn usage(&self) -> (usize, u64) {
        (self.cache.len(), self.cache.weight())
    }

    pub(crate) fn is_half_full(&self) -> bool {
        self.cache.weight() >= CAPACITY_BYTES / 2
    }

    /// Whether it has had to load the code. Whoever runs the code will hear of a failure.
    pub(crate) fn load_if_missing(&self, hash: B256) -> bool {
        !self.cache.contains_key(&hash) && self.shared(hash).is_ok()
    }
}

/// A thread's handle to one contract.
#[derive(Clone)]
struct Near {
    hash: B256,
    code: Code,
    uses: u64,
}

impl CodeSource for CodeCache {
    fn code(&self, hash: B256) -> Result<Code, StateError> {
        thread_local!(static NEAR: RefCell<Vec<Near>> = {
            let empty = Near { hash: KECCAK256_EMPTY, code: Code::default(), uses: 0 };
            RefCell::new(vec![empty; NEAR_ENTRIES])
        });
        NEAR.with_borrow_mut(|near| {
            let entry =
                &mut near[usize::from(u16::from_le_bytes([hash[0], hash[1]])) % NEAR_ENTRIES];
            if entry.hash != hash {
                *entry = Near { hash, code: self.shared(hash)?, uses: 0 };
            }
            entry.uses += 1;
            if entry.uses == BUSY_USES {
                entry.code = entry.code.unshared();
            }
            Ok(entry.code.clone())
        })
    }
}

impl CodeCache {
    fn shared(&self, hash: B256) -> Result<Code, StateError> {
        let loaded =
            self.cache.get_or_insert_with(&hash, || self.archive.code(hash).map(Code::new));
        loaded.map_err(|error| match error {
            ArchiveError::Missing(substate_archive::Item::Code(missing)) if missing == hash => {
                StateError::unknown(StateKey::Code(hash))
            }
            error => StateError::failed(error),
        })
    }
}
