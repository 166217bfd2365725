//! What tests and benchmarks share: real nodes on loopback, a proxy, and made-up histories.

mod cases;
mod cluster;
mod maze;
mod node;
mod protocol;
mod proxy;
mod service;
mod solidity;
mod stage;

pub use cluster::{Bucket, ClusterWorker, Temporal};
pub use node::{GethHistory, LocalNode};
pub use proxy::{Proxy, Reply, Request};

pub use cases::peer_cases;
pub use maze::Maze;
pub use protocol::{Protocol, record_scenario, version_of};
pub use service::Service;
pub use solidity::{calldata, compile, compile_together};
pub use stage::Stage;

use serde_json::Value;
use std::{io, sync::LazyLock, time::Duration};

/// A client for servers on loopback, whatever proxy the environment names.
pub static HTTP: LazyLock<ureq::Agent> = LazyLock::new(|| {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let config = config.timeout_global(Some(Duration::from_secs(300)));
    config.max_idle_connections(128).max_idle_connections_per_host(128).build().into()
});

/// Sends JSON, and returns the JSON of the answer.
pub fn post(url: &str, body: &Value) -> io::Result<Value> {
    let response = HTTP.post(url).content_type("application/json").send(body.to_string());
    let body = response.map_err(ureq::Error::into_io)?.into_body().into_reader();
    let text = io::read_to_string(body)?;
    let mut parser = serde_json::Deserializer::from_str(&text);
    // A tree of calls is deeper than the usual limit.
    parser.disable_recursion_limit();
    Ok(parser.into_iter().next().ok_or(io::ErrorKind::UnexpectedEof)??)
}
