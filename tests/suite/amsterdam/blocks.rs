//! The rules of a block.

use super::{HEAD, geths_chain};
use crate::support::{
    IMPORT, Scratch, export,
    lab::{ETHER, Lab, Source},
    read_chain, shared,
    tx::{SENDER, Tx, call, create},
};
use alloy_consensus::Header;
use alloy_eips::eip8282::{BUILDER_DEPOSIT_CONTRACT_ADDRESS, BUILDER_EXIT_CONTRACT_ADDRESS};
use alloy_primitives::{Address, B256, U256};
use serde_json::{Value, json};
use substate_evm::EmptyState;
use substate_evm::{Execution, Executor};
use substate_model::{BlockEnv, Fork, Message};
use substate_tests::GethHistory;

const CONTRACT: Address = Address::repeat_byte(0xc0);

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn geths_chain_records_and_replays_on_both_engines() {
    let scratch = geths_chain();
    assert_eq!(scratch.archive().held_summary(600).unwrap().hash.to_string(), HEAD);
    let newest = &scratch.json(&["info"])["forks"].as_array().unwrap().last().cloned().unwrap();
    assert_eq!(
        json!([newest["fork"], newest["first_block"], newest["transactions"]]),
        json!(["amsterdam", 36, 522])
    );
    for engine in ["fast", "reference"] {
        let report = scratch.json(&["replay", "--engine", engine]);
        assert_eq!([&report["matched"], &report["engine_faults"]], [612, 0]);
    }
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn every_consensus_case_passes() {
    let report = Scratch::new().json(&[
        "conformance",
        "--engine",
        "evm2",
        &shared("amsterdam/consensus.tar.zst"),
    ]);
    let counts = ["passed", "failed", "skipped", "rejected_blocks"].map(|key| &report[key]);
    assert_eq!(counts, [4273, 0, 0, 357]);
}

/// geth imports a block only if its gas, requests and access list are as geth works them out.
#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn geth_accepts_our_blocks_and_gives_them_back_by_every_means() {
    let mut lab = Lab::at(Fork::Amsterdam);
    // The builders' contracts each return a request; the other stores SLOTNUM.
    lab.code(BUILDER_DEPOSIT_CONTRACT_ADDRESS, "60b85ff3")
        .code(BUILDER_EXIT_CONTRACT_ADDRESS, "60445ff3")
        .code(CONTRACT, "4b5f55")
        .fund(Address::repeat_byte(0x0e), 0);
    let pay = |to| Tx { value: 1, ..call(to) };
    // The first creation loads a slot that it never stores, and the second stores and destructs.
    lab.block([call(CONTRACT), create("60075450"), create("600160095533ff")])
        .withdraw(Address::repeat_byte(0x77), 0)
        .block([pay(Address::repeat_byte(0x55)), call(Address::repeat_byte(0x0e))]);
    let records = lab.record(Source::Geth);
    let stored = records[0].transactions[0].output.write(CONTRACT).unwrap().slot(U256::ZERO);
    assert_eq!((stored, records[0].env.slot_number), (Some(U256::ONE), Some(1)));
}

#[test]
fn a_header_with_another_access_list_or_the_gas_of_the_receipts_is_refused() {
    let mut lab = Lab::at(Fork::Amsterdam);
    lab.code(CONTRACT, "60015f55").block([call(CONTRACT)]);
    let receipts_gas = lab.record(Source::File)[0].gas_used();
    let block = lab.write().remove(0);
    // One new slot is 64 bytes at 1,530 gas, which is more than all the execution.
    assert_eq!(block.header.gas_used, 64 * 1530);

    let with = |header| export(&[substate_recorder::Block { header, ..block.clone() }]);
    for (header, phrase) in [
        (Header { gas_used: receipts_gas, ..block.header.clone() }, "gasUsed is given as"),
        (
            Header { block_access_list_hash: Some(B256::ZERO), ..block.header.clone() },
            "blockAccessListHash is given as",
        ),
        (Header { slot_number: None, ..block.header.clone() }, "the header lacks slotNumber"),
    ] {
        let client = lab.scratch.with_same_genesis();
        client.write("chain.rlp", with(header));
        client.refuses(IMPORT, &["block 1", phrase]);
    }
}

