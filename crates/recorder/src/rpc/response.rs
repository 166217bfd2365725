//! What the body of an HTTP response says about the calls of its request.

use super::{NodeError, endpoint::Endpoint};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, value::RawValue};
use ureq::http::StatusCode;

/// What became of one request.
pub(super) enum Outcome {
    /// The calls that it answers, by id. Any others are to be sent again.
    Answered(Vec<(usize, Said)>),
    /// All of it is to be sent again, for this reason.
    Retry(String),
    /// It is turned down as a whole. If it is a batch, its parts may fare better.
    Refused(NodeError),
}

/// What the node said to one call.
pub(super) enum Said {
    Result(Box<RawValue>),
    Error(ErrorObject),
}

#[derive(Deserialize)]
struct Response {
    #[serde(default)]
    id: Value,
    #[serde(default, deserialize_with = "even_if_null")]
    result: Option<Box<RawValue>>,
    error: Option<ErrorObject>,
}

/// A result of `null` is an answer, and no result at all is none.
fn even_if_null<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Deserialize::deserialize(json).map(Some)
}

/// Clients agree on few codes, so the wording has to help.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ErrorObject {
    code: i64,
    pub(super) message: String,
}

impl ErrorObject {
    const METHOD_NOT_FOUND: i64 = -32601;
    const INTERNAL_ERROR: i64 = -32603;
    const LIMIT_EXCEEDED: i64 = -32005;

    fn says(&self, phrases: &[&str]) -> bool {
        let text = self.message.to_lowercase();
        phrases.iter().any(|phrase| text.contains(phrase))
    }

    pub(super) fn is_rate_limit(&self) -> bool {
        matches!(self.code, 429 | Self::LIMIT_EXCEEDED)
            || self.says(&["rate limit", "too many requests"])
    }

    /// Whether the same call may well succeed in a moment.
    pub(super) fn may_pass(&self) -> bool {
        self.code == Self::INTERNAL_ERROR || self.says(&["timeout", "timed out", "try again"])
    }

    fn is_about_batch(&self) -> bool {
        self.says(&["batch", "response too large"])
    }

    pub(super) fn into_error(self, method: &'static str, endpoint: &Endpoint) -> NodeError {
        let is_unavailable = self.says(&["not available", "unavailable"]);
        let is_denial = is_unavailable
            || self.says(&[
                "not found",
                "not exist",
                "not supported",
                "unsupported",
                "not allowed",
            ]);
        let is_pruned = is_unavailable && self.says(&["state"])
            || self.says(&["missing trie node", "pruned", "historical state", "archive"])
            || self.says(&["blockoutofrange"]);
        let code = self.code;
        let message = endpoint.safe(&self.message);
        if code == Self::METHOD_NOT_FOUND
            || is_denial && self.says(&["method", &method.to_lowercase()])
        {
            NodeError::MissingMethod { method, message }
        } else if is_pruned {
            NodeError::Pruned { message }
        } else {
            NodeError::Failed { method, code, message }
        }
    }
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
                return Outcome::Retry(error.message);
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
