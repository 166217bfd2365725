use alloy_consensus::Header;
use alloy_eips::eip4895::Withdrawal;
use alloy_primitives::{B256, Signature};

/// A block's header, and the parts of its body that its substates lack.
///
/// With the [`BlockRecord`](crate::BlockRecord), it gives back the block as the network encodes it.
/// Replay never needs it, so it is stored apart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HeaderRecord {
    /// The header, whose hash is the block's.
    pub header: Header,
    /// The signature of each transaction, in block order.
    pub signatures: Vec<Signature>,
    /// The ommers' headers; `None` if the block has ommers and its source lacked them.
    pub ommers: Option<Vec<Header>>,
    /// Withdrawals from the beacon chain; empty before Shanghai.
    pub withdrawals: Vec<Withdrawal>,
    /// The state root after each transaction, which a receipt holds before Byzantium. Empty from
    /// then on, and where the source had only a part of the state.
    pub state_roots: Vec<B256>,
}

impl HeaderRecord {
    /// For a block with nothing in its body, such as a chain's first.
    pub fn of_empty_block(header: Header) -> Self {
        Self { header, ommers: Some(Vec::new()), ..Self::default() }
    }
}
