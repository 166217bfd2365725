//! Watching a running job: its pace, its rows and its checkpoints.

use super::{Queue, Standing, scheduler::Running};
use crate::{
    job::Job,
    pace::Pace,
    rows::RowWriter,
    store::{Changes, Part},
};
use std::{
    io::{self, BufRead},
    sync::Arc,
    thread::{self, JoinHandle},
    time::Instant,
};
use substate_jobs::{JobError, Monitor, Progress};
use tokio::sync::watch;

pub(super) struct Tracker<'a> {
    queue: &'a Arc<Queue>,
    job: &'a watch::Sender<Job>,
    turn: &'a Running,
    standing: &'a Standing,
    is_reorganised: &'a dyn Fn() -> Result<bool, JobError>,
    rows: RowWriter,
    latest: Progress,
    /// Where it stood when the turn began, until it has saved a later state.
    start: Option<Progress>,
    pace: Pace,
    last_checkpoint: Instant,
    /// The checkpoint on its way to the disk. The workers do not wait for it.
    saving: Option<JoinHandle<io::Result<()>>>,
}

impl<'a> Tracker<'a> {
    pub(super) fn new(
        queue: &'a Arc<Queue>,
        job: &'a watch::Sender<Job>,
        turn: &'a Running,
        standing: &'a Standing,
        is_reorganised: &'a dyn Fn() -> Result<bool, JobError>,
    ) -> Self {
        let id = job.borrow().id;
        let latest = job.borrow().progress.done;
        let rows = RowWriter::new(
            queue.store.row_paths(id).compressed,
            standing.rows.clone(),
            queue.limits.rows.as_u64(),
        );
        let last_checkpoint = Instant::now();
        Self {
            queue,
            job,
            turn,
            standing,
            is_reorganised,
            rows,
            latest,
            start: Some(latest),
            pace: Pace::default(),
            last_checkpoint,
            saving: None,
        }
    }

    /// Makes every row durable, and returns the standing that covers them.
    pub(super) fn close(mut self) -> io::Result<Standing> {
        self.finish_saving()?;
        self.rows.flush()?()?;
        Ok(self.current_standing())
    }

    /// `true` once in a turn, when the job has first moved on from where the turn began.
    fn has_first_advanced(&mut self) -> bool {
        self.start.take_if(|start| *start != self.latest).is_some()
    }

    fn current_standing(&self) -> Standing {
        Standing { rows: self.rows.index.clone(), ..self.standing.clone() }
    }

    fn finish_saving(&mut self) -> io::Result<()> {
        self.saving.take().map_or(Ok(()), |saving| {
            saving.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

impl Monitor for Tracker<'_> {
    fn progress(&mut self, done: Progress) {
        let now = Instant::now();
        *self.turn.last_advance.lock() = now;
        let progress = self.pace.measure(now, done);
        self.job.send_modify(|job| {
            job.progress = progress;
            self.queue.metrics.count_progress(&job.kind, &self.latest, &done);
        });
        self.latest = done;
        // The archive itself keeps the progress of a job that writes.
        if self.turn.writes() && self.has_first_advanced() {
            let id = self.job.borrow().id;
            self.queue.clear_strikes(id);
        }
    }

    fn wants_rows(&self) -> bool {
        true
    }

    fn row(&mut self, line: &mut dyn BufRead, is_finding: bool) -> io::Result<()> {
        self.rows.append(line, is_finding)
    }

    fn wants_checkpoint(&mut self) -> bool {
        self.last_checkpoint.elapsed() >= self.queue.checkpoint_every
            && self.saving.as_ref().is_none_or(JoinHandle::is_finished)
    }

    fn will_resume(&self) -> bool {
        let id = self.job.borrow().id;
        self.queue.state.lock().unfinished.get(&id).is_some_and(|place| !place.is_canceled)
    }

    fn checkpoint(&mut self, bytes: Vec<u8>) -> io::Result<()> {
        self.finish_saving()?;
        self.last_checkpoint = Instant::now();
        if (self.is_reorganised)().map_err(io::Error::other)? {
            return Err(io::Error::other("the job's blocks have been replaced"));
        }
        let sync_rows = self.rows.flush()?;
        let standing = self.current_standing();
        let job = Job { rows: standing.rows.counts, ..self.job.borrow().clone() };
        let mut changes = Changes::default();
        changes.0.put(Part::Checkpoint.of(job.id), bytes);
        changes.put(Part::Standing.of(job.id), &standing);
        changes.put(Part::Job.of(job.id), &job);
        if self.has_first_advanced() {
            changes.0.delete(Part::Strikes.of(job.id));
        }

        let queue = Arc::clone(self.queue);
        let live = self.job.clone();
        self.saving = Some(thread::Builder::new().name("checkpoint".into()).spawn(move || {
            sync_rows()?;
            queue.store.write_lightly(changes).map_err(io::Error::other)?;
            live.send_modify(|live| live.rows = job.rows);
            Ok(())
        })?);
        Ok(())
    }
}

impl Drop for Tracker<'_> {
    /// After a panic, a checkpoint must not land on top of the job's failure.
    fn drop(&mut self) {
        self.saving.take().map(JoinHandle::join);
    }
}
