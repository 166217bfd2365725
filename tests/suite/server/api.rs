use super::{endless, progressing, untimed};
use crate::support::{Scratch, nodes::tool};
use serde_json::{Value, json};
use std::process::Command;
use substate_sample::TOKEN;
use substate_tests::Service;

/// Every result under a path that ends in a query, by following `next`.
fn all_pages(server: &Service, path: &str) -> Vec<Value> {
    let mut results = Vec::new();
    let mut page = server.get(path);
    loop {
        results.append(page["results"].as_array_mut().unwrap());
        match page["next"].to_string().trim_matches('"') {
            "null" => return results,
            next => page = server.get(&format!("{path}&from={next}")),
        }
    }
}

#[test]
fn a_job_gives_the_report_of_its_command_and_a_row_for_each_transaction() {
    let scratch = Scratch::with_sample(5000);
    scratch.alter(20, |block| block.transactions[1].output.gas_used = 7);
    let server = scratch.serve("");
    let token = format!("{TOKEN:#x}");
    for (request, args, status) in [
        (json!({ "type": "replay" }), vec!["replay"], 1),
        (json!({ "type": "verify" }), vec!["verify"], 0),
        (
            json!({ "type": "replay", "blocks": "1-9", "kind": "call,create", "address": [token], "sample": 9, "seed": 3 }),
            vec![
                "replay",
                "--blocks=1-9",
                "--kind=call,create",
                "--address",
                &token,
                "--sample=9",
                "--seed=3",
            ],
            0,
        ),
        (
            json!({ "type": "replay", "blocks": 5, "tx_list": "tx\r\n5:0\r\n5:1" }),
            vec!["replay", "--tx=5:0,5:1"],
            0,
        ),
    ] {
        let job = server.finished(server.submit(&request));
        assert_eq!(
            (&job["status"], &job["verdict"]),
            (&"succeeded".into(), &job["result"]["verdict"])
        );
        assert_eq!(untimed(job["result"].clone()), untimed(scratch.report(&args, status)));
    }

    let lines = server.text("/v1/jobs/1/rows.jsonl");
    let rows: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let hashes =
        scratch.records().into_iter().flat_map(|block| block.transactions).map(|tx| json!(tx.hash));
    assert!(rows.iter().map(|row| row["hash"].clone()).eq(hashes));
    assert_eq!(all_pages(&server, "/v1/jobs/1/rows?limit=1500"), rows);
    assert_eq!(server.get("/v1/jobs/1/rows?from=4097&limit=1")["results"][0], rows[4097]);

    let text = server.text("/v1/jobs/1/rows.csv");
    let mut table = csv::Reader::from_reader(text.as_bytes());
    assert_eq!(
        table.headers().unwrap(),
        vec!["block", "index", "hash", "gas", "matched", "differences", "skipped", "traces"]
    );
    let cells: Vec<_> = table.records().map(Result::unwrap).collect();
    let failed: Vec<_> = cells.iter().filter(|row| &row[4] == "false").collect();
    assert_eq!((cells.len(), failed.len(), &failed[0][0]), (5000, 1, "20"));
    assert_eq!(serde_json::from_str::<Value>(&failed[0][5]).unwrap()[0]["recorded"], "7");
}

#[test]
fn jobs_are_listed_watched_canceled_and_deleted() {
    let scratch = Scratch::with_sample(2000);
    let server = scratch.serve("");
    for kind in ["replay", "verify", "replay", "verify", "replay"] {
        server.finished(server.submit(&json!({ "type": kind })));
    }
    let failed = server.finished(server.submit(&json!({ "type": "replay", "blocks": "900-" })));
    assert_eq!(
        (&failed["status"], &failed["error"]["code"]),
        (&"failed".into(), &"nothing_selected".into())
    );
    let long = server.submit(&endless());
    progressing(&server, long);

    let ids = |query: &str| -> Vec<_> {
        let jobs = all_pages(&server, &format!("/v1/jobs?limit=2&{query}"));
        assert_eq!(server.get(&format!("/v1/jobs?limit=1&{query}"))["total"], jobs.len());
        jobs.iter().map(|job| job["id"].as_u64().unwrap()).collect()
    };
    assert_eq!(ids(""), [7, 6, 5, 4, 3, 2, 1]);
    assert_eq!(ids("type=replay&status=succeeded,processing"), [7, 5, 3, 1]);
    assert_eq!(ids("id=2,3,99"), [3, 2]);
    let time = server.job(5)["enqueued_at"].take();
    assert_eq!(ids(&format!("enqueued_after={}", time.as_str().unwrap())), [7, 6]);

    assert_eq!(server.ask("DELETE /v1/jobs/7", None).1["code"], "job_unfinished");
    let stream =
        substate_tests::HTTP.get(format!("{}/v1/jobs/7/events", server.0.url)).call().unwrap();
    assert_eq!(stream.headers()["content-type"], "text/event-stream");
    let mut lines =
        std::io::BufRead::lines(std::io::BufReader::new(stream.into_body().into_reader()))
            .map(Result::unwrap);
    let mut events = std::iter::from_fn(|| {
        let [name, data, _] = [lines.next()?, lines.next()?, lines.next()?];
        Some((name, serde_json::from_str::<Value>(data.strip_prefix("data: ")?).unwrap()))
    });
    let (name, paced) =
        events.find(|(_, job)| job["progress"]["transactions_per_second"].is_f64()).unwrap();
    assert!(
        name == "event: progress" && paced["progress"]["seconds_left"].as_f64() > Some(0.0),
        "{paced}"
    );
    assert_eq!(server.ask("POST /v1/jobs/7/cancel", None).1["status"], "canceled");
    let (name, last) = events.last().unwrap();
    assert_eq!((name.as_str(), &last["status"]), ("event: finished", &"canceled".into()));
    assert_eq!(server.ask("POST /v1/jobs/1/cancel", None).1["status"], "succeeded");

    assert_eq!(server.ask("DELETE /v1/jobs", None).0, 400);
    assert_eq!(server.ask("DELETE /v1/jobs?type=verify", None).1["jobs"], 2);
    assert_eq!(server.ask("DELETE /v1/jobs/7", None).0, 200);
    assert_eq!(ids(""), [6, 5, 3, 1]);
    assert!(!scratch.path("substate-data/jobs/rows/7.jsonl").exists());
    drop(server);
    assert_eq!(scratch.serve("").submit(&endless()), 8, "an id is never given out twice");
}

