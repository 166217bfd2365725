//! Running any [`Analysis`] over a selection, with progress, rows and checkpoints.

use crate::{JobError, Json, Progress, Run, cluster::FanOut, lines::Lines};
use serde::{Deserialize, Serialize};
use std::time::Instant;
use substate_model::{BlockRanges, Selection};
use substate_replayer::{Analysis, Checkpoint, Coverage, Draw, Plan};

/// How often to run an analysis, and where.
pub(crate) struct Passes {
    /// A pass with findings is the last, and only the first gives rows.
    pub(crate) count: usize,
    /// The request from which other machines can set up the same analysis, if they can.
    pub(crate) for_workers: Option<Json>,
    /// Whether those need every block, and not only the selected ones.
    pub(crate) reads_history: bool,
}

/// What the passes have come to.
pub(crate) struct Analyzed<Summary> {
    pub(crate) last: Checkpoint<Summary>,
    pub(crate) missing: BlockRanges,
    /// The seconds of each pass, over all attempts.
    pub(crate) seconds: Vec<f64>,
}

/// The passes that are behind.
#[derive(Default, Serialize, Deserialize)]
struct Finished {
    /// The seconds of each.
    seconds: Vec<f64>,
    /// What each has covered.
    coverage: Coverage,
}

/// A job's checkpoint. It is written from references, and read as values.
#[derive(Default, Serialize, Deserialize)]
struct Saved<Earlier, Sample, Current> {
    finished: Earlier,
    /// The sample, as far as it is drawn.
    draw: Sample,
    current: Current,
    /// The time that the current pass has taken so far.
    current_seconds: f64,
}

/// The pass that is under way.
struct Pass<'a> {
    finished: &'a Finished,
    /// How many there are to be in all.
    count: usize,
    start: Instant,
    earlier_seconds: f64,
}

pub(crate) fn run_passes<A: Analysis>(
    analysis: &A,
    selection: &Selection,
    mut passes: Passes,
    run: &mut Run<'_>,
) -> Result<Analyzed<A::Summary>, JobError> {
    let mut saved: Saved<Finished, Draw, Checkpoint<A::Summary>> =
        run.resumed()?.unwrap_or_default();
    loop {
        let pass = Pass {
            finished: &saved.finished,
            count: passes.count,
            start: Instant::now(),
            earlier_seconds: saved.current_seconds,
        };
        let ending =
            pass.run(analysis, selection, &mut passes, &mut saved.draw, &mut saved.current, run);
        if matches!(ending, Err(JobError::Interrupted)) {
            pass.save(&saved.draw, &saved.current, run)?;
        }
        let missing = ending?;

        let seconds = pass.seconds();
        saved.finished.seconds.push(seconds);
        if saved.finished.seconds.len() >= passes.count || A::findings(&saved.current.summary) > 0 {
            return Ok(Analyzed { last: saved.current, missing, seconds: saved.finished.seconds });
        }
        saved.finished.coverage = std::mem::take(&mut saved.current).coverage;
        saved.current_seconds = 0.0;
    }
}

/// What the pass under way had come to at the checkpoint that `run` resumes.
pub(crate) fn pass_so_far<A: Analysis>(
    run: &Run<'_>,
) -> Result<Option<Analyzed<A::Summary>>, JobError> {
    let saved: Option<Saved<Finished, Draw, Checkpoint<A::Summary>>> = run.resumed()?;
    Ok(saved.filter(|saved| saved.current.coverage.transactions > 0).map(|saved| Analyzed {
        last: saved.current,
        missing: BlockRanges::default(),
        seconds: vec![saved.current_seconds],
    }))
}

impl Pass<'_> {
    fn seconds(&self) -> f64 {
        self.earlier_seconds + self.start.elapsed().as_secs_f64()
    }

    fn save(
        &self,
        draw: &Draw,
        current: &impl Serialize,
        run: &mut Run<'_>,
    ) -> Result<(), JobError> {
        run.save(&Saved { finished: self.finished, draw, current, current_seconds: self.seconds() })
    }

    /// Advances `result` to the end of the selection, and returns the gaps in that.
    fn run<A: Analysis>(
        &self,
        analysis: &A,
        selection: &Selection,
        passes: &mut Passes,
        draw: &mut Draw,
        result: &mut Checkpoint<A::Summary>,
        run: &mut Run<'_>,
    ) -> Result<BlockRanges, JobError> {
        let replayer = run.workspace.replayer()?;
        let plan = Plan::resume(replayer, selection, &run.held()?, run.cancel, draw, |so_far| {
            if run.monitor.wants_checkpoint() {
                self.save(so_far, result, run)?;
            }
            Ok::<_, JobError>(())
        })?;
        let advance = |run: &mut Run<'_>, so_far: &Checkpoint<A::Summary>| {
            run.monitor.progress(self.progress::<A>(so_far, &plan));
            if run.monitor.wants_checkpoint() {
                self.save(draw, so_far, run)?;
            }
            Ok(())
        };
        if let Some(request) = passes.for_workers.take()
            && let Some(cluster) = run.workspace.cluster.as_deref()
        {
            FanOut::new(cluster, request, passes.reads_history, &plan, run)?
                .run(result, run, advance)?;
        }

        // What the cluster has left, or everything, runs here.
        let keeps_rows = self.finished.seconds.is_empty() && run.monitor.wants_rows();
        let keep = |lines: &mut Lines, row: A::Row| match keeps_rows {
            true => lines.push(&row, A::is_finding(&row)),
            false => Ok(()),
        };
        replayer.run(analysis, &plan, result, run.cancel, keep, |so_far, lines| {
            lines.pass_to(run.monitor)?;
            advance(run, so_far)
        })?;
        Ok(plan.missing)
    }

    fn progress<A: Analysis>(&self, so_far: &Checkpoint<A::Summary>, plan: &Plan) -> Progress {
        let finished = self.finished.seconds.len();
        let share = so_far.weight as f64 / plan.total_weight.max(1) as f64;
        let in_all = |count: fn(&Coverage) -> u64| {
            let earlier = count(&self.finished.coverage).saturating_mul(finished as u64);
            earlier.saturating_add(count(&so_far.coverage))
        };
        Progress {
            fraction: Some((finished as f64 + share) / self.count as f64),
            blocks: in_all(|pass| pass.blocks),
            transactions: in_all(|pass| pass.transactions),
            gas: in_all(|pass| pass.gas),
            findings: A::findings(&so_far.summary),
            engine_faults: A::engine_faults(&so_far.summary),
            affected: A::affected(&so_far.summary),
            ..Progress::default()
        }
    }
}
