//! What every request passes: who may ask, from where, and how long it took.

use super::{App, Shared};
use crate::error::{Code, Problem};
use axum::{
    extract::{MatchedPath, Request, State},
    http::{HeaderName, HeaderValue, Method, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use std::{net::IpAddr, time::Instant};

/// These tell nothing about the archive, and the page must load to ask for the token.
pub(super) fn is_public(path: &str) -> bool {
    matches!(path, "/" | "/health" | "/openapi.json") || path.starts_with("/web/")
}

const POLICY: &str = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'";

pub(super) async fn guard(State(app): Shared, request: Request, next: Next) -> Response {
    let start = Instant::now();
    let route = request.extensions().get::<MatchedPath>().cloned();
    let mut response = match admit(&app, &request) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    app.queue.metrics.count_request(route, response.status().as_str(), start.elapsed());
    response
}

fn admit(app: &App, request: &Request) -> Result<(), Problem> {
    let text = |name: HeaderName| {
        request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
    };
    let host = text(header::HOST).unwrap_or_default();
    let path = request.uri().path();

    // Any site can point a name of its own at loopback. A token it cannot have.
    if app.token.is_none() && !is_loopback(host) {
        let problem =
            "without a token, the server answers only to localhost and loopback addresses";
        return Err(Code::ForeignOrigin.because(problem).at("Host"));
    }
    let is_own = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, origin)| origin.eq_ignore_ascii_case(host))
    };
    // Browsers send no origin for an image or a script, but they do say whose page wants it.
    let is_embedded =
        matches!(text(HeaderName::from_static("sec-fetch-site")), Some("cross-site" | "same-site"));
    if !text(header::ORIGIN).is_none_or(is_own) || is_embedded && !is_public(path) {
        return Err(Code::ForeignOrigin
            .because("pages of other origins may not use this server")
            .at("Origin"));
    }

    if !is_public(path)
        && let Some(token) = &app.token
    {
        let offered = text(header::AUTHORIZATION).and_then(|value| offered_token(value, path));
        if !offered.is_some_and(|offered| token.matches(&offered)) {
            let problem = "send the server's token as `Authorization: Bearer TOKEN`";
            return Err(Code::Unauthorized.because(problem).at("Authorization"));
        }
    }

    // A form can send three other types across origins without asking first.
    let has_body = text(header::CONTENT_LENGTH).is_some_and(|length| length != "0")
        || text(header::TRANSFER_ENCODING).is_some();
    let media_type = text(header::CONTENT_TYPE).and_then(|value| value.split(';').next());
    let is_json =
        media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json"));
    if request.method() == Method::POST && has_body && !is_json {
        return Err(Code::UnsupportedMediaType
            .because("send `Content-Type: application/json`")
            .at("Content-Type"));
    }
    Ok(())
}

/// For JSON-RPC it may also be the password in a URL, as that is all that some clients take.
fn offered_token(authorization: &str, path: &str) -> Option<String> {
    let (scheme, credentials) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(credentials.trim().to_owned());
    }
    if !scheme.eq_ignore_ascii_case("basic") || !path.starts_with("/rpc") {
        return None;
    }
    let pair = String::from_utf8(BASE64_STANDARD.decode(credentials.trim()).ok()?).ok()?;
    pair.split_once(':').map(|(_user, password)| password.to_owned())
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().as_ref().is_ok_and(IpAddr::is_loopback)
    })
}
