//! State that a transaction did not read, taken from elsewhere in the archive where it is certain.
//!
//! A value is certain if an unbroken run of recorded steps links the transaction to one that read
//! or wrote it. A gap ends the search, and so does an unknown step that could have changed it.

use alloy_primitives::{Address, B256, U256};
use itertools::{Either, Itertools};
use quick_cache::{Weighter, sync::Cache};
use std::sync::Arc;
use strum::VariantArray;
use substate_archive::{Archive, ArchiveError};
use substate_evm::State;
use substate_model::{
    Account, AccountRead, AccountWrite, BlockRange, BlockRanges, BlockRecord, Input, SystemKind,
    TxPosition,
};

/// The most blocks that one search reads in each direction, unless it says otherwise.
const SEARCHED_BLOCKS: usize = 128;
/// About 200 MB of decoded blocks.
const CACHED_ACCOUNT_READS: u64 = 500_000;

/// The blocks of an archive, searched for single values.
#[derive(Debug)]
pub struct History {
    archive: Archive,
    held: BlockRanges,
    blocks: Cache<u64, Arc<BlockRecord>, ByReads>,
}

#[derive(Clone, Debug)]
struct ByReads;

impl Weighter<u64, Arc<BlockRecord>> for ByReads {
    fn weight(&self, _: &u64, block: &Arc<BlockRecord>) -> u64 {
        block.transitions().map(|(input, _)| input.accounts.len() as u64).sum::<u64>() + 1
    }
}

/// Somewhere to ask for the state before a block, such as a node.
pub trait ParentStates: Sync {
    /// The state that `block` started from.
    fn before(&self, block: &BlockRecord) -> Box<dyn State + '_>;
}

/// What a search has come to.
#[derive(Clone, Copy, Debug)]
pub enum Found<T> {
    /// This is the value.
    Certain(T),
    /// The archive does not have it, and nothing earlier in the block has changed it.
    AsBeforeTheBlock,
    /// Nobody can say.
    Unknown,
}

impl<T> Found<T> {
    /// The same, with a certain value changed.
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Found<U> {
        match self {
            Self::Certain(value) => Found::Certain(change(value)),
            Self::AsBeforeTheBlock => Found::AsBeforeTheBlock,
            Self::Unknown => Found::Unknown,
        }
    }
}

/// The value before and after a step that bears on it, where the step's record tells.
type Sides<T> = [Option<T>; 2];

type Step<'a> = Result<(&'a Input, &'a [AccountWrite]), SystemKind>;

impl History {
    /// It takes nothing from outside the `held` blocks.
    pub fn new(archive: Archive, held: BlockRanges) -> Self {
        Self { archive, held, blocks: Cache::with_weighter(1024, CACHED_ACCOUNT_READS, ByReads) }
    }

    /// The archive that it searches.
    pub const fn archive(&self) -> &Archive {
        &self.archive
    }

    /// The blocks that it may use.
    pub const fn held(&self) -> &BlockRanges {
        &self.held
    }

    /// One of them, through its cache.
    pub fn block(&self, number: u64) -> Result<Arc<BlockRecord>, ArchiveError> {
        self.blocks.get_or_insert_with(&number, || self.archive.block(number).map(Arc::new))
    }

    /// The position that follows the last transaction to reach a contract.
    pub fn after_last_reaching(
        &self,
        contract: Address,
    ) -> Result<Option<TxPosition>, ArchiveError> {
        let end = self.held.last().map_or(0, |last| last.saturating_add(1));
        for number in
            self.earlier(0, end, Some(contract)).filter_ok(|number| self.held.contains(*number))
        {
            let block = self.block(number?)?;
            let last = block
                .transactions
                .iter()
                .rposition(|tx| tx.contracts().any(|(address, _)| address == contract));
            if let Some(index) = last {
                return Ok(Some(TxPosition { block: block.env.number, index: index as u32 + 1 }));
            }
        }
        Ok(None)
    }

    /// A block's hash, where it or its child is held.
    pub fn block_hash(&self, number: u64) -> Result<Option<B256>, ArchiveError> {
        Ok(match [number, number + 1].map(|number| self.held.contains(number)) {
            [true, _] => Some(self.archive.held_summary(number)?.hash),
            [_, true] => Some(self.block(number + 1)?.parent_hash),
            _ => None,
        }
        .filter(|hash| !hash.is_zero()))
    }

    /// An account just before a transaction, and whether it is vacant with storage.
    pub fn account(
        &self,
        at: TxPosition,
        address: Address,
    ) -> Result<Found<(Option<Account>, bool)>, ArchiveError> {
        self.search(at, None, SEARCHED_BLOCKS, |step| match step {
            Err(kind) => {
                kind.contract().is_none_or(|called| called == address).then_some([None; 2])
            }
            Ok((input, writes)) => {
                let (read, write) = touch(input, writes, address)?;
                // Init code that leaves nothing before Spurious Dragon can make such an account.
                let after = write.map_or((read.account, read.has_storage), |write| {
                    let has_storage = read.has_storage || !write.storage.is_empty();
                    (
                        write.account,
                        has_storage && write.account.is_some_and(|account| account.is_vacant()),
                    )
                });
                Some([Some((read.account, read.has_storage)), Some(after)])
            }
        })
    }