#[test]
fn reads_agree_with_the_commands() {
    let scratch = Scratch::with_sample(1000);
    scratch.alter(9, |block| block.transactions[2].output.gas_used = 7);
    let server = scratch.serve("");
    let block = &scratch.records()[9];
    assert_eq!(server.get("/v1/archive"), scratch.json(&["info"]));
    let hash = block.transactions[0].hash.to_string();
    assert_eq!(server.get(&format!("/v1/transactions/{hash}")), scratch.json(&["show", "9:0"]));
    let view = server.get("/v1/blocks/9");
    assert_eq!(
        (&view["hash"], &view["transactions"][0]["hash"]),
        (&json!(block.hash), &json!(hash))
    );

    assert_eq!(server.ask("POST /v1/transactions/9:0/replay", None).1["matched"], true);
    let altered = server.ask("POST /v1/transactions/9:2/replay", None).1;
    assert_eq!(
        altered["differences"],
        scratch.report(&["replay"], 1)["mismatches"][0]["differences"]
    );

    let reaching = all_pages(&server, &format!("/v1/contracts/{TOKEN}/transactions?limit=77"));
    let all = scratch.records().into_iter().flat_map(|block| block.transactions);
    let expected: Vec<_> =
        all.filter(|tx| tx.input.get(TOKEN).is_some()).map(|tx| json!(tx.hash)).collect();
    assert!(expected.len() > 200 && reaching.iter().map(|tx| &tx["hash"]).eq(&expected));
}

#[test]
fn errors_share_one_shape_and_name_the_field() {
    let scratch = Scratch::with_sample(200);
    let server = scratch.serve("");
    let job = |body: Value| ("POST /v1/jobs", Some(body));
    let replay = |field: &str, value: Value| job(json!({ "type": "replay", field: value }));
    for ((request, body), status, field) in [
        (job(json!({})), 400, Some("type")),
        (job(json!({ "type": "mine" })), 400, Some("type")),
        (job(json!([])), 400, None),
        (job(json!({ "type": "verify", "blocks": "1" })), 400, Some("blocks")),
        (job(json!({ "type": "record" })), 400, Some("source")),
        (job(json!({ "type": "record", "source": "/etc" })), 400, Some("source")),
        (
            job(json!({ "type": "record", "source": "a", "rpc": "http://127.0.0.1:1" })),
            400,
            Some("rpc"),
        ),
        (replay("blocs", json!("1")), 400, Some("blocs")),
        (replay("blocks", json!("9-1")), 400, Some("blocks")),
        (replay("blocks", json!("1-900")), 409, Some("blocks")),
        (replay("tx", json!([])), 400, Some("tx")),
        (replay("kind", json!("call,swap")), 400, Some("kind")),
        (replay("sample", json!(0)), 400, Some("sample")),
        (replay("repeat", json!(-1)), 400, Some("repeat")),
        (replay("baseline", json!("report.json")), 400, Some("baseline")),
        (("GET /v1/jobs?state=failed", None), 400, Some("state")),
        (("GET /v1/jobs?limit=10001", None), 400, Some("limit")),
        (("GET /v1/archive?all=1", None), 400, Some("all")),
        (("GET /v1/jobs/first", None), 400, Some("id")),
        (("GET /v1/jobs/1/rows.csv", None), 404, Some("id")),
        (("GET /v1/blocks/900", None), 404, Some("number")),
        (("GET /v1/transactions/1:900", None), 404, Some("tx")),
        (("GET /v1/contracts/0x12/transactions", None), 400, Some("address")),
        (("GET /v2", None), 404, None),
        (("PUT /v1/jobs", None), 405, None),
    ] {
        let (answered, error) = server.ask(request, body.as_ref());
        assert_eq!(
            (answered, error["field"].as_str()),
            (status, field),
            "{request} {body:?}: {error}"
        );
        assert!(
            ["message", "code", "type", "link"].iter().all(|key| error[key].is_string()),
            "{error}"
        );
    }
    let nested = format!(r#"{{"type":"replay","baseline":{}"#, "[".repeat(100_000));
    assert_eq!(
        server.send("POST /v1/jobs", &[("Content-Type", "application/json")], &nested).status(),
        400
    );
    assert_eq!(server.get("/v1/jobs")["total"], 0);
}

#[test]
#[cfg_attr(not(schemathesis), ignore = "needs schemathesis: make tools")]
fn the_description_passes_schemathesis() {
    let scratch = Scratch::with_sample(100);
    let server = scratch.serve("");
    for kind in ["replay", "verify"] {
        server.finished(server.submit(&json!({ "type": kind })));
    }
    let settings = concat!(env!("CARGO_MANIFEST_DIR"), "/schemathesis.toml");
    let mut schemathesis = Command::new(tool("schemathesis"));
    schemathesis.args([
        "--config-file",
        settings,
        "run",
        &format!("{}/openapi.json", server.0.url),
    ]);
    let output = schemathesis.env("NO_PROXY", "*").current_dir(scratch.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}
