//! What geth offers, and what it cannot give.

use super::{IMPORTED, Served, TRANSACTIONS};
use crate::support::{
    Scratch,
    nodes::{MEANS, assert_as_imported, record_from, tool, without_methods},
};
use serde_json::json;
use std::process::Command;
use substate_tests::{GethHistory, Reply};

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn every_means_gives_the_substates_of_the_export_file() {
    let served = Served::archive_node();
    let blocks = IMPORTED.len() - 1;
    let head = &served.geth.call("eth_getBlockByNumber", json!(["latest", false]))["hash"];
    for means in MEANS {
        for (flag, level) in [("", "receipts_root"), ("--verify-state", "state_proofs")] {
            let flags = format!("--blocks 1- --means {means} {flag}");
            let report = served.records_faithfully(&served.geth.url, &flags);
            let level = if means == "witness" { "state_root" } else { level };
            assert_eq!(report["verification"], json!({ level: blocks }));
            assert_eq!(report["means"], json!({ means: blocks }));
            assert_eq!((&report["head"], &report["transactions"]), (head, &TRANSACTIONS.into()));
        }
    }
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn a_chain_that_others_made_records_the_same_from_geth() {
    let files = Scratch::with_shared_chain("chains/hive-rpc");
    let geth = files.geth(GethHistory::Archive);
    let imported = files.records();
    for flags in ["", "--means block-trace", "--means tx-trace", "--means reads --verify-state"] {
        let client = files.with_same_genesis();
        let report = client.json(&record_from(&geth.url, &format!("--blocks 0- {flags}")));
        assert_eq!(report["transactions"], 249);
        assert_as_imported(&client, &imported);
    }
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn the_cheapest_means_that_the_node_offers_is_used() {
    let served = Served::archive_node();
    let hidden: [&[&str]; 4] = [
        &[],
        &["debug_executionWitness"],
        &["debug_executionWitness", "debug_traceBlock"],
        &["debug_", "eth_getProof"],
    ];
    for (hidden, means) in hidden.into_iter().zip(MEANS) {
        let proxy = served.proxy(move |request| without_methods(request, hidden));
        let report = served.records_faithfully(&proxy.url(), "--blocks 0-20");
        assert_eq!(report["means"], json!({ means: 20 }));
    }

    // Gateways turn a method down in many ways.
    let refusals = [
        (403, "<html>Forbidden</html>"),
        (400, r#"{"id":null,"error":{"code":-32600,"message":"upgrade your plan"}}"#),
        (500, r#"{"id":null,"error":{"code":-32601,"message":"Method not found"}}"#),
    ];
    for (status, body) in refusals {
        let proxy = served.proxy(move |request| match request.asks_for("debug_") {
            true => Reply::Status(status, body.into()),
            false => request.forward(),
        });
        let report = served.records_faithfully(&proxy.url(), "--blocks 20-22");
        assert_eq!(report["means"], json!({ "reads": 3 }));
    }
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn an_archive_grows_by_transaction_by_range_and_by_proof() {
    let served = Served::archive_node();
    let client = served.client();
    let url = &served.geth.url;
    let hash = IMPORTED[30].transactions[0].hash.to_string();
    client.json(&record_from(url, &format!("--tx {hash} --means reads")));
    assert_eq!(client.archive().ranges().unwrap().to_string(), "30");
    assert_eq!(client.json(&["replay", "--tx", &hash])["matched"], 1);

    // The archive now knows the chain's rules, and the environment names the node.
    let mut command = client.command(&["record", "--blocks", "29-31", "--means", "reads"]);
    assert!(command.env("ETH_RPC_URL", url).output().unwrap().status.success());
    assert_eq!(client.json(&["info"])["verification"], json!({ "receipts_root": 3 }));

    let again = client.json(&record_from(url, "--blocks 29-32"));
    assert_eq!([&again["blocks"], &again["skipped"]], [1, 3]);
    let proven = client.json(&record_from(url, "--blocks 29-32 --verify-state"));
    assert_eq!([&proven["blocks"], &proven["skipped"]], [3, 1]);
    assert_eq!(client.records(), IMPORTED[29..=32]);
    assert_eq!(client.json(&["verify"])["fault_count"], 0);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn what_a_node_cannot_give_gets_a_plain_message() {
    let served = Served::new(GethHistory::Pruned);
    let client = served.client();
    let url = &served.geth.url;
    let tip = IMPORTED.len() - 1;
    for means in ["", "--means block-trace", "--means tx-trace", "--means witness"] {
        let flags = format!("--blocks 30 {means}");
        client
            .refuses(&record_from(url, &flags), &["block 30: the node has pruned", "archive node"]);
    }
    client.refuses(&record_from(url, "--blocks 60-999"), &[&format!("999: its latest is {tip}")]);
    let unknown = format!("--tx 0x{:064}", 1);
    client.refuses(&record_from(url, &unknown), &["does not have transaction 0x000"]);

    let bare = served.proxy(|request| without_methods(request, &["debug_", "eth_getProof"]));
    for (flag, method) in
        [("--means witness", "debug_executionWitness"), ("--verify-state", "eth_getProof")]
    {
        let flags = format!("--blocks {tip} {flag}");
        client.refuses(&record_from(&bare.url(), &flags), &[&format!("does not offer {method}")]);
    }
    assert_eq!(client.json(&["info"])["blocks"], 0);

    let unnamed = ["record", "--rpc", url, "--blocks", "1"];
    Scratch::new().refuses(&unnamed, &["chain 1337 are not built in", "--genesis FILE"]);
    Scratch::new().refuses(
        &[&unnamed[..], &["--chain", "sepolia"]].concat(),
        &["the node is on chain 1337", "not on sepolia"],
    );
    // Fewer accounts make another genesis, under the same chain id.
    Scratch::with_sample(10).refuses(&unnamed, &["and not on chain 1337 with genesis"]);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn a_bundle_takes_answers_as_they_were_saved() {
    let served = Served::archive_node();
    let saved = |method: &str, params| json!({ "jsonrpc": "2.0", "id": 1, "result": served.geth.call(method, params) });
    let hashes = IMPORTED.iter().map(|block| (block.env.number.to_string(), json!(block.hash)));
    let hashes = serde_json::Value::from_iter(hashes);
    let record = ["record", "--genesis", "genesis.json", "bundles"];
    let [with_witness, with_traces] = [served.client(), served.client()];
    for client in [&with_witness, &with_traces] {
        std::fs::create_dir(client.path("bundles")).unwrap();
    }
    for number in 1..IMPORTED.len() {
        let at = format!("{number:#x}");
        let name = format!("bundles/{number}.json");
        let witness = saved("debug_executionWitness", json!([at]));
        let bundle =
            json!({ "block": saved("debug_getRawBlock", json!([at])), "witness": witness });
        with_witness.write(&name, bundle.to_string());
        let traces = saved("debug_traceBlockByNumber", json!([at, { "tracer": "prestateTracer" }]));
        let block = saved("eth_getBlockByNumber", json!([at, true]));
        with_traces.write(
            &name,
            json!({ "block": block, "prestate": traces, "blockHashes": hashes }).to_string(),
        );
    }
    with_traces.refuses(&record, &["the traces lack the delegate"]);
    let delegating = IMPORTED
        .iter()
        .filter(|block| block.transactions.iter().any(|tx| !tx.message.authorizations.is_empty()));
    for block in delegating {
        let name = format!("bundles/{}.json", block.env.number);
        std::fs::copy(with_witness.path(&name), with_traces.path(&name)).unwrap();
    }
    for client in [&with_witness, &with_traces] {
        client.json(&record);
        assert_eq!(client.json(&["replay"])["matched"], TRANSACTIONS);
        for block in client.records() {
            let twin = &IMPORTED[block.env.number as usize];
            assert_eq!(block.transactions, twin.transactions);
            assert!(
                block.system.iter().all(|step| step.effect.is_none() || twin.system.contains(step))
            );
        }
    }

    let error = json!({ "id": 1, "error": { "code": -32000, "message": "header not found" } });
    with_traces.write("bundles/1.json", json!({ "block": "0x", "witness": error }).to_string());
    with_traces.refuses(&record, &["1.json: witness: the node gave no result", "header not found"]);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn the_ere_files_that_geth_exports_are_its_chain() {
    let Served { geth, files } = Served::archive_node();
    // A running geth locks its database.
    drop(geth);
    let client = files.with_same_genesis();
    let latest = IMPORTED.len() - 1;
    let mut export = Command::new(tool("geth"));
    export.current_dir(files.path("")).args(["--config", "geth.toml", "--datadir", "geth"]);
    export.args(["export-history", "--era.format", "ere"]).arg(client.path("history"));
    let exported = export.arg("0").arg(latest.to_string()).output().unwrap();
    assert!(exported.status.success(), "{exported:?}");

    client.json(&["record", "--genesis", "genesis.json", "history"]);
    assert_eq!(client.records(), *IMPORTED);
}
