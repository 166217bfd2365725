use substate_archive::ArchiveError;
use substate_evm::StateError;
use substate_model::{BlockRanges, Selection, TxPosition, TxRef, abridge};

/// A run that could not be done. A mismatch is a result, and not one of these.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum ReplayError {
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error("cannot run transaction {} of block {}", position.index, position.block)]
    State { position: TxPosition, source: StateError },
    #[error("the archive lacks blocks {}; record them, or pass --allow-gaps", abridge(.0.as_slice()))]
    Gaps(BlockRanges),
    #[error("transaction {0} is not in the archive")]
    UnknownTransaction(TxRef),
    #[error("block {0} is not in the archive")]
    UnknownBlock(u64),
    #[error("the selection holds no transaction")]
    NothingSelected,
    #[error("a sample may have from 1 to {} transactions", Selection::MAX_SAMPLE)]
    SampleSize,
    #[error("cannot start the workers")]
    Workers(#[from] rayon::ThreadPoolBuildError),
    #[error("cannot keep the rows")]
    Rows(#[source] std::io::Error),
    #[error("interrupted")]
    Interrupted,
}
