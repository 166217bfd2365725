use substate_archive::ArchiveError;
use substate_evm::StateError;
use substate_model::{BlockRanges, Selection, TxPosition, TxRef};

/// A run that could not be done. A mismatch is a result, and not one of these.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum ReplayError {
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error("cannot run transaction {} of block {}", position.index, position.block)]
    State { position: TxPosition, source: StateError },
    #[error("the archive lacks blocks {}; record them, or pass --allow-gaps", abridged(.0))]
    Gaps(BlockRanges),
    #[error("transaction {0} is not in the archive")]
    UnknownTransaction(TxRef),
    #[error("the selection holds no transaction")]
    NothingSelected,
    #[error("a sample may have from 1 to {} transactions", Selection::MAX_SAMPLE)]
    SampleSize,
    #[error("cannot start the workers")]
    Workers(#[from] rayon::ThreadPoolBuildError),
    #[error("interrupted")]
    Interrupted,
}

fn abridged(ranges: &BlockRanges) -> String {
    let (shown, rest) = ranges.as_slice().split_at(ranges.as_slice().len().min(5));
    let shown = BlockRanges::from_iter(shown.iter().copied());
    if rest.is_empty() {
        shown.to_string()
    } else {
        format!("{shown} and {} more ranges", rest.len())
    }
}
