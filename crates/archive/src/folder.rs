//! The archive's folder: its database, and a `FORMAT` file that is also the writer's lock.

use crate::{
    ArchiveError,
    contents::Contents,
    store::{self, Access, Store},
};
use std::{
    fs::{self, File, TryLockError},
    io::{self, Read},
    os::unix::fs::FileExt,
    path::Path,
};
use substate_database::{Reader, Writer};

/// The version of the format that this program writes. It reads every earlier one too.
pub const FORMAT_VERSION: u32 = 2;

const MARKER: &str = "FORMAT";
const MARKER_PREFIX: &str = "substate archive ";
const DATABASE: &str = "db";

/// Whether a folder is an archive, sound or not.
pub fn is_archive(path: &Path) -> bool {
    path.join(MARKER).is_file() && matches!(format_of(path), Ok(Some(_)))
}

/// Opens an archive without changing a byte of it. `None` if its first writer has stored nothing.
pub(crate) fn open_for_reading(path: &Path) -> Result<Option<Reader>, ArchiveError> {
    let format = require_archive(path)?;
    if !substate_database::exists(path) {
        return Ok(None);
    }
    let reader =
        Reader::open(path, &store::schema(format)).map_err(ArchiveError::of_opening(path))?;
    if reader.has_lost_tail() {
        tracing::warn!("{}", lost_tail(path));
    }
    Ok(Some(reader))
}

pub(crate) fn lost_tail(path: &Path) -> String {
    let synced = Contents::read(path).map_or_default(|contents| contents.ranges());
    format!(
        "the archive {} has lost its last writes, as after a power cut; at its last sync it had \
         blocks {}, so record the later ones again",
        path.display(),
        if synced.is_empty() { "none".into() } else { substate_model::abridge(synced.as_slice()) }
    )
}

/// The version of the format of the archive that must be in `path`.
pub(crate) fn require_archive(path: &Path) -> Result<u32, ArchiveError> {
    format_of(path)?.ok_or_else(|| ArchiveError::NotFound(path.to_owned()))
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
    if !(format_of(path)?.is_some() && substate_database::exists(path)) {
        open_for_writing(path)?;
    }
    Ok(())
}

/// Opens or creates an archive, and brings it to the current format. The lock lasts as long as the
/// returned file.
pub(crate) fn open_for_writing(path: &Path) -> Result<(Store, File), ArchiveError> {
    format_of(path)?;
    fs::create_dir_all(path).map_err(io_error(path))?;
    let marker = lock(path)?;
    if marker.metadata().map_err(io_error(path))?.len() == 0 {
        stamp(&marker, path)?;
    }
    let format = require_archive(path)?;
    let writer =
        Writer::open(path, &store::schema(format)).map_err(ArchiveError::of_opening(path))?;
    if writer.has_lost_tail() {
        tracing::warn!("{}", lost_tail(path));
    }
    // Format 2 only adds to format 1, so an archive is sound on both sides of the stamp.
    if format < FORMAT_VERSION {
        stamp(&marker, path)?;
    }
    Ok((Store::on_disk(Access::Writer(writer)), marker))
}

/// Takes the lock, and writes the `FORMAT` file again if that is what is damaged.
pub(crate) fn lock_for_repair(path: &Path) -> Result<File, ArchiveError> {
    let is_marker_lost = match require_archive(path) {
        Err(ArchiveError::NotAnArchive(_)) if Contents::read(path).is_some() => true,
        format => format.map(|_| false)?,
    };
    let marker = lock(path)?;
    if is_marker_lost {
        marker.set_len(0).map_err(io_error(path))?;
        stamp(&marker, path)?;
    }
    Ok(marker)
}

fn lock(path: &Path) -> Result<File, ArchiveError> {
    let marker = File::options().write(true).create(true).truncate(false).open(path.join(MARKER));
    let marker = marker.map_err(io_error(path))?;
    marker.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => ArchiveError::Locked(path.to_owned()),
        TryLockError::Error(source) => io_error(path)(source),
    })?;
    Ok(marker)
}

/// Writes the current version in place, since the file is also the lock. One byte changes.
pub(crate) fn stamp(marker: &File, path: &Path) -> Result<(), ArchiveError> {
    let line = format!("{MARKER_PREFIX}{FORMAT_VERSION}\n");
    marker.write_all_at(line.as_bytes(), 0).and_then(|()| marker.sync_all()).map_err(io_error(path))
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

pub(crate) fn io_error(path: &Path) -> impl FnOnce(io::Error) -> ArchiveError + '_ {
    |source| ArchiveError::Io { path: path.to_owned(), source }
}
