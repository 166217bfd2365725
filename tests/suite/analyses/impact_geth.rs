//! geth's EVM on every post-Merge transaction that Amsterdam makes fixable or broken.

use crate::support::Scratch;
use alloy_primitives::{B256, Log, U256};
use serde_json::{Map, Value, json};
use substate_archive::Archive;
use substate_model::{BlockRecord, Substate};

const EXECUTION_CAP: u64 = 1 << 24;
/// The emitter of the logs of payments (EIP-7708), which no recorded transaction has.
const SYSTEM: &str = "0xfffffffffffffffffffffffffffffffffffffffe";

/// The transaction under Amsterdam, with a sender who can pay for this limit.
fn case(archive: &Archive, block: &BlockRecord, tx: &Substate, gas_limit: u64) -> Value {
    let mut tx = tx.clone();
    let extra = U256::from(gas_limit.saturating_sub(tx.message.gas_limit))
        * U256::from(tx.message.max_fee_per_gas);
    let sender = tx.input.accounts.iter_mut().find(|read| read.address == tx.message.from);
    sender.unwrap().account.get_or_insert_default().balance += extra;
    tx.message.gas_limit = gas_limit;
    let code = tx
        .contracts()
        .filter_map(|(_, hash)| Some((hash.to_string(), json!(archive.code(hash).ok()?))));
    json!({ "fork": "amsterdam", "effects": true, "code": Map::from_iter(code), "env": block.env, "message": tx.message, "input": tx.input })
}

/// Whether geth's answer has the record's logs and writes. Fees change two balances, which are left out.
fn is_as_recorded(answer: &Value, block: &BlockRecord, tx: &Substate) -> bool {
    if answer["succeeded"] != true {
        return false;
    }
    let payers = [tx.message.from, block.env.coinbase].map(|address| format!("{address:#x}"));
    let mut expected = Map::new();
    for write in &tx.output.writes {
        let Some(account) = write.account else { continue };
        let before = tx.input.get(write.address).and_then(|read| read.account).unwrap_or_default();
        if account.balance != before.balance {
            expected.insert(format!("{:#x}", write.address), json!(B256::from(account.balance)));
        }
        for slot in &write.storage {
            expected.insert(
                format!("{:#x} {}", write.address, B256::from(slot.key)),
                json!(B256::from(slot.value)),
            );
        }
    }
    let mut found = answer["writes"].as_object().unwrap().clone();
    for writes in [&mut expected, &mut found] {
        writes.retain(|name, _| !payers.contains(name));
    }
    let plain = |log: &Log| json!({ "address": log.address, "topics": log.topics(), "data": log.data.data });
    let logs = answer["logs"].as_array().unwrap().iter().filter(|log| log["address"] != SYSTEM);
    found == expected && logs.cloned().eq(tx.output.logs.iter().map(plain))
}

#[test]
#[cfg_attr(not(all(peer, shared_data)), ignore = "needs ../shared and geth: make tools")]
fn the_least_limit_is_the_least_and_the_highest_does_not_help() {
    let scratch = Scratch::with_mainnet();
    let archive = scratch.archive();
    let (report, rows) = scratch.rows(&["fork", "--to", "amsterdam", "--blocks", "15537394-"]);
    let blocks = scratch.records();
    let number = |row: &Value, key: &str| row[key].as_u64().unwrap();

    let mut claims = Vec::new();
    for row in &rows {
        let block = blocks.iter().find(|block| block.env.number == row["block"]).unwrap();
        let tx = &block.transactions[number(row, "index") as usize];
        if row["impact"] == "fixable" {
            let least = number(row, "least_gas_limit");
            claims.extend([(row, block, tx, least, true), (row, block, tx, least - 1, false)]);
        } else if row["impact"] == "broken" {
            let mut highest = (10 * tx.message.gas_limit).min(block.env.gas_limit);
            if row["fails_silently"] == true {
                highest = highest.min(EXECUTION_CAP);
            }
            claims.push((row, block, tx, highest, false));
        }
    }
    let cases = claims
        .iter()
        .map(|&(_, block, tx, limit, _)| format!("{}\n", case(&archive, block, tx, limit)));
    scratch.write("cases.jsonl", String::from_iter(cases));
    let answers = scratch.peer(&["run"]);
    assert_eq!(
        answers.len() as u64,
        2 * number(&report["impact"], "fixable") + number(&report["impact"], "broken")
    );
    assert!(answers.len() > 1900);

    for (&(row, block, tx, limit, is_cured), answer) in claims.iter().zip(&answers) {
        assert_eq!(is_as_recorded(answer, block, tx), is_cured, "at {limit}: {row}\n{answer}");
        if is_cured {
            assert_eq!(answer["gas"], row["gas_at_least_limit"], "{row}");
        }
    }
}
