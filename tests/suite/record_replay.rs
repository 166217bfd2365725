//! Exports against the real record-replay's answers, and against a stand-in as strict as it is.

use crate::support::{
    Scratch,
    lab::{Lab, Source},
    shared,
    tx::{CHAIN_ID, Tx, call, create},
};
use alloy_primitives::{Address, B256, keccak256};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use std::fs::{self, File};
use substate_model::Fork;

fn unpack(name: &str, scratch: &Scratch) {
    let file = File::open(shared(&format!("record-replay/{name}.tar.zst"))).unwrap();
    tar::Archive::new(zstd::Decoder::new(file).unwrap()).unpack(scratch.path("")).unwrap();
}

/// Puts a substate in the form of `db-export --hashed --json`, which also leaves out empty lists.
fn hash_code(part: &mut Value) {
    let hash = |code: Value| {
        let code = BASE64_STANDARD.decode(code.as_str().unwrap()).unwrap();
        json!(BASE64_STANDARD.encode(keccak256(code)))
    };
    match part {
        Value::Array(items) => items.iter_mut().for_each(hash_code),
        Value::Object(fields) => {
            if let Some(code) = fields.remove("code") {
                fields.insert("codeHash".into(), hash(code));
            }
            if fields.contains_key("from") && !fields.contains_key("to") {
                let init_code = fields.remove("data").unwrap();
                fields.insert("initCodeHash".into(), hash(init_code));
            }
            fields.retain(|_, value| *value != json!([]));
            fields.values_mut().for_each(hash_code);
        }
        _ => {}
    }
}

