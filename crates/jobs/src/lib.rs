//! The jobs that the command line and the server share, and running one.
//!
//! Both read a request into a [`JobSpec`], and get the same [`Report`] with the same sections. A
//! job runs on the calling thread, which hands its work to the pools of a [`Workspace`], and tells a
//! [`Monitor`] how it is going.
//!
//! An analysis is a [`Study`]: one file under `studies`, and one line in that module's list.

mod cluster;
mod compact;
mod context;
mod document;
mod duration;
mod error;
mod fuzz;
mod info;
mod inspect;
mod job;
mod job_type;
pub mod layout;
mod lines;
mod model;
mod monitor;
mod passes;
mod presentation;
mod record;
mod report;
mod rules;
mod scenario;
mod source;
pub mod studies;
mod study;
mod verify;
mod view;
mod workspace;

pub use cluster::{
    Cluster, ClusterBackend, ClusterFault, ClusterSettings, Pending, Task, TlsSettings,
};
pub use compact::CompactSpec;
pub use context::Context;
pub use document::{Document, parse_address};
pub use duration::deserialize_duration;
pub use error::JobError;
pub use fuzz::{FuzzReport, FuzzSpec};
pub use info::{ForkInfo, Info};
pub use inspect::InspectionView;
pub use job::{Job, JobSpec, Json};
pub use job_type::{JobType, JobTypes, StudyCommand};
pub use layout::Render;
pub use model::{ModelReport, ModelSpec};
pub use monitor::{Monitor, Progress, Run, Scope};
pub use presentation::{Presentation, summary_of};
pub use record::RecordSpec;
pub use report::{Report, Verdict, Versions};
pub use rules::{Proposal, RuleOptions};
pub use scenario::{ScenarioReport, ScenarioSpec, scenario_section};
pub use source::{ChainNode, Source};
pub use study::{Covered, OutputFile, Study, StudyJob, Summary};
pub use verify::{Verified, VerifySpec};
pub use view::{BlockView, TransactionEntry, TransactionView};
pub use workspace::{EngineCommands, Workspace};
