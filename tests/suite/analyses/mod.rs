//! Hard-fork assessment, dead code, profiles and traces.

mod conflicts;
mod deadcode;
mod fork;
mod fork_geth;
mod impact;
mod impact_geth;
mod own;
mod profile;
mod rules;
mod soundness;
mod trace;
mod trace_geth;
mod what_if;

use crate::{
    server::untimed,
    support::{Scratch, json_lines},
};
use serde_json::json;

#[test]
fn commands_and_jobs_give_the_same_reports_and_rows_on_any_number_of_workers() {
    let scratch = Scratch::with_sample(3000);
    let schedule = "[opcodes]\nSLOAD = 5000\n";
    scratch.write("schedule.toml", schedule);
    let server = scratch.serve("workers = 3");
    for (args, request) in [
        (&["fork", "--to", "berlin"][..], json!({ "type": "fork", "to": "berlin" })),
        (&["fork", "--schedule", "schedule.toml"], json!({ "type": "fork", "schedule": schedule })),
        (
            &["fork", "--schedule", "schedule.toml"],
            json!({ "type": "fork", "schedule": { "opcodes": { "sload": 5000 } } }),
        ),
        (&["conflicts", "--cores", "3"], json!({ "type": "conflicts", "cores": 3 })),
        (&["deadcode"], json!({ "type": "deadcode" })),
        (&["profile", "--blocks", "5-"], json!({ "type": "profile", "blocks": "5-" })),
    ] {
        let (report, rows) = scratch.rows(&[args, &["--workers", "1"]].concat());
        let id = server.submit(&request);
        assert_eq!(untimed(server.finished(id)["result"].take()), untimed(report), "{request}");
        assert_eq!(json_lines(&server.text(&format!("/v1/jobs/{id}/rows.jsonl"))), rows);

        scratch.text(&[args, &["--rows", "out/rows.CSV"]].concat(), 0);
        let table = std::fs::read_to_string(scratch.path("out/rows.CSV")).unwrap();
        assert_eq!(server.text(&format!("/v1/jobs/{id}/rows.csv")), table);
        assert_eq!(
            csv::Reader::from_reader(table.as_bytes()).records().map(Result::unwrap).count(),
            rows.len()
        );
    }
}
