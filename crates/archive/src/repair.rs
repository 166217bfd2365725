//! Making a sound archive of all that is intact in a damaged one.

use crate::{
    Archive, ArchiveError, Verifier, Writer,
    contents::Contents,
    folder,
    store::{self, Store, Table},
};
use serde::Serialize;
use std::{
    collections::BTreeSet,
    ops::ControlFlow,
    path::{Path, PathBuf},
};
use substate_database::{Replacement, Salvage};
use substate_model::{BlockRange, BlockRanges};

/// What a repair has done.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RepairReport {
    /// Whether there was anything to repair.
    pub was_damaged: bool,
    /// The blocks that the archive holds now.
    pub blocks: u64,
    /// The blocks that it had, and that must be recorded again.
    pub lost_ranges: Vec<BlockRange>,
    /// How many of the blocks that were kept have lost their header.
    pub lost_headers: u64,
    /// Whether the world state of an import is gone, so that the next import starts at genesis.
    pub lost_world_state: bool,
    /// Where the damaged files have been put.
    pub damaged_files: Option<PathBuf>,
}

/// Checks the archive in `path`, and if it has a fault, rebuilds it from all that is intact.
///
/// `go_on` is told which share of the current pass is done, and can stop the work, which then
/// leaves the archive as it was.
pub fn repair(
    path: &Path,
    mut go_on: impl FnMut(f64) -> ControlFlow<()>,
) -> Result<RepairReport, ArchiveError> {
    let marker = folder::lock_for_repair(path)?;
    Replacement::resume(path).map_err(ArchiveError::of_opening(path))?;
    let mut advance = |share| go_on(share).continue_value().ok_or(ArchiveError::Interrupted);
    if let Some(blocks) = count_if_sound(path, &mut advance)? {
        return Ok(RepairReport { blocks, ..RepairReport::default() });
    }

    let mut salvage =
        Salvage::open(path, &store::schema(1)).map_err(ArchiveError::of_opening(path))?;
    let readings = salvage.readings.drain(..).map(|db| Archive::over(Store::salvaged(db)));
    let remains = Remains { readings: readings.collect(), contents: Contents::read(path) };
    let chain = remains.first(|reading| reading.chain().ok()?);
    let chain = chain.or_else(|| Some(remains.contents.as_ref()?.chain.clone()));
    let chain = chain.ok_or_else(|| ArchiveError::ChainLost(path.to_owned()))?;

    let replacement = Replacement::begin(path).map_err(ArchiveError::of_opening(path))?;
    let mut writer = Writer::open(replacement.path(), chain)?;
    writer.begin()?.commit()?;
    let wanted = remains.committed_blocks(salvage.reaches_last_write);
    let mut report = RepairReport { was_damaged: true, ..RepairReport::default() };
    // From the top down, so that a block of a branch that was given up conflicts with its successor.
    let descending = wanted.as_slice().iter().rev().flat_map(|range| range.numbers().rev());
    for (done, number) in descending.enumerate() {
        remains.keep_block(number, &mut writer, &mut report)?;
        advance(done as f64 / wanted.count() as f64)?;
    }
    let kept = writer.archive().ranges()?;
    report.blocks = kept.count();
    report.lost_ranges = wanted.without(&kept).as_slice().to_vec();

    // The state rests on every block, and on code that no block may have reached.
    let is_flawed = |table: Table| salvage.flawed_tables.contains(table.name());
    let is_state_whole = salvage.reaches_last_write
        && salvage.is_log_whole
        && report.lost_ranges.is_empty()
        && !is_flawed(Table::State)
        && !is_flawed(Table::Code);
    let is_state_kept = is_state_whole && writer.copy_state(&remains.readings[0]).is_ok();
    if !is_state_kept {
        writer.drop_state()?;
        let has_state = |reading: &Archive| reading.state_rows(Vec::new()).next().map(drop);
        report.lost_world_state = is_flawed(Table::State) || remains.first(has_state).is_some();
    }
    writer.flush()?;
    drop((writer, remains));

    marker.stamp().map_err(folder::io_error(path))?;
    let aside = replacement.commit().map_err(ArchiveError::of_opening(path))?;
    report.damaged_files = aside.exists().then_some(aside);
    Contents::save(&Archive::open(path)?, path)?;
    Ok(report)
}

/// The number of blocks, if the archive has no fault.
fn count_if_sound(
    path: &Path,
    advance: &mut impl FnMut(f64) -> Result<(), ArchiveError>,
) -> Result<Option<u64>, ArchiveError> {
    let archive = match Archive::open(path) {
        Err(ArchiveError::Damaged { .. }) => return Ok(None),
        archive => archive?,
    };
    let Ok(mut verifier) = Verifier::new(&archive) else { return Ok(None) };
    while verifier.report.fault_count == 0 && verifier.step(&archive) {
        advance(verifier.report.blocks as f64 / verifier.block_count().max(1) as f64)?;
    }
    Ok((verifier.report.fault_count == 0).then_some(verifier.report.blocks))
}

/// What is left of an archive.
struct Remains {
    /// The ways in which its files can be read, the better one first.
    readings: Vec<Archive>,
    contents: Option<Contents>,
}

impl Remains {
    fn first<T>(&self, read: impl FnMut(&Archive) -> Option<T>) -> Option<T> {
        self.readings.iter().find_map(read)
    }

    /// The blocks that the archive had, as far as anything tells.
    fn committed_blocks(&self, reaches_last_write: bool) -> BlockRanges {
        let noted = self.contents.as_ref().map(Contents::ranges);
        let listed = self.first(|reading| reading.ranges().ok().filter(|held| !held.is_empty()));
        if let Some(noted) = noted.clone().filter(|noted| Some(noted) == listed.as_ref())
            && reaches_last_write
        {
            return noted;
        }
        let stored = self.readings.iter().flat_map(|reading| {
            let rows = reading.store.scan(Table::Blocks, Vec::new(), Vec::new()).flatten();
            rows.filter_map(|(key, _)| Some(u64::from_be_bytes(key.try_into().ok()?)))
        });
        let stored = BTreeSet::from_iter(stored).into_iter().map(BlockRange::single);
        let known = noted.iter().chain(&listed).flat_map(BlockRanges::as_slice).copied();
        known.chain(stored).collect()
    }

    /// Copies a block, if it and all its code are intact.
    fn keep_block(
        &self,
        number: u64,
        writer: &mut Writer,
        report: &mut RepairReport,
    ) -> Result<(), ArchiveError> {
        let summary = self.first(|reading| reading.summary(number).ok()?);
        let block = self.first(|reading| {
            let block = reading.encoded_block(number).ok()?;
            summary.is_none_or(|summary| summary.hash == block.record().hash).then_some(block)
        });
        let Some(block) = block else { return Ok(()) };

        let mut write = writer.begin()?;
        match write.put_block(&block, |hash| self.first(|reading| reading.code(hash).ok())) {
            Err(ArchiveError::Missing(_) | ArchiveError::Conflict { .. }) => return Ok(()),
            stored => stored?,
        }
        if summary.is_some_and(|old| old.is_pulled) {
            write.mark_pulled(number)?;
        }
        let header = self.first(|reading| {
            reading.store.get(Table::Headers, &number.to_be_bytes(), crate::decode_header).ok()?
        });
        let has_header = header.is_some_and(|header| write.put_header(&header).is_ok());
        report.lost_headers += u64::from(!has_header && summary.is_some_and(|old| old.has_header));
        write.commit()
    }
}
