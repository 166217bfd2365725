//! What the names in a database's folder tell about its writer.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::DirEntryExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

/// Stays the same for as long as a writer only appends to its log and merges files.
///
/// A secondary instance can follow that much. Past it, it keeps rows from a log that the writer has
/// flushed and deleted, and those hide all later versions of them.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Generation {
    /// The logs and manifests, with their inodes: a restored copy has the same names.
    journals: BTreeSet<(PathBuf, u64)>,
    /// A copy that is written over the files in place changes only this.
    current_since: Option<SystemTime>,
}

impl Generation {
    pub(crate) fn of(database: &Path) -> Self {
        let entries = fs::read_dir(database).into_iter().flatten().flatten();
        let journals = entries
            .map(|entry| (entry.path(), entry.ino()))
            .filter(|(path, _)| has_extension(path, "log") || is_manifest(path));
        let current = fs::metadata(database.join("CURRENT"));
        Self {
            journals: journals.collect(),
            current_since: current.and_then(|current| current.modified()).ok(),
        }
    }

    /// Grows whenever the writer adds or removes a table file.
    pub(crate) fn manifest_bytes(&self) -> u64 {
        self.bytes_of(is_manifest)
    }

    /// Grows with every write.
    pub(crate) fn journal_bytes(&self) -> u64 {
        self.bytes_of(|_| true)
    }

    fn bytes_of(&self, is_counted: fn(&Path) -> bool) -> u64 {
        let paths = self.journals.iter().map(|(path, _)| path).filter(|path| is_counted(path));
        paths.filter_map(|path| fs::metadata(path).ok()).map(|file| file.len()).sum()
    }
}

/// The logs and manifests of a database.
pub(crate) fn journals(database: &Path) -> Vec<PathBuf> {
    Generation::of(database).journals.into_iter().map(|(path, _)| path).collect()
}

/// The files of a database that have this extension.
pub(crate) fn files(database: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(database).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| has_extension(path, extension)).collect()
}

pub(crate) fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension == wanted)
}

fn is_manifest(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"MANIFEST-"))
}
