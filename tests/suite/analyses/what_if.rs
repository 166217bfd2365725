//! Traces and profiles of what did not happen.

use crate::support::{
    Scratch, json_lines,
    lab::{Lab, Source},
    nodes::record_from,
    tx::{Tx, call},
};
use alloy_primitives::{Address, hex};
use serde_json::json;
use substate_model::Fork;
use substate_tests::GethHistory;

const ECHO: Address = Address::repeat_byte(0xc0);

/// Its contract returns its sender, its value, the first word of its data, and the slot which that names.
fn lab_at(fork: Fork) -> Lab {
    let mut lab = Lab::at(fork);
    lab.code(ECHO, "335f52346020525f35806040525460605260805ff3");
    lab.slot(ECHO, 1, 7).block([Tx { value: 5, ..call(ECHO) }]).record(Source::File);
    lab
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn a_trace_under_amsterdam_is_geths_of_the_same_transaction_on_an_amsterdam_chain() {
    let osaka = lab_at(Fork::Osaka);
    let amsterdam = lab_at(Fork::Amsterdam);
    let geth = amsterdam.scratch.geth(GethHistory::Archive);
    let hash = amsterdam.scratch.records()[1].transactions[0].hash;
    for (tracer, options) in
        [("call", json!({ "tracer": "callTracer" })), ("struct-logs", json!({}))]
    {
        let ours = osaka.scratch.json(&["trace", "1:0", "--to", "amsterdam", "--tracer", tracer]);
        assert_eq!(ours, geth.call("debug_traceTransaction", json!([hash, options])), "{tracer}");
    }
    let [ours, theirs] = [
        osaka.scratch.json(&["profile", "--to", "amsterdam"]),
        amsterdam.scratch.json(&["profile"]),
    ];
    for key in ["opcodes", "other_gas", "contracts"] {
        assert_eq!(ours[key], theirs[key]);
    }
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn another_message_reads_the_archive_and_then_a_node() {
    let lab = lab_at(Fork::Osaka);
    let geth = lab.scratch.geth(GethHistory::Archive);
    let client = lab.scratch.with_same_genesis();
    client.json(&record_from(&geth.url, "--blocks 1"));
    let sender = Address::repeat_byte(0x5e);
    let data = format!("0x{:064x}", 1);
    let trace = ["trace", "1:0", "--sender", &sender.to_string(), "--data", &data, "--gas", "90k"];
    client.refuses(&[&trace[..], &["--value", "0"]].concat(), &["slot 0x1", "--rpc"]);

    let traced = client.json(&[&trace[..], &["--value", "0", "--rpc", &geth.url]].concat());
    let expected = format!("0x{:0>64}{:064x}{:064x}{:064x}", hex::encode(sender), 0, 1, 7);
    assert_eq!(json!([traced["output"], traced["gas"]]), json!([expected, "0x15f90"]));
    client.refuses(&["trace", "1:0", "--value", "2 ether"], &["would not be valid"]);
    client.json(&["trace", "1:0", "--to", "prague", "--gas", "1000M"]);
    client.refuses(
        &["trace", "1:0", "--to", "prague", "--gas", "1000000001"],
        &["would not be valid"],
    );
}

#[test]
fn a_profile_says_what_it_leaves_out() {
    let mut lab = Lab::at(Fork::Osaka);
    let too_much_data = Tx { data: vec![0; 1000].into(), gas: 31_000, ..call(Address::ZERO) };
    lab.code(ECHO, "60015f55")
        .block([Tx { gas: 50_000, ..call(ECHO) }, too_much_data])
        .record(Source::File);
    let own = lab.scratch.json(&["profile", "--to", "amsterdam"]);
    assert_eq!([&own["newly_failing"], &own["not_run"]], [1, 1]);
    let raised = lab.scratch.json(&["profile", "--to", "amsterdam", "--gas-limit", "10x"]);
    assert_eq!(
        [&raised["newly_failing"], &raised["not_run"], &raised["other_gas"]["state"]],
        [0, 0, 97_920]
    );
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn a_diff_starts_at_the_call_that_is_starved_and_standards_have_names() {
    let scratch = Scratch::with_mainnet();
    let cow = ["trace", "24628607:57", "--to", "amsterdam", "--gas", "10x", "--diff"];
    let text = scratch.text(&cow, 0);
    let first = text.lines().find(|line| line.starts_with('>')).unwrap();
    assert!(first.contains(".permit(") && first.contains("(80,000 gas) fails: OutOfGas"), "{text}");

    let server = scratch.serve("");
    let request = json!({ "type": "trace", "tx": "24628607:57", "to": "amsterdam", "gas_limit": "10x", "diff": true });
    let id = server.submit(&request);
    server.finished(id);
    let row = &json_lines(&server.text(&format!("/v1/jobs/{id}/rows.jsonl")))[0];
    assert_eq!(json!({ "result": row["result"], "diff": row["diff"] }), scratch.json(&cow));

    let text = scratch.text(&["trace", "24647140:25", "--to", "amsterdam", "--gas", "10x"], 0);
    assert!(
        text.contains("handleOps(")
            && text.contains(r#"FailedOp(0, "AA26 over verificationGasLimit")"#),
        "{text}"
    );
    let text = scratch.text(&["trace", "24647140:25"], 0);
    for phrase in
        ["LOG UserOperationEvent(", "LOG Transfer(", " balanceOf(0x", "0001 ecrecover (3,000 gas)"]
    {
        assert!(text.contains(phrase), "{text}");
    }
}
