//! Jobs that the server submits by itself: scheduled replays, and following a node.

use crate::{
    Check, ServeError,
    job::{Job, unix_seconds},
    queue::Queue,
    store::{Changes, Store, StoreError},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};
use substate_jobs::{
    JobSpec, Json, RecordSpec, Report, Scope, Workspace, studies::replay::EngineName,
};
use substate_replayer::EqualitySummary;

/// How soon a job that could not be submitted, or a follower that failed, is tried again.
const RETRY: Duration = Duration::from_secs(10);

/// When a check was first configured, and last submitted, in Unix seconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Timing {
    pub(crate) since: f64,
    submitted_at: f64,
}

/// What a check last found. It outlives the job.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) finished_at: f64,
    pub(crate) transactions: u64,
    pub(crate) matched: u64,
    pub(crate) new_mismatches: u64,
}

pub(crate) fn timing(store: &Store, check: &str) -> Result<Option<Timing>, StoreError> {
    store.get(format!("timing/{check}"))
}

pub(crate) fn outcome(store: &Store, check: &str) -> Result<Option<Outcome>, StoreError> {
    store.get(format!("outcome/{check}"))
}

/// Adds the outcome to the write that ends a job, if the job is a check.
pub(crate) fn note_result(job: &Job, report: &Report<Json>, changes: &mut Changes) {
    if let Some(check) = &job.check
        && let Ok(Report { findings, .. }) = report.typed::<EqualitySummary>()
    {
        let outcome = Outcome {
            finished_at: unix_seconds(Timestamp::now()),
            transactions: findings.matched + findings.mismatched,
            matched: findings.matched,
            new_mismatches: findings.mismatched - findings.known,
        };
        changes.put(format!("outcome/{check}"), &outcome);
    }
}

/// The standing jobs of a configuration.
pub(crate) struct Routine {
    /// By name, each with its interval.
    pub(crate) checks: BTreeMap<String, (Duration, JobSpec)>,
    follow: Option<JobSpec>,
}

impl Routine {
    pub(crate) fn new(
        checks: BTreeMap<String, Check>,
        follow: Option<String>,
        workspace: &Workspace,
    ) -> Result<Self, ServeError> {
        let checked =
            |setting: &str, spec: JobSpec| match spec.check(workspace, &Scope::everything()) {
                Ok(()) => Ok(spec),
                Err(error) => Err(ServeError::setting(setting, error)),
            };
        let follow =
            follow.map(|source| RecordSpec { source, follow: true, ..RecordSpec::default() });
        let follow = follow.map(|spec| checked("follow", spec.into())).transpose()?;
        let checks = checks.into_iter().map(|(name, Check { every, mut replay, .. })| {
            // Unless it names another engine, a check is there to test revm.
            if replay.options.engine_command.is_none() {
                replay.options.engine.get_or_insert(EngineName::Reference);
            }
            let spec = checked(&format!("checks.{name}"), replay.into())?;
            Ok((name, (every, spec)))
        });
        Ok(Self { checks: checks.collect::<Result<_, ServeError>>()?, follow })
    }

    pub(crate) const fn follows(&self) -> bool {
        self.follow.is_some()
    }

    /// Submits whatever is due. `retry_at` holds back what has just been tried.
    pub(crate) fn submit_due(
        &self,
        queue: &Queue,
        retry_at: &mut BTreeMap<Option<String>, Instant>,
    ) -> Result<(), StoreError> {
        let mut submit = |check: Option<&String>, spec: &JobSpec| {
            let at = retry_at.entry(check.cloned()).or_insert_with(Instant::now);
            if *at > Instant::now() {
                return false;
            }
            let submitted = queue.submit(spec, check.cloned()).inspect_err(|problem| {
                tracing::warn!(
                    "cannot start {}: {}",
                    check.map_or("following", String::as_str),
                    problem.message
                );
            });
            if submitted.is_err() || check.is_none() {
                *at = Instant::now() + RETRY;
            }
            submitted.is_ok()
        };
        if let Some(spec) =
            self.follow.as_ref().filter(|_| !queue.any_unfinished(|_, is_endless| is_endless))
        {
            submit(None, spec);
        }
        for (name, (every, spec)) in &self.checks {
            let now = unix_seconds(Timestamp::now());
            let stored = timing(&queue.store, name)?;
            let mut timing = stored.unwrap_or(Timing { since: now, submitted_at: 0.0 });
            let is_submitted = now >= timing.submitted_at + every.as_secs_f64()
                && !queue.any_unfinished(|job, _| job.check.as_ref() == Some(name))
                && submit(Some(name), spec);
            if is_submitted {
                timing.submitted_at = now;
            }
            if is_submitted || stored.is_none() {
                let mut changes = Changes::default();
                changes.put(format!("timing/{name}"), &timing);
                queue.store.write_lightly(changes)?;
            }
        }
        Ok(())
    }
}
