//! Other tools' formats, checked by programs that share no code with this one.

use crate::support::{Scratch, contents, nodes::tool};
use serde_json::{Value, json};
use std::{fs, process::Command};
use substate_model::{BlockRecord, Verification};

/// Requires that a client has these transactions, but for what the peers do not keep.
#[track_caller]
fn assert_imported(client: &Scratch, originals: &[BlockRecord]) {
    let imported = client.records();
    let originals = Vec::from_iter(originals.iter().filter(|block| !block.transactions.is_empty()));
    assert_eq!(imported.len(), originals.len());
    for (ours, original) in imported.iter().zip(originals) {
        assert!(ours.is_from_peer() && ours.verification == Verification::Imported);
        assert_eq!(
            (ours.env.fork, ours.transactions.len()),
            (original.env.fork, original.transactions.len())
        );
        for (ours, original) in ours.transactions.iter().zip(&original.transactions) {
            assert_eq!(ours.output, original.output);
            assert_eq!(ours.message.data, original.message.data);
            // The peers also list a slot that only a failing `SSTORE` names.
            let mut input = ours.input.clone();
            for read in &mut input.accounts {
                let twin = original.input.get(read.address).unwrap();
                read.storage.retain(|slot| twin.slot(slot.key).is_some());
            }
            assert_eq!(input, original.input);
        }
    }
    assert_eq!(client.json(&["replay"])["mismatched"], 0);
    client.json(&["verify"]);
}

#[test]
#[cfg_attr(not(all(peer, shared_data)), ignore = "needs ../shared and geth: make tools")]
fn geth_replays_all_of_mainnet_from_our_export() {
    let scratch = Scratch::with_mainnet();
    scratch.json(&["export", "--format", "leveldb", "exported"]);
    let report = &scratch.peer(&["replay", "exported", "0"])[0];
    assert_eq!(json!([report["transactions"], report["mismatches"]]), json!([14_707, []]));

    // And that check can fail.
    scratch.alter(46_147, |block| {
        block.transactions[0].output.writes[0].account.as_mut().unwrap().nonce += 1;
    });
    scratch.json(&["export", "--format", "leveldb", "altered", "--blocks", "46147"]);
    assert_eq!(
        scratch.peer(&["replay", "altered", "0"])[0]["mismatches"],
        json!(["46147:0 not faithful"])
    );
}

#[test]
#[cfg_attr(not(all(peer, shared_data)), ignore = "needs ../shared and geth: make tools")]
fn every_layout_that_geth_writes_is_imported_and_left_as_it_was() {
    let scratch = Scratch::with_mainnet();
    let records = scratch.records();
    // Each layout over the blocks of its time.
    for (layout, first, last) in [
        ("protobuf", 0u64, u64::MAX),
        ("0.1", 0, 4_999_999),
        ("legacy", 5_000_000, 9_999_999),
        ("berlin", 12_244_000, 12_500_000),
        ("london", 15_537_393, 16_200_000),
        ("cancun", 19_426_587, 19_923_400),
        ("prague", 22_431_084, u64::MAX),
    ] {
        // The database has a little more than is imported.
        let slice = Scratch::new();
        let blocks = format!("{}-{}", first.saturating_sub(300_000), last.min(1 << 40));
        scratch.json(&["copy", slice.path("substate-data").to_str().unwrap(), "--blocks", &blocks]);
        slice.write_cases(|fork| fork, &[]);
        slice.peer(&["write", layout, layout]);
        let client = Scratch::new();
        let source = slice.path(layout);
        let before = contents(&source);
        client.json(&[
            "import",
            source.to_str().unwrap(),
            "--blocks",
            &format!("{first}-{}", last.min(1 << 40)),
        ]);
        assert!(contents(&source) == before, "{layout}");
        assert_imported(
            &client,
            &Vec::from_iter(
                records.iter().filter(|block| (first..=last).contains(&block.env.number)).cloned(),
            ),
        );
    }
}

