//! Recording only the blocks that matter to a contract, or to a list of transactions.

use super::{IMPORTED, Served};
use crate::support::nodes::{assert_as_imported, record_from, set_error};
use alloy_primitives::{Address, U64};
use itertools::Itertools;
use serde_json::json;
use substate_model::is_ether_transfer;

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn an_address_gets_the_blocks_with_its_logs_whatever_the_node_will_search() {
    let served = Served::archive_node();
    let logs = IMPORTED.iter().flat_map(|block| {
        let logs = block.transactions.iter().flat_map(|tx| &tx.output.logs);
        logs.filter(|log| !is_ether_transfer(log)).map(|log| (log.address, block.env.number))
    });
    let emitters = logs.unique().into_group_map();
    let (address, expected) = emitters
        .iter()
        .filter(|(_, blocks)| blocks.len() < 40)
        .max_by_key(|(address, blocks)| (blocks.len(), **address))
        .unwrap();

    let narrow = served.proxy(|request| {
        request.rewrite(|call, response| {
            let bound = |key: &str| {
                serde_json::from_value::<U64>(call["params"][0][key].clone()).unwrap().to::<u64>()
            };
            if call["method"] == "eth_getLogs" && bound("toBlock") - bound("fromBlock") >= 10 {
                let message = match bound("toBlock") - bound("fromBlock") {
                    ..20 => "query returned more than 10000 results",
                    20..40 => "eth_getLogs is not allowed for more than 10 blocks",
                    _ => "limit exceeded",
                };
                set_error(response, -32005, message);
            }
        })
    });
    for url in [served.geth.url.clone(), narrow.url()] {
        let client = served.client();
        let report = client.json(&record_from(&url, &format!("--blocks 1- --address {address}")));
        assert_eq!(&Vec::from_iter(client.archive().ranges().unwrap().numbers()), expected);
        assert_as_imported(&client, &IMPORTED);
        assert_eq!(report["log_search"]["blocks_searched"], IMPORTED.len() - 1);
        assert_eq!(report["missing_ranges"], json!([]));
    }

    let client = served.client();
    let url = &served.geth.url;
    let text = client.text(&record_from(url, &format!("--blocks 1-60 --address {address}")), 0);
    assert!(text.contains("do not reveal a call that emits none"), "{text}");
    let silent = format!("--blocks 1- --address {}", Address::repeat_byte(9));
    client.refuses(&record_from(url, &silent), &["no log of that address"]);
    client.refuses(&record_from(url, &format!("--address {address}")), &["--blocks RANGE"]);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn a_list_gets_the_blocks_of_its_transactions() {
    let served = Served::archive_node();
    let client = served.client();
    client.write("list.txt", format!("{}\r\n40:0\r\n", IMPORTED[30].transactions[0].hash));
    client.json(&record_from(&served.geth.url, "--tx-list list.txt"));
    assert_eq!(Vec::from_iter(client.archive().ranges().unwrap().numbers()), [30, 40]);
    assert_eq!(client.json(&["replay", "--tx-list", "list.txt"])["matched"], 2);
    for (list, phrase) in [
        ("10:999", "no transaction 10:999"),
        ("index,block_number\n0,40", "does not say what names"),
        ("block_number,index,topic0\n40,3,0xab", "does not say what names"),
    ] {
        client.write("list.txt", list);
        client.refuses(&record_from(&served.geth.url, "--tx-list list.txt"), &[phrase]);
    }
}
