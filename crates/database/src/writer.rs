//! Writing to a database, and keeping its ledger.

use crate::{
    DatabaseError, Reader, Schema, database_in,
    ledger::{self, Ledger},
};
use parking_lot::Mutex;
use rocksdb::{DB, WriteBatch};
use std::{
    fs::{self, File},
    ops::Deref,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

/// A write syncs the log if the last sync is this long ago. That bounds what a power cut takes.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

/// How many writers of this process were left open, because their folder had been replaced.
static ABANDONED: AtomicUsize = AtomicUsize::new(0);

/// The one handle that changes a database. Whoever opens it must hold the folder's lock.
///
/// It syncs when it is dropped.
#[derive(Debug)]
pub struct Writer {
    /// Shared only so that it can be kept from closing.
    database: Arc<DB>,
    ledger_path: PathBuf,
    ledger_file: File,
    /// With the time of the last sync.
    ledger: Mutex<(Ledger, Instant)>,
    has_lost_tail: bool,
}

impl Writer {
    /// Opens the database in `folder` if it is whole, or creates one where there has been none.
    pub fn open(folder: &Path, schema: &Schema) -> Result<Self, DatabaseError> {
        let (identity, has_lost_tail) = if crate::exists(folder) {
            let reader = Reader::open(folder, schema)?;
            (reader.identity(), reader.has_lost_tail())
        } else {
            create(folder, schema)?;
            (None, false)
        };
        let mut options = schema.options(&database_in(folder));
        options.create_missing_column_families(true);
        // RocksDB refuses a path that the process has open, so it is spelled in a new way.
        let detour = "./".repeat(ABANDONED.load(Ordering::Relaxed));
        let path = database_in(&folder.join(detour));
        let database = DB::open_cf_descriptors(&options, path, schema.every_table())?;

        let ledger_path = ledger::path_in(folder);
        let ledger_file =
            File::options().write(true).create(true).truncate(false).open(&ledger_path);
        let identity = identity.unwrap_or_else(Ledger::new_identity);
        let writer = Self {
            database: Arc::new(database),
            ledger_file: ledger_file.map_err(DatabaseError::at(&ledger_path))?,
            ledger_path,
            ledger: Mutex::new((Ledger { identity, synced: 0, written: 0 }, Instant::now())),
            has_lost_tail,
        };
        writer.sync()?;
        Ok(writer)
    }

    /// Applies a batch, which then survives the death of the process.
    pub fn commit(&self, batch: WriteBatch) -> Result<(), DatabaseError> {
        self.require_in_place()?;
        self.database.write(batch)?;
        let is_due = self.ledger.lock().1.elapsed() >= SYNC_INTERVAL;
        if is_due { self.sync() } else { self.note(None) }
    }

    /// Makes every commit so far survive a power cut.
    pub fn sync(&self) -> Result<(), DatabaseError> {
        self.require_in_place()?;
        let sequence = self.database.latest_sequence_number();
        self.database.flush_wal(true)?;
        self.note(Some(sequence))
    }

    /// Tells this database from one that takes its place.
    pub fn identity(&self) -> u64 {
        self.ledger.lock().0.identity
    }

    /// Whether it was opened without some writes after the last sync, as after a power cut.
    pub const fn has_lost_tail(&self) -> bool {
        self.has_lost_tail
    }

    /// Whether its folder still has its files. They stay open even if they are moved or deleted.
    pub fn is_in_place(&self) -> bool {
        use std::os::unix::fs::MetadataExt;
        let place = |file: fs::Metadata| (file.dev(), file.ino());
        let ours = self.ledger_file.metadata().map(place).ok();
        fs::metadata(&self.ledger_path).map(place).ok() == ours
    }

    /// RocksDB makes and deletes files by name, so it would damage a folder that took its place.
    pub fn require_in_place(&self) -> Result<(), DatabaseError> {
        match self.is_in_place() {
            true => Ok(()),
            false => Err(DatabaseError::Replaced(self.ledger_path.with_file_name(""))),
        }
    }

    /// The ledger itself needs no sync: an older one only vouches for less.
    fn note(&self, synced: Option<u64>) -> Result<(), DatabaseError> {
        let (ledger, synced_at) = &mut *self.ledger.lock();
        ledger.written = self.database.latest_sequence_number();
        if let Some(synced) = synced {
            ledger.synced = ledger.synced.max(synced);
            *synced_at = Instant::now();
        }
        ledger.write(&self.ledger_file).map_err(DatabaseError::at(&self.ledger_path))
    }
}

/// RocksDB adds its tables one by one, and a reader cannot open a database that lacks some.
fn create(folder: &Path, schema: &Schema) -> Result<(), DatabaseError> {
    let unfinished = folder.join("db.new");
    if unfinished.exists() {
        fs::remove_dir_all(&unfinished).map_err(DatabaseError::at(&unfinished))?;
    }
    drop(schema.create(&unfinished)?);
    fs::rename(&unfinished, database_in(folder))
        .and_then(|()| File::open(folder)?.sync_all())
        .map_err(DatabaseError::at(folder))
}

impl Deref for Writer {
    type Target = DB;

    fn deref(&self) -> &DB {
        &self.database
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if !self.is_in_place() {
            // Closing it would write and delete files of whatever has taken its place.
            std::mem::forget(Arc::clone(&self.database));
            ABANDONED.fetch_add(1, Ordering::Relaxed);
            return;
        }
        let sync_ledger =
            || self.ledger_file.sync_all().map_err(DatabaseError::at(&self.ledger_path));
        if let Err(error) = self.sync().and_then(|()| sync_ledger()) {
            tracing::warn!("the last writes may not survive a power cut: {error}");
        }
    }
}
