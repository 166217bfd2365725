//! An index of accounts and slots, for a caller that asks for very many. It is built as it is used.

use crate::{
    digest::{Digest, Lead, Packed, Topic},
    evidence::Evidence,
};
use itertools::Either;
use quick_cache::{OptionsBuilder, Weighter, sync::Cache};
use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};
use substate_archive::{Archive, ArchiveError};
use substate_model::BlockRange;

const SPAN_BLOCKS: u64 = 128;
/// A search gives up after digests of this size in one direction: about 3,000 blocks of mainnet.
const REACH_BYTES: u64 = 256 << 20;
/// It also gives up after this many spans, however empty they are.
const REACH_SPANS: usize = 1024;
/// Room for both directions, so that a search that fails is quick the second time.
const CAPACITY_BYTES: u64 = 5 * REACH_BYTES / 2;

/// Digests of the blocks that searches have gone through. It must be dropped if any of those is replaced.
#[derive(Debug)]
pub struct StateIndex {
    digests: Cache<(u64, u64), Arc<Digest>, BySize>,
    hasher: RandomState,
}

#[derive(Clone, Debug)]
struct BySize;

impl Weighter<(u64, u64), Arc<Digest>> for BySize {
    fn weight(&self, _: &(u64, u64), digest: &Arc<Digest>) -> u64 {
        digest.bytes()
    }
}

/// The blocks that a search goes through on one side of its start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stretch {
    /// The gap-free range that they are in.
    pub(crate) held: BlockRange,
    pub(crate) blocks: BlockRange,
    pub(crate) is_backwards: bool,
}

impl Default for StateIndex {
    fn default() -> Self {
        // No digest may be larger than a shard.
        let mut options = OptionsBuilder::new();
        options.shards(1).estimated_items_capacity(REACH_SPANS).weight_capacity(CAPACITY_BYTES);
        let options = options.build().expect("the options are complete");
        let digests = Cache::with_options(options, BySize, Default::default(), Default::default());
        Self { digests, hasher: RandomState::new() }
    }
}

impl StateIndex {
    /// The first thing that `follow` makes of the blocks listed under `topics`, the nearest first.
    /// Where the search has to give up, that is opaque evidence.
    pub(crate) fn find<T: Packed>(
        &self,
        archive: &Archive,
        Stretch { held, blocks, is_backwards }: Stretch,
        topics: &[Topic],
        mut follow: impl FnMut(Lead<T>) -> Result<Option<Evidence<T>>, ArchiveError>,
    ) -> Result<Option<Evidence<T>>, ArchiveError> {
        let fingerprints = Vec::from_iter(topics.iter().map(|topic| self.hasher.hash_one(topic)));
        let spans = blocks.first / SPAN_BLOCKS..=blocks.last / SPAN_BLOCKS;
        let mut left = blocks.first..blocks.last + 1;
        let mut bytes = 0;
        for (count, span) in in_direction(spans, is_backwards).enumerate() {
            if bytes > REACH_BYTES || count == REACH_SPANS {
                return Ok(Some(Evidence::OPAQUE));
            }
            let first = held.first.max(span * SPAN_BLOCKS);
            let last = held.last.min(span * SPAN_BLOCKS + (SPAN_BLOCKS - 1));
            let digest = self.digests.get_or_insert_with(&(first, last), || {
                Digest::of(archive, BlockRange { first, last }, &self.hasher).map(Arc::new)
            })?;
            bytes += digest.bytes();
            while let Some(lead) = digest.nearest(&fingerprints, &left, is_backwards) {
                match is_backwards {
                    true => left.end = lead.block,
                    false => left.start = lead.block + 1,
                }
                if let Some(evidence) = follow(lead)? {
                    return Ok(Some(evidence));
                }
            }
        }
        Ok(None)
    }
}

pub(crate) fn in_direction<I: DoubleEndedIterator>(
    items: I,
    is_backwards: bool,
) -> impl Iterator<Item = I::Item> {
    if is_backwards { Either::Left(items.rev()) } else { Either::Right(items) }
}
