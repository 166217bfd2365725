use super::campaign;
use crate::support::Scratch;
use std::fs;
use substate_archive::Archive;

#[test]
fn in_any_file() {
    let scratch = Scratch::with_sample(60);
    let publish = ["publish", "published", "--shard-gas", "3000000"];
    assert!(scratch.json(&publish)["shards"].as_u64() > Some(1));
    let is_pulled_whole = || {
        let _ = fs::remove_dir_all(scratch.path("pulled"));
        let pull = scratch.command(&["pull", "published", "--archive", "pulled"]).output().unwrap();
        if pull.status.success() {
            let pulled = Archive::open(&scratch.path("pulled")).unwrap();
            assert_eq!(pulled.chain().unwrap(), scratch.archive().chain().unwrap());
            let numbers = pulled.ranges().unwrap();
            let records = numbers.numbers().map(|number| pulled.block(number).unwrap());
            assert!(records.eq(scratch.records()));
        }
        pull.status.success()
    };
    campaign(&scratch, "published", 4, |harm| {
        is_pulled_whole();
        let published = scratch.command(&[&publish[..], &["--check"]].concat()).output().unwrap();
        assert!(published.status.success() || harm.starts_with("manifest"), "{harm}");
        assert_eq!(is_pulled_whole(), published.status.success(), "{harm}");
    });
}

#[test]
fn a_lost_shard_is_published_again_or_named() {
    let scratch = Scratch::with_sample(60);
    scratch.json(&["publish", "published"]);
    let shard =
        || fs::read_dir(scratch.path("published/shards")).unwrap().next().unwrap().unwrap().path();
    fs::remove_file(shard()).unwrap();
    assert!(scratch.text(&["publish", "published"], 0).contains("1 damaged shard again"));
    fs::remove_file(shard()).unwrap();
    scratch.json(&["delete", "--blocks", "3"]);
    scratch.refuses(&["publish", "published"], &["its file is missing"]);
}

#[test]
fn a_folder_takes_one_publisher_at_a_time() {
    let scratch = Scratch::with_sample(60);
    scratch.json(&["publish", "published", "--blocks", "0-9"]);
    let other = fs::File::open(scratch.path("published")).unwrap();
    other.lock().unwrap();
    scratch.refuses(&["publish", "published"], &["another publisher"]);
}

#[test]
fn a_lost_manifest_is_not_replaced_unasked() {
    let scratch = Scratch::with_sample(60);
    scratch.json(&["publish", "published"]);
    fs::remove_file(scratch.path("published/manifest.json")).unwrap();
    scratch.refuses(&["publish", "published", "--blocks", "5-"], &["is missing, but shards"]);
    scratch.json(&["publish", "published", "--check"]);
    assert_eq!(scratch.json(&["pull", "published", "--archive", "pulled"])["transactions"], 60);
}
