//! The archive's folder: its database, and a `FORMAT` file that is also the writer's lock.

use crate::{
    ArchiveError,
    contents::Contents,
    store::{self, Access, Store},
};
use std::{
    fs::{self, TryLockError},
    io,
    path::Path,
};
use substate_database::{Format, Marker, Occupant, Reader, Writer};

/// The version of the format that this program writes. It reads every earlier one too.
pub const FORMAT_VERSION: u32 = 2;

const FORMAT: Format = Format { kind: "substate archive", version: FORMAT_VERSION };
const DATABASE: &str = "db";

/// Whether a folder is an archive, sound or not.
pub fn is_archive(path: &Path) -> bool {
    FORMAT.is_in(path)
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
/// returned marker.
pub(crate) fn open_for_writing(path: &Path) -> Result<(Store, Marker), ArchiveError> {
    format_of(path)?;
    let marker = lock(path)?;
    let format = require_archive(path)?;
    let writer =
        Writer::open(path, &store::schema(format)).map_err(ArchiveError::of_opening(path))?;
    if writer.has_lost_tail() {
        tracing::warn!("{}", lost_tail(path));
    }
    // Format 2 only adds to format 1, so an archive is sound on both sides of the stamp.
    if format < FORMAT_VERSION {
        marker.stamp().map_err(io_error(path))?;
    }
    Ok((Store::on_disk(Access::Writer(writer)), marker))
}

/// Takes the lock, and writes the `FORMAT` file again if that is what is damaged.
pub(crate) fn lock_for_repair(path: &Path) -> Result<Marker, ArchiveError> {
    let is_marker_lost = match require_archive(path) {
        Err(ArchiveError::NotAnArchive(_)) if Contents::read(path).is_some() => true,
        format => format.map(|_| false)?,
    };
    let marker = lock(path)?;
    if is_marker_lost {
        marker.stamp().map_err(io_error(path))?;
    }
    Ok(marker)
}

fn lock(path: &Path) -> Result<Marker, ArchiveError> {
    FORMAT.lock(path).map_err(|error| match error {
        TryLockError::WouldBlock => ArchiveError::Locked(path.to_owned()),
        TryLockError::Error(source) => io_error(path)(source),
    })
}

/// `None` where an archive may be created; an error for anything that belongs to someone else.
fn format_of(path: &Path) -> Result<Option<u32>, ArchiveError> {
    match FORMAT.inspect(path).map_err(io_error(path))? {
        Occupant::Nothing => Ok(None),
        Occupant::Store(version) => Ok(Some(version)),
        Occupant::UnknownVersion(found) => {
            Err(ArchiveError::UnknownVersion { path: path.to_owned(), found })
        }
        Occupant::Foreign => Err(ArchiveError::NotAnArchive(path.to_owned())),
    }
}

pub(crate) fn io_error(path: &Path) -> impl FnOnce(io::Error) -> ArchiveError + '_ {
    |source| ArchiveError::Io { path: path.to_owned(), source }
}
