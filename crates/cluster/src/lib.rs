//! The same jobs over many machines. Temporal queues the shards and retries those of lost workers.
//!
//! Each task is a workflow with one activity, named by the task's checksum, so a server that starts
//! again finds the work that it began. Tasks and outcomes can exceed Temporal's 2 MB for a payload,
//! so they pass through the object store, and Temporal carries their checksums.

mod cache;
mod coordinator;
mod endpoint;
mod error;
mod link;
mod worker;
mod workflow;

pub use coordinator::Coordinator;
pub use error::ClusterError;
pub use worker::work;

use substate_jobs::ClusterBackend;

/// The coordinator and the worker, as the command line takes them.
pub const TEMPORAL: ClusterBackend = ClusterBackend {
    coordinate: |settings| Ok(Box::new(Coordinator::new(settings)?)),
    work: |settings, cache, stop| Ok(work(settings, cache, stop)?),
};
