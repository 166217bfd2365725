//! `substate serve`, driven over HTTP.

mod api;
mod durability;
mod exporter;
mod freshness;
mod investigation;
mod monitoring;
mod recording;
mod safety;
mod scheduling;

use crate::support::{Scratch, nodes::wait_for};
use serde_json::{Value, json};
use substate_tests::Service;

impl Scratch {
    /// A server on this folder's archive, with these settings.
    pub(crate) fn serve(&self, settings: &str) -> Service {
        self.serve_with_engine("", settings)
    }

    fn serve_with_engine(&self, engine: &str, settings: &str) -> Service {
        self.write("substate.toml", settings);
        let mut command = self.command(&["serve", "--config", "substate.toml"]);
        Service::start(command.env("TEST_ENGINE", engine), &self.path("")).unwrap()
    }
}

/// A job that outlasts any test.
pub(crate) fn endless() -> Value {
    json!({ "type": "replay", "repeat": 10_000 })
}

/// Waits until a job is under way, and returns it.
pub(crate) fn progressing(server: &Service, id: u64) -> Value {
    wait_for("progress", || Some(server.job(id)).filter(|job| job["progress"]["transactions"] != 0))
}

/// A report without what differs from run to run.
pub(crate) fn untimed(mut report: Value) -> Value {
    report.as_object_mut().unwrap().retain(|key, _| !key.ends_with("seconds") && key != "passes");
    report
}

/// The value of one series, as `/metrics` writes it.
fn metric(server: &Service, series: &str) -> Option<f64> {
    let text = server.text("/metrics");
    text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}
