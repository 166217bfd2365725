//! What users have stored must open in every later release.
//!
//! Each file in `tests/frozen` has the rows and files of an archive and its job store, as one
//! version wrote them, and what that version answered. Never change one. For a new format, add one:
//! `SUBSTATE_FREEZE=format-3 make test ONLY="--test suite frozen"`.

use crate::{
    server::untimed,
    support::{IMPORT, Scratch, contents, export, nodes::wait_for, read_chain, repository},
};
use alloy_primitives::Bytes;
use rocksdb::{DB, IteratorMode, Options};
use serde_json::{Value, json};
use std::fs;

const DATABASES: [&str; 2] = ["substate-data/db", "substate-data/jobs/db"];
const TRANSACTIONS: u64 = 60;

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().unwrap().iter()
}

fn bytes(hex: &Value) -> Bytes {
    hex.as_str().unwrap().parse().unwrap()
}

/// Compacted and fresh blocks, a finished job with rows, a canceled one, and one with a checkpoint.
fn freeze() -> Value {
    let scratch = Scratch::with_chain_files(TRANSACTIONS);
    let blocks = read_chain(&scratch.path("chain.rlp"));
    for (end, is_compacted) in [(blocks.len() / 2, true), (blocks.len() - 1, false)] {
        scratch.write("start.rlp", export(&blocks[..end]));
        scratch.json(&["record", "--genesis", "genesis.json", "start.rlp"]);
        if is_compacted {
            scratch.json(&["compact"]);
        }
    }
    let server = scratch.serve("checkpoint_every = '1ms'");
    server.finished(server.submit(&json!({ "type": "fork", "to": "istanbul" })));
    let [canceled, unfinished] =
        [(); 2].map(|()| server.submit(&json!({ "type": "replay", "repeat": 2000 })));
    server.ask(&format!("POST /v1/jobs/{canceled}/cancel"), None);
    wait_for("progress", || {
        (server.job(unfinished)["progress"]["fraction"].as_f64() > Some(0.05)).then_some(())
    });
    let reads = (0..blocks.len()).map(|number| format!("/v1/blocks/{number}"));
    let hashes = scratch
        .records()
        .into_iter()
        .flat_map(|block| block.transactions)
        .map(|tx| format!("/v1/transactions/{}", tx.hash));
    let others = [
        "/v1/jobs/1".into(),
        "/v1/jobs/1/rows".into(),
        "/v1/jobs/2".into(),
        format!("/v1/contracts/{}/transactions", substate_sample::TOKEN),
    ];
    let answers = Value::from_iter(
        others.into_iter().chain(reads).chain(hashes).map(|path| (path.clone(), server.get(&path))),
    );
    drop(server);

    let databases = DATABASES.map(|name| {
        let families = DB::list_cf(&Options::default(), scratch.path(name)).unwrap();
        let database =
            DB::open_cf_for_read_only(&Options::default(), scratch.path(name), &families, false)
                .unwrap();
        let tables = families.iter().map(|family| {
            let rows = database
                .iterator_cf(database.cf_handle(family).unwrap(), IteratorMode::Start)
                .map(Result::unwrap);
            (
                family,
                Value::from_iter(
                    rows.map(|(key, value)| json!([Bytes::from(key), Bytes::from(value)])),
                ),
            )
        });
        (name, Value::from_iter(tables))
    });
    let files = contents(&scratch.path(""))
        .into_iter()
        .filter(|(path, _)| path.is_file())
        .filter_map(|(path, content)| {
            let name = path.strip_prefix(scratch.path("")).unwrap().to_str().unwrap().to_owned();
            let is_kept = name.starts_with("substate-data") && !name.contains("/db/")
                || IMPORT.contains(&&*name);
            is_kept.then(|| (name, json!(Bytes::from(content))))
        });
    let head = blocks.last().unwrap().header.hash_slow();
    json!({ "files": Value::from_iter(files), "databases": Value::from_iter(databases), "answers": answers, "head": head })
}

fn thaw(frozen: &Value) -> Scratch {
    let scratch = Scratch::new();
    for (name, content) in entries(&frozen["files"]) {
        fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        scratch.write(name, bytes(content));
    }
    for (name, tables) in entries(&frozen["databases"]) {
        let mut options = Options::default();
        options.create_if_missing(true);
        options.create_missing_column_families(true);
        let database =
            DB::open_cf(&options, scratch.path(name), entries(tables).map(|(family, _)| family))
                .unwrap();
        for (family, rows) in entries(tables) {
            for row in rows.as_array().unwrap() {
                database
                    .put_cf(database.cf_handle(family).unwrap(), bytes(&row[0]), bytes(&row[1]))
                    .unwrap();
            }
        }
    }
    scratch
}

/// A later version may add keys to an answer.
fn includes(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => {
            old.iter().all(|(key, old)| includes(&new[key], old))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| includes(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn archives_and_job_stores_of_every_format_open_whole() {
    if let Ok(name) = std::env::var("SUBSTATE_FREEZE") {
        let file =
            fs::File::create_new(repository(&format!("tests/frozen/{name}.json.zst"))).unwrap();
        zstd::stream::copy_encode(freeze().to_string().as_bytes(), file, 19).unwrap();
    }
    let files = Vec::from_iter(
        fs::read_dir(repository("tests/frozen")).unwrap().map(|entry| entry.unwrap().path()),
    );
    assert!(!files.is_empty());
    for path in files {
        let frozen: Value =
            serde_json::from_slice(&zstd::decode_all(fs::File::open(&path).unwrap()).unwrap())
                .unwrap();
        let scratch = thaw(&frozen);
        assert_eq!(scratch.json(&["verify"])["fault_count"], 0);
        let server = scratch.serve("limits.kept_for = '1000years'");
        for (request, old) in entries(&frozen["answers"]) {
            let new = server.get(request);
            assert!(includes(&new, old), "{}: {request}\n{new}\n{old}", path.display());
        }
        let resumed = untimed(server.finished(3)["result"].take());
        assert!(includes(&resumed, &untimed(scratch.json(&["replay"]))), "{resumed}");
        assert_eq!(server.submit(&json!({ "type": "verify" })), 4);

        // The import goes on from the stored world state, to the state root of the last block.
        let recorded = scratch.json(IMPORT);
        assert_eq!(json!([recorded["blocks"], recorded["head"]]), json!([1, frozen["head"]]));
        assert_eq!(scratch.json(&["replay"])["matched"], TRANSACTIONS);
    }
}
