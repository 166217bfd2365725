use crate::{Findings, JobError, Progress, Report, Run, spec::Work};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Instant;
use substate_archive::Compactor;
use substate_model::BlockRanges;
use substate_replayer::{ReplayError, thread_pool};

/// Packs blocks and code more tightly than recording has time to, and frees unused room.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompactSpec {}

impl Work for CompactSpec {
    /// It saves no checkpoint: the archive itself knows which blocks are done.
    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let start = Instant::now();
        let pool =
            thread_pool("compact", run.workspace.workers.get()).map_err(ReplayError::from)?;
        let mut compactor = Compactor::open(&run.workspace.path)?;
        while pool.install(|| compactor.step())? {
            let blocks = compactor.report.blocks;
            run.monitor.progress(Progress {
                fraction: Some(blocks as f64 / compactor.block_count().max(1) as f64),
                blocks,
                ..Progress::default()
            });
            if run.is_canceled() {
                return Err(JobError::Interrupted);
            }
        }
        let (findings, seconds) = (Findings::Compact(compactor.report), start.elapsed());
        Ok(run.report(findings, true, seconds.as_secs_f64(), &BlockRanges::default()))
    }
}
