//! What the body of an HTTP response says about the calls of its request.

use super::{NodeError, refusal::Refusal};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, value::RawValue};
use ureq::http::StatusCode;

/// What became of one request.
pub(super) enum Outcome {
    /// The calls that it answers, by id. Any others are to be sent again.
    Answered(Vec<(usize, Said)>),
    /// All of it is to be sent again, for this reason.
    Retry(String),
    /// The request is to be sent again in smaller batches, for this reason.
    RateLimited(String),
    /// It is turned down as a whole. If it is a batch, its parts may fare better.
    Refused(NodeError),
}

/// What the node said to one call.
pub(super) enum Said {
    Result(Box<RawValue>),
    Error(Refusal),
}

#[derive(Deserialize)]
struct Response {
    #[serde(default)]
    id: Value,
    #[serde(default, deserialize_with = "even_if_null")]
    result: Option<Box<RawValue>>,
    error: Option<Refusal>,
}

/// A result of `null` is an answer, and no result at all is none.
fn even_if_null<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Deserialize::deserialize(json).map(Some)
}

/// `ids` are those of the request's calls.
pub(super) fn read(status: StatusCode, body: &str, ids: &[usize]) -> Outcome {
    let responses: Result<Vec<Response>, _> = match body.trim_start().starts_with('[') {
        true => serde_json::from_str(body),
        false => serde_json::from_str(body).map(|only| vec![only]),
    };
    let refused = || Outcome::Refused(NodeError::Refused(status.as_u16()));
    let mut answers = Vec::new();
    for Response { id, result, error } in responses.unwrap_or_default() {
        let result = result.filter(|_| status.is_success()).map(Said::Result);
        let Some(said) = error.map(Said::Error).or(result) else { continue };
        // A gateway that never parsed the request cannot repeat its id.
        let id = ids.iter().copied().find(|own| id == *own || ids.len() == 1);
        match (id, said) {
            (_, Said::Error(error)) if ids.len() > 1 && error.is_about_batch() => return refused(),
            (Some(id), said) => answers.push((id, said)),
            (None, Said::Error(error)) if error.is_rate_limit() => {
                return Outcome::RateLimited(error.message);
            }
            (None, _) => return refused(),
        }
    }
    match status {
        _ if !answers.is_empty() => Outcome::Answered(answers),
        _ if status.is_success() => Outcome::Retry("the answer is not JSON-RPC".into()),
        _ if status.is_server_error() => Outcome::Retry(format!("HTTP status {status}")),
        _ => refused(),
    }
}
