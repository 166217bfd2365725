use crate::{DecodeError, FORMAT_VERSION, contents::Contents};
use alloy_primitives::B256;
use std::{
    fmt, io,
    path::{Path, PathBuf},
};
use substate_database::{Damage, DatabaseError};
use substate_model::{BlockRanges, abridge};

/// An archive that cannot be opened, read or written as asked.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum ArchiveError {
    #[error("there is no archive at {0}; `substate record` or `substate demo` makes one")]
    NotFound(PathBuf),
    #[error("{0} is not a substate archive, and is not an empty folder either")]
    NotAnArchive(PathBuf),
    #[error(
        "{path} has archive format {found}, and this program reads formats 1 to {FORMAT_VERSION}"
    )]
    UnknownVersion { path: PathBuf, found: String },
    #[error("{0} is locked: another process is writing to it")]
    Locked(PathBuf),
    #[error("cannot use {path}")]
    Io { path: PathBuf, source: io::Error },
    #[error("cannot open the database in {path}")]
    Open { path: PathBuf, source: DatabaseError },
    #[error(
        "the archive {path} is damaged: {damage}.{} Nothing has been changed; \
         `substate repair` keeps all that is intact, and lists what is not",
        committed_text(.committed.as_ref())
    )]
    Damaged { path: PathBuf, damage: Damage, committed: Option<BlockRanges> },
    #[error("nothing in {0} says any more which chain it is of, so it cannot be repaired")]
    ChainLost(PathBuf),
    #[error("interrupted; the archive is as it was")]
    Interrupted,
    #[error("cannot read {item}")]
    Read { item: Item, source: rocksdb::Error },
    #[error("cannot write to the archive")]
    Write(#[source] DatabaseError),
    #[error("{item} is corrupt; `substate repair` keeps all that is intact")]
    Corrupt { item: Item, source: DecodeError },
    #[error("cannot fetch blocks that the archive lacks")]
    Unfetched(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("{0} is missing from the archive")]
    Missing(Item),
    #[error("block {number} cannot be stored")]
    Unencodable { number: u64, source: DecodeError },
    #[error("the header given for block {0} is not that block's")]
    ForeignHeader(u64),
    #[error("the archive holds {stored}, and these blocks are of {offered}")]
    OtherChain { stored: String, offered: String },
    #[error("these blocks come with other rules for the chain than the archive has")]
    OtherSchedule,
    #[error(
        "block {number}: the archive's block {height} has {field} {stored}, which conflicts with {offered}"
    )]
    Conflict { number: u64, height: u64, field: &'static str, stored: B256, offered: B256 },
    #[error(
        "block {number} was recorded under {stored}, and the rules given would make it {offered}"
    )]
    OtherRules { number: u64, stored: substate_model::Fork, offered: substate_model::Fork },
}

impl ArchiveError {
    pub(crate) fn of_opening(path: &Path) -> impl FnOnce(DatabaseError) -> Self + '_ {
        |error| match error {
            DatabaseError::Damaged(damage) => {
                let committed = Contents::read(path).map(|contents| contents.ranges());
                Self::Damaged { path: path.to_owned(), damage, committed }
            }
            source => Self::Open { path: path.to_owned(), source },
        }
    }
}

fn committed_text(committed: Option<&BlockRanges>) -> String {
    let committed = committed.filter(|blocks| !blocks.is_empty());
    committed.map_or_default(|blocks| format!(" It had blocks {}.", abridge(blocks.as_slice())))
}

/// A stored thing, as errors name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// A block's record or its summary.
    Block(u64),
    /// A block's header and signatures.
    Header(u64),
    /// A contract's code.
    Code(B256),
    /// The dictionary that compacted code is packed against.
    Dictionary,
    /// A row of the named table.
    Row(&'static str),
}

impl Item {
    pub(crate) fn corrupt(self) -> impl FnOnce(DecodeError) -> ArchiveError {
        move |source| ArchiveError::Corrupt { item: self, source }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Block(number) => write!(f, "block {number}"),
            Self::Header(number) => write!(f, "the header of block {number}"),
            Self::Code(hash) => write!(f, "code {hash}"),
            Self::Dictionary => write!(f, "the code dictionary"),
            Self::Row(table) => write!(f, "a row of the {table} table"),
        }
    }
}
