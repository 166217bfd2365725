//! Every method against geth, and against the answers in ../shared/data/chains/hive-rpc.

use super::{ask, assert_same_answers, error, quantity, request, result, rpc_url};
use crate::support::{Scratch, shared};
use alloy_primitives::{Address, B256};
use itertools::Itertools;
use serde_json::{Value, json};
use std::fs;
use substate_model::{BlockRecord, Substate};
use substate_sample::{POOL, TOKEN};
use substate_tests::{GethHistory, post};

/// A chain of every fork up to Osaka, and one that reaches Amsterdam.
const CHAINS: [&str; 2] = ["chains/hive-rpc", "amsterdam/chain"];

/// Records a chain, serves it from us and from geth, and compares the answers to some requests.
#[track_caller]
fn compare(scratch: &Scratch, requests: impl FnOnce(&[BlockRecord]) -> Vec<Value>) -> usize {
    let geth = scratch.geth(GethHistory::Archive);
    let server = scratch.serve("");
    assert_same_answers(&rpc_url(&server), &geth.url, &requests(&scratch.records()))
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn the_answers_of_the_specifications_tests_are_ours() {
    let scratch = Scratch::with_shared_chain("chains/hive-rpc");
    let server = scratch.serve("");
    let mut count = 0;
    for entry in walkdir::WalkDir::new(shared("chains/hive-rpc/rpc")) {
        let path = entry.unwrap().into_path();
        let text = fs::read_to_string(&path).unwrap_or_default();
        let lines = |mark| {
            let marked = text.lines().filter_map(move |line| line.strip_prefix(mark));
            marked.map(|json| serde_json::from_str::<Value>(json).unwrap())
        };
        for (call, expected) in lines(">> ").zip(lines("<< ")) {
            // Those name blocks by what a consensus client has said of them.
            if ["safe", "finalized"].iter().any(|tag| call["params"][0] == *tag) {
                continue;
            }
            let answer = post(&rpc_url(&server), &call).unwrap();
            assert_eq!(answer["result"], expected["result"], "{}", path.display());
            assert_eq!(answer["error"]["code"], expected["error"]["code"], "{}", path.display());
            count += 1;
        }
    }
    assert!(count > 50, "{count}");
}

fn block_requests(blocks: &[BlockRecord]) -> Vec<Value> {
    let mut requests = Vec::new();
    for block in blocks {
        let number = quantity(block.env.number);
        requests.extend([
            request("eth_getBlockByNumber", json!([number, true])),
            request("eth_getBlockByHash", json!([block.hash, false])),
            request("eth_getHeaderByNumber", json!([number])),
            request("eth_getBlockTransactionCountByHash", json!([block.hash])),
            request("eth_getTransactionByBlockNumberAndIndex", json!([number, "0x1"])),
            request("eth_getBlockReceipts", json!([number])),
            request("debug_getRawBlock", json!([number])),
            request("debug_getRawReceipts", json!([block.hash])),
            request("eth_getLogs", json!([{ "blockHash": block.hash }])),
        ]);
        for transaction in &block.transactions {
            for method in
                ["eth_getTransactionByHash", "eth_getTransactionReceipt", "debug_getRawTransaction"]
            {
                requests.push(request(method, json!([transaction.hash])));
            }
        }
    }
    let logs = blocks.iter().flat_map(|block| &block.transactions).flat_map(|tx| &tx.output.logs);
    for log in logs.step_by(17) {
        let topics = log.topics();
        for filter in [
            json!({ "address": log.address }),
            json!({ "address": [Address::ZERO, log.address], "topics": topics }),
            json!({ "topics": [null, topics.get(1)] }),
            json!({ "topics": [[B256::ZERO, topics.first().unwrap_or(&B256::ZERO)], []] }),
        ] {
            let mut filter = filter;
            filter["fromBlock"] = "earliest".into();
            requests.push(request("eth_getLogs", json!([filter])));
        }
    }
    requests.extend([
        request("eth_getBlockByNumber", json!(["0xffff", false])),
        request("eth_getBlockByHash", json!([B256::repeat_byte(1), false])),
        request("eth_getTransactionReceipt", json!([B256::repeat_byte(1)])),
        request("eth_getLogs", json!([{ "fromBlock": "0x5", "toBlock": "0x2" }])),
        request("eth_getLogs", json!([{ "fromBlock": "0x5", "toBlock": "0xffff" }])),
        request("eth_chainId", json!([])),
        request("eth_blockNumber", json!([])),
    ]);
    requests
}

/// Reads of each account and slot that the chain names, and of some that it does not, at several blocks.
pub(super) fn state_requests(blocks: &[BlockRecord], at: impl Iterator<Item = u64>) -> Vec<Value> {
    let reads = || {
        blocks.iter().flat_map(|block| block.transitions()).flat_map(|(input, _)| &input.accounts)
    };
    let addresses =
        reads().map(|read| read.address).chain([Address::repeat_byte(0x77)]).unique().collect_vec();
    let slots = reads().flat_map(|read| read.storage.iter().map(|slot| (read.address, slot.key)));
    let unused = addresses.iter().step_by(5).map(|address| (*address, 77.try_into().unwrap()));
    let slots = slots.chain(unused).unique().collect_vec();
    let mut requests = Vec::new();
    for (turn, number) in at.map(quantity).enumerate() {
        for address in addresses.iter().skip(turn % 3).step_by(3) {
            for method in ["eth_getBalance", "eth_getTransactionCount", "eth_getCode"] {
                requests.push(request(method, json!([address, number])));
            }
        }
        for (address, key) in slots.iter().skip(turn % 3).step_by(3) {
            requests.push(request("eth_getStorageAt", json!([address, key, number])));
        }
    }
    requests
}

fn as_call(Substate { message, .. }: &Substate) -> Value {
    let mut call = json!({ "from": message.from, "to": message.to, "value": message.value, "input": message.data });
    if !message.access_list.is_empty() {
        call["accessList"] = json!(message.access_list);
    }
    call
}

/// Each recorded transaction again, as a call on the state before its block and on that after it.
fn call_requests(blocks: &[BlockRecord]) -> Vec<Value> {
    let mut requests = Vec::new();
    for block in blocks {
        for (index, transaction) in block.transactions.iter().enumerate() {
            let mut call = as_call(transaction);
            call["gas"] = quantity(transaction.message.gas_limit).into();
            if index % 2 == 1 {
                call["gasPrice"] = json!(transaction.message.max_fee_per_gas);
            }
            let number = quantity(block.env.number - index as u64 % 2);
            let mid_block = json!({ "tracer": "callTracer", "txIndex": quantity(index as u64) });
            requests.extend([
                request("eth_call", json!([call, number])),
                request("eth_estimateGas", json!([call, number])),
                request("debug_traceCall", json!([call, number, { "tracer": "prestateTracer" }])),
                request("debug_traceCall", json!([call, quantity(block.env.number), mid_block])),
            ]);
        }
    }
    requests
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn blocks_state_and_calls_equal_geths_under_every_fork() {
    for chain in CHAINS {
        compare(&Scratch::with_shared_chain(chain), |blocks| {
            let some_blocks = (0..blocks.len() as u64).step_by(12).chain([blocks.len() as u64 - 1]);
            [block_requests(blocks), state_requests(blocks, some_blocks), call_requests(blocks)]
                .concat()
        });
    }
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn overrides_and_failures_equal_geths() {
    const PROBE: Address = Address::repeat_byte(0xaa);
    const IDENTITY: Address = Address::with_last_byte(4);
    // Returns NUMBER, TIMESTAMP, COINBASE, PREVRANDAO, GASLIMIT, BASEFEE, BLOBBASEFEE, its balance and two slots.
    let probe = "0x435f524260205241604052446060524560805248\
                 60a0524a60c0524760e0525f5461010052600154610120526101405ff3";
    let word = |value: u8| B256::with_last_byte(value);
    let block = json!({
        "number": "0x99", "time": "0x7fffffff", "feeRecipient": PROBE, "prevRandao": word(9),
        "gasLimit": "0x1000000", "baseFeePerGas": "0x7", "blobBaseFee": "0x3",
    });
    let with_code = |code: &str| json!({ PROBE.to_string(): { "code": code } });
    let reason = "0x6308c379a05f52602060205260026040526168696060526060601cfd";
    let to_probe = json!({ "to": PROBE });
    let rich = json!({ "balance": "0xffffffffffffffffffff" });
    let cases = [
        (to_probe.clone(), with_code(probe), Value::Null),
        (to_probe.clone(), with_code(probe), block.clone()),
        (
            json!({ "from": Address::repeat_byte(0xbb), "to": PROBE, "maxFeePerGas": "0xffffff", "value": "0x5", "gas": "0x30000" }),
            json!({ PROBE.to_string(): { "code": probe, "nonce": "0x1" }, Address::repeat_byte(0xbb).to_string(): rich }),
            block,
        ),
        (
            json!({ "to": POOL }),
            json!({ POOL.to_string(): { "code": probe, "state": { word(1).to_string(): word(5) } } }),
            Value::Null,
        ),
        (
            json!({ "to": TOKEN }),
            json!({ TOKEN.to_string(): { "code": probe, "stateDiff": { word(1).to_string(): word(5) } } }),
            Value::Null,
        ),
        (
            json!({ "to": POOL }),
            json!({ POOL.to_string(): { "state": {}, "stateDiff": {} } }),
            Value::Null,
        ),
        (
            json!({ "to": PROBE, "data": "0x1234" }),
            json!({ IDENTITY.to_string(): { "movePrecompileToAddress": PROBE } }),
            Value::Null,
        ),
        (
            json!({ "to": IDENTITY, "data": "0x1234" }),
            json!({ IDENTITY.to_string(): { "code": probe } }),
            Value::Null,
        ),
        (
            to_probe.clone(),
            json!({ POOL.to_string(): { "movePrecompileToAddress": PROBE } }),
            Value::Null,
        ),
        (to_probe.clone(), Value::Null, json!({ "beaconRoot": word(1) })),
        (to_probe.clone(), with_code(reason), Value::Null),
        (to_probe.clone(), with_code("0x5f5ffd"), Value::Null),
        (to_probe.clone(), with_code("0xfe"), Value::Null),
        (to_probe, with_code("0x01"), Value::Null),
        (json!({ "to": PROBE, "gas": "0x10000" }), with_code("0x5b5f56"), Value::Null),
        (json!({ "to": PROBE, "gas": "0x10", "data": "0x01" }), Value::Null, Value::Null),
        (
            json!({ "from": Address::repeat_byte(0xbb), "to": PROBE, "value": "0x1" }),
            Value::Null,
            Value::Null,
        ),
        (
            json!({ "to": PROBE, "gasPrice": "0x1", "maxFeePerGas": "0x1" }),
            Value::Null,
            Value::Null,
        ),
        (json!({ "to": PROBE, "chainId": "0x7777" }), Value::Null, Value::Null),
        (json!({ "from": POOL, "to": TOKEN, "data": "0x4e71d92d" }), Value::Null, Value::Null),
        (json!({ "data": "0x60016000f3" }), Value::Null, Value::Null),
    ];
    let scratch = Scratch::with_sample(600);
    let errors = compare(&scratch, |_| {
        let requests = cases.iter().flat_map(|(call, state, block)| {
            let options =
                json!({ "tracer": "callTracer", "stateOverrides": state, "blockOverrides": block });
            [
                request("eth_call", json!([call, "0x1", state, block])),
                request("eth_estimateGas", json!([call, "latest", state, block])),
                request("debug_traceCall", json!([call, "latest", options])),
            ]
        });
        // In an estimate, geth runs a precompile in spite of the code that replaces it.
        let is_geths_slip = |it: &Value| {
            it["method"] == "eth_estimateGas" && it["params"][0]["to"] == json!(IDENTITY)
        };
        requests.filter(|it| !is_geths_slip(it)).collect()
    });
    assert!((20..45).contains(&errors), "{errors}");
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn the_state_before_a_transaction_is_what_geths_tracer_shows() {
    let scratch = Scratch::with_sample(600);
    let geth = scratch.geth(GethHistory::Archive);
    let server = scratch.serve("");
    let block = scratch.archive().block(2).unwrap();
    let last = block.transactions.len() - 1;
    for index in [0, last / 2, last] {
        let hash = block.transactions[index].hash;
        let url = format!("{}/{hash}", rpc_url(&server));
        // Other transactions, run at this place, show state that this one does not read.
        for other in block.transactions.iter().step_by(20) {
            let options = json!({ "tracer": "prestateTracer", "txIndex": quantity(index as u64) });
            let mut call = as_call(other);
            call["value"] = "0x0".into();
            let before = geth.call("debug_traceCall", json!([call, "0x2", options]));
            for (address, account) in before.as_object().unwrap() {
                assert_eq!(
                    result(&url, "eth_getBalance", json!([address, "latest"])),
                    account["balance"]
                );
                for (key, value) in account["storage"].as_object().into_iter().flatten() {
                    assert_eq!(
                        result(&url, "eth_getStorageAt", json!([address, key, "0x1"])),
                        *value
                    );
                }
            }
        }
        let by_position = format!("{}/2:{index}", rpc_url(&server));
        let latest = result(&by_position, "eth_getBlockByNumber", json!(["latest", false]));
        assert_eq!((&latest["number"], &latest["transactions"][0]), (&json!("0x2"), &json!(hash)));
        assert_eq!(error(&url, "eth_getBalance", json!([POOL, "0x3"])), "block #3 not found");
    }
    let unknown = ask(&format!("{}/2:9999", rpc_url(&server)), "eth_chainId", json!([]));
    assert!(unknown.to_string().contains("2:9999"), "{unknown}");
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn paritys_traces_have_geths_calls_and_the_miners_rewards() {
    let scratch = Scratch::with_shared_chain("chains/hive-rpc");
    let geth = scratch.geth(GethHistory::Archive);
    let server = scratch.serve("");
    let options =
        json!({ "tracer": "flatCallTracer", "tracerConfig": { "convertParityErrors": true } });
    let mut ommers = 0;
    for block in &scratch.records()[1..] {
        let number = quantity(block.env.number);
        let listed = result(&rpc_url(&server), "trace_block", json!([number]));
        let (rewards, calls): (Vec<_>, Vec<_>) =
            listed.as_array().unwrap().iter().partition(|it| it["type"] == "reward");
        let theirs = geth.call("debug_traceBlockByNumber", json!([number, options]));
        let expected =
            theirs.as_array().unwrap().iter().flat_map(|tx| tx["result"].as_array().unwrap());
        assert_eq!(calls, expected.collect_vec());

        let uncles = geth.call("eth_getBlockByNumber", json!([number, false]))["uncles"]
            .as_array()
            .unwrap()
            .len();
        assert_eq!(rewards.len(), if block.env.difficulty.is_zero() { 0 } else { 1 + uncles });
        ommers += uncles;
    }
    assert!(ommers > 0);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn the_history_of_fees_is_geths() {
    let scratch = Scratch::with_sample(600);
    let geth = scratch.geth(GethHistory::Archive);
    let server = scratch.serve("");
    // Cancun's first block is left out: geth gives it no blob fee.
    let before_cancun = json!(["0x20", "0xb", [0, 20, 77.7, 100]]);
    let before_london = json!([1, "0x6", []]);
    for params in
        [before_london, before_cancun, json!([17, "0x1e", [50]]), json!([3, "latest", []])]
    {
        let ours = result(&rpc_url(&server), "eth_feeHistory", params.clone());
        // geth writes a whole ratio with no fraction.
        assert_eq!(
            ours.to_string().replace(".0,", ",").replace(".0]", "]"),
            geth.call("eth_feeHistory", params).to_string()
        );
    }
}
