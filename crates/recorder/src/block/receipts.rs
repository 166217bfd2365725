use alloy_consensus::{Eip658Value, Receipt, ReceiptWithBloom};
use alloy_primitives::{B256, Bloom, logs_bloom};
use alloy_rlp::Encodable;
use substate_model::{BlockRecord, Fork, Status, Substate};

/// A block's receipts, as far as its header commits to them.
#[derive(Debug, Default)]
pub(crate) struct Receipts {
    pub(crate) gas_used: u64,
    pub(crate) bloom: Bloom,
    pub(crate) state_roots: Vec<B256>,
    encoded: Vec<Vec<u8>>,
    lacks_state_roots: bool,
}

impl Receipts {
    /// Before Byzantium a receipt holds the state root after its transaction, and no status.
    pub(crate) fn push(&mut self, substate: &Substate, fork: Fork, state_root: Option<B256>) {
        let output = &substate.output;
        let logs_bloom = logs_bloom(&output.logs);
        self.gas_used = self.gas_used.saturating_add(output.gas_used);
        self.bloom |= logs_bloom;
        self.lacks_state_roots |= fork < Fork::Byzantium && state_root.is_none();
        self.state_roots.extend(state_root);

        let status = Eip658Value::Eip658(output.status == Status::Success);
        let receipt = Receipt {
            status: state_root.map_or(status, Eip658Value::PostState),
            cumulative_gas_used: self.gas_used,
            logs: output.logs.iter().collect(),
        };
        let mut encoded = Vec::with_capacity(512);
        encoded.extend(Some(substate.message.tx_type).filter(|tx_type| *tx_type != 0));
        ReceiptWithBloom { receipt, logs_bloom }.encode(&mut encoded);
        self.encoded.push(encoded);
    }

    /// `None` where the receipts need state roots that the world could not give.
    pub(crate) fn root(&self) -> Option<B256> {
        (!self.lacks_state_roots)
            .then(|| alloy_trie::root::ordered_trie_root_encoded(&self.encoded))
    }
}

/// A block's receipts as the network encodes them; `None` if they hold state roots that are not given.
pub fn encoded_receipts(block: &BlockRecord, state_roots: &[B256]) -> Option<Vec<Vec<u8>>> {
    let mut receipts = Receipts::default();
    for (index, substate) in block.transactions.iter().enumerate() {
        receipts.push(substate, block.env.fork, state_roots.get(index).copied());
    }
    (!receipts.lacks_state_roots).then_some(receipts.encoded)
}
