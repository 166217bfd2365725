//! A running server agrees with a fresh process, whatever becomes of its archive.

use super::{endless, progressing, untimed};
use crate::{
    damage::copy_folder,
    support::{Scratch, contents},
};
use alloy_primitives::B256;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use serde_json::json;
use std::fs;
use substate_archive::{Archive, EncodedBlock, Writer};
use substate_tests::Service;

const ARCHIVE: &str = "substate-data";

fn assert_agrees(scratch: &Scratch, server: &Service, heights: u64) {
    let served = server.get("/v1/archive");
    let fresh = scratch.archive();
    assert_eq!(served["ranges"], json!(fresh.ranges().unwrap().as_slice()));
    let transactions: u64 = fresh.totals().unwrap().iter().map(|sums| sums.transactions).sum();
    assert_eq!(served["transactions"], transactions);
    for number in 0..heights {
        let (status, block) = server.ask(&format!("GET /v1/blocks/{number}"), None);
        let hash = fresh.summary(number).unwrap().map(|summary| summary.hash);
        assert_eq!(
            (status, &block["hash"]),
            (if hash.is_some() { 200 } else { 404 }, &json!(hash))
        );
    }
}

/// Adds a block on top, with a hash of its own, so that each call makes another branch.
fn extend(writer: &mut Writer, source: &Archive, rng: &mut Rng) {
    let top = writer.archive().ranges().unwrap().last().unwrap_or(0);
    let Ok(mut block) = source.block(top + 1) else { return };
    block.hash = B256::new(rng.random());
    block.parent_hash = writer.archive().summary(top).unwrap().map_or(B256::ZERO, |top| top.hash);
    let mut write = writer.begin().unwrap();
    write.put_block(&EncodedBlock::new(&block).unwrap(), |hash| source.code(hash).ok()).unwrap();
    write.commit().unwrap();
}

#[test]
fn after_any_step() {
    let source = Scratch::with_sample(100);
    let heights = source.archive().ranges().unwrap().count();
    for seed in 0..2 {
        let scratch = Scratch::new();
        let mut rng = Rng::seed_from_u64(seed);
        let server = scratch.serve("");
        let blocks = source.archive();
        let mut writer = None;
        for _ in 0..60 {
            let held = scratch.archive().ranges().unwrap();
            let step = if held.count() < 3 { 0 } else { rng.random_range(0..12) };
            println!("seed {seed}: step {step} on {held}");
            if step < 6 {
                let writer = writer.get_or_insert_with(|| scratch.writer_for(&source));
                if step > 3 {
                    let mut write = writer.begin().unwrap();
                    write.remove_block(held.last().unwrap()).unwrap();
                    write.commit().unwrap();
                }
                extend(writer, &blocks, &mut rng);
                if step == 3 {
                    writer.flush().unwrap();
                }
            } else {
                writer = None;
            }
            let archive = scratch.path(ARCHIVE);
            let backup = scratch.path("backup");
            match step {
                7 => drop(scratch.json(&[
                    "delete",
                    "--blocks",
                    &held.as_slice()[0].first.to_string(),
                ])),
                8 => drop(scratch.json(&["compact"])),
                9 | 10 if !backup.exists() => match step {
                    9 => drop(scratch.json(&["backup", "backup"])),
                    _ => copy_folder(&archive, &backup),
                },
                9 | 10 => {
                    fs::remove_dir_all(&archive).unwrap();
                    assert_eq!(server.ask("GET /health", None).0, 503);
                    fs::rename(backup, archive).unwrap();
                }
                11 => {
                    let job = server.finished(server.submit(&json!({ "type": "replay" })));
                    assert_eq!(untimed(job["result"].clone()), untimed(scratch.json(&["replay"])));
                }
                _ => {}
            }
            assert_agrees(&scratch, &server, heights);
        }
    }
}

#[test]
fn jobs_outlive_a_restore_of_the_folder_that_they_are_in() {
    let scratch = Scratch::with_sample(100);
    let server = scratch.serve("");
    let replay = json!({ "type": "replay" });
    server.finished(server.submit(&replay));
    scratch.json(&["backup", "backup"]);
    fs::remove_dir_all(scratch.path(ARCHIVE)).unwrap();
    fs::rename(scratch.path("backup"), scratch.path(ARCHIVE)).unwrap();
    server.finished(server.submit(&replay));
    drop(server);
    assert_eq!(scratch.serve("").get("/v1/jobs?status=succeeded")["total"], 2);
}

#[test]
fn blocks_deleted_under_a_job_are_missing_and_fail_it() {
    let scratch = Scratch::with_sample(100);
    let server = scratch.serve("limits.running = 1");
    // The job waits its turn behind this one, at least until the server is gone.
    let ahead = server.submit(&endless());
    progressing(&server, ahead);
    let id = server.submit(&json!({ "type": "replay", "repeat": 200 }));
    drop(server);
    scratch.json(&["delete", "--blocks", "20-24"]);
    let server = scratch.serve("");
    server.ask(&format!("POST /v1/jobs/{ahead}/cancel"), None);
    let job = server.finished(id);
    assert_eq!(job["result"]["missing_ranges"], json!([{ "first": 20, "last": 24 }]));
    assert_eq!(job["verdict"], "fail");
}

#[test]
fn a_file_that_is_lost_under_the_server_is_missed() {
    let scratch = Scratch::with_sample(100);
    let server = scratch.serve("");
    let files = contents(&scratch.path(ARCHIVE).join("db"));
    let largest = |mark: &str| {
        let marked = files.iter().filter(|(path, _)| path.to_string_lossy().contains(mark));
        marked.max_by_key(|(_, content)| content.len()).unwrap()
    };
    for (path, content) in [largest(".sst"), largest("MANIFEST")] {
        assert_eq!(server.ask("GET /health", None).0, 200);
        fs::write(path, &content[..content.len() - 1]).unwrap();
        scratch.refuses(&["verify"], &["is damaged"]);
        assert_eq!(server.ask("GET /health", None).0, 503, "{path:?}");
        fs::write(path, content).unwrap();
    }
}

#[test]
fn a_writer_stops_when_a_backup_takes_its_place() {
    let source = Scratch::with_sample(100);
    let scratch = Scratch::new();
    let mut rng = Rng::seed_from_u64(0);
    let mut writer = scratch.writer_for(&source);
    extend(&mut writer, &source.archive(), &mut rng);
    scratch.json(&["backup", "backup"]);
    extend(&mut writer, &source.archive(), &mut rng);
    fs::rename(scratch.path(ARCHIVE), scratch.path("old")).unwrap();
    fs::rename(scratch.path("backup"), scratch.path(ARCHIVE)).unwrap();

    let restored = contents(&scratch.path(ARCHIVE));
    assert!(writer.begin().unwrap().commit().is_err() && writer.flush().is_err());
    drop(writer);
    assert!(contents(&scratch.path(ARCHIVE)) == restored);
    assert_eq!(scratch.json(&["verify", "--archive", "old"])["blocks"], 2);

    // As a server's next job would, in the same process.
    extend(&mut scratch.writer_for(&source), &source.archive(), &mut rng);
    assert_eq!(scratch.json(&["verify"])["blocks"], 2);
}
