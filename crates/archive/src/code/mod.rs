//! The code table. Most contracts are near copies of others, so each is compressed against the
//! most similar one that is already stored: its base.

mod dictionary;
mod jumps;
mod packer;
mod similarity;
mod window;

pub(crate) use dictionary::load_or_train;
pub(crate) use packer::{CodePacker, Draft};

use crate::{
    ArchiveError, DecodeError, Item,
    codec::Cursor,
    store::{Store, Table},
};
use alloy_primitives::{B256, Bytes};
use quick_cache::{Weighter, sync::Cache};
use window::Context;

/// The longest chain of rows that a packer makes: a contract, its base, and that one's bases.
const MAX_ROWS: u8 = 24;
/// Compaction may put a whole new chain under a row that it has not reached.
const MAX_ROWS_READ: u8 = 2 * MAX_ROWS;

/// Bits of a row's first byte.
const BASED: u8 = 1;
const WITH_DICTIONARY: u8 = 1 << 1;
const COMPACTED: u8 = 1 << 2;

const CACHE_BYTES: u64 = 64 << 20;

/// A contract's code with its jumps detached, and the number of rows that unpacking it takes.
#[derive(Clone, Debug)]
pub(crate) struct Unpacked {
    form: Bytes,
    rows: u8,
}

impl Unpacked {
    fn new(form: Vec<u8>, base: Option<&Self>) -> Self {
        Self { form: form.into(), rows: base.map_or(1, |base| base.rows.saturating_add(1)) }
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
        unpacked.form.len() as u64 + 128
    }
}

impl CodeReader {
    pub(crate) fn new() -> Self {
        Self { cache: Cache::with_weighter(256, CACHE_BYTES, ByLength) }
    }

    pub(crate) fn read(&self, store: &Store, hash: B256) -> Result<Unpacked, ArchiveError> {
        self.read_within(&store.pinned(), hash, MAX_ROWS_READ)
    }

    /// Only its bases are kept: the caller has a cache of its own, and fresh memory is dear.
    pub(crate) fn code(&self, store: &Store, hash: B256) -> Result<Bytes, ArchiveError> {
        match self.cache.get(&hash) {
            Some(cached) => jumps::attach(&cached.form).map_err(Item::Code(hash).corrupt()),
            None => {
                self.unpack(&store.pinned(), hash, MAX_ROWS_READ, |form, _| jumps::attach(form))
            }
        }
    }

    pub(crate) fn is_compacted(&self, store: &Store, hash: B256) -> Result<bool, ArchiveError> {
        let flags = store.get(Table::Code, hash.as_slice(), |row| Cursor(row).byte())?;
        Ok(flags.ok_or(ArchiveError::Missing(Item::Code(hash)))? & COMPACTED != 0)
    }

    pub(crate) fn contains(&self, store: &Store, hash: B256) -> Result<bool, ArchiveError> {
        Ok(self.cache.contains_key(&hash) || store.contains(Table::Code, hash.as_slice())?)
    }

    pub(crate) fn forget_all(&self) {
        self.cache.clear();
    }

    /// Keeps code that has just been stored: the next contracts are likely to resemble it.
    pub(crate) fn remember(&self, stored: impl IntoIterator<Item = (B256, Unpacked)>) {
        stored.into_iter().for_each(|(hash, unpacked)| self.cache.insert(hash, unpacked));
    }

    fn read_within(&self, store: &Store, hash: B256, budget: u8) -> Result<Unpacked, ArchiveError> {
        if let Some(cached) = self.cache.get(&hash) {
            return Ok(cached);
        }
        let keep = |form: &[u8], base: Option<&Unpacked>| Ok(Unpacked::new(form.to_vec(), base));
        let unpacked = self.unpack(store, hash, budget, keep)?;
        self.cache.insert(hash, unpacked.clone());
        Ok(unpacked)
    }

    /// Hands a contract's form and its base to `read`. The store must be [pinned](Store::pinned).
    fn unpack<T>(
        &self,
        store: &Store,
        hash: B256,
        budget: u8,
        read: impl FnOnce(&[u8], Option<&Unpacked>) -> Result<T, DecodeError>,
    ) -> Result<T, ArchiveError> {
        let corrupt = |source| Item::Code(hash).corrupt()(source);
        let row = (store.get(Table::Code, hash.as_slice(), |row| Ok(row.to_vec()))?)
            .ok_or(ArchiveError::Missing(Item::Code(hash)))?;
        let mut row = Cursor(&row);
        let flags = row.byte().map_err(corrupt)?;
        let base = match flags & BASED {
            0 => None,
            // The budget also ends any cycle among bases.
            _ if budget > 1 => {
                Some(self.read_within(store, row.fixed().map_err(corrupt)?, budget - 1)?)
            }
            _ => return Err(corrupt(DecodeError::Invalid("base"))),
        };
        let dictionary = match flags & WITH_DICTIONARY {
            0 => None,
            _ => Some(dictionary::of(store)?),
        };
        let context = Context {
            dictionary: dictionary.as_ref(),
            base: base.as_ref().map_or(&[], |base| &base.form),
        };
        context.unpack(row.0, |form| read(form, base.as_ref())).map_err(corrupt)
    }
}
