//! The code that recent bundles have listed. Busy contracts are in nearly every one.

use alloy_primitives::{B256, Bytes, KECCAK256_EMPTY, keccak256, map::DefaultHashBuilder};
use quick_cache::sync::Cache;
use std::{borrow::Borrow, hash::BuildHasher};
use substate_evm::Code;
use substate_replayer::ByCodeSize;

const CAPACITY_BYTES: u64 = 64 << 20;

/// Spares hashing and analysing the same bytes again.
pub(crate) struct KnownCode {
    /// The key is a quick hash of the bytes, which others may share.
    cache: Cache<u64, HashedCode, ByCodeSize>,
    hasher: DefaultHashBuilder,
}

/// Analysed code with its Keccak-256.
#[derive(Clone)]
pub(super) struct HashedCode {
    pub(super) hash: B256,
    pub(super) code: Code,
}

impl Borrow<Code> for HashedCode {
    fn borrow(&self) -> &Code {
        &self.code
    }
}

impl KnownCode {
    pub(crate) fn new() -> Self {
        Self {
            cache: Cache::with_weighter(4096, CAPACITY_BYTES, ByCodeSize),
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
