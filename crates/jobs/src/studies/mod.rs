//! The analyses that are built in, one file each.

use crate::JobType;

/// Declares each study's module, and lists the studies.
macro_rules! studies {
    ($($module:ident::$study:ident),+ $(,)?) => {
        $(pub mod $module;)+

        pub(crate) fn all() -> Vec<JobType> {
            vec![$(JobType::study::<$module::$study>()),+]
        }
    };
}

studies! {
    replay::Replay,
    fork::ForkStudy,
    deadcode::DeadCodeStudy,
    profile::ProfileStudy,
    conflicts::ConflictStudy,
    trace::TraceStudy,
}
