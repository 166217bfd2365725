//! The end of a canceled job, which keeps what the job had found.

use super::{Queue, Standing};
use crate::{
    error::Problem,
    job::{Job, Status},
    store::{Changes, Part},
};
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};
use substate_jobs::{Json, Monitor, Progress, Report, Run};

struct Unwatched;

impl Monitor for Unwatched {
    fn progress(&mut self, _: Progress) {}
}

impl Queue {
    pub(super) fn finish_canceled(&self, job: Job) {
        let mut changes = Changes::default();
        let mut result_bytes = 0;
        // Whatever goes wrong here, the job must end.
        match catch_unwind(AssertUnwindSafe(|| self.findings_so_far(job.id))) {
            Ok(Ok(Some(report))) => result_bytes = changes.put(Part::Result.of(job.id), &report),
            Ok(Err(problem)) => tracing::warn!("job {}: {}", job.id, problem.message),
            Ok(Ok(None)) | Err(_) => {}
        }
        self.finish(job, Status::Canceled, changes, result_bytes);
    }

    fn findings_so_far(&self, id: u64) -> Result<Option<Report<Json>>, Problem> {
        let (Some(checkpoint), Some(request), Some(standing)) = (
            self.store.bytes(Part::Checkpoint.of(id))?,
            self.store.get(Part::Request.of(id))?,
            self.store.get::<Standing>(Part::Standing.of(id))?,
        ) else {
            return Ok(None);
        };
        if standing.versions != self.workspace.versions() {
            return Ok(None);
        }
        let report = self.workspace.job_types.parse(request)?.so_far(Run {
            workspace: &self.workspace,
            scope: Some(&standing.scope),
            resume: Some(&checkpoint),
            cancel: &Arc::default(),
            monitor: &mut Unwatched,
        })?;
        let dropped_rows = standing.rows.counts.dropped.try_into().ok();
        Ok(report.map(|report| Report { dropped_rows, ..report }))
    }
}
