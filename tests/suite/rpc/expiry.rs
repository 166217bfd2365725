//! geth after `prune-history`, which is how most people run it.

use crate::support::{
    Scratch,
    lab::{BLOCK_SECONDS, Lab},
    nodes::{MEANS, record_from},
    tx::call,
};
use alloy_primitives::{Address, U64};
use serde_json::json;
use substate_model::Fork;
use substate_tests::{GethHistory, LocalNode};

/// geth refuses to prune blocks that are nearer than this to its latest.
const PRUNING_DISTANCE: u64 = 90_000;
const FIRST_KEPT: u64 = 10;
/// Each block up to this one has a transaction, and so has the latest.
const LAST_BUSY: u64 = 14;
const LATEST: u64 = LAST_BUSY + PRUNING_DISTANCE + 1;

const LOOKS_BACK: Address = Address::repeat_byte(0xa1);
/// This contract adds one to slot 0, and logs the hash of the block eight before its own.
const LOOKS_BACK_CODE: &str = "6000546001016000556008430340600080a1";

/// Requires that the client has just these blocks, and that each is as geth's header and receipt say.
#[track_caller]
fn assert_as_served(client: &Scratch, geth: &LocalNode, numbers: &[u64]) {
    assert_eq!(Vec::from_iter(client.archive().ranges().unwrap().numbers()), numbers);
    assert_eq!(client.json(&["replay"])["matched"], numbers.len());
    for record in client.records() {
        let number = U64::from(record.env.number);
        let header = geth.call("eth_getHeaderByNumber", json!([number]));
        let receipts = geth.call("eth_getBlockReceipts", json!([number]));
        let output = &record.transactions[0].output;
        assert_eq!(json!(record.hash), header["hash"]);
        assert_eq!(json!(U64::from(output.gas_used)), header["gasUsed"]);
        assert_eq!(json!(output.logs[0].topics()), receipts[0]["logs"][0]["topics"]);
    }
}

/// All cases are in one test, because the chain takes geth half a minute to import.
#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn a_pruned_geth_gives_the_blocks_that_it_has_kept() {
    // Before Cancun an empty block changes no state, which makes it quick to import.
    let mut lab = Lab::at(Fork::Paris);
    lab.code(LOOKS_BACK, LOOKS_BACK_CODE);
    for number in 1..=LATEST {
        if number <= LAST_BUSY || number == LATEST {
            lab.block([call(LOOKS_BACK)]);
        } else {
            lab.block([]);
        }
    }
    let blocks = lab.write();
    let block = |number: u64| &blocks[number as usize - 1];
    let geth = lab.scratch.geth(GethHistory::Expired {
        first_kept: FIRST_KEPT,
        hash: block(FIRST_KEPT).header.hash_slow(),
    });
    let url = &geth.url;
    let first_block = json!({
        "jsonrpc": "2.0", "id": 1, "method": "eth_getBlockByNumber", "params": ["0x0", false],
    });
    assert_eq!(substate_tests::post(url, &first_block).unwrap()["error"]["code"], 4444);

    // These blocks read the hashes of expired ones.
    let early = Vec::from_iter(FIRST_KEPT + 1..=LAST_BUSY);
    for means in MEANS {
        let client = lab.scratch.with_same_genesis();
        let flags = format!("--blocks {}-{LAST_BUSY} --means {means}", FIRST_KEPT + 1);
        client.json(&record_from(url, &flags));
        assert_as_served(&client, &geth, &early);
    }

    let latest_transaction = block(LATEST).body.transactions[0].hash();
    for (flags, number) in [
        // Its parent has expired.
        (format!("--blocks {FIRST_KEPT}"), FIRST_KEPT),
        (format!("--blocks {FIRST_KEPT} --verify-state"), FIRST_KEPT),
        (format!("--last {}s", BLOCK_SECONDS - 1), LATEST),
        (format!("--last 1min --address {LOOKS_BACK}"), LATEST),
        (format!("--tx {latest_transaction}"), LATEST),
    ] {
        let client = lab.scratch.with_same_genesis();
        client.json(&record_from(url, &flags));
        assert_as_served(&client, &geth, &[number]);
    }

    for flags in [
        format!("--blocks {}", FIRST_KEPT - 1),
        format!("--blocks 0-{LAST_BUSY}"),
        format!("--blocks 1-{LAST_BUSY} --address {LOOKS_BACK}"),
        "--last 30days".to_owned(),
    ] {
        let client = lab.scratch.with_same_genesis();
        let start = format!("starts at block {FIRST_KEPT}");
        let phrases = ["no longer keeps blocks that old", "era files", &start];
        client.refuses(&record_from(url, &flags), &phrases);
    }
}
