use crate::{Draw, ReplayError, Replayer, sample::Lottery};
use alloy_primitives::{Address, B256};
use itertools::Itertools;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicBool, Ordering},
};
use substate_archive::{Archive, ArchiveError, BlockSummary};
use substate_model::{
    BlockRange, BlockRanges, BlockRecord, Selection, Substate, TxListEntry, TxPosition, TxRef,
};

type Blocks<'a> = Box<dyn Iterator<Item = Result<BlockSummary, ArchiveError>> + 'a>;

/// A [`Selection`] resolved against an archive: which blocks to read, and what to take from each.
#[derive(Debug)]
pub struct Plan {
    archive: Archive,
    selection: Selection,
    /// The selected blocks that are held.
    ranges: BlockRanges,
    /// The transactions, where they are named or sampled.
    positions: Option<BTreeMap<u64, BTreeSet<u32>>>,
    /// Blocks of closed ranges that the archive lacks.
    pub missing: BlockRanges,
    /// The sum of the [weights](Plan::weight) of its blocks.
    pub total_weight: u64,
}

impl Plan {
    /// Resolves a selection among the `held` blocks, which a long job fixes when it is submitted.
    pub fn new(
        replayer: &Replayer,
        selection: &Selection,
        held: &BlockRanges,
        cancel: &AtomicBool,
    ) -> Result<Self, ReplayError> {
        Self::resume(replayer, selection, held, cancel, &mut Draw::default(), |_| Ok(()))
    }

    /// Like [`Plan::new`], but a sample goes on from `draw`, which stays valid if this ends early.
    ///
    /// `observe` gets the draw after each chunk of blocks.
    pub fn resume<E: From<ReplayError>>(
        replayer: &Replayer,
        selection: &Selection,
        held: &BlockRanges,
        cancel: &AtomicBool,
        draw: &mut Draw,
        observe: impl FnMut(&Draw) -> Result<(), E>,
    ) -> Result<Self, E> {
        let wanted = selection.blocks.clone().unwrap_or_else(|| BlockRange::ALL.into());
        let mut plan = Self {
            archive: replayer.archive().clone(),
            selection: selection.clone(),
            ranges: wanted.intersection(held),
            positions: None,
            missing: Self::check(selection, held)?,
            total_weight: 0,
        };
        if selection.named().next().is_some() {
            plan.positions = Some(by_block(plan.locate(cancel)?));
        }
        if let Some(size) = selection.sample {
            let lottery = Lottery { size, seed: selection.seed };
            draw.finish(&plan, lottery, replayer.pool(), cancel, observe)?;
            plan.positions = Some(by_block(draw.positions()));
        }
        let total_weight = plan.blocks(0).try_fold(0u64, |sum, block| {
            check_cancel(cancel)?;
            Ok::<_, ReplayError>(sum.saturating_add(Self::weight(&block?)))
        })?;
        Ok(Self { total_weight, ..plan })
    }

    /// Finds the faults of a selection that take no reading. Returns the gaps that it allows.
    pub fn check(selection: &Selection, held: &BlockRanges) -> Result<BlockRanges, ReplayError> {
        if selection.sample.is_some_and(|size| !(1..=Selection::MAX_SAMPLE).contains(&size)) {
            return Err(ReplayError::SampleSize);
        }
        let missing = selection.blocks.as_ref().map(|wanted| wanted.closed().without(held));
        match missing.unwrap_or_default() {
            missing if missing.is_empty() || selection.allow_gaps => Ok(missing),
            missing => Err(ReplayError::Gaps(missing)),
        }
    }

    /// How much work a block is, for progress. Gas follows time better than transactions do.
    pub const fn weight(block: &BlockSummary) -> u64 {
        block.gas
    }

    /// The first block from `first` on that may hold a selected transaction.
    pub fn next_block(&self, first: u64) -> Result<Option<u64>, ArchiveError> {
        self.blocks(first).next().map(|block| Ok(block?.number)).transpose()
    }

    /// What it was made from.
    pub const fn selection(&self) -> &Selection {
        &self.selection
    }

    /// The selected blocks that are held.
    pub const fn ranges(&self) -> &BlockRanges {
        &self.ranges
    }

    /// What it takes from `range`, as a selection that needs no block outside it to be resolved.
    ///
    /// The range must have a block that [`Plan::next_block`] gives.
    pub fn part(&self, range: BlockRange) -> Selection {
        let blocks = self.positions.iter().flat_map(|positions| positions.range(range.numbers()));
        let named = blocks.flat_map(|(&block, indexes)| {
            indexes.iter().map(move |&index| TxRef::Position(TxPosition { block, index }))
        });
        Selection {
            blocks: Some(self.ranges.intersection(&range.into())),
            tx: named.collect(),
            address: self.selection.address.clone(),
            kind: self.selection.kind.clone(),
            ..Selection::default()
        }
    }

