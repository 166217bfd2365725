//! Development nodes, used as people use them.

use super::{IMPORTED, Served};
use crate::support::{
    Scratch,
    nodes::{mine, record_from, send, tool},
};
use alloy_primitives::{Address, U64};
use serde_json::{Value, json};
use substate_tests::LocalNode;

/// Requires that the blocks from 1 on record and replay, with the senders and the gas of these receipts.
#[track_caller]
fn records_as_mined(client: &Scratch, node: &LocalNode, blocks: &str, receipts: &[Value]) {
    client.json(&["record", "--rpc", &node.url, "--blocks", blocks]);
    assert_eq!(client.json(&["replay"])["matched"], receipts.len());
    let recorded = client.records().into_iter().flat_map(|block| block.transactions);
    for (tx, receipt) in recorded.zip(receipts) {
        assert_eq!(
            json!([tx.hash, tx.message.from, U64::from(tx.output.gas_used)]),
            json!([receipt["transactionHash"], receipt["from"], receipt["gasUsed"]])
        );
    }
}

#[test]
#[cfg_attr(not(anvil), ignore = "needs anvil")]
fn anvil_may_impersonate_anyone_and_pass_over_limits() {
    let client = Scratch::new();
    let anvil = client.anvil(&[
        "--auto-impersonate",
        "--disable-code-size-limit",
        "--disable-block-gas-limit",
    ]);
    let [person, contract] = [0x12, 0x34].map(Address::repeat_byte);
    anvil.call("anvil_setCode", json!([contract, "0x00"]));
    for sender in [person, contract] {
        anvil.call("anvil_setBalance", json!([sender, "0xffffffffffffffffff"]));
    }
    let receipts = [
        json!({ "from": person, "to": contract, "value": "0x1" }),
        json!({ "from": contract, "to": person, "gasPrice": "0x77359400" }),
        json!({ "from": person, "to": contract, "gas": "0x4000000" }),
        // It deploys 30,000 bytes.
        json!({ "from": person, "data": "0x6175305ff3", "gas": "0x700000" }),
    ]
    .map(|tx| mine(&anvil, &tx));
    assert!(receipts.iter().all(|receipt| receipt["status"] == "0x1"));
    records_as_mined(&client, &anvil, "1-", &receipts);
    assert_eq!(client.json(&["verify"])["fault_count"], 0);
    let head = receipts[3]["blockHash"].as_str().unwrap();
    assert!(client.text(&["verify", "--head", head], 1).contains("it is unsigned"));

    let strict = Scratch::new();
    let anvil = strict.anvil(&[]);
    let refused = send(&anvil, json!({ "data": "0x6175305ff3", "gas": "0x700000" }));
    assert_eq!(refused["status"], "0x0");
    records_as_mined(&strict, &anvil, "1-", &[refused]);
    assert!(strict.records()[0].env.waivers.is_empty());
}

#[test]
#[cfg_attr(not(all(anvil, geth)), ignore = "needs anvil and geth")]
fn a_local_fork_is_kept_apart_from_its_origin() {
    let served = Served::archive_node();
    let origin = served.client();
    origin.json(&record_from(&served.geth.url, "--blocks 10"));
    let local = Scratch::new();
    let flags = [
        "--fork-url",
        &served.geth.url,
        "--fork-block-number",
        "10",
        "--no-storage-caching",
        "--hardfork",
        "berlin",
    ];
    let anvil = local.anvil(&flags);
    let sender = IMPORTED[10].transactions[0].message.from;
    anvil.call("anvil_impersonateAccount", json!([sender]));
    let receipt = mine(
        &anvil,
        &json!({ "from": sender, "to": Address::repeat_byte(7), "value": "0x1", "gasPrice": "0x77359400" }),
    );

    let record = ["record", "--rpc", &anvil.url, "--blocks", "11"];
    origin.refuses(&record, &["a local fork of chain 1337 at block 10", "kept apart"]);
    served.client().refuses(&record_from(&anvil.url, "--blocks 11"), &["kept apart"]);
    local.refuses(&["record", "--rpc", &anvil.url, "--blocks", "10-"], &["blocks up to 10"]);
    records_as_mined(&local, &anvil, "11-", &[receipt]);
    assert_eq!(local.json(&["record", "--rpc", &anvil.url, "--last", "100years"])["skipped"], 1);
    // The origin's state is still there to be asked for.
    origin.json(&["fork", "--to", "london", "--rpc", &anvil.url]);
}

#[test]
#[cfg_attr(not(anvil), ignore = "needs anvil")]
fn anvil_as_a_layer_2_is_refused() {
    let client = Scratch::new();
    let anvil = client.anvil(&["--network", "optimism"]);
    client.refuses(
        &["record", "--rpc", &anvil.url, "--blocks", "0-"],
        &["layer 2s are not supported"],
    );
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn geths_development_chain_needs_no_flag() {
    let client = Scratch::new();
    let geth = LocalNode::geth_dev(&tool("geth"), &client.path("")).unwrap();
    let from = geth.call("eth_accounts", json!([]))[0].take();
    let receipts = [
        json!({ "from": from, "to": Address::repeat_byte(7), "value": "0x1" }),
        json!({ "from": from, "data": "0x6001600155" }),
    ]
    .map(|tx| mine(&geth, &tx));
    records_as_mined(&client, &geth, "0-", &receipts);
    assert_eq!(client.json(&["info"])["verification"], json!({ "state_root": 3 }));

    // From Bogota on, a successful ECRECOVER pays to look at the signer's code.
    let signed = format!("0x{:064x}{:064x}{:064x}{:064x}", 1, 27, 1, 1);
    mine(&geth, &json!({ "from": from, "to": Address::with_last_byte(1), "data": signed }));
    client.refuses(&["record", "--rpc", &geth.url, "--blocks", "3"], &["block 3", "bogotaTime"]);
}
