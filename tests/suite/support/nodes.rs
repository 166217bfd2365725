//! The real nodes that `make tools` installs. Each keeps its files in a scratch folder.

use super::Scratch;
use serde_json::{Value, json};
use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use substate_model::BlockRecord;
use substate_tests::{GethHistory, LocalNode, Reply, Request};

/// The values of `record --means`, the cheapest first.
pub(crate) const MEANS: [&str; 4] = ["witness", "block-trace", "tx-trace", "reads"];

pub(crate) fn tool(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../.tools/bin").join(name)
}

impl Scratch {
    /// geth, serving this folder's `genesis.json` and `chain.rlp`.
    pub(crate) fn geth(&self, history: GethHistory) -> LocalNode {
        let files = ["genesis.json", "chain.rlp"].map(|name| self.path(name));
        LocalNode::geth(&tool("geth"), self.0.path(), [&files[0], &files[1]], history)
            .unwrap_or_else(|error| panic!("{error}"))
    }

    /// anvil, which mines a block for each transaction that it is sent.
    pub(crate) fn anvil(&self, flags: &[&str]) -> LocalNode {
        LocalNode::anvil(&tool("anvil"), self.0.path(), flags)
            .unwrap_or_else(|error| panic!("{error}"))
    }
}

/// Requires that the blocks in a client's archive are as imported, but for how far they are proven.
#[track_caller]
pub(crate) fn assert_as_imported(client: &Scratch, imported: &[BlockRecord]) {
    let records = client.records();
    let archive = client.archive();
    assert!(records.iter().any(|record| !record.transactions.is_empty()));
    for record in records {
        let twin = imported.iter().find(|twin| twin.env.number == record.env.number).unwrap();
        let header = archive.header(record.env.number).unwrap().unwrap();
        assert_eq!(header.header.hash_slow(), twin.hash);
        assert_eq!(BlockRecord { verification: twin.verification, ..record }, *twin);
    }
}

/// Has anvil's first account send a transaction with these fields, and returns its receipt.
pub(crate) fn send(anvil: &LocalNode, mut transaction: Value) -> Value {
    transaction["from"] = anvil.call("eth_accounts", json!([]))[0].take();
    // This makes it a legacy transaction, which every fork accepts.
    transaction["gasPrice"] = json!("0x77359400");
    mine(anvil, &transaction)
}

/// Has a development node send a transaction as it is, and returns its receipt.
pub(crate) fn mine(node: &LocalNode, transaction: &Value) -> Value {
    let hash = node.call("eth_sendTransaction", json!([transaction]));
    // geth answers with an error while it builds its index.
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "eth_getTransactionReceipt", "params": [hash] });
    wait_for("a receipt", || {
        let receipt = substate_tests::post(&node.url, &call).unwrap()["result"].take();
        receipt.is_object().then_some(receipt)
    })
}

/// Asks until there is an answer. The deadline only keeps a broken test from hanging.
#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(start.elapsed() < Duration::from_secs(90), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The arguments that record from `url` under the rules of `genesis.json`.
pub(crate) fn record_from<'a>(url: &'a str, flags: &'a str) -> Vec<&'a str> {
    let source = ["record", "--genesis", "genesis.json", "--rpc", url];
    source.into_iter().chain(flags.split_whitespace()).collect()
}

pub(crate) fn set_error(response: &mut Value, code: i64, message: &str) {
    *response = json!({ "id": response["id"], "error": { "code": code, "message": message } });
}

/// The node's answer, as if it had no methods that begin with any of these.
pub(crate) fn without_methods(request: &Request<'_>, prefixes: &[&str]) -> Reply {
    request.rewrite(|call, response| {
        if prefixes.iter().any(|prefix| call["method"].as_str().unwrap().starts_with(prefix)) {
            set_error(response, -32601, "Method not found");
        }
    })
}
