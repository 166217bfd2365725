//! What the first release stored, as it stored it: format 1.

use crate::{
    server::untimed,
    support::{
        IMPORT, Scratch, contents,
        nodes::{record_from, wait_for},
        read_chain, shared,
    },
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use std::{fs, process::Stdio, time::Instant};
use substate_tests::GethHistory;

/// The released files, with one of their archives as the default one.
fn released(archive: &str) -> Scratch {
    let scratch = Scratch::new();
    let packed = zstd::Decoder::new(fs::File::open(shared("released/format-1.tar.zst")).unwrap());
    tar::Archive::new(packed.unwrap()).unpack(scratch.path("")).unwrap();
    for entry in fs::read_dir(scratch.path("format-1")).unwrap().map(Result::unwrap) {
        fs::rename(entry.path(), scratch.path(entry.file_name().to_str().unwrap())).unwrap();
    }
    fs::rename(scratch.path(archive), scratch.path("substate-data")).unwrap();
    scratch
}

fn head_of(scratch: &Scratch) -> String {
    read_chain(&scratch.path("chain.rlp")).last().unwrap().header.hash_slow().to_string()
}

fn format_and_headerless(info: &Value) -> Value {
    json!([info["format"], info["blocks_without_header"]])
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn archives_are_read_whole_and_left_as_they_are() {
    for (archive, transactions) in
        [("served", 3000), ("half-imported", 1801), ("mainnet-compacted", 10_528)]
    {
        let scratch = released(archive);
        let before = contents(&scratch.path("substate-data"));
        assert_eq!(scratch.json(&["replay"])["matched"], transactions);
        assert_eq!(scratch.json(&["verify"])["transactions"], transactions);
        let info = scratch.json(&["info"]);
        assert_eq!(format_and_headerless(&info), json!([1, info["blocks"]]));
        let last = scratch.records().pop().unwrap().hash.to_string();
        scratch
            .refuses(&["verify", "--head", &last], &["without its header", "recording it again"]);
        assert!(contents(&scratch.path("substate-data")) == before);
    }
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn an_import_goes_on_and_gives_the_old_blocks_their_headers() {
    let scratch = released("half-imported");
    let report = scratch.json(IMPORT);
    assert_eq!([&report["blocks"], &report["headers_added"]], [27, 41]);
    assert_eq!(format_and_headerless(&scratch.json(&["info"])), json!([2, 0]));
    scratch.json(&["verify", "--head", &head_of(&scratch)]);
    assert_eq!(scratch.json(&["replay"])["matched"], 3000);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn bundles_give_compacted_blocks_their_headers_and_leave_them_compacted() {
    let scratch = released("mainnet-compacted");
    let records = scratch.records();
    let held = scratch.archive().ranges().unwrap().to_string();
    assert_eq!(
        scratch.json(&["record", &shared("mainnet"), "--blocks", &held])["headers_added"],
        41
    );
    assert!(scratch.records() == records);
    assert_eq!(scratch.json(&["compact"])["blocks"], 0);
    let heads = Vec::from_iter(records.iter().map(|block| block.hash.to_string())).join(",");
    scratch.json(&["verify", "--head", &heads]);
    let forks = &scratch.json(&["info"])["chain"]["rules"]["forks"];
    assert_eq!(forks.as_array().unwrap().last().unwrap()[0], "amsterdam");
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn a_node_without_the_state_gives_the_headers() {
    let scratch = released("served");
    let geth = scratch.geth(GethHistory::Pruned);
    let head = head_of(&scratch);
    assert_eq!(scratch.json(&record_from(&geth.url, "--blocks 30-"))["headers_added"], 38);
    let text = scratch.text(&["verify", "--head", &head], 2);
    assert!(
        text.contains("blocks 30-67") && text.contains("blocks 0-29, which have no header"),
        "{text}"
    );
    scratch.json(&record_from(&geth.url, "--blocks 0-"));
    scratch.json(&["verify", "--head", &head]);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn the_job_store_opens_and_a_running_server_sees_the_upgrade() {
    let scratch = released("served");
    let server = scratch.serve("limits.kept_for = '1000years'");
    for (id, kind) in [(1, "replay"), (2, "fork")] {
        let job = server.job(id);
        assert_eq!(json!([job["type"], job["status"]]), json!([kind, "succeeded"]));
        let rows = server.text(&format!("/v1/jobs/{id}/rows.jsonl")).lines().count();
        assert_eq!(rows, job["result"]["transactions"]);
        assert!(server.text(&format!("/v1/jobs/{id}/report")).contains("transaction"));
    }
    // The stopped job is a long one, and it is enough to see it under way.
    wait_for("progress", || {
        let job = server.job(3);
        assert_ne!(job["status"], "failed");
        (job["restarts"] == 1 && job["progress"]["transactions"] != 0).then_some(())
    });
    server.ask("POST /v1/jobs/3/cancel", None);

    assert_eq!(format_and_headerless(&server.get("/v1/archive")), json!([1, 68]));
    scratch.json(IMPORT);
    assert_eq!(format_and_headerless(&server.get("/v1/archive")), json!([2, 0]));
    let job =
        server.finished(server.submit(&json!({ "type": "verify", "head": head_of(&scratch) })));
    assert_eq!(job["verdict"], "pass", "{job}");
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn shards_are_pulled_and_gain_their_headers_in_place() {
    let scratch = released("served");
    let pulled = |args: &[&str]| scratch.json(&[args, &["--archive", "pulled"]].concat());
    assert_eq!(pulled(&["pull", "shards"])["transactions"], 3000);
    assert_eq!(untimed(pulled(&["replay"])), untimed(scratch.json(&["replay"])));
    scratch.json(&["copy", "copied"]);

    scratch.json(IMPORT);
    assert_eq!(scratch.json(&["publish", "shards"])["headers_added"], 68);
    assert_eq!(scratch.text(&["publish", "shards"], 0).trim(), "Nothing is new");
    assert_eq!(pulled(&["pull", "shards"])["headers_added"], 68);
    scratch.json(&["copy", "copied"]);
    for archive in ["pulled", "copied"] {
        scratch.json(&["verify", "--head", &head_of(&scratch), "--archive", archive]);
    }
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn merging_an_old_archive_keeps_the_forks_scheduled_since() {
    let scratch = released("mainnet-compacted");
    scratch.json(&["record", &shared("mainnet/46147.json.zst"), "--archive", "new"]);
    let chain = || scratch.json(&["info", "--archive", "new"])["chain"].take();
    let before = chain();
    assert_ne!(before, scratch.json(&["info"])["chain"]);
    let last = scratch.archive().ranges().unwrap().last().unwrap().to_string();
    scratch.json(&["copy", "new", "--blocks", &last]);
    assert_eq!(chain(), before);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn findings_knowledge_and_baselines_still_serve() {
    let scratch = released("served");
    scratch.run(&["fuzz", "--reproduce", "findings/ether_gain-72bd773a.json"], 1);
    scratch.run(&["scenario", "findings/ether_gain-72bd773a.yaml"], 1);
    assert_eq!(scratch.json(&["replay", "--baseline", "baseline.json"])["matched"], 3000);
    let token = substate_sample::TOKEN.to_string();
    scratch.json(&["fuzz", &token, "--executions", "2000", "--knowledge", "knowledge.json"]);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn the_upgrade_survives_a_kill_at_any_moment() {
    let original = released("half-imported");
    let files = contents(&original.path("substate-data"));
    let restore = || {
        fs::remove_dir_all(original.path("substate-data")).unwrap();
        fs::create_dir_all(original.path("substate-data/db")).unwrap();
        for (path, content) in files.iter().filter(|(path, _)| !path.is_dir()) {
            fs::write(path, content).unwrap();
        }
    };
    let records = original.records();
    let head = head_of(&original);
    // It only upgrades the archive, and adds the headers of the blocks that are held.
    let last_held = records.last().unwrap().hash.to_string();
    let upgrade = [IMPORT, &["--head", &last_held]].concat();
    let start = Instant::now();
    original.json(&upgrade);
    let duration = start.elapsed();
    let mut rng = ChaCha8Rng::seed_from_u64(2);

    let mut states = std::collections::BTreeSet::new();
    for trial in 0..60 {
        restore();
        let mut child = original.command(&upgrade).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(duration.mul_f64(rng.random_range(0.0..1.0f64).powi(2)));
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(original.json(&["verify"])["fault_count"], 0);
        assert!(original.records() == records);
        states.insert(format_and_headerless(&original.json(&["info"])).to_string());
        if trial % 6 == 0 {
            original.json(IMPORT);
            original.json(&["verify", "--head", &head]);
        }
    }
    assert!(states.len() > 3, "the kills should fall all over the upgrade: {states:?}");
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn a_kill_between_the_two_steps_of_the_upgrade_leaves_format_1() {
    let scratch = released("half-imported");
    drop(scratch.writer());
    scratch.write("substate-data/FORMAT", "substate archive 1\n");
    assert_eq!(scratch.json(&["replay"])["matched"], 1801);
    scratch.json(IMPORT);
    scratch.json(&["verify", "--head", &head_of(&scratch)]);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn a_job_store_that_has_lost_its_log_is_known_by_its_rows() {
    let scratch = released("served");
    for path in contents(&scratch.path("substate-data/jobs/db")).into_keys() {
        if path.extension().is_some_and(|extension| extension == "log") {
            fs::write(path, "").unwrap();
        }
    }
    scratch.refuses(&["serve", "--listen", "127.0.0.1:0"], &["the job store", "has lost writes"]);
    scratch.run(&["repair", "--jobs", "substate-data/jobs"], 1);
    assert!(scratch.path("substate-data/jobs/damaged-1/1.jsonl").exists());
    assert_eq!(scratch.serve("").get("/v1/jobs")["total"], 0);
}
