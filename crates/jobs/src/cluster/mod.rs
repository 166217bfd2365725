//! An analysis over many machines: one [`Task`] for each shard, merged in block order.

mod fan_out;
mod outcome;
mod task;

pub(crate) use fan_out::FanOut;
pub use task::Task;

use crate::Workspace;
use serde::Deserialize;
use std::{
    error::Error, fmt::Debug, num::NonZeroU16, path::PathBuf, sync::atomic::AtomicBool,
    time::Duration,
};
use substate_model::BlockRange;

/// Why a cluster could not do something.
pub type ClusterFault = Box<dyn Error + Send + Sync>;

/// The two ends of a cluster, for a program that is built with one.
#[derive(Clone, Copy, Debug)]
pub struct ClusterBackend {
    /// Makes the server's end.
    pub coordinate: fn(ClusterSettings) -> Result<Box<dyn Cluster>, ClusterFault>,
    /// Works on tasks until the flag is set, keeping fetched blocks in the workspace.
    pub work: fn(ClusterSettings, Workspace, &AtomicBool) -> Result<(), ClusterFault>,
}

/// Whatever gets tasks to other machines, and has them run again if a machine is lost.
pub trait Cluster: Debug + Send + Sync {
    /// The blocks of each shard that workers can fetch, ascending.
    fn shards(&self) -> Result<Vec<BlockRange>, ClusterFault>;

    /// How many tasks a job may have started and not yet merged.
    fn tasks_ahead(&self) -> usize;

    /// Starts a task, or joins an equal one that is under way.
    fn start(&self, task: &Task) -> Box<dyn Pending>;
}

/// A task that has been started. If this is dropped, the task goes on, and can be joined again.
pub trait Pending {
    /// What [`Task::run`] returned, if that comes within `patience`.
    fn wait(&mut self, patience: Duration) -> Result<Option<Vec<u8>>, ClusterFault>;

    /// Has the task stopped, without waiting for that.
    fn cancel(self: Box<Self>);
}

/// The `[cluster]` table, which a server and its workers share.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterSettings {
    /// Temporal's host and port.
    pub temporal: String,
    /// Has Temporal reached over TLS. So does an API key, in `TEMPORAL_API_KEY`.
    pub tls: Option<TlsSettings>,
    /// The namespace there.
    #[serde(default = "default_namespace")]
    pub namespace: String,
    /// The task queue that the workers poll.
    #[serde(default = "default_task_queue")]
    pub task_queue: String,
    /// Where the archive is published. Tasks and their outcomes pass through there too.
    pub shards: String,
    /// How many shards a job may have handed out and not yet merged.
    #[serde(default = "default_tasks_ahead")]
    pub tasks_ahead: NonZeroU16,
    /// After how long a silence a worker's shard goes to another.
    #[serde(default = "default_worker_timeout", deserialize_with = "crate::deserialize_duration")]
    pub worker_timeout: Duration,
}

/// The `[cluster.tls]` table. Files are in PEM.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsSettings {
    /// The authority that signed Temporal's certificate, if the system does not trust it.
    pub ca: Option<PathBuf>,
    /// The name in that certificate, if it is not the host's.
    pub server_name: Option<String>,
    /// This machine's own certificate, where Temporal asks for one.
    pub certificate: Option<PathBuf>,
    /// The private key of that certificate.
    pub key: Option<PathBuf>,
}

fn default_namespace() -> String {
    "default".into()
}

fn default_task_queue() -> String {
    "substate".into()
}

const fn default_tasks_ahead() -> NonZeroU16 {
    const { NonZeroU16::new(64).unwrap() }
}

const fn default_worker_timeout() -> Duration {
    Duration::from_secs(30)
}
