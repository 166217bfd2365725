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
    let export = client.run(&["export", "--format", "json", "exported"], 1);
    assert!(format!("{export:?}").contains("only its own chain waives"), "{export:?}");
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
    // anvil would deadlock if these were asked for side by side.
    let payment = json!({ "from": sender, "to": Address::repeat_byte(7), "value": "0x1", "gasPrice": "0x77359400" });
    let receipts = [(); 6].map(|()| mine(&anvil, &payment));

    let record = ["record", "--rpc", &anvil.url, "--blocks", "11"];
    origin.refuses(&record, &["a local fork of chain 1337 at block 10", "kept apart"]);
    served.client().refuses(&record_from(&anvil.url, "--blocks 11"), &["kept apart"]);
    local.refuses(&["record", "--rpc", &anvil.url, "--blocks", "10-"], &["come after 10"]);
    records_as_mined(&local, &anvil, "11-", &receipts);
    assert_eq!(local.json(&["record", "--rpc", &anvil.url, "--last", "100years"])["skipped"], 6);
    // The origin's state is still there to be asked for.
    origin.json(&["fork", "--to", "london", "--rpc", &anvil.url]);
}

#[test]
#[cfg_attr(not(all(anvil, geth)), ignore = "needs anvil and geth")]
fn a_local_fork_of_mainnet_is_not_taken_for_mainnet() {
    const MAINNET_GENESIS: &str =
        "0xd4e56740f876aef8c010b86a40d5f56745a118d0906a34e69aec8c0db1cb8fa3";
    let served = Served::archive_node();
    let mainnet = served.proxy(|request| {
        request.rewrite(|call, response| {
            if call["method"] == "eth_chainId" {
                response["result"] = json!("0x1");
            } else if call["method"] == "eth_getBlockByNumber" && call["params"][0] == "0x0" {
                response["result"]["hash"] = json!(MAINNET_GENESIS);
            }
        })
    });
    let client = Scratch::new();
    let origin = mainnet.url();
    let flags = format!(
        "--fork-url {origin} --fork-block-number 10 --no-storage-caching --hardfork berlin"
    );
    let anvil = client.anvil(&Vec::from_iter(flags.split(' ')));
    assert_eq!(anvil.call("eth_chainId", json!([])), "0x1");
    assert_eq!(anvil.call("eth_getBlockByNumber", json!(["0x0", false]))["hash"], MAINNET_GENESIS);
    let receipt = send(&anvil, json!({ "to": Address::repeat_byte(7), "value": "0x1" }));

    client.refuses(
        &["record", "--rpc", &anvil.url, "--blocks", "11", "--chain", "mainnet"],
        &["a local fork of", "kept apart"],
    );
    records_as_mined(&client, &anvil, "11", &[receipt]);
    let archive = client.archive();
    assert_ne!(archive.chain().unwrap().unwrap().genesis_hash.to_string(), MAINNET_GENESIS);
}

#[test]
#[cfg_attr(not(all(anvil, cast)), ignore = "needs anvil and cast")]
fn anvil_may_start_late_mine_many_blocks_a_second_and_carry_blobs() {
    let client = Scratch::new();
    let anvil = client.anvil(&["--number", "1000"]);
    let from = anvil.call("eth_accounts", json!([]))[0].take();
    let from = from.as_str().unwrap();
    client.write("blob", "content");
    let mut cast = std::process::Command::new(tool("cast"));
    cast.env("HOME", client.path("")).current_dir(client.path(""));
    cast.args([
        "send",
        from,
        "--blob",
        "--path",
        "blob",
        "--unlocked",
        "--from",
        from,
        "--rpc-url",
        &anvil.url,
    ]);
    let sent = cast.output().unwrap();
    assert!(sent.status.success(), "{sent:?}");
    anvil.call("anvil_mine", json!([100, 0]));

    client.json(&["record", "--rpc", &anvil.url, "--last", "80s"]);
    assert_eq!(client.archive().ranges().unwrap().to_string(), "1001-1101");
    assert_eq!(client.records()[0].transactions[0].message.blob_hashes.len(), 1);
}

#[test]
#[cfg_attr(not(anvil), ignore = "needs anvil")]
fn a_limit_that_anvil_does_not_report_is_named() {
    let client = Scratch::new();
    let anvil = client.anvil(&["--code-size-limit", "1000"]);
    send(&anvil, json!({ "data": "0x6107d05ff3", "gas": "0x200000" }));
    client.refuses(
        &["record", "--rpc", &anvil.url, "--blocks", "1"],
        &["--code-size-limit", "gasUsed"],
    );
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
    let recover = |gas: u16| {
        let call = format!("6020608060805f600161{gas:04x}fa60a052");
        format!("0x60015f52601b60205260016040526001606052{call}{call}60406080a0")
    };
    let from = geth.call("eth_accounts", json!([]))[0].take();
    let receipts = [
        json!({ "from": from, "to": Address::repeat_byte(7), "value": "0x1" }),
        json!({ "from": from, "data": "0x6001600155" }),
        // From Bogota on, ECRECOVER pays to look at the signer, and the second has just too little.
        json!({ "from": from, "data": recover(6_100), "gas": "0x100000" }),
        json!({ "from": from, "data": recover(6_099), "gas": "0x100000" }),
    ]
    .map(|tx| mine(&geth, &tx));
    // On a busy machine, geth makes empty blocks between these.
    let last = u64::from_str_radix(&receipts[3]["blockNumber"].as_str().unwrap()[2..], 16).unwrap();
    records_as_mined(&client, &geth, &format!("0-{last}"), &receipts);
    assert_eq!(client.json(&["info"])["verification"], json!({ "state_root": last + 1 }));
    let head = receipts[3]["blockHash"].as_str().unwrap();
    assert_eq!(client.json(&["verify", "--head", head])["fault_count"], 0);
}
