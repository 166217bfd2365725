//! Imports and verifies blocks, capturing a substate around each transaction.
//!
//! Every source ends in the same routine (`block::execute`), over a world state that is whole or
//! partial, and in the same last step: the record is encoded, replayed from those bytes, and only
//! then committed. Decoding, sender recovery and independent blocks run on a pool; commits happen
//! in order on the calling thread.

mod block;
mod builder;
mod bundles;
mod canonical;
mod chain;
mod conformance;
mod error;
mod import;
mod recorder;
mod rpc;
mod source;
mod world;

pub use block::{block_env, encoded_receipts, mining_rewards, rebuild};
pub use builder::{BlockTemplate, BuiltBlock, ChainBuilder};
pub use canonical::{HeadProof, HeadReport};
pub use chain::{GenesisFile, Network, mainnet_fork_at, read_genesis};
pub use conformance::{ConformanceFailure, ConformanceSummary, SecondOpinion, run_conformance};
pub use error::{BlockFault, RecordError};
pub use import::stored_world;
pub use recorder::{LogSearch, NodeStatus, RecordSummary, Recorder, record_own_block};
pub use rpc::{
    ExpectedChain, Means, Node, NodeError, NodeHeader, NodeLimits, NodeRequest, NodeUrl,
};
pub use source::{Files, decode_blocks};
pub use substate_files::InputError;

/// A signed transaction as it stands in a block, where a blob sidecar is not allowed.
pub type Transaction = alloy_consensus::EthereumTxEnvelope<alloy_consensus::TxEip4844>;

/// A block as the network encodes it.
pub type Block = alloy_consensus::Block<Transaction>;

/// A header with its hash.
pub type SealedHeader = alloy_primitives::Sealed<alloy_consensus::Header>;
