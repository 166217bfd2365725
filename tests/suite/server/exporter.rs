//! `--metrics`: a command that is started from a shell, watched as a server's job is.

use super::metric;
use crate::support::{
    Scratch,
    nodes::{record_from, wait_for},
};
use serde_json::Value;
use std::process::Command;
use substate_tests::{GethHistory, LocalNode, Service};

const TRANSACTIONS: u64 = 200;

/// Starts a command with metrics on a free port.
fn watched(command: &mut Command, scratch: &Scratch) -> Service {
    command.args(["--metrics", "127.0.0.1:0"]);
    let address_in: fn(&str) -> Option<&str> = |line| Some(line.split_once("metrics are at ")?.1);
    let mut process = LocalNode::start(command, &scratch.path(""), address_in).unwrap();
    process.url = process.url.replace("/metrics", "");
    Service(process)
}

fn wait_for_metric(command: &Service, series: &str, is_reached: impl Fn(f64) -> bool) -> f64 {
    wait_for(series, || metric(command, series).filter(|value| is_reached(*value)))
}

#[test]
fn a_replay_shows_its_progress_and_its_time_left() {
    let scratch = Scratch::with_sample(TRANSACTIONS);
    let replay = watched(&mut scratch.command(&["replay", "--repeat", "10000"]), &scratch);
    let total = r#"substate_transactions_total{type="replay"}"#;
    wait_for_metric(&replay, total, |count| count > 2.0 * TRANSACTIONS as f64);
    for gauge in ["progress_ratio", "remaining_seconds"] {
        let series = format!(r#"substate_job_{gauge}{{slot="0",type="replay"}}"#);
        wait_for_metric(&replay, &series, |value| value > 0.0);
    }
    assert_eq!(metric(&replay, "substate_mismatches_total"), Some(0.0));
    assert_eq!(metric(&replay, "substate_recorder_following"), None);

    let taken = replay.0.url.trim_start_matches("http://");
    scratch.refuses(&["replay", "--metrics", taken], &["cannot listen on", taken]);
    scratch.refuses(&["serve", "--metrics", "127.0.0.1:0"], &["it has them at /metrics"]);
}

#[test]
fn a_study_counts_the_transactions_that_its_report_does() {
    let scratch = Scratch::with_sample(1000);
    let server = scratch.serve("");
    let job =
        server.finished(server.submit(&serde_json::json!({ "type": "fork", "to": "amsterdam" })));
    let affected = ["effects_changed", "fixable", "broken", "newly_succeeding"]
        .map(|impact| job["result"]["impact"][impact].as_f64().unwrap());
    assert!(affected.iter().sum::<f64>() > 0.0);
    let series = r#"substate_affected_total{type="fork"}"#;
    assert_eq!(metric(&server, series), Some(affected.iter().sum()));
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn a_follower_warns_of_a_fork_that_only_its_node_has_scheduled() {
    const NEW_YEAR_2030: u64 = 1_893_456_000;
    for announced in [None, Some(NEW_YEAR_2030)] {
        let node = Scratch::with_chain_files(TRANSACTIONS);
        let client = node.with_same_genesis();
        let genesis = std::fs::read(node.path("genesis.json")).unwrap();
        let mut genesis: Value = serde_json::from_slice(&genesis).unwrap();
        genesis["config"]["bogotaTime"] = announced.into();
        node.write("genesis.json", genesis.to_string());
        let geth = node.geth(GethHistory::Archive);

        let mut follow = client.command(&record_from(&geth.url, "--blocks 1- --follow"));
        let follower = watched(&mut follow, &client);
        let total = r#"substate_transactions_total{type="record"}"#;
        wait_for_metric(&follower, total, |count| count == TRANSACTIONS as f64);
        let value = |series: &str| metric(&follower, series).unwrap();
        assert_eq!(
            value("substate_recorder_unknown_fork_timestamp_seconds"),
            announced.unwrap_or(0) as f64
        );
        assert_eq!(value("substate_recorder_following"), 1.0);
        assert!(value(r#"substate_node_calls_total{type="record"}"#) > 60.0);

        let program = std::path::Path::new(follow.get_program()).file_name().unwrap();
        let log = std::fs::read_to_string(client.path("").join(program).with_extension("log"));
        let warnings = log.unwrap().matches("announces a fork at 2030-01-01T00:00:00Z").count();
        assert_eq!(warnings, usize::from(announced.is_some()));
    }
}
