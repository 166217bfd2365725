use crate::CodeSource;
use alloy_primitives::{B256, map::FbBuildHasher};
use quick_cache::{Weighter, sync::Cache};
use substate_archive::{Archive, ArchiveError};
use substate_evm::{Code, StateError};
use substate_model::StateKey;

const CAPACITY_BYTES: u64 = 256 << 20;

/// The archive's code, analysed once and shared by all workers.
#[derive(Debug)]
pub struct CodeCache {
    archive: Archive,
    cache: Cache<B256, Code, ByLength, FbBuildHasher<32>>,
}

#[derive(Clone, Debug)]
struct ByLength;

impl Weighter<B256, Code> for ByLength {
    fn weight(&self, _: &B256, code: &Code) -> u64 {
        // The jump table has a bit for each byte.
        code.bytes().len() as u64 * 9 / 8 + 256
    }
}

impl CodeCache {
    /// Starts empty.
    pub fn new(archive: Archive) -> Self {
        let cache =
            Cache::with(256, CAPACITY_BYTES, ByLength, Default::default(), Default::default());
        Self { archive, cache }
    }

    /// How many contracts it holds, and their size in bytes.
    pub fn usage(&self) -> (usize, u64) {
        (self.cache.len(), self.cache.weight())
    }
}

impl CodeSource for CodeCache {
    fn code(&self, hash: B256) -> Result<Code, StateError> {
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
