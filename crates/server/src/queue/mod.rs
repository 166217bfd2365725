//! Accepted jobs: storing them, finding them, ending them and forgetting them.

mod cancellation;
mod catalog;
mod scheduler;
mod tracker;
mod turn;

pub(crate) use catalog::Filter;

use crate::{
    Limits,
    error::{Code, Problem},
    job::{Job, Status, unix_seconds},
    metrics::Metrics,
    rows::RowIndex,
    store::{Changes, NEXT_ID_KEY, Part, Store, StoreError},
};
use catalog::{Catalog, Entry};
use jiff::Timestamp;
use parking_lot::{Condvar, Mutex};
use scheduler::{Place, Running};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::atomic::Ordering, time::Duration};
use strum::VariantArray;
use substate_jobs::{JobError, JobSpec, Scope, Versions, Workspace, summary_of};
use tokio::sync::watch;

/// No id is given out twice, even if its job is deleted.
/// A job fails once the server has died during this many of its turns in a row.
const MAX_STRIKES: u32 = 3;

pub(crate) struct Queue {
    pub(crate) workspace: Workspace,
    pub(crate) store: Store,
    pub(crate) metrics: Metrics,
    pub(crate) limits: Limits,
    checkpoint_every: Duration,
    /// Never held while a disk is read or written.
    state: Mutex<State>,
    /// Wakes the scheduler.
    changed: Condvar,
    /// Held to take in a writer's commits, and to read what must be all of one moment.
    catching_up: Mutex<()>,
}

struct State {
    catalog: Catalog,
    unfinished: BTreeMap<u64, Place>,
    /// Jobs that have an id, and are on their way to the disk.
    arriving: usize,
    next_id: u64,
}

/// Where a job stands. It is written together with the checkpoint that it describes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Standing {
    scope: Scope,
    /// What made the checkpoint.
    versions: Versions,
    pub(crate) rows: RowIndex,
}

impl Queue {
    /// Jobs that were unfinished when the last server ended are queued again.
    pub(crate) fn open(
        workspace: Workspace,
        store: Store,
        limits: Limits,
        checkpoint_every: Duration,
    ) -> Result<Self, StoreError> {
        let catalog = Catalog::new(store.all(Part::Entry)?);
        let mut unfinished = BTreeMap::new();
        let mut fatal = Vec::new();
        for id in catalog.unfinished() {
            let Some(mut job) = store.get::<Job>(Part::Job.of(id))? else { continue };
            job.pause();
            // A request that no longer parses fails its own job, when its turn comes.
            let request = store.get(Part::Request.of(id)).ok().flatten();
            let spec = request.and_then(|request| workspace.job_types.parse(request).ok());
            let strikes = store.get::<u32>(Part::Strikes.of(id))?.unwrap_or(0);
            if strikes >= MAX_STRIKES {
                fatal.push(job);
                continue;
            }
            let mut place = Place::new(job, spec.as_ref());
            place.is_suspect = strikes + 1 == MAX_STRIKES;
            unfinished.insert(id, place);
        }
        let next_id = store.get(NEXT_ID_KEY)?.unwrap_or(1).max(catalog.last_id() + 1);
        let state = Mutex::new(State { catalog, unfinished, arriving: 0, next_id });
        let metrics = Metrics::new(workspace.job_types.iter().map(|kind| kind.name));
        let queue = Self {
            workspace,
            store,
            metrics,
            limits,
            checkpoint_every,
            state,
            changed: Condvar::new(),
            catching_up: Mutex::new(()),
        };
        for job in fatal {
            let problem =
                "the server died three times in a row while this job ran and made no progress";
            let job = Job { error: Some(Code::Crashed.because(problem)), ..job };
            queue.finish(job, Status::Failed, Changes::default(), 0);
        }
        Ok(queue)
    }

