//! Real mainnet blocks. Expected values come from their headers and from the data's own notes.

use crate::support::{Scratch, shared};
use alloy_primitives::{U256, address};
use serde_json::{Value, json};
use std::fs::File;
use substate_model::SystemKind;

fn bundle(path: &str) -> Value {
    serde_json::from_reader(zstd::Decoder::new(File::open(shared(path)).unwrap()).unwrap()).unwrap()
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn all_mainnet_blocks_record_and_replay() {
    let scratch = Scratch::new();
    let recorded = scratch.json(&["record", &shared("mainnet")]);
    assert_eq!(
        [&recorded["blocks"], &recorded["transactions"], &recorded["gas"]],
        [106, 14_707, 754_496_692]
    );
    let replayed = scratch.json(&["replay"]);
    assert_eq!([&replayed["transactions"], &replayed["matched"]], [14_707; 2]);
    assert_eq!(scratch.json(&["verify"])["fault_count"], 0);

    let info = scratch.json(&["info"]);
    let by_fork: Vec<_> =
        info["forks"].as_array().unwrap().iter().map(|fork| &fork["transactions"]).collect();
    assert_eq!(by_fork, [143, 336, 99, 938, 767, 451, 1544, 1171, 6688, 783, 587, 815, 26, 359]);
    assert_eq!(info["verification"], json!({ "gas_and_bloom": 51, "receipts_root": 55 }));
    assert!(info["bytes"]["total"].as_u64().unwrap() <= 12_000_000);

    let again = scratch.json(&["record", &shared("mainnet")]);
    assert_eq!([&again["blocks"], &again["skipped"]], [0, 106]);
    assert_eq!(again["head"], recorded["head"]);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn witnesses_reach_their_state_roots_and_agree_with_the_flat_bundles() {
    let flat = Scratch::new();
    let proven = Scratch::new();
    let report = proven.json(&["record", &shared("witness")]);
    assert_eq!(
        (&report["verification"], &report["transactions"]),
        (&json!({ "state_root": 52 }), &1042.into())
    );
    let numbers = proven.archive().ranges().unwrap().to_string();
    flat.json(&["record", &shared("mainnet"), "--blocks", &numbers]);

    for (flat, proven) in flat.records().into_iter().zip(proven.records()) {
        assert_eq!(flat.transactions, proven.transactions, "block {}", flat.env.number);
        for (flat, proven) in flat.system.iter().zip(&proven.system) {
            assert!(flat == proven || flat.effect.is_none() && proven.effect.is_some());
        }
        // This witness has no proof for the recipient of a blob transaction that sends nothing.
        let unproven = (flat.env.number == 22_188_088)
            .then_some(address!("c83f7d9f2d4a76e81145849381aba02602373723"));
        assert_eq!(proven.assumed_absent, Vec::from_iter(unproven));
    }

    assert_eq!(
        flat.json(&["record", &shared("witness")])["blocks"],
        52,
        "more proof replaces less"
    );
    assert_eq!(flat.json(&["record", &shared("mainnet"), "--blocks", &numbers])["skipped"], 52);
    assert_eq!(flat.json(&["info"])["verification"], json!({ "state_root": 52 }));
    assert_eq!(flat.json(&["verify"])["fault_count"], 0);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn what_a_bundle_cannot_vouch_for_is_left_out() {
    let scratch = Scratch::new();
    scratch.json(&["record", &shared("mainnet"), "--blocks", "226147,1796867,19917570,21688509"]);
    let known = |number| {
        let steps = scratch.archive().block(number).unwrap().system;
        steps.into_iter().map(|step| (step.kind, step.effect.is_some())).collect::<Vec<_>>()
    };
    assert_eq!(known(1_796_867), [(SystemKind::Rewards, false)], "it lacks its ommers' headers");
    assert_eq!(
        known(19_917_570),
        [(SystemKind::BeaconRoot, false), (SystemKind::Withdrawals, false)]
    );
    assert_eq!(
        known(21_688_509),
        [(SystemKind::BeaconRoot, true), (SystemKind::Withdrawals, false)]
    );

    let block = scratch.archive().block(226_147).unwrap();
    let rewards = block.system[0].effect.as_ref().unwrap();
    let miner = block.env.coinbase;
    let before = rewards.input.get(miner).unwrap().account.unwrap().balance;
    let after = rewards
        .writes
        .iter()
        .find(|write| write.address == miner)
        .unwrap()
        .account
        .unwrap()
        .balance;
    assert_eq!(
        after - before,
        U256::from(5_156_250_000_000_000_000u64),
        "5 ether, and 1/32 for the ommer"
    );
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn a_block_that_fails_a_check_stores_nothing() {
    let real = bundle("mainnet/9069000.json.zst");
    let header = |field: &str| real["block"][field].as_str().unwrap().to_owned();
    let gas_used = u64::from_str_radix(&header("gasUsed")[2..], 16).unwrap().to_string();
    let zero = format!("0x{:064}", 0);
    let rehash = |bundle: &mut Value| {
        let header: alloy_consensus::Header =
            serde_json::from_value(bundle["block"].clone()).unwrap();
        bundle["block"]["hash"] = json!(header.hash_slow());
    };

    type Change<'a> = &'a dyn Fn(&mut Value);
    let cases: [(Change<'_>, String); 7] = [
        (
            &|b| b["block"]["hash"] = json!(zero),
            format!("hash is given as {zero}, but comes to {}", header("hash")),
        ),
        (
            &|b| drop(b["block"]["transactions"].as_array_mut().unwrap().pop()),
            format!("transactionsRoot is given as {}, but comes to 0x", header("transactionsRoot")),
        ),
        (
            &|b| {
                b["block"]["gasUsed"] = json!("0x1");
                rehash(b);
            },
            format!("gasUsed is given as 1, but comes to {gas_used}"),
        ),
        (
            &|b| {
                b["block"]["logsBloom"] = json!(format!("0x{:0512}", 0));
                rehash(b);
            },
            format!("but comes to {}", header("logsBloom")),
        ),
        (
            &|b| {
                b["block"]["receiptsRoot"] = json!(zero);
                rehash(b);
            },
            format!("receiptsRoot is given as {zero}, but comes to {}", header("receiptsRoot")),
        ),
        (
            &|b| b["block"]["transactions"][0]["nonce"] = json!("0x0"),
            "a transaction's hash is given as".into(),
        ),
        (&|b| b["prestate"] = json!({}), "transaction 0 (0x".into()),
    ];
    let scratch = Scratch::new();
    for (change, expected) in cases {
        let mut altered = real.clone();
        change(&mut altered);
        scratch.write("block.json", altered.to_string());
        scratch.refuses(&["record", "block.json"], &["block.json: block 9069000: ", &expected]);
        let info = scratch.json(&["info"]);
        assert_eq!(
            (&info["blocks"], &info["chain"], &info["bytes"]["code"]),
            (&0.into(), &Value::Null, &0.into())
        );
    }

    scratch.write("block.json", format!("\u{feff}{real:#}").replace('\n', "\r\n"));
    assert_eq!(scratch.json(&["record", "block.json"])["head"], header("hash"));
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn other_chains_and_other_branches_are_refused() {
    let scratch = Scratch::new();
    let signed = shared("mainnet/24647140.json.zst");
    let empty = shared("mainnet/98.json.zst");
    scratch.refuses(
        &["record", &signed, "--chain", "hoodi"],
        &["it is signed for chain 1, not 560048"],
    );
    scratch.json(&["record", &empty]);
    scratch.refuses(
        &["record", &empty, "--chain", "sepolia"],
        &["holds mainnet, and these blocks are of sepolia"],
    );
    let besu = shared("chains/besu-frontier");
    scratch.refuses(
        &["record", "--genesis", &format!("{besu}/testGenesis.json"), &besu],
        &["holds mainnet"],
    );

    let real = bundle("mainnet/98.json.zst");
    for (number, phrase) in
        [(98, "block 98 has hash"), (99, "block 98 has hash"), (97, "block 98 has parent hash")]
    {
        let mut rival = real.clone();
        (rival["block"]["number"], rival["block"]["extraData"]) =
            (json!(format!("{number:#x}")), json!("0x01"));
        let header: alloy_consensus::Header =
            serde_json::from_value(rival["block"].clone()).unwrap();
        rival["block"]["hash"] = json!(header.hash_slow());
        scratch.write("rival.json", rival.to_string());
        scratch.refuses(&["record", "rival.json"], &[&format!("block {number}: "), phrase]);
    }
    assert_eq!(scratch.json(&["info"])["blocks"], 1);
}

#[test]
fn malformed_bundles_are_named_with_the_place() {
    let scratch = Scratch::new();
    scratch.write("a.json", "{\n  \"prestate\": { \"0x12\": {} }\n}");
    scratch.refuses(&["record", "a.json"], &["a.json: prestate", "line 2"]);
    scratch.write("b.json", "");
    scratch.refuses(&["record", "b.json"], &["b.json: the file is empty"]);
    scratch.refuses(&["record", "c.json"], &["c.json: No such file"]);
    scratch.write("d.rlp", [0xf9, 0, 0]);
    scratch.refuses(&["record", "d.rlp"], &["d.rlp is not a block bundle", "--genesis"]);
}
