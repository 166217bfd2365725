//! Other clients and hosted providers: geth, behind a proxy that answers as they do.

use super::{IMPORTED, Served};
use crate::support::{
    Scratch,
    nodes::{assert_as_imported, record_from, set_error},
    shared,
};
use serde_json::{Value, json};
use std::{
    collections::HashSet,
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};
use substate_tests::{LocalNode, Proxy, Reply};

fn is_below(call: &Value, block: u64) -> bool {
    let number = call["params"][0].as_str().and_then(|hex| u64::from_str_radix(&hex[2..], 16).ok());
    number.is_some_and(|number| number < block)
}

fn fail(response: &mut Value, answer: &Value) {
    match answer.as_array() {
        Some(error) => set_error(response, error[0].as_i64().unwrap(), error[1].as_str().unwrap()),
        None => response["result"] = Value::Null,
    }
}

/// Calls of methods that begin with `prefix` get this `[code, message]` or `null`, and are counted.
fn failing(served: &Served, prefix: &'static str, answer: Value) -> (Proxy, Arc<AtomicUsize>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let count = calls.clone();
    let proxy = served.proxy(move |request| {
        request.rewrite(|call, response| {
            if call["method"].as_str().unwrap().starts_with(prefix) {
                count.fetch_add(1, SeqCst);
                fail(response, &answer);
            }
        })
    });
    (proxy, calls)
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn a_node_whose_history_has_expired_gives_its_later_blocks() {
    let served = Served::archive_node();
    let tip = IMPORTED.last().unwrap().env.clone();
    let since =
        |number: usize| format!("--last {}s", tip.timestamp - IMPORTED[number].env.timestamp);
    for (expired, answer) in [
        (&["eth_getBlockByNumber"][..], json!([4444, "pruned history unavailable"])),
        (
            &["eth_getBlockByNumber", "eth_getHeaderByNumber"],
            json!([4444, "pruned history unavailable"]),
        ),
        (&["eth_getBlockByNumber", "eth_getHeaderByNumber"], Value::Null),
    ] {
        let proxy = served.proxy(move |request| {
            request.rewrite(|call, response| {
                if expired.contains(&call["method"].as_str().unwrap()) && is_below(call, 50) {
                    fail(response, &answer);
                }
            })
        });
        let url = proxy.url();
        let client = served.client();
        client.json(&record_from(&url, &since(52)));
        assert_eq!(client.archive().ranges().unwrap().to_string(), format!("52-{}", tip.number));
        assert_as_imported(&client, &IMPORTED);
        client.refuses(&record_from(&url, &since(45)), &["no longer keeps blocks that old"]);
    }
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn a_public_network_is_told_by_its_id_once_its_first_header_is_gone() {
    let served = Served::archive_node();
    let genesis = shared("chains/sepolia/genesis.json");
    let sepolia = substate_recorder::read_genesis(genesis.as_ref()).unwrap().chain;
    let proxy = served.proxy(|request| {
        request.rewrite(|call, response| match call["method"].as_str().unwrap() {
            "eth_chainId" => response["result"] = json!("0xaa36a7"),
            "eth_getBlockByNumber" => set_error(response, 4444, "pruned history unavailable"),
            "eth_getHeaderByNumber" => set_error(response, -32601, "Method not found"),
            _ => {}
        })
    });
    let client = Scratch::new();
    let record = ["record", "--rpc", &proxy.url(), "--blocks", "5"];
    client.refuses(&record, &["block 5: the node no longer keeps", "era files"]);
    client.refuses(
        &[&record[..], &["--chain", "hoodi"]].concat(),
        &[&sepolia.genesis_hash.to_string(), "not on hoodi"],
    );
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn no_passing_error_ends_a_run() {
    let served = Served::archive_node();
    let answers = [
        json!([-32007, "100/second request limit reached"]),
        json!([-32012, "credits limited to 6000/sec"]),
        json!([-32055, "no available upstreams"]),
        json!([1008, "over capacity"]),
        json!([-32000, "rate exceeded"]),
        json!([-32000, "header not found"]),
        json!([-32000, "missing trie node"]),
        json!([-39999, "what no list has"]),
        Value::Null,
    ];
    let seen = Mutex::new(HashSet::new());
    let proxy = served.proxy(move |request| {
        request.rewrite(|call, response| {
            let mut seen = seen.lock().unwrap();
            // Every call fails once.
            if seen.insert(format!("{}{}", call["method"], call["params"])) {
                fail(response, &answers[seen.len() % answers.len()]);
            }
        })
    });
    assert_eq!(
        served.records_faithfully(&proxy.url(), "--blocks 10-25 --means reads")["blocks"],
        16
    );
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn a_method_that_has_worked_is_given_time_to_work_again() {
    let served = Served::archive_node();
    let [asked_for_block, asked_for_tip] = [0, 0].map(AtomicUsize::new);
    let proxy = served.proxy(move |request| {
        let error =
            |code, message| request.rewrite(|_, response| set_error(response, code, message));
        if request.asks_for("eth_blockNumber") && asked_for_tip.fetch_add(1, SeqCst) == 0 {
            return request.rewrite(|_, response| response["result"] = json!("0x2"));
        }
        if request.calls()[0]["params"] != json!(["0x3", true]) {
            return request.forward();
        }
        match asked_for_block.fetch_add(1, SeqCst) {
            0 => Reply::Status(404, "<html></html>".into()),
            1 => error(-32603, "No upstream for method eth_getBlockByNumber: service unavailable"),
            2..5 => error(-32000, "header not found"),
            _ => request.forward(),
        }
    });
    assert_eq!(served.records_faithfully(&proxy.url(), "--blocks 1-4")["blocks"], 4);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn batches_shrink_to_a_providers_allowance() {
    let served = Served::archive_node();
    let proxy = served.proxy(|request| match request.calls().len() {
        ..=4 => request.forward(),
        _ => Reply::Status(429, String::new()),
    });
    served.records_faithfully(&proxy.url(), "--blocks 20-23 --means reads --retries 2");
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn each_client_is_understood_when_it_lacks_the_state() {
    let served = Served::archive_node();
    for answer in [
        Value::Null,
        json!([-32002, "No state available for block 0x12"]),
        json!([-32000, "old data not available due to pruning"]),
    ] {
        let (proxy, _) = failing(&served, "eth_getBalance", answer);
        let url = proxy.url();
        let args = record_from(&url, "--blocks 5 --means reads --retries 1");
        served.client().refuses(&args, &["block 5: the node has pruned the state"]);
    }
    let window = json!([-32602, "distance to target block exceeds maximum proof window"]);
    let (proxy, _) = failing(&served, "eth_getProof", window);
    let url = proxy.url();
    let args = record_from(&url, "--blocks 5 --means reads --verify-state");
    served.client().refuses(&args, &["--rpc.eth-proof-window"]);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn a_means_that_is_switched_off_or_keeps_failing_is_dropped() {
    let served = Served::archive_node();
    // One connection works on one block at a time, and a block has a few transactions to trace.
    for (prefix, answer, means, most_calls) in [
        ("debug_", json!([-32604, "Method not enabled"]), "reads", 12),
        ("debug_", json!([-32600, "The namespace 'debug' is disabled"]), "reads", 12),
        (
            "debug_executionWitness",
            json!([-32000, "it requires commitment history"]),
            "block-trace",
            6,
        ),
        ("debug_executionWitness", json!([-32002, "request timed out"]), "block-trace", 6),
    ] {
        let (proxy, calls) = failing(&served, prefix, answer);
        let report =
            served.records_faithfully(&proxy.url(), "--blocks 20-39 --connections 1 --retries 1");
        assert_eq!(report["means"], json!({ means: 20 }));
        assert!(calls.load(SeqCst) <= most_calls, "{calls:?}");
    }
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn a_deposit_transaction_is_named_as_a_layer_2s() {
    let served = Served::archive_node();
    let proxy = served.proxy(|request| {
        request.rewrite(|_, response| {
            if let Some(kind) = response.pointer_mut("/result/transactions/0/type") {
                *kind = json!("0x7e");
            }
        })
    });
    served.client().refuses(
        &record_from(&proxy.url(), "--blocks 30"),
        &["0x7e", "layer 2s are not supported"],
    );
}

#[test]
#[cfg_attr(not(all(geth, libraries)), ignore = "needs geth, Node.js and openssl")]
fn a_private_authority_is_trusted_through_ssl_cert_file() {
    const GATEWAY: &str = "
        const [key, cert] = ['node.key', 'node.pem'].map(name => fs.readFileSync(name));
        const headers = { 'content-type': 'application/json' };
        const gateway = https.createServer({ key, cert }, (request, response) =>
            request.pipe(http.request(process.argv[1], { method: 'POST', headers }, answer => answer.pipe(response))));
        gateway.listen(0, '127.0.0.1', () => console.log('Listening on 127.0.0.1:' + gateway.address().port));";
    let served = Served::archive_node();
    let client = served.client();
    let folder = client.path("");
    for flags in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=node -keyout node.key -out node.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE",
    ] {
        let mut openssl = Command::new("openssl");
        openssl.args("req -x509 -newkey rsa:2048 -nodes".split(' ')).args(flags.split_whitespace());
        assert!(openssl.current_dir(&folder).output().unwrap().status.success());
    }
    let mut node = Command::new("node");
    node.current_dir(&folder).args(["--eval", GATEWAY, &served.geth.url]);
    let gateway =
        LocalNode::start(&mut node, &folder, |line| line.strip_prefix("Listening on ")).unwrap();

    let url = gateway.url.replace("http:", "https:");
    let args = record_from(&url, "--blocks 1-3");
    client.refuses(&args, &["cannot connect to the node", "certificate"]);
    let output = client.command(&args).env("SSL_CERT_FILE", "ca.pem").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_as_imported(&client, &IMPORTED);
}
