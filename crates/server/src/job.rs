//! A job as it is stored and served.

use crate::error::Problem;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_jobs::{Progress, Verdict};

/// A job, without its request and its result.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Job {
    /// Counts from 1, in order of submission.
    pub(crate) id: u64,
    /// The type of its request, such as `replay`.
    #[serde(rename = "type")]
    pub(crate) kind: String,
    /// Its request in a line, without the defaults.
    #[serde(default)]
    pub(crate) summary: Option<String>,
    pub(crate) status: Status,
    /// The scheduled check that it is a run of.
    pub(crate) check: Option<String>,
    /// What its result says.
    pub(crate) verdict: Option<Verdict>,
    /// Why it could not do its work.
    pub(crate) error: Option<Problem>,
    pub(crate) progress: JobProgress,
    pub(crate) rows: RowCounts,
    /// How often a reorganisation or another version of the program has made it start over.
    pub(crate) restarts: u32,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub(crate) enqueued_at: Timestamp,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub(crate) started_at: Option<Timestamp>,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub(crate) finished_at: Option<Timestamp>,
    /// From its start to its finish, pauses included.
    pub(crate) duration_seconds: Option<f64>,
}

/// Whether a job ran. What it found is its `verdict`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_status)]
#[schemars(rename = "JobStatus")]
pub(crate) enum Status {
    Enqueued,
    Processing,
    Succeeded,
    Failed,
    Canceled,
}

/// How far a job has come, and how fast it is going.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct JobProgress {
    #[serde(flatten)]
    pub(crate) done: Progress,
    /// Over the last minute at most; absent unless it is running.
    pub(crate) transactions_per_second: Option<f64>,
    /// At that pace.
    pub(crate) seconds_left: Option<f64>,
}

/// A job's rows, as of its last checkpoint.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct RowCounts {
    /// The rows that can be read.
    pub(crate) stored: u64,
    /// The rows left out at the limit of size. Findings are the last to be left out.
    pub(crate) dropped: u64,
    /// The size of the stored ones, as JSON Lines.
    pub(crate) bytes: u64,
    /// The rows' size on disk, which is what `limits.rows` bounds.
    #[serde(default)]
    pub(crate) file_bytes: u64,
}

fn unknown_status(_: &str) -> String {
    "the statuses are enqueued, processing, succeeded, failed and canceled".into()
}

impl Status {
    pub(crate) const fn is_final(self) -> bool {
        !matches!(self, Self::Enqueued | Self::Processing)
    }
}

impl Job {
    pub(crate) fn new(id: u64, kind: &str, summary: String, check: Option<String>) -> Self {
        Self {
            id,
            kind: kind.to_owned(),
            summary: Some(summary),
            status: Status::Enqueued,
            check,
            verdict: None,
            error: None,
            progress: JobProgress::default(),
            rows: RowCounts::default(),
            restarts: 0,
            enqueued_at: Timestamp::now(),
            started_at: None,
            finished_at: None,
            duration_seconds: None,
        }
    }

    pub(crate) fn pause(&mut self) {
        self.progress = JobProgress { done: self.progress.done, ..JobProgress::default() };
    }

    pub(crate) fn finish(&mut self, status: Status) {
        let now = Timestamp::now();
        self.pause();
        (self.status, self.finished_at) = (status, Some(now));
        self.duration_seconds =
            self.started_at.map(|start| now.duration_since(start).as_secs_f64());
    }
}

/// Whole and fractional seconds since the Unix epoch.
pub(crate) fn unix_seconds(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}
