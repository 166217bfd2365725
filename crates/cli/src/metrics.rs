//! `--metrics`: the progress of a command, for Prometheus.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};
use substate_jobs::Progress;
use substate_server::Exporter;

/// One for the process, as its log is, so that every progress bar reaches it.
static EXPORTER: OnceLock<Arc<Exporter>> = OnceLock::new();

pub(crate) fn export(address: &str, command: &str, archive: PathBuf) -> eyre::Result<()> {
    eyre::ensure!(command != "serve", "`serve` takes no --metrics: it has them at /metrics");
    let exporter = Exporter::start(address, command, archive)?;
    tracing::info!("metrics are at http://{}/metrics", exporter.address());
    EXPORTER.get_or_init(|| exporter);
    Ok(())
}

/// `None` ends a stage of the work.
pub(crate) fn observe(progress: Option<Progress>) {
    match (EXPORTER.get(), progress) {
        (Some(exporter), Some(progress)) => exporter.advance(progress),
        (Some(exporter), None) => exporter.end_stage(),
        (None, _) => {}
    }
}
