//! Running any [`Analysis`] as a job, with progress, rows and checkpoints.

use crate::{Findings, JobError, JobSpec, Progress, Report, Run, cluster::FanOut, lines::Lines};
use schemars::JsonSchema;
use serde::Serialize;
use std::time::Instant;
use substate_model::{BlockRanges, Selection};
use substate_replayer::{Analysis, Checkpoint, Coverage, Plan, ReplayError};

/// The report of an analysis.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Covered<Found> {
    /// What was run.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// What the analysis made of it.
    #[serde(flatten)]
    pub found: Found,
}

/// Runs an analysis that informs, and so passes whatever it finds.
pub(crate) fn run_once<A: Analysis, Found>(
    analysis: &A,
    selection: &Selection,
    for_workers: Option<JobSpec>,
    run: &mut Run<'_>,
    variant: fn(Covered<Found>) -> Findings,
    conclude: impl FnOnce(&A::Summary) -> Found,
) -> Result<Report, JobError> {
    let Analyzed { result, missing, passes } =
        run_analysis(analysis, selection, for_workers, 1, run)?;
    let start = Instant::now();
    let findings = variant(Covered { found: conclude(&result.summary), coverage: result.coverage });
    Ok(run.report(findings, true, passes[0] + start.elapsed().as_secs_f64(), &missing))
}

/// The last pass over a selection.
pub(crate) struct Analyzed<Summary> {
    pub(crate) result: Checkpoint<Summary>,
    pub(crate) missing: BlockRanges,
    /// The seconds of each pass, over all attempts.
    pub(crate) passes: Vec<f64>,
}

/// Makes up to `repeat` passes. One with findings is the last, and only the first gives rows.
///
/// `for_workers` is the job from which other machines can build the same analysis, if they can.
pub(crate) fn run_analysis<A: Analysis>(
    analysis: &A,
    selection: &Selection,
    mut for_workers: Option<JobSpec>,
    repeat: usize,
    run: &mut Run<'_>,
) -> Result<Analyzed<A::Summary>, JobError> {
    // `whole` is what one finished pass covers.
    let (mut passes, mut whole, mut earlier_seconds, mut result): (
        Vec<f64>,
        Coverage,
        f64,
        Checkpoint<A::Summary>,
    ) = run.resumed()?.unwrap_or_default();
    loop {
        let start = Instant::now();
        let seconds = || earlier_seconds + start.elapsed().as_secs_f64();
        let replayer = run.workspace.replayer()?;
        let plan = Plan::new(replayer.archive(), selection, &run.held()?, run.cancel);
        // The passes before this one may not be saved yet.
        if matches!(plan, Err(ReplayError::Interrupted)) {
            run.save(&(&passes, &whole, seconds(), &result))?;
        }
        let plan = plan?;

        let advance = |run: &mut Run<'_>, so_far: &Checkpoint<A::Summary>| {
            let share = so_far.weight as f64 / plan.total_weight.max(1) as f64;
            let in_all = |count: fn(&Coverage) -> u64| {
                count(&whole)
                    .saturating_mul(passes.len() as u64)
                    .saturating_add(count(&so_far.coverage))
            };
            run.monitor.progress(Progress {
                fraction: Some((passes.len() as f64 + share) / repeat as f64),
                blocks: in_all(|pass| pass.blocks),
                transactions: in_all(|pass| pass.transactions),
                gas: in_all(|pass| pass.gas),
                findings: A::findings(&so_far.summary),
                engine_faults: A::engine_faults(&so_far.summary),
                ..Progress::default()
            });
            if run.monitor.wants_checkpoint() {
                run.save(&(&passes, &whole, seconds(), so_far))?;
            }
            Ok::<_, JobError>(())
        };
        let shared = for_workers.take().zip(run.workspace.cluster.as_deref());
        let ending = shared.map_or(Ok(()), |(spec, cluster)| {
            FanOut::new(cluster, spec, &plan, run)?.run(&mut result, run, advance)
        });
        // What the cluster has left, or everything, runs here.
        let ending = ending.and_then(|()| {
            let keeps_rows = passes.is_empty() && run.monitor.wants_rows();
            let keep = |lines: &mut Lines, row: A::Row| match keeps_rows {
                true => lines.push(&row, A::is_finding(&row)),
                false => Ok(()),
            };
            replayer.run(analysis, &plan, &mut result, run.cancel, keep, |so_far, lines| {
                lines.pass_to(run.monitor)?;
                advance(run, so_far)
            })
        });
        if matches!(ending, Err(JobError::Interrupted)) {
            run.save(&(&passes, &whole, seconds(), &result))?;
        }
        ending?;

        passes.push(seconds());
        if passes.len() >= repeat || A::findings(&result.summary) > 0 {
            return Ok(Analyzed { result, missing: plan.missing, passes });
        }
        (whole, earlier_seconds) = (std::mem::take(&mut result).coverage, 0.0);
    }
}
