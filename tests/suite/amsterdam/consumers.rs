//! What is built on the records: profiles, dead code, names, fuzzing, scenarios and exports.

use super::geths_chain;
use crate::support::{
    Scratch,
    lab::{Lab, Source},
    nodes::tool,
    tx::{Tx, call},
};
use alloy_primitives::{Address, U64};
use serde_json::{Value, json};
use std::process::Command;
use substate_model::Fork;
use substate_sample::{POOL, TOKEN};
use substate_tests::GethHistory;

const CONTRACT: Address = Address::repeat_byte(0xc0);
/// 64 bytes at 1,530 gas (EIP-8037).
const SLOT_STATE_GAS: u64 = 97_920;

/// Requires that each transaction's parts add up to its receipt, and that its state gas is geth's.
fn assert_gas_adds_up(scratch: &Scratch) {
    let geth = scratch.geth(GethHistory::Archive);
    let (dead_code, rows) = scratch.rows(&["deadcode"]);
    for row in &rows {
        let other = |name: &str| row["other_gas"][name].as_u64().unwrap();
        let parts =
            ["intrinsic", "precompiles", "state", "code_deposit", "burnt", "floor"].map(other);
        let sum = row["gas_by_class"]["total"].as_u64().unwrap() + parts.iter().sum::<u64>();
        let options = json!({ "tracer": "callTracer", "tracerConfig": { "onlyTopCall": true } });
        let trace = geth.call("debug_traceTransaction", json!([row["hash"], options]));
        let theirs =
            |key: &str| trace[key].as_str().map_or(0, |hex| hex.parse::<U64>().unwrap().to());
        let ours = [sum - other("refund"), other("state")];
        assert_eq!(ours, [theirs("gasUsed"), theirs("stateGasUsed")], "{row}");
    }
    let profile = scratch.json(&["profile"]);
    assert!(profile["other_gas"]["state"].as_u64() > Some(0));
    assert_eq!(profile["other_gas"], dead_code["other_gas"]);
    assert_eq!(profile["instructions"]["gas"], dead_code["gas_by_class"]["total"]);
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn gas_adds_up_on_geths_chain() {
    assert_gas_adds_up(&geths_chain());
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn gas_adds_up_on_random_programs() {
    let lab = Lab::with_random_programs(Fork::Amsterdam, 77);
    lab.record(Source::File);
    assert_gas_adds_up(&lab.scratch);
}

#[test]
fn state_gas_is_apart_whether_or_not_a_reservoir_pays_it() {
    let undone = Address::with_last_byte(0xca);
    let mut lab = Lab::at(Fork::Amsterdam);
    // It sets the slot that its call data's size names, and calls code that sets one and reverts.
    lab.code(CONTRACT, "600136555f5f5f5f5f60ca5af1").code(undone, "60015f555f5ffd");
    let with_reservoir = Tx { gas: 20_000_000, data: [1].into(), ..call(CONTRACT) };
    lab.block([call(CONTRACT), with_reservoir]).record(Source::File);
    let (report, rows) = lab.scratch.rows(&["profile"]);
    assert_eq!(rows[0]["instruction_gas"], rows[1]["instruction_gas"]);
    assert_eq!([&rows[0]["state_gas"], &rows[1]["state_gas"]], [SLOT_STATE_GAS; 2]);
    let by_contract = Value::from_iter(
        (report["contracts"].as_array().unwrap().iter())
            .map(|row| (row["contract"].as_str().unwrap(), row["state_gas"].clone())),
    );
    assert_eq!(
        by_contract,
        json!({ format!("{CONTRACT:#x}"): 2 * SLOT_STATE_GAS, format!("{undone:#x}"): 0 })
    );
    assert!(lab.scratch.text(&["trace", "1:0"], 0).contains("gas, and 97,920 for state)"));
}

#[test]
fn a_payments_log_is_named_and_never_passes_for_a_tokens() {
    let scratch = Scratch::new();
    let input = |name, kind, indexed| json!({ "name": name, "type": kind, "indexed": indexed });
    let inputs = [
        input("from", "address", true),
        input("to", "address", true),
        input("value", "uint256", false),
    ];
    let event =
        json!({ "type": "event", "name": "Transfer", "anonymous": false, "inputs": inputs });
    let scenario = |events: Value, status| {
        let scenario = json!({
            "block": { "fork": "amsterdam", "slot_number": 77 },
            "accounts": { "alice": { "balance": "1 ether" } },
            "contracts": { "token": { "code": "0x4b5f5260205ff3", "artifact": { "abi": [event] } } },
            "steps": [{ "call": "token", "data": "0x", "from": "alice", "value": 5, "expect": { "events": events, "returns": format!("0x{:064x}", 77) } }],
        });
        scratch.write("test.yaml", scenario.to_string());
        scratch.text(&["scenario", "test.yaml"], status)
    };
    scenario(json!(["ether.Transfer(alice, token, 5)"]), 0);
    scenario(json!(["ether.Transfer(alice, token, 6)"]), 1);
    scenario(json!([]), 0);
    assert!(
        scenario(json!(["Transfer(alice, token, 5)"]), 1)
            .contains("ether.Transfer(alice, token, 5)")
    );
}

#[test]
fn a_finding_in_amsterdam_reproduces_with_its_slot_number() {
    let scratch = Scratch::with_sample(3000);
    let [pool, token] = [POOL, TOKEN].map(|address| address.to_string());
    let report = scratch.report(&["fuzz", &pool, "--with", &token, "--executions", "60000"], 1);
    let env = &report["findings"][0]["reproducer"]["env"];
    assert_eq!((&env["fork"], env["slot_number"].is_u64()), (&json!("amsterdam"), true));
    for file in std::fs::read_dir(scratch.path("substate-findings")).unwrap() {
        let path = file.unwrap().path().to_str().unwrap().to_owned();
        if path.ends_with(".json") {
            scratch.run(&["fuzz", "--reproduce", &path], 1);
        } else if path.ends_with(".yaml") {
            assert!(std::fs::read_to_string(&path).unwrap().contains("slot_number"));
            scratch.run(&["scenario", &path], 1);
        }
    }
}

#[test]
#[cfg_attr(not(evm), ignore = "needs geth: make tools")]
fn geth_passes_the_state_tests_and_older_formats_refuse_what_needs_the_slot() {
    let mut lab = Lab::with_random_programs(Fork::Amsterdam, 5);
    lab.code(CONTRACT, "4b5f55").block([call(CONTRACT)]).record(Source::File);
    let scratch = &lab.scratch;
    let report = scratch.report(&["export", "--format", "protobuf", "files", "--blocks", "41"], 1);
    assert!(report["refusals"].to_string().contains("slot number"));

    // A state test's chain is mainnet, so the records are moved there.
    for block in scratch.records() {
        scratch.alter(block.env.number, |block| {
            block.env.chain_id = 1;
            block
                .transactions
                .iter_mut()
                .flat_map(|tx| &mut tx.message.chain_id)
                .for_each(|id| *id = 1);
        });
    }
    scratch.command(&["export", "--format", "statetest", "tests"]).output().unwrap();
    assert!(scratch.path("tests/41_0.json").exists());
    let output =
        Command::new(tool("evm")).arg("statetest").arg(scratch.path("tests")).output().unwrap();
    let results: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert!(results.len() > 390);
    assert_eq!(
        Vec::from_iter(results.iter().filter(|result| result["pass"] != true)),
        [&Value::Null; 0]
    );
}

#[test]
fn a_payment_that_depends_on_the_slot_is_a_finding() {
    let mut lab = Lab::at(Fork::Amsterdam);
    // It pays its caller in odd slots.
    lab.code(CONTRACT, "4b600116600857005b5f5f5f5f6001335af100").fund(CONTRACT, 1000);
    lab.block([call(CONTRACT)]).record(Source::File);
    let fuzz =
        ["fuzz", &CONTRACT.to_string(), "--oracle", "block_dependency", "--executions", "20000"];
    assert_eq!(lab.scratch.report(&fuzz, 1)["findings"][0]["oracle"], "block_dependency");
}

#[test]
fn a_scenario_never_guesses_the_slot_of_an_imported_block() {
    let scratch = Scratch::with_sample(100);
    scratch.alter(30, |block| block.env.slot_number = None);
    let steps = "accounts: {alice: {balance: 1}}\nsteps: [{call: alice, data: 0x}]\n";
    scratch.write("test.yaml", format!("from: '30:0'\n{steps}"));
    scratch.refuses(&["scenario", "test.yaml"], &["imported from a format that has none"]);
    scratch.write("test.yaml", format!("from: '30:0'\nblock: {{slot_number: 7}}\n{steps}"));
    scratch.text(&["scenario", "test.yaml"], 0);
}
