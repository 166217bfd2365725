use super::campaign;
use crate::support::Scratch;
use serde_json::{Value, json};
use substate_tests::{HTTP, Service};

/// `None` for any answer that is an error or is broken off.
fn whole_answer(server: &Service, path: &str) -> Option<String> {
    let answer = HTTP.get(format!("{}{path}", server.0.url)).call().ok()?;
    (answer.status() == 200).then(|| answer.into_body().read_to_string().ok())?
}

#[test]
fn in_any_file() {
    let scratch = Scratch::with_sample(200);
    let start =
        || Service::start(&mut scratch.command(&["serve", "--jobs", "jobs"]), &scratch.path(""));
    // The second start puts the first job into a table file, and leaves the second in the log.
    for _ in 0..2 {
        let server = start().unwrap();
        server.finished(server.submit(&json!({ "type": "replay" })));
    }
    let paths = ["", "/1", "/2", "/1/rows?from=7", "/2/rows.jsonl", "/2/rows.csv"]
        .map(|path| format!("/v1/jobs{path}"));
    super::copy_folder(&scratch.path("jobs"), &scratch.path("untouched"));
    let answers = start().map(|server| paths.each_ref().map(|path| server.text(path))).unwrap();
    super::copy_folder(&scratch.path("untouched"), &scratch.path("jobs"));

    campaign(&scratch, "jobs", 3, |harm| {
        let server = start().unwrap_or_else(|refusal| {
            assert!(refusal.to_string().contains("job store"), "{harm}: {refusal}");
            let repair = scratch.command(&["repair", "--jobs", "jobs", "--json"]).output().unwrap();
            let report: Value = serde_json::from_slice(&repair.stdout).unwrap();
            let server = start().unwrap_or_else(|error| panic!("{harm}: {report}: {error}"));
            assert_eq!(server.get("/v1/jobs")["total"], report["jobs"], "{harm}");
            assert!(report["jobs"] == 2 || report["verdict"] == "fail", "{harm}: {report}");
            server
        });
        let is_repaired = scratch.path("jobs/damaged-1").exists();
        for (path, expected) in paths.iter().zip(&answers).filter(|_| !is_repaired) {
            assert!(
                whole_answer(&server, path).is_none_or(|found| found == *expected),
                "{harm}: {path}"
            );
        }
        let (status, job) = server.ask("POST /v1/jobs", Some(&json!({ "type": "replay" })));
        assert_eq!(status, 202, "{harm}");
        assert_eq!(
            server.finished(job["id"].as_u64().unwrap())["result"]["matched"],
            200,
            "{harm}"
        );
    });
}
