use crate::support::{IMPORT, Scratch, contents, export, read_chain};
use alloy_primitives::keccak256;
use serde_json::json;
use std::{process::Stdio, thread, time::Duration};
use substate_archive::{Archive, Compactor};

fn assert_whole(scratch: &Scratch, transactions: u64) {
    assert_eq!(scratch.json(&["verify"])["faults"], json!([]));
    assert_eq!(scratch.json(&["replay"])["matched"], transactions);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn mainnet_shrinks_to_its_target_through_a_kill_and_beside_readers() {
    let scratch = Scratch::with_mainnet();
    let records = scratch.records();
    let early = scratch.archive();
    let transactions = records.iter().map(|block| block.transactions.len() as u64).sum();
    let start = || scratch.command(&["compact"]).stdout(Stdio::null()).spawn().unwrap();
    let block_bytes = || scratch.archive().totals().unwrap().iter().map(|t| t.bytes).sum::<u64>();

    let before = block_bytes();
    let mut first = start();
    while block_bytes() == before {
        assert!(first.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(100));
    }
    first.kill().unwrap();
    first.wait().unwrap();
    assert_whole(&scratch, transactions);

    let mut second = start();
    while second.try_wait().unwrap().is_none() {
        assert_eq!(scratch.json(&["replay"])["matched"], transactions);
        thread::sleep(Duration::from_secs(1));
    }
    assert!(second.wait().unwrap().success());
    assert_whole(&scratch, transactions);
    assert_eq!(scratch.records(), records);
    let bytes: usize = contents(&scratch.path("substate-data")).values().map(Vec::len).sum();
    assert!(bytes <= 9_900_000, "{bytes}");

    // A reader from before reads on: first from the files that are gone, then from the new ones.
    let (older, newer) = records.split_at(records.len() / 2);
    for blocks in [older, newer] {
        for hash in blocks.iter().flat_map(|block| block.code_hashes()) {
            assert_eq!(keccak256(early.code(hash).unwrap()), hash);
        }
        early.catch_up().unwrap();
    }
}

#[test]
fn recording_goes_on_afterwards_and_only_what_changed_is_packed_again() {
    let scratch = Scratch::with_chain_files(600);
    let blocks = read_chain(&scratch.path("chain.rlp"));
    scratch.write("start.rlp", export(&blocks[..3]));
    scratch.json(&["record", "--genesis", "genesis.json", "start.rlp"]);
    let first = scratch.json(&["compact"])["blocks"].as_u64().unwrap();
    assert_eq!(scratch.json(&["info"])["blocks"], first);

    scratch.json(IMPORT);
    let report = scratch.json(&["compact"]);
    assert_eq!(report["blocks"], blocks.len() - 3);
    assert!(report["bytes_after"].as_u64() < report["bytes_before"].as_u64());
    assert_whole(&scratch, 600);
    assert!(scratch.text(&["compact"], 0).starts_with("Packed 0 blocks and 0 contracts"));

    scratch.alter(2, |_| ());
    assert_eq!(scratch.json(&["compact"])["blocks"], 1);
}

#[test]
fn it_needs_an_archive_and_its_writer() {
    let scratch = Scratch::with_sample(100);
    scratch.refuses(&["compact", "--archive", "nowhere"], &["there is no archive at nowhere"]);
    assert!(!scratch.path("nowhere").exists());

    let path = scratch.path("substate-data");
    let _compactor = Compactor::open(&path).unwrap();
    scratch.refuses(&["compact"], &["substate-data is locked"]);
    scratch.refuses(IMPORT, &["substate-data is locked"]);
    assert!(!Archive::open(&path).unwrap().ranges().unwrap().is_empty());
}

#[test]
fn the_server_compacts_the_archive_that_it_reads() {
    let scratch = Scratch::with_sample(300);
    let server = scratch.serve("");
    let run = |kind| server.finished(server.submit(&json!({ "type": kind })))["result"].clone();
    assert_eq!(run("compact")["blocks"], scratch.json(&["info"])["blocks"]);
    assert_eq!(run("replay")["matched"], 300);
    assert_eq!(run("verify")["fault_count"], 0);
}
