//! The code that recent bundles have listed. Busy contracts are in nearly every one.

use alloy_primitives::{B256, Bytes, KECCAK256_EMPTY, keccak256, map::DefaultHashBuilder};
use quick_cache::{Weighter, sync::Cache};
use std::hash::BuildHasher;
use substate_evm::Code;

const CAPACITY_BYTES: u64 = 64 << 20;

/// Spares hashing and analysing the same bytes again.
pub(crate) struct KnownCode {
    /// The key is a quick hash of the bytes, which others may share.
    cache: Cache<u64, HashedCode, ByLength>,
    hasher: DefaultHashBuilder,
}

/// Analysed code with its Keccak-256.
#[derive(Clone)]
pub(super) struct HashedCode {
    pub(super) hash: B256,
    pub(super) code: Code,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<u64, HashedCode> for ByLength {
    fn weight(&self, _: &u64, known: &HashedCode) -> u64 {
        known.code.bytes().len() as u64 + 256
    }
}

impl KnownCode {
    pub(crate) fn new() -> Self {
        Self {
            cache: Cache::with_weighter(4096, CAPACITY_BYTES, ByLength),
            hasher: DefaultHashBuilder::default(),
        }
    }

    pub(super) fn hashed(&self, bytes: Bytes) -> HashedCode {
        if bytes.is_empty() {
            return HashedCode { hash: KECCAK256_EMPTY, code: Code::default() };
        }
        let key = self.hasher.hash_one(&bytes);
        if let Some(known) = self.cache.get(&key)
            && known.code.bytes() == &bytes[..]
        {
            return known;
        }
        let new = HashedCode { hash: keccak256(&bytes), code: Code::new(bytes) };
        self.cache.insert(key, new.clone());
        new
    }
}