    /// The blocks that may hold a selected transaction that reaches one of `contracts`, ascending.
    pub fn blocks_reaching<'a>(
        &'a self,
        contracts: &'a [Address],
    ) -> impl Iterator<Item = Result<u64, ArchiveError>> + 'a {
        let first = self.ranges.as_slice().first().map_or(0, |range| range.first);
        let last = self.ranges.last().unwrap_or(0);
        blocks_near_contracts(&self.archive, contracts, first)
            .take_while(move |number| !number.as_ref().is_ok_and(|number| *number > last))
            .filter_ok(|number| self.ranges.contains(*number))
            .filter_ok(|number| self.positions.as_ref().is_none_or(|all| all.contains_key(number)))
    }

    /// The blocks from `first` on that may hold a selected transaction, ascending.
    pub fn blocks(&self, first: u64) -> Blocks<'_> {
        let numbers: Box<dyn Iterator<Item = _>> = match &self.positions {
            Some(positions) => Box::new(positions.range(first..).map(|(number, _)| Ok(*number))),
            None if !self.selection.address.is_empty() => {
                Box::new(blocks_near_contracts(&self.archive, &self.selection.address, first))
            }
            None => {
                let ranges = self.ranges.intersection(&BlockRange::starting_at(first).into());
                let ranges = ranges.as_slice().to_vec().into_iter();
                return Box::new(ranges.flat_map(|range| self.archive.all_summaries(range)));
            }
        };
        let last = self.ranges.last().unwrap_or(0);
        let selected = numbers
            .take_while(move |number| !number.as_ref().is_ok_and(|number| *number > last))
            .filter(|number| number.as_ref().map_or(true, |number| self.ranges.contains(*number)));
        Box::new(selected.map(|number| self.archive.held_summary(number?)))
    }

    /// The selected transactions of a block, each with its index.
    pub fn transactions<'a>(
        &'a self,
        block: &'a BlockRecord,
    ) -> impl Iterator<Item = (u32, &'a Substate)> {
        let number = block.env.number;
        (0..).zip(&block.transactions).filter(move |(index, substate)| {
            self.selects(TxPosition { block: number, index: *index }, substate)
        })
    }

    /// Whether a transaction of one of its blocks is selected.
    pub(crate) fn selects(
        &self,
        TxPosition { block, index }: TxPosition,
        substate: &Substate,
    ) -> bool {
        let is_named = self.positions.as_ref().is_none_or(|positions| {
            positions.get(&block).is_some_and(|indexes| indexes.contains(&index))
        });
        is_named && self.selection.admits(substate)
    }

    /// The index after which no transaction of a block can be selected.
    pub(crate) fn last_index(&self, block: u64) -> u32 {
        let named = self.positions.as_ref().and_then(|positions| positions.get(&block)?.last());
        named.copied().unwrap_or(u32::MAX)
    }

    /// The indexes of a block's selected transactions, without reading it unless they depend on it.
    pub(crate) fn indexes(&self, block: &BlockSummary) -> Result<Vec<u32>, ArchiveError> {
        let Selection { address, kind, .. } = &self.selection;
        if block.transactions == 0
            || self.positions.is_none() && address.is_empty() && kind.is_empty()
        {
            return Ok((0..block.transactions as u32).collect());
        }
        Ok(self.transactions(&self.archive.block(block.number)?).map(|(index, _)| index).collect())
    }

    /// Finds the named transactions, reading each block once however many of them it holds.
    fn locate(&self, cancel: &AtomicBool) -> Result<Vec<TxPosition>, ReplayError> {
        let mut found = Vec::new();
        let mut unfound = BTreeSet::<B256>::new();
        let mut candidates = BTreeSet::new();
        for entry in self.selection.named() {
            check_cancel(cancel)?;
            let tx = match entry {
                TxListEntry::Transaction(tx) => tx,
                TxListEntry::Block(block) => {
                    let summary = self.archive.summary(block)?;
                    let count = summary.ok_or(ReplayError::UnknownBlock(block))?.transactions;
                    found.extend((0..count as u32).map(|index| TxPosition { block, index }));
                    continue;
                }
            };
            match tx {
                TxRef::Position(position) if self.archive.holds(position)? => found.push(position),
                TxRef::Position(_) => return Err(ReplayError::UnknownTransaction(tx)),
                TxRef::Hash(hash) => {
                    unfound.insert(hash);
                    for number in self.archive.blocks_near_hash(hash) {
                        candidates.insert(number?);
                    }
                }
            }
        }
        for block in candidates {
            check_cancel(cancel)?;
            for (index, substate) in (0..).zip(self.archive.block(block)?.transactions) {
                if unfound.remove(&substate.hash) {
                    found.push(TxPosition { block, index });
                }
            }
        }
        unfound
            .first()
            .map_or(Ok(found), |hash| Err(ReplayError::UnknownTransaction(TxRef::Hash(*hash))))
    }
}

pub(crate) fn check_cancel(cancel: &AtomicBool) -> Result<(), ReplayError> {
    if cancel.load(Ordering::Relaxed) { Err(ReplayError::Interrupted) } else { Ok(()) }
}

fn by_block(positions: impl IntoIterator<Item = TxPosition>) -> BTreeMap<u64, BTreeSet<u32>> {
    let mut blocks = BTreeMap::<_, BTreeSet<_>>::new();
    for TxPosition { block, index } in positions {
        blocks.entry(block).or_default().insert(index);
    }
    blocks
}

/// The union of the contracts' index entries, ascending.
fn blocks_near_contracts<'a>(
    archive: &'a Archive,
    contracts: &'a [Address],
    first: u64,
) -> impl Iterator<Item = Result<u64, ArchiveError>> + 'a {
    (contracts.iter().map(move |address| archive.blocks_near_contract(*address, first)))
        .kmerge_by(|a, b| a.as_ref().ok() < b.as_ref().ok())
        .dedup_by(|a, b| matches!((a, b), (Ok(a), Ok(b)) if a == b))
}
