//! Traces against geth's test cases and its recorded answers, and the ways to ask for one.

use crate::support::{
    Scratch, json_lines,
    lab::{Lab, Source},
    nodes::tool,
    shared,
    tx::{Key, Tx, call},
};
use alloy_consensus::transaction::SignerRecoverable;
use alloy_eips::Decodable2718;
use alloy_evm::FromRecoveredTx;

use alloy_primitives::{Address, B256, Bytes, U128, U256};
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
pub(super) fn difference(ours: &Value, theirs: &Value) -> Option<String> {
    let within = |key: &dyn std::fmt::Display, ours, theirs| {
        difference(ours, theirs).map(|rest| format!("/{key}{rest}"))
    };
    match (ours, theirs) {
        _ if ours == theirs => None,
        (Value::Object(a), Value::Object(b)) => {
            let mut keys = a.keys().chain(b.keys());
            let found = keys.find_map(|key| within(key, &ours[key], &theirs[key]));
            found.or_else(|| Some(": a key is null in one, and missing from the other".into()))
        }
        (Value::Array(a), Value::Array(b)) => {
            (0..a.len().max(b.len())).find_map(|index| within(&index, &ours[index], &theirs[index]))
        }
        _ => Some(format!(": {:.300} is not {:.300}", ours.to_string(), theirs.to_string())),
    }
}

/// One case is from before geth numbered its logs.
fn forget_log_numbers(trace: &mut Value) {
    match trace {
        Value::Object(fields) => {
            fields.remove("index");
            fields.values_mut().for_each(forget_log_numbers);
        }
        Value::Array(items) => items.iter_mut().for_each(forget_log_numbers),
        _ => {}
    }
}

/// These answers are from before geth's diffs gave an absent account a code hash of zero.
fn forget_absent_accounts(answer: &mut Value) {
    let traces = answer.get_mut("result").and_then(Value::as_array_mut);
    for trace in traces.into_iter().flatten() {
        if let Some(Value::Object(changed)) = trace.pointer_mut("/result/post") {
            changed.retain(|_, account| *account != json!({ "codeHash": B256::ZERO }));
        }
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
        if !case["result"].to_string().contains(r#""index":"#) {
            forget_log_numbers(&mut trace);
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
        let (_, mut answer) = server.ask("POST /rpc", Some(&case["request"]));
        forget_absent_accounts(&mut answer);
        difference(&answer, &case["response"]).map(|found| format!("{}: {found}", path.display()))
    }));
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn a_reverted_transaction_on_mainnet_shows_no_logs() {
    let scratch = Scratch::new();
    scratch.json(&["record", &shared("mainnet/19917570.json.zst")]);
    let trace = scratch.json(&["trace", "19917570:77", "--config", r#"{"withLog": true}"#]);
    assert_eq!(trace["error"], "execution reverted");
    assert!(!trace.to_string().contains("logs"), "{trace}");
    let steps = scratch.json(&["trace", "19917570:77", "--tracer", "struct-logs"]);
    assert!(steps.to_string().contains(r#""op":"LOG"#));
}

#[test]
fn state_that_only_a_tracer_reads_comes_from_history_and_is_never_guessed_in_silence() {
    let [old_delegate, new_delegate, creator] = [0xd0, 0xd1, 0xd2].map(Address::repeat_byte);
    let authority = Key(7);
    let delegate_to = |nonce, code| Tx {
        delegation: Some((authority, nonce, code)),
        ..call(authority.address())
    };
    let mut lab = Lab::at(Fork::Prague);
    // The creator lacks the one wei that it would give its contract.
    lab.code(old_delegate, "5b").code(new_delegate, "00").code(creator, "5f5f6001f0");
    lab.block([delegate_to(0, old_delegate)]).block([delegate_to(1, new_delegate), call(creator)]);
    let records = lab.record(Source::File);
    let scratch = &lab.scratch;
    let prestate = ["trace", "2:0", "--tracer", "prestate"];
    assert_eq!(scratch.json(&prestate)[format!("{old_delegate:#x}")]["code"], "0x5b");
    scratch.json(&["delete", "--blocks", "1"]);
    scratch.refuses(&prestate, &[&format!("account {old_delegate:#x}"), "--rpc"]);

    let never_created = format!("{:#x}", creator.create(0));
    let warning = scratch.run(&["trace", "2:1", "--tracer", "prestate"], 0).stderr;
    assert!(String::from_utf8(warning).unwrap().contains(&never_created));
    let params = json!([records[1].transactions[1].hash, { "tracer": "prestateTracer" }]);
    let request = json!({ "id": 1, "method": "debug_traceTransaction", "params": params });
    let headers = [("Content-Type", "application/json")];
    let answer = scratch.serve("").send("POST /rpc", &headers, &request.to_string());
    assert_eq!(answer.headers()["substate-assumed-absent"], never_created.as_str());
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
