use crate::{
    ClusterError,
    cache::{Cache, TaskSupplier},
    link::{HEARTBEAT_INTERVAL, Link, runtime},
    workflow::{Answer, ShardActivities, ShardWorkflow},
};
use parking_lot::Mutex;
use std::{
    error::Error,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};
use substate_archive::Archive;
use substate_jobs::{ClusterSettings, JobError, Task, Workspace};
use substate_model::describe;
use substate_shards::ShardError;
use temporalio_sdk::{
    ApplicationFailure, Runtime, Worker, WorkerOptions,
    runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
};

const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(100);
const WORKFLOW_SLOTS: usize = 8;

/// Runs tasks until `stop` is set. The workspace's archive keeps the blocks that they need.
///
/// It takes one task at a time, since one uses all of the workspace's threads.
pub fn work(
    settings: ClusterSettings,
    workspace: Workspace,
    stop: &AtomicBool,
) -> Result<(), ClusterError> {
    let link = Link::new(settings)?;
    Archive::open_or_create(&workspace.path).map_err(ShardError::from)?;
    let cache = Arc::new(Cache::new(link.store.clone(), &workspace)?);
    let machine = Arc::new(Machine { link, cache, workspace: Mutex::new(workspace) });
    let link = &machine.link;
    runtime()?.block_on(async {
        let client = link.client().await?.clone();
        let slots = TunerHolder::builder()
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
        let options = WorkerOptions::new(link.settings.task_queue.clone())
            .tuner(slots.build())
            // A cached workflow is tied to its worker, and waits for it if that is lost.
            .max_cached_workflows(0)
            .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
            .graceful_shutdown_period(Duration::ZERO)
            .register_activities(ShardActivities(Arc::clone(&machine)))
            .register_workflow::<ShardWorkflow>()
            .map_err(|error| link.fault(&error))?;
        let core = Runtime::from_current_tokio(Default::default()).map_err(|e| link.fault(&e))?;
        let mut worker = Worker::new(&core, client, options.build()).map_err(|e| link.fault(&e))?;
        tracing::info!("waiting for tasks on the queue {}", link.settings.task_queue);

        let shut_down = worker.shutdown_handle();
        let watch = async {
            while !stop.load(Ordering::Relaxed) {
                tokio::time::sleep(STOP_CHECK_INTERVAL).await;
            }
            shut_down();
            std::future::pending().await
        };
        tokio::select! {
            ending = worker.run() => ending.map_err(|error| link.fault(&error)),
            never = watch => never,
        }
    })
}

pub(crate) struct Machine {
    link: Link,
    cache: Arc<Cache>,
    workspace: Mutex<Workspace>,
}

/// A failure of this machine or this moment, after which Temporal tries again.
fn passing(error: &(dyn Error + 'static)) -> Box<ApplicationFailure> {
    Box::new(ApplicationFailure::new(describe(error)))
}

impl Machine {
    pub(crate) fn run(
        &self,
        key: &str,
        cancel: &Arc<AtomicBool>,
    ) -> Result<Answer, Box<ApplicationFailure>> {
        let task = match self.link.collect(key) {
            Err(lost @ ClusterError::Lost(_)) => return Ok(Err(lost.to_string())),
            task => task.map_err(|error| passing(&error))?,
        };
        let task: Task = serde_json::from_slice(&task).map_err(|error| passing(&error))?;
        let mut workspace = self.workspace.lock();
        let start = Instant::now();
        if workspace.versions() != task.versions {
            let own = workspace.versions();
            let wanted = task.versions;
            let problem = format!("the worker has {own:?}, and the server {wanted:?}");
            return Err(Box::new(ApplicationFailure::new(problem)));
        }
        tracing::info!("starting blocks {}", task.blocks);
        let answer = self.answer(&task, &mut workspace, cancel);
        let seconds = start.elapsed().as_secs_f64();
        match &answer {
            Ok(Ok(_)) => tracing::info!("finished blocks {} in {seconds:.3} s", task.blocks),
            _ if cancel.load(Ordering::Relaxed) => tracing::info!("left blocks {}", task.blocks),
            Ok(Err(problem)) => tracing::warn!("blocks {}: {problem}", task.blocks),
            Err(problem) => tracing::warn!("blocks {}: {problem}", task.blocks),
        }
        answer
    }

    fn answer(
        &self,
        task: &Task,
        workspace: &mut Workspace,
        cancel: &Arc<AtomicBool>,
    ) -> Result<Answer, Box<ApplicationFailure>> {
        match self.cache.fetch(&task.needs(), cancel) {
            Err(error @ ShardError::Corrupt { .. }) => return Ok(Err(describe(&error))),
            fetched => fetched.map_err(|error| passing(&error))?,
        }
        let supplier = TaskSupplier::new(Arc::clone(&self.cache), Arc::clone(cancel));
        let supplier = Arc::new(supplier.map_err(|error| passing(&error))?);
        workspace.supplier = Some(Arc::<TaskSupplier>::clone(&supplier));
        match task.run(workspace, cancel) {
            Err(error) if supplier.has_failed_in_passing.load(Ordering::Relaxed) => {
                Err(passing(&error))
            }
            Ok(outcome) => self.link.deposit(outcome).map(Ok).map_err(|error| passing(&error)),
            Err(error @ (JobError::Invalid { .. } | JobError::Replay(_))) => {
                Ok(Err(describe(&error)))
            }
            Err(error) => Err(passing(&error)),
        }
    }
}
