//! Prometheus metrics. Every label takes its values from the program or from its configuration.

use crate::{
    checks::{self, Routine},
    error::Problem,
    job::{Job, Status, unix_seconds},
    queue::Queue,
};
use jiff::Timestamp;
use prometheus::{
    Encoder, Gauge, GaugeVec, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts,
    Registry, TextEncoder, core::Collector,
};
use std::time::Duration;
use strum::VariantArray;
use substate_jobs::{JobTypes, Progress, Study, studies::replay::Replay};

const LATENCY_BUCKETS_SECONDS: [f64; 12] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0];

/// What is counted as it happens. Everything else is read at each scrape.
pub(crate) struct Metrics {
    registry: Registry,
    transactions: IntCounterVec,
    gas: IntCounterVec,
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
    pub(crate) fn new(job_types: &JobTypes) -> Self {
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        (registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self())))
            .expect("the registry is empty");
        let counters = |name: &str, help: &str, labels| {
            register(&registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let latency = HistogramOpts::new(
            "substate_http_request_duration_seconds",
            "Time to the start of an answer",
        );
        let metrics = Self {
            transactions: counters(
                "substate_transactions_total",
                "Transactions done by jobs",
                &["type"],
            ),
            gas: counters("substate_gas_total", "The gas of those transactions", &["type"]),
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
        for kind in job_types.iter().map(|kind| kind.name) {
            metrics.count_progress(kind, &Progress::default(), &Progress::default());
            for status in Status::VARIANTS.iter().filter(|status| status.is_final()) {
                metrics.finished.with_label_values::<&str>(&[kind, status.into()]);
            }
        }
        metrics
    }

    pub(crate) fn count_progress(&self, kind: &str, before: &Progress, now: &Progress) {
        // A recording counts from zero in each of its turns.
        let gain = |count: fn(&Progress) -> u64| {
            count(now).checked_sub(count(before)).unwrap_or_else(|| count(now))
        };
        self.transactions.with_label_values::<&str>(&[kind]).inc_by(gain(|done| done.transactions));
        self.gas.with_label_values::<&str>(&[kind]).inc_by(gain(|done| done.gas));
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

/// Every metric, in the text format.
pub(crate) fn scrape(queue: &Queue, routine: &Routine) -> Result<Vec<u8>, Problem> {
    let snapshot = Snapshot::default();
    snapshot.jobs(queue);
    snapshot.checks(queue, routine)?;
    snapshot.storage(queue)?;
    let mut text = Vec::new();
    let families = [queue.metrics.registry.gather(), snapshot.0.gather()].concat();
    TextEncoder.encode(&families, &mut text).map_err(std::io::Error::other)?;
    Ok(text)
}

/// Gauges of one moment, so that a job's series end when the job does.
#[derive(Default)]
struct Snapshot(Registry);

impl Snapshot {
    fn gauges(&self, name: &str, help: &str, labels: &[&str]) -> GaugeVec {
        register(&self.0, GaugeVec::new(Opts::new(name, help).namespace("substate"), labels))
    }

    fn gauge(&self, name: &str, help: &str, value: Option<u64>) {
        set(&self.gauges(name, help, &[]), &[], value.map(|value| value as f64));
    }

    fn jobs(&self, queue: &Queue) {
        let (waiting, running) = queue.activity();
        self.gauge("queue_depth", "Jobs that wait for a turn", Some(waiting as u64));
        self.gauge("jobs_running", "Jobs that have a turn", Some(running.len() as u64));
        let by_slot = |name, help| self.gauges(name, help, &["slot", "type"]);
        let id = by_slot("job_id", "The job that runs in a slot");
        let fraction = by_slot("job_progress_ratio", "How far it has come");
        let left = by_slot("job_remaining_seconds", "The time that it still needs");
        let idle = by_slot("job_idle_seconds", "The time since it last reported progress");
        for (slot, job, idle_time) in &running {
            let labels = [&slot.to_string(), job.kind.as_str()];
            set(&id, &labels, Some(job.id as f64));
            set(&fraction, &labels, job.progress.done.fraction);
            set(&left, &labels, job.progress.seconds_left);
            set(&idle, &labels, Some(idle_time.as_secs_f64()));
        }
        let recording = running
            .iter()
            .map(|(_, job, _)| job.progress.done)
            .find(|done| done.tip.or(done.height).is_some());
        let Progress { height, tip, .. } = recording.unwrap_or_default();
        self.gauge("recorder_height", "The block that the running record job has reached", height);
        let lag = tip.zip(height).map(|(tip, height)| tip.saturating_sub(height));
        self.gauge("recorder_lag_blocks", "How far that is behind its node", lag);
    }

    fn checks(&self, queue: &Queue, routine: &Routine) -> Result<(), Problem> {
        let expected = self.gauges(
            "recorder_following",
            "Whether a job follows a node, if one is configured to",
            &[],
        );
        let is_following = queue.any_unfinished(|_, is_endless| is_endless);
        set(
            &expected,
            &[],
            (is_following || routine.follows()).then_some(f64::from(u8::from(is_following))),
        );

        let by_check = |name, help| self.gauges(name, help, &["check"]);
        let accuracy =
            by_check("check_accuracy_ratio", "The share that matched in a check's last run");
        let mismatches =
            by_check("check_mismatches", "Mismatches of that run that its baseline lacks");
        let finished = by_check("check_finished_timestamp_seconds", "When that run ended");
        let deadline = by_check(
            "check_deadline_timestamp_seconds",
            "When the next is overdue: two intervals on",
        );
        for (name, (every, _)) in &routine.checks {
            let labels = [name.as_str()];
            let outcome = checks::outcome(&queue.store, name)?;
            set(
                &accuracy,
                &labels,
                outcome.map(|last| last.matched as f64 / last.transactions as f64),
            );
            set(&mismatches, &labels, outcome.map(|last| last.new_mismatches as f64));
            set(&finished, &labels, outcome.map(|last| last.finished_at));
            let since = checks::timing(&queue.store, name)?.map(|timing| timing.since);
            let start = outcome.map(|last| last.finished_at).or(since);
            set(&deadline, &labels, start.map(|start| start + 2.0 * every.as_secs_f64()));
        }
        Ok(())
    }

    fn storage(&self, queue: &Queue) -> Result<(), Problem> {
        let (held, totals) = queue.with_latest(|archive| {
            archive.ranges().and_then(|held| Ok((held, archive.totals()?)))
        })?;
        self.gauge("archive_blocks", "Blocks held", Some(held.count()));
        self.gauge("archive_height", "The highest of them", held.last());
        self.gauge(
            "archive_transactions",
            "Their transactions",
            Some(totals.iter().map(|part| part.transactions).sum()),
        );

        let replayer = queue.workspace.replayer()?;
        for (name, help, property) in [
            ("rocksdb_file_bytes", "The size of a table's files", "rocksdb.live-sst-files-size"),
            (
                "rocksdb_memtable_bytes",
                "What it has in memory and not yet in files",
                "rocksdb.size-all-mem-tables",
            ),
            (
                "rocksdb_reader_bytes",
                "The memory of its indexes and filters",
                "rocksdb.estimate-table-readers-mem",
            ),
        ] {
            let gauges = self.gauges(name, help, &["table"]);
            replayer
                .archive()
                .properties(property)
                .for_each(|(table, value)| set(&gauges, &[table], Some(value as f64)));
        }
        let shared_cache = replayer
            .archive()
            .properties("rocksdb.block-cache-usage")
            .map(|(_, bytes)| bytes)
            .max();
        self.gauge("rocksdb_block_cache_bytes", "The cache that the tables share", shared_cache);
        let (contracts, bytes) = replayer.code().usage();
        self.gauge(
            "code_cache_contracts",
            "Contracts that are analysed and in memory",
            Some(contracts as u64),
        );
        self.gauge("code_cache_bytes", "Their size", Some(bytes));

        let available =
            self.gauges("disk_available_bytes", "Free space under a folder", &["folder"]);
        let total = self.gauges("disk_size_bytes", "All space under it", &["folder"]);
        for (name, path) in
            [("archive", queue.workspace.path.as_path()), ("jobs", queue.store.folder())]
        {
            let disk = fs4::statvfs(path).ok();
            set(&available, &[name], disk.as_ref().map(|disk| disk.available_space() as f64));
            set(&total, &[name], disk.as_ref().map(|disk| disk.total_space() as f64));
        }
        Ok(())
    }
}

fn set(gauges: &GaugeVec, labels: &[&str], value: Option<f64>) {
    if let Some(value) = value {
        gauges.with_label_values(labels).set(value);
    }
}
