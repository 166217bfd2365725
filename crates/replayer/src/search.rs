//! Searching the archive for a value that a transaction did not read.
//!
//! A value is certain if an unbroken run of recorded steps links the starting point to one that read
//! or wrote it. A gap ends the search, and so does an unknown step that could have changed it.

use crate::{
    EndOfBlock, History,
    digest::{Lead, Packed, Topic},
    evidence::{self, AccountState, Evidence, Step, Steps},
    state_index::{Stretch, in_direction},
};
use alloy_primitives::{Address, U256};
use itertools::{Either, Itertools};
use strum::VariantArray;
use substate_archive::ArchiveError;
use substate_model::{BlockRange, BlockRecord, SystemKind};

/// A moment of history.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Point<'a> {
    /// Just before a transaction, or after the block's last.
    InBlock { block: &'a BlockRecord, index: u32 },
    /// Between two blocks, neither of which need be held.
    After(EndOfBlock),
}

/// What a search has come to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Found<T> {
    Certain(T),
    /// It is as in the stored world state.
    AsStored,
    /// The archive does not have it, and nothing has changed it since the last block ended.
    AsBeforeTheBlock,
    Unknown,
}

/// Where a search starts, and how far it goes.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub(crate) history: &'a History,
    pub(crate) point: Point<'a>,
    /// The most blocks that it reads in each direction, unless the history has an index.
    pub(crate) reach: usize,
    /// The block at whose end the whole world state is at hand.
    pub(crate) stored_at: Option<u64>,
}

/// A value that is searched for.
struct Wanted<'a, Examine> {
    /// What an index lists the blocks under that bear on it.
    topics: &'a [Topic],
    /// The contract that each of those blocks reaches, if there is one.
    contract: Option<Address>,
    examine: Examine,
}

/// What lies on one side of the starting point.
enum Side<T> {
    Evidence(Evidence<T>),
    /// Nothing, as far as the stored world state.
    Stored,
    Nothing,
}

