//! A node whose answers are false.

use super::{IMPORTED, Served};
use crate::support::nodes::record_from;
use alloy_primitives::{Address, B256, U256};
use serde_json::{Value, json};
use substate_model::Substate;
use substate_tests::Proxy;

/// Before Amsterdam, whose access lists catch more.
const BLOCK: usize = 18;

impl Served {
    /// Lets `change` see each call of one method, or of a family, and alter its result.
    fn lying(
        &self,
        prefix: &'static str,
        change: impl Fn(&Value, &mut Value) + Send + Sync + 'static,
    ) -> Proxy {
        self.proxy(move |request| {
            request.rewrite(|call, response| {
                if call["method"].as_str().unwrap().starts_with(prefix) {
                    change(call, &mut response["result"]);
                }
            })
        })
    }

    /// Requires that recording fails at [`BLOCK`] with these words, and stores nothing.
    #[track_caller]
    fn catches(&self, liar: &Proxy, flags: &str, phrase: &str) {
        let client = self.client();
        let flags = format!("--blocks {BLOCK} {flags}");
        client.refuses(
            &record_from(&liar.url(), &flags),
            &[&format!("error: block {BLOCK}: "), phrase],
        );
        assert_eq!(client.json(&["info"])["blocks"], 0);
    }
}

fn add_one(number: &mut Value) {
    *number = json!(serde_json::from_value::<U256>(number.take()).unwrap() + U256::ONE);
}

fn sender_balance(substate: &Substate) -> U256 {
    substate.input.get(substate.message.from).unwrap().account.unwrap().balance
}

/// Adds a wei to the account's balance in a block's traces.
fn enrich_in_traces(traces: &mut Value, address: Address) {
    for trace in traces.as_array_mut().unwrap() {
        trace.pointer_mut(&format!("/result/{address:#x}/balance")).map(add_one);
    }
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn a_balance_that_changes_no_receipt_is_caught_by_proof_alone() {
    let served = Served::archive_node();
    let first = &IMPORTED[BLOCK].transactions[0];
    let sender = first.message.from;
    let balance = sender_balance(first);
    let in_reads = served.lying("eth_getBalance", move |call, balance| {
        if call["params"][0] == json!(sender) {
            add_one(balance);
        }
    });
    let in_traces = served.lying("debug_traceBlock", move |_, all| enrich_in_traces(all, sender));

    for (liar, means) in [(&in_reads, "reads"), (&in_traces, "block-trace")] {
        let client = served.client();
        let flags = format!("--blocks {BLOCK} --means {means}");
        let report = client.json(&record_from(&liar.url(), &flags));
        assert_eq!(report["verification"], json!({ "receipts_root": 1 }));
        assert_eq!(sender_balance(&client.records()[0].transactions[0]), balance + U256::ONE);

        let both = format!(
            "the node gave {} for the balance of {sender:#x}, and the parent's state root proves {balance}",
            balance + U256::ONE
        );
        served.catches(liar, &format!("--means {means} --verify-state"), &both);
    }
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn false_state_blocks_and_proofs_store_nothing() {
    let served = Served::archive_node();
    type Change = fn(&Value, &mut Value);
    let cases: [(&str, Change, &str, &str); 7] = [
        ("eth_getStorageAt", |_, slot| *slot = json!(B256::ZERO), "", "gasUsed is given as"),
        ("eth_getCode", |_, code| *code = json!("0x"), "", "has no code"),
        ("eth_getTransactionCount", |_, nonce| add_one(nonce), "", "nonce"),
        ("eth_getBalance", |_, balance| *balance = json!("plenty"), "", "not as specified"),
        ("eth_getBlock", |_, block| add_one(&mut block["timestamp"]), "", "hash is given as"),
        (
            "eth_getBlock",
            |_, block| block["transactions"] = json!([]),
            "",
            "transactionsRoot is given as",
        ),
        (
            "eth_getProof",
            |_, proof| proof["accountProof"] = json!(["0xc0"]),
            "--verify-state",
            "the proofs given lack trie node",
        ),
    ];
    for (method, change, flag, phrase) in cases {
        served.catches(&served.lying(method, change), &format!("--means reads {flag}"), phrase);
    }

    let rootless = served.lying("debug_executionWitness", |_, witness| {
        add_one(&mut witness["headers"][0]["gasUsed"]);
    });
    served.catches(&rootless, "--means witness", "the witness lacks the parent's header");
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn what_an_answer_lacks_is_fetched_another_way() {
    let served = Served::archive_node();
    let sparse = served.lying("debug_traceBlock", |_, traces| {
        for trace in traces.as_array_mut().unwrap() {
            let accounts = trace["result"].as_object_mut().unwrap();
            accounts.retain(|address, _| address.as_bytes()[2] % 2 == 0);
            accounts.values_mut().for_each(|account| account["storage"] = json!({}));
        }
    });
    served.records_faithfully(&sparse.url(), "--blocks 1-30 --means block-trace");

    // As geth 1.14.0 did, it traces whole blocks wrongly and single transactions rightly.
    let broken = served.lying("debug_", |call, result| match call["method"].as_str().unwrap() {
        "debug_executionWitness" => result["state"] = json!([]),
        "debug_traceBlockByHash" => {
            let accounts = result[0]["result"].as_object_mut().unwrap();
            accounts.values_mut().for_each(|account| account["balance"] = json!("0x1"));
        }
        _ => {}
    });
    let report = served.records_faithfully(&broken.url(), "--blocks 30-32");
    assert_eq!(report["means"], json!({ "tx-trace": 3 }));
}
