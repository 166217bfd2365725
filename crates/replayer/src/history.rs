//! The blocks of an archive as a source of state, and the node behind them.

use crate::{CodeCache, Replayer, StateIndex};
use alloy_primitives::{Address, B256};
use itertools::{Either, Itertools};
use quick_cache::{Weighter, sync::Cache};
use std::{fmt::Debug, sync::Arc};
use substate_archive::{Archive, ArchiveError};
use substate_evm::State;
use substate_model::{BlockRange, BlockRanges, BlockRecord, Fork, TxPosition};

/// About 200 MB of decoded blocks.
const CACHED_ACCOUNT_READS: u64 = 500_000;

/// The blocks of an archive, and maybe a node: all that a [`StateAt`](crate::StateAt) draws on.
#[expect(missing_debug_implementations, reason = "it may hold a node")]
pub struct History {
    archive: Archive,
    code: Arc<CodeCache>,
    held: BlockRanges,
    blocks: Cache<u64, Arc<BlockRecord>, ByReads>,
    /// Where to ask for what the archive does not settle.
    pub node: Option<Box<dyn ArchiveNode>>,
    /// Lets a search go further, and makes all but the first ones quick.
    pub index: Option<Arc<StateIndex>>,
    /// Present where the archive has only some of the held blocks.
    pub supplier: Option<Arc<dyn Supplier>>,
}

/// Brings blocks into an archive as a search comes to them.
pub trait Supplier: Debug + Send + Sync {
    /// Cuts `blocks` into the parts that are fetched together, ascending.
    fn parts(&self, blocks: BlockRange) -> Vec<BlockRange>;

    /// Has the archive hold a part, unless none of its blocks can reach `contract`.
    fn supply(&self, part: BlockRange, contract: Option<Address>) -> Result<(), ArchiveError>;
}

/// Somewhere to ask for the state between any two blocks.
pub trait ArchiveNode: Send + Sync {
    /// The state that a block left.
    fn state_after(&self, block: EndOfBlock) -> Box<dyn State + '_>;
}

/// The moment between a block and its child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EndOfBlock {
    /// The block's number.
    pub number: u64,
    /// The block's hash; zero if only another tool's record tells of it.
    pub hash: B256,
    /// The rules on either side of the moment.
    pub fork: Fork,
}

impl EndOfBlock {
    /// The end of the parent of `block`, unless that is a chain's first.
    pub fn before(block: &BlockRecord) -> Option<Self> {
        let number = block.env.number.checked_sub(1)?;
        Some(Self { number, hash: block.parent_hash, fork: block.env.fork })
    }
}

#[derive(Clone, Debug)]
struct ByReads;

impl Weighter<u64, Arc<BlockRecord>> for ByReads {
    fn weight(&self, _: &u64, block: &Arc<BlockRecord>) -> u64 {
        block.transitions().map(|(input, _)| input.accounts.len() as u64).sum::<u64>() + 1
    }
}

impl History {
    /// It takes nothing from outside the `held` blocks.
    pub fn new(replayer: &Replayer, held: BlockRanges) -> Self {
        Self {
            archive: replayer.archive().clone(),
            code: replayer.shared_code(),
            held,
            blocks: Cache::with_weighter(1024, CACHED_ACCOUNT_READS, ByReads),
            node: None,
            index: None,
            supplier: None,
        }
    }

    /// The archive that it searches.
    pub const fn archive(&self) -> &Archive {
        &self.archive
    }

    /// The archive's code.
    pub fn code(&self) -> &CodeCache {
        &self.code
    }

    /// The blocks that it may use.
    pub const fn held(&self) -> &BlockRanges {
        &self.held
    }

    /// One of the held blocks, through a cache.
    pub fn block(&self, number: u64) -> Result<Arc<BlockRecord>, ArchiveError> {
        self.blocks.get_or_insert_with(&number, || {
            self.supply(BlockRange::single(number), None)?;
            self.archive.block(number).map(Arc::new)
        })
    }

    fn supply(&self, part: BlockRange, contract: Option<Address>) -> Result<(), ArchiveError> {
        self.supplier.as_ref().map_or(Ok(()), |supplier| supplier.supply(part, contract))
    }

    /// The held blocks up to `last` that may reach a contract, descending.
    pub fn blocks_down_from(
        &self,
        last: u64,
        contract: Address,
    ) -> impl Iterator<Item = Result<u64, ArchiveError>> {
        self.descending(0, last.saturating_add(1), Some(contract))
            .filter_ok(|number| self.held.contains(*number))
    }

    /// The held blocks from `first` on that may reach a contract, ascending.
    pub fn blocks_up_from(
        &self,
        first: u64,
        contract: Address,
    ) -> impl Iterator<Item = Result<u64, ArchiveError>> {
        self.ascending(first, self.held.last().unwrap_or(0), Some(contract))
            .filter_ok(|number| self.held.contains(*number))
    }

    /// The position that follows the last transaction to reach a contract.
    pub fn after_last_reaching(
        &self,
        contract: Address,
    ) -> Result<Option<TxPosition>, ArchiveError> {
        for number in self.blocks_down_from(self.held.last().unwrap_or(0), contract) {
            let block = self.block(number?)?;
            if let Some(index) = block.transactions.iter().rposition(|tx| tx.reaches(&[contract])) {
                return Ok(Some(TxPosition { block: block.env.number, index: index as u32 + 1 }));
            }
        }
        Ok(None)
    }

    /// A block's hash, where it or its child is held.
    pub fn block_hash(&self, number: u64) -> Result<Option<B256>, ArchiveError> {
        let hash = if self.held.contains(number) {
            self.supply(BlockRange::single(number), None)?;
            self.archive.held_summary(number)?.hash
        } else if self.held.contains(number + 1) {
            self.block(number + 1)?.parent_hash
        } else {
            return Ok(None);
        };
        // Other tools keep no hashes.
        Ok((!hash.is_zero()).then_some(hash))
    }

    /// The blocks from `first` to `last` that may bear on a search.
    pub(crate) fn ascending(
        &self,
        first: u64,
        last: u64,
        contract: Option<Address>,
    ) -> impl Iterator<Item = Result<u64, ArchiveError>> {
        let Some(contract) = contract else { return Either::Left((first..=last).map(Ok)) };
        let blocks = BlockRange { first, last };
        let parts = match &self.supplier {
            Some(supplier) => supplier.parts(blocks),
            None => vec![blocks],
        };
        Either::Right(parts.into_iter().flat_map(move |part| {
            let failure = self.supply(part, Some(contract)).err();
            let near = self.archive.blocks_near_contract(contract, part.first);
            let near = near
                .take_while(move |number| !number.as_ref().is_ok_and(|number| *number > part.last));
            failure.map(Err).into_iter().chain(near)
        }))
    }

    /// The same from before `end` down to `first`. The index only runs forwards, so it is read in
    /// windows that double.
    pub(crate) fn descending(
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
            self.ascending(start, end - 1, contract).collect_vec().into_iter().rev()
        })
    }
}
