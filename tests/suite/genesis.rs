//! A genesis file means what it means to geth.

use crate::support::{
    IMPORT, Scratch,
    lab::{Lab, Source},
    nodes::tool,
    tx::{call, create},
};
use alloy_primitives::Address;
use serde_json::json;
use std::process::Command;
use substate_model::Fork;
use substate_recorder::read_genesis;

const ODD_SPELLINGS: &str = r#"{
  "comment": ["anything"],
  "CONFIG": {
    "ChainID": 5, "chainid": 77, "HomesteadBlock": 0, "eip150Block": 0, "eip150Hash": "0x00", "eip155Block": 0,
    "eip158Block": 0, "byzantiumBlock": 0, "constantinopleBlock": 0, "petersburgBlock": 0, "istanbulBlock": 0,
    "berlinBlock": 0, "londonBlock": 0, "shanghaiTime": 0, "CancunTime": 0, "pragueTime": null, "clique": null,
    "terminalTotalDifficulty": 58750000000000000000000, "ethash": {}, "note": "x",
    "blobschedule": { "osaka": {}, "Cancun": { "Target": 3, "MAX": 6, "basefeeupdatefraction": 3338477, "note": 1 } }
  },
  "nonce": "66", "timestamp": 1700000000, "extraData": "", "gasLimit": "0X1C9C380", "gasUsed": "0x21",
  "difficulty": "", "mixhash": null, "baseFeePerGas": "010", "excessBlobGas": null, "number": "0x0",
  "alloc": {
    "00000000000000000000000000000000000000AA": { "Balance": 1000000000000000000000000000, "comment": "a faucet" },
    "0x00000000000000000000000000000000000000bb": {
      "balance": "+1", "NONCE": "10", "code": "0x6000", "privateKey": "none", "secretKey": 5,
      "Storage": { "10": "20", "0x02": "0x00", "0x03": "0x0100" }
    },
    "0x00000000000000000000000000000000000000cc": { "balance": "", "code": "", "storage": null, "nonce": null }
  }
}"#;

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn every_spelling_gives_the_hash_that_geth_gets() {
    let scratch = Scratch::new();
    let before_cancun = ODD_SPELLINGS.replace(r#""CancunTime": 0"#, r#""CancunTime": null"#);
    let early_blob_gas =
        before_cancun.replace(r#""excessBlobGas": null"#, r#""excessBlobGas": "0x5""#);
    let early_base_fee =
        before_cancun.replace(r#""londonBlock": 0, "shanghaiTime": 0"#, r#""londonBlock": 9"#);
    let [_, _, chain] = [&early_blob_gas, &early_base_fee, ODD_SPELLINGS].map(|text| {
        let folder = Scratch::new();
        folder.write("genesis.json", text);
        let mut geth = Command::new(tool("geth"));
        geth.current_dir(folder.path(""));
        geth.args(["--log.format", "json", "--datadir", "geth", "init", "genesis.json"]);
        let log = String::from_utf8(geth.output().unwrap().stderr).unwrap();
        let chain = read_genesis(&folder.path("genesis.json")).unwrap().chain;
        assert!(log.contains(&chain.genesis_hash.to_string()), "{chain} is not in {log}");
        chain
    });
    assert_eq!(chain.rules.chain_id, 77);
    assert!(chain.rules.foreign.is_empty());

    scratch.write("genesis.json", ODD_SPELLINGS.replace(r#""10", "code""#, r#""ten", "code""#));
    scratch.write("chain.rlp", [0xf9]);
    scratch.refuses(
        IMPORT,
        &["genesis.json: alloc.0x00", "bb.nonce: it is not a whole number", "line 15"],
    );
}

#[test]
fn a_rule_that_is_not_implemented_is_named_once_it_matters() {
    let mut lab = Lab::at(Fork::Cancun);
    lab.block([call(Address::ZERO)]).block([create("5f5f5d")]).record(Source::File);
    let import = |key: &str, value, prague_time: u64| {
        let scratch = Scratch::new();
        let mut genesis = lab.genesis.clone();
        genesis["config"][key] = value;
        genesis["config"]["pragueTime"] = json!(prague_time);
        scratch.write("genesis.json", genesis.to_string());
        std::fs::copy(lab.scratch.path("chain.rlp"), scratch.path("chain.rlp")).unwrap();
        scratch
    };
    let never = u64::MAX;
    import("binaryTrieTime", json!(25), never).json(IMPORT);
    import("binaryTrieTime", json!(24), never).refuses(IMPORT, &["block 2", "binaryTrieTime"]);
    import("binaryTrieTime", json!(0), never).refuses(IMPORT, &["config.binaryTrieTime"]);
    import("bogotaTime", json!(24), never).refuses(IMPORT, &["block 2", "bogotaTime"]);
    // geth passes over these, so they are at fault only if a block is.
    for (key, value) in [("hekaTime", json!(24)), ("qbft", json!({ "epoch": 1 }))] {
        import(key, value.clone(), never).json(IMPORT);
        import(key, value, 24).refuses(IMPORT, &["block 2", key, "not implemented"]);
    }
}