    /// A slot just before a transaction. The index can lead the search if the account `has_code`.
    pub fn slot(
        &self,
        at: TxPosition,
        address: Address,
        key: U256,
        has_code: bool,
    ) -> Result<Found<U256>, ArchiveError> {
        self.slot_within(SEARCHED_BLOCKS, at, (address, key), has_code)
    }

    /// The same, reading up to `reach` blocks each way.
    pub fn slot_within(
        &self,
        reach: usize,
        at: TxPosition,
        (address, key): (Address, U256),
        has_code: bool,
    ) -> Result<Found<U256>, ArchiveError> {
        let is_indexed =
            has_code && SystemKind::VARIANTS.iter().all(|kind| kind.contract() != Some(address));
        self.search(at, is_indexed.then_some(address), reach, |step| match step {
            Err(kind) => (kind.contract() == Some(address)).then_some([None; 2]),
            Ok((input, writes)) => {
                let (read, write) = touch(input, writes, address)?;
                let is_bare =
                    read.account.is_some_and(|account| account.is_vacant()) && !read.has_storage;
                let before = read.slot(key).or(is_bare.then_some(U256::ZERO));
                let written = write.and_then(|write| {
                    if write.account.is_some() { write.slot(key) } else { Some(U256::ZERO) }
                });
                written.or(before).map(|after| [before, Some(after)])
            }
        })
    }

    fn search<T: Copy>(
        &self,
        at: TxPosition,
        contract: Option<Address>,
        reach: usize,
        sides: impl Fn(Step<'_>) -> Option<Sides<T>>,
    ) -> Result<Found<T>, ArchiveError> {
        let own = self.block(at.block)?;
        let early = own.system.iter().filter(|step| step.kind.precedes_transactions()).count();
        let steps = own.steps().collect_vec();
        let (past, future) = steps.split_at(early + at.index as usize);
        let range = self.held.as_slice().iter().find(|range| range.numbers().contains(&at.block));
        let range = range.copied().unwrap_or(BlockRange::single(at.block));

        let in_block = past.iter().rev().copied().find_map(&sides);
        let mut earlier = in_block;
        for number in self.earlier(range.first, at.block, contract).take(reach) {
            if earlier.is_some() {
                break;
            }
            let block = self.block(number?)?;
            earlier = if block.is_from_peer() {
                Some([None; 2])
            } else {
                block.steps().rev().find_map(&sides)
            };
        }
        if let Some([_, Some(value)]) = earlier {
            return Ok(Found::Certain(value));
        }

        let mut later = future.iter().copied().find_map(&sides);
        for number in self.between(at.block + 1, range.last, contract).take(reach) {
            if later.is_some() {
                break;
            }
            let block = self.block(number?)?;
            later = if own.is_from_peer() || block.is_from_peer() {
                Some([None; 2])
            } else {
                block.steps().find_map(&sides)
            };
        }
        Ok(match later {
            Some([Some(value), _]) => Found::Certain(value),
            _ if in_block.is_none() => Found::AsBeforeTheBlock,
            _ => Found::Unknown,
        })
    }

    /// The blocks from `first` to `last` that may bear on the search, ascending.
    fn between(
        &self,
        first: u64,
        last: u64,
        contract: Option<Address>,
    ) -> impl Iterator<Item = Result<u64, ArchiveError>> {
        match contract {
            None => Either::Left((first..=last).map(Ok)),
            Some(contract) => Either::Right(
                self.archive
                    .blocks_near_contract(contract, first)
                    .take_while(move |number| !number.as_ref().is_ok_and(|number| *number > last)),
            ),
        }
    }

    /// Those from `first` to before `end`, descending. The index only runs forwards, so it is read
    /// in windows that double.
    fn earlier(
        &self,
        first: u64,
        end: u64,
        contract: Option<Address>,
    ) -> impl Iterator<Item = Result<u64, ArchiveError>> {
        let edges = std::iter::successors(Some((end, 16u64)), move |&(edge, length)| {
            (edge > first)
                .then(|| (edge.saturating_sub(length).max(first), length.saturating_mul(2)))
        });
        edges.tuple_windows().flat_map(move |((end, _), (start, _))| {
            self.between(start, end - 1, contract).collect_vec().into_iter().rev()
        })
    }
}

fn touch<'a>(
    input: &'a Input,
    writes: &'a [AccountWrite],
    address: Address,
) -> Option<(&'a AccountRead, Option<&'a AccountWrite>)> {
    Some((input.get(address)?, writes.iter().find(|write| write.address == address)))
}
