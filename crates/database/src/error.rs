use rocksdb::ErrorKind;
use std::{io, path::Path, path::PathBuf};

/// A database that cannot be opened or written.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum DatabaseError {
    #[error(transparent)]
    Damaged(#[from] Damage),
    #[error("cannot use {path}")]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Rocks(#[from] rocksdb::Error),
    #[error("{0} changes faster than it can be opened")]
    Restless(PathBuf),
    #[error("{0} was moved or replaced while it was being written; run the command again")]
    Replaced(PathBuf),
}

/// How a database has lost what it had committed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Damage {
    #[error("db{name}, a file of the {table} table, {problem}")]
    File { name: String, table: String, problem: &'static str },
    #[error("its manifest or its log has lost writes that were committed")]
    Shortfall,
    #[error("its folder `db` is missing")]
    NoDatabase,
    #[error("{0} has a record of the wrong type")]
    Record(PathBuf),
    #[error("a repair was interrupted")]
    UnfinishedRepair,
    #[error("{0}")]
    Unreadable(rocksdb::Error),
}

impl DatabaseError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self + '_ {
        |source| Self::Io { path: path.to_owned(), source }
    }

    /// Tells damage from trouble that a repair would not end, such as a lack of permission.
    pub(crate) fn of_opening(error: rocksdb::Error) -> Self {
        match error.kind() {
            ErrorKind::IOError if !error.as_ref().contains("No such file") => Self::Rocks(error),
            _ => Damage::Unreadable(error).into(),
        }
    }
}
