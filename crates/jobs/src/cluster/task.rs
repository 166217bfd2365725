use super::outcome::OutcomeWriter;
use crate::{JobError, Json, Progress, Versions, Workspace};
use alloy_primitives::{B256, Keccak256};
use serde::{Deserialize, Serialize};
use std::sync::atomic::AtomicBool;
use substate_archive::{Archive, ArchiveError};
use substate_model::{BlockRange, BlockRanges, Fork, Selection};
use substate_replayer::{Analysis, Checkpoint, Coverage, Plan, ReplayError, keep_all};

/// A job's work on one shard. Equal tasks have equal outcomes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    /// The shard's blocks, from the first that the job still has to do.
    pub blocks: BlockRange,
    /// What a worker must be, for its outcome to be merged.
    pub versions: Versions,
    /// The whole job, which decides the analysis.
    pub(super) request: Json,
    /// The blocks that the whole job sees.
    pub(crate) held: BlockRanges,
    /// The forks of the blocks that the whole job selects.
    pub(crate) forks: Vec<Fork>,
    /// The transactions to run here.
    pub(super) part: Selection,
    /// The [`fingerprint`] of the part's blocks in the server's archive.
    pub(super) fingerprint: B256,
}

/// Tells apart other branches, and other recordings of the same blocks, without decoding any.
pub(super) fn fingerprint(archive: &Archive, part: &Selection) -> Result<B256, ArchiveError> {
    let mut hasher = Keccak256::new();
    let ranges = part.blocks.iter().flat_map(BlockRanges::as_slice);
    for block in ranges.flat_map(|range| archive.all_summaries(*range)) {
        let block = block?;
        hasher.update(block.hash);
        hasher.update([block.verification as u8]);
        hasher.update(block.gas.to_be_bytes());
    }
    Ok(hasher.finalize())
}

impl Task {
    /// The blocks that it runs. A search for state gets others from the workspace's supplier.
    pub fn needs(&self) -> BlockRanges {
        self.part.blocks.clone().unwrap_or_default()
    }

    /// Does the work, and returns its rows and its mergeable result as bytes.
    pub fn run(&self, workspace: &Workspace, cancel: &AtomicBool) -> Result<Vec<u8>, JobError> {
        let archive = workspace.archive()?;
        if fingerprint(archive, &self.part)? != self.fingerprint {
            let problem = format!(
                "blocks {} in {} differ from the server's; publish to a new place, and give the \
                 workers empty caches",
                self.blocks,
                workspace.path.display()
            );
            return Err(JobError::invalid("blocks", problem));
        }
        workspace.job_types.parse(self.request.clone())?.run_task(self, workspace, cancel)
    }

    pub(crate) fn fold<A: Analysis>(
        &self,
        analysis: &A,
        workspace: &Workspace,
        cancel: &AtomicBool,
    ) -> Result<Vec<u8>, JobError> {
        let replayer = workspace.replayer()?;
        let plan = Plan::new(replayer, &self.part, &self.held, cancel)?;
        let mut outcome = OutcomeWriter::new()?;
        let mut result = Checkpoint::default();
        let ending =
            replayer.run(analysis, &plan, &mut result, cancel, keep_all, |so_far, rows| {
                let Coverage { blocks, transactions, gas, .. } = so_far.coverage;
                let fraction = Some(so_far.weight as f64 / plan.total_weight.max(1) as f64);
                let done = Progress { fraction, blocks, transactions, gas, ..Progress::default() };
                (workspace.observe_task)(Some(done));
                rows.iter().try_for_each(|row| Ok(outcome.add_row(row, A::is_finding(row))?))
            });
        (workspace.observe_task)(None);
        match ending {
            // Other shards may hold the job's transactions.
            Ok(()) | Err(JobError::Replay(ReplayError::NothingSelected)) => {
                result.next_block = self.blocks.last.saturating_add(1);
                Ok(outcome.finish(&result)?)
            }
            Err(error) => Err(error),
        }
    }
}
