use crate::{Job, JobError, Presentation, Progress, Render, Report, Run};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Instant;
use substate_archive::{CompactReport, Compactor};
use substate_model::BlockRanges;
use substate_replayer::{ReplayError, thread_pool};
use substate_report::{Cell, Figures, Section};

/// Packs blocks and code more tightly than recording has time to, and frees unused room.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompactSpec {}

impl Job for CompactSpec {
    const TYPE: &'static str = "compact";
    const WRITES: bool = true;
    const PRESENTATION: Presentation =
        Presentation { main_fields: &[], main_columns: &[], is_test: false };

    type Findings = CompactReport;

    /// It saves no checkpoint: the archive itself knows which blocks are done.
    fn run(&self, run: &mut Run<'_>) -> Result<Report<CompactReport>, JobError> {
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
        let seconds = start.elapsed().as_secs_f64();
        Ok(run.report::<Self>(compactor.report, true, seconds, &BlockRanges::default()))
    }
}

impl Render for CompactReport {
    fn sections(&self) -> Vec<Section> {
        let figures = Figures::default()
            .words("Packed ")
            .count(self.blocks, "block")
            .words(" and ")
            .count(self.contracts, "contract")
            .words(": the archive had ")
            .figure(Cell::Bytes(self.bytes_before), "before")
            .words(", and has ")
            .figure(Cell::Bytes(self.bytes_after), "now");
        vec![figures.into()]
    }
}
