//! What the page's figures and trees rest on: filters of rows, partial reports and inspections.

use super::progressing;
use crate::support::Scratch;
use alloy_primitives::{Address, I256, U256};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use substate_tests::Service;

/// All rows that pass a filter, a few at a time.
fn rows_where(server: &Service, id: u64, filter: &str, columns: &str) -> Vec<Value> {
    let filter = String::from_iter(filter.bytes().map(|byte| format!("%{byte:02x}")));
    let mut rows = Vec::new();
    let mut next = json!(0);
    while !next.is_null() {
        let query = format!("where={filter}&columns={columns}&limit=1500&from={next}");
        let mut page = server.get(&format!("/v1/jobs/{id}/rows?{query}"));
        rows.append(page["results"].as_array_mut().unwrap());
        next = page["next"].take();
    }
    rows
}

/// Each number in a report that leads to rows, by its filter.
fn linked_figures(section: &Value, found: &mut BTreeMap<String, Value>) {
    if section["kind"] == "rows" && section["value"]["cell"]["kind"] == "count" {
        let filter = section["value"]["filter"].as_str().unwrap();
        found.insert(filter.to_owned(), section["value"]["cell"]["value"].clone());
    }
    let parts = section.as_array().into_iter().flatten();
    let fields = section.as_object().into_iter().flat_map(|fields| fields.values());
    parts.chain(fields).for_each(|part| linked_figures(part, found));
}

