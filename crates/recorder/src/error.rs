use crate::NodeError;
use alloy_primitives::B256;
use std::{fmt::Display, path::PathBuf};
use substate_archive::ArchiveError;
use substate_evm::{ExecutionError, StateError};
use substate_files::InputError;
use substate_model::{Difference, SystemKind};

/// Recording that could not go on. What was committed before it stands.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum RecordError {
    #[error("{path}")]
    File { path: PathBuf, source: Box<Self> },
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("block {number}")]
    Block { number: u64, source: BlockFault },
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error(transparent)]
    Node(NodeError),
    #[error("block {number}")]
    Fetch { number: u64, source: NodeError },
    #[error("cannot use the stored world state")]
    State(#[from] StateError),
    #[error(
        "the files go on at block {found}, but block {expected} comes next; an import from genesis needs every block"
    )]
    Gap { expected: u64, found: u64 },
    #[error("these files do not lead to block {0}")]
    HeadNotReached(B256),
    #[error("the archive has no block with the hash {0}")]
    HeadNotHeld(B256),
    #[error("block {0} is stored without its header; recording it again adds that")]
    NoHeader(u64),
    #[error("{0}")]
    Usage(String),
    #[error("cannot start the workers")]
    Workers(#[from] rayon::ThreadPoolBuildError),
    #[error("interrupted")]
    Interrupted,
}

impl From<NodeError> for RecordError {
    fn from(error: NodeError) -> Self {
        if matches!(error, NodeError::Interrupted) { Self::Interrupted } else { Self::Node(error) }
    }
}

impl RecordError {
    /// Names the file, unless the error has nothing to do with it.
    pub(crate) fn in_file<E: Into<Self>>(path: &std::path::Path) -> impl Fn(E) -> Self + '_ {
        move |error| match error.into() {
            error @ (Self::Interrupted | Self::File { .. }) => error,
            error @ Self::Archive(ArchiveError::Write(_)) => error,
            error => Self::File { path: path.to_owned(), source: Box::new(error) },
        }
    }
}

/// Why a block is not recorded.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum BlockFault {
    #[error("{field} is given as {stated}, but comes to {computed}")]
    Mismatch { field: &'static str, stated: String, computed: String },
    #[error("{0}")]
    Rule(String),
    #[error("transaction {index} ({hash})")]
    Transaction { index: usize, hash: B256, source: Box<ExecutionError> },
    #[error("system step {kind}")]
    System { kind: SystemKind, source: Box<ExecutionError> },
    #[error(transparent)]
    State(#[from] StateError),
    #[error("its chain has {0} here, which is not implemented, and without that it fails a check")]
    Foreign(String, #[source] Box<Self>),
    #[error(
        "it fails a check, as anvil's blocks may with --code-size-limit N or --transaction-block-keeper, after an anvil_set call, or with BLOCKHASH after --state"
    )]
    Anvil(#[source] Box<Self>),
    #[error("transaction {index} does not replay from its record: {} was {} and is now {}", difference.field, difference.recorded, difference.replayed)]
    Replay { index: u32, difference: Box<Difference> },
}

impl BlockFault {
    /// Requires the value that a source states to be the one that we work out.
    pub(crate) fn compare<T: PartialEq + Display>(
        field: &'static str,
        stated: T,
        computed: T,
    ) -> Result<(), Self> {
        if stated == computed {
            return Ok(());
        }
        Err(Self::Mismatch { field, stated: stated.to_string(), computed: computed.to_string() })
    }

    /// Whether the source has fallen short, which says nothing about the block.
    pub(crate) fn is_lack_of_state(&self) -> bool {
        match self {
            Self::Transaction { source, .. } | Self::System { source, .. } => {
                matches!(**source, ExecutionError::State(_))
            }
            fault => matches!(fault, Self::State(_)),
        }
    }

    /// Names the `foreign` rules of the block, which are likelier at fault than the block itself.
    pub(crate) fn blaming(self, foreign: &[String]) -> Self {
        match foreign.is_empty() || self.is_lack_of_state() {
            true => self,
            false => Self::Foreign(foreign.join(", "), self.into()),
        }
    }

    pub(crate) const fn in_block(number: u64) -> impl Fn(Self) -> RecordError {
        move |source| RecordError::Block { number, source }
    }
}

/// Returns a [`BlockFault::Rule`] with the message, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::BlockFault::Rule(format!($($message)+)));
        }
    };
}
pub(crate) use require;
