//! Whose turn it is.
//!
//! The job that has had the least time goes first, and takes the slot of one that has had much
//! more. So a short job never waits for a long one, and long ones take turns of doubling length,
//! which keeps the cost of resuming small. Jobs that record share a single slot of their own.

use super::{Queue, State};
use crate::job::{Job, Status};
use parking_lot::Mutex;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};
use substate_jobs::JobSpec;
use tokio::sync::watch;

/// How often turns are reconsidered when nothing happens.
const TICK: Duration = Duration::from_millis(100);
const SHORTEST_TURN: Duration = Duration::from_secs(1);

/// An unfinished job's place in the queue.
pub(super) struct Place {
    pub(super) job: watch::Sender<Job>,
    pub(super) running: Option<Running>,
    pub(super) is_canceled: bool,
    pub(super) is_endless: bool,
    /// One more crash would fail it, so its next turn is alone, and no other job takes the blame.
    pub(super) is_suspect: bool,
    writes: bool,
    /// The time of its earlier turns.
    served: Duration,
}

#[derive(Clone)]
pub(super) struct Running {
    /// Zero for the job that records. Metrics are labelled by slot, as ids have no bound.
    pub(super) slot: usize,
    pub(super) interrupt: Arc<AtomicBool>,
    pub(super) last_advance: Arc<Mutex<Instant>>,
    since: Instant,
}

impl Running {
    pub(super) const fn writes(&self) -> bool {
        self.slot == 0
    }
}

impl Place {
    pub(super) fn new(job: Job, spec: Option<&JobSpec>) -> Self {
        Self {
            job: watch::Sender::new(job),
            running: None,
            is_canceled: false,
            is_suspect: false,
            is_endless: spec.is_some_and(JobSpec::is_endless),
            writes: spec.is_some_and(JobSpec::writes),
            served: Duration::ZERO,
        }
    }

    pub(super) fn end_turn(&mut self) {
        self.served = self.service();
        self.running = None;
        self.is_suspect = false;
    }

    fn service(&self) -> Duration {
        self.served + self.running.as_ref().map_or(Duration::ZERO, |turn| turn.since.elapsed())
    }

    fn gives_way_to(&self, other: &Self) -> bool {
        self.running.as_ref().is_some_and(|turn| turn.since.elapsed() >= SHORTEST_TURN)
            && self.service() > other.served * 2
    }
}

impl Queue {
    /// Gives out turns until `stop` is set. Then it has each running job save a checkpoint, and
    /// waits up to `patience` for that.
    pub(crate) fn schedule(self: &Arc<Self>, stop: &AtomicBool, patience: Duration) {
        let mut state = self.state.lock();
        while !stop.load(Ordering::Relaxed) {
            self.fill(&mut state, true, 0..=0);
            let has_suspect =
                state.unfinished.values().any(|place| place.is_suspect && !place.writes);
            let slots = if has_suspect { 1 } else { usize::from(self.limits.running.get()) };
            self.fill(&mut state, false, 1..=slots);
            self.changed.wait_for(&mut state, TICK);
        }
        for turn in state.unfinished.values().filter_map(|place| place.running.as_ref()) {
            turn.interrupt.store(true, Ordering::Relaxed);
        }
        let is_busy =
            |state: &mut State| state.unfinished.values().any(|place| place.running.is_some());
        self.changed.wait_while_for(&mut state, is_busy, patience);
    }

    fn fill(self: &Arc<Self>, state: &mut State, writes: bool, slots: impl Iterator<Item = usize>) {
        let lane = state.unfinished.iter_mut().filter(|(_, place)| place.writes == writes);
        let (mut running, mut waiting): (Vec<_>, Vec<_>) =
            lane.partition(|(_, place)| place.running.is_some());
        waiting.retain(|(_, place)| !place.is_canceled);
        waiting.sort_by_key(|(_, place)| place.served);
        let mut waiting = waiting.into_iter();

        let turns = |place: &(&u64, &mut Place)| place.1.running.clone();
        let taken: Vec<_> = running.iter().filter_map(turns).map(|turn| turn.slot).collect();
        for (slot, (id, place)) in slots.filter(|slot| !taken.contains(slot)).zip(&mut waiting) {
            let now = Instant::now();
            let turn = Running {
                slot,
                interrupt: Arc::default(),
                last_advance: Arc::new(now.into()),
                since: now,
            };
            let queue = Arc::clone(self);
            let job = place.job.clone();
            let given = turn.clone();
            match thread::Builder::new()
                .name("job".into())
                .spawn(move || queue.take_turn(&job, &given))
            {
                Ok(_) => place.running = Some(turn),
                Err(error) => {
                    return tracing::warn!("job {id} waits, as no thread can be started: {error}");
                }
            }
            if let Some(entry) = state.catalog.get(*id) {
                state.catalog.put(super::Entry { status: Status::Processing, ..entry.clone() });
            }
        }

        running.sort_by_cached_key(|(_, place)| std::cmp::Reverse(place.service()));
        for ((_, longest), (_, next)) in running.iter().zip(waiting) {
            if longest.gives_way_to(next)
                && let Some(turn) = &longest.running
            {
                turn.interrupt.store(true, Ordering::Relaxed);
            }
        }
    }
}
