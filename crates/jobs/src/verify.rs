use crate::{Findings, JobError, Progress, Report, Run, spec::Work};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Instant;
use substate_archive::Verifier;
use substate_model::BlockRanges;

/// Checks every stored byte against its checksum, and every table against the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VerifySpec {}

impl Work for VerifySpec {
    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let (start, archive) = (Instant::now(), run.workspace.archive()?);
        let (earlier_seconds, mut verifier): (f64, _) = match run.resumed()? {
            Some(saved) => saved,
            None => (0.0, Verifier::new(archive)?),
        };
        let seconds = || earlier_seconds + start.elapsed().as_secs_f64();
        while verifier.step(archive) {
            let report = &verifier.report;
            run.monitor.progress(Progress {
                fraction: Some(report.blocks as f64 / verifier.block_count().max(1) as f64),
                blocks: report.blocks,
                transactions: report.transactions,
                findings: report.fault_count,
                ..Progress::default()
            });
            let is_canceled = run.is_canceled();
            if is_canceled || run.monitor.wants_checkpoint() {
                run.save(&(seconds(), &verifier))?;
            }
            if is_canceled {
                return Err(JobError::Interrupted);
            }
        }
        let passed = verifier.report.fault_count == 0;
        Ok(run.report(
            Findings::Verify(verifier.report),
            passed,
            seconds(),
            &BlockRanges::default(),
        ))
    }
}
