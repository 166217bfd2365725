//! When each fork begins. The schedule is the same for a chain of any length.

use substate_model::Fork;

const FORKS: [Fork; 10] = [
    Fork::Petersburg,
    Fork::Istanbul,
    Fork::Berlin,
    Fork::London,
    Fork::Paris,
    Fork::Shanghai,
    Fork::Cancun,
    Fork::Prague,
    Fork::Osaka,
    Fork::Amsterdam,
];
const BLOCKS_PER_EARLY_FORK: u64 = 2;

/// The shortest chain with most of its blocks in the last fork.
pub(crate) const MIN_BLOCKS: u64 = 2 * BLOCKS_PER_EARLY_FORK * (FORKS.len() as u64 - 1) + 1;

const GENESIS_TIMESTAMP: u64 = 1_700_000_000;
const BLOCK_SECONDS: u64 = 12;

/// The first block after genesis that runs under `fork`.
pub(crate) fn first_block(fork: Fork) -> u64 {
    1 + BLOCKS_PER_EARLY_FORK * FORKS.partition_point(|earlier| *earlier < fork) as u64
}

pub(crate) fn is_active(fork: Fork, block: u64) -> bool {
    block >= first_block(fork)
}

pub(crate) fn timestamp(block: u64) -> u64 {
    GENESIS_TIMESTAMP + block * BLOCK_SECONDS
}
