//! One HTTP exchange with a node. This is the only place that holds its URL and its headers.

use super::NodeError;
use crate::InputError;
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use std::{
    fmt, io,
    time::{Duration, Instant, SystemTime},
};
use substate_files::{MAX_VALUES, limit_values, text_of};
use ureq::{
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri, header::RETRY_AFTER},
    tls::{RootCerts, TlsConfig},
};

/// The longest `Retry-After` that is obeyed in full.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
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

/// A header for a node, as `Name: value`, which may hold a key. It cannot be printed or serialised.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct NodeHeader(String);

/// A header is checked only when it is used, since a parser's error would repeat it.
impl From<String> for NodeHeader {
    fn from(header: String) -> Self {
        Self(header)
    }
}

impl fmt::Debug for NodeHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("NodeHeader(..)")
    }
}

impl NodeHeader {
    fn parse(&self) -> Option<(HeaderName, HeaderValue)> {
        let (name, value) = self.0.split_once(':')?;
        let mut value: HeaderValue = value.trim().parse().ok()?;
        value.set_sensitive(true);
        Some((name.trim().parse().ok()?, value))
    }
}

pub(super) struct Endpoint {
    agent: ureq::Agent,
    uri: Uri,
    headers: HeaderMap,
    /// Every part of the URL or of a header that could be a key, longest first.
    secrets: Vec<String>,
    /// A `Retry-After` speaks for the whole endpoint, so every connection waits for it.
    resume_at: Mutex<Instant>,
}

pub(super) enum Exchange {
    Answered {
        status: StatusCode,
        body: String,
    },
    /// Worth another try.
    Transient(String),
    /// HTTP status 429.
    RateLimited,
    /// The host is unknown, refuses connections, or is not who it should be.
    NoConnection(String),
    TooLarge,
}

impl Endpoint {
    pub(super) fn new(
        url: &NodeUrl,
        headers: &[NodeHeader],
        connections: usize,
    ) -> Result<Self, NodeError> {
        let uri: Uri = url.0.trim().parse().map_err(|_| NodeError::BadUrl)?;
        if !matches!(uri.scheme_str(), Some("http" | "https")) {
            return Err(NodeError::BadUrl);
        }
        let secrets = secrets(url, &uri, headers);
        let headers = headers
            .iter()
            .map(NodeHeader::parse)
            .collect::<Option<_>>()
            .ok_or(NodeError::BadHeader)?;
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            // A redirect could carry the key to another host.
            .max_redirects(0)
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .max_idle_connections(connections)
            .max_idle_connections_per_host(connections)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("substate/", env!("CARGO_PKG_VERSION")));
        Ok(Self {
            agent: config.build().into(),
            uri,
            headers,
            secrets,
            resume_at: Instant::now().into(),
        })
    }

    /// Its texts are not yet [safe](Self::safe).
    pub(super) fn post(&self, request: &str) -> Exchange {
        while let Some(left) = { *self.resume_at.lock() }.checked_duration_since(Instant::now()) {
            std::thread::sleep(left);
        }
        let mut post = self.agent.post(&self.uri).content_type("application/json");
        if let Some(headers) = post.headers_mut() {
            headers.extend(self.headers.clone());
        }
        let response = match post.send(request) {
            Ok(response) => response,
            Err(error) if is_broken_off(&error) => return Exchange::Transient(error.to_string()),
            Err(error) => return Exchange::NoConnection(error.to_string()),
        };
        let status = response.status();
        if let Some(pause) = response.headers().get(RETRY_AFTER).and_then(retry_after) {
            let mut resume_at = self.resume_at.lock();
            *resume_at = resume_at.max(Instant::now() + pause.min(LONGEST_PAUSE));
        }
        match status {
            StatusCode::TOO_MANY_REQUESTS => return Exchange::RateLimited,
            StatusCode::REQUEST_TIMEOUT => {
                return Exchange::Transient(format!("HTTP status {status}"));
            }
            _ => {}
        }
        match text_of(response.into_body().into_reader()) {
            Ok(body) if limit_values(&body, MAX_VALUES).is_ok() => {
                Exchange::Answered { status, body }
            }
            Err(InputError::Io(error)) => Exchange::Transient(error.to_string()),
            _ => Exchange::TooLarge,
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

/// Each part that could be a key, as it is sent and as a node would decode it, the longest first.
fn secrets(url: &NodeUrl, uri: &Uri, headers: &[NodeHeader]) -> Vec<String> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut secrets = Vec::new();
    for part in url.0.trim().split(['/', ':', '@', '?', '&', '=', '#']) {
        secrets.extend([part.to_owned(), decoded(part), decoded(&part.replace('+', " "))]);
    }
    if let Some((login, _)) = uri.authority().and_then(|host| host.as_str().rsplit_once('@')) {
        let login = if login.contains(':') { login.to_owned() } else { format!("{login}:") };
        secrets.extend([decoded(&login), login].map(|login| BASE64_STANDARD.encode(login)));
    }
    for (_, value) in headers.iter().filter_map(|header| header.0.split_once(':')) {
        secrets.extend(value.split([' ', '.', '=', ';', ',']).map(String::from));
    }
    secrets.retain(|secret| secret.len() >= SHORTEST_KEY);
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets
}

/// Whether there was a server, and the exchange with it failed.
fn is_broken_off(error: &ureq::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match error {
        ureq::Error::Io(error) => {
            matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
        }
        ureq::Error::Timeout(stage) => *stage != ureq::Timeout::Connect,
        error => matches!(error, ureq::Error::Protocol(_)),
    }
}

/// Either seconds or a date.
fn retry_after(header: &HeaderValue) -> Option<Duration> {
    let text = header.to_str().ok()?.trim();
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).ok();
    (text.parse().map(Duration::from_secs).ok())
        .or_else(|| httpdate::parse_http_date(text).ok().and_then(until))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_in_any_form_that_the_node_gets() {
        let url = NodeUrl("http://user:SuperSecret123@localhost/?key=Other%2BSecret%3D".into());
        let endpoint = Endpoint::new(&url, &[], 1).unwrap();
        let said = "Basic dXNlcjpTdXBlclNlY3JldDEyMw== or Other+Secret=";
        assert_eq!(endpoint.safe(&said), "Basic [hidden] or [hidden]");
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let pause = |text: &str| retry_after(&text.parse().unwrap()).map(|pause| pause.as_secs());
        let in_an_hour = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
        assert_eq!(pause("120"), Some(120));
        assert!(matches!(pause(&in_an_hour), Some(3500..3600)));
        assert_eq!([pause("Fri, 31 Dec 1999 23:59:59 GMT"), pause("soon")], [None; 2]);
    }
}
