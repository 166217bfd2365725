//! What a node means by an error. Clients agree on few codes, so the wording has to help.

use super::{NodeError, endpoint::Endpoint};
use serde::Deserialize;

const METHOD_NOT_FOUND: i64 = -32601;
/// Besu's, for a namespace that is switched off.
const METHOD_NOT_ENABLED: i64 = -32604;
/// After EIP-4444.
const HISTORY_EXPIRED: i64 = 4444;
/// The codes for a rate limit at Alchemy, Infura, QuickNode and others.
const RATE_LIMITS: [i64; 6] = [429, -32005, -32007, -32012, -32055, 1008];

/// The `error` of a JSON-RPC response.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Refusal {
    code: i64,
    pub(super) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    RateLimit,
    MissingMethod,
    Expired,
    Pruned,
    ProofWindow,
    /// A search for logs spans too many blocks, or finds too much.
    TooWide,
    Other,
}

impl Refusal {
    fn says(&self, phrases: &[&str]) -> bool {
        let text = self.message.to_lowercase();
        phrases.iter().any(|phrase| text.contains(phrase))
    }

    pub(super) fn is_rate_limit(&self) -> bool {
        RATE_LIMITS.contains(&self.code)
            || self.says(&[
                "rate limit",
                "rate exceeded",
                "request limit",
                "too many requests",
                "request count exceeded",
            ])
    }

    pub(super) fn is_about_batch(&self) -> bool {
        self.says(&["batch", "response too large"])
    }

    pub(super) fn reason(&self, method: &str) -> Reason {
        let is_unavailable = self.says(&["not available", "unavailable"]);
        let is_denial = is_unavailable
            || self.says(&[
                "not found",
                "not exist",
                "not supported",
                "unsupported",
                "not allowed",
                "not enabled",
                "disabled",
            ]);
        let is_search = method == "eth_getLogs";
        // Infura gives these the code of its rate limit.
        if is_search && self.says(&["range", "blocks", "results", "response size", "too many logs"])
        {
            Reason::TooWide
        } else if is_search && self.says(&["limit exceeded"]) && !self.says(&["rate", "request"]) {
            Reason::Other
        } else if self.is_rate_limit() {
            Reason::RateLimit
        } else if self.says(&["temporar"]) {
            Reason::Other
        } else if matches!(self.code, METHOD_NOT_FOUND | METHOD_NOT_ENABLED)
            || is_denial && self.says(&["method", "namespace", &method.to_lowercase()])
        {
            Reason::MissingMethod
        } else if self.code == HISTORY_EXPIRED || self.says(&["pruned history"]) {
            Reason::Expired
        } else if self.says(&["proof window"]) {
            Reason::ProofWindow
        } else if is_unavailable && self.says(&["state"])
            || self.says(&[
                "missing trie node",
                "pruned",
                "pruning",
                "historical state",
                "no state",
                "archive",
                "blockoutofrange",
            ])
        {
            Reason::Pruned
        } else {
            Reason::Other
        }
    }

    pub(super) fn into_error(self, method: &'static str, endpoint: &Endpoint) -> NodeError {
        let message = endpoint.safe(&self.message);
        match self.reason(method) {
            Reason::MissingMethod => NodeError::MissingMethod { method, message },
            Reason::Expired => NodeError::Expired(format!("it says: {message}")),
            Reason::Pruned => NodeError::Pruned { message },
            Reason::ProofWindow => NodeError::ProofWindow { message },
            Reason::RateLimit | Reason::TooWide | Reason::Other => {
                NodeError::Failed { method, code: self.code, message }
            }
        }
    }
}

impl Reason {
    /// Whether the same call may succeed in a moment, as when a load balancer picks another node.
    pub(super) fn may_pass(self, method: &str, has_worked: bool) -> bool {
        match self {
            // Many archive nodes keep the values of old states, and not their proofs.
            Self::Pruned => method != "eth_getProof",
            Self::RateLimit | Self::Other => true,
            Self::MissingMethod => has_worked,
            Self::Expired | Self::ProofWindow | Self::TooWide => false,
        }
    }
}