#[test]
fn an_export_and_an_import_lose_nothing_and_a_false_record_is_refused() {
    let scratch = Scratch::with_sample(400);
    for format in ["leveldb", "protobuf", "json"] {
        assert_eq!(scratch.json(&["export", "--format", format, format])["transactions"], 400);
        let client = scratch.with_same_genesis();
        let source = scratch.path(format);
        let import = ["import", source.to_str().unwrap(), "--genesis", "genesis.json"];
        assert_eq!(client.json(&import)["transactions"], 400);
        assert_imported(&client, &scratch.records());
        assert_eq!(client.json(&import)["transactions"], 0);
    }
    scratch.refuses(&["export", "--format", "json", "json"], &["not empty"]);
    scratch.refuses(&["import", "substate-data"], &["has no substates"]);

    let file = scratch.path("json/substate_20_1_unhashed.json");
    let mut substate: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    substate["result"]["gasUsed"] = json!("7");
    fs::write(file, substate.to_string()).unwrap();
    scratch.write("json/substate_21_0_unhashed.json", "{ cut");
    fs::remove_file(scratch.path("json/substate_22_0_unhashed.json")).unwrap();
    let report =
        scratch.report(&["import", "json", "--archive", "other", "--genesis", "genesis.json"], 1);
    let places: Vec<_> = report["mismatches"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| json!([one["block"], one["index"]]))
        .collect();
    assert_eq!(json!(places), json!([[20, 1], [21, 0], [22, 0]]));
    assert!(
        report["mismatches"][0]["problem"]
            .as_str()
            .unwrap()
            .starts_with("gas_used is recorded as 7,")
    );
    scratch
        .refuses(&["replay", "--archive", "other", "--blocks", "19-23"], &["lacks blocks 20-22"]);
}

#[test]
#[cfg_attr(not(all(evm, shared_data)), ignore = "needs ../shared and geth: make tools")]
fn geth_passes_the_state_tests() {
    let scratch = Scratch::with_mainnet();
    let unusual = scratch.records().into_iter().flat_map(|block| block.transactions).filter(|tx| {
        tx.message.tx_type > 2 || tx.message.to.is_none() || !tx.input.block_hashes.is_empty()
    });
    scratch.write("unusual.txt", unusual.map(|tx| format!("{}\n", tx.hash)).collect::<String>());
    let report = scratch.report(
        &["export", "--format", "statetest", "tests/unusual", "--tx-list", "unusual.txt"],
        1,
    );
    assert!(report["refusals"].to_string().contains("BLOCKHASH"));
    scratch
        .command(&[
            "export",
            "--format",
            "statetest",
            "tests/calls",
            "--kind",
            "call",
            "--sample",
            "400",
        ])
        .output()
        .unwrap();

    let output =
        Command::new(tool("evm")).arg("statetest").arg(scratch.path("tests")).output().unwrap();
    let results: Vec<Value> =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(
        Vec::from_iter(results.iter().filter(|result| result["pass"] != true)),
        [&Value::Null; 0]
    );
    assert!(results.len() > 400);
}

#[test]
#[cfg_attr(not(duckdb), ignore = "needs DuckDB: make tools")]
fn duckdb_reads_a_jobs_rows() {
    let scratch = Scratch::with_sample(2000);
    let report = scratch.json(&["deadcode", "--rows", "rows.parquet"]);
    let server = scratch.serve("");
    server.finished(server.submit(&json!({ "type": "deadcode" })));
    let served = substate_tests::HTTP
        .get(format!("{}/v1/jobs/1/rows.parquet", server.0.url))
        .call()
        .unwrap()
        .into_body()
        .read_to_vec()
        .unwrap();
    assert!(served == fs::read(scratch.path("rows.parquet")).unwrap());

    let sum = "select sum(\"instructions.dead\") from 'rows.parquet'";
    let dead = scratch.tool_output("duckdb", &["-noheader", "-list", "-c", sum]);
    assert_eq!(dead.trim(), report["instructions"]["dead"].to_string());
}

#[test]
fn code_is_dumped_under_its_hash() {
    let scratch = Scratch::with_sample(100);
    let count = scratch.json(&["export", "--format", "code", "code"])["contracts"].take();
    let files: Vec<_> = contents(&scratch.path("code")).into_iter().skip(1).collect();
    assert!(files.len() > 5 && count == files.len());
    for (path, text) in files {
        assert!(path.ends_with(format!(
            "{}.hex",
            alloy_primitives::keccak256(alloy_primitives::hex::decode(text).unwrap())
        )));
    }
}