/// Exports the archive, and returns the transactions that the stand-in does not find faithful.
fn unfaithful(scratch: &Scratch, fork: Fork) -> Value {
    let exported = scratch.json(&["export", "--format", "leveldb", "exported"]);
    let mut report =
        scratch.peer(&["replay", "exported", "0", &fork.to_string(), &CHAIN_ID.to_string()]);
    assert_eq!(report[0]["transactions"], exported["transactions"]);
    report[0]["mismatches"].take()
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn the_export_equals_the_real_tools_answers() {
    let scratch = Scratch::new();
    unpack("answers", &scratch);
    let mut names = Vec::new();
    let mut record = vec!["record".to_owned()];
    let mut list = String::new();
    for file in fs::read_dir(scratch.path("answers")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let [_, block, index, _] = name.split('_').collect::<Vec<_>>()[..] else {
            panic!("{name}")
        };
        record.push(shared(&format!("mainnet/{block}.json.zst")));
        list += &format!("{block}_{index}\n");
        names.push(name);
    }
    assert_eq!(names.len(), 16);
    scratch.json(&Vec::from_iter(record.iter().map(String::as_str)));
    scratch.write("list.txt", list);
    scratch.json(&["export", "--format", "json", "ours", "--tx-list", "list.txt"]);

    let read = |path: String| -> Value {
        serde_json::from_slice(&fs::read(scratch.path(&path)).unwrap()).unwrap()
    };
    for name in names {
        let mut ours = read(format!("ours/{}", name.replace("hashed", "unhashed")));
        hash_code(&mut ours);
        assert_eq!(ours, read(format!("answers/{name}")), "{name}");
    }
}

#[test]
#[cfg_attr(not(all(peer, shared_data)), ignore = "needs ../shared and geth: make tools")]
fn the_real_tools_database_passes_the_stand_in_and_comes_back_from_an_import() {
    let scratch = Scratch::new();
    unpack("hive-sync", &scratch);
    let report = &scratch.peer(&["replay", "hive-sync", "0", "cancun", "3503995874084926"])[0];
    assert_eq!(json!([report["transactions"], report["mismatches"]]), json!([546, []]));
    let theirs = scratch.peer(&["dump", "hive-sync"]);

    let genesis = shared("chains/hive-sync/genesis.json");
    scratch.json(&["import", "hive-sync", "--genesis", &genesis]);
    let recorded = Scratch::with_shared_chain("chains/hive-sync");
    for source in [scratch, recorded] {
        source.json(&["export", "--format", "leveldb", "exported"]);
        let ours = source.peer(&["dump", "exported"]);
        assert_eq!(ours.len(), theirs.len());
        ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    }
}

#[test]
#[cfg_attr(not(peer), ignore = "needs geth: make tools")]
fn generated_programs_are_faithful_and_come_back_from_an_import() {
    use Fork::*;
    for (seed, fork) in
        (0..).zip([Frontier, TangerineWhistle, Petersburg, Istanbul, Berlin, Cancun])
    {
        let labs = [
            Lab::with_random_programs(fork, seed),
            Lab::with_gas_thresholds(fork, seed),
            Lab::with_corner_cases(fork),
        ];
        for lab in labs {
            lab.record(Source::File);
            let scratch = &lab.scratch;
            assert_eq!(unfaithful(scratch, fork), json!([]), "{fork}");

            scratch.json(&["import", "exported", "--archive", "copy", "--genesis", "genesis.json"]);
            scratch.json(&["export", "--format", "leveldb", "again", "--archive", "copy"]);
            let is_equal = scratch.peer(&["dump", "again"]) == scratch.peer(&["dump", "exported"]);
            assert!(is_equal, "{fork}");
        }
    }
}

#[test]
#[cfg_attr(not(peer), ignore = "needs geth: make tools")]
fn the_stand_in_tells_a_zero_from_a_key_that_is_left_out() {
    let slot = B256::repeat_byte(0xab);
    let mut lab = Lab::at(Fork::Cancun);
    // One reads a slot of the new contract, and the other asks for the hash of block 0x6b.
    lab.block([create(&format!("7f{slot:x}54")), create("606b40")]).record(Source::File);
    assert_eq!(unfaithful(&lab.scratch, Fork::Cancun), json!([]));

    let mut database =
        rusty_leveldb::DB::open(lab.scratch.path("exported"), Default::default()).unwrap();
    // Each key gets a last byte that the transaction does not use.
    for (index, listed) in [(0_u64, &slot[..]), (1, &[0x32, 0x24, 0x08, 0x6b])] {
        let key = [&b"1s"[..], &1_u64.to_be_bytes(), &index.to_be_bytes()].concat();
        let mut row = database.get(&key).unwrap().to_vec();
        let start = row.windows(listed.len()).position(|bytes| bytes == listed).unwrap();
        row[start + listed.len() - 1] ^= 1;
        database.put(&key, &row).unwrap();
    }
    database.close().unwrap();
    drop(database);
    let report = lab.scratch.peer(&["replay", "exported", "0", "cancun", &CHAIN_ID.to_string()]);
    assert_eq!(report[0]["mismatches"], json!(["1:0 not faithful", "1:1 not faithful"]));
}

#[test]
fn a_slot_that_only_a_failing_store_names_comes_from_history_or_is_said_to_be_a_guess() {
    let contract = Address::repeat_byte(0xc0);
    let mut lab = Lab::at(Fork::Petersburg);
    lab.code(contract, "6007600155").block([call(contract)]);
    lab.block([Tx { gas: 22_000, ..call(contract) }]).record(Source::File);
    let scratch = &lab.scratch;
    let export = |folder: &str, value: u8| {
        let report = scratch.json(&["export", "--format", "json", folder, "--blocks", "2"]);
        let file = scratch.path(&format!("{folder}/substate_2_0_unhashed.json"));
        let [key, value] =
            [1, value].map(|byte| BASE64_STANDARD.encode(B256::with_last_byte(byte)));
        let entry = json!({ "key": key, "value": value }).to_string();
        assert_eq!(fs::read_to_string(file).unwrap().matches(&entry).count(), 2);
        report
    };
    assert_eq!(export("certain", 7)["caveats"], json!([]));
    scratch.json(&["delete", "--blocks", "1"]);
    let caveats = export("guessed", 0)["caveats"].to_string();
    assert!(caveats.contains(&format!("slot 0x1 of {contract:#x} is not known")), "{caveats}");
}

#[test]
fn an_export_says_when_it_goes_past_cancun() {
    let mut lab = Lab::at(Fork::Cancun);
    lab.genesis["config"]["pragueTime"] = json!(20);
    let payment = || call(Address::repeat_byte(0xc0));
    lab.block([payment()]).block([payment(), payment()]).record(Source::File);
    let export = |args: &[&str]| {
        let output = lab.scratch.run(&[&["export", "--json", "--format"], args].concat(), 0);
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        (report["past_cancun"].clone(), String::from_utf8(output.stderr).unwrap())
    };
    let (count, warning) = export(&["leveldb", "all"]);
    assert_eq!(count, 2);
    assert!(warning.contains("ends at Cancun") && warning.contains("from block 2"), "{warning}");
    for args in [&["leveldb", "early", "--blocks", "1"][..], &["parquet", "tables"]] {
        let (count, warning) = export(args);
        assert!(count == 0 && !warning.contains("Cancun"), "{args:?}");
    }
}
