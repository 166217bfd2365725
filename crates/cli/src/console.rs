//! What every command shares: the common flags, Ctrl-C, and the two output streams.

use crate::{
    Program,
    progress::Bar,
    rows::{RowFile, Sink},
};
use eyre::OptionExt;
use serde::Serialize;
use std::{
    io::{self, IsTerminal, Write},
    num::NonZeroUsize,
    ops::ControlFlow,
    path::PathBuf,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};
use substate_jobs::{ClusterBackend, Job, JobError, Report, Run, Verdict, Workspace};
use substate_report::format::inert;
use tracing_subscriber::EnvFilter;

/// Set by Ctrl-C and by SIGTERM.
pub(crate) static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// For work that asks after each step whether to go on.
pub(crate) fn go_on() -> ControlFlow<()> {
    if INTERRUPTED.load(Ordering::Relaxed) {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}

/// Work that was not all done, as the report that has been printed says.
#[derive(Debug, thiserror::Error)]
#[error("not all of the work could be done")]
pub(crate) struct Reported;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Shared options")]
pub(crate) struct SharedArgs {
    /// The archive's folder [default: substate-data]
    #[arg(
        long,
        alias = "substatedir",
        global = true,
        env = "SUBSTATE_ARCHIVE",
        value_name = "DIR"
    )]
    pub(crate) archive: Option<PathBuf>,
    /// How many threads do the work [default: all cores]
    #[arg(long, global = true, env = "SUBSTATE_WORKERS", value_name = "N",
          value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub(crate) workers: Option<u16>,
    /// Print exactly one JSON document
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Serve Prometheus metrics while the command runs, such as at 127.0.0.1:8641
    #[arg(long, global = true, value_name = "ADDR")]
    pub(crate) metrics: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Console {
    pub(crate) args: SharedArgs,
    pub(crate) program: Program,
}

impl Console {
    /// Whether results are printed as JSON.
    pub(crate) const fn is_json(&self) -> bool {
        self.args.json
    }

    pub(crate) fn start(args: SharedArgs, program: Program) -> Self {
        let filter =
            EnvFilter::try_from_env("SUBSTATE_LOG").unwrap_or_else(|_| "warn,substate=info".into());
        (tracing_subscriber::fmt().with_env_filter(filter).with_target(false))
            .with_writer(io::stderr)
            .with_ansi(io::stderr().is_terminal())
            .init();
        // A reader holds every file of the archive open. If this fails, RocksDB says so in time.
        let _ = rlimit::increase_nofile_limit(1 << 20);
        let handled = ctrlc::set_handler(|| {
            if INTERRUPTED.swap(true, Ordering::Relaxed) {
                std::process::exit(2);
            }
        });
        if let Err(error) = handled {
            tracing::warn!("Ctrl-C will end the program at once: {error}");
        }
        Self { args, program }
    }

    pub(crate) fn cluster(&self) -> eyre::Result<ClusterBackend> {
        self.program.cluster.ok_or_eyre("a cluster needs a build with `--features temporal`")
    }

    pub(crate) fn workers(&self) -> NonZeroUsize {
        let asked = self.args.workers.and_then(|workers| NonZeroUsize::new(workers.into()));
        asked.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN)
    }

    pub(crate) fn workspace(&self) -> Workspace {
        let path = self.args.archive.clone().unwrap_or_else(|| "substate-data".into());
        let mut workspace = Workspace::new(path, self.workers());
        workspace.engine = self.program.engine;
        workspace.job_types = self.program.job_types.clone();
        workspace
    }

    /// Runs a job that has no rows under a progress bar.
    pub(crate) fn run_job<J: Job>(
        &self,
        workspace: &Workspace,
        job: &J,
        doing: &'static str,
    ) -> eyre::Result<Report<J::Findings>> {
        self.watch(workspace, doing, None, |mut run| run.job(job))
    }

    /// Shows the progress of a run, and writes its rows.
    pub(crate) fn watch<T>(
        &self,
        workspace: &Workspace,
        doing: &'static str,
        rows: Option<RowFile>,
        work: impl FnOnce(Run<'_>) -> Result<T, JobError>,
    ) -> eyre::Result<T> {
        let mut sink = Sink { bar: Bar::new(doing), rows };
        let run =
            Run { workspace, scope: None, resume: None, cancel: &INTERRUPTED, monitor: &mut sink };
        match work(run) {
            Err(JobError::Interrupted) => eyre::bail!("interrupted after {}", sink.bar.done()),
            Err(error) => Err(error.into()),
            Ok(report) => sink.rows.map_or(Ok(()), RowFile::finish).map(|()| report),
        }
    }

    /// Prints a result, as JSON or for people.
    pub(crate) fn print(
        &self,
        result: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> eyre::Result<()> {
        let output = if self.args.json { serde_json::to_string_pretty(result)? } else { text() };
        match writeln!(io::stdout(), "{}", inert(output.trim_end())) {
            // Whoever reads the pipe has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => Ok(result?),
        }
    }

    /// Prints the result of work that is no job, with the keys that every report has.
    pub(crate) fn print_outcome(
        &self,
        result: &impl Serialize,
        passed: bool,
        start: Instant,
        text: impl FnOnce() -> String,
    ) -> eyre::Result<Verdict> {
        let mut report = serde_json::to_value(result)?;
        let verdict = Verdict::of(passed);
        report["verdict"] = serde_json::to_value(verdict)?;
        report["seconds"] = start.elapsed().as_secs_f64().into();
        report["versions"] = serde_json::to_value(self.workspace().versions())?;
        self.print(&report, text).map(|()| verdict)
    }

    pub(crate) fn print_error(&self, message: &str) {
        // There is nowhere left to report a failure to write.
        let _ = writeln!(io::stderr(), "error: {}", inert(message));
        if self.args.json {
            let _ =
                self.print(&serde_json::json!({ "error": { "message": message } }), String::new);
        }
    }
}
