//! The metrics of one command, under the same names as those of a server's jobs.

use super::{
    Metrics,
    snapshot::{RunningJob, Snapshot},
};
use crate::{ServeError, connections, job::JobProgress, pace::Pace};
use axum::{Router, extract::State, http::header, response::IntoResponse, routing::get};
use parking_lot::Mutex;
use std::{
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    sync::Arc,
    thread,
    time::Instant,
};
use substate_jobs::Progress;

/// Answers `GET /metrics` until the process ends.
#[expect(missing_debug_implementations, reason = "it holds Prometheus's registry")]
pub struct Exporter {
    address: SocketAddr,
    /// The label `type` of its series.
    command: String,
    archive: PathBuf,
    metrics: Metrics,
    work: Mutex<Option<Work>>,
}

/// The stage that a command is at.
struct Work {
    pace: Pace,
    progress: JobProgress,
    advanced_at: Instant,
}

impl Exporter {
    /// Listens on a thread of its own.
    pub fn start(address: &str, command: &str, archive: PathBuf) -> Result<Arc<Self>, ServeError> {
        let listener = TcpListener::bind(address)
            .map_err(|source| ServeError::Listen { address: address.into(), source })?;
        let exporter = Arc::new(Self {
            address: listener.local_addr()?,
            command: command.into(),
            archive,
            metrics: Metrics::new([command]),
            work: Mutex::default(),
        });
        let router = Router::new().route("/metrics", get(scrape)).with_state(Arc::clone(&exporter));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = connections::register(listener, &runtime)?;
        thread::Builder::new()
            .name("metrics".into())
            .spawn(move || runtime.block_on(connections::serve(listener, router)))?;
        Ok(exporter)
    }

    /// Where it listens.
    pub const fn address(&self) -> SocketAddr {
        self.address
    }

    /// Notes how far the current stage has come. The first call begins one.
    pub fn advance(&self, done: Progress) {
        let now = Instant::now();
        let mut work = self.work.lock();
        let work = work.get_or_insert_with(|| Work {
            pace: Pace::default(),
            progress: JobProgress::default(),
            advanced_at: now,
        });
        self.metrics.count_progress(&self.command, &work.progress.done, &done);
        work.progress = work.pace.measure(now, done);
        work.advanced_at = now;
    }

    /// Ends the current stage, so that the next one counts from zero.
    pub fn end_stage(&self) {
        self.work.lock().take();
    }
}

async fn scrape(State(exporter): State<Arc<Exporter>>) -> impl IntoResponse {
    let running = exporter.work.lock().as_ref().map(|work| RunningJob {
        slot: 0,
        id: None,
        kind: &exporter.command,
        progress: work.progress,
        idle: work.advanced_at.elapsed(),
    });
    let snapshot = Snapshot::default();
    snapshot.jobs(running.as_slice());
    if running.is_some_and(|job| job.progress.done.is_following) {
        snapshot.following(true);
    }
    snapshot.disks(&[("archive", &exporter.archive)]);
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], snapshot.encode(&exporter.metrics))
}
