//! Copying and deleting blocks.

use crate::{
    Archive, ArchiveError, BlockSummary, Writer,
    store::{Batch, Table},
};
use alloy_primitives::B256;
use serde::Serialize;
use std::ops::ControlFlow;
use strum::VariantArray;
use substate_model::BlockRanges;

const BYTES_PER_WRITE: usize = 4 << 20;

/// What a copy or a deletion has done.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Moved {
    /// Blocks copied or deleted.
    pub blocks: u64,
    /// Their transactions.
    pub transactions: u64,
    /// Blocks that were there already, and at least as well verified.
    pub skipped: u64,
    /// Whether it was stopped before its end.
    #[serde(skip)]
    pub is_interrupted: bool,
}

/// Of two records of a block, the one for which this is greater is kept.
fn trust(block: &BlockSummary) -> impl Ord {
    (block.own_verification(), block.verification, !block.hash.is_zero())
}

impl Writer {
    /// Copies those of `blocks` that `source` holds, as it was when it was opened.
    ///
    /// `go_on` is told of each block, and can stop the work.
    pub fn copy_blocks(
        &mut self,
        source: &Archive,
        blocks: &BlockRanges,
        mut go_on: impl FnMut(&Moved) -> ControlFlow<()>,
    ) -> Result<Moved, ArchiveError> {
        let mut moved = Moved::default();
        for number in blocks.intersection(&source.ranges()?).numbers() {
            let block = source.encoded_block(number)?;
            let record = block.record();
            let held = self.archive().summary(number)?;
            let mut write = self.begin()?;
            write.check_links(number, record.hash, record.parent_hash)?;
            let offered = source.held_summary(number)?;
            if held.is_some_and(|held| trust(&held) >= trust(&offered)) {
                moved.skipped += 1;
            } else {
                // Read here, so that damage is reported as damage, and not as missing code.
                for hash in record.code_hashes() {
                    let mut failure = None;
                    let stored = write.put_code(hash, || {
                        source.code(hash).map_err(|error| failure = Some(error)).ok()
                    });
                    failure.map_or(stored, Err)?;
                }
                write.put_block(&block, |_| None)?;
                if offered.is_pulled {
                    write.mark_pulled(number)?;
                }
                moved.blocks += 1;
                moved.transactions += record.transactions.len() as u64;
            }
            if let Some(header) = source.header(number)?
                && held.is_none_or(|held| !held.has_header)
                && write.summary(number)?.is_some_and(|held| held.hash == record.hash)
            {
                write.put_header(&header)?;
            }
            write.commit()?;
            moved.is_interrupted = go_on(&moved).is_break();
            if moved.is_interrupted {
                break;
            }
        }
        self.flush().map(|()| moved)
    }

    /// Fills a new archive with every row of `source` as it is stored, so that it is as small.
    pub fn copy_whole(
        mut self,
        source: &Archive,
        mut go_on: impl FnMut(&Moved) -> ControlFlow<()>,
    ) -> Result<Moved, ArchiveError> {
        let mut moved = Moved::default();
        for &table in Table::VARIANTS {
            self.copy_table(source, table, |rows| {
                moved.blocks += if table == Table::Blocks { rows } else { 0 };
                moved.is_interrupted = go_on(&moved).is_break();
                !moved.is_interrupted
            })?;
            if moved.is_interrupted {
                return Ok(moved);
            }
        }
        if moved.blocks < source.ranges()?.count() {
            // This names the first block that is missing.
            source.ranges()?.numbers().try_for_each(|number| source.block(number).map(drop))?;
        }
        moved.transactions = source.totals()?.iter().map(|sums| sums.transactions).sum();
        self.flush().map(|()| moved)
    }

    /// `goes_on` is told how many rows each write has had.
    fn copy_table(
        &mut self,
        source: &Archive,
        table: Table,
        mut goes_on: impl FnMut(u64) -> bool,
    ) -> Result<(), ArchiveError> {
        let mut rows = source.store.scan(table, Vec::new(), Vec::new()).peekable();
        while rows.peek().is_some() {
            let mut batch = Batch::default();
            let mut count = 0;
            let mut bytes = 0;
            while bytes < BYTES_PER_WRITE
                && let Some((key, value)) = rows.next().transpose()?
            {
                count += 1;
                bytes += key.len() + value.len();
                batch.put(table, key, &value);
            }
            self.archive().store.write(batch)?;
            if !goes_on(count) {
                break;
            }
        }
        Ok(())
    }

    /// Copies the world state of an import from genesis, which lets that import go on.
    pub(crate) fn copy_state(&mut self, source: &Archive) -> Result<(), ArchiveError> {
        // That state names code which no transaction has reached yet.
        for row in source.store.scan(Table::Code, Vec::new(), Vec::new()) {
            let Ok(hash) = B256::try_from(&row?.0[..]) else { continue };
            if !self.archive().code.contains(&self.archive().store, hash)? {
                let code = source.code(hash)?;
                let mut write = self.begin()?;
                write.put_code(hash, || Some(code))?;
                write.commit()?;
            }
        }
        self.copy_table(source, Table::State, |_| true)
    }

    /// It takes one write, since a part of the state would fail every later import.
    pub(crate) fn drop_state(&mut self) -> Result<(), ArchiveError> {
        let mut write = self.begin()?;
        write.clear_state();
        write.commit()
    }

    /// Deletes those of `blocks` that are held, and the world state that rests on them.
    pub fn delete_blocks(
        &mut self,
        blocks: &BlockRanges,
        mut go_on: impl FnMut(&Moved) -> ControlFlow<()>,
    ) -> Result<Moved, ArchiveError> {
        let archive = self.archive().clone();
        let mut moved = Moved::default();
        let doomed = blocks.intersection(&archive.ranges()?);
        if !doomed.is_empty() && archive.has_state()? {
            self.drop_state()?;
        }
        let mut numbers = doomed.numbers().peekable();
        while numbers.peek().is_some() && !moved.is_interrupted {
            let mut write = self.begin()?;
            // Each write that removes blocks leaves a row behind, so they go in batches.
            for number in numbers.by_ref().take(256) {
                moved.transactions += archive.held_summary(number)?.transactions;
                moved.blocks += 1;
                write.remove_block(number)?;
            }
            write.commit()?;
            moved.is_interrupted = go_on(&moved).is_break();
        }
        self.flush().map(|()| moved)
    }
}
