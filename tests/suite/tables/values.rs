//! What the tables hold, against geth's traces and the chain's receipts.

use super::EXPORT;
use crate::support::Scratch;
use alloy_primitives::U256;
use itertools::Itertools;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use substate_model::Substate;
use substate_tests::GethHistory;

/// A frame of geth's `callTracer` and all that are inside it, as rows of `calls`.
fn flatten(frame: &Value, depth: u64, rows: &mut Vec<Value>) {
    let gas = |name: &str| u64::from_str_radix(&frame[name].as_str().unwrap()[2..], 16).unwrap();
    rows.push(json!({
        "depth": depth, "typ": frame["type"], "from_address": frame["from"], "to_address": frame["to"],
        "gas": gas("gas"), "gas_used": gas("gasUsed"), "input": frame["input"], "error": frame["error"],
    }));
    for inner in frame["calls"].as_array().into_iter().flatten() {
        flatten(inner, depth + 1, rows);
    }
}

#[test]
#[cfg_attr(not(all(duckdb, geth)), ignore = "needs DuckDB and geth: make tools")]
fn calls_opcodes_and_chunks_are_those_of_geths_traces() {
    let scratch = Scratch::with_sample(600);
    let geth = scratch.geth(GethHistory::Archive);
    scratch.json(&[&EXPORT[..], &["--blocks", "30"]].concat());
    let traces = |options: Value| {
        let traces = geth.call("debug_traceBlockByNumber", json!(["0x1e", options]));
        traces.as_array().unwrap().iter().map(|tx| tx["result"].clone()).collect_vec()
    };

    let frames = traces(json!({ "tracer": "callTracer" }));
    let mut calls = Vec::new();
    frames.iter().for_each(|frame| flatten(frame, 0, &mut calls));
    let columns = "depth::int depth, typ, from_address, to_address, gas::int gas, gas_used::int gas_used, input, error";
    assert_eq!(
        scratch.query(&format!("select {columns} from {{calls}} order by index, call_index")),
        calls
    );
    assert!(calls.len() > frames.len());

    let logs = traces(json!({ "disableStack": true, "disableStorage": true }));
    let steps = || logs.iter().flat_map(|tx| tx["structLogs"].as_array().unwrap());
    for (opcode, steps) in steps().into_group_map_by(|step| step["op"].as_str().unwrap()) {
        let sum = |column| {
            scratch
                .answer(&format!("select sum({column}) from {{opcodes}} where opcode = '{opcode}'"))
        };
        if ["SLOAD", "SSTORE", "KECCAK256", "JUMPI"].contains(&opcode) {
            assert_eq!(sum("count"), steps.len().to_string());
            assert_eq!(
                sum("gas"),
                steps.iter().map(|step| step["gasCost"].as_u64().unwrap()).sum::<u64>().to_string()
            );
        }
    }
    assert_eq!(scratch.answer("select sum(count) from {opcodes}"), steps().count().to_string());

    let is_plain_call = |frame: &Value| {
        frame["type"] == "CALL" && frame["calls"].is_null() && frame["input"] != "0x"
    };
    let index = frames.iter().position(is_plain_call).unwrap();
    let chunks = BTreeSet::from_iter(
        logs[index]["structLogs"].as_array().unwrap().iter().flat_map(|step| {
            let pc = step["pc"].as_u64().unwrap();
            let data = step["op"]
                .as_str()
                .unwrap()
                .strip_prefix("PUSH")
                .map_or(0, |size| size.parse().unwrap());
            pc / 31..=(pc + data) / 31
        }),
    );
    let listed =
        format!("select list(chunk order by chunk) from {{code_chunks}} where index = {index}");
    assert_eq!(scratch.answer(&listed), format!("{:?}", Vec::from_iter(chunks)));
}

#[test]
#[cfg_attr(not(all(duckdb, shared_data)), ignore = "needs DuckDB and ../shared")]
fn amounts_sum_exactly_and_agree_across_tables() {
    let scratch = Scratch::with_mainnet();
    scratch.json(&[&EXPORT[..], &["--blocks", "17M-"]].concat());
    let blocks =
        scratch.records().into_iter().filter(|block| block.env.number >= 17_000_000).collect_vec();
    let transactions = || blocks.iter().flat_map(|block| &block.transactions);
    let count = |each: fn(&Substate) -> usize| transactions().map(each).sum::<usize>().to_string();

    let value: U256 = transactions().map(|tx| tx.message.value).sum();
    assert!(value > U256::from(u64::MAX));
    assert_eq!(scratch.answer("select sum(value) from {transactions}"), value.to_string());
    assert_eq!(scratch.answer("select sum(value) from {calls} where depth = 0"), value.to_string());
    // Transactions make no ether, and burn the base fee and the blob fee.
    let burnt = "select sum(fee - t.gas_used::hugeint * (gas_price - base_fee_per_gas)) from {transactions} t join {blocks} using (block)";
    let lost =
        "select sum(coalesce(balance_before, 0) - coalesce(balance_after, 0)) from {accounts}";
    assert_eq!(scratch.answer(burnt), scratch.answer(lost));

    assert_eq!(scratch.answer("select count(*) from {blocks}"), blocks.len().to_string());
    assert_eq!(scratch.answer("select count(*) from {logs}"), count(|tx| tx.output.logs.len()));
    assert_eq!(
        scratch.answer("select count(*) from {accounts} where is_written"),
        count(|tx| tx.output.writes.len())
    );
    assert_eq!(
        scratch.answer("select count(*) from {slots} where is_written"),
        count(|tx| tx.output.writes.iter().map(|write| write.storage.len()).sum())
    );
    let storage_alone =
        "select count(*) from {accounts} where is_written and not is_account_changed";
    assert_ne!(scratch.answer(storage_alone), "0");
    assert_eq!(scratch.answer(&format!("{storage_alone} and not is_storage_changed")), "0");
}

#[test]
#[cfg_attr(not(all(duckdb, shared_data)), ignore = "needs DuckDB and ../shared")]
fn the_system_steps_pay_the_withdrawals_of_the_blocks() {
    let scratch = Scratch::with_shared_chain("chains/hive-rpc");
    scratch.json(&EXPORT);
    let blocks = crate::support::read_chain(&scratch.path("chain.rlp"));
    let withdrawals = blocks.iter().flat_map(|block| block.body.withdrawals.iter().flatten());
    let wei: U256 = withdrawals.map(|withdrawal| withdrawal.amount_wei()).sum();
    assert!(!wei.is_zero());
    let paid = "select sum(balance_after - coalesce(balance_before, 0)) from {system_accounts} where kind = 'withdrawals'";
    assert_eq!(scratch.answer(paid), wei.to_string());
}
