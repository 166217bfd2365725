//! Many requests at once.

use itertools::Itertools;
use std::{
    thread,
    time::{Duration, Instant},
};

const LOAD_TIME: Duration = Duration::from_secs(2);

/// The seconds that each request took, in ascending order.
pub(crate) struct Load(Vec<f64>);

impl Load {
    /// As many numbered requests as `connections` get through in [`LOAD_TIME`].
    pub(crate) fn run(connections: usize, request: impl Fn(usize) + Sync) -> Self {
        let start = Instant::now();
        let connection = |first: usize| {
            let numbers =
                (first..).step_by(connections).take_while(|_| start.elapsed() < LOAD_TIME);
            numbers.map(|number| timed(|| request(number))).collect_vec()
        };
        thread::scope(|scope| {
            let threads =
                (0..connections).map(|first| scope.spawn(move || connection(first))).collect_vec();
            let seconds =
                threads.into_iter().flat_map(|it| it.join().expect("every request succeeds"));
            Self(seconds.sorted_by(f64::total_cmp).collect())
        })
    }

    pub(crate) fn per_second(&self) -> f64 {
        self.0.len() as f64 / LOAD_TIME.as_secs_f64()
    }

    pub(crate) fn p99(&self) -> f64 {
        self.0[self.0.len() * 99 / 100]
    }
}

pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}
