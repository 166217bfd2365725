//! Searching the archive for a value that a transaction did not read.
//!
//! A value is certain if an unbroken run of recorded steps links the transaction to one that read
//! or wrote it. A gap ends the search, and so does an unknown step that could have changed it.

use crate::{CodeCache, Replayer};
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
}

/// Somewhere to ask for the state before any block.
pub trait ArchiveNode: Send + Sync {
    /// The state that `block` started from.
    fn state_before(&self, block: &BlockRecord) -> Box<dyn State + '_>;
}

#[derive(Clone, Debug)]
struct ByReads;

impl Weighter<u64, Arc<BlockRecord>> for ByReads {
    fn weight(&self, _: &u64, block: &Arc<BlockRecord>) -> u64 {
        block.transitions().map(|(input, _)| input.accounts.len() as u64).sum::<u64>() + 1
    }
}

/// An account with the one fact about its storage that can matter to a creation (EIP-7610).
#[derive(Clone, Copy, Debug)]
pub(crate) struct AccountState {
    pub(crate) account: Option<Account>,
    /// Whether it is [vacant](Account::is_vacant), and has storage all the same.
    pub(crate) has_storage: bool,
}

impl AccountState {
    pub(crate) const fn as_read(read: &AccountRead) -> Self {
        Self { account: read.account, has_storage: read.has_storage }
    }

    /// Whether every slot of it is zero.
    pub(crate) fn is_without_storage(&self) -> bool {
        self.account.is_none_or(|account| account.is_vacant() && !self.has_storage)
    }
}

/// What a search has come to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Found<T> {
    Certain(T),
    /// The archive does not have it, and nothing earlier in the block has changed it.
    AsBeforeTheBlock,
    Unknown,
}

/// Where a search starts, and how far it goes.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub(crate) block: &'a BlockRecord,
    /// It is for the value just before this transaction, which may be past the block's end.
    pub(crate) index: u32,
    /// The most blocks that it reads in each direction.
    pub(crate) reach: usize,
}

/// What a step that bears on a value says of it. `None` is a side that its record does not tell.
#[derive(Clone, Copy)]
struct Evidence<T> {
    before: Option<T>,
    after: Option<T>,
}

impl<T> Evidence<T> {
    /// The step may have changed the value, so nothing beyond it counts.
    const OPAQUE: Self = Self { before: None, after: None };
}

/// A transaction or a system step, or only the kind of one that the source could not vouch for.
type Step<'a> = Result<(&'a Input, &'a [AccountWrite]), SystemKind>;

/// What one step read and wrote at one address.
struct Touch<'a> {
    /// `None` where the recording only assumed that there is no account.
    read: Option<&'a AccountRead>,
    write: Option<&'a AccountWrite>,
}

impl<'a> Touch<'a> {
    fn of(
        block: &BlockRecord,
        step: (&'a Input, &'a [AccountWrite]),
        address: Address,
    ) -> Option<Self> {
        let (input, writes) = step;
        input.get(address)?;
        let write = writes.iter().find(|write| write.address == address);
        Some(Self { read: proven_read(block, input, address), write })
    }
}

