//! Prometheus metrics. Every label takes its values from the program or from its configuration.

mod exporter;
mod service;
mod snapshot;

pub use exporter::Exporter;
pub(crate) use service::scrape;

use crate::job::{Job, Status, unix_seconds};
use jiff::Timestamp;
use prometheus::{
    Gauge, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts, Registry, core::Collector,
};
use std::time::Duration;
use strum::VariantArray;
use substate_jobs::{Progress, Study, studies::replay::Replay};

const LATENCY_BUCKETS_SECONDS: [f64; 12] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0];

type Count = fn(&Progress) -> u64;

const WORK: [(&str, &str, Count); 7] = [
    ("substate_blocks_total", "Blocks done by jobs", |done| done.blocks),
    ("substate_transactions_total", "Transactions done by jobs", |done| done.transactions),
    ("substate_gas_total", "The gas of the transactions done by jobs", |done| done.gas),
    ("substate_findings_total", "Findings that make a job fail", |done| done.findings),
    ("substate_affected_total", "Transactions that a change affects", |done| done.affected),
    ("substate_node_calls_total", "Calls that a node has answered", |done| done.node_calls),
    ("substate_node_retries_total", "Times that a node was asked again", |done| done.node_retries),
];

/// What is counted as it happens. Everything else is read at each scrape.
pub(crate) struct Metrics {
    registry: Registry,
    /// The counts of a job's progress, by its type.
    work: Vec<(IntCounterVec, Count)>,
    mismatches: IntCounter,
    engine_faults: IntCounter,
    last_mismatch: Gauge,
    finished: IntCounterVec,
    latency: HistogramVec,
}

fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<C>,
) -> C {
    let metric = metric.expect("names and labels are constants");
    registry.register(Box::new(metric.clone())).expect("each name is used once");
    metric
}

impl Metrics {
    pub(crate) fn new<'a>(job_types: impl IntoIterator<Item = &'a str>) -> Self {
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        (registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self())))
            .expect("the registry is empty");
        let counters = |name: &str, help: &str, labels: &[&str]| {
            register(&registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let latency = HistogramOpts::new(
            "substate_http_request_duration_seconds",
            "Time to the start of an answer",
        );
        let metrics = Self {
            work: Vec::from_iter(
                WORK.map(|(name, help, count)| (counters(name, help, &["type"]), count)),
            ),
            finished: counters(
                "substate_jobs_finished_total",
                "Jobs that have ended",
                &["type", "status"],
            ),
            mismatches: register(
                &registry,
                IntCounter::new("substate_mismatches_total", "Mismatches that no baseline has"),
            ),
            engine_faults: register(
                &registry,
                IntCounter::new(
                    "substate_engine_faults_total",
                    "Transactions that matched only on the reference engine",
                ),
            ),
            last_mismatch: register(
                &registry,
                Gauge::new(
                    "substate_last_mismatch_timestamp_seconds",
                    "When the last of those was found",
                ),
            ),
            latency: register(
                &registry,
                HistogramVec::new(
                    latency.buckets(LATENCY_BUCKETS_SECONDS.into()),
                    &["route", "status"],
                ),
            ),
            registry,
        };
        // A series that starts above zero would hide its first increase.
        for kind in job_types {
            metrics.count_progress(kind, &Progress::default(), &Progress::default());
            for status in Status::VARIANTS.iter().filter(|status| status.is_final()) {
                metrics.finished.with_label_values::<&str>(&[kind, status.into()]);
            }
        }
        metrics
    }

    pub(crate) fn count_progress(&self, kind: &str, before: &Progress, now: &Progress) {
        // A recording counts from zero in each of its turns.
        let gain =
            |count: Count| count(now).checked_sub(count(before)).unwrap_or_else(|| count(now));
        for (counters, count) in &self.work {
            counters.with_label_values(&[kind]).inc_by(gain(*count));
        }
        if kind == Replay::NAME {
            self.count_mismatches(gain(|done| done.findings - done.engine_faults));
            self.count_engine_faults(gain(|done| done.engine_faults));
        }
    }

    pub(crate) fn count_mismatches(&self, count: u64) {
        if count > 0 {
            self.mismatches.inc_by(count);
            self.last_mismatch.set(unix_seconds(Timestamp::now()));
        }
    }

    pub(crate) fn count_engine_faults(&self, count: u64) {
        self.engine_faults.inc_by(count);
    }

    pub(crate) fn count_finished(&self, job: &Job) {
        self.finished.with_label_values::<&str>(&[&job.kind, job.status.into()]).inc();
    }

    pub(crate) fn count_request(&self, route: &str, status: &str, time: Duration) {
        self.latency.with_label_values(&[route, status]).observe(time.as_secs_f64());
    }
}
