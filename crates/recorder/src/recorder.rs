//! The last step for every source: encode, replay from the encoded bytes, commit.

use crate::{
    BlockFault, Means, RecordError,
    block::{Executed, Prepared, block_env},
};
use alloy_consensus::Header;
use alloy_primitives::{B256, Bytes, map::B256Map};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};
use substate_archive::{Archive, ArchiveError, EncodedBlock, Write, Writer};
use substate_evm::{Code, Executor, State};
use substate_model::{
    BlockEnv, BlockRange, BlockRanges, BlockRecord, Chain, HeaderRecord, Verification, Waivers,
    hashes_agree, schema,
};
use substate_replayer::{Subject, check};

/// Records blocks from any source into one archive.
#[expect(missing_debug_implementations, reason = "it holds a callback")]
pub struct Recorder<'a> {
    pub(crate) writer: &'a mut Writer,
    pub(crate) workers: NonZeroUsize,
    pub(crate) cancel: &'a AtomicBool,
    observe: &'a mut dyn FnMut(&RecordSummary),
    skipped: Vec<BlockRange>,
    /// What it has done so far. This stays true if a source ends in an error.
    pub summary: RecordSummary,
}

/// What a [`Recorder`] has done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RecordSummary {
    /// Blocks recorded. The genesis block of an import is stored too, and not counted.
    pub blocks: u64,
    /// The transactions in the recorded blocks.
    pub transactions: u64,
    /// The gas that those used.
    pub gas: u64,
    /// Blocks that the archive already had.
    pub skipped: u64,
    /// Blocks that were held without their header, and now have it.
    #[serde(default)]
    pub headers_added: u64,
    /// Blocks taken out because the chain reorganised.
    pub replaced: u64,
    /// The hash of the highest block recorded or skipped.
    #[schemars(with = "Option<schema::HashText>")]
    pub head: Option<B256>,
    /// The number of the head block.
    pub head_number: Option<u64>,
    /// The height of the node, where the source is one.
    pub tip: Option<u64>,
    /// The blocks recorded, by how much was proved about them.
    pub verification: BTreeMap<Verification, u64>,
    /// The blocks recorded from a node, by how it supplied their state.
    pub means: BTreeMap<Means, u64>,
    /// Changes outside transactions that the source could not vouch for, and that are not recorded.
    pub unknown_system_steps: u64,
    /// The part of the time that went into state roots.
    pub state_root_seconds: f64,
    /// How the blocks were chosen, if that was by the logs of an address.
    #[serde(default)]
    pub log_search: Option<LogSearch>,
    /// How far along the source it is, from 0 to 1, where that can be told.
    #[serde(skip)]
    pub fraction: Option<f64>,
    /// How the node is doing, where the source is one.
    #[serde(skip)]
    pub node: NodeStatus,
}

/// What an operator watches of a node while it is recorded from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeStatus {
    /// Whether the recording waits for its new blocks.
    pub is_followed: bool,
    /// The calls that it has answered.
    pub calls: u64,
    /// How often it was asked again.
    pub retries: u64,
    /// When it begins a fork that the chain's rules here lack.
    pub unknown_fork_at: Option<u64>,
}

/// A search of a node's logs for the blocks to record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogSearch {
    /// The blocks that were searched.
    pub blocks_searched: u64,
    /// The blocks that have a log of the address.
    pub blocks_found: u64,
    /// Which calls such a search cannot find.
    pub note: String,
}

impl RecordSummary {
    fn add(&mut self, record: &BlockRecord) {
        self.blocks += 1;
        self.transactions += record.transactions.len() as u64;
        self.gas = self.gas.saturating_add(record.gas_used());
        *self.verification.entry(record.verification).or_default() += 1;
        self.unknown_system_steps +=
            record.system.iter().filter(|s| s.effect.is_none()).count() as u64;
    }
}

/// A block whose every transaction has replayed from the bytes that will be stored.
pub(crate) struct Checked {
    encoded: EncodedBlock,
    header: Option<HeaderRecord>,
    code: B256Map<Code>,
    state_root_time: Duration,
}

impl Checked {
    pub(crate) fn new(block: &Prepared, executed: Executed) -> Result<Self, RecordError> {
        let mut header = block.header_record();
        // They are stored after the ommers, without which no world has a root at the block's end.
        if header.ommers.is_some() {
            header.state_roots = executed.receipt_state_roots;
        }
        Self::of(&executed.record, Some(header), executed.code, executed.state_root_time)
    }

    fn of(
        record: &BlockRecord,
        header: Option<HeaderRecord>,
        code: B256Map<Code>,
        state_root_time: Duration,
    ) -> Result<Self, RecordError> {
        let encoded = EncodedBlock::new(record)?;
        let decoded = encoded.record();
        Executor::with_local(|executor| {
            (0..decoded.transactions.len() as u32).try_for_each(|index| {
                let differences = check(Subject::of(decoded, index, &code), executor)?;
                let first = differences.into_iter().next();
                first.map_or(Ok(()), |found| {
                    Err(BlockFault::Replay { index, difference: found.into() })
                })
            })
        })
        .map_err(BlockFault::in_block(decoded.env.number))?;
        Ok(Self { encoded, header, code, state_root_time })
    }