#[test]
fn a_transactions_whole_gas_is_capped() {
    let env = BlockEnv { gas_limit: u64::MAX, ..BlockEnv::default() }.under(Fork::Amsterdam);
    let runs = |gas_limit| {
        let message = Message { to: Some(CONTRACT), gas_limit, ..Message::default() };
        Executor::default().transact(Execution::new(&env, &message), &mut EmptyState).is_ok()
    };
    assert_eq!([(1 << 32) - 1, 1 << 32].map(runs), [true, false]);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn code_of_the_largest_size_is_stored_and_compacted() {
    // It jumps to its last bytes, whose position looks like a marker of the code format.
    let code = format!("61fffb56{}5b60015f55", "00".repeat(0xfffb - 4));
    assert_eq!(code.len() / 2, 65_536);
    let mut lab = Lab::at(Fork::Amsterdam);
    lab.genesis["gasLimit"] = json!(U256::from(150_000_000));
    lab.fund(SENDER.address(), 100 * ETHER);
    let deploy = Tx {
        gas: 120_000_000,
        ..create(&format!("62010000 80 600b 5f 39 5f f3{code}").replace(' ', ""))
    };
    let deployed = SENDER.address().create(0);
    lab.block([deploy, call(deployed)]);
    let [_, called] = lab.substates(Source::File);
    assert!(called.output.write(deployed).is_some());
    drop(lab.scratch.geth(GethHistory::Archive));

    lab.scratch.json(&["compact"]);
    assert_eq!(lab.scratch.json(&["verify"])["fault_count"], 0);
    assert_eq!(lab.scratch.json(&["replay"])["matched"], 2);
    assert_eq!(lab.scratch.json(&["profile"])["code"]["largest"], 65_536);
    assert_eq!(lab.scratch.json(&["deadcode"])["too_large"], 0);
}

/// A chain with one blob in each block, whose limits change at block 2 as `bpo3`.
fn blob_transition() -> (Lab, Value) {
    let limits = |target: u8, max: u8| json!({ "target": target, "max": max, "baseFeeUpdateFraction": 11_684_671 });
    let mut lab = Lab::at(Fork::Osaka);
    let schedule = json!({ "BPO2": limits(14, 21), "BPO3": limits(0, 2) });
    for (name, time) in [("bpo1", 0), ("bpo2", 0), ("bpo3", 24)] {
        lab.genesis["config"][format!("{name}Time")] = json!(time);
        let own = if name == "bpo3" { "BPO3" } else { "BPO2" };
        lab.genesis["config"]["blobSchedule"][name] = schedule[own].clone();
    }
    for _ in 0..3 {
        lab.block([Tx { has_blob: true, ..call(CONTRACT) }]);
    }
    (lab, schedule)
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn conformance_takes_a_blob_transition_from_the_name_and_the_cases_own_schedule() {
    let (lab, schedule) = blob_transition();
    let blocks = lab.write();
    let geth = lab.scratch.geth(GethHistory::Archive);
    let genesis = geth.call("eth_getBlockByNumber", json!(["0x0", false]));
    let head = geth.call("eth_getBlockByNumber", json!(["latest", false]));
    assert_ne!(head["excessBlobGas"], "0x0");

    let blocks = Vec::from_iter(blocks.iter().map(|block| {
        let links = json!({ "hash": block.header.hash_slow(), "parentHash": block.header.parent_hash });
        json!({ "rlp": alloy_primitives::hex::encode_prefixed(alloy_rlp::encode(block)), "blockHeader": links })
    }));
    let mut case = json!({
        "network": "BPO2ToBPO3AtTime24",
        "config": { "chainid": "0x539", "blobSchedule": schedule },
        "genesisBlockHeader": genesis,
        "pre": lab.genesis["alloc"],
        "blocks": blocks,
        "lastblockhash": head["hash"],
        "postStateHash": head["stateRoot"],
    });
    let run = |case: &Value, status| {
        lab.scratch.write("case.json", json!({ "one": case }).to_string());
        lab.scratch.report(&["conformance", "case.json"], status)["failures"].to_string()
    };
    run(&case, 0);
    case["network"] = json!("BPO2ToBPO3AtTime15k");
    assert!(run(&case, 1).contains("excessBlobGas"));
    case["network"] = json!("BPO3ToBPO4AtTime15k");
    assert!(run(&case, 1).contains("config.blobSchedule lacks BPO4"));
}

#[test]
fn a_block_of_the_next_fork_is_refused_by_name() {
    let scratch = Scratch::with_chain_files(100);
    let mut genesis: serde_json::Value =
        serde_json::from_slice(&std::fs::read(scratch.path("genesis.json")).unwrap()).unwrap();
    genesis["config"]["bogotaTime"] =
        read_chain(&scratch.path("chain.rlp"))[29].header.timestamp.into();
    scratch.write("genesis.json", genesis.to_string());
    scratch.refuses(IMPORT, &["block 30", "bogota"]);
    assert_eq!(scratch.archive().ranges().unwrap().last(), Some(29));
}
