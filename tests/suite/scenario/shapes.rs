//! One contract, in the files that compilers, frameworks and explorers hand out.

use crate::support::{Scratch, nodes::tool};
use serde_json::{Value, json};
use std::fs;

/// Init code for a contract that returns 5.
const FIVE: &str = "600a80600b6000396000f3600560005260206000f3";

fn abi() -> Value {
    json!([{ "type": "function", "name": "five", "inputs": [], "outputs": [{ "type": "uint8" }] }])
}

/// Init code for a contract that returns what a library does.
fn delegating_to(placeholder: &str) -> String {
    format!("602580600b6000396000f3602060006000600073{placeholder:_<40}5af45060206000f3")
}

fn calls_five(scratch: &Scratch, contracts: Value, status: i32) -> Value {
    let steps = json!([{ "call": "it.five()", "expect": { "returns": 5 } }]);
    scratch.scenario(json!({ "contracts": contracts, "steps": steps }), status)
}

#[test]
fn an_abi_is_found_wherever_it_is_kept() {
    let scratch = Scratch::new();
    let text = abi().to_string();
    let storage =
        json!({ "name": "peek", "inputs": [{ "name": "a", "type": "Set.Data storage" }] });
    for document in [
        json!({ "status": "1", "message": "OK", "result": text }),
        json!({ "status": "1", "result": [{ "ABI": text, "ContractName": "Five" }] }),
        json!({ "language": "Solidity", "output": { "abi": abi() }, "sources": {} }),
        json!(text),
        json!(["function five() view returns (uint8)"]),
        json!([{ "name": "five", "constant": true, "inputs": [], "outputs": abi()[0]["outputs"] }]),
        json!([storage, abi()[0]]),
        json!({ "abi": abi(), "storageLayout": { "storage": [{ "label": "x" }] }, "bytecode": 1 }),
    ] {
        scratch.write("it.json", format!("\u{feff}{document:#}").replace('\n', "\r\n"));
        let code = "0x600560005260206000f3";
        calls_five(&scratch, json!({ "it": { "artifact": "it.json", "code": code } }), 0);
    }
}

#[test]
fn code_is_found_and_linked_wherever_it_is_kept() {
    let scratch = Scratch::new();
    let long_file = "contracts/a/long/way/down/Helpers.sol";
    let cut_short = delegating_to(&format!("__{long_file:.36}"));
    for document in [
        // Remix, Ape, Sourcify, and solc-js before 0.5.
        json!({ "abi": abi(), "data": { "bytecode": { "object": FIVE } } }),
        json!({ "abi": abi(), "deploymentBytecode": { "bytecode": format!("0x{FIVE}") } }),
        json!({ "abi": abi(), "creationBytecode": { "recompiledBytecode": format!("0x{FIVE}") } }),
        json!({ "interface": abi().to_string(), "bytecode": FIVE }),
        json!({ "contracts": { ":It": { "interface": abi().to_string(), "bytecode": FIVE } } }),
        // The manifest that is Ape's whole output, with an interface.
        json!({ "manifest": "ethpm/3", "contractTypes": {
            "IIt": { "sourceId": "contracts/IIt.sol", "abi": abi(), "deploymentBytecode": {} },
            "It": { "sourceId": "contracts/It.sol", "abi": abi(), "deploymentBytecode": { "bytecode": FIVE } },
        } }),
        // Sourcify has zeros for a library.
        json!({ "abi": abi(), "storageLayout": null, "creationBytecode": {
            "recompiledBytecode": format!("0x{}", delegating_to(&"0".repeat(40))),
            "linkReferences": { "Helpers.sol": { "Helper": [{ "start": 20, "length": 20 }] } },
        } }),
        // The placeholder of Truffle and Brownie, and those of solc before 0.5.
        json!({ "abi": abi(), "bytecode": delegating_to("__Helper") }),
        json!({ "abi": abi(), "bin": delegating_to("__Helpers.sol:Helper") }),
        json!({ "contractName": "It", "contracts": {
            "It.sol:It": { "abi": abi().to_string(), "bin": cut_short },
            format!("{long_file}:Helper"): { "abi": "[]", "bin": FIVE },
        } }),
    ] {
        scratch.write("it.json", document.to_string());
        let helper = json!({ "artifact": { "bytecode": FIVE } });
        calls_five(&scratch, json!({ "Helper": helper, "it": { "artifact": "it.json" } }), 0);
    }
}