fn figures_of(server: &Service, request: &Value) -> (u64, BTreeMap<String, Value>) {
    let id = server.submit(request);
    assert_eq!(server.finished(id)["status"], "succeeded");
    let mut figures = BTreeMap::new();
    linked_figures(&server.get(&format!("/v1/jobs/{id}/report")), &mut figures);
    (id, figures)
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn each_count_of_an_assessment_has_as_many_rows_and_each_broken_one_shows_why() {
    let scratch = Scratch::with_mainnet();
    let server = scratch.serve("");
    let request = json!({ "type": "fork", "to": "amsterdam", "blocks": "0-2463000, 17M-18M, 24M-", "allow_gaps": true, "carry": true });
    let (id, figures) = figures_of(&server, &request);
    assert!(figures.len() > 100);
    for (filter, count) in &figures {
        assert_eq!(rows_where(&server, id, filter, "block").len(), *count, "{filter}");
    }

    let broken = rows_where(&server, id, "impact = broken", "hash");
    assert!(broken.len() > 10);
    for row in broken {
        let hash = row["hash"].as_str().unwrap();
        let mut what_if = server.get(&format!("/v1/jobs/{id}/row?tx={hash}"))["what_if"].take();
        what_if["diff"] = true.into();
        let (status, traced) =
            server.ask(&format!("POST /v1/transactions/{hash}/trace"), Some(&what_if));
        let is_invalid =
            traced["error"].as_str().is_some_and(|error| error.contains("not be valid"));
        assert!(
            status == 200 && (is_invalid || traced["diff"]["first_difference"].is_u64()),
            "{hash}: {traced}"
        );
    }
}

#[test]
fn the_figures_of_other_reports_have_rows_and_a_block_is_found_among_many() {
    let scratch = Scratch::with_sample(10_000);
    let server = scratch.serve("");
    for kind in ["profile", "deadcode", "conflicts"] {
        let (id, figures) = figures_of(&server, &json!({ "type": kind, "blocks": "20-21" }));
        assert!(figures.len() > 5, "{kind}");
        for filter in figures.keys() {
            assert!(!rows_where(&server, id, filter, "block").is_empty(), "{kind}: {filter}");
        }
    }
    let (id, _) = figures_of(&server, &json!({ "type": "replay" }));
    for block in scratch.records() {
        let rows = rows_where(&server, id, &format!("block = {}", block.env.number), "hash");
        let hashes = block.transactions.iter().map(|tx| json!({ "hash": tx.hash }));
        assert_eq!(rows, Vec::from_iter(hashes));
    }
    let (status, problem) = server.ask(&format!("GET /v1/jobs/{id}/rows?where=gas=lots"), None);
    assert_eq!(json!([status, problem["field"]]), json!([400, "where"]));
}

#[test]
fn a_canceled_job_keeps_what_it_had_found_and_has_no_verdict() {
    let scratch = Scratch::with_sample(20_000);
    let server = scratch.serve("workers = 1");
    let id =
        server.submit(&json!({ "type": "fork", "to": "amsterdam", "table": true, "carry": true }));
    progressing(&server, id);
    server.ask(&format!("POST /v1/jobs/{id}/cancel"), None);
    let job = server.finished(id);
    let partial = &job["partial_result"];
    assert_eq!(
        json!([job["status"], job["result"], partial["verdict"]]),
        json!(["canceled", null, null])
    );
    assert!((1..20_000).contains(&partial["transactions"].as_u64().unwrap()));
    assert_eq!(partial["transactions"], job["rows"]["stored"]);
    assert_eq!(
        partial["impact"]["fixable"],
        rows_where(&server, id, "impact = fixable", "block").len()
    );
}

/// Receipts and state roots vouch for the logs and the balances that these must agree with.
#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn an_inspection_accounts_for_every_wei_and_every_log() {
    let scratch = Scratch::with_mainnet();
    let server = scratch.serve("");
    let mut opcodes = BTreeSet::new();
    for number in [2_462_997, 17_106_222, 19_932_703] {
        let block = scratch.archive().block(number).unwrap();
        for (index, tx) in block.transactions.iter().enumerate() {
            let path = format!("POST /v1/transactions/{number}:{index}/inspection");
            let (_, seen) = server.ask(&path, Some(&json!({})));
            let list = |key: &str| seen[key].as_array().unwrap().iter();
            let wei = |value: &Value| {
                I256::from_raw(serde_json::from_value::<U256>(value.clone()).unwrap())
            };
            let mut changes = BTreeMap::from([(tx.message.from, -wei(&seen["fee"]))]);
            for movement in list("movements").filter(|it| it["asset"]["kind"] == "ether") {
                let party =
                    |key: &str| serde_json::from_value::<Address>(movement[key].clone()).unwrap();
                *changes.entry(party("from")).or_default() -= wei(&movement["amount"]);
                *changes.entry(party("to")).or_default() += wei(&movement["amount"]);
            }
            for write in tx.output.writes.iter().filter(|it| it.address != block.env.coinbase) {
                let before =
                    tx.input.get(write.address).and_then(|read| read.account).unwrap_or_default();
                let change = write.account.unwrap_or_default().balance.wrapping_sub(before.balance);
                let told = changes.get(&write.address).copied().unwrap_or_default();
                assert_eq!(told, I256::from_raw(change), "{number}:{index}, {}", write.address);
            }

            // An event stands in the innermost call under way, which runs as the log's account.
            let calls = Vec::from_iter(list("calls"));
            assert_eq!(list("events").len(), tx.output.logs.len());
            for (event, log) in
                list("events").zip(&tx.output.logs).filter(|_| seen["unlisted_calls"] == 0)
            {
                let mut depth = event["depth"].as_u64().unwrap();
                let earlier =
                    calls[..event["calls_before"].as_u64().unwrap() as usize].iter().rev();
                let mut callers = earlier.filter(|call| {
                    let is_caller = call["depth"].as_u64() < Some(depth);
                    depth -= u64::from(is_caller);
                    is_caller
                });
                let owner = callers.find(|call| call["is_delegated"] == false).unwrap();
                assert_eq!(owner["to"], json!(log.address), "{number}:{index}");
            }
            opcodes.extend(calls.iter().map(|call| call["opcode"].to_string()));
        }
    }
    assert!(opcodes.len() >= 4, "{opcodes:?}");
}