    /// Takes in what any writer has committed.
    pub(crate) fn catch_up(&self) -> Result<(), JobError> {
        self.with_latest(|_| Ok::<_, JobError>(()))
    }

    /// The same, and then reads.
    pub(crate) fn with_latest<T, E: Into<JobError>>(
        &self,
        read: impl FnOnce(&substate_archive::Archive) -> Result<T, E>,
    ) -> Result<T, JobError> {
        let archive = self.workspace.archive()?;
        let _only = self.catching_up.lock();
        archive.catch_up()?;
        read(archive).map_err(Into::into)
    }

    /// Returns once the job is on the disk.
    pub(crate) fn submit(&self, spec: &JobSpec, check: Option<String>) -> Result<Job, Problem> {
        let scope = self.with_latest(Scope::of)?;
        spec.check(&self.workspace, &scope)?;
        let summary = spec.summary();
        let job = {
            let mut state = self.state.lock();
            if state.unfinished.len() + state.arriving >= self.limits.queue.get() {
                return Err(Code::QueueFull
                    .because(format_args!("{} jobs are unfinished", self.limits.queue)));
            }
            (state.arriving, state.next_id) = (state.arriving + 1, state.next_id + 1);
            Job::new(state.next_id - 1, spec.kind(), summary, check)
        };
        let standing =
            Standing { scope, versions: self.workspace.versions(), rows: RowIndex::default() };
        let mut changes = Changes::default();
        let entry = Entry::of(&job, changes.put(Part::Request.of(job.id), spec));
        changes.put(Part::Entry.of(job.id), &entry);
        changes.put(Part::Job.of(job.id), &job);
        changes.put(Part::Standing.of(job.id), &standing);
        let written = self.store.write(changes);

        let mut state = self.state.lock();
        state.arriving -= 1;
        written?;
        state.catalog.put(entry);
        state.unfinished.insert(job.id, Place::new(job.clone(), Some(spec)));
        self.changed.notify_all();
        Ok(job)
    }

    /// A job as it is now, and each later change.
    pub(crate) fn watch(&self, id: u64) -> Result<watch::Receiver<Job>, Problem> {
        if let Some(place) = self.state.lock().unfinished.get(&id) {
            return Ok(place.job.subscribe());
        }
        let job = self.store.get(Part::Job.of(id))?;
        Ok(watch::channel(job.ok_or_else(|| no_such_job(id))?).1)
    }

    pub(crate) fn job(&self, id: u64) -> Result<Job, Problem> {
        let mut job = self.watch(id)?.borrow().clone();
        // A store of format 1 has no summaries.
        if job.summary.is_none() {
            job.summary = self.store.get(Part::Request.of(id))?.as_ref().map(summary_of);
        }
        Ok(job)
    }

    /// The ids of up to `limit` matching jobs from `from` downwards, and how many match in all.
    pub(crate) fn find(&self, filter: &Filter, from: u64, limit: usize) -> (Vec<u64>, usize) {
        self.state.lock().catalog.find(filter, from, limit)
    }

    /// Ends a waiting job at once, and asks a running one to end. `false` if there is no need.
    pub(crate) fn cancel(&self, id: u64) -> bool {
        let mut state = self.state.lock();
        let Some(place) = state.unfinished.get_mut(&id).filter(|place| !place.is_canceled) else {
            return false;
        };
        place.is_canceled = true;
        if let Some(running) = &place.running {
            running.interrupt.store(true, Ordering::Relaxed);
        } else {
            let job = place.job.borrow().clone();
            drop(state);
            self.finish_canceled(job);
        }
        true
    }

    /// Counts a turn against a job until that turn has ended or made progress.
    fn add_strike(&self, id: u64) -> Result<(), StoreError> {
        let strikes = self.store.get::<u32>(Part::Strikes.of(id))?.unwrap_or(0);
        let mut changes = Changes::default();
        changes.put(Part::Strikes.of(id), &(strikes + 1));
        self.store.write_lightly(changes)
    }

