#![allow(
    unreachable_pub,
    missing_docs,
    missing_debug_implementations,
    reason = "Temporal's macros declare public types"
)]

use crate::{link::HEARTBEAT_INTERVAL, worker::Machine};
use serde::{Deserialize, Serialize};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};
use temporalio_common::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, WorkflowContext, WorkflowResult,
    activities::{ActivityContext, ActivityError},
};

/// Heartbeats find a lost worker. Temporal needs a bound all the same.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(7 * 86_400);
const ATTEMPTS: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// What Temporal carries to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    /// The key to the task.
    pub task: String,
    pub worker_timeout: Duration,
}

/// The key to the outcome, or a fault that another attempt would only repeat.
pub type Answer = Result<String, String>;

#[workflow]
#[derive(Default)]
pub struct ShardWorkflow;

#[workflow_methods]
impl ShardWorkflow {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, ticket: Ticket) -> WorkflowResult<Answer> {
        let retries =
            RetryPolicy::builder().maximum_attempts(ATTEMPTS).maximum_interval(LONGEST_PAUSE);
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_ATTEMPT)
            .heartbeat_timeout(ticket.worker_timeout)
            .retry_policy(retries.build())
            .build();
        Ok(ctx.execute_activity(ShardActivities::run_task, ticket.task, options).await?)
    }
}

pub struct ShardActivities(pub(crate) Arc<Machine>);

#[activities]
impl ShardActivities {
    #[activity]
    pub async fn run_task(
        self: Arc<Self>,
        ctx: ActivityContext,
        task: String,
    ) -> Result<Answer, ActivityError> {
        let machine = Arc::clone(&self.0);
        let cancel = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&cancel);
        let mut work = tokio::task::spawn_blocking(move || machine.run(&task, &flag));
        loop {
            ctx.record_heartbeat(()).await?;
            tokio::select! {
                answer = &mut work => return answer?.map_err(ActivityError::Application),
                () = tokio::time::sleep(HEARTBEAT_INTERVAL) => {}
                () = ctx.cancelled() => break,
            }
        }
        cancel.store(true, Ordering::Relaxed);
        // The next task must not start while this one has the cache.
        drop(work.await);
        Err(ActivityError::cancelled())
    }
}
