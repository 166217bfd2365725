//! Making an archive smaller, in steps that each leave it whole.
//!
//! Compacted code is built only on compacted code and is never packed again. So no step, however
//! often the work is interrupted, can close a cycle among bases or lengthen a chain without bound.

use crate::{
    Archive, ArchiveError, BlockSummary, Item,
    catalog::Catalog,
    code::{self, CodePacker, Draft},
    codec,
    contents::Contents,
    folder,
    store::{Batch, Span, Table},
};
use alloy_primitives::{B256, Bytes, map::B256Map};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use substate_database::Marker;
use substate_model::BlockRange;

/// A step takes blocks until it has this many, this many bytes of them, or this many contracts.
const BLOCKS_PER_STEP: usize = 1024;
const BYTES_PER_STEP: usize = 256 << 10;
const CONTRACTS_PER_STEP: usize = 32;

/// What a [`Compactor`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CompactReport {
    /// Blocks packed again.
    pub blocks: u64,
    /// Contracts packed again.
    pub contracts: u64,
    /// The size of the database when it began.
    pub bytes_before: u64,
    /// The archive's size at the end.
    pub bytes_after: u64,
}

/// Holds an archive's one writer, and packs what no earlier compaction has.
///
/// It works on the current rayon pool.
#[derive(Debug)]
pub struct Compactor {
    archive: Archive,
    path: PathBuf,
    catalog: Catalog,
    packer: CodePacker,
    dictionary: Option<Bytes>,
    /// The last comes first.
    blocks_left: Vec<BlockRange>,
    block_count: u64,
    /// The stretches of keys whose files are yet to be merged, once the blocks are done.
    spans_left: Option<Vec<Span>>,
    /// What it has done so far.
    pub report: CompactReport,
    /// Declared last, so that the database is closed before another writer may open it.
    _lock: Marker,
}

impl Compactor {
    /// Takes the writer of the archive in `path`, and trains its dictionary if that is due.
    pub fn open(path: &Path) -> Result<Self, ArchiveError> {
        folder::require_archive(path)?;
        let (store, lock) = folder::open_for_writing(path)?;
        let archive = Archive::in_folder(store, path);
        Contents::save(&archive, path)?;
        let bytes_before = archive.sizes().total;
        let catalog = Catalog::load(&archive.store)?;
        let pending = archive.ranges()?.without(&catalog.compacted);
        Ok(Self {
            path: path.to_owned(),
            catalog,
            packer: CodePacker::default(),
            dictionary: code::load_or_train(&archive.store, &archive.code)?,
            blocks_left: pending.as_slice().iter().rev().copied().collect(),
            block_count: pending.count(),
            spans_left: None,
            report: CompactReport { bytes_before, ..CompactReport::default() },
            archive,
            _lock: lock,
        })
    }

    /// How many blocks it packs in all.
    pub const fn block_count(&self) -> u64 {
        self.block_count
    }

    /// Does and commits a little of the work. `false` once there is none left.
    ///
    /// After an error, only a new `Compactor` can go on.
    pub fn step(&mut self) -> Result<bool, ArchiveError> {
        if !self.blocks_left.is_empty() {
            return self.pack_next_blocks().map(|()| true);
        }
        let Some(rocks) = self.archive.store.rocks() else { return Ok(false) };
        let spans = match &mut self.spans_left {
            Some(spans) => spans,
            unplanned => {
                let spans = rocks.flush().and_then(|()| rocks.spans());
                unplanned.insert(spans.map_err(ArchiveError::Write)?)
            }
        };
        if let Some(span) = spans.pop() {
            rocks.merge_files(&span).map_err(ArchiveError::Write)?;
            return Ok(true);
        }
        // Merging reports no failure by itself, but one makes the next write fail.
        self.archive.store.write(Batch::default())?;
        folder::remove_option_files(&self.path)?;
        self.report.bytes_after = self.archive.sizes().total;
        Ok(false)
    }

    fn pack_next_blocks(&mut self) -> Result<(), ArchiveError> {
        let mut blocks = Vec::new();
        let mut drafts = B256Map::default();
        let mut bytes = 0;
        while blocks.len() < BLOCKS_PER_STEP
            && bytes < BYTES_PER_STEP
            && drafts.len() < CONTRACTS_PER_STEP
            && let Some(BlockRange { first, last }) = self.blocks_left.pop()
        {
            self.blocks_left.extend((first < last).then(|| BlockRange { first: first + 1, last }));
            let (record, length) = self.archive.sized_block(first)?;
            for hash in record.code_hashes() {
                self.draft_code(hash, &mut drafts)?;
            }
            blocks.push(self.archive.held_summary(first)?);
            bytes += length;
        }

        let Archive { store, code, .. } = &self.archive;
        let pack_block = |block: &BlockSummary| {
            (store.get(Table::Blocks, &block.number.to_be_bytes(), codec::tighten)?)
                .ok_or(ArchiveError::Missing(Item::Block(block.number)))
        };
        let drafts = Vec::from_iter(drafts);
        let dictionary = self.dictionary.as_ref();
        let (block_rows, code_rows): (Result<Vec<_>, _>, Vec<_>) = rayon::join(
            || blocks.par_iter().map(pack_block).collect(),
            || drafts.par_iter().map(|(_, draft)| draft.compacted_row(dictionary)).collect(),
        );

        let mut batch = Batch::default();
        for ((hash, _), row) in drafts.iter().zip(code_rows) {
            batch.put(Table::Code, hash.to_vec(), &row);
        }
        let mut resized = Vec::new();
        for (block, row) in blocks.iter().zip(block_rows?) {
            if (row.len() as u64) < block.bytes {
                batch.put(Table::Blocks, block.number.to_be_bytes(), &row);
            }
            resized.push((*block, block.bytes.min(row.len() as u64)));
        }
        self.catalog.mark_compacted(&resized, &mut batch);
        store.write(batch)?;

        self.report.blocks += blocks.len() as u64;
        self.report.contracts += drafts.len() as u64;
        code.remember(drafts.into_iter().map(|(hash, draft)| (hash, draft.unpacked)));
        Ok(())
    }

    fn draft_code(&mut self, hash: B256, drafts: &mut B256Map<Draft>) -> Result<(), ArchiveError> {
        let Archive { store, code: reader, .. } = &self.archive;
        if drafts.contains_key(&hash) || reader.is_compacted(store, hash)? {
            return Ok(());
        }
        let draft = self.packer.draft(hash, &self.archive.code(hash)?, |base| {
            let drafted = drafts.get(&base).map(|draft| draft.unpacked.clone());
            drafted.or_else(|| reader.read(store, base).ok())
        });
        drafts.insert(hash, draft);
        Ok(())
    }
}
