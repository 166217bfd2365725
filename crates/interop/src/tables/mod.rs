//! The archive as Parquet tables, in files by range of blocks.
//!
//! Each worker runs the transactions of one range and writes its files. A range counts once the
//! manifest lists it, so an export that is stopped goes on from there, and a later one adds to it.

mod field;
mod folder;
mod part;
mod schema;
mod work;

use crate::{ExportSummary, InteropError, Refusal, at};
use folder::{Finished, Folder, name_of, partial_file};
use itertools::Itertools;
use parking_lot::Mutex;
use part::Part;
use std::{
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};
use substate_archive::{ArchiveError, BlockSummary};
use substate_evm::{Engine, Executor};
use substate_model::{BlockRange, BlockRanges};
use substate_replayer::{Coverage, Plan, ReplayError, Replayer, Subject, in_chunks, map_in_order};

/// A range ends with the block that brings it to this many transactions, or with its 1,024th.
const PART_TRANSACTIONS: u64 = 20_000;

/// Writes the plan's blocks that the folder does not have yet.
pub(crate) fn export_tables(
    replayer: &Replayer,
    plan: &Plan,
    path: &Path,
    cancel: &AtomicBool,
    observe: impl FnMut(&Coverage, f64) + Send,
) -> Result<ExportSummary, InteropError> {
    if plan.next_block(0)?.is_none() {
        return Err(ReplayError::NothingSelected.into());
    }
    let mut folder = Folder::open(path, replayer.archive(), plan)?;
    let done: BlockRanges =
        folder.parts().iter().flat_map(|part| part.blocks.as_slice()).copied().collect();
    let earlier_transactions = folder.parts().iter().map(|part| part.transactions).sum();
    let wanted = plan.ranges().without(&done);

    let blocks = || plan.blocks(0).filter_ok(|block| wanted.contains(block.number));
    let total_weight =
        blocks().fold_ok(0u64, |sum, block| sum.saturating_add(Plan::weight(&block)))?;
    let tally =
        Mutex::new(Tally { coverage: Coverage::default(), weight: 0, total_weight, observe });
    let advance = |block: &_, transactions| tally.lock().add(block, transactions);
    let exporter = Exporter { replayer, plan, path, cancel, wanted: &wanted, advance: &advance };
    let chunks = in_chunks(blocks(), PART_TRANSACTIONS, |block| block.transactions);
    let write = |chunk: Result<Vec<_>, ArchiveError>| exporter.write(&chunk?);
    let ending = map_in_order(replayer.pool(), 2, chunks, write, |parts| {
        for part in parts {
            folder.add(part?).map_err(at(path))?;
        }
        Ok::<_, InteropError>(())
    });
    let coverage = tally.into_inner().coverage;
    ending.and(folder.tidy().map_err(at(path)))?;
    if coverage.transactions + earlier_transactions == 0
        && plan.selection().first_narrowing().is_some()
    {
        return Err(ReplayError::NothingSelected.into());
    }
    let problem = "its calls come to over 256 MiB, and are left out of `calls`";
    let incomplete = folder.parts().iter().flat_map(|part| &part.without_calls);
    let refusals =
        incomplete.map(|&position| Refusal { position, problem: problem.into() }).collect_vec();
    Ok(ExportSummary {
        refused: refusals.len() as u64,
        refusals,
        transactions: coverage.transactions,
        earlier_transactions,
        missing_ranges: plan.missing.as_slice().to_vec(),
        ..ExportSummary::default()
    })
}

/// What all workers have done, which is told after each block, as a range can take minutes.
struct Tally<Observe> {
    coverage: Coverage,
    weight: u64,
    total_weight: u64,
    observe: Observe,
}

impl<Observe: FnMut(&Coverage, f64)> Tally<Observe> {
    fn add(&mut self, block: &BlockSummary, transactions: u64) {
        self.coverage.blocks += 1;
        self.coverage.transactions += transactions;
        self.weight = self.weight.saturating_add(Plan::weight(block));
        (self.observe)(&self.coverage, self.weight as f64 / self.total_weight.max(1) as f64);
    }
}

struct Exporter<'a> {
    replayer: &'a Replayer,
    plan: &'a Plan,
    path: &'a Path,
    cancel: &'a AtomicBool,
    /// The selected blocks that are still to be written.
    wanted: &'a BlockRanges,
    /// Takes each block that is done, and how many of its transactions were selected.
    advance: &'a (dyn Fn(&BlockSummary, u64) + Sync),
}

impl Exporter<'_> {
    /// Writes the files of some blocks, under names that readers pass over.
    fn write(&self, blocks: &[BlockSummary]) -> Result<Finished, InteropError> {
        let last = blocks[blocks.len() - 1];
        let range = BlockRange { first: blocks[0].number, last: last.number };
        let name = name_of(range);
        let part = Part::create(self.path, |table| partial_file(self.path, table, &name));
        let mut part = part.map_err(at(self.path))?;
        let mut transactions = 0;
        Executor::with_engine(Engine::REFERENCE.fast(), |executor| {
            blocks.iter().try_for_each(|block| {
                let added = self.add_block(block.number, &mut part, executor)?;
                (self.advance)(block, added);
                transactions += added;
                Ok::<_, InteropError>(())
            })
        })?;
        let without_calls = std::mem::take(&mut part.without_calls);
        part.finish().map_err(at(self.path))?;
        Ok(Finished {
            name,
            blocks: self.wanted.intersection(&range.into()),
            hash: last.hash,
            transactions,
            without_calls,
        })
    }

    /// Returns how many transactions it has added.
    fn add_block(
        &self,
        number: u64,
        part: &mut Part<'_>,
        executor: &mut Executor,
    ) -> Result<u64, InteropError> {
        if self.cancel.load(Ordering::Relaxed) {
            return Err(ReplayError::Interrupted.into());
        }
        let archive = self.replayer.archive();
        let block = archive.block(number)?;
        let log_counts = block.transactions.iter().map(|tx| tx.output.logs.len() as u64);
        let first_logs = log_counts
            .scan(0, |sum, count| Some(std::mem::replace(sum, *sum + count)))
            .collect_vec();
        let mut transactions = 0;
        for (index, _) in self.plan.transactions(&block) {
            let subject = Subject::of(&block, index, self.replayer.code());
            part.add_transaction(subject, first_logs[index as usize], executor)?;
            transactions += 1;
        }
        if transactions > 0 || self.plan.selection().first_narrowing().is_none() {
            part.add_block(&block, archive.header(number)?.as_ref()).map_err(at(self.path))?;
        }
        Ok(transactions)
    }
}
