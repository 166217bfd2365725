//! Reading what is left of a damaged database, and putting a sound one in its place.
//!
//! The damaged files are never changed, and are kept beside the new ones.

use crate::{
    DatabaseError, Schema, database_in, journal,
    ledger::{self, Ledger},
    listing,
    reader::flaw,
};
use rocksdb::{DB, DBRecoveryMode};
use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};
use tempfile::TempDir;

/// No database gets this far in numbering its own files.
const UNUSED_FILE_NUMBER: u64 = 1 << 40;

/// The ways in which the files of a damaged database can still be read.
#[derive(Debug)]
pub struct Salvage {
    /// The better one first. Each may lack rows or tables, and may have rows that were replaced.
    pub readings: Vec<DB>,
    /// The tables that have lost a file, or a part of one.
    pub flawed_tables: BTreeSet<String>,
    /// Whether the first reading has the last write that was committed.
    pub reaches_last_write: bool,
    /// Whether the logs are without a flaw. A reading passes over the writes that have one.
    pub is_log_whole: bool,
    _folders: [TempDir; 2],
}

impl Salvage {
    /// Reads all of the database in `folder`.
    pub fn open(folder: &Path, schema: &Schema) -> Result<Self, DatabaseError> {
        let path = database_in(folder);
        let blank = temporary_folder()?;
        let files = [
            listing::files(&path, "sst"),
            listing::files(&path, "log"),
            blank_tables(blank.path(), schema)?,
        ]
        .concat();
        // This one does without the manifest, but drops a whole file for one flaw in it.
        let (links, rebuilt) = rebuild(&files, schema)?;
        // This one fails only on the rows that a flaw may have touched.
        let lenient = open_leniently(&path, schema);

        let is_dropped = |name: &str| links.path().join(format!("lost{name}")).is_symlink();
        let flawed = (lenient.iter().flat_map(DB::live_files).flatten())
            .filter(|file| flaw(&path, file).is_some() || is_dropped(&file.name));
        let flawed_tables = flawed.map(|file| file.column_family_name).collect();
        let readings = Vec::from_iter(rebuilt.into_iter().chain(lenient));
        let found = readings.first().map_or(0, DB::latest_sequence_number);
        let reaches_last_write = Ledger::read(folder).is_none_or(|ledger| found >= ledger.written);
        let is_log_whole = is_log_whole(&path, schema)?;
        Ok(Self {
            readings,
            flawed_tables,
            reaches_last_write,
            is_log_whole,
            _folders: [links, blank],
        })
    }
}

/// Replays the logs into an empty database, so that nothing else can be the cause of a failure.
fn is_log_whole(path: &Path, schema: &Schema) -> Result<bool, DatabaseError> {
    let blank = temporary_folder()?;
    drop(schema.create(blank.path())?);
    let mut logs = listing::files(path, "log");
    logs.sort();
    for (number, log) in (UNUSED_FILE_NUMBER..).zip(logs) {
        link(&log, &blank.path().join(format!("{number}.log")))?;
    }
    let options = schema.options_with(false);
    Ok(DB::open_cf_descriptors_read_only(&options, blank.path(), schema.every_table(), false)
        .is_ok())
}

/// Shows a file to RocksDB under another name. A log is copied, as it may have to be changed.
fn link(file: &Path, name: &Path) -> Result<(), DatabaseError> {
    if listing::has_extension(file, "log") {
        let mut log = fs::read(file).map_err(DatabaseError::at(file))?;
        journal::disarm(&mut log);
        return fs::write(name, log).map_err(DatabaseError::at(name));
    }
    std::path::absolute(file).and_then(|file| symlink(file, name)).map_err(DatabaseError::at(name))
}

/// Opens a database by its manifest, whatever has become of the files that it names.
pub(crate) fn open_leniently(path: &Path, schema: &Schema) -> Option<DB> {
    if !path.is_dir() || journal::find_trap(path).is_some() {
        return None;
    }
    let mut options = schema.options_with(false);
    options.set_paranoid_checks(false);
    options.set_wal_recovery_mode(DBRecoveryMode::SkipAnyCorruptedRecord);
    DB::open_cf_descriptors_read_only(&options, path, schema.tables_left_in(path), false).ok()
}

