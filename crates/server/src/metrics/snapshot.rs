//! Gauges of one moment, so that a job's series end when the job does.

use super::{Metrics, register};
use crate::job::JobProgress;
use prometheus::{Encoder, GaugeVec, Opts, Registry, TextEncoder};
use std::{path::Path, time::Duration};
use substate_jobs::Progress;

#[derive(Default)]
pub(super) struct Snapshot(Registry);

/// A server's job that has a turn, or the work of a command.
pub(super) struct RunningJob<'a> {
    pub(super) slot: usize,
    pub(super) id: Option<u64>,
    pub(super) kind: &'a str,
    pub(super) progress: JobProgress,
    /// The time since a running job last reported progress.
    pub(super) idle: Duration,
}

impl Snapshot {
    pub(super) fn gauges(&self, name: &str, help: &str, labels: &[&str]) -> GaugeVec {
        register(&self.0, GaugeVec::new(Opts::new(name, help).namespace("substate"), labels))
    }

    pub(super) fn gauge(&self, name: &str, help: &str, value: Option<u64>) {
        set(&self.gauges(name, help, &[]), &[], value.map(|value| value as f64));
    }

    pub(super) fn jobs(&self, running: &[RunningJob<'_>]) {
        self.gauge("jobs_running", "Jobs that have a turn", Some(running.len() as u64));
        let by_slot = |name, help| self.gauges(name, help, &["slot", "type"]);
        let id = by_slot("job_id", "The job that runs in a slot");
        let fraction = by_slot("job_progress_ratio", "The share of a running job that is done");
        let left = by_slot("job_remaining_seconds", "The time that a running job still needs");
        let idle = by_slot("job_idle_seconds", "The time since it last reported progress");
        for job in running {
            let labels = [&job.slot.to_string(), job.kind];
            set(&id, &labels, job.id.map(|id| id as f64));
            set(&fraction, &labels, job.progress.done.fraction);
            set(&left, &labels, job.progress.seconds_left);
            set(&idle, &labels, Some(job.idle.as_secs_f64()));
        }
        let mut progresses = running.iter().map(|job| job.progress.done);
        if let Some(recording) = progresses.find(|done| done.tip.or(done.height).is_some()) {
            self.recorder(recording);
        }
    }

    fn recorder(&self, Progress { height, tip, unknown_fork_at, .. }: Progress) {
        self.gauge("recorder_height", "The block that the running record job has reached", height);
        let lag = tip.zip(height).map(|(tip, height)| tip.saturating_sub(height));
        self.gauge("recorder_lag_blocks", "How far that is behind its node", lag);
        self.gauge(
            "recorder_unknown_fork_timestamp_seconds",
            "When the node begins a fork that this version lacks, or 0",
            Some(unknown_fork_at.unwrap_or(0)),
        );
    }

    pub(super) fn following(&self, is_following: bool) {
        let help = "Whether a job follows a node, if one is configured to";
        self.gauge("recorder_following", help, Some(is_following.into()));
    }

    pub(super) fn disks(&self, folders: &[(&str, &Path)]) {
        let available =
            self.gauges("disk_available_bytes", "Free space under a folder", &["folder"]);
        let total = self.gauges("disk_size_bytes", "All space under it", &["folder"]);
        for (name, path) in folders {
            let disk = fs4::statvfs(path).ok();
            set(&available, &[name], disk.as_ref().map(|disk| disk.available_space() as f64));
            set(&total, &[name], disk.as_ref().map(|disk| disk.total_space() as f64));
        }
    }

    /// These gauges and the counters, in Prometheus's text format.
    pub(super) fn encode(self, counters: &Metrics) -> Vec<u8> {
        let mut text = Vec::new();
        let families = [counters.registry.gather(), self.0.gather()].concat();
        TextEncoder.encode(&families, &mut text).expect("gathered families are never empty");
        text
    }
}

pub(super) fn set(gauges: &GaugeVec, labels: &[&str], value: Option<f64>) {
    if let Some(value) = value {
        gauges.with_label_values(labels).set(value);
    }
}
