use crate::{JobError, Presentation, Render, Report, Run, Scope, Task, Verdict, Workspace};
use schemars::JsonSchema;
use serde::{Serialize, Serializer, de::DeserializeOwned};
use serde_json::{Map, Value};
use std::sync::{Arc, atomic::AtomicBool};
use substate_model::{BlockRanges, Selection};
use substate_replayer::{Plan, ReplayError};
use substate_rows::Columns;

/// The fields of a request, or of a report, whatever the job's type.
pub type Json = Map<String, Value>;

/// A piece of work. Its fields are named as the flags of its command are.
pub trait Job: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// The `type` of its requests, and the name of its command.
    const TYPE: &'static str;
    /// Whether it needs the archive's one writer.
    const WRITES: bool = false;
    /// What the web page shows first.
    const PRESENTATION: Presentation;

    /// The part of its report that is particular to its type.
    type Findings: Serialize + DeserializeOwned + JsonSchema + Render;

    /// The columns of its rows, if it has any.
    fn columns() -> Option<Columns> {
        None
    }

    /// The transactions that it works on, if it selects any.
    fn selection(&self) -> Option<&Selection> {
        None
    }

    /// Whether it takes values from blocks that it has not selected.
    fn reads_history(&self) -> bool {
        false
    }

    /// Whether it goes on until it is stopped.
    fn is_endless(&self) -> bool {
        false
    }

    /// Finds the faults of its fields that take no work to find, given the blocks that are `held`.
    fn check(&self, _workspace: &Workspace, _held: &BlockRanges) -> Result<(), JobError> {
        Ok(())
    }

    /// Does the work. [`Run::job`] is the way to call it.
    fn run(&self, run: &mut Run<'_>) -> Result<Report<Self::Findings>, JobError>;

    /// What it had found by the checkpoint that `run` resumes, if that can be told.
    fn so_far(&self, _run: &mut Run<'_>) -> Result<Option<Report<Self::Findings>>, JobError> {
        Ok(None)
    }

    /// The fields of a `trace` request that runs a row's transaction as this job did, unless that
    /// is as history did.
    fn what_if(&self, _row: &Json) -> Option<Json> {
        None
    }

    /// Does one shard's work, on a machine of a cluster.
    fn run_task(&self, _: &Task, _: &Workspace, _: &AtomicBool) -> Result<Vec<u8>, JobError> {
        Err(JobError::invalid("type", "this type of job does not run on workers"))
    }
}

impl Run<'_> {
    /// Checks a job, and runs it.
    pub fn job<J: Job>(&mut self, job: &J) -> Result<Report<J::Findings>, JobError> {
        // Whatever depends on the archive is checked by the work itself, which opens it.
        job.check(self.workspace, &BlockRanges::default())?;
        let mut report = match job.run(self) {
            // A request to a node that is cut off shows as a state that could not be read.
            Err(JobError::State(_) | JobError::Replay(ReplayError::State { .. }))
                if self.is_canceled() =>
            {
                return Err(JobError::Interrupted);
            }
            ending => ending?,
        };
        if let (Some(selection), Some(scope)) = (job.selection(), self.scope) {
            add_losses(&mut report, selection, scope);
        }
        Ok(report)
    }
}

/// Blocks that were deleted under a job are gaps, which only `allow_gaps` lets pass.
fn add_losses<F>(report: &mut Report<F>, selection: &Selection, scope: &Scope) {
    let mut lost = BlockRanges::from_iter(scope.lost.iter().copied());
    if let Some(wanted) = &selection.blocks {
        lost = lost.intersection(wanted);
    }
    // A transaction that is named fails the job by itself if it is gone.
    if lost.is_empty() || selection.named().next().is_some() {
        return;
    }
    let missing = report.missing_ranges.iter().chain(lost.as_slice()).copied();
    report.missing_ranges = BlockRanges::from_iter(missing).as_slice().to_vec();
    if !selection.allow_gaps {
        report.verdict = Verdict::Fail;
    }
}

/// A job of any type.
#[derive(Clone)]
#[expect(missing_debug_implementations, reason = "a request may be megabytes long")]
pub struct JobSpec {
    kind: &'static str,
    writes: bool,
    reads_history: bool,
    job: Arc<dyn AnyJob>,
}

