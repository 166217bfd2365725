//! One HTTP exchange with a node. This is the only place that holds its URL.

use super::NodeError;
use serde::Deserialize;
use std::{
    fmt,
    io::Read,
    time::{Duration, SystemTime},
};
use ureq::http::{StatusCode, Uri, header::RETRY_AFTER};

const MAX_ANSWER_BYTES: u64 = 256 << 20;
/// Tracing a full block can take a node minutes.
const TIMEOUT: Duration = Duration::from_secs(300);
/// Shorter parts of a URL, such as `v3` or `eth`, are no keys, and hiding them garbles messages.
const SHORTEST_KEY: usize = 6;

/// A node's URL, which may hold a key. It cannot be printed or serialised.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct NodeUrl(String);

impl From<String> for NodeUrl {
    fn from(url: String) -> Self {
        Self(url)
    }
}

impl fmt::Debug for NodeUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("NodeUrl(..)")
    }
}

pub(super) struct Endpoint {
    agent: ureq::Agent,
    uri: Uri,
    /// Every part of the URL that could be a key, longest first.
    secrets: Vec<String>,
}

pub(super) enum Exchange {
    Answered {
        status: StatusCode,
        body: String,
    },
    /// Worth another try, after the pause that the node asks for.
    Transient {
        cause: String,
        pause: Option<Duration>,
    },
    TooLarge,
}

impl Endpoint {
    pub(super) fn new(url: &NodeUrl, connections: usize) -> Result<Self, NodeError> {
        let uri: Uri = url.0.trim().parse().map_err(|_| NodeError::BadUrl)?;
        if !matches!(uri.scheme_str(), Some("http" | "https")) {
            return Err(NodeError::BadUrl);
        }
        let parts = url.0.trim().split(['/', ':', '@', '?', '&', '=', '#']);
        let mut secrets: Vec<_> =
            parts.filter(|part| part.len() >= SHORTEST_KEY).map(String::from).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            // A redirect could carry the key to another host.
            .max_redirects(0)
            .max_idle_connections(connections)
            .max_idle_connections_per_host(connections)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("substate/", env!("CARGO_PKG_VERSION")));
        Ok(Self { agent: config.build().into(), uri, secrets })
    }

    pub(super) fn post(&self, request: &str) -> Exchange {
        let transient = |cause: &dyn fmt::Display, pause| Exchange::Transient {
            cause: self.safe(cause),
            pause,
        };
        let response =
            match self.agent.post(&self.uri).content_type("application/json").send(request) {
                Ok(response) => response,
                Err(error) => return transient(&error, None),
            };
        let status = response.status();
        if status.is_server_error()
            || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
        {
            let pause = response
                .headers()
                .get(RETRY_AFTER)
                .and_then(|value| retry_after(value.to_str().ok()?));
            return transient(&format_args!("HTTP status {status}"), pause);
        }
        let mut body = String::new();
        match response.into_body().into_reader().take(MAX_ANSWER_BYTES).read_to_string(&mut body) {
            Ok(length) if length as u64 == MAX_ANSWER_BYTES => Exchange::TooLarge,
            Ok(_) => Exchange::Answered { status, body },
            Err(error) => transient(&error, None),
        }
    }

    /// Text from the node or the HTTP library, fit for a terminal or a log. Both may repeat the URL.
    pub(super) fn safe(&self, text: &dyn fmt::Display) -> String {
        let hidden = self
            .secrets
            .iter()
            .fold(text.to_string(), |text, secret| text.replace(secret, "[hidden]"));
        hidden.chars().map(|c| if c.is_control() { ' ' } else { c }).take(300).collect()
    }
}

/// Either seconds or a date.
fn retry_after(value: &str) -> Option<Duration> {
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    value
        .trim()
        .parse()
        .map(Duration::from_secs)
        .ok()
        .or_else(|| httpdate::parse_http_date(value).ok().map(until))
}
