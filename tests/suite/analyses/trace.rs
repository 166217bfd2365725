//! Traces against geth's: its test cases, its recorded answers, and a running one.

use crate::support::{
    Scratch, json_lines,
    lab::{Lab, Source},
    nodes::tool,
    shared,
};
use alloy_consensus::transaction::SignerRecoverable;
use alloy_eips::Decodable2718;
use alloy_evm::FromRecoveredTx;

use alloy_primitives::{B256, Bytes, U128, U256};
use serde_json::{Value, json};
use std::{fs, path::PathBuf, process::Command};
use substate_archive::Writer;
use substate_evm::{
    Capture, DatabaseState, Execution, Executor, message_of,
    revm::{
        context::TxEnv,
        database::InMemoryDB,
        state::{AccountInfo, Bytecode},
    },
};
use substate_model::{BlockEnv, BlockRecord, Fork, Substate};
use substate_recorder::{GenesisFile, Transaction, read_genesis, record_own_block};
use substate_tests::{GethHistory, post};

fn cases(folder: &str) -> Vec<(PathBuf, Value)> {
    let paths = walkdir::WalkDir::new(shared(folder))
        .sort_by_file_name()
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths
        .map(|path| (path.clone(), serde_json::from_slice(&fs::read(path).unwrap()).unwrap()))
        .collect()
}

/// Where two traces first differ.
fn difference(ours: &Value, theirs: &Value) -> Option<String> {
    let within = |key: &dyn std::fmt::Display, ours, theirs| {
        difference(ours, theirs).map(|rest| format!("/{key}{rest}"))
    };
    match (ours, theirs) {
        _ if ours == theirs => None,
        (Value::Object(a), Value::Object(b)) => {
            // One case is from before geth numbered its logs.
            let is_compared = |key: &&String| *key != "index" || b.contains_key("index");
            a.keys()
                .chain(b.keys())
                .filter(is_compared)
                .find_map(|key| within(key, &ours[key], &theirs[key]))
        }
        (Value::Array(a), Value::Array(b)) => {
            (0..a.len().max(b.len())).find_map(|index| within(&index, &ours[index], &theirs[index]))
        }
        _ => Some(format!(": {:.300} is not {:.300}", ours.to_string(), theirs.to_string())),
    }
}

/// Takes out of geth's prestate the two kinds of account that the manual says ours lacks.
fn forget_unread_accounts(theirs: &mut Value, substate: &Substate) {
    let is_read = |key: &str| key.parse().map_or(true, |key| substate.input.get(key).is_some());
    theirs.as_object_mut().unwrap().retain(|key, _| is_read(key));
    if let Some(Value::Object(changed)) = theirs.get_mut("post") {
        changed.retain(|_, account| *account != json!({ "codeHash": B256::ZERO }));
    }
}