/// What a step of `block` found at an address, unless the recording only assumed that.
pub(crate) fn proven_read<'a>(
    block: &BlockRecord,
    input: &'a Input,
    address: Address,
) -> Option<&'a AccountRead> {
    let read = input.get(address)?;
    let is_assumed = read.account.is_none() && block.assumed_absent.contains(&address);
    (!is_assumed).then_some(read)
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
        self.blocks.get_or_insert_with(&number, || self.archive.block(number).map(Arc::new))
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
    pub(crate) fn block_hash(&self, number: u64) -> Result<Option<B256>, ArchiveError> {
        let hash = if self.held.contains(number) {
            self.archive.held_summary(number)?.hash
        } else if self.held.contains(number + 1) {
            self.block(number + 1)?.parent_hash
        } else {
            return Ok(None);
        };
        // Other tools keep no hashes.
        Ok((!hash.is_zero()).then_some(hash))
    }

    pub(crate) fn account(
        &self,
        search: Search<'_>,
        address: Address,
    ) -> Result<Found<AccountState>, ArchiveError> {
        self.search(search, None, |block, step| {
            let Touch { read, write } = match step {
                Ok(step) => Touch::of(block, step, address)?,
                Err(kind) if kind.contract().is_some_and(|called| called != address) => {
                    return None;
                }
                Err(_) => return Some(Evidence::OPAQUE),
            };
            let before = read.map(AccountState::as_read);
            let Some(write) = write else {
                return before.map(|_| Evidence { before, after: before });
            };
            // Init code that leaves nothing before Spurious Dragon can make such an account.
            let has_storage = write.account.is_some_and(|account| account.is_vacant())
                && (read.is_some_and(|read| read.has_storage) || !write.storage.is_empty());
            let after = Some(AccountState { account: write.account, has_storage });
            Some(Evidence { before, after })
        })
    }

    /// The index of contracts leads the search, unless the account is known to be `without_code`.
    pub(crate) fn slot(
        &self,
        search: Search<'_>,
        address: Address,
        key: U256,
        without_code: bool,
    ) -> Result<Found<U256>, ArchiveError> {
        let is_system = SystemKind::VARIANTS.iter().any(|kind| kind.contract() == Some(address));
        let is_indexed = !without_code && !is_system;
        self.search(search, is_indexed.then_some(address), |block, step| {
            let Touch { read, write } = match step {
                Ok(step) => Touch::of(block, step, address)?,
                Err(kind) => return (kind.contract() == Some(address)).then_some(Evidence::OPAQUE),
            };
            let before = match read {
                Some(read) if AccountState::as_read(read).is_without_storage() => Some(U256::ZERO),
                Some(read) => read.slot(key),
                None => None,
            };
            let written = match write {
                Some(write) if write.account.is_none() => Some(U256::ZERO),
                Some(write) => write.slot(key),
                None => None,
            };
            let after = written.or(before)?;
            Some(Evidence { before, after: Some(after) })
        })
    }

    fn search<T: Copy>(
        &self,
        Search { block: own, index, reach }: Search<'_>,
        contract: Option<Address>,
        examine: impl Fn(&BlockRecord, Step<'_>) -> Option<Evidence<T>>,
    ) -> Result<Found<T>, ArchiveError> {
        let number = own.env.number;
        let early = own.system.iter().filter(|step| step.kind.precedes_transactions()).count();
        let steps = own.steps().collect_vec();
        let (past, future) = steps.split_at(early + index as usize);
        let range = self.held.as_slice().iter().find(|range| range.numbers().contains(&number));
        let range = range.copied().unwrap_or(BlockRange::single(number));
        // A block from another tool has nothing of what happened outside its transactions.
        let is_opaque = |block: &BlockRecord| own.is_from_peer() || block.is_from_peer();

        let in_block = past.iter().rev().find_map(|step| examine(own, *step));
        let mut earlier = in_block;
        let mut numbers = self.descending(range.first, number, contract).take(reach);
        while earlier.is_none()
            && let Some(number) = numbers.next()
        {
            let block = self.block(number?)?;
            earlier = match is_opaque(&block) {
                true => Some(Evidence::OPAQUE),
                false => block.steps().rev().find_map(|step| examine(&block, step)),
            };
        }
        if let Some(value) = earlier.and_then(|evidence| evidence.after) {
            return Ok(Found::Certain(value));
        }

        let mut later = future.iter().find_map(|step| examine(own, *step));
        let mut numbers = self.ascending(number + 1, range.last, contract).take(reach);
        while later.is_none()
            && let Some(number) = numbers.next()
        {
            let block = self.block(number?)?;
            later = match is_opaque(&block) {
                true => Some(Evidence::OPAQUE),
                false => block.steps().find_map(|step| examine(&block, step)),
            };
        }
        Ok(match later.and_then(|evidence| evidence.before) {
            Some(value) => Found::Certain(value),
            None if in_block.is_none() => Found::AsBeforeTheBlock,
            None => Found::Unknown,
        })
    }

    /// The blocks from `first` to `last` that may bear on a search.
    fn ascending(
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

    /// The same from before `end` down to `first`. The index only runs forwards, so it is read in
    /// windows that double.
    fn descending(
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
