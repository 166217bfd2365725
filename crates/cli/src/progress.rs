use crate::metrics;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};
use substate_jobs::{Monitor, Progress};
use substate_report::format::counted;
use substate_shards::Transfer;

const STEPS: u64 = 100_000;
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
/// How often a log, which cannot show a bar, gets a line.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// Progress on stderr.
pub(crate) struct Bar {
    bar: ProgressBar,
    doing: &'static str,
    latest: Progress,
    last_shown: Instant,
}

impl Bar {
    pub(crate) fn new(doing: &'static str) -> Self {
        let bar = ProgressBar::new(STEPS).with_prefix(doing).with_finish(ProgressFinish::AndClear);
        // Some work has a long first part that it cannot measure.
        bar.set_style(
            ProgressStyle::with_template("{prefix} {spinner} {elapsed}").expect("it is valid"),
        );
        bar.enable_steady_tick(REDRAW_INTERVAL);
        metrics::observe(Some(Progress::default()));
        Self { bar, doing, latest: Progress::default(), last_shown: Instant::now() }
    }

    /// Shows progress, and says whether to go on.
    pub(crate) fn step(&mut self, progress: Progress) -> ControlFlow<()> {
        self.progress(progress);
        crate::console::go_on()
    }

    /// Shows how far shards have been moved, and says whether to go on.
    pub(crate) fn show_transfer(&mut self, moved: &Transfer, share: f64) -> ControlFlow<()> {
        let Transfer { blocks, transactions, gas, .. } = *moved;
        let fraction = Some(share);
        self.step(Progress { fraction, blocks, transactions, gas, ..Progress::default() })
    }

    /// What has been done so far, in words.
    pub(crate) fn done(&self) -> String {
        let Progress { blocks, transactions, findings, .. } = self.latest;
        let mut parts = vec![counted(transactions, "transaction")];
        for (count, noun) in [(blocks, "block"), (findings, "finding")] {
            if count > 0 {
                parts.push(counted(count, noun));
            }
        }
        parts.join(", ")
    }
}

impl Monitor for Bar {
    fn progress(&mut self, progress: Progress) {
        self.latest = progress;
        metrics::observe(Some(progress));
        let is_hidden = self.bar.is_hidden();
        if self.last_shown.elapsed() < if is_hidden { LOG_INTERVAL } else { REDRAW_INTERVAL } {
            return;
        }
        self.last_shown = Instant::now();
        if is_hidden {
            return tracing::info!("{}: {}", self.doing, self.done());
        }
        let template = match progress.fraction {
            Some(_) => "{prefix} [{bar:24}] {percent:>3}%  {eta} left  {wide_msg}",
            None => "{prefix} {spinner} {wide_msg}",
        };
        self.bar.set_style(
            ProgressStyle::with_template(template).expect("it is valid").progress_chars("=> "),
        );
        self.bar.set_position((progress.fraction.unwrap_or(0.0) * STEPS as f64) as u64);
        self.bar.set_message(self.done());
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        metrics::observe(None);
    }
}
