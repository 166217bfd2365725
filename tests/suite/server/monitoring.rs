//! The files under `deploy/`, against a real Prometheus.

use super::metric;
use crate::support::{
    Scratch,
    nodes::{send, tool, wait_for},
};
use alloy_primitives::Address;
use serde_json::{Value, json};
use std::process::Command;
use substate_tests::{HTTP, LocalNode, Service};

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy");
const CHECK: &str = "[checks.nightly]\nevery = '1d'\nreplay = { sample = 400, seed = 7 }\n";

fn prometheus(scratch: &Scratch, server: &Service) -> LocalNode {
    let target = server.0.url.trim_start_matches("http://");
    let config = json!({
        "global": { "scrape_interval": "250ms", "evaluation_interval": "250ms" },
        "rule_files": [format!("{DEPLOY}/prometheus/alerts.yml")],
        "scrape_configs": [{ "job_name": "substate", "static_configs": [{ "targets": [target] }] }],
    });
    scratch.write("prometheus.yml", config.to_string());
    let mut command = Command::new(tool("prometheus"));
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=series",
        "--web.listen-address=127.0.0.1:0",
    ]);
    let address_in: fn(&str) -> Option<&str> =
        |line| Some(line.split_once(r#"msg="Listening on" address="#)?.1);
    LocalNode::start(command.current_dir(scratch.path("")), &scratch.path(""), address_in).unwrap()
}

/// Waits until a query has a series with a number, and returns all its series.
fn series(prometheus: &LocalNode, query: &str) -> Vec<Value> {
    wait_for(query, || {
        let answer = HTTP
            .get(format!("{}/api/v1/query", prometheus.url))
            .query("query", query)
            .call()
            .ok()?;
        let answer: Value = serde_json::from_reader(answer.into_body().into_reader()).ok()?;
        assert_eq!(answer["status"], "success", "{query}: {answer}");
        answer["data"]["result"]
            .as_array()
            .filter(|all| all.iter().any(|one| one["value"][1] != "NaN"))
            .cloned()
    })
}

#[test]
#[cfg_attr(not(all(prometheus, anvil)), ignore = "needs Prometheus and anvil: make tools")]
fn every_query_of_the_dashboard_has_data() {
    let scratch = Scratch::new();
    let anvil = scratch.anvil(&["--hardfork", "prague"]);
    (0..40).for_each(|_| drop(send(&anvil, json!({ "to": Address::repeat_byte(7) }))));
    scratch.json(&["record", "--rpc", &anvil.url, "--fork", "prague", "--blocks", "1-"]);
    let source = format!("[sources.node]\nrpc = '{}'\nfork = 'prague'", anvil.url);
    let server = scratch.serve(&format!("follow = 'node'\nworkers = 1\n{CHECK}{source}"));
    let prometheus = prometheus(&scratch, &server);

    let dashboard =
        std::fs::read_to_string(format!("{DEPLOY}/grafana/dashboards/substate.json")).unwrap();
    let dashboard: Value =
        serde_json::from_str(&dashboard.replace("$__rate_interval", "1m")).unwrap();
    let panels =
        dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    let queries: Vec<_> = panels
        .flat_map(|panel| panel["targets"].as_array().unwrap())
        .map(|target| target["expr"].as_str().unwrap())
        .collect();
    assert!(queries.len() > 20);

    let is_done = std::sync::atomic::AtomicBool::new(false);
    std::thread::scope(|scope| {
        // The archive is tiny, so it takes one job after another to keep one running.
        scope.spawn(|| {
            let start = std::time::Instant::now();
            while !is_done.load(std::sync::atomic::Ordering::Relaxed)
                && start.elapsed().as_secs() < 90
            {
                server.finished(server.submit(&json!({ "type": "replay", "repeat": 300 })));
                server.finished(server.submit(&json!({ "type": "fork" })));
            }
        });
        queries.iter().for_each(|query| drop(series(&prometheus, query)));
        series(&prometheus, r#"rate(substate_transactions_total{type="replay"}[1m]) > 0"#);
        // A rule on a metric that does not exist would pass `promtool`, and never fire.
        let rules = std::fs::read_to_string(format!("{DEPLOY}/prometheus/alerts.yml")).unwrap();
        let names = rules
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| word.starts_with("substate_"));
        names.for_each(|name| drop(series(&prometheus, name)));
        is_done.store(true, std::sync::atomic::Ordering::Relaxed);
    });
    series(&prometheus, r#"absent(ALERTS{alertname="ReplayMismatch"})"#);
}

#[test]
#[cfg_attr(not(prometheus), ignore = "needs Prometheus: make tools")]
fn the_rules_pass_their_tests() {
    for args in [
        &["test", "rules", "alerts.test.yml"][..],
        &["check", "config", "--syntax-only", "prometheus.yml"],
    ] {
        let output = Command::new(tool("promtool"))
            .args(args)
            .current_dir(format!("{DEPLOY}/prometheus"))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
    }
}

#[test]
#[cfg_attr(not(all(compose, systemd)), ignore = "needs Compose and systemd: make tools")]
fn the_compose_files_and_the_unit_are_valid() {
    let scratch = Scratch::new();
    for files in [&["compose.yaml"][..], &["compose.yaml", "compose.cluster.yaml"]] {
        let mut compose = Command::new(tool("compose"));
        compose.env_clear().env("HOME", scratch.path("")).current_dir(DEPLOY);
        compose.envs(["SUBSTATE_TOKEN", "GRAFANA_PASSWORD", "S3_SECRET"].map(|name| (name, "x")));
        compose.args(files.iter().flat_map(|file| ["--file", file]));
        let output = compose.args(["config", "--quiet"]).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }

    // The check wants the unit's program to exist.
    let program = scratch.command(&[]).get_program().to_str().unwrap().to_owned();
    let unit = std::fs::read_to_string(format!("{DEPLOY}/substate.service")).unwrap();
    scratch.write("substate.service", unit.replace("/usr/local/bin/substate", &program));
    let mut verify = Command::new(tool("systemd"));
    verify.args(["verify", "--recursive-errors=no"]).arg(scratch.path("substate.service"));
    let output = verify.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// From a fault to the exit status, the JUnit case, the metric and the alert.
fn is_caught(scratch: &Scratch, engine: &str) -> u64 {
    let mut replay =
        scratch.command(&["replay", "--sample=400", "--seed=7", "--junit=replay.xml", "--json"]);
    let output = replay.env("TEST_ENGINE", engine).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let mismatched =
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["mismatched"].as_u64().unwrap();
    let failures = crate::regression::cases(scratch, "failure");
    assert!(
        failures.len() as u64 == mismatched
            && failures.iter().all(|(_, text)| text.contains("gas_used"))
    );

    let server = scratch.serve_with_engine(engine, CHECK);
    let prometheus = prometheus(scratch, &server);
    let accuracy = series(&prometheus, r#"substate_check_accuracy_ratio{check="nightly"}"#);
    assert_eq!(
        accuracy[0]["value"][1].as_str().unwrap().parse(),
        Ok((400 - mismatched) as f64 / 400.0)
    );
    assert_eq!(metric(&server, "substate_mismatches_total"), Some(mismatched as f64));
    series(
        &prometheus,
        r#"ALERTS{alertname="ReplayMismatch", alertstate="firing", check="nightly"}"#,
    );
    mismatched
}

#[test]
#[cfg_attr(not(prometheus), ignore = "needs Prometheus: make tools")]
fn an_altered_record_raises_the_alert() {
    let scratch = Scratch::with_sample(400);
    scratch.alter(20, |block| block.transactions[0].output.gas_used += 1);
    assert_eq!(is_caught(&scratch, ""), 1);
}

#[test]
#[cfg_attr(not(prometheus), ignore = "needs Prometheus: make tools")]
fn one_wrong_gas_price_raises_the_alert() {
    assert!(is_caught(&Scratch::with_sample(1000), "mispriced") > 100);
}

#[test]
fn a_check_repeats_heeds_its_baseline_and_outlives_the_server() {
    let scratch = Scratch::with_sample(400);
    scratch.alter(20, |block| block.transactions[0].output.gas_used += 1);
    scratch.write("accepted.json", scratch.report(&["replay"], 1).to_string());
    let settings =
        |every: &str| format!("[checks.all]\nevery = '{every}'\nbaseline = 'accepted.json'");
    let server = scratch.serve(&settings("200ms"));
    wait_for("three runs", || {
        (server.get("/v1/jobs?status=succeeded")["total"].as_u64()? >= 3).then_some(())
    });
    assert_eq!(
        (&server.job(1)["check"], &server.job(1)["verdict"]),
        (&"all".into(), &"pass".into())
    );
    drop(server);

    let server = scratch.serve(&settings("1d"));
    let of_check =
        |name: &str| metric(&server, &format!(r#"substate_check_{name}{{check="all"}}"#)).unwrap();
    assert_eq!((of_check("accuracy_ratio"), of_check("mismatches")), (399.0 / 400.0, 0.0));
    assert!(
        of_check("deadline_timestamp_seconds") > of_check("finished_timestamp_seconds") + 172_000.0
    );
}
