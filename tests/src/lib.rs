//! Real nodes on loopback, and a proxy to put in front of them, for tests and benchmarks alike.

mod node;
mod proxy;

pub use node::{GethHistory, LocalNode};
pub use proxy::{Proxy, Reply, Request};

use serde_json::Value;
use std::{io, sync::LazyLock};

/// Sends JSON to a server on loopback, whatever proxy the environment names.
fn post(url: &str, body: &Value) -> io::Result<Value> {
    static HTTP: LazyLock<ureq::Agent> = LazyLock::new(|| {
        let config = ureq::Agent::config_builder().proxy(None);
        config.max_idle_connections(64).max_idle_connections_per_host(64).build().into()
    });
    let response = HTTP.post(url).content_type("application/json").send(body.to_string());
    let body = response.map_err(ureq::Error::into_io)?.into_body().into_reader();
    Ok(serde_json::from_slice(io::read_to_string(body)?.as_bytes())?)
}