/// [`Job`], with JSON in place of its own types.
trait AnyJob: Send + Sync {
    fn request(&self) -> Json;
    fn selection(&self) -> Option<&Selection>;
    fn is_endless(&self) -> bool;
    fn check(&self, workspace: &Workspace, held: &BlockRanges) -> Result<(), JobError>;
    fn run(&self, run: &mut Run<'_>) -> Result<Report<Json>, JobError>;
    fn so_far(&self, run: &mut Run<'_>) -> Result<Option<Report<Json>>, JobError>;
    fn what_if(&self, row: &Json) -> Option<Json>;
    fn run_task(
        &self,
        task: &Task,
        workspace: &Workspace,
        cancel: &AtomicBool,
    ) -> Result<Vec<u8>, JobError>;
}

impl<J: Job> AnyJob for J {
    fn request(&self) -> Json {
        request_of(self)
    }

    fn selection(&self) -> Option<&Selection> {
        Job::selection(self)
    }

    fn is_endless(&self) -> bool {
        Job::is_endless(self)
    }

    fn check(&self, workspace: &Workspace, held: &BlockRanges) -> Result<(), JobError> {
        Job::check(self, workspace, held)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report<Json>, JobError> {
        Ok(run.job(self)?.map(|findings| fields_of(&findings)))
    }

    fn so_far(&self, run: &mut Run<'_>) -> Result<Option<Report<Json>>, JobError> {
        Ok(Job::so_far(self, run)?.map(|report| report.map(|findings| fields_of(&findings))))
    }

    fn what_if(&self, row: &Json) -> Option<Json> {
        Job::what_if(self, row)
    }

    fn run_task(
        &self,
        task: &Task,
        workspace: &Workspace,
        cancel: &AtomicBool,
    ) -> Result<Vec<u8>, JobError> {
        Job::run_task(self, task, workspace, cancel)
    }
}

/// The request that asks for a job.
pub(crate) fn request_of<J: Job>(job: &J) -> Json {
    let mut request = Json::from_iter([("type".to_owned(), J::TYPE.into())]);
    request.extend(fields_of(job));
    request
}

pub(crate) fn fields_of(value: &impl Serialize) -> Json {
    match serde_json::to_value(value) {
        Ok(Value::Object(fields)) => fields,
        _ => panic!("requests and findings are structs whose maps have text for keys"),
    }
}

impl<J: Job> From<J> for JobSpec {
    fn from(job: J) -> Self {
        Self {
            kind: J::TYPE,
            writes: J::WRITES,
            reads_history: job.reads_history(),
            job: Arc::new(job),
        }
    }
}

impl Serialize for JobSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.job.request().serialize(serializer)
    }
}

impl JobSpec {
    /// The name of its type.
    pub const fn kind(&self) -> &'static str {
        self.kind
    }

    /// Whether it needs the archive's one writer.
    pub const fn writes(&self) -> bool {
        self.writes
    }

    /// Whether it goes on until it is stopped.
    pub fn is_endless(&self) -> bool {
        self.job.is_endless()
    }

    /// Refuses a job that is sure to fail, without doing any of its work.
    pub fn check(&self, workspace: &Workspace, scope: &Scope) -> Result<(), JobError> {
        self.job.check(workspace, &scope.ranges())?;
        if let Some(selection) = self.job.selection() {
            Plan::check(selection, &scope.ranges())?;
        }
        Ok(())
    }

    /// Does the work.
    pub fn run(&self, mut run: Run<'_>) -> Result<Report<Json>, JobError> {
        self.job.run(&mut run)
    }

    /// See [`Job::so_far`].
    pub fn so_far(&self, mut run: Run<'_>) -> Result<Option<Report<Json>>, JobError> {
        self.job.so_far(&mut run)
    }

    /// See [`Job::what_if`].
    pub fn what_if(&self, row: &Json) -> Option<Json> {
        self.job.what_if(row)
    }

    /// Its request in a line.
    pub fn summary(&self) -> String {
        crate::summary_of(&self.job.request())
    }

    pub(crate) fn run_task(
        &self,
        task: &Task,
        workspace: &Workspace,
        cancel: &AtomicBool,
    ) -> Result<Vec<u8>, JobError> {
        self.job.run_task(task, workspace, cancel)
    }

    /// The highest block in `scope` that its result depends on.
    pub fn last_block(&self, scope: &Scope) -> Option<u64> {
        let held = scope.ranges();
        match self.job.selection().and_then(|selection| selection.blocks.as_ref()) {
            _ if self.writes => None,
            Some(blocks) if !self.reads_history => blocks.intersection(&held).last(),
            _ => held.last(),
        }
    }
}
