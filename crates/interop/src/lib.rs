//! Other tools' databases and files, in and out.
//!
//! record-replay's protobuf messages are the one form that all of the peers' layouts pass through.
//! Imports and exports convert on the workers, and write in order on the calling thread.

mod export;
mod import;
mod leveldb;
mod peer;
mod staged_folder;
mod tables;

pub use export::{ExportSummary, Format, export};
pub use import::{ImportSummary, PeerSource, Refusal, import};
pub use staged_folder::StagedFolder;

use std::{
    io,
    path::{Path, PathBuf},
};
use substate_archive::ArchiveError;
use substate_replayer::ReplayError;

/// An import or an export that could not be done.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum InteropError {
    #[error("{}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} is not empty; an export needs a new folder", .0.display())]
    Occupied(PathBuf),
    #[error("{} {reason}; export into a new folder", path.display())]
    Unextendable { path: PathBuf, reason: &'static str },
    #[error("{} has no substates: it is neither a LevelDB database of record-replay or Aida, nor their exported files", .0.display())]
    NoSubstates(PathBuf),
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error(transparent)]
    Replay(#[from] ReplayError),
}

fn at(path: &Path) -> impl Fn(io::Error) -> InteropError + '_ {
    |source| InteropError::Io { path: path.to_owned(), source }
}
