//! Groups blocks into the pieces of work that are shared out to workers.

use itertools::Itertools;
use substate_archive::{ArchiveError, BlockSummary};

const MAX_BLOCKS: usize = 1024;

/// Runs of consecutive `blocks`. Each ends with the block that brings it to `full_weight`.
pub fn in_chunks(
    blocks: impl Iterator<Item = Result<BlockSummary, ArchiveError>>,
    full_weight: u64,
    weigh: fn(&BlockSummary) -> u64,
) -> impl Iterator<Item = Result<Vec<BlockSummary>, ArchiveError>> {
    blocks.batching(move |blocks| next_chunk(blocks, full_weight, weigh).transpose())
}

fn next_chunk(
    blocks: &mut impl Iterator<Item = Result<BlockSummary, ArchiveError>>,
    full_weight: u64,
    weigh: fn(&BlockSummary) -> u64,
) -> Result<Option<Vec<BlockSummary>>, ArchiveError> {
    let mut chunk = Vec::new();
    let mut weight = 0u64;
    while weight < full_weight
        && chunk.len() < MAX_BLOCKS
        && let Some(block) = blocks.next().transpose()?
    {
        weight = weight.saturating_add(weigh(&block));
        chunk.push(block);
    }
    Ok((!chunk.is_empty()).then_some(chunk))
}
