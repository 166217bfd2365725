//! What outlives the process: jobs in a RocksDB database, and their rows in files beside it.

use rocksdb::{DB, InfoLogger, LogLevel, Options, WriteBatch, WriteOptions};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

const MARKER: &str = "FORMAT";
const FORMAT: &str = "substate jobs 1";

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
    #[error("cannot use the job database")]
    Database(#[from] rocksdb::Error),
    #[error("cannot use the job's rows")]
    Rows(#[from] io::Error),
    #[error("a stored job is damaged")]
    Damaged(#[from] serde_json::Error),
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
}

impl Part {
    pub(crate) fn of(self, id: u64) -> Vec<u8> {
        [&[self as u8][..], &id.to_be_bytes()].concat()
    }
}

pub(crate) struct Store {
    database: DB,
    folder: PathBuf,
    _lock: File,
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
        let lock = claim(folder)?;
        let mut options = Options::default();
        options.create_if_missing(true);
        options.set_compression_type(rocksdb::DBCompressionType::None);
        // Starting up replays the log, which is as long as this.
        options.set_write_buffer_size(4 << 20);
        options.set_info_logger(InfoLogger::new_callback_logger(LogLevel::Warn, |_, message| {
            tracing::debug!(target: "rocksdb", "{message}");
        }));
        let database = DB::open(&options, folder.join("db"))?;
        fs::create_dir_all(folder.join("rows"))?;
        Ok(Self { database, folder: folder.to_owned(), _lock: lock })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn rows_path(&self, id: u64) -> PathBuf {
        self.folder.join(format!("rows/{id}.jsonl"))
    }

    pub(crate) fn remove_rows(&self, id: u64) -> io::Result<()> {
        match fs::remove_file(self.rows_path(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    pub(crate) fn bytes(&self, key: impl AsRef<[u8]>) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.database.get(key)?)
    }

    pub(crate) fn get<T: DeserializeOwned>(
        &self,
        key: impl AsRef<[u8]>,
    ) -> Result<Option<T>, StoreError> {
        Ok(self.database.get_pinned(key)?.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    /// This part of every job, by ascending id.
    pub(crate) fn all<T: DeserializeOwned>(&self, part: Part) -> Result<Vec<T>, StoreError> {
        let (mut cursor, mut values) = (self.database.raw_iterator(), Vec::new());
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
        let mut options = WriteOptions::default();
        options.set_sync(true);
        Ok(self.database.write_opt(changes.0, &options)?)
    }

    /// The same, but for what is safe to do again: it survives only the death of the process.
    pub(crate) fn write_lightly(&self, changes: Changes) -> Result<(), StoreError> {
        Ok(self.database.write(changes.0)?)
    }
}

/// Locks the folder, after making sure that it is ours or empty.
fn claim(folder: &Path) -> Result<File, StoreError> {
    let unusable = |source| StoreError::Folder { path: folder.to_owned(), source };
    fs::create_dir_all(folder).map_err(unusable)?;
    let mut names =
        fs::read_dir(folder).map_err(unusable)?.flatten().map(|entry| entry.file_name());
    if !folder.join(MARKER).exists() && names.any(|name| name != "lost+found") {
        return Err(StoreError::Foreign(folder.to_owned()));
    }
    let mut marker = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(folder.join(MARKER))
        .map_err(unusable)?;
    marker.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => StoreError::Locked(folder.to_owned()),
        TryLockError::Error(source) => unusable(source),
    })?;
    let mut format = String::new();
    (&marker).take(64).read_to_string(&mut format).map_err(unusable)?;
    match format.trim() {
        "" => marker
            .write_all(format!("{FORMAT}\n").as_bytes())
            .and_then(|()| marker.sync_all())
            .map_err(unusable)?,
        FORMAT => {}
        _ => return Err(StoreError::Foreign(folder.to_owned())),
    }
    Ok(marker)
}