/// Records the one transaction of a case of geth's.
fn record(case: &Value) -> (Scratch, String) {
    let number = |value: &Value| value.as_str().map(|text| text.parse::<U256>().unwrap());
    let mut genesis =
        json!({ "config": case["genesis"]["config"], "alloc": case["genesis"]["alloc"] });
    for account in genesis["alloc"].as_object_mut().unwrap().values_mut() {
        account.as_object_mut().unwrap().remove("codeHash");
    }
    // Neither bears on a transaction, and with them some cases have no chain that could exist.
    let config = genesis["config"].as_object_mut().unwrap();
    config.remove("clique");
    if config.get("byzantiumBlock") == Some(&json!(0)) {
        config.extend(["eip150Block", "eip158Block"].map(|early| (early.to_owned(), json!(0))));
    }
    let scratch = Scratch::new();
    let context = &case["context"];
    scratch.write("genesis.json", genesis.to_string());
    let GenesisFile { chain, alloc, .. } = read_genesis(&scratch.path("genesis.json")).unwrap();
    let [height, timestamp, gas_limit] =
        ["number", "timestamp", "gasLimit"].map(|key| number(&context[key]).unwrap().to());
    let difficulty = number(&context["difficulty"]).unwrap();
    let fork = chain.rules.fork_at(height, timestamp, difficulty.is_zero());
    let excess_blob_gas = chain.rules.blob_params(fork, timestamp).map(|params| {
        let [excess, used, base_fee] = ["excessBlobGas", "blobGasUsed", "baseFeePerGas"]
            .map(|key| number(&case["genesis"][key]).unwrap_or_default().to());
        let excess = params.next_block_excess_blob_gas_osaka(excess, used, base_fee);
        (excess, U128::from(params.calc_blob_fee(excess)))
    });
    let env = BlockEnv {
        chain_id: chain.rules.chain_id,
        fork,
        number: height,
        timestamp,
        coinbase: serde_json::from_value(context["miner"].clone()).unwrap(),
        gas_limit,
        difficulty,
        prev_randao: (fork >= Fork::Paris).then(Default::default),
        base_fee: number(&context["baseFeePerGas"]).map(|fee| fee.to()),
        excess_blob_gas: excess_blob_gas.map(|(excess, _)| excess),
        blob_base_fee: excess_blob_gas.map(|(_, fee)| fee),
        slot_number: None,
        waivers: Default::default(),
    };

    let mut database = InMemoryDB::default();
    for (address, account) in alloc {
        let code = AccountInfo::from_bytecode(Bytecode::new_legacy(
            account.code.clone().unwrap_or_default(),
        ));
        database.insert_account_info(
            address,
            AccountInfo { balance: account.balance, nonce: account.nonce.unwrap_or(0), ..code },
        );
        account.storage_slots().for_each(|(key, value)| {
            database.insert_account_storage(address, key.into(), value).unwrap();
        });
    }
    let tx = Transaction::decode_2718_exact(
        &serde_json::from_value::<Bytes>(case["input"].clone()).unwrap(),
    )
    .unwrap();
    let message =
        message_of(&TxEnv::from_recovered_tx(&tx, tx.recover_signer_unchecked().unwrap()));
    let mut state = Capture::new(DatabaseState::new(database));
    let effects = Executor::default().transact(Execution::new(&env, &message), &mut state).unwrap();
    let input = state.take_input();
    let new_code = effects
        .new_code
        .iter()
        .map(|(hash, code)| (*hash, Bytecode::new_legacy(code.bytes().to_vec().into())));
    state.state.database.cache.contracts.extend(new_code);

    let hash = *tx.tx_hash();
    let block = BlockRecord {
        env,
        transactions: vec![Substate { hash, message, input, output: effects.output }],
        ..Default::default()
    };
    record_own_block(
        &mut Writer::open(&scratch.path("substate-data"), chain).unwrap(),
        &block,
        &mut state,
    )
    .unwrap();
    (scratch, hash.to_string())
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn geths_own_cases() {
    let cases = cases("tracer");
    assert_eq!(cases.len(), 40);
    let differences = Vec::from_iter(cases.iter().filter_map(|(path, case)| {
        let (scratch, hash) = record(case);
        let tracer = if path.to_string_lossy().contains("call_tracer") {
            "callTracer"
        } else {
            "prestateTracer"
        };
        let config = case.get("tracerConfig").map_or_else(|| "{}".into(), Value::to_string);
        let mut trace = scratch.json(&["trace", &hash, "--tracer", tracer, "--config", &config]);
        if path.ends_with("frontier_create_outofstorage.json") {
            // geth shows the code that could not be paid for, and that was never deployed.
            assert!(trace["output"].is_null());
            trace["output"] = case["result"]["output"].clone();
        }
        difference(&trace, &case["result"]).map(|found| format!("{}: {found}", path.display()))
    }));
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn geths_recorded_answers_for_every_block() {
    let scratch = Scratch::new();
    let cases = cases("chains/besu-tracing/rpc");
    let [genesis, blocks] =
        ["genesis.json", "blocks.bin"].map(|name| shared(&format!("chains/besu-tracing/{name}")));
    scratch.json(&["record", "--genesis", &genesis, &blocks]);
    let server = scratch.serve("");
    assert_eq!(cases.len(), 3 * 35);
    let differences = Vec::from_iter(cases.iter().filter_map(|(path, case)| {
        let (_, answer) = server.ask("POST /rpc", Some(&case["request"]));
        difference(&answer, &case["response"]).map(|found| format!("{}: {found}", path.display()))
    }));
    assert!(differences.is_empty(), "{differences:#?}");
}

/// Where our traces of these blocks differ from those of a running geth.
fn differences_from_geth(scratch: &Scratch, blocks: &[u64], tracers: &[Value]) -> Vec<String> {
    let server = scratch.serve("");
    let geth = scratch.geth(GethHistory::Archive);
    let records = scratch.records();
    let mut differences = Vec::new();
    for options in tracers {
        for number in blocks {
            let params = json!([format!("{number:#x}"), options]);
            let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "debug_traceBlockByNumber", "params": params });
            let mut theirs = post(&geth.url, &request).unwrap()["result"].take();
            let ours = post(&format!("{}/rpc", server.0.url), &request).unwrap()["result"].take();
            let ours = ours.as_array().unwrap();
            let theirs = theirs.as_array_mut().unwrap();
            assert_eq!(ours.len(), theirs.len());
            for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
                let substate = &records[*number as usize].transactions[index];
                forget_unread_accounts(&mut theirs["result"], substate);
                let found = difference(ours, theirs);
                differences
                    .extend(found.map(|found| format!("{number}:{index} {options} {found}")));
            }
        }
    }
    differences
}

