//! What outlives the process: jobs in a RocksDB database, and their rows in files beside it.

mod marker;
mod repair;

pub use marker::is_job_store;
pub use repair::{JobsRepaired, repair_jobs};

use crate::rows::RowPaths;
use marker::{FORMAT, Marker};
use parking_lot::RwLock;
use rocksdb::{ColumnFamilyDescriptor, DBCompressionType, IteratorMode, Options, WriteBatch};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::{
    fs, io,
    path::{Path, PathBuf},
};
use substate_database::{Damage, DatabaseError, Replacement, Schema, Writer};

/// A job store that cannot be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum StoreError {
    #[error("{0} is in use by another server; give this one its own --jobs DIR")]
    Locked(PathBuf),
    #[error("{0} is neither an empty folder nor a job store of the format `{FORMAT}`")]
    Foreign(PathBuf),
    #[error("cannot use {path}")]
    Folder { path: PathBuf, source: io::Error },
    #[error(
        "the job store {path} is damaged: {damage}. Nothing has been changed; \
         `substate repair --jobs {path}` keeps the jobs that are intact"
    )]
    DamagedStore { path: PathBuf, damage: Damage },
    #[error(
        "the job store is damaged; `substate repair --jobs DIR` keeps the jobs that are intact"
    )]
    Corrupt(#[source] rocksdb::Error),
    #[error("cannot use the job database")]
    Database(#[from] DatabaseError),
    #[error("cannot use the job's rows")]
    Rows(#[from] io::Error),
    #[error("a stored job is damaged")]
    Damaged(#[from] serde_json::Error),
}

impl StoreError {
    fn in_folder(folder: &Path) -> impl Fn(io::Error) -> Self + '_ {
        |source| Self::Folder { path: folder.to_owned(), source }
    }
}

impl From<rocksdb::Error> for StoreError {
    fn from(error: rocksdb::Error) -> Self {
        match error.kind() {
            rocksdb::ErrorKind::Corruption => Self::Corrupt(error),
            _ => Self::Database(error.into()),
        }
    }
}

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

struct Opened {
    database: Writer,
    /// The folder's path, as RocksDB was given it.
    spelling: PathBuf,
    /// Declared last, so that the database is closed before another server may open it.
    _marker: Marker,
}

fn schema() -> Schema {
    let table_options = |_: &[&str]| {
        let mut options = Options::default();
        options.set_compression_type(DBCompressionType::None);
        // Starting up replays the log, which is as long as this.
        options.set_write_buffer_size(4 << 20);
        vec![ColumnFamilyDescriptor::new("default", options)]
    };
    Schema { tables: vec!["default"], later_tables: Vec::new(), tune: |_| {}, table_options }
}

impl Opened {
    fn behind(marker: Marker, folder: &Path) -> Result<Self, StoreError> {
        let database = Writer::open(folder, &schema()).map_err(|error| match error {
            DatabaseError::Damaged(damage) => {
                StoreError::DamagedStore { path: folder.to_owned(), damage }
            }
            error => error.into(),
        })?;
        if database.has_lost_tail() {
            tracing::warn!(
                "the job store {} has lost its last writes, as after a power cut; its jobs go on \
                 from earlier checkpoints",
                folder.display()
            );
        }
        fs::create_dir_all(folder.join("rows"))?;
        if marker.is_outdated {
            separate_ranges(&database)?;
            marker.stamp().map_err(StoreError::in_folder(folder))?;
        }
        Ok(Self { database, spelling: folder.to_owned(), _marker: marker })
    }
}

/// Format 1 wrote two blocks as `100,200`, which is refused now as it could be one number.
fn separate_ranges(database: &Writer) -> Result<(), StoreError> {
    let mut changes = Changes::default();
    for row in database.iterator(IteratorMode::Start) {
        let (key, json) = row?;
        if Part::Request.id_in(&key).is_some()
            && let mut request = serde_json::from_slice::<Value>(&json)?
            && let Some(Value::String(blocks)) = request.get_mut("blocks")
            && blocks.parse::<substate_model::BlockRanges>().is_err()
        {
            *blocks = blocks.replace(',', ", ");
            changes.put(key, &request);
        }
    }
    database.commit(changes.0)?;
    Ok(database.sync()?)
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
        Ok(Self {
            opened: Opened::behind(Marker::claim(folder)?, folder)?.into(),
            folder: folder.to_owned(),
        })
    }

    /// Writes the jobs into their folder again if that has been replaced, as by restoring the
    /// archive that it is in. Otherwise they would end with the process.
    fn keep_in_place(&self) -> Result<(), StoreError> {
        if self.opened.read().database.is_in_place() {
            return Ok(());
        }
        let mut opened = self.opened.write();
        if opened.database.is_in_place() {
            return Ok(());
        }
        // Making the folders above it could get in the way of whoever is restoring them.
        let parent = self.folder.parent().filter(|parent| !parent.as_os_str().is_empty());
        parent.map(fs::metadata).transpose().map_err(StoreError::in_folder(&self.folder))?;
        let marker = Marker::claim(&self.folder)?;
        let replacement = Replacement::begin(&self.folder)?;
        let copy = Writer::open(replacement.path(), &schema())?;
        for row in opened.database.iterator(IteratorMode::Start) {
            let (key, value) = row?;
            copy.put(key, value)?;
        }
        drop(copy);
        // RocksDB refuses a path that the process has open, so this one is spelled another way.
        let spelling = opened.spelling.join(".");
        let aside = replacement.commit()?;
        *opened = Opened::behind(marker, &spelling)?;
        tracing::warn!(
            "{} was replaced; its jobs are kept, but not their rows",
            self.folder.display()
        );
        if aside.exists() {
            tracing::warn!("the jobs that had taken their place are in {}", aside.display());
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
