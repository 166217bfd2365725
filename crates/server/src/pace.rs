//! How fast work is going, and how long the rest will take.

use crate::job::JobProgress;
use std::time::{Duration, Instant};
use substate_jobs::Progress;

/// The pace is taken over one to two of these.
const WINDOW: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Pace {
    /// Where the work stood at the start of the last window and of this one.
    marks: Option<[(Instant, Progress); 2]>,
}

impl Pace {
    pub(crate) fn measure(&mut self, now: Instant, done: Progress) -> JobProgress {
        let marks = self.marks.get_or_insert([(now, done); 2]);
        if now - marks[1].0 > WINDOW {
            *marks = [marks[1], (now, done)];
        }
        let (start, then) = marks[0];
        let seconds = (now - start).as_secs_f64();
        let rate = |gain: f64| (gain > 0.0 && seconds > 0.0).then(|| gain / seconds);
        let left = |now: f64| Some((1.0 - now) / rate(now - then.fraction.unwrap_or(0.0))?);
        JobProgress {
            done,
            transactions_per_second: rate(done.transactions as f64 - then.transactions as f64),
            seconds_left: done.fraction.and_then(left),
        }
    }
}
