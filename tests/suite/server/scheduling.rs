use super::{endless, metric, progressing, untimed};
use crate::support::{Scratch, nodes::wait_for};
use serde_json::json;

#[test]
fn a_short_job_does_not_wait_for_long_ones() {
    let scratch = Scratch::with_sample(2000);
    let server = scratch.serve("limits.running = 1");
    let long = [(); 2].map(|()| server.submit(&endless()));
    let short = server.finished(server.submit(&json!({ "type": "replay" })));
    assert_eq!(untimed(short["result"].clone()), untimed(scratch.json(&["replay"])));
    for id in long {
        assert_eq!(progressing(&server, id)["status"], "processing");
    }
    assert_eq!(server.ask("POST /v1/cancellations?status=processing", None).1["jobs"], 2);
    assert_eq!(long.map(|id| server.finished(id)["status"].take()), ["canceled"; 2]);
}

#[test]
fn a_panic_fails_its_job_only() {
    let scratch = Scratch::with_sample(2000);
    let server = scratch.serve_with_engine("panicking", "");
    let neighbour = server.submit(&json!({ "type": "replay", "blocks": "20-", "repeat": 10_000 }));
    let job = server.finished(server.submit(&json!({ "type": "replay" })));
    assert_eq!((&job["status"], &job["error"]["code"]), (&"failed".into(), &"internal".into()));
    assert_eq!(job["error"]["message"], "the job panicked: this engine has no Istanbul");
    assert_eq!(server.ask("POST /v1/transactions/3:0/replay", None).0, 500);

    assert_eq!(
        server.finished(server.submit(&json!({ "type": "replay", "blocks": "5-" })))["verdict"],
        "pass"
    );
    assert_eq!(progressing(&server, neighbour)["status"], "processing");
}

#[test]
fn the_queue_and_bodies_are_bounded() {
    let scratch = Scratch::with_sample(500);
    let server = scratch.serve("[limits]\nrunning = 1\nqueue = 2\nbody = '1 kB'");
    let post =
        |body: &str| server.send("POST /v1/jobs", &[("Content-Type", "application/json")], body);
    let request = endless().to_string();
    assert_eq!(post(&format!("{request:1001}")).status(), 413);
    assert_eq!([post(&format!("{request:1000}")).status(), post(&request).status()], [202; 2]);
    let refused = post(&request);
    assert!(refused.status() == 429 && refused.headers().contains_key("retry-after"));
    wait_for("a waiting job", || {
        (metric(&server, "substate_queue_depth") == Some(1.0)).then_some(())
    });
    server.ask("POST /v1/jobs/2/cancel", None);
    assert_eq!(post(&request).status(), 202);
}

#[test]
fn rows_are_bounded_and_findings_go_last() {
    let scratch = Scratch::with_sample(2000);
    scratch.alter(32, |block| block.transactions[0].output.gas_used = 1);
    let server = scratch.serve("limits.rows = '20 kB'");
    let job = server.finished(server.submit(&json!({ "type": "replay" })));
    let rows = server.text("/v1/jobs/1/rows.jsonl?partial=true");
    let file_bytes = scratch.path("substate-data/jobs/rows/1.jsonl.zst").metadata().unwrap().len();
    let stored = rows.lines().count();
    assert_eq!(
        job["rows"],
        json!({ "stored": stored, "dropped": 2000 - stored, "bytes": rows.len(), "file_bytes": file_bytes })
    );
    assert!(
        file_bytes < 20_000 && rows.lines().last().unwrap().starts_with(r#"{"block":32,"index":0"#)
    );
    assert_eq!(job["result"]["matched"], 1999);
}

#[test]
fn finished_jobs_are_kept_within_number_size_and_age() {
    for (limit, kept) in [("kept_jobs = 2", 2), ("kept_size = '30 kB'", 1), ("kept_for = '1ms'", 0)]
    {
        let scratch = Scratch::with_sample(500);
        let server = scratch.serve(&format!("limits.{limit}"));
        let running = server.submit(&endless());
        for _ in 0..3 {
            server.submit(&json!({ "type": "replay" }));
        }
        wait_for(limit, || {
            let total = |query: &str| server.get(&format!("/v1/jobs?{query}"))["total"].take();
            (total("") == kept + 1 && total("status=succeeded") == kept).then_some(())
        });
        progressing(&server, running);
        let files = std::fs::read_dir(scratch.path("substate-data/jobs/rows")).unwrap();
        assert_eq!(files.count(), kept + 1);
    }
}
