//! `verify --head`: real blocks are proven, and no forgery is.

use crate::support::{Scratch, read_chain, shared};
use alloy_primitives::{Address, B256, Signature, U256};
use serde_json::{Value, json};
use substate_model::{BlockRecord, HeaderRecord, Status, Substate};

fn ranges(list: &Value) -> Vec<[u64; 2]> {
    let ends = |range: &Value| ["first", "last"].map(|end| range[end].as_u64().unwrap());
    list.as_array().unwrap().iter().map(ends).collect()
}

/// The hash of a block of `chain.rlp`.
fn hash_of(scratch: &Scratch, number: usize) -> String {
    read_chain(&scratch.path("chain.rlp"))[number - 1].header.hash_slow().to_string()
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn every_mainnet_block_is_proven_from_its_real_hash() {
    let scratch = Scratch::with_mainnet();
    let bundles = std::fs::read_dir(shared("mainnet")).unwrap().map(|entry| entry.unwrap().path());
    let hashes = bundles.filter(|path| path.extension().unwrap() == "zst").map(|path| {
        let bundle: Value =
            serde_json::from_str(&substate_files::read_text(&path).unwrap()).unwrap();
        bundle["block"]["hash"].as_str().unwrap().to_owned()
    });
    let heads = Vec::from_iter(hashes).join(",");
    let proof = &scratch.json(&["verify", "--head", &heads])["proof"];
    let proven: u64 =
        ranges(&proof["proven_ranges"]).iter().map(|[first, last]| last - first + 1).sum();
    // Earlier receipts hold state roots, so only a block without any can be checked.
    let is_provable = |block: &&substate_model::BlockRecord| {
        block.env.number >= 4_370_000 || block.transactions.is_empty()
    };
    let provable = scratch.records().iter().filter(is_provable).count();
    assert_eq!((proven, &proof["receipts_proven"]), (106, &json!(provable)));
    let unproven = proof["unproven"].to_string();
    assert!(unproven.contains("before Byzantium") && !unproven.contains("schedule"), "{unproven}");
}

#[test]
fn a_pulled_archive_is_proven_down_to_genesis() {
    let publisher = Scratch::with_sample(300);
    let stranger = Scratch::new();
    let place = publisher.path("published");
    let head = hash_of(&publisher, 40);
    publisher.json(&[
        "publish",
        place.to_str().unwrap(),
        "--blocks",
        "0-40",
        "--shard-gas",
        "2000000",
    ]);
    stranger.json(&["pull", place.to_str().unwrap()]);
    let report = stranger.json(&["verify", "--head", &head]);
    assert_eq!(ranges(&report["proof"]["proven_ranges"]), [[0, 40]]);
    assert_eq!(report["proof"]["writes_proven"], 40 - 18);
    assert!(
        stranger
            .text(&["verify", "--head", &head], 0)
            .contains("the values that transactions read")
    );

    let server = stranger.serve("");
    let job = server.finished(server.submit(&json!({ "type": "verify", "head": head })));
    assert_eq!(job["result"]["proof"], report["proof"]);
}

#[test]
fn blocks_that_lead_to_no_head_do_not_pass() {
    let scratch = Scratch::with_sample(100);
    let last = scratch.archive().ranges().unwrap().last().unwrap();
    scratch.json(&["delete", "--blocks", "10"]);
    let low = hash_of(&scratch, 9);
    let high = hash_of(&scratch, 30);
    let report = scratch.report(&["verify", "--head", &high], 2);
    assert_eq!(ranges(&report["proof"]["unproven_ranges"]), [[0, 9], [31, last]]);
    let both = scratch.json(&["verify", "--head", &format!("{low},{high}"), "--allow-gaps"]);
    assert_eq!(ranges(&both["proof"]["proven_ranges"]), [[0, 9], [11, 30]]);
    scratch.refuses(
        &["verify", "--head", &B256::repeat_byte(1).to_string()],
        &["no block with the hash"],
    );
}

fn with_logs(block: &mut BlockRecord) -> &mut Substate {
    block.transactions.iter_mut().find(|tx| !tx.output.logs.is_empty()).unwrap()
}

#[test]
fn each_forged_part_of_a_record_is_a_fault() {
    let scratch = Scratch::with_sample(600);
    let last = scratch.archive().ranges().unwrap().last().unwrap();
    let head = hash_of(&scratch, last as usize);
    let real = scratch.archive().block(30).unwrap();
    type Forgery = fn(&mut BlockRecord);
    let forgeries: [(Forgery, &str); 13] = [
        (|block| block.env.timestamp += 1, "its time"),
        (|block| block.env.slot_number = Some(0), "its time"),
        (|block| block.env.fork = substate_model::Fork::Osaka, "its fork"),
        (|block| block.transactions[0].hash = B256::ZERO, "a transaction's hash"),
        (|block| block.transactions[0].message.from = Address::ZERO, "not what was signed"),
        (|block| block.transactions[0].message.value += U256::ONE, "transactionsRoot"),
        (
            |block| with_logs(block).message.max_fee_per_blob_gas = alloy_primitives::U128::ONE,
            "not what was signed",
        ),
        (|block| drop(block.transactions.pop()), "the number of signatures"),
        (|block| block.transactions.swap(0, 1), "transactionsRoot"),
        (|block| block.transactions[0].output.gas_used += 1, "receiptsRoot"),
        (|block| with_logs(block).output.status = Status::Revert, "receiptsRoot"),
        (|block| with_logs(block).output.logs[0].data.data = [1].into(), "receiptsRoot"),
        (
            |block| {
                with_logs(block).output.writes[0].account.as_mut().unwrap().balance += U256::ONE;
            },
            "blockAccessListHash",
        ),
    ];
    for (forge, phrase) in forgeries {
        scratch.alter(30, |block| {
            *block = real.clone();
            forge(block);
        });
        let report = scratch.report(&["verify", "--head", &head], 1);
        assert!(report["faults"].to_string().contains(phrase), "{phrase}: {}", report["faults"]);
        assert_eq!(ranges(&report["proof"]["unproven_ranges"]), [[30, 30]]);
    }
}

#[test]
fn a_forged_signature_or_a_forged_branch_is_a_fault() {
    let scratch = Scratch::with_sample(300);
    let head = hash_of(&scratch, 40);
    let put_header = |header: &HeaderRecord| {
        let mut writer = scratch.writer();
        let mut write = writer.begin().unwrap();
        write.put_header(header).unwrap();
        write.commit().unwrap();
    };
    let real = scratch.archive().header(20).unwrap().unwrap();
    let mut forged = real.clone();
    forged.signatures[0] = Signature::test_signature();
    put_header(&forged);
    let report = scratch.report(&["verify", "--head", &head, "--allow-gaps"], 1);
    assert!(report["faults"].to_string().contains("transactionsRoot"));

    // Block 20 gives way to one that is true to its own header, and block 21 claims it as its parent.
    let [mut block, mut child] = [20, 21].map(|number| scratch.archive().block(number).unwrap());
    let child_header = scratch.archive().header(21).unwrap().unwrap();
    forged = real;
    forged.header.extra_data = [1].into();
    (block.hash, child.parent_hash) = (forged.header.hash_slow(), forged.header.hash_slow());
    let mut writer = scratch.writer();
    let mut write = writer.begin().unwrap();
    [20, 21].into_iter().for_each(|number| write.remove_block(number).unwrap());
    for (block, header) in [(block, forged), (child, child_header)] {
        write.put_block(&substate_archive::EncodedBlock::new(&block).unwrap(), |_| None).unwrap();
        write.put_header(&header).unwrap();
    }
    write.commit().unwrap();
    drop(writer);
    assert_eq!(scratch.json(&["verify"])["fault_count"], 0);
    let report = scratch.report(&["verify", "--head", &head, "--allow-gaps"], 1);
    assert_eq!(ranges(&report["proof"]["proven_ranges"]), [[22, 40]]);
}

#[test]
fn a_publishers_claims_are_not_taken_for_proof() {
    let publisher = Scratch::with_sample(100);
    let stranger = Scratch::with_sample(100);
    let honest = publisher.records();
    publisher.alter(25, |block| block.transactions[0].output.return_data = vec![1].into());
    let place = publisher.path("published");
    publisher.json(&["publish", place.to_str().unwrap()]);
    let pull = |archive| ["pull", place.to_str().unwrap(), "--archive", archive];
    stranger.json(&pull("pulled"));
    assert_eq!(stranger.json(&["copy", "--archive", "pulled", "substate-data"])["blocks"], 0);
    assert_eq!(stranger.json(&["copy", "pulled"])["blocks"], honest.len());
    assert_eq!(stranger.json(&["replay", "--archive", "pulled"])["matched"], 100);

    let path = "published/manifest.json";
    let mut manifest: Value =
        serde_json::from_slice(&std::fs::read(publisher.path(path)).unwrap()).unwrap();
    manifest["sha256"].take();
    manifest["chain"]["name"] = json!("mainnet");
    manifest["chain"]["rules"]["blob_schedule"][0]["max"] = json!(99);
    publisher.write(path, manifest.to_string());
    stranger.refuses(&pull("substate-data"), &["other rules for the chain"]);
    stranger.json(&pull("renamed"));
    let head = hash_of(&publisher, honest.len() - 1);
    let found = stranger.text(&["verify", "--head", &head, "--archive", "renamed"], 1);
    assert!(found.contains(r#"named "mainnet", but is another"#), "{found}");
}
