use crate::{
    ClusterError,
    link::{Link, key_of, runtime},
    workflow::{Answer, ShardWorkflow, Ticket},
};
use std::{fmt, io, sync::Arc, time::Duration};
use substate_jobs::{Cluster, ClusterFault, ClusterSettings, Pending, Task};
use substate_model::{BlockRange, describe};
use substate_shards::Manifest;
use temporalio_client::{
    WorkflowGetResultOptions, WorkflowIdConflictPolicy, WorkflowIdReusePolicy,
    WorkflowStartOptions, WorkflowTerminateOptions,
    errors::{WorkflowGetResultError, WorkflowStartError},
};
use tokio::{
    runtime::{Handle, Runtime},
    sync::oneshot,
    task::JoinHandle,
};

/// Jobs with an equal task share its workflow, so one can take or cancel what another waits for.
const STARTS: u32 = 8;

/// The server's side of a cluster. It connects when a job first needs it.
pub struct Coordinator {
    link: Arc<Link>,
    runtime: Runtime,
}

impl fmt::Debug for Coordinator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Coordinator({})", self.link.settings.temporal)
    }
}

impl Coordinator {
    /// Checks the settings.
    pub fn new(settings: ClusterSettings) -> Result<Self, ClusterError> {
        Ok(Self { link: Arc::new(Link::new(settings)?), runtime: runtime()? })
    }
}

impl Cluster for Coordinator {
    fn shards(&self) -> Result<Vec<BlockRange>, ClusterFault> {
        Ok(Manifest::load(&self.link.store)?.shards.iter().map(|shard| shard.blocks).collect())
    }

    fn tasks_ahead(&self) -> usize {
        self.link.settings.tasks_ahead.get().into()
    }

    fn start(&self, task: &Task) -> Box<dyn Pending> {
        let link = Arc::clone(&self.link);
        let runtime = self.runtime.handle().clone();
        let bytes = serde_json::to_vec(task).expect("a task is plain data");
        let attempt = Attempt::start(&link, &runtime, &bytes);
        Box::new(Started { link, runtime, blocks: task.blocks, task: bytes, attempt, starts: 1 })
    }
}

struct Started {
    link: Arc<Link>,
    runtime: Handle,
    blocks: BlockRange,
    task: Vec<u8>,
    attempt: Attempt,
    starts: u32,
}

struct Attempt {
    /// `None` if the workflow was ended from outside.
    answer: JoinHandle<Result<Option<Answer>, ClusterError>>,
    /// Sending ends the workflow. Dropping only ends the wait for it.
    cancel: oneshot::Sender<()>,
}

impl Attempt {
    fn start(link: &Arc<Link>, runtime: &Handle, task: &[u8]) -> Self {
        let (cancel, canceled) = oneshot::channel();
        Self { answer: runtime.spawn(follow(Arc::clone(link), task.to_vec(), canceled)), cancel }
    }
}

async fn follow(
    link: Arc<Link>,
    task: Vec<u8>,
    canceled: oneshot::Receiver<()>,
) -> Result<Option<Answer>, ClusterError> {
    let client = link.client().await?;
    let key = with_store(&link, move |link| link.deposit(task)).await?;
    // Ids are shared by a namespace, in which other clusters may have equal tasks.
    let id = format!("{}-{key}", link.settings.task_queue);
    let start = |reuse| {
        let options = WorkflowStartOptions::new(link.settings.task_queue.clone(), id.clone())
            .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting)
            .id_reuse_policy(reuse);
        let ticket = Ticket { task: key.clone(), worker_timeout: link.settings.worker_timeout };
        client.start_workflow(ShardWorkflow::run, ticket, options.build())
    };
    let mut workflow = start(WorkflowIdReusePolicy::RejectDuplicate).await;
    if matches!(workflow, Err(WorkflowStartError::AlreadyStarted { .. })) {
        // It may have ended while the job was paused or the server was down.
        let ended = client.get_workflow_handle::<ShardWorkflow>(id.clone());
        if let Ok(Ok(outcome)) = ended.get_result(WorkflowGetResultOptions::default()).await {
            let wanted = outcome.clone();
            if with_store(&link, move |link| link.has(&wanted)).await? {
                return Ok(Some(Ok(outcome)));
            }
        }
        workflow = start(WorkflowIdReusePolicy::AllowDuplicate).await;
    }
    let workflow = workflow.map_err(|error| link.fault(&error))?;
    tokio::select! {
        ending = workflow.get_result(WorkflowGetResultOptions::default()) => match ending {
            Ok(answer) => Ok(Some(answer)),
            Err(WorkflowGetResultError::Terminated { .. }) => Ok(None),
            Err(WorkflowGetResultError::Failed(cause)) => Ok(Some(Err(describe(&*cause)))),
            Err(error) => Err(link.fault(&error)),
        },
        word = canceled => {
            if word.is_ok() {
                // This fails if the workflow has ended meanwhile, which is as good.
                drop(workflow.terminate(WorkflowTerminateOptions::default()).await);
                let link = Arc::clone(&link);
                let key = key.clone();
                tokio::task::spawn_blocking(move || link.discard(&key));
            }
            Ok(None)
        }
    }
}

/// The store's calls block, which the runtime's own threads must not.
async fn with_store<T: Send + 'static>(
    link: &Arc<Link>,
    call: impl FnOnce(&Link) -> Result<T, ClusterError> + Send + 'static,
) -> Result<T, ClusterError> {
    let link = Arc::clone(link);
    tokio::task::spawn_blocking(move || call(&link)).await.map_err(io::Error::from)?
}

impl Started {
    /// The outcome, or `None` if another job has taken it or the task away.
    fn collect(&self, answer: Answer) -> Result<Option<Vec<u8>>, ClusterError> {
        let task = key_of(&self.task);
        let key = match answer {
            Ok(key) => key,
            // A worker names the task's key only if it cannot find the task.
            Err(problem) if problem.contains(&task) => return Ok(None),
            Err(problem) => return Err(ClusterError::Task { blocks: self.blocks, problem }),
        };
        let outcome = match self.link.collect(&key) {
            Err(ClusterError::Lost(_)) => return Ok(None),
            outcome => outcome?,
        };
        let link = Arc::clone(&self.link);
        self.runtime.spawn_blocking(move || [task, key].iter().for_each(|key| link.discard(key)));
        Ok(Some(outcome))
    }
}

impl Pending for Started {
    fn wait(&mut self, patience: Duration) -> Result<Option<Vec<u8>>, ClusterFault> {
        let answer = &mut self.attempt.answer;
        let ending = self.runtime.block_on(async { tokio::time::timeout(patience, answer).await });
        let Ok(ending) = ending else { return Ok(None) };
        let outcome = ending??.map(|answer| self.collect(answer)).transpose()?.flatten();
        if outcome.is_none() {
            if self.starts == STARTS {
                let problem = format!("it was terminated, or its outcome lost, {STARTS} times");
                return Err(ClusterError::Task { blocks: self.blocks, problem }.into());
            }
            self.starts += 1;
            self.attempt = Attempt::start(&self.link, &self.runtime, &self.task);
        }
        Ok(outcome)
    }

    fn cancel(self: Box<Self>) {
        // Nobody listens if the workflow has ended.
        let _ = self.attempt.cancel.send(());
    }
}
