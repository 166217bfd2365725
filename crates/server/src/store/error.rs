use super::folder::FORMAT;
use std::{
    io,
    path::{Path, PathBuf},
};
use substate_database::{Damage, DatabaseError};

/// A job store that cannot be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum StoreError {
    #[error("{0} is in use by another server; give this one its own --jobs DIR")]
    Locked(PathBuf),
    #[error("{0} is neither an empty folder nor a job store")]
    Foreign(PathBuf),
    #[error("{path} has job store format {found}, and this program reads formats 1 to {}", FORMAT.version)]
    UnknownVersion { path: PathBuf, found: String },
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
    pub(super) fn in_folder(folder: &Path) -> impl Fn(io::Error) -> Self + '_ {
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
