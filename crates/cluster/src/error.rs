use std::{io, path::PathBuf};
use substate_jobs::JobError;
use substate_model::BlockRange;
use substate_shards::ShardError;

/// Work that could not be handed out, or done.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum ClusterError {
    #[error("cluster.temporal must be a host and a port, such as 127.0.0.1:7233")]
    Address,
    #[error("cluster.worker_timeout must be at least 2s, as workers report once a second")]
    Timeout,
    #[error("TEMPORAL_API_KEY must be printable ASCII, with no spaces")]
    ApiKey,
    #[error("cluster.tls needs both `certificate` and `key`, or neither")]
    HalfAnIdentity,
    #[error("cluster.tls: cannot read {}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("cluster.tls: {} is not in PEM", .0.display())]
    NotPem(PathBuf),
    #[error("cannot use Temporal at {address}: {problem}")]
    Temporal { address: String, problem: String },
    #[error("the task for blocks {blocks} failed: {problem}")]
    Task { blocks: BlockRange, problem: String },
    #[error("{0} is missing or corrupt")]
    Lost(String),
    #[error(transparent)]
    Shards(#[from] ShardError),
    #[error(transparent)]
    Cache(#[from] JobError),
    #[error("cannot run the cluster's threads")]
    Threads(#[from] io::Error),
}