impl Search<'_> {
    pub(crate) fn account(self, address: Address) -> Result<Found<AccountState>, ArchiveError> {
        self.run(&Wanted {
            topics: &[Topic::Account(address), Topic::AnyAccount],
            contract: None,
            examine: |block: &BlockRecord, step: Step<'_>| {
                evidence::of_account(block, step, address)
            },
        })
    }

    /// The index of contracts leads the search, unless the account is known to be `without_code`.
    pub(crate) fn slot(
        self,
        address: Address,
        key: U256,
        without_code: bool,
    ) -> Result<Found<U256>, ArchiveError> {
        let is_system = SystemKind::VARIANTS.iter().any(|kind| kind.contract() == Some(address));
        self.run(&Wanted {
            topics: &[Topic::Slot(address, key), Topic::Storage(address), Topic::AnySlot],
            contract: (!without_code && !is_system).then_some(address),
            examine: |block: &BlockRecord, step: Step<'_>| {
                evidence::of_slot(block, step, address, key)
            },
        })
    }

    fn run<T: Packed>(
        self,
        wanted: &Wanted<'_, impl Fn(&BlockRecord, Step<'_>) -> Option<Evidence<T>>>,
    ) -> Result<Found<T>, ArchiveError> {
        let (in_past, in_future) = match self.point {
            Point::After(_) => (None, None),
            Point::InBlock { block, index } => {
                let early = block.system.iter().filter(|step| step.kind.precedes_transactions());
                let steps = Steps::of(block, self.history.archive())?;
                let steps = steps.iter().collect_vec();
                let (past, future) = steps.split_at(early.count() + index as usize);
                let examine = |step: &Step<'_>| (wanted.examine)(block, *step);
                (past.iter().rev().find_map(examine), future.iter().find_map(examine))
            }
        };
        // With an index, what the block itself settles spares a long search.
        if self.history.index.is_some()
            && let Some(value) = in_future.and_then(|evidence| evidence.before)
            && in_past.is_none()
        {
            return Ok(Found::Certain(value));
        }
        for (in_block, is_backwards) in [(in_past, true), (in_future, false)] {
            let side = match in_block {
                Some(evidence) => Side::Evidence(evidence),
                None => self.look(wanted, is_backwards)?,
            };
            let value = match side {
                Side::Evidence(evidence) if is_backwards => evidence.after,
                Side::Evidence(evidence) => evidence.before,
                Side::Stored => return Ok(Found::AsStored),
                Side::Nothing => None,
            };
            if let Some(value) = value {
                return Ok(Found::Certain(value));
            }
        }
        Ok(if in_past.is_none() { Found::AsBeforeTheBlock } else { Found::Unknown })
    }

    /// Goes through the other blocks on one side.
    fn look<T: Packed>(
        self,
        wanted: &Wanted<'_, impl Fn(&BlockRecord, Step<'_>) -> Option<Evidence<T>>>,
        is_backwards: bool,
    ) -> Result<Side<T>, ArchiveError> {
        // The blocks before `end` are behind the point, and those from `next` on ahead of it.
        let (end, next) = match self.point {
            Point::InBlock { block, .. } if block.is_from_peer() => return Ok(Side::Nothing),
            Point::InBlock { block, .. } => (block.env.number, block.env.number.saturating_add(1)),
            Point::After(ended) => (ended.number.saturating_add(1), ended.number.saturating_add(1)),
        };
        let Some(neighbour) = (if is_backwards { end.checked_sub(1) } else { Some(next) }) else {
            return Ok(Side::Nothing);
        };
        let stored_before = self.stored_at.map(|block| block + 1);
        if stored_before == Some(if is_backwards { end } else { next }) {
            return Ok(Side::Stored);
        }
        let mut ranges = self.history.held().as_slice().iter();
        let Some(&held) = ranges.find(|range| range.numbers().contains(&neighbour)) else {
            return Ok(Side::Nothing);
        };
        let mut blocks = match is_backwards {
            true => BlockRange { first: held.first, last: neighbour },
            false => BlockRange { first: neighbour, last: held.last },
        };
        let stored_at = self.stored_at.filter(|block| blocks.numbers().contains(block));
        match stored_at {
            Some(block) if is_backwards => blocks.first = block + 1,
            Some(block) => blocks.last = block,
            None => {}
        }
        Ok(match self.nearest(wanted, Stretch { held, blocks, is_backwards })? {
            Some(evidence) => Side::Evidence(evidence),
            None if stored_at.is_some() => Side::Stored,
            None => Side::Nothing,
        })
    }

    /// The evidence of the nearest block that has any. It is opaque if that is beyond reach.
    fn nearest<T: Packed>(
        self,
        wanted: &Wanted<'_, impl Fn(&BlockRecord, Step<'_>) -> Option<Evidence<T>>>,
        stretch: Stretch,
    ) -> Result<Option<Evidence<T>>, ArchiveError> {
        let history = self.history;
        let read = |number| {
            let block = history.block(number)?;
            // A block from another tool has nothing of what happened outside its transactions.
            if block.is_from_peer() {
                return Ok(Some(Evidence::OPAQUE));
            }
            let steps = Steps::of(&block, history.archive())?;
            let mut steps = in_direction(steps.iter(), stretch.is_backwards);
            Ok(steps.find_map(|step| (wanted.examine)(&block, step)))
        };
        if let Some(index) = &history.index {
            let follow = |lead: Lead<T>| match lead.evidence {
                Some(evidence) => Ok(Some(evidence)),
                None => read(lead.block),
            };
            return index.find(history.archive(), stretch, wanted.topics, follow);
        }
        let BlockRange { first, last } = stretch.blocks;
        let numbers = match stretch.is_backwards {
            true => Either::Left(history.descending(first, last + 1, wanted.contract)),
            false => Either::Right(history.ascending(first, last, wanted.contract)),
        };
        for (count, number) in numbers.enumerate() {
            if count == self.reach {
                return Ok(Some(Evidence::OPAQUE));
            }
            if let Some(evidence) = read(number?)? {
                return Ok(Some(evidence));
            }
        }
        Ok(None)
    }
}
