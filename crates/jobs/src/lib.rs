//! The job specification that the command line and the server share, and running one.
//!
//! Both build a [`JobSpec`] and get the same [`Report`]. A job runs on the calling thread, which
//! hands its work to the pools of a [`Workspace`], and tells a [`Monitor`] how it is going.

mod analysis;
mod cluster;
mod compact;
mod deadcode;
mod document;
mod duration;
mod error;
mod fork;
mod fuzz;
mod info;
mod lines;
mod model;
mod monitor;
mod profile;
mod record;
mod replay;
mod report;
mod scenario;
mod source;
mod spec;
mod trace;
mod verify;
mod view;
mod workspace;

pub use analysis::Covered;
pub use cluster::{Cluster, ClusterBackend, ClusterFault, ClusterSettings, Pending, Task};
pub use compact::CompactSpec;
pub use deadcode::DeadCodeSpec;
pub use document::{parse_document, parse_toml};
pub use duration::deserialize_duration;
pub use error::JobError;
pub use fork::ForkSpec;
pub use fuzz::{FuzzReport, FuzzSpec};
pub use info::{ForkInfo, Info};
pub use model::{ModelReport, ModelSpec};
pub use monitor::{Monitor, Progress, Run, Scope};
pub use profile::ProfileSpec;
pub use record::RecordSpec;
pub use replay::{Baseline, EngineName, ReplayReport, ReplaySpec};
pub use report::{Findings, Report, Verdict, Versions};
pub use scenario::{ScenarioReport, ScenarioSpec};
pub use source::Source;
pub use spec::{JobSpec, JobType};
pub use trace::{TraceSpec, Traced, trace_subject};
pub use verify::{Verified, VerifySpec};
pub use view::{BlockView, TransactionEntry, TransactionView};
pub use workspace::Workspace;
