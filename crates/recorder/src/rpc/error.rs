use alloy_primitives::B256;

/// A node that cannot give what is needed. No message holds any part of its URL.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum NodeError {
    #[error("the node's URL must be like http://host:port or https://host/path")]
    BadUrl,
    #[error("the node gave no usable answer in {attempts} attempts; the last: {cause}")]
    Unreachable { attempts: usize, cause: String },
    #[error("the node refused the request with HTTP status {0}; check the URL and its key")]
    Refused(u16),
    #[error("the node does not offer {method} (it says: {message})")]
    MissingMethod { method: &'static str, message: String },
    #[error(
        "the node has pruned the state for this block; use an archive node or newer blocks (it says: {message})"
    )]
    Pruned { message: String },
    #[error("the node answered {method} with error {code}: {message}")]
    Failed { method: &'static str, code: i64, message: String },
    #[error("the node's answer to {method} is not as specified: {problem}")]
    Malformed { method: &'static str, problem: String },
    #[error("the node's answer is over the limit of 256 MiB")]
    TooLarge,
    #[error("the node does not have {0}")]
    Lacks(String),
    #[error("the node is on chain {chain_id} with genesis {genesis_hash}, and not on {expected}")]
    WrongChain { chain_id: u64, genesis_hash: B256, expected: String },
    #[error(
        "the rules of the node's chain {0} are not built in; give --genesis FILE, or --fork NAME for a development node"
    )]
    UnknownChain(u64),
    #[error("the node's chain parts from the archive's more than {0} blocks back")]
    DeepReorganisation(usize),
    #[error("interrupted")]
    Interrupted,
}

impl NodeError {
    /// Sorts a JSON-RPC error. Clients agree on few codes, so the wording has to help.
    pub(super) fn from_answer(method: &'static str, code: i64, message: String) -> Self {
        const METHOD_NOT_FOUND: i64 = -32601;
        let text = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let is_about_method = says(&["method", &method.to_lowercase()]);
        let is_denial = says(&[
            "not found",
            "not exist",
            "not supported",
            "unsupported",
            "not allowed",
            "not available",
        ]);
        if code == METHOD_NOT_FOUND || is_about_method && is_denial {
            Self::MissingMethod { method, message }
        } else if says(&[
            "missing trie node",
            "pruned",
            "historical state",
            "archive",
            "blockoutofrange",
        ]) || says(&["state"]) && says(&["not available", "unavailable"])
        {
            Self::Pruned { message }
        } else {
            Self::Failed { method, code, message }
        }
    }

    /// Whether the node declined this one request, so that another might do.
    pub(super) const fn is_declined(&self) -> bool {
        !matches!(self, Self::BadUrl | Self::Unreachable { .. } | Self::Interrupted)
    }
}
