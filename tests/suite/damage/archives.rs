use super::{campaign, copy_folder};
use crate::support::{IMPORT, Scratch, contents, read_chain};
use serde_json::{Value, json};
use std::{fs, path::PathBuf};
use substate_archive::{Archive, ArchiveError, EncodedBlock};
use substate_model::BlockRecord;

const ARCHIVE: &str = "substate-data";

fn read_all(scratch: &Scratch) -> Result<Vec<BlockRecord>, ArchiveError> {
    let archive = Archive::open(&scratch.path(ARCHIVE))?;
    archive.ranges()?.numbers().map(|number| archive.block(number)).collect()
}

fn files(scratch: &Scratch, ending: &str) -> Vec<PathBuf> {
    let paths = contents(&scratch.path(ARCHIVE)).into_keys();
    paths.filter(|path| path.to_str().unwrap().contains(ending)).collect()
}

/// A writer that dies after these commits leaves them in the log alone. The first is synced.
fn with_commits_in_the_log(scratch: &Scratch, source: &Scratch, count: usize) {
    let mut writer = scratch.writer_for(source);
    let archive = source.archive();
    for record in &source.records()[..count] {
        let mut write = writer.begin().unwrap();
        write
            .put_block(&EncodedBlock::new(record).unwrap(), |hash| archive.code(hash).ok())
            .unwrap();
        write.commit().unwrap();
    }
    copy_folder(&scratch.path(ARCHIVE), &scratch.path("killed"));
    drop(writer);
}

