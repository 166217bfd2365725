//! Outputs replace nothing that they should not, and leave nothing behind.

use crate::support::{
    IMPORT, Scratch, contents,
    lab::{Lab, Source},
    tx::call,
};
use alloy_primitives::{Address, hex};
use rustix::fs::{Mode, OFlags};
use serde_json::json;
use std::fs;
use substate_model::Fork;

#[test]
fn no_output_replaces_an_input_or_enters_an_archive() {
    let scratch = Scratch::with_sample(100);
    scratch.write("list.txt", "1:0\n");
    std::os::unix::fs::symlink("substate-data/db", scratch.path("link")).unwrap();
    let before = contents(&scratch.path("substate-data"));
    for flag in ["--rows", "--junit"] {
        scratch.refuses(&["replay", "--tx-list", "list.txt", flag, "./list.txt"], &["is an input"]);
        for path in ["substate-data/FORMAT", "link/CURRENT"] {
            scratch.refuses(&["replay", flag, path], &["holds an archive"]);
        }
    }
    assert_eq!(fs::read(scratch.path("list.txt")).unwrap(), b"1:0\n");
    assert!(contents(&scratch.path("substate-data")) == before);
}

#[test]
fn rows_to_standard_output_add_to_its_file() {
    let scratch = Scratch::with_sample(100);
    for (script, kept) in [(r#""$@" >> log"#, 1), (r#""$@" > log"#, 0)] {
        scratch.write("log", "earlier\n");
        let mut command = scratch.script(&[], script, &["replay", "--rows", "/dev/stdout"]);
        assert!(command.status().unwrap().success());
        let log = fs::read_to_string(scratch.path("log")).unwrap();
        let count = |start| log.lines().filter(|line| line.starts_with(start)).count();
        assert_eq!(
            [count("earlier"), count(r#"{"block":"#), count("100 transactions,")],
            [kept, 100, 1]
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn rows_have_no_name_until_they_are_whole() {
    let scratch = Scratch::with_sample(100);
    let mut run = scratch
        .command(&["replay", "--repeat", "10000", "--rows", "out/rows.csv"])
        .spawn()
        .unwrap();
    let descriptors = format!("/proc/{}/fd", run.id());
    let folder = scratch.path("").canonicalize().unwrap().join("out");
    crate::support::nodes::wait_for("the file to be open", || {
        let mut targets =
            fs::read_dir(&descriptors).ok()?.flat_map(|entry| fs::read_link(entry?.path()));
        targets.find(|target| target.parent() == Some(&folder))
    });
    run.kill().and_then(|()| run.wait()).unwrap();
    assert!(!folder.join("rows.csv").exists());
    // Some file systems, such as NFS, have no files without a name.
    if rustix::fs::open(&folder, OFlags::TMPFILE | OFlags::WRONLY, Mode::empty()).is_ok() {
        assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
    }
}

#[test]
fn a_backup_stays_compacted() {
    let scratch = Scratch::with_sample(1000);
    scratch.json(&["compact"]);
    scratch.json(&["backup", "backup"]);
    let [ours, theirs] =
        ["substate-data", "backup"].map(|archive| scratch.json(&["info", "--archive", archive]));
    assert_eq!(theirs["forks"], ours["forks"]);
    assert_eq!(scratch.json(&["compact", "--archive", "backup"])["blocks"], 0);
}

#[test]
fn a_revert_string_cannot_reorder_the_terminal() {
    let contract = Address::repeat_byte(0xc0);
    let reason = "safe\u{202e}evil\u{2066}";
    let data = format!("08c379a0{:064x}{:064x}{:0<64}", 32, reason.len(), hex::encode(reason));
    let mut lab = Lab::at(Fork::Cancun);
    lab.code(contract, &format!("6064600a5f3960645ffd{data}"))
        .block([call(contract)])
        .record(Source::File);
    lab.scratch.write("abi.json", "[]");
    for args in
        [&["trace", "1:0"][..], &["trace", "1:0", "--json"], &["trace", "1:0", "--abi", "abi.json"]]
    {
        let text = lab.scratch.text(args, 0);
        assert!(text.contains("safe") && text.is_ascii(), "{text}");
    }
    assert_eq!(lab.scratch.json(&["trace", "1:0"])["revertReason"], reason);
}

#[test]
fn delete_says_what_it_removes() {
    let scratch = Scratch::with_sample(100);
    let before = contents(&scratch.path("substate-data"));
    scratch.refuses(&["delete", "--blocks", "19,426,587-"], &["19, 426, 587-", "19_426_587-"]);
    let plan = scratch.text(&["delete", "--blocks", "3-5,9", "--dry-run"], 0);
    assert!(plan.contains("blocks 3-5, 9") && plan.contains("world state"), "{plan}");
    let planned = scratch.json(&["delete", "--blocks", "3-5,9", "--dry-run"]);
    assert!(contents(&scratch.path("substate-data")) == before);

    let done = scratch.json(&["delete", "--blocks", "3-5,9"]);
    assert_eq!((&done["blocks"], &done["transactions"]), (&json!(4), &planned["transactions"]));
    assert!(!scratch.archive().has_state().unwrap());
    scratch.json(IMPORT);
    assert_eq!(scratch.json(&["replay"])["matched"], 100);
}

#[test]
fn no_output_replaces_another_or_enters_a_store() {
    let scratch = Scratch::with_sample(100);
    scratch.refuses(&["replay", "--rows", "out", "--junit", "./out"], &["two outputs"]);
    assert_eq!(fs::read_to_string(scratch.path("out")).unwrap().lines().count(), 100);
    scratch.json(&["publish", "published"]);
    scratch.refuses(&["replay", "--rows", "published/manifest.json"], &["published shards"]);
    for command in [&["copy"][..], &["publish"], &["export", "--format", "json"]] {
        scratch.refuses(&[command, &["substate-data/db/new"]].concat(), &["holds an archive"]);
    }
}
