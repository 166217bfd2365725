//! The job specification that the command line and the server share, and running one.
//!
//! Both build a [`JobSpec`] and get the same [`Report`]. A job runs on the calling thread, which
//! hands its work to the pools of a [`Workspace`], and tells a [`Monitor`] how it is going.

mod analysis;
mod error;
mod info;
mod monitor;
mod record;
mod replay;
mod report;
mod spec;
mod verify;
mod view;
mod workspace;

pub use error::JobError;
pub use info::{ForkInfo, Info};
pub use monitor::{Monitor, Progress, Run, Scope};
pub use record::{RecordSpec, Source};
pub use replay::{Baseline, ReplayReport, ReplaySpec};
pub use report::{Findings, Report, Verdict, Versions};
pub use spec::{JobSpec, JobType};
pub use verify::VerifySpec;
pub use view::{BlockView, TransactionEntry, TransactionView};
pub use workspace::Workspace;
