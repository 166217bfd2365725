//! What outlives the process: jobs in a RocksDB database, and their rows in files beside it.

mod error;
mod folder;
mod repair;

pub use error::StoreError;
pub use folder::is_job_store;
pub use repair::{JobsRepaired, repair_jobs};

use crate::rows::RowPaths;
use folder::Opened;
use parking_lot::RwLock;
use rocksdb::WriteBatch;
use serde::{Serialize, de::DeserializeOwned};
use std::{
    fs, io,
    path::{Path, PathBuf},
};

/// Written when jobs are deleted, so that no id is given twice.
pub(crate) const NEXT_ID_KEY: &str = "next id";

/// The first byte of a key. A job's id follows.
#[derive(Clone, Copy, strum::VariantArray)]
#[repr(u8)]
pub(crate) enum Part {
    /// The few facts that listing needs. Starting up reads these alone.
    Entry = b'e',
    Job = b'j',
    Request = b'q',
    Result = b'r',
    /// Where an unfinished job stands.
    Standing = b's',
    /// Its last checkpoint: the only value that is not JSON.
    Checkpoint = b'c',
    /// How many of its turns in a row have begun, and neither ended nor made progress.
    Strikes = b'x',
}

impl Part {
    pub(crate) fn of(self, id: u64) -> Vec<u8> {
        [&[self as u8][..], &id.to_be_bytes()].concat()
    }

    fn id_in(self, key: &[u8]) -> Option<u64> {
        key.strip_prefix(&[self as u8])?.try_into().ok().map(u64::from_be_bytes)
    }
}

pub(crate) struct Store {
    opened: RwLock<Opened>,
    folder: PathBuf,
}

/// Changes that take effect together.
#[derive(Default)]
pub(crate) struct Changes(pub(crate) WriteBatch);

impl Changes {
    /// Returns the size of the value.
    pub(crate) fn put(&mut self, key: impl AsRef<[u8]>, value: &impl Serialize) -> u64 {
        let json = serde_json::to_vec(value).expect("plain data serialises");
        self.0.put(key, &json);
        json.len() as u64
    }
}

impl Store {
    pub(crate) fn open(folder: &Path) -> Result<Self, StoreError> {
        Ok(Self { opened: Opened::at(folder)?.into(), folder: folder.to_owned() })
    }

    /// Writes the jobs into their folder again if that has been replaced, as by restoring the
    /// archive that it is in. Otherwise they would end with the process.
    fn keep_in_place(&self) -> Result<(), StoreError> {
        if self.opened.read().database.is_in_place() {
            return Ok(());
        }
        let mut opened = self.opened.write();
        if !opened.database.is_in_place() {
            *opened = opened.copy_to(&self.folder)?;
        }
        Ok(())
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn row_paths(&self, id: u64) -> RowPaths {
        let plain = self.folder.join(format!("rows/{id}.jsonl"));
        RowPaths { compressed: plain.with_added_extension("zst"), plain }
    }

    pub(crate) fn remove_rows(&self, id: u64) -> io::Result<()> {
        let RowPaths { compressed, plain } = self.row_paths(id);
        [compressed, plain].iter().try_for_each(|path| match fs::remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        })
    }

    pub(crate) fn bytes(&self, key: impl AsRef<[u8]>) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.opened.read().database.get(key)?)
    }

    pub(crate) fn get<T: DeserializeOwned>(
        &self,
        key: impl AsRef<[u8]>,
    ) -> Result<Option<T>, StoreError> {
        Ok(self.bytes(key)?.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    /// This part of every job, by ascending id.
    pub(crate) fn all<T: DeserializeOwned>(&self, part: Part) -> Result<Vec<T>, StoreError> {
        let opened = self.opened.read();
        let mut cursor = opened.database.raw_iterator();
        let mut values = Vec::new();
        cursor.seek([part as u8]);
        while let Some((_, json)) = cursor.item().filter(|(key, _)| key[0] == part as u8) {
            values.push(serde_json::from_slice(json)?);
            cursor.next();
        }
        cursor.status()?;
        Ok(values)
    }

    /// Returns once the changes would survive a power cut.
    pub(crate) fn write(&self, changes: Changes) -> Result<(), StoreError> {
        self.write_lightly(changes)?;
        Ok(self.opened.read().database.sync()?)
    }

    /// The same, but for what is safe to do again: it survives only the death of the process.
    pub(crate) fn write_lightly(&self, changes: Changes) -> Result<(), StoreError> {
        self.keep_in_place()?;
        Ok(self.opened.read().database.commit(changes.0)?)
    }
}