#[test]
fn record_replays_flags_work() {
    let scratch = Scratch::with_sample(1000);
    let count = |args: &[&str]| scratch.json(args)["transactions"].take();
    assert_eq!(
        count(&["replay", "--substatedir", "substate-data", "--block-segment", "0-1k"]),
        1000
    );
    assert_eq!(
        count(&["replay", "--skip-transfer-txs", "--skip-create-txs"]),
        count(&["replay", "--kind", "call"])
    );
    scratch.write("list.txt", "5\r\n6_0\r\n6,1\r\n");
    assert_eq!(
        count(&["replay", "--tx-list", "list.txt"]),
        scratch.records()[5].transactions.len() + 2
    );
    let outcomes = |args: &[&str]| scratch.json(args)["outcomes"].take();
    assert_eq!(
        outcomes(&["replay-fork", "--hard-fork", "9069000", "--block-segment", "1~2"]),
        outcomes(&["fork", "--to", "istanbul", "--blocks", "1-2"])
    );
}

#[test]
#[cfg_attr(not(peer), ignore = "needs geth: make tools")]
fn a_damaged_database_is_an_error_and_leaves_no_partial_block() {
    let scratch = Scratch::with_sample(3000);
    let records = scratch.records();
    let genesis = scratch.path("genesis.json");
    scratch.json(&["export", "--format", "leveldb", "theirs"]);
    scratch.write_cases(|fork| fork, &[]);
    scratch.peer(&["write", "protobuf", "tables"]);
    for (source, extension) in [("theirs", "log"), ("theirs", "ldb"), ("tables", "ldb")] {
        let source = scratch.path(source);
        let files = contents(&source).into_iter().filter(|(path, bytes)| {
            path.extension().is_some_and(|own| own == extension) && !bytes.is_empty()
        });
        for (path, whole) in files {
            let mut flipped = whole.clone();
            flipped[whole.len() * 3 / 4] ^= 1;
            let cuts = [whole[..whole.len() / 2].to_vec(), Vec::new()];
            for damaged in
                [flipped].into_iter().chain(cuts.into_iter().filter(|_| extension == "ldb"))
            {
                fs::write(&path, damaged).unwrap();
                let client = Scratch::new();
                client.refuses(
                    &["import", source.to_str().unwrap(), "--genesis", genesis.to_str().unwrap()],
                    &[path.file_name().unwrap().to_str().unwrap(), "is damaged at byte"],
                );
                for block in client
                    .path("substate-data")
                    .exists()
                    .then(|| client.records())
                    .into_iter()
                    .flatten()
                {
                    let original = records.iter().find(|own| own.env.number == block.env.number);
                    assert_eq!(block.transactions.len(), original.unwrap().transactions.len());
                }
            }
            fs::write(&path, whole).unwrap();
        }
    }
}

#[test]
fn imported_blocks_fit_beside_recorded_ones() {
    let scratch = Scratch::with_sample(400);
    scratch.json(&["publish", "shards"]);
    scratch.json(&["export", "--format", "protobuf", "theirs", "--blocks", "10-"]);
    scratch.json(&["delete", "--blocks", "10-"]);
    scratch.json(&["import", "theirs"]);
    assert_eq!(scratch.json(&["verify"])["fault_count"], 0);
    assert_eq!(scratch.json(&["publish", "shards"])["blocks"], 0);
    assert_eq!(
        scratch.json(crate::support::IMPORT)["head"],
        json!(
            crate::support::read_chain(&scratch.path("chain.rlp"))
                .pop()
                .unwrap()
                .header
                .hash_slow()
        )
    );
}

#[test]
#[cfg_attr(not(duckdb), ignore = "needs DuckDB: make tools")]
fn a_jobs_rows_have_one_schema_whatever_is_selected() {
    let scratch = Scratch::with_sample(500);
    let schema = |file: &str| {
        let mut duckdb = Command::new(tool("duckdb"));
        let output = duckdb.args(["-csv", "-c", &format!("describe from '{file}'")]);
        let output = output.current_dir(scratch.path("")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    // A plain transfer has no logs, no slots, no divergence and no call.
    let few = ["--kind", "transfer", "--sample", "1"];
    for study in [&["replay"][..], &["fork", "--to", "berlin"], &["deadcode"], &["profile"]] {
        scratch.json(&[study, &["--rows", "all.parquet"]].concat());
        scratch.json(&[study, &few, &["--rows", "few.parquet"]].concat());
        assert_eq!(schema("few.parquet"), schema("all.parquet"), "{study:?}");
    }
}