fn holds_or_says_so(scratch: &Scratch, records: &[BlockRecord], harm: &str) {
    let status = |args: &[&str]| scratch.command(args).output().unwrap().status.code().unwrap();
    if let Ok(found) = read_all(scratch) {
        assert!(found == records, "{harm}: {} blocks", found.len());
    }
    if status(&["verify"]) == 0 {
        assert!(read_all(scratch).is_ok(), "{harm}");
        scratch.json(&["replay"]);
        return;
    }
    if Archive::open(&scratch.path(ARCHIVE)).is_err() {
        let before = contents(&scratch.path(ARCHIVE));
        for writer in [&["compact"][..], &["backup", "backup"], IMPORT] {
            assert_eq!(status(writer), 2, "{harm}: {writer:?}");
        }
        assert!(contents(&scratch.path(ARCHIVE)) == before, "{harm}");
    }

    let output = scratch.command(&["repair", "--json"]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    // A flip can make the format's number that of a later version, which no repair may touch.
    if report["error"]["message"].as_str().is_some_and(|error| error.contains("has archive format"))
    {
        return;
    }
    let lost = report["lost_ranges"].as_array().unwrap_or_else(|| panic!("{harm}: {report}"));
    let is_lost = |record: &&BlockRecord| {
        let number = Some(record.env.number);
        lost.iter()
            .any(|range| (range["first"].as_u64()..=range["last"].as_u64()).contains(&number))
    };
    let kept = Vec::from_iter(records.iter().filter(|record| !is_lost(record)).cloned());
    assert!(read_all(scratch).unwrap() == kept, "{harm}: {report}");
    if harm.contains("MANIFEST") || !harm.contains(".sst") && !harm.contains(".log") {
        assert_eq!(report["verdict"], "pass", "{harm}: {report}");
    }
    assert_eq!(status(&["verify"]), 0, "{harm}");
    scratch.json(IMPORT);
    assert!(read_all(scratch).unwrap().starts_with(records), "{harm}");
}

#[test]
fn in_table_files() {
    let scratch = Scratch::with_sample(60);
    let records = scratch.records();
    campaign(&scratch, ARCHIVE, 1, |harm| holds_or_says_so(&scratch, &records, harm));
}

#[test]
fn in_the_log() {
    let scratch = Scratch::with_chain_files(60);
    let source = Scratch::with_sample(60);
    with_commits_in_the_log(&scratch, &source, 29);
    let records = scratch.records();
    campaign(&scratch, ARCHIVE, 2, |harm| holds_or_says_so(&scratch, &records, harm));
}

#[test]
fn without_a_ledger_as_release_0_1_left_it() {
    let scratch = Scratch::with_sample(60);
    let records = scratch.records();
    for name in ["COMMITTED", "CONTENTS"] {
        fs::remove_file(scratch.path(ARCHIVE).join(name)).unwrap();
    }
    let manifest = &files(&scratch, "MANIFEST")[0];
    let content = fs::read(manifest).unwrap();
    fs::write(manifest, &content[..content.len() - 40]).unwrap();
    scratch.refuses(&["compact"], &["is damaged", "substate repair"]);
    scratch.json(&["repair"]);
    assert_eq!(scratch.records(), records);
}

#[test]
fn a_lost_file_is_named_and_a_lost_index_costs_nothing() {
    let scratch = Scratch::with_sample(60);
    let last = read_chain(&scratch.path("chain.rlp")).len();
    let errors = files(&scratch, ".sst").into_iter().map(|file| {
        fs::rename(&file, scratch.path("taken")).unwrap();
        let name = file.file_name().unwrap().to_str().unwrap();
        let error = scratch.refuses(&["info"], &[name, "is missing", &format!("blocks 0-{last}")]);
        fs::rename(scratch.path("taken"), &file).unwrap();
        (file, error)
    });
    let errors = Vec::from_iter(errors);
    let (index, _) =
        errors.iter().find(|(_, error)| error.contains("the transactions table")).unwrap();
    fs::remove_file(index).unwrap();
    let report = scratch.json(&["repair"]);
    assert_eq!((&report["blocks"], &report["lost_world_state"]), (&json!(last + 1), &json!(false)));
    assert_eq!(scratch.json(&["repair"])["was_damaged"], false);
}

#[test]
fn only_an_unsynced_tail_may_go_and_that_is_reported() {
    let scratch = Scratch::with_chain_files(60);
    let source = Scratch::with_sample(60);
    with_commits_in_the_log(&scratch, &source, 29);
    let harm_log = |harm: fn(&mut Vec<u8>)| {
        copy_folder(&scratch.path("killed"), &scratch.path(ARCHIVE));
        let log = files(&scratch, ".log").pop().unwrap();
        let mut content = fs::read(&log).unwrap();
        harm(&mut content);
        fs::write(log, content).unwrap();
    };
    harm_log(|log| *log.last_mut().unwrap() ^= 1);
    scratch.refuses(IMPORT, &["is damaged"]);

    harm_log(|log| log.truncate(log.len() - 1));
    // On a slow machine even the last commit has been synced, and then it may not go.
    if read_all(&scratch).is_ok() {
        assert!(scratch.text(&["verify"], 1).contains("has lost its last writes"));
        let warning = String::from_utf8(scratch.run(IMPORT, 0).stderr).unwrap();
        assert!(warning.contains("has lost its last writes"), "{warning}");
    } else {
        scratch.report(&["repair"], 1);
        scratch.json(IMPORT);
    }
    assert_eq!(scratch.json(&["verify"])["transactions"], 60);
}

#[test]
fn a_record_of_the_wrong_type_is_an_error_and_no_endless_loop() {
    for journal in ["MANIFEST", ".log"] {
        let scratch = Scratch::with_chain_files(60);
        let source = Scratch::with_sample(60);
        with_commits_in_the_log(&scratch, &source, 5);
        let path = &files(&scratch, journal)[0];
        let mut content = fs::read(path).unwrap();
        let second_record = 7 + usize::from(u16::from_le_bytes([content[4], content[5]]));
        content[second_record + 6] ^= 4;
        fs::write(path, content).unwrap();
        scratch.refuses(&["info"], &["a record of the wrong type"]);
        assert_eq!(scratch.json(&["repair"])["blocks"], 5);
    }
}