#[test]
fn what_was_left_out_is_named_where_it_is_needed() {
    let scratch = Scratch::new();
    let peek = json!({ "name": "peek", "inputs": [{ "name": "a", "type": "Set.Data storage" }] });
    let layout = json!({ "storage": [{ "label": "x", "slot": "0", "offset": 0, "type": "t_x" }] });
    let artifact = json!({ "abi": [peek], "bytecode": FIVE, "storageLayout": layout });
    scratch.write("it.json", artifact.to_string());
    for (step, expected) in
        [("call: it.peek(1)", "Set.Data storage"), ("set: {it.x: 1}", "is not among its types")]
    {
        let text = format!("contracts: {{it: {{artifact: it.json}}}}\nsteps: [{{{step}}}]");
        assert!(scratch.scenario(text, 2).as_str().unwrap().contains(expected), "{step}");
    }
    scratch.refuses(&["variables", "it.json"], &["it.json: storageLayout: the type \"t_x\""]);

    let unverified = json!({ "status": "0", "result": "Contract source code not verified" });
    scratch.write("it.json", unverified.to_string());
    scratch.refuses(&["variables", "it.json"], &["it.json: the explorer", "not verified"]);
    let failed = json!({ "errors": [{ "severity": "error", "message": "Stack too deep." }] });
    scratch.write("it.json", failed.to_string());
    scratch.refuses(&["variables", "it.json"], &["the compiler has failed: Stack too deep."]);
    scratch.write("it.json", "[1, 2]");
    scratch.refuses(&["variables", "it.json"], &["it.json: abi: item 1"]);
}

#[test]
#[cfg_attr(not(all(solc, forge)), ignore = "needs solc and forge: make tools")]
fn a_contract_is_picked_from_a_whole_output() {
    let scratch = Scratch::new();
    let source = "enum Mood { Calm, Glad }
        library Helper { function five(uint n) external pure returns (uint) { return 5 + n; } }
        contract It { Mood mood; function five() external pure returns (uint) { return Helper.five(0); } }";
    scratch.write_all(&[("src/It.sol", source), ("src/Twin.sol", "contract It { bool twin; }")]);
    scratch
        .write("foundry.toml", "[profile.default]\nast = true\nextra_output = ['storageLayout']");
    let solc = tool("solc");
    let build = ["build", "--offline", "--build-info", "--json", "--use", solc.to_str().unwrap()];
    scratch.write("forge.json", scratch.tool_output("forge", &build));
    scratch.tool_output("forge", &[&build[..3], &build[4..], &["--force"]].concat());
    let info = fs::read_dir(scratch.path("out/build-info")).unwrap().next().unwrap().unwrap();
    fs::copy(info.path(), scratch.path("info.json")).unwrap();

    // This nests the syntax tree deeper than JSON parsers go by default.
    let source = source.replace(" + n", &(" + 0".repeat(140) + " + n"));
    let parts = ["abi", "evm.bytecode", "storageLayout"];
    let input = json!({
        "language": "Solidity",
        "sources": { "src/It.sol": { "content": source } },
        "settings": { "outputSelection": { "*": { "": ["ast"], "*": parts } } },
    });
    scratch.write("input.json", input.to_string());
    let mut compiler = std::process::Command::new(&solc);
    scratch.equip(&mut compiler).stdin(fs::File::open(scratch.path("input.json")).unwrap());
    scratch.write("solc.json", compiler.arg("--standard-json").output().unwrap().stdout);

    for file in ["info.json", "forge.json", "solc.json"] {
        let scenario = format!(
            "
contracts: {{Helper: {{artifact: '{file}:Helper'}}, it: {{artifact: '{file}:It.sol:It'}}}}
set: {{it.mood: Glad}}
steps: [{{call: it.five(), expect: {{returns: 5, variables: {{'it.slot[0]': 1}}}}}}]"
        );
        scratch.scenario(scenario, 0);
    }
    assert_eq!(scratch.variables(&["info.json:src/Twin.sol:It"]), ["twin"]);
    scratch.refuses(&["variables", "info.json:It"], &["src/It.sol:It, src/Twin.sol:It"]);
    scratch.refuses(&["variables", "solc.json"], &["FILE:Name", "Helper, It"]);
    scratch.refuses(&["variables", "solc.json:Helpr"], &["the nearest is `Helper`"]);
}
