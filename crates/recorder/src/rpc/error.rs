use alloy_primitives::B256;

/// A node that cannot give what is needed. No message holds any part of its URL.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum NodeError {
    #[error("the node's URL must be like http://host:port or https://host/path")]
    BadUrl,
    #[error("a header must be like 'Name: value', on one line")]
    BadHeader,
    #[error("cannot connect to the node; check its URL ({0})")]
    NoConnection(String),
    #[error("the node gave no usable answer in {attempts} attempts; the last: {cause}")]
    Unreachable { attempts: usize, cause: String },
    #[error(
        "the node refused the request with HTTP status {0}; check the URL and its key, or --header"
    )]
    Refused(u16),
    #[error("the node does not offer {method} (it says: {message})")]
    MissingMethod { method: &'static str, message: String },
    #[error(
        "the node has pruned the state for this block; use an archive node or newer blocks (it says: {message})"
    )]
    Pruned { message: String },
    #[error(
        "the node no longer keeps blocks that old; use newer ones, a node with its whole history, or era files ({0})"
    )]
    Expired(String),
    #[error(
        "the node proves only its latest blocks; start reth with a larger --rpc.eth-proof-window (it says: {message})"
    )]
    ProofWindow { message: String },
    #[error("the node answered {method} with error {code}: {message}")]
    Failed { method: &'static str, code: i64, message: String },
    #[error("the node's answer to {method} is not as specified: {problem}")]
    Malformed { method: &'static str, problem: String },
    #[error("the node's answer is over the limit of 256 MiB or a million JSON values")]
    TooLarge,
    #[error("the node does not have {0}")]
    Lacks(String),
    #[error("the node is on chain {chain_id} with genesis {genesis_hash}, and not on {expected}")]
    WrongChain { chain_id: u64, genesis_hash: B256, expected: String },
    #[error(
        "the rules of the node's chain {0} are not built in; give --genesis FILE, or --fork NAME for a development node. Layer 2s are not supported"
    )]
    UnknownChain(u64),
    #[error("{0}")]
    Unsupported(String),
    #[error(
        "the node is {found}, which is kept apart from {expected}; record it into an archive of its own, and name no chain"
    )]
    LocalFork { found: String, expected: String },
    #[error(
        "anvil's own blocks come after {0}; record blocks up to {0} from a node of the chain that it has forked"
    )]
    BeforeFork(u64),
    #[error("the node's chain parts from the archive's more than {0} blocks back")]
    DeepReorganisation(usize),
    #[error("interrupted")]
    Interrupted,
}

impl NodeError {
    /// Whether the node declined this one request, so that another might do.
    pub(super) const fn is_declined(&self) -> bool {
        !matches!(
            self,
            Self::BadUrl | Self::NoConnection(_) | Self::Unreachable { .. } | Self::Interrupted
        )
    }
}
