use alloy_primitives::{Bytes, U256, keccak256};
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

/// The init code of each contract of a source. It panics unless that compiles.
pub fn compile(solc: &Path, source: &str) -> BTreeMap<String, Bytes> {
    let output = run(solc, &[("source".into(), source.into())], &["evm.bytecode.object"], &[]);
    let code = |contract: &Value| {
        serde_json::from_value(contract["evm"]["bytecode"]["object"].clone())
            .expect("it is hexadecimal")
    };
    let contracts = output["contracts"]["source"].as_object().into_iter().flatten();
    contracts.map(|(name, contract)| (name.clone(), code(contract))).collect()
}

/// solc's whole output for some files, given by name and text, which may import from `node_modules`.
pub fn compile_together(solc: &Path, files: &[(String, String)], node_modules: &Path) -> Value {
    let remapping = format!("@openzeppelin/={}/@openzeppelin/", node_modules.display());
    run(solc, files, &["abi", "evm.bytecode.object", "storageLayout"], &[remapping])
}

fn run(solc: &Path, files: &[(String, String)], parts: &[&str], remappings: &[String]) -> Value {
    let sources =
        Value::from_iter(files.iter().map(|(name, text)| (name, json!({ "content": text }))));
    let selection = Value::from_iter(files.iter().map(|(name, _)| (name, json!({ "*": parts }))));
    let settings = json!({
        "optimizer": { "enabled": true },
        "evmVersion": "cancun",
        "outputSelection": selection,
        "remappings": remappings,
    });
    let input = json!({ "language": "Solidity", "sources": sources, "settings": settings });
    let mut solc = Command::new(solc)
        .arg("--standard-json")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("solc starts");
    solc.stdin
        .take()
        .expect("it is piped")
        .write_all(input.to_string().as_bytes())
        .expect("solc reads");
    let output: Value = serde_json::from_slice(&solc.wait_with_output().expect("solc ends").stdout)
        .expect("solc writes JSON");
    let mut errors = output["errors"].as_array().into_iter().flatten();
    assert!(errors.all(|error| error["severity"] != "error"), "{:#}", output["errors"]);
    output
}

/// A call whose arguments are all single words.
pub fn calldata(signature: &str, words: &[U256]) -> Bytes {
    keccak256(signature)[..4]
        .iter()
        .copied()
        .chain(words.iter().flat_map(U256::to_be_bytes::<32>))
        .collect()
}
