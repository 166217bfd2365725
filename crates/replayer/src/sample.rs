//! Seeded samples. Every transaction draws a lot from its position, and the lowest lots win, so a
//! sample changes only a little when the archive grows.

use crate::{Plan, ReplayError, chunks::in_chunks, map_in_order, plan::check_cancel};
use rayon::ThreadPool;
use serde::{Deserialize, Serialize};
use std::{
    collections::BinaryHeap,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
};
use substate_archive::{ArchiveError, BlockSummary};
use substate_model::TxPosition;

/// Reading this many transactions takes a worker a few milliseconds.
const CHUNK_TRANSACTIONS: u64 = 4096;
const CHUNKS_AHEAD: usize = 4;

/// How far the drawing of a sample has come. [`Plan::resume`] goes on from here.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Draw {
    /// The first block whose transactions have not drawn their lots.
    next_block: u64,
    winners: BinaryHeap<Ticket>,
}

/// A transaction and its lot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Ticket {
    lot: u64,
    block: u64,
    index: u32,
}

/// The size of a sample, and the seed that its lots follow from.
#[derive(Clone, Copy)]
pub(crate) struct Lottery {
    pub(crate) size: u64,
    pub(crate) seed: u64,
}

impl Draw {
    /// Goes through the rest of the plan's blocks. `observe` is told after each chunk of them.
    pub(crate) fn finish<E: From<ReplayError>>(
        &mut self,
        plan: &Plan,
        lottery: Lottery,
        pool: &ThreadPool,
        cancel: &AtomicBool,
        mut observe: impl FnMut(&Self) -> Result<(), E>,
    ) -> Result<(), E> {
        // It only falls, so a worker that sees an old value merely offers more tickets.
        let highest_lot = AtomicU64::new(self.highest_lot(lottery));
        let chunks =
            in_chunks(plan.blocks(self.next_block), CHUNK_TRANSACTIONS, |block| block.transactions);
        let search = |chunk: Result<Vec<BlockSummary>, ArchiveError>| {
            let mut found = Found::default();
            for block in chunk? {
                check_cancel(cancel)?;
                let highest_lot = highest_lot.load(Ordering::Relaxed);
                found.tickets.extend(lottery.tickets(plan, &block, highest_lot)?);
                found.next_block = block.number.saturating_add(1);
            }
            Ok::<_, ReplayError>(found)
        };
        map_in_order(pool, CHUNKS_AHEAD, chunks, search, |results| {
            for found in results {
                self.add(found?, lottery);
                highest_lot.store(self.highest_lot(lottery), Ordering::Relaxed);
                observe(self)?;
            }
            Ok(())
        })
    }

    /// The transactions that have won so far, in no order.
    pub(crate) fn positions(&self) -> impl Iterator<Item = TxPosition> {
        self.winners.iter().map(|ticket| TxPosition { block: ticket.block, index: ticket.index })
    }

    /// The highest lot that can still win.
    fn highest_lot(&self, lottery: Lottery) -> u64 {
        match self.winners.peek() {
            Some(highest) if self.winners.len() as u64 >= lottery.size => highest.lot,
            _ => u64::MAX,
        }
    }

    fn add(&mut self, found: Found, lottery: Lottery) {
        for ticket in found.tickets {
            if (self.winners.len() as u64) < lottery.size {
                self.winners.push(ticket);
            } else if let Some(mut highest) = self.winners.peek_mut()
                && ticket < *highest
            {
                *highest = ticket;
            }
        }
        self.next_block = found.next_block;
    }
}

/// The tickets of a chunk that may win, and the block after that chunk.
#[derive(Default)]
struct Found {
    tickets: Vec<Ticket>,
    next_block: u64,
}

impl Lottery {
    /// The block's selected transactions whose lots are at most `highest_lot`.
    fn tickets(
        self,
        plan: &Plan,
        block: &BlockSummary,
        highest_lot: u64,
    ) -> Result<Vec<Ticket>, ArchiveError> {
        let block_lot = mix(mix(self.seed) ^ block.number);
        let ticket =
            |index| Ticket { lot: mix(block_lot ^ u64::from(index)), block: block.number, index };
        let may_win = |ticket: &Ticket| ticket.lot <= highest_lot;
        // Most blocks of a long range have no low lot, and so need not be read.
        if !(0..block.transactions as u32).any(|index| may_win(&ticket(index))) {
            return Ok(Vec::new());
        }
        Ok(plan.indexes(block)?.into_iter().map(ticket).filter(may_win).collect())
    }
}

/// One step of SplitMix64. It is spelled out so that no upgrade changes what a seed selects.
const fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}