fn usual_tracers() -> Vec<Value> {
    vec![
        json!({ "tracer": "callTracer", "tracerConfig": { "withLog": true } }),
        json!({ "tracer": "callTracer", "tracerConfig": { "withLog": true, "onlyTopCall": true } }),
        json!({ "tracer": "prestateTracer" }),
        json!({ "tracer": "prestateTracer", "tracerConfig": { "diffMode": true } }),
        json!({}),
    ]
}

fn every_tracer() -> Vec<Value> {
    let others = [
        json!({ "tracer": "4byteTracer" }),
        json!({ "enableMemory": true, "enableReturnData": true, "disableStack": true }),
    ];
    usual_tracers().into_iter().chain(others).collect()
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn a_running_geth_with_every_tracer() {
    let blocks = [1, 3, 7, 13, 15, 17, 19, 20, 21];
    let differences = differences_from_geth(&Scratch::with_sample(600), &blocks, &every_tracer());
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
#[cfg_attr(not(all(geth, shared_data)), ignore = "needs geth and ../shared")]
fn a_running_geth_on_its_own_amsterdam_chain() {
    let scratch = Scratch::with_shared_chain("amsterdam/chain");
    let differences = differences_from_geth(&scratch, &Vec::from_iter(30..120), &every_tracer());
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn a_running_geth_on_random_programs() {
    use Fork::*;
    let mut differences = Vec::new();
    for (seed, fork) in (0..).zip([Homestead, Petersburg, London, Prague, Amsterdam, Amsterdam]) {
        let lab = Lab::with_random_programs(fork, seed);
        let blocks = Vec::from_iter(lab.record(Source::File).iter().map(|block| block.env.number));
        let found = differences_from_geth(&lab.scratch, &blocks, &usual_tracers());
        differences.extend(found.into_iter().map(|found| format!("{fork}, seed {seed}: {found}")));
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
#[cfg_attr(not(cast), ignore = "needs cast: make tools")]
fn cast_the_command_and_a_job_get_the_same_trace() {
    let scratch = Scratch::with_sample(300);
    let server = scratch.serve("");
    let hash = scratch.records()[20].transactions[0].hash.to_string();
    let mut cast = Command::new(tool("cast"));
    cast.env_clear().args([
        "rpc",
        "--rpc-url",
        &format!("{}/rpc", server.0.url),
        "debug_traceTransaction",
        &hash,
        r#"{"tracer":"callTracer"}"#,
    ]);
    let trace: Value = serde_json::from_slice(&cast.output().unwrap().stdout).unwrap();
    assert_eq!(trace, scratch.json(&["trace", &hash]));
    let id = server.submit(&json!({ "type": "trace", "tx": hash }));
    assert_eq!(server.finished(id)["status"], "succeeded");
    assert_eq!(json_lines(&server.text(&format!("/v1/jobs/{id}/rows.jsonl")))[0]["result"], trace);
}

#[test]
fn rpc_faults_have_the_codes_of_the_specification() {
    let scratch = Scratch::with_sample(100);
    let server = scratch.serve("");
    let request = |method: &str, params: Value| json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params });
    let hash = scratch.records()[1].transactions[0].hash;
    let batch = json!([
        request("eth_sendTransaction", json!([])),
        request("debug_traceTransaction", json!(["0x12"])),
        request("debug_traceTransaction", json!([alloy_primitives::B256::ZERO])),
        request("debug_traceTransaction", json!([hash, { "tracer": "{ result() {} }" }])),
        request("debug_traceBlockByNumber", json!(["0xffff"])),
        { "jsonrpc": "2.0", "method": "eth_chainId" },
        7,
    ]);
    let (status, replies) = server.ask("POST /rpc", Some(&batch));
    let codes: Vec<_> =
        replies.as_array().unwrap().iter().map(|reply| reply["error"]["code"].clone()).collect();
    assert_eq!(
        (status, json!(codes)),
        (200, json!([-32601, -32602, -32000, -32000, -32000, -32600]))
    );
    assert!(
        server
            .send("POST /rpc", &[("Content-Type", "application/json")], "{")
            .body()
            .contains("-32700")
    );
}
