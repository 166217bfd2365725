//! The HTTP service: a durable queue of jobs, read endpoints, metrics and a web page.
//!
//! Requests are answered on tokio, which hands whatever reads a disk to blocking threads. One
//! scheduler thread gives jobs their turns. Each turn has a thread of its own, and all turns share
//! the workspace's workers.

mod api;
mod checks;
mod connections;
mod error;
mod job;
mod metrics;
mod pace;
mod queue;
mod row_search;
mod rows;
mod server;
mod settings;
mod store;

pub use error::ServeError;
pub use metrics::Exporter;
pub use server::Server;
pub use settings::{Check, Limits, NODE_SOURCE, Settings, Token};
pub use store::{JobsRepaired, StoreError, is_job_store, repair_jobs};
