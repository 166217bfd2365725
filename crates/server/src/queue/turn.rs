//! One turn of a job: from its last checkpoint to its end, or to an interruption.

use super::{Queue, Standing, scheduler::Running, tracker::Tracker};
use crate::{
    checks,
    error::{Code, Problem},
    job::{Job, JobProgress, RowCounts, Status},
    rows::RowIndex,
    store::{Changes, Part},
};
use jiff::Timestamp;
use std::{
    num::NonZeroU64,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};
use substate_jobs::{JobError, JobSpec, Json, Report, Run, Scope};
use tokio::sync::watch;

enum Ending {
    Done(Box<Report<Json>>, Box<Standing>),
    Interrupted,
    /// Its checkpoint and its rows are of blocks or of a program that are no more.
    Outdated,
}

impl Queue {
    pub(super) fn take_turn(self: &Arc<Self>, job: &watch::Sender<Job>, turn: &Running) {
        job.send_modify(|job| {
            job.status = Status::Processing;
            job.started_at.get_or_insert_with(Timestamp::now);
        });
        let ending = catch_unwind(AssertUnwindSafe(|| self.run_to_an_end(job, turn)));
        let ending = ending.unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            let message = message.or_else(|| panic.downcast_ref::<&str>().copied());
            Err(Code::Internal
                .because(format_args!("the job panicked: {}", message.unwrap_or_default())))
        });

        let mut last = job.borrow().clone();
        let mut changes = Changes::default();
        match ending {
            Ok(Some((mut report, standing))) => {
                report.dropped_rows = NonZeroU64::new(standing.rows.counts.dropped);
                (last.verdict, last.rows) = (Some(report.verdict), standing.rows.counts);
                last.progress.done.fraction = Some(1.0);
                changes.put(Part::Standing.of(last.id), &standing);
                checks::note_result(&last, &report, &mut changes);
                let result_bytes = changes.put(Part::Result.of(last.id), &report);
                self.finish(last, Status::Succeeded, changes, result_bytes);
            }
            Ok(None) => self.pause(last),
            Err(problem) => {
                self.finish(Job { error: Some(problem), ..last }, Status::Failed, changes, 0);
            }
        }
    }

    fn pause(&self, job: Job) {
        self.clear_strikes(job.id);
        let mut state = self.state.lock();
        match state.unfinished.get_mut(&job.id).filter(|place| !place.is_canceled) {
            Some(place) => {
                place.end_turn();
                place.job.send_modify(Job::pause);
                self.changed.notify_all();
            }
            None => {
                drop(state);
                self.finish_canceled(job);
            }
        }
    }

    /// `None` if it is interrupted.
    fn run_to_an_end(
        self: &Arc<Self>,
        job: &watch::Sender<Job>,
        turn: &Running,
    ) -> Result<Option<(Report<Json>, Standing)>, Problem> {
        let id = job.borrow().id;
        self.add_strike(id)?;
        let lost = || Code::Storage.because("a part of the stored job is missing");
        let request = self.store.get(Part::Request.of(id))?.ok_or_else(lost)?;
        let spec = self.workspace.job_types.parse(request)?;
        loop {
            let standing: Standing = self.store.get(Part::Standing.of(id))?.ok_or_else(lost)?;
            match self.attempt(&spec, &standing, job, turn)? {
                Ending::Done(report, standing) => return Ok(Some((*report, *standing))),
                Ending::Interrupted => return Ok(None),
                Ending::Outdated => self.start_over(job, &standing.scope)?,
            }
        }
    }

    fn attempt(
        self: &Arc<Self>,
        spec: &JobSpec,
        standing: &Standing,
        job: &watch::Sender<Job>,
        turn: &Running,
    ) -> Result<Ending, Problem> {
        let scope = &standing.scope;
        let last_block = spec.last_block(&standing.scope);
        let is_reorganised = || {
            self.with_latest(|archive| {
                last_block.map_or(Ok(false), |last| scope.is_reorganised(archive, last))
            })
        };
        if standing.versions != self.workspace.versions() || is_reorganised()? {
            return Ok(Ending::Outdated);
        }

        let id = job.borrow().id;
        let checkpoint = self.store.bytes(Part::Checkpoint.of(id))?;
        let mut tracker = Tracker::new(self, job, turn, standing, &is_reorganised);
        let result = spec.run(Run {
            workspace: &self.workspace,
            scope: Some(scope),
            resume: checkpoint.as_deref(),
            cancel: &turn.interrupt,
            monitor: &mut tracker,
        });
        let standing = tracker.close()?;
        // Blocks replaced under it may have caused an error as well as a result.
        if is_reorganised()? {
            return Ok(Ending::Outdated);
        }
        match result {
            Ok(report) => Ok(Ending::Done(report.into(), standing.into())),
            Err(JobError::Interrupted) => Ok(Ending::Interrupted),
            Err(JobError::StaleCheckpoint) => Ok(Ending::Outdated),
            Err(error) => Err(error.into()),
        }
    }

    fn start_over(&self, job: &watch::Sender<Job>, scope: &Scope) -> Result<(), Problem> {
        let scope = self.with_latest(|archive| scope.renewed(archive))?;
        job.send_modify(|job| {
            (job.progress, job.rows) = (JobProgress::default(), RowCounts::default());
            job.restarts += 1;
        });
        let job = job.borrow().clone();
        let mut changes = Changes::default();
        tracing::info!("job {} starts over", job.id);
        let standing =
            Standing { scope, versions: self.workspace.versions(), rows: RowIndex::default() };
        changes.put(Part::Standing.of(job.id), &standing);
        changes.put(Part::Job.of(job.id), &job);
        changes.0.delete(Part::Checkpoint.of(job.id));
        self.store.write(changes)?;
        // Not truncated: whoever is streaming the old rows must not run into new ones.
        Ok(self.store.remove_rows(job.id)?)
    }
}
