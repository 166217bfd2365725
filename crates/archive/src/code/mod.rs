//! The code table. Most contracts are near copies of others, so each is compressed against the
//! most similar one that is already stored: its base.

mod packer;
mod similarity;

pub(crate) use packer::CodePacker;

use crate::{
    ArchiveError, DecodeError, Item,
    codec::Cursor,
    compression::decompress,
    store::{Store, Table},
};
use alloy_primitives::{B256, Bytes};
use quick_cache::{Weighter, sync::Cache};

/// The most rows that reading one contract may take, its base and that one's bases included.
const MAX_ROWS: u8 = 24;

/// The first byte of a row: whether the hash of a base follows.
const ALONE: u8 = 0;
const BASED: u8 = 1;

const CACHE_BYTES: u64 = 64 << 20;

/// A contract's code, and the number of rows that unpacking it takes.
#[derive(Clone, Debug)]
pub(crate) struct Unpacked {
    pub(crate) code: Bytes,
    rows: u8,
}

impl Unpacked {
    fn new(code: Bytes, base: Option<&Self>) -> Self {
        Self { code, rows: base.map_or(1, |base| base.rows.saturating_add(1)) }
    }
}

/// Reads the code table, keeping recent contracts because others are built on them.
#[derive(Debug)]
pub(crate) struct CodeReader {
    cache: Cache<B256, Unpacked, ByLength>,
}

#[derive(Clone, Debug)]
struct ByLength;

impl Weighter<B256, Unpacked> for ByLength {
    fn weight(&self, _: &B256, unpacked: &Unpacked) -> u64 {
        unpacked.code.len() as u64 + 128
    }
}

impl CodeReader {
    pub(crate) fn new() -> Self {
        Self { cache: Cache::with_weighter(256, CACHE_BYTES, ByLength) }
    }

    pub(crate) fn read(&self, store: &Store, hash: B256) -> Result<Unpacked, ArchiveError> {
        self.read_within(store, hash, MAX_ROWS)
    }

    pub(crate) fn contains(&self, store: &Store, hash: B256) -> Result<bool, ArchiveError> {
        Ok(self.cache.contains_key(&hash) || store.contains(Table::Code, hash.as_slice())?)
    }

    /// Keeps code that has just been stored: the next contracts are likely to resemble it.
    pub(crate) fn remember(&self, stored: impl IntoIterator<Item = (B256, Unpacked)>) {
        stored.into_iter().for_each(|(hash, unpacked)| self.cache.insert(hash, unpacked));
    }

    fn read_within(&self, store: &Store, hash: B256, budget: u8) -> Result<Unpacked, ArchiveError> {
        let corrupt = |source| Item::Code(hash).corrupt()(source);
        if let Some(cached) = self.cache.get(&hash) {
            return Ok(cached);
        }
        let row = (store.get(Table::Code, hash.as_slice(), |row| Ok(row.to_vec()))?)
            .ok_or(ArchiveError::Missing(Item::Code(hash)))?;
        let mut row = Cursor(&row);
        let base = match row.byte().map_err(corrupt)? {
            ALONE => None,
            // The budget also ends any cycle among bases.
            BASED if budget > 1 => {
                Some(self.read_within(store, row.fixed().map_err(corrupt)?, budget - 1)?)
            }
            _ => return Err(corrupt(DecodeError::Invalid("base"))),
        };
        let code =
            decompress(row.0, base.as_ref().map_or(&[], |base| &base.code)).map_err(corrupt)?;
        let unpacked = Unpacked::new(code.into(), base.as_ref());
        self.cache.insert(hash, unpacked.clone());
        Ok(unpacked)
    }
}
