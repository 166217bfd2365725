//! A few facts about every job, in memory, so that filtering and counting read no disk.

use crate::{
    Limits,
    job::{Job, Status, unix_seconds},
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use substate_jobs::{JobError, JobTypes};
use substate_model::list;

/// Stored as an array, which is quicker to read than an object.
type Stored = (u64, String, Status, f64, f64, u64);

#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub(super) struct Entry {
    pub(super) id: u64,
    pub(super) kind: String,
    pub(super) status: Status,
    /// In Unix seconds.
    pub(super) enqueued_at: f64,
    /// In Unix seconds; zero until then.
    pub(super) finished_at: f64,
    /// Of its request, result and rows.
    pub(super) bytes: u64,
}

impl Entry {
    pub(super) fn of(job: &Job, bytes: u64) -> Self {
        let finished_at = job.finished_at.map_or(0.0, unix_seconds);
        (job.id, job.kind.clone(), job.status, unix_seconds(job.enqueued_at), finished_at, bytes)
            .into()
    }
}

impl From<Stored> for Entry {
    fn from((id, kind, status, enqueued_at, finished_at, bytes): Stored) -> Self {
        Self { id, kind, status, enqueued_at, finished_at, bytes }
    }
}

impl From<Entry> for Stored {
    fn from(Entry { id, kind, status, enqueued_at, finished_at, bytes }: Entry) -> Self {
        (id, kind, status, enqueued_at, finished_at, bytes)
    }
}

/// Which jobs: those that meet every condition given.
#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Filter {
    /// With one of these ids.
    #[serde(deserialize_with = "list")]
    #[schemars(length(min = 1))]
    id: Vec<u64>,
    /// With one of these statuses.
    #[serde(deserialize_with = "list")]
    #[schemars(length(min = 1))]
    status: Vec<Status>,
    /// Of one of these types.
    #[serde(rename = "type", deserialize_with = "list")]
    #[schemars(length(min = 1))]
    kind: Vec<String>,
    /// Submitted after this time.
    #[schemars(with = "String", extend("format" = "date-time"))]
    enqueued_after: Option<Timestamp>,
    /// Submitted before this time.
    #[schemars(with = "String", extend("format" = "date-time"))]
    enqueued_before: Option<Timestamp>,
}

impl Filter {
    /// A mistyped name must not pass for a type that has no jobs.
    pub(crate) fn check(&self, job_types: &JobTypes) -> Result<(), JobError> {
        self.kind.iter().try_for_each(|name| job_types.get(name).map(drop))
    }
}

/// By ascending id.
pub(super) struct Catalog(Vec<Entry>);

impl Catalog {
    pub(super) const fn new(entries: Vec<Entry>) -> Self {
        Self(entries)
    }

    pub(super) fn last_id(&self) -> u64 {
        self.0.last().map_or(0, |entry| entry.id)
    }

    pub(super) fn unfinished(&self) -> impl Iterator<Item = u64> + '_ {
        self.0.iter().filter(|entry| !entry.status.is_final()).map(|entry| entry.id)
    }

    fn position(&self, id: u64) -> Result<usize, usize> {
        self.0.binary_search_by_key(&id, |entry| entry.id)
    }

    pub(super) fn get(&self, id: u64) -> Option<&Entry> {
        self.position(id).ok().map(|position| &self.0[position])
    }

    pub(super) fn put(&mut self, entry: Entry) {
        match self.position(entry.id) {
            Ok(position) => self.0[position] = entry,
            Err(position) => self.0.insert(position, entry),
        }
    }

    pub(super) fn remove(&mut self, ids: &[u64]) {
        let ids: BTreeSet<_> = ids.iter().collect();
        self.0.retain(|entry| !ids.contains(&entry.id));
    }

    pub(super) fn find(&self, filter: &Filter, from: u64, limit: usize) -> (Vec<u64>, usize) {
        let ids: BTreeSet<_> = filter.id.iter().collect();
        let after = filter.enqueued_after.map_or(f64::MIN, unix_seconds);
        let before = filter.enqueued_before.map_or(f64::MAX, unix_seconds);
        let matching = self.0.iter().rev().filter(|entry| {
            (ids.is_empty() || ids.contains(&entry.id))
                && (filter.status.is_empty() || filter.status.contains(&entry.status))
                && (filter.kind.is_empty() || filter.kind.contains(&entry.kind))
                && after < entry.enqueued_at
                && entry.enqueued_at < before
        });
        let page = matching.clone().map(|entry| entry.id).filter(|id| *id <= from).take(limit);
        (page.collect(), if *filter == Filter::default() { self.0.len() } else { matching.count() })
    }

    /// The finished jobs that the limits leave no room for. Those that ended last are kept.
    pub(super) fn excess(&self, limits: &Limits, now: f64) -> Vec<u64> {
        let finished = || self.0.iter().filter(|entry| entry.status.is_final());
        let oldest = now - limits.kept_for.as_secs_f64();
        let fits = |count: usize, bytes: u64| {
            count <= limits.kept_jobs.get() && bytes <= limits.kept_size.as_u64()
        };
        let mut count = finished().count();
        let mut bytes = finished().map(|entry| entry.bytes).sum();
        if fits(count, bytes) && finished().all(|entry| entry.finished_at >= oldest) {
            return Vec::new();
        }
        let mut by_age: Vec<_> = finished().collect();
        by_age.sort_by(|a, b| a.finished_at.total_cmp(&b.finished_at));
        let excess = by_age.into_iter().take_while(|entry| {
            let must_go = entry.finished_at < oldest || count > 1 && !fits(count, bytes);
            (count, bytes) = (count - 1, bytes - entry.bytes);
            must_go
        });
        excess.map(|entry| entry.id).collect()
    }
}
