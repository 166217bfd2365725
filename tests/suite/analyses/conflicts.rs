//! Dependencies between the transactions of a block.

use crate::support::Scratch;
use itertools::Itertools;
use serde_json::{Value, json};
use std::{collections::HashMap, fs};
use substate_tests::GethHistory;

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn post_merge_blocks_are_as_parallel_as_an_independent_script_found() {
    let scratch = Scratch::with_mainnet();
    let (report, rows) = scratch.rows(&["conflicts", "--blocks", "15537394-", "--cores", "1"]);
    let figure = |name: &str| report[name].as_f64().unwrap();
    assert!((0.55..0.57).contains(&figure("independent_share")));
    assert!((2.2..2.35).contains(&figure("speed_up")));
    assert!(figure("speed_up_with_fees") < 1.01);
    let speed_ups =
        report["speed_ups"].as_array().unwrap().iter().map(|row| row["speed_up"].as_f64().unwrap());
    assert!([1.0].into_iter().chain(speed_ups).chain([figure("speed_up")]).is_sorted());
    assert!(rows.iter().all(|row| row["speed_up_on_cores"] == 1.0 || row["transactions"] == 0));

    scratch.json(&["conflicts", "--blocks", "19932703", "--graph", "block.dot"]);
    let row = rows.iter().find(|row| row["block"] == 19_932_703).unwrap();
    let edges = row["dependencies"]
        .as_array()
        .unwrap()
        .iter()
        .map(|earlier| earlier.as_array().unwrap().len());
    assert_eq!(
        fs::read_to_string(scratch.path("block.dot")).unwrap().matches("->").count(),
        edges.sum::<usize>()
    );
    scratch.json(&["conflicts", "--blocks", "19932703", "--graph", "block.svg"]);
    roxmltree::Document::parse(&fs::read_to_string(scratch.path("block.svg")).unwrap()).unwrap();
    scratch.refuses(&["conflicts", "--graph", "all.svg"], &["one block"]);
    scratch.refuses(&["conflicts", "--kind", "call"], &["whole blocks"]);
}

/// The accounts and slots in one side of a state trace. An account counts only if it has one of `fields`.
fn keys(state: &Value, fields: &[&str]) -> Vec<String> {
    let mut keys = Vec::new();
    for (address, account) in state.as_object().unwrap() {
        if fields.iter().any(|field| !account[field].is_null()) {
            keys.push(address.clone());
        }
        let slots = account["storage"].as_object().into_iter().flatten();
        keys.extend(slots.map(|(slot, _)| format!("{address} {slot}")));
    }
    keys
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn the_graph_follows_from_geths_state_traces() {
    let scratch = Scratch::with_sample(3000);
    let geth = scratch.geth(GethHistory::Archive);
    let (_, rows) = scratch.rows(&["conflicts", "--blocks", "20-30"]);
    for row in &rows {
        let number = format!("{:#x}", row["block"].as_u64().unwrap());
        let coinbase = geth.call("eth_getBlockByNumber", json!([number, false]))["miner"].take();
        let [reads, changes] = [false, true].map(|is_diff| {
            let options = json!({ "tracer": "prestateTracer", "tracerConfig": { "diffMode": is_diff, "includeEmpty": !is_diff } });
            geth.call("debug_traceBlockByNumber", json!([number, options]))
        });
        let mut writers = HashMap::<String, usize>::new();
        for (index, read) in reads.as_array().unwrap().iter().enumerate() {
            let read =
                keys(&read["result"], &["balance"]).into_iter().filter(|key| *key != coinbase);
            let expected =
                read.filter_map(|key| writers.get(&key).copied()).sorted().dedup().collect_vec();
            assert_eq!(row["dependencies"][index], json!(expected), "{number} {index}");
            // A slot that is cleared shows only on the earlier side.
            let diff = &changes[index]["result"];
            let written =
                [keys(&diff["post"], &["balance", "nonce", "code"]), keys(&diff["pre"], &[])]
                    .concat();
            writers.extend(written.into_iter().map(|key| (key, index)));
        }
    }
    assert!(rows.iter().any(|row| row["critical_path"].as_array().unwrap().len() > 2));
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn amsterdams_access_lists_hash_to_those_in_the_headers() {
    let scratch = Scratch::with_shared_chain("amsterdam/chain");
    let (report, rows) = scratch.rows(&["conflicts", "--blocks", "36-"]);
    let blocks = crate::support::read_chain(&scratch.path("chain.rlp"));
    for row in &rows {
        let header =
            &blocks.iter().find(|block| row["block"] == block.header.number).unwrap().header;
        assert_eq!(row["access_list_hash"], json!(header.block_access_list_hash.unwrap()));
    }
    assert_eq!(report["access_lists"]["matched"], rows.len());

    scratch.alter(37, |block| block.transactions[0].output.writes.clear());
    assert_eq!(scratch.report(&["conflicts"], 1)["access_lists"]["mismatched"], 1);
}