    /// The record of a chain's first block, which executes nothing.
    pub(crate) fn genesis(chain: &Chain, header: &Header) -> Result<Self, RecordError> {
        let env = block_env(&chain.rules, header);
        let waivers = Waivers { pure_ecrecover: env.waivers.pure_ecrecover, ..Waivers::default() };
        let record = BlockRecord {
            env: BlockEnv { waivers, ..env },
            hash: chain.genesis_hash,
            parent_hash: header.parent_hash,
            verification: Verification::StateRoot,
            ..BlockRecord::default()
        };
        Self::of(
            &record,
            Some(HeaderRecord::of_empty_block(header.clone())),
            B256Map::default(),
            Duration::ZERO,
        )
    }

    pub(crate) const fn record(&self) -> &BlockRecord {
        self.encoded.record()
    }

    pub(crate) fn put(&self, write: &mut Write<'_>) -> Result<(), RecordError> {
        let code = |hash| self.code.get(&hash).map(|code| Bytes::copy_from_slice(code.bytes()));
        write.put_block(&self.encoded, code)?;
        Ok(self.header.as_ref().map_or(Ok(()), |header| write.put_header(header))?)
    }
}

impl<'a> Recorder<'a> {
    /// `observe` is called after every block. Setting `cancel` stops it between two blocks.
    pub fn new(
        writer: &'a mut Writer,
        workers: NonZeroUsize,
        cancel: &'a AtomicBool,
        observe: &'a mut dyn FnMut(&RecordSummary),
    ) -> Self {
        Self {
            writer,
            workers,
            cancel,
            observe,
            skipped: Vec::new(),
            summary: RecordSummary::default(),
        }
    }

    /// Counts the skipped blocks that are not among those `held_before` as recorded. Work that
    /// took several attempts then reports what a single one would have.
    pub fn count_earlier_attempts(&mut self, held_before: &BlockRanges) -> Result<(), RecordError> {
        let archive = self.writer.archive();
        let skipped =
            BlockRanges::from_iter(self.skipped.drain(..)).intersection(&archive.ranges()?);
        for number in skipped.without(held_before).numbers() {
            self.check_cancel()?;
            self.summary.add(&archive.block(number)?);
            self.summary.skipped = self.summary.skipped.saturating_sub(1);
        }
        Ok(())
    }

    pub(crate) fn check_cancel(&self) -> Result<(), RecordError> {
        if self.cancel.load(Ordering::Relaxed) { Err(RecordError::Interrupted) } else { Ok(()) }
    }

    pub(crate) fn store(&mut self, block: &Checked) -> Result<(), RecordError> {
        let mut write = self.writer.begin()?;
        block.put(&mut write)?;
        write.commit()?;
        self.count(block);
        Ok(())
    }

    /// Gives a block that is held its header, if it lacks it. That takes no execution, since the
    /// block's hash vouches for the header.
    pub(crate) fn add_header(&mut self, header: &HeaderRecord) -> Result<(), RecordError> {
        if lacks_header(self.writer.archive(), header.header.number)? {
            let mut write = self.writer.begin()?;
            write.put_header(header)?;
            write.commit()?;
            self.summary.headers_added += 1;
        }
        Ok(())
    }

    /// Counts a block that has been committed.
    pub(crate) fn count(&mut self, block: &Checked) {
        let record = block.record();
        self.summary.add(record);
        self.summary.state_root_seconds += block.state_root_time.as_secs_f64();
        self.reach(record.env.number, record.hash);
    }

    /// Refuses a source whose block is not the one that the archive holds at that height.
    pub(crate) fn require_held(&self, number: u64, offered: B256) -> Result<(), ArchiveError> {
        let stored = self.writer.archive().held_summary(number)?.hash;
        let conflict =
            ArchiveError::Conflict { number, height: number, field: "hash", stored, offered };
        if hashes_agree(stored, offered) { Ok(()) } else { Err(conflict) }
    }

    /// Counts a block that the archive already has.
    pub(crate) fn skip(&mut self, number: u64, hash: B256) {
        self.skip_range(BlockRange::single(number));
        self.reach(number, hash);
    }

    pub(crate) fn skip_range(&mut self, blocks: BlockRange) {
        self.summary.skipped += blocks.last - blocks.first + 1;
        match self.skipped.last_mut().filter(|range| range.last + 1 == blocks.first) {
            Some(range) => range.last = blocks.last,
            None => self.skipped.push(blocks),
        }
    }

    pub(crate) fn reach(&mut self, number: u64, hash: B256) {
        if self.summary.head_number.is_none_or(|head| number >= head) {
            (self.summary.head_number, self.summary.head) = (Some(number), Some(hash));
        }
        self.report();
    }

    pub(crate) fn report(&mut self) {
        (self.observe)(&self.summary);
    }
}

/// Whether a block is held, and can be given the header that it lacks.
pub(crate) fn lacks_header(archive: &Archive, number: u64) -> Result<bool, ArchiveError> {
    Ok(archive.summary(number)?.is_some_and(|held| held.awaits_header()))
}

/// Stores a block that the caller executed and captured, once it replays from its encoded bytes.
///
/// `state` supplies the code that the record names.
pub fn record_own_block(
    writer: &mut Writer,
    record: &BlockRecord,
    state: &mut dyn State,
) -> Result<(), RecordError> {
    let code = record.code_hashes().map(|hash| Ok((hash, state.code(hash)?)));
    let code =
        code.collect::<Result<_, BlockFault>>().map_err(BlockFault::in_block(record.env.number))?;
    let mut write = writer.begin()?;
    Checked::of(record, None, code, Duration::ZERO)?.put(&mut write)?;
    Ok(write.commit()?)
}
