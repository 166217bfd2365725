//! The archive's folder: a `FORMAT` file, which is also the writer's lock, and RocksDB in `db/`.

use crate::{
    ArchiveError,
    store::{Creates, Store, Table},
};
use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Seek, Write},
    path::Path,
};

/// The version of the format that this program writes. It reads every earlier one too.
pub const FORMAT_VERSION: u32 = 2;

const MARKER: &str = "FORMAT";
const MARKER_PREFIX: &str = "substate archive ";
const DATABASE: &str = "db";
const UNFINISHED_DATABASE: &str = "db.new";

/// Opens an archive without changing a byte of it.
pub(crate) fn open_for_reading(path: &Path) -> Result<Store, ArchiveError> {
    let format = require_archive(path)?;
    let database = path.join(DATABASE);
    // A writer that died while creating the archive has stored nothing.
    if database.exists() {
        Store::open_secondary(&database, format)
    } else {
        Ok(Store::in_memory())
    }
}

/// The version of the format of the archive that must be in `path`.
pub(crate) fn require_archive(path: &Path) -> Result<u32, ArchiveError> {
    format_of(path)?.ok_or_else(|| ArchiveError::NotFound(path.to_owned()))
}

/// Takes in what a writer in another process has committed, and any upgrade that it has made.
pub(crate) fn catch_up(store: &Store) -> Result<(), ArchiveError> {
    let Some(rocks) = store.rocks() else { return Ok(()) };
    let caught_up = rocks.catch_up();
    // Asked afterwards, since a writer upgrades before it commits anything.
    if rocks.format < FORMAT_VERSION
        && let Some(folder) = rocks.path().parent()
        && let format = require_archive(folder)?
        && format > rocks.format
    {
        return store.reopen(format);
    }
    caught_up.map_err(|source| ArchiveError::Read { item: Table::Meta.any_row(), source })
}

/// RocksDB writes its options down whenever a writer opens it, and never reads them back.
pub(crate) fn remove_option_files(path: &Path) -> Result<(), ArchiveError> {
    let database = path.join(DATABASE);
    for file in fs::read_dir(&database).map_err(io_error(&database))?.flatten() {
        if file.file_name().to_string_lossy().starts_with("OPTIONS-") {
            fs::remove_file(file.path()).map_err(io_error(&file.path()))?;
        }
    }
    Ok(())
}

pub(crate) fn create_if_missing(path: &Path) -> Result<(), ArchiveError> {
    if !(format_of(path)?.is_some() && path.join(DATABASE).exists()) {
        open_for_writing(path)?;
    }
    Ok(())
}

/// Opens or creates an archive, and brings it to the current format. The lock lasts as long as the
/// returned file.
pub(crate) fn open_for_writing(path: &Path) -> Result<(Store, File), ArchiveError> {
    format_of(path)?;
    fs::create_dir_all(path).map_err(io_error(path))?;
    let marker = (File::options().write(true).create(true).truncate(false).open(path.join(MARKER)))
        .map_err(io_error(path))?;
    marker.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => ArchiveError::Locked(path.to_owned()),
        TryLockError::Error(source) => io_error(path)(source),
    })?;
    if marker.metadata().map_err(io_error(path))?.len() == 0 {
        stamp(&marker).map_err(io_error(path))?;
    }

    // RocksDB adds its tables one by one, and a reader cannot open a database that lacks some.
    let database = path.join(DATABASE);
    if !database.exists() {
        let unfinished = path.join(UNFINISHED_DATABASE);
        if unfinished.exists() {
            fs::remove_dir_all(&unfinished).map_err(io_error(path))?;
        }
        drop(Store::open_primary(&unfinished, Creates::Database)?);
        fs::rename(&unfinished, &database).map_err(io_error(path))?;
    }
    if require_archive(path)? == FORMAT_VERSION {
        return Ok((Store::open_primary(&database, Creates::Nothing)?, marker));
    }
    // Format 2 only adds to format 1. Until the stamp, readers pass over the new, empty table.
    let store = Store::open_primary(&database, Creates::Tables)?;
    stamp(&marker).map_err(io_error(path))?;
    Ok((store, marker))
}

/// Writes the current version in place, since the file is also the lock. One byte changes.
fn stamp(mut marker: &File) -> io::Result<()> {
    marker.rewind()?;
    marker.write_all(format!("{MARKER_PREFIX}{FORMAT_VERSION}\n").as_bytes())?;
    marker.sync_all()
}

/// `None` where an archive may be created; an error for anything that belongs to someone else.
fn format_of(path: &Path) -> Result<Option<u32>, ArchiveError> {
    let foreign = || ArchiveError::NotAnArchive(path.to_owned());
    let names = match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| entry.file_name()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => return Err(foreign()),
        Err(error) => return Err(io_error(path)(error)),
    };
    // The root of a fresh volume holds `lost+found`.
    let is_bare = names.take(3).all(|name| name == MARKER || name == "lost+found");

    let mut marker = Vec::new();
    match File::open(path.join(MARKER)).and_then(|file| file.take(64).read_to_end(&mut marker)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && is_bare => Ok(None),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(io_error(path)(error)),
        Ok(0) if is_bare => Ok(Some(FORMAT_VERSION)),
        _ => match String::from_utf8_lossy(&marker).trim().strip_prefix(MARKER_PREFIX) {
            Some(version) if let Ok(known @ 1..=FORMAT_VERSION) = version.parse() => {
                Ok(Some(known))
            }
            Some(version) => Err(ArchiveError::UnknownVersion {
                path: path.to_owned(),
                found: version.to_owned(),
            }),
            None => Err(foreign()),
        },
    }
}

fn io_error(path: &Path) -> impl FnOnce(io::Error) -> ArchiveError + '_ {
    |source| ArchiveError::Io { path: path.to_owned(), source }
}
