//! Copying, deleting and backing up.

use crate::support::{IMPORT, Scratch, nodes::wait_for};

#[test]
fn a_split_and_a_merge_lose_nothing() {
    let whole = Scratch::with_sample(1000);
    let merged = Scratch::new();
    for (part, blocks) in [("late", "15-"), ("early", "0-17")] {
        whole.json(&["copy", part, "--blocks", blocks]);
        let report = whole.json(&[
            "copy",
            "--archive",
            part,
            merged.path("substate-data").to_str().unwrap(),
        ]);
        assert_eq!(report["skipped"], if part == "early" { 3 } else { 0 });
    }
    assert_eq!(merged.records(), whole.records());
    assert_eq!(merged.json(&["replay"])["matched"], 1000);
    merged.json(&["verify"]);
    let other = Scratch::with_sample(200);
    other.refuses(&["copy", merged.path("substate-data").to_str().unwrap()], &[]);
    whole.refuses(&["copy", "none", "--blocks", "9000"], &["holds none"]);
}

#[test]
fn deleted_blocks_are_gone_and_can_be_recorded_again() {
    let scratch = Scratch::with_sample(1000);
    let before = scratch.records();
    assert_eq!(scratch.json(&["delete", "--blocks", "5-7,30-"])["blocks"], 3 + before.len() - 30);
    scratch.json(&["verify"]);
    scratch.refuses(&["replay", "--blocks", "1-10"], &["lacks blocks 5-7"]);
    scratch
        .refuses(&["show", &before[6].transactions[0].hash.to_string()], &["not in the archive"]);
    scratch.json(IMPORT);
    assert_eq!(scratch.records(), before);
}

#[test]
fn a_backup_taken_during_an_import_is_whole_and_can_go_on() {
    let scratch = Scratch::with_chain_files(20_000);
    let mut import = scratch.command(IMPORT).stdout(std::process::Stdio::null()).spawn().unwrap();
    let backup = scratch.with_same_genesis();
    let holds_some = || {
        substate_archive::Archive::open(&scratch.path("substate-data"))
            .ok()?
            .ranges()
            .ok()?
            .last()
            .filter(|last| *last > 5)
    };
    wait_for("some blocks", holds_some);
    scratch.json(&["backup", backup.path("substate-data").to_str().unwrap()]);
    assert!(import.wait().unwrap().success());
    backup.json(&["verify"]);
    backup.json(&[
        "record",
        "--genesis",
        "genesis.json",
        scratch.path("chain.rlp").to_str().unwrap(),
    ]);
    assert!(backup.records() == scratch.records());
}
