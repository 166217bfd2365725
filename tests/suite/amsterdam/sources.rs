//! geth's chain, from geth: by each means, as bundles, and followed across the fork.

use super::geths_chain;
use crate::support::{
    Scratch,
    nodes::{MEANS, assert_as_imported, record_from, without_methods},
};
use alloy_primitives::U64;
use serde_json::{Map, Value, json};
use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU64, Ordering::SeqCst},
};
use substate_model::BlockRecord;
use substate_tests::{GethHistory, LocalNode, Proxy};

const BLOCKS: &str = "--blocks 30-130";

fn served() -> (LocalNode, Scratch, Vec<BlockRecord>) {
    let files = geths_chain();
    let imported = files.records();
    (files.geth(GethHistory::Archive), files, imported)
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn every_means_gives_the_substates_of_the_export_file() {
    let (geth, files, imported) = served();
    let hide = |request: &substate_tests::Request<'_>| {
        without_methods(request, &["eth_getBlockAccessList"])
    };
    let without_lists = Proxy::start(&geth.url, hide).unwrap();
    let runs =
        MEANS.map(|means| (geth.url.clone(), format!("--means {means}"))).into_iter().chain([
            (geth.url.clone(), "--means reads --verify-state".into()),
            (without_lists.url(), "--means reads".into()),
            (without_lists.url(), "--means block-trace".into()),
        ]);
    for (url, flags) in runs {
        let client = files.with_same_genesis();
        assert_eq!(client.json(&record_from(&url, &format!("{BLOCKS} {flags}")))["blocks"], 101);
        assert_as_imported(&client, &imported);
    }
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn with_an_access_list_plain_reads_take_one_round() {
    let (geth, files, imported) = served();
    let requests = Arc::new(Mutex::new(Vec::<Vec<Value>>::new()));
    let seen = requests.clone();
    let proxy = Proxy::start(&geth.url, move |request| {
        if ["eth_getBalance", "eth_getStorageAt", "eth_getProof"]
            .iter()
            .any(|m| request.asks_for(m))
        {
            seen.lock().unwrap().push(request.calls().to_vec());
        }
        request.forward()
    })
    .unwrap();
    let client = files.with_same_genesis();
    client.json(&record_from(&proxy.url(), "--blocks 36-130 --means reads"));
    assert_as_imported(&client, &imported);
    // The calls of a round count from 0, whichever batch they travel in.
    let requests = requests.lock().unwrap();
    let rounds = requests.iter().flatten().filter(|call| call["id"] == 0).count();
    assert_eq!(rounds, 130 - 36 + 1);
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn a_false_access_list_changes_nothing() {
    let (geth, files, imported) = served();
    for lie in [json!([]), json!("0x12"), Value::Null] {
        let proxy = Proxy::start(&geth.url, move |request| {
            request.rewrite(|call, response| {
                if call["method"] == "eth_getBlockAccessList" {
                    response["result"] = lie.clone();
                }
            })
        });
        let client = files.with_same_genesis();
        client.json(&record_from(&proxy.as_ref().unwrap().url(), "--blocks 36-45 --means reads"));
        assert_as_imported(&client, &imported);
    }
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn following_crosses_the_fork() {
    let (geth, files, imported) = served();
    // The node seems to gain a block each time that it is asked.
    let tip = AtomicU64::new(32);
    let proxy = Proxy::start(&geth.url, move |request| {
        request.rewrite(|call, response| {
            if call["method"] == "eth_blockNumber" {
                response["result"] = json!(U64::from(tip.fetch_add(1, SeqCst)));
            }
        })
    })
    .unwrap();
    let client = files.with_same_genesis();
    assert_eq!(client.json(&record_from(&proxy.url(), "--blocks 30-40 --follow"))["blocks"], 11);
    assert_eq!(client.records(), imported[30..=40]);
}

/// Every account and slot that a block's access list names, as they were before the block.
fn prestate(geth: &LocalNode, number: u64) -> Value {
    let parent = U64::from(number - 1);
    let list = geth.call("eth_getBlockAccessList", json!([U64::from(number)]));
    let mut accounts = Map::new();
    for entry in list.as_array().unwrap() {
        let address = &entry["address"];
        let [balance, nonce, code] = ["eth_getBalance", "eth_getTransactionCount", "eth_getCode"]
            .map(|method| geth.call(method, json!([address, parent])));
        let changed = entry["storageChanges"].as_array().unwrap().iter().map(|one| &one["slot"]);
        let storage = changed.chain(entry["storageReads"].as_array().unwrap()).map(|key| {
            (key.as_str().unwrap(), geth.call("eth_getStorageAt", json!([address, key, parent])))
        });
        if json!([balance, nonce, code]) != json!(["0x0", "0x0", "0x"]) {
            let storage = Value::from_iter(storage);
            let account =
                json!({ "balance": balance, "nonce": nonce, "code": code, "storage": storage });
            accounts.insert(address.as_str().unwrap().into(), account);
        }
    }
    accounts.into()
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn bundles_with_a_prestate_or_a_witness() {
    let (geth, files, imported) = served();
    let hashes = Value::from_iter(
        imported[..70].iter().map(|block| (block.env.number.to_string(), json!(block.hash))),
    );
    for kind in ["prestate", "witness"] {
        let client = files.with_same_genesis();
        std::fs::create_dir(client.path("bundles")).unwrap();
        for number in 36..70 {
            let block = geth.call("eth_getBlockByNumber", json!([U64::from(number), true]));
            let state = match kind {
                "witness" => geth.call("debug_executionWitness", json!([U64::from(number)])),
                _ => prestate(&geth, number),
            };
            let bundle = json!({ "block": block, kind: state, "blockHashes": hashes });
            client.write(&format!("bundles/{number}.json"), bundle.to_string());
        }
        assert_eq!(client.json(&["record", "--genesis", "genesis.json", "bundles"])["blocks"], 34);
        assert_as_imported(&client, &imported);
    }
}
