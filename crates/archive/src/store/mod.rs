//! Ordered tables of checksummed rows, in RocksDB or in memory.

mod rocks;
mod table;

pub(crate) use rocks::{Access, Span, schema};
pub(crate) use table::{Batch, Table};

use crate::ArchiveError;
use parking_lot::RwLock;
pub(crate) use rocks::Rocks;
use std::{collections::BTreeMap, ops::Bound, sync::Arc};
use strum::VariantArray;
use table::Change;

pub(crate) type Row = (Vec<u8>, Vec<u8>);

#[derive(Debug)]
pub(crate) enum Store {
    /// A reader may have to open the database anew. Reads under way end on the old one.
    Rocks(RwLock<Arc<Rocks>>),
    /// For archives that last milliseconds: creating a RocksDB database takes several.
    Memory(Arc<RwLock<Vec<Rows>>>),
}

#[cfg(test)]
thread_local! {
    /// How many rows this thread's scans have fetched.
    pub(crate) static ROWS_SCANNED: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

type Rows = BTreeMap<Vec<u8>, Vec<u8>>;

impl Store {
    pub(crate) fn in_memory() -> Self {
        Self::Memory(Arc::new(RwLock::new(vec![Rows::new(); Table::VARIANTS.len()])))
    }

    pub(crate) fn on_disk(access: Access) -> Self {
        Self::Rocks(Arc::new(Rocks::new(access)).into())
    }

    pub(crate) fn salvaged(database: rocksdb::DB) -> Self {
        Self::on_disk(Access::Salvaged(database))
    }

    /// Moves a reader on to its database as that has been opened anew.
    pub(crate) fn replace(&self, access: Access) {
        if let Self::Rocks(rocks) = self {
            let old = std::mem::replace(&mut *rocks.write(), Arc::new(Rocks::new(access)));
            // Closing it takes a while, so that happens after the lock is released.
            drop(old);
        }
    }

    /// The same store, which is never replaced: for reads that must be of one database.
    pub(crate) fn pinned(&self) -> Self {
        match self {
            Self::Rocks(rocks) => Self::Rocks(rocks.read().clone().into()),
            Self::Memory(tables) => Self::Memory(tables.clone()),
        }
    }

    pub(crate) fn rocks(&self) -> Option<Arc<Rocks>> {
        match self {
            Self::Rocks(rocks) => Some(rocks.read().clone()),
            Self::Memory(_) => None,
        }
    }

    /// Hands a row's value to `decode` without copying it.
    pub(crate) fn get<T>(
        &self,
        table: Table,
        key: &[u8],
        decode: impl FnOnce(&[u8]) -> Result<T, crate::DecodeError>,
    ) -> Result<Option<T>, ArchiveError> {
        let open = |sealed: &[u8]| {
            table.unseal(key, sealed).and_then(decode).map_err(table.item(key).corrupt())
        };
        match self {
            Self::Rocks(rocks) => {
                let rocks = rocks.read().clone();
                (rocks.get(table, key))
                    .map_err(|source| ArchiveError::Read { item: table.item(key), source })?
                    .map(|sealed| open(&sealed))
            }
            Self::Memory(tables) => {
                tables.read()[table as usize].get(key).map(|sealed| open(sealed))
            }
        }
        .transpose()
    }

    pub(crate) fn contains(&self, table: Table, key: &[u8]) -> Result<bool, ArchiveError> {
        Ok(self.get(table, key, |_| Ok(()))?.is_some())
    }

    /// The rows from `start` on whose keys begin with `prefix`, in order.
    ///
    /// Rows are fetched in growing pages, so that a scan that lasts days pins no files.
    pub(crate) fn scan(
        &self,
        table: Table,
        prefix: Vec<u8>,
        start: Vec<u8>,
    ) -> impl Iterator<Item = Result<Row, ArchiveError>> + Send + '_ {
        let mut next = Some(start.max(prefix.clone()));
        let mut limit = 4;
        let pages = std::iter::from_fn(move || {
            let start = next.take()?;
            limit = (limit * 4).min(1024);
            let rows = match self.page(table, &prefix, &start, limit) {
                Ok(rows) => rows,
                Err(error) => return Some(vec![Err(error)]),
            };
            #[cfg(test)]
            ROWS_SCANNED.set(ROWS_SCANNED.get() + rows.len());
            next = rows.get(limit - 1).map(|(key, _)| [key, &[0][..]].concat());
            let open = |(key, mut value): Row| {
                let length = table.unseal(&key, &value).map_err(table.item(&key).corrupt())?.len();
                value.truncate(length);
                Ok((key, value))
            };
            Some(rows.into_iter().map(open).collect())
        });
        pages.flatten()
    }

    fn page(
        &self,
        table: Table,
        prefix: &[u8],
        start: &[u8],
        limit: usize,
    ) -> Result<Vec<Row>, ArchiveError> {
        match self {
            Self::Rocks(rocks) => (rocks.read().page(table, prefix, start, limit))
                .map_err(|source| ArchiveError::Read { item: table.any_row(), source }),
            Self::Memory(tables) => Ok(tables.read()[table as usize]
                .range::<[u8], _>((Bound::Included(start), Bound::Unbounded))
                .take_while(|(key, _)| key.starts_with(prefix))
                .take(limit)
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()),
        }
    }

    /// Applies the whole batch, or none of it.
    pub(crate) fn write(&self, batch: Batch) -> Result<(), ArchiveError> {
        match self {
            Self::Rocks(rocks) => rocks.read().write(batch).map_err(ArchiveError::Write),
            Self::Memory(tables) => {
                let mut tables = tables.write();
                for (table, change) in batch {
                    let rows = &mut tables[table as usize];
                    match change {
                        Change::Put(key, value) => drop(rows.insert(key, value)),
                        Change::Delete(key) => drop(rows.remove(&key)),
                        Change::Clear => rows.clear(),
                    }
                }
                Ok(())
            }
        }
    }
}
