//! What the archive cannot vouch for: an error that names it, or the node's answer, asked for once.

use super::{
    ask, assert_same_answers, error, geth::state_requests, quantity, request, result, rpc_url,
};
use crate::support::{Scratch, nodes::wait_for};
use alloy_primitives::{Address, B256};
use serde_json::json;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};
use substate_model::SystemKind;
use substate_sample::{POOL, TOKEN};
use substate_tests::{GethHistory, Proxy, post};

const STRANGER: Address = Address::repeat_byte(0x77);

/// A whole chain, and another folder with only some of its blocks and no world state.
pub(super) fn whole_and_part(blocks: &str) -> (Scratch, Scratch) {
    let whole = Scratch::with_sample(1500);
    let part = Scratch::new();
    whole.json(&["copy", part.path("substate-data").to_str().unwrap(), "--blocks", blocks]);
    (whole, part)
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn without_a_node_a_value_is_geths_or_an_error_that_names_it() {
    let (whole, part) = whole_and_part("2,4");
    let geth = whole.geth(GethHistory::Archive);
    let server = part.serve("");
    let url = rpc_url(&server);
    let mut counts = [0, 0];
    for batch in state_requests(&whole.records(), 1..=4).chunks(500) {
        let [ours, theirs] = [&url, &geth.url].map(|url| post(url, &json!(batch)).unwrap());
        for (position, call) in batch.iter().enumerate() {
            match ours[position]["error"]["message"].as_str() {
                Some(message) => {
                    assert!(message.contains(call["params"][0].as_str().unwrap()), "{message}");
                }
                None => assert_eq!(ours[position], theirs[position], "{call}"),
            }
            counts[usize::from(ours[position]["error"].is_null())] += 1;
        }
    }
    assert!(counts.iter().all(|count| *count > 100), "{counts:?}");

    for (method, params) in [
        ("eth_getBlockByNumber", json!(["0x3", false])),
        ("eth_getBlockReceipts", json!(["0x3"])),
        ("eth_getLogs", json!([{ "fromBlock": "0x2" }])),
        ("eth_call", json!([{ "to": TOKEN }, "0x3"])),
    ] {
        assert!(error(&url, method, params).contains("block 3 is not recorded"), "{method}");
    }

    // The sender is unknown. That matters only to code that looks at it.
    let data = format!("0x70a08231{:x}", POOL.into_word());
    let holding = json!([{ "from": STRANGER, "to": TOKEN, "data": data }, "0x4"]);
    assert_eq!(result(&url, "eth_call", holding.clone()), geth.call("eth_call", holding));
    let callers_balance = json!({ POOL.to_string(): { "code": "0x33315f5260205ff3" } });
    let message =
        error(&url, "eth_call", json!([{ "from": STRANGER, "to": POOL }, "0x4", callers_balance]));
    assert!(message.contains(&format!("account {STRANGER:#x}")), "{message}");

    let balance = request("eth_getBalance", json!([STRANGER, "0x4"])).to_string();
    let guess =
        server.send("POST /rpc?unknown=zero", &[("content-type", "application/json")], &balance);
    assert!(guess.body().contains(r#""result":"0x0""#));
    assert_eq!(guess.headers()["substate-assumed-absent"], format!("{STRANGER:#x}"));
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn a_node_fills_the_gaps_and_is_asked_once() {
    let (whole, part) = whole_and_part("2,5");
    let geth = whole.geth(GethHistory::Archive);
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let proxy = Proxy::start(&geth.url, move |request| {
        counter.fetch_add(request.calls().len(), Ordering::Relaxed);
        request.forward()
    })
    .unwrap();
    let server = part.serve(&format!("[sources.archive]\nrpc = '{}'", proxy.url()));

    let records = whole.records();
    let mut requests = Vec::from_iter(state_requests(&records, 1..=5).into_iter().step_by(7));
    requests.extend([
        request("eth_getBlockByNumber", json!(["0x3", true])),
        request("eth_getBlockByHash", json!([records[3].hash, false])),
        request("eth_getBalance", json!([POOL, { "blockHash": records[4].hash }])),
        request("eth_getTransactionReceipt", json!([records[3].transactions[0].hash])),
        request("eth_getLogs", json!([{ "fromBlock": "0x2", "toBlock": "0x3", "address": POOL }])),
        request("eth_call", json!([{ "to": TOKEN, "data": "0x18160ddd" }, "0x3"])),
    ]);
    assert_eq!(assert_same_answers(&rpc_url(&server), &geth.url, &requests), 0);
    let first_time = calls.load(Ordering::Relaxed);
    assert_same_answers(&rpc_url(&server), &geth.url, &requests);
    assert!(first_time > 100);
    assert_eq!(calls.load(Ordering::Relaxed), first_time);

    drop(proxy);
    let never_asked = json!([Address::repeat_byte(0x78), "0x2"]);
    assert!(ask(&rpc_url(&server), "eth_getBalance", never_asked)["error"].is_object());
}

#[test]
fn a_block_that_is_deleted_or_added_shows_at_once() {
    let (whole, part) = whole_and_part("1-3");
    let reference = whole.serve("");
    let server = part.serve("");
    let balance = |server| result(&rpc_url(server), "eth_getBalance", json!([POOL, "0x3"]));
    assert_eq!(balance(&server), balance(&reference));

    part.json(&["delete", "--blocks", "3"]);
    assert_eq!(
        error(&rpc_url(&server), "eth_getBalance", json!([POOL, "0x3"])),
        "block #3 not found"
    );
    whole.json(&["copy", part.path("substate-data").to_str().unwrap(), "--blocks", "3-4"]);
    wait_for("block 4", || {
        (result(&rpc_url(&server), "eth_blockNumber", json!([])) == "0x4").then_some(())
    });
    assert_eq!(balance(&server), balance(&reference));
}

#[test]
fn the_root_says_where_the_endpoint_is_and_a_url_may_carry_the_token() {
    let scratch = Scratch::with_sample(100);
    assert!(ask(&scratch.serve("").0.url, "eth_chainId", json!([])).to_string().contains("/rpc"));

    let server = scratch.serve("token = 'secret'");
    let call = request("eth_getTransactionByHash", json!([B256::ZERO])).to_string();
    let status = |path: &str, credentials: &str| {
        let headers = [("content-type", "application/json"), ("authorization", credentials)];
        server.send(path, &headers, &call).status().as_u16()
    };
    // `user:secret` and `user:wrong`.
    assert_eq!(status("POST /rpc", "Basic dXNlcjpzZWNyZXQ="), 200);
    assert_eq!(status("POST /rpc", "Basic dXNlcjp3cm9uZw=="), 401);
    assert_eq!(status("POST /v1/jobs", "Basic dXNlcjpzZWNyZXQ="), 401);
}

#[test]
fn withdrawals_that_are_not_known_hide_only_the_accounts_that_they_pay() {
    let (whole, part) = whole_and_part("1-30");
    let reference = whole.serve("");
    part.alter(30, |block| {
        let withdrawals = block.system.iter_mut().find(|step| step.kind == SystemKind::Withdrawals);
        withdrawals.unwrap().effect = None;
    });
    let server = part.serve("");
    let balance = |server, address, block| {
        ask(&rpc_url(server), "eth_getBalance", json!([address, quantity(block)]))
    };
    assert_eq!(balance(&server, POOL, 30), balance(&reference, POOL, 30));
    let withdrawals = whole.archive().header(30).unwrap().unwrap().withdrawals;
    let mut payees = withdrawals.iter().map(|withdrawal| withdrawal.address);
    let payee = payees.find(|payee| balance(&server, *payee, 29)["result"].is_string()).unwrap();
    assert!(balance(&server, payee, 30)["error"].is_object());
}
