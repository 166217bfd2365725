//! examples/busiest_slots.rs gets from one file all that a built-in analysis has.

use crate::{
    server::untimed,
    support::{Scratch, json_lines},
};
use serde_json::json;
use std::collections::BTreeMap;

#[test]
fn it_runs_by_command_and_by_http() {
    let scratch = Scratch::with_sample(500).with_own_study();
    let mut changes = BTreeMap::<String, u64>::new();
    let transactions = scratch.records().into_iter().flat_map(|block| block.transactions);
    for write in transactions.flat_map(|tx| tx.output.writes) {
        for slot in &write.storage {
            *changes.entry(format!("{:#x}[{:#x}]", write.address, slot.key)).or_default() += 1;
        }
    }

    let (report, rows) = scratch.rows(&["busiest-slots", "--top", "3"]);
    let slots = report["slots"].as_array().unwrap();
    assert_eq!((slots.len(), rows.len()), (3, 500));
    assert_eq!(slots[0][1], *changes.values().max().unwrap());
    assert!(slots.iter().all(|slot| slot[1] == changes[slot[0].as_str().unwrap()]));
    let text = scratch.text(&["busiest-slots", "--top", "3"], 0);
    assert!(text.contains(slots[2][0].as_str().unwrap()), "{text}");
    assert!(text.contains(&format!("the first 3 of {}", changes.len())), "{text}");
    assert!(scratch.text(&["busiest-slots", "--help"], 0).contains("How many slots to list"));

    let server = scratch.serve("checkpoint_every = '1ms'");
    let id = server.submit(&json!({ "type": "busiest-slots", "top": 3 }));
    assert_eq!(untimed(server.finished(id)["result"].take()), untimed(report));
    assert_eq!(json_lines(&server.text(&format!("/v1/jobs/{id}/rows.jsonl"))), rows);
    let table = server.text(&format!("/v1/jobs/{id}/rows.csv"));
    assert_eq!(table.lines().next(), Some("position,slots_changed"));
    assert!(server.text(&format!("/v1/jobs/{id}/report")).contains("Busiest"));
    assert!(server.text("/openapi.json").contains("How many slots to list"));
    let misspelt = json!({ "type": "busiest-slots", "tops": 3 });
    assert_eq!(server.ask("POST /v1/jobs", Some(&misspelt)).0, 400);
}
