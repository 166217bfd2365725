//! The archive's folder: a `FORMAT` file, which is also the writer's lock, and RocksDB in `db/`.

use crate::{ArchiveError, store::Store};
use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    path::Path,
};

/// The version of the format that this program reads and writes.
pub const FORMAT_VERSION: u32 = 1;

const MARKER: &str = "FORMAT";
const MARKER_PREFIX: &str = "substate archive ";
const DATABASE: &str = "db";
const UNFINISHED_DATABASE: &str = "db.new";

/// Opens an archive without changing a byte of it.
pub(crate) fn open_for_reading(path: &Path) -> Result<Store, ArchiveError> {
    require_archive(path)?;
    let database = path.join(DATABASE);
    // A writer that died while creating the archive has stored nothing.
    if database.exists() { Store::open_secondary(&database) } else { Ok(Store::in_memory()) }
}

pub(crate) fn require_archive(path: &Path) -> Result<(), ArchiveError> {
    is_archive(path)?.then_some(()).ok_or_else(|| ArchiveError::NotFound(path.to_owned()))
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
    if !(is_archive(path)? && path.join(DATABASE).exists()) {
        open_for_writing(path)?;
    }
    Ok(())
}

/// Opens or creates an archive. The lock lasts as long as the returned file.
pub(crate) fn open_for_writing(path: &Path) -> Result<(Store, File), ArchiveError> {
    is_archive(path)?;
    fs::create_dir_all(path).map_err(io_error(path))?;
    let mut marker = (File::options().append(true).create(true).open(path.join(MARKER)))
        .map_err(io_error(path))?;
    marker.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => ArchiveError::Locked(path.to_owned()),
        TryLockError::Error(source) => io_error(path)(source),
    })?;
    if marker.metadata().map_err(io_error(path))?.len() == 0 {
        (marker.write_all(format!("{MARKER_PREFIX}{FORMAT_VERSION}\n").as_bytes()))
            .and_then(|()| marker.sync_all())
            .map_err(io_error(path))?;
    }

    // RocksDB adds its tables one by one, and a reader cannot open a database that lacks some.
    let database = path.join(DATABASE);
    if !database.exists() {
        let unfinished = path.join(UNFINISHED_DATABASE);
        if unfinished.exists() {
            fs::remove_dir_all(&unfinished).map_err(io_error(path))?;
        }
        drop(Store::open_primary(&unfinished, true)?);
        fs::rename(&unfinished, &database).map_err(io_error(path))?;
    }
    Ok((Store::open_primary(&database, false)?, marker))
}

/// `false` where an archive may be created; an error for anything that belongs to someone else.
fn is_archive(path: &Path) -> Result<bool, ArchiveError> {
    let foreign = || ArchiveError::NotAnArchive(path.to_owned());
    let names = match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| entry.file_name()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => return Err(foreign()),
        Err(error) => return Err(io_error(path)(error)),
    };
    // The root of a fresh volume holds `lost+found`.
    let is_bare = names.take(3).all(|name| name == MARKER || name == "lost+found");

    let mut marker = Vec::new();
    match File::open(path.join(MARKER)).and_then(|file| file.take(64).read_to_end(&mut marker)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && is_bare => Ok(false),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(io_error(path)(error)),
        Ok(0) if is_bare => Ok(true),
        _ => match String::from_utf8_lossy(&marker).trim().strip_prefix(MARKER_PREFIX) {
            Some(version) if version.parse() == Ok(FORMAT_VERSION) => Ok(true),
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
