//! Inputs and clients that would use a server up.

use crate::support::{
    Scratch, json_lines,
    lab::{ETHER, Lab, Source},
    nodes::wait_for,
    tx::{SENDER, Tx, call},
};
use alloy_primitives::Address;
use serde_json::{Value, json};
use std::{io::Write, net::TcpStream, thread};
use substate_model::Fork;
use substate_tests::Service;

const CALLER: Address = Address::repeat_byte(0xc0);
const LOOP: Address = Address::repeat_byte(0xc1);

/// Block 1 has a loop of calls with 500 kB of input each. Block 2 has struct logs of 20 MB each.
fn lab() -> Lab {
    let mut lab = Lab::at(Fork::Cancun);
    lab.fund(SENDER.address(), 10 * ETHER);
    lab.code(CALLER, "5b600060006207a120600060336000fa50600056").code(LOOP, "5b600056");
    lab.block([Tx { gas: 2_000_000, ..call(CALLER) }]);
    lab.block([(); 2].map(|()| Tx { gas: 1_100_000, ..call(LOOP) }));
    lab.record(Source::File);
    lab
}

fn connect(server: &Service, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.0.url.trim_start_matches("http://")).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

#[test]
fn a_server_with_a_gigabyte_survives_all_of_it_at_once() {
    let lab = lab();
    let capped = r#"ulimit -d 976562 && ulimit -n 512 && exec "$@" --workers 2"#;
    let mut command = lab.scratch.script(&[], capped, &["serve"]);
    let server = Service::start(&mut command, &lab.scratch.path("")).unwrap();
    let steps = server.submit(&json!({ "type": "trace", "tracer": "struct-logs", "blocks": 2 }));
    assert_eq!(server.finished(steps)["verdict"], "pass");

    let _idle = Vec::from_iter((0..600).map(|_| connect(&server, "")));
    let page = format!("GET /v1/jobs/{steps}/rows HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let _stalled = Vec::from_iter((0..40).map(|_| connect(&server, &page)));
    let calls = server.submit(&json!({ "type": "trace", "blocks": 1 }));
    let nested = format!("[{}[0]]", "[0],".repeat(3_750_000));
    let hash = lab.scratch.records()[1].transactions[0].hash;
    thread::scope(|scope| {
        for path in ["POST /rpc", "POST /v1/jobs"] {
            let server = &server;
            let nested = &nested;
            scope.spawn(move || {
                let answer = server.send(path, &[("Content-Type", "application/json")], nested);
                assert_eq!(answer.status(), 413);
            });
        }
        for tracer in ["callTracer", "flatCallTracer"] {
            let server = &server;
            scope.spawn(move || {
                let params = json!([hash, { "tracer": tracer }]);
                let request =
                    json!({ "id": 1, "method": "debug_traceTransaction", "params": params });
                let (_, answer) = server.ask("POST /rpc", Some(&request));
                assert!(answer["error"].to_string().contains("over 256 MiB"), "{answer:.300}");
            });
        }
    });
    let job = server.finished(calls);
    assert_eq!((&job["verdict"], &job["result"]["untraced"]), (&json!("fail"), &json!(1)));
    assert_eq!(server.get("/health")["status"], "available");
}

#[test]
fn a_trace_does_not_depend_on_what_else_is_selected() {
    let mut lab = Lab::at(Fork::Cancun);
    // Each of its steps has 32 kB of memory, so that each trace comes to 70 MB.
    lab.code(LOOP, "5f617fe0525b600556").block([(); 4].map(|()| Tx { gas: 30_000, ..call(LOOP) }));
    lab.record(Source::File);
    let server = lab.scratch.serve("");
    let config = json!({ "enableMemory": true, "limit": 70_000_000 });
    let job = server.finished(
        server.submit(&json!({ "type": "trace", "tracer": "struct-logs", "config": config })),
    );
    assert!(job["rows"]["bytes"].as_u64() > Some(256 << 20), "{job}");
    assert_eq!((&job["rows"]["stored"], &job["result"]["untraced"]), (&json!(4), &json!(0)));
}

#[test]
fn a_job_that_is_running_at_three_crashes_in_a_row_fails() {
    let scratch = Scratch::with_sample(1000);
    // It never gets as far as a checkpoint.
    let start = || scratch.serve("checkpoint_every = '1day'");
    let mut server = start();
    let id = server.submit(&json!({ "type": "replay", "repeat": 10_000 }));
    for _ in 0..3 {
        wait_for("progress", || {
            (server.job(id)["progress"]["fraction"] != Value::Null).then_some(())
        });
        drop(server);
        server = start();
    }
    assert_eq!(server.job(id)["error"]["code"], "crashed");
}

#[test]
fn rows_that_are_not_all_are_given_only_on_request() {
    let scratch = Scratch::with_sample(1000);
    let server = scratch.serve("limits.rows = '20KB'");
    let job = server.finished(server.submit(&json!({ "type": "replay" })));
    let stored = job["rows"]["stored"].as_u64().unwrap();
    let dropped = &job["rows"]["dropped"];
    assert_eq!((dropped, &job["result"]["dropped_rows"]), (&json!(1000 - stored), dropped));
    assert_eq!(server.ask("GET /v1/jobs/1/rows.csv", None).1["code"], "rows_incomplete");
    assert_eq!(json_lines(&server.text("/v1/jobs/1/rows.jsonl?partial=true")).len() as u64, stored);
    let page = server.get("/v1/jobs/1/rows?limit=1000");
    assert_eq!((&page["dropped"], &page["next"]), (dropped, &Value::Null));
}
