//! Seeded samples. Every transaction draws a lot from its position, and the lowest lots win, so a
//! sample changes only a little when the archive grows.

use crate::{Plan, ReplayError, plan::check_cancel};
use std::{collections::BinaryHeap, sync::atomic::AtomicBool};
use substate_model::TxPosition;

pub(crate) fn draw(
    plan: &Plan,
    size: u64,
    seed: u64,
    cancel: &AtomicBool,
) -> Result<Vec<TxPosition>, ReplayError> {
    let mut winners = BinaryHeap::new();
    for block in plan.blocks(0) {
        check_cancel(cancel)?;
        let block = block?;
        let block_lot = mix(mix(seed) ^ block.number);
        for index in plan.indexes(&block)? {
            let entry =
                (mix(block_lot ^ u64::from(index)), TxPosition { block: block.number, index });
            if (winners.len() as u64) < size {
                winners.push(entry);
            } else if let Some(mut highest) = winners.peek_mut().filter(|highest| entry < **highest)
            {
                *highest = entry;
            }
        }
    }
    Ok(winners.into_iter().map(|(_, position)| position).collect())
}

/// One step of SplitMix64. It is spelled out so that no upgrade changes what a seed selects.
const fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}
