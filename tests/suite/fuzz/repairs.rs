//! A patch passes only if the fault is really gone.

use crate::support::{Scratch, nodes::tool};
use alloy_primitives::{Address, Bytes, U256};
use serde_json::{Value, json};
use substate_tests::{Stage, calldata, compile};

const ETHER: u128 = 1_000_000_000_000_000_000;
const VAULT: &str = "
contract Vault {
    address public owner = msg.sender;
    mapping(uint256 => address) keepers;
    constructor() payable { keepers[1] = msg.sender; }
    function take(uint256 amount) external { /* check */ payable(msg.sender).transfer(amount); }
}";

fn init_code(check: &str) -> Bytes {
    compile(&tool("solc"), &VAULT.replace("/* check */", check))["Vault"].clone()
}

/// The code of the vault, with this statement ahead of the payment.
fn patched(check: &str) -> String {
    let scratch = Scratch::new();
    Stage::new(&scratch.path("substate-data")).deploy(init_code(check), 0);
    let (_, hash) = scratch.records()[0].transactions[0].contracts().next().unwrap();
    scratch.archive().code(hash).unwrap().to_string()
}

fn robbed_vault() -> (Scratch, Address, Value) {
    let scratch = Scratch::new();
    let mut stage = Stage::new(&scratch.path("substate-data"));
    let vault = stage.deploy(init_code(""), 10 * ETHER);
    stage.send(Stage::USER, Some(vault), calldata("take(uint256)", &[U256::from(ETHER)]), 0);
    let fuzz = ["fuzz", &vault.to_string(), "--oracle", "ether_gain", "--executions", "5000"];
    let finding = scratch.report(&fuzz, 1)["findings"][0].take();
    (scratch, vault, finding)
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn a_slot_that_only_the_patch_reads_is_not_taken_for_zero() {
    let (scratch, vault, finding) = robbed_vault();
    let old_code = finding["reproducer"]["state"][format!("{vault:#x}")]["code"].as_str().unwrap();
    let reproduce =
        ["fuzz", "--reproduce", finding["file"].as_str().unwrap(), "--override", "patch.json"];
    let no_archive = ["--archive", "none"];
    // A finding has the plain variables. The entry of a mapping takes the archive.
    for (check, with_archive, without_archive) in [
        ("require(owner != address(0));", 1, 1),
        ("require(owner == msg.sender);", 0, 0),
        ("require(keepers[1] != address(0));", 1, 2),
        ("require(keepers[1] == msg.sender);", 0, 2),
    ] {
        let code = patched(check);
        scratch.write("patch.json", json!({ vault.to_string(): { "code": code } }).to_string());
        scratch.run(&reproduce, with_archive);
        scratch.run(&[&reproduce[..], &no_archive].concat(), without_archive);
        scratch.write("test.yaml", finding["scenario"].as_str().unwrap().replace(old_code, &code));
        scratch.run(&[&["scenario", "test.yaml"][..], &no_archive].concat(), without_archive);
    }
}
