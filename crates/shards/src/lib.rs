//! An archive as immutable shards in a folder or an S3 bucket. `docs/cluster.md` has the layout.
//!
//! Every call blocks, so async code makes it from a thread that may.

mod contracts;
mod credentials;
mod error;
mod manifest;
mod publish;
mod pull;
mod shard;
mod store;

pub use contracts::Contracts;
pub use error::ShardError;
pub use manifest::{Manifest, Shard, Transfer, checksum, is_published_file};
pub use publish::publish;
pub use pull::pull;
pub use store::Store;
