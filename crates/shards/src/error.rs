use std::io;
use substate_archive::ArchiveError;
use substate_model::{BlockRange, BlockRanges};

/// Shards that could not be written or read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum ShardError {
    /// The address is left out, as it may hold a password.
    #[error(
        "shards are kept in a folder, at file:///FOLDER or at s3://BUCKET/PREFIX; \
         credentials go in the environment"
    )]
    Address,
    #[error("cannot use {place}: {problem}")]
    Store { place: String, problem: String },
    #[error("nothing is published at {0}")]
    NothingPublished(String),
    #[error("{place} is not a manifest that this program reads: {problem}")]
    Manifest { place: String, problem: String },
    #[error(
        "{0} is missing, but shards are there; restore it, or let `publish --check` start a new \
         one, which lists only the blocks that it publishes"
    )]
    ManifestLost(String),
    #[error("another publisher has changed {0}; publish again")]
    Overtaken(String),
    #[error("another publisher is writing to {0}; publish again when it has ended")]
    Locked(String),
    #[error("the shard of blocks {blocks}, {place}, is corrupt: {problem}")]
    Corrupt { blocks: BlockRange, place: String, problem: String },
    #[error("{place} has shards of {published}, and the archive records {held}")]
    OtherChain { place: String, published: String, held: String },
    #[error("{place} has another block {number} than the archive; publish to a new place")]
    OtherBranch { place: String, number: u64 },
    #[error("cannot start threads")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    #[error("blocks {0} are not published")]
    Unpublished(BlockRanges),
    #[error("the archive lacks blocks {0}")]
    Unrecorded(BlockRanges),
    #[error("the selection holds no block")]
    NothingSelected,
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error("cannot compress a shard")]
    Compression(#[from] io::Error),
    #[error("interrupted; the same command goes on from here")]
    Interrupted,
}
