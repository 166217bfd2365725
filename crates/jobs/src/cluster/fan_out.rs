use super::{Cluster, Pending, Task, outcome::read_outcome, task::fingerprint};
use crate::{JobError, Json, Run, context::selected_forks};
use serde::de::DeserializeOwned;
use std::{collections::VecDeque, time::Duration};
use substate_model::{BlockRange, BlockRanges};
use substate_replayer::{Checkpoint, Merge, Plan};

/// How soon a waiting job notices that it is interrupted.
const PATIENCE: Duration = Duration::from_millis(50);

/// Hands out a plan's shards, up to its first block that is not published.
pub(crate) struct FanOut<'a> {
    cluster: &'a dyn Cluster,
    request: Json,
    plan: &'a Plan,
    held: BlockRanges,
    shards: Vec<BlockRange>,
    started: VecDeque<Box<dyn Pending>>,
}

impl<'a> FanOut<'a> {
    pub(crate) fn new(
        cluster: &'a dyn Cluster,
        request: Json,
        reads_history: bool,
        plan: &'a Plan,
        run: &Run<'_>,
    ) -> Result<Self, JobError> {
        let held = run.held()?;
        let mut shards = Vec::new();
        if !plan.ranges().is_empty() {
            shards = cluster.shards().map_err(JobError::Cluster)?;
        }
        let published: BlockRanges = shards.iter().copied().collect();
        let needed = if reads_history { &held } else { plan.ranges() };
        if let Some(gap) = needed.without(&published).as_slice().first() {
            if reads_history {
                shards.clear();
            }
            let extent = if shards.is_empty() { "the job" } else { "the job from there on" };
            tracing::warn!("blocks {gap} are not published, so {extent} runs on the server");
        }
        Ok(Self { cluster, request, plan, held, shards, started: VecDeque::new() })
    }

    /// Advances `result` shard by shard, and calls `advance` after each.
    pub(crate) fn run<Summary: Merge + DeserializeOwned>(
        mut self,
        result: &mut Checkpoint<Summary>,
        run: &mut Run<'_>,
        advance: impl Fn(&mut Run<'_>, &Checkpoint<Summary>) -> Result<(), JobError>,
    ) -> Result<(), JobError> {
        let ending = self.merge_all(result, run, advance);
        // A job that takes turns with others would otherwise never finish a long shard.
        if !(matches!(ending, Err(JobError::Interrupted)) && run.monitor.will_resume()) {
            self.started.into_iter().for_each(|task| task.cancel());
        }
        ending
    }

    fn merge_all<Summary: Merge + DeserializeOwned>(
        &mut self,
        result: &mut Checkpoint<Summary>,
        run: &mut Run<'_>,
        advance: impl Fn(&mut Run<'_>, &Checkpoint<Summary>) -> Result<(), JobError>,
    ) -> Result<(), JobError> {
        let mut unstarted = result.next_block;
        while !result.stopped {
            if run.is_canceled() {
                return Err(JobError::Interrupted);
            }
            if self.started.len() < self.cluster.tasks_ahead()
                && let Some(task) = self.task_from(unstarted, run)?
            {
                unstarted = task.blocks.last.saturating_add(1);
                self.started.push_back(self.cluster.start(&task));
                continue;
            }
            let Some(oldest) = self.started.front_mut() else { break };
            if let Some(outcome) = oldest.wait(PATIENCE).map_err(JobError::Cluster)? {
                self.started.pop_front();
                result.merge(read_outcome(&outcome, run.monitor)?);
                advance(run, result)?;
            }
        }
        Ok(())
    }

    /// The task for the plan's next block from `first` on, if there is one and it is published.
    fn task_from(&self, first: u64, run: &Run<'_>) -> Result<Option<Task>, JobError> {
        let Some(next) = self.plan.next_block(first)? else { return Ok(None) };
        let shard = self.shards.get(self.shards.partition_point(|shard| shard.last < next));
        let Some(shard) = shard.filter(|shard| shard.first <= next) else { return Ok(None) };
        let blocks = BlockRange { first: next, last: shard.last };
        let part = self.plan.part(blocks);
        Ok(Some(Task {
            blocks,
            versions: run.workspace.versions(),
            request: self.request.clone(),
            held: self.held.clone(),
            forks: selected_forks(run.workspace, self.plan.selection(), &self.held)?,
            fingerprint: fingerprint(run.workspace.archive()?, &part)?,
            part,
        }))
    }
}