    fn clear_strikes(&self, id: u64) {
        let mut changes = Changes::default();
        changes.0.delete(Part::Strikes.of(id));
        if let Err(error) = self.store.write_lightly(changes) {
            tracing::warn!("job {id}: {}", substate_model::describe(&error));
        }
    }

    /// Stores a job's end together with `changes`, and only then lets it be seen.
    fn finish(&self, mut job: Job, status: Status, mut changes: Changes, result_bytes: u64) {
        job.finish(status);
        let request_bytes = self.state.lock().catalog.get(job.id).map_or(0, |entry| entry.bytes);
        let entry = Entry::of(&job, request_bytes + result_bytes + job.rows.file_bytes);
        changes.put(Part::Entry.of(job.id), &entry);
        changes.put(Part::Job.of(job.id), &job);
        changes.0.delete(Part::Checkpoint.of(job.id));
        changes.0.delete(Part::Strikes.of(job.id));
        if let Err(error) = self.store.write(changes) {
            // On the disk it is still unfinished, so the next server runs it again.
            (job.status, job.verdict, job.error) = (Status::Failed, None, Some(error.into()));
        }
        match &job.error {
            Some(error) => tracing::warn!("job {} failed: {}", job.id, error.message),
            None => tracing::debug!("job {} {}", job.id, <&str>::from(status)),
        }
        self.metrics.count_finished(&job);

        let mut state = self.state.lock();
        state.catalog.put(Entry { status: job.status, ..entry });
        if let Some(place) = state.unfinished.remove(&job.id) {
            place.job.send_replace(job);
        }
        self.changed.notify_all();
    }

    /// Deletes those of the jobs that have finished, and says how many they were.
    pub(crate) fn delete(&self, ids: &[u64]) -> Result<usize, StoreError> {
        let mut changes = Changes::default();
        let finished: Vec<u64> = {
            let state = self.state.lock();
            changes.put(NEXT_ID_KEY, &state.next_id);
            let is_finished =
                |id: &u64| state.catalog.get(*id).is_some_and(|entry| entry.status.is_final());
            ids.iter().copied().filter(is_finished).collect()
        };
        if finished.is_empty() {
            return Ok(0);
        }
        // Rows go first: a crash in between leaves a job to delete again, and no stray file.
        for id in &finished {
            self.store.remove_rows(*id)?;
            Part::VARIANTS.iter().for_each(|part| changes.0.delete(part.of(*id)));
        }
        self.store.write(changes)?;
        self.state.lock().catalog.remove(&finished);
        Ok(finished.len())
    }

    /// Deletes the finished jobs that are past the limits of age, number and size.
    pub(crate) fn prune(&self) -> Result<usize, StoreError> {
        let excess = self.state.lock().catalog.excess(&self.limits, unix_seconds(Timestamp::now()));
        self.delete(&excess)
    }

    /// Whether any unfinished job meets a condition.
    pub(crate) fn any_unfinished(&self, condition: impl Fn(&Job, bool) -> bool) -> bool {
        self.state
            .lock()
            .unfinished
            .values()
            .any(|place| condition(&place.job.borrow(), place.is_endless))
    }

    /// How many jobs wait for a turn; and each running job, with its slot and its idle time.
    pub(crate) fn activity(&self) -> (usize, Vec<(usize, Job, Duration)>) {
        let state = self.state.lock();
        let describe = |place: &Place| {
            let Running { slot, last_advance, .. } = place.running.as_ref()?;
            Some((*slot, place.job.borrow().clone(), last_advance.lock().elapsed()))
        };
        let running: Vec<_> = state.unfinished.values().filter_map(describe).collect();
        (state.unfinished.len() - running.len(), running)
    }
}

pub(crate) fn no_such_job(id: u64) -> Problem {
    Code::NotFound.because(format_args!("there is no job {id}")).at("id")
}
