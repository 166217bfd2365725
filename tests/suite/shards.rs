//! `substate publish` and `substate pull`.

use crate::support::{Scratch, contents, nodes::tool};
use serde_json::Value;
use std::fs;
use substate_tests::Bucket;

/// Cuts the sample chains into many shards.
const SMALL_SHARDS: [&str; 2] = ["--shard-gas", "10000000"];

fn publish(scratch: &Scratch, flags: &[&str]) -> Value {
    scratch.json(&[&["publish", "published"], flags, &SMALL_SHARDS].concat())
}

fn manifest(scratch: &Scratch) -> Value {
    serde_json::from_slice(&fs::read(scratch.path("published/manifest.json")).unwrap()).unwrap()
}

/// The name of a shard's object, given its entry in the manifest.
pub(crate) fn object_of(shard: &Value) -> String {
    format!("shards/{}.shard", &shard["sha256"].as_str().unwrap()[2..])
}

fn url(scratch: &Scratch) -> String {
    format!("file://{}", scratch.path("published").display())
}

#[test]
fn publishing_again_adds_only_what_is_new_and_a_pull_loses_nothing() {
    let origin = Scratch::with_sample(2_000);
    let copy = Scratch::new();
    assert_eq!(publish(&origin, &["--blocks", "10-30"])["blocks"], 21);
    let early = contents(&origin.path("published/shards"));
    origin.json(&["compact"]);
    let count = origin.records().len();
    assert_eq!(publish(&origin, &[])["blocks"], count - 21);
    let all = contents(&origin.path("published/shards"));
    assert!(early.iter().all(|(path, bytes)| all[path] == *bytes));
    assert_eq!(publish(&origin, &[])["shards"], 0);

    assert_eq!(copy.json(&["pull", &url(&origin), "--blocks", "41-42"])["blocks"], 2);
    assert_eq!(copy.json(&["replay"])["blocks"], 2);
    assert_eq!(copy.json(&["pull", &url(&origin)])["blocks"], count - 2);
    assert_eq!(copy.json(&["pull", &url(&origin)])["shards"], 0);
    assert!(copy.records() == origin.records());
    assert_eq!(copy.json(&["replay"])["matched"], 2_000);
    copy.json(&["verify"]);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared/data")]
fn mainnet_blocks_replay_after_a_pull() {
    let origin = Scratch::with_mainnet();
    let copy = Scratch::new();
    publish(&origin, &[]);
    copy.json(&["pull", &url(&origin)]);
    assert!(copy.records() == origin.records());
    assert_eq!(copy.json(&["replay"])["matched"], 14_707);
}

#[test]
fn a_corrupt_shard_is_named_and_nothing_is_taken_from_it() {
    let origin = Scratch::with_sample(1_000);
    let copy = Scratch::new();
    publish(&origin, &[]);
    let shard = manifest(&origin)["shards"][2].take();
    let name = format!("published/{}", object_of(&shard));
    let whole = fs::read(origin.path(&name)).unwrap();
    origin.write(&name, &whole[1..]);
    let blocks = format!("blocks {}", shard["blocks"]["first"]);
    copy.refuses(&["pull", &url(&origin)], &[&name, &blocks, "checksum"]);
    let next = copy.archive().ranges().unwrap().last().unwrap() + 1;
    assert_eq!(shard["blocks"]["first"], next);

    fs::remove_file(origin.path(&name)).unwrap();
    copy.refuses(&["pull", &url(&origin)], &[&name, "missing"]);
    origin.write(&name, whole);
    copy.json(&["pull", &url(&origin)]);
    assert!(copy.records() == origin.records());
}

#[test]
fn what_does_not_fit_is_refused() {
    let origin = Scratch::with_sample(500);
    let other = Scratch::with_sample(1_000);
    other.refuses(&["pull", &url(&origin)], &["nothing is published"]);
    origin.refuses(&["publish", "published", "--blocks", "5-9999"], &["lacks blocks"]);
    publish(&origin, &["--blocks", "1-20"]);
    other.refuses(&["publish", &url(&origin)], &["has shards of"]);
    Scratch::new().refuses(&["pull", &url(&origin), "--blocks", "15-25"], &["21-25 are not"]);

    let mut changed = manifest(&origin);
    changed["shards"][0]["head"] = changed["chain"]["genesis_hash"].clone();
    origin.write("published/manifest.json", changed.to_string());
    origin.refuses(&["publish", "published"], &["checksum does not match"]);
    changed["sha256"].take();
    origin.write("published/manifest.json", changed.to_string());
    origin.refuses(&["publish", "published"], &["has another block"]);
    changed["shards"][0]["blocks"]["first"] = 99.into();
    origin.write("published/manifest.json", changed.to_string());
    origin.refuses(&["pull", "published"], &["manifest.json", "out of order"]);
    origin.write("published/manifest.json", "{");
    origin.refuses(&["pull", "published"], &["manifest.json", "line 1"]);

    let message = origin.refuses(&["pull", "file://me:hunter2@/published"], &["environment"]);
    assert!(!message.contains("hunter2"));
}

#[test]
#[cfg_attr(not(weed), ignore = "needs SeaweedFS: make tools")]
fn s3_holds_the_same_and_its_keys_stay_out_of_the_log() {
    let origin = Scratch::with_sample(1_000);
    let copy = Scratch::new();
    let bucket = Bucket::start(&tool("weed"), &origin.path("")).unwrap();
    let run = |scratch: &Scratch, args: &[&str], secret, status| {
        let mut command = scratch.command(args);
        bucket.admit(&mut command).env("AWS_SECRET_ACCESS_KEY", secret);
        let output = command.env("SUBSTATE_LOG", "trace").output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{args:?}: {log}");
        assert!(!log.contains(Bucket::KEYS[0]) && !log.contains(secret), "{log}");
        log
    };
    run(&origin, &["publish", Bucket::URL, "--blocks", "1-20"], Bucket::KEYS[1], 0);
    run(&origin, &["publish", Bucket::URL], Bucket::KEYS[1], 0);
    let refusal = run(&copy, &["pull", Bucket::URL], "a-mistyped-secret", 2);
    assert!(refusal.contains("s3://shards/chain/manifest.json"), "{refusal}");
    run(&copy, &["pull", Bucket::URL], Bucket::KEYS[1], 0);
    assert!(copy.records() == origin.records());
}