fn temporary_folder() -> Result<TempDir, DatabaseError> {
    TempDir::new().map_err(DatabaseError::at(&std::env::temp_dir()))
}

/// A file without rows for each table. RocksDB drops what a log has for a table that has no file.
fn blank_tables(folder: &Path, schema: &Schema) -> Result<Vec<PathBuf>, DatabaseError> {
    let database = schema.create(folder)?;
    for table in
        schema.tables.iter().chain(&schema.later_tables).filter_map(|name| database.cf_handle(name))
    {
        database.delete_cf(table, [])?;
        database.flush_cf(table)?;
    }
    drop(database);
    let renumber = |(number, file)| {
        let renamed = folder.join(format!("{number}.sst"));
        fs::rename(file, &renamed).map(|()| renamed).map_err(DatabaseError::at(folder))
    };
    (UNUSED_FILE_NUMBER..).zip(listing::files(folder, "sst")).map(renumber).collect()
}

/// The last write that any of these table files has.
pub(crate) fn latest_sequence_in(files: &[PathBuf], schema: &Schema) -> Result<u64, DatabaseError> {
    if files.is_empty() {
        return Ok(0);
    }
    let (_links, rebuilt) = rebuild(files, schema)?;
    Ok(rebuilt.map_or(0, |database| database.latest_sequence_number()))
}

/// Has RocksDB make a database of these files. It works on links to them, in a folder of its own.
fn rebuild(files: &[PathBuf], schema: &Schema) -> Result<(TempDir, Option<DB>), DatabaseError> {
    let links = temporary_folder()?;
    for file in files {
        link(file, &links.path().join(file.file_name().unwrap_or_default()))?;
    }
    if !files.is_empty() {
        DB::repair(&schema.options(links.path()), links.path())?;
    }
    let rebuilt = open_leniently(links.path(), schema);
    Ok((links, rebuilt))
}

pub(crate) fn ready_in(folder: &Path) -> PathBuf {
    folder.join("repair.ready")
}

/// A folder in which to build what replaces a damaged database.
#[derive(Debug)]
pub struct Replacement {
    folder: PathBuf,
    staging: PathBuf,
}

impl Replacement {
    /// Starts with an empty folder inside `folder`.
    pub fn begin(folder: &Path) -> Result<Self, DatabaseError> {
        let staging = folder.join("repair.partial");
        if staging.exists() {
            fs::remove_dir_all(&staging).map_err(DatabaseError::at(&staging))?;
        }
        fs::create_dir(&staging).map_err(DatabaseError::at(&staging))?;
        Ok(Self { folder: folder.to_owned(), staging })
    }

    /// Where to build it.
    pub fn path(&self) -> &Path {
        &self.staging
    }

    /// Swaps the new database, which must be closed, for the old. Returns where the old one is now.
    pub fn commit(self) -> Result<PathBuf, DatabaseError> {
        fs::rename(&self.staging, ready_in(&self.folder))
            .and_then(|()| swap(&self.folder))
            .map_err(DatabaseError::at(&self.folder))
    }

    /// Finishes a swap that was interrupted, if there is one.
    pub fn resume(folder: &Path) -> Result<(), DatabaseError> {
        if ready_in(folder).exists() {
            swap(folder).map_err(DatabaseError::at(folder))?;
        }
        Ok(())
    }
}

/// Each step can be taken again.
fn swap(folder: &Path) -> io::Result<PathBuf> {
    let ready = ready_in(folder);
    let mut names = (1..).map(|number| folder.join(format!("damaged-{number}")));
    let aside = names.find(|name| !name.exists()).unwrap_or_default();
    if database_in(&ready).exists() {
        if database_in(folder).exists() {
            fs::rename(database_in(folder), &aside)?;
        }
        fs::rename(database_in(&ready), database_in(folder))?;
    }
    if ledger::path_in(&ready).exists() {
        fs::rename(ledger::path_in(&ready), ledger::path_in(folder))?;
    }
    fs::remove_dir_all(&ready)?;
    File::open(folder)?.sync_all()?;
    Ok(aside)
}
