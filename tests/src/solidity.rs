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
    let settings = json!({ "optimizer": { "enabled": true }, "evmVersion": "cancun", "outputSelection": { "*": { "*": ["evm.bytecode.object"] } } });
    let input = json!({ "language": "Solidity", "sources": { "source": { "content": source } }, "settings": settings });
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
    let contracts = output["contracts"]["source"]
        .as_object()
        .unwrap_or_else(|| panic!("{:#}", output["errors"]));
    let code = |contract: &Value| {
        serde_json::from_value(contract["evm"]["bytecode"]["object"].clone())
            .expect("it is hexadecimal")
    };
    contracts.iter().map(|(name, contract)| (name.clone(), code(contract))).collect()
}

/// A call whose arguments are all single words.
pub fn calldata(signature: &str, words: &[U256]) -> Bytes {
    keccak256(signature)[..4]
        .iter()
        .copied()
        .chain(words.iter().flat_map(U256::to_be_bytes::<32>))
        .collect()
}
