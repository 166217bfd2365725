//! A patch passes only if the fault is really gone.

use crate::support::{
    Scratch,
    lab::{Lab, Source},
    nodes::{record_from, tool},
    tx::call,
};
use alloy_primitives::{Address, Bytes, U256};
use serde_json::{Value, json};
use substate_model::Fork;
use substate_tests::{GethHistory, Stage, calldata, compile};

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

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn a_constructor_does_not_undo_history_unasked() {
    let source = "contract Vault {
        uint256 paused = 1;
        constructor() payable {}
        function open() external { paused = 0; }
        function take() external { require(paused == 0); payable(msg.sender).transfer(1 ether); }
    }";
    let scratch = Scratch::new();
    let mut stage = Stage::new(&scratch.path("substate-data"));
    let vault = stage.deploy(compile(&tool("solc"), source)["Vault"].clone(), 10 * ETHER);
    stage.send(Stage::OWNER, Some(vault), calldata("open()", &[]), 0);
    let fuzz = ["fuzz", &vault.to_string(), "--oracle", "ether_gain", "--executions", "5000"];
    let finding = scratch.report(&fuzz, 1)["findings"][0].take();

    scratch.write("Vault.sol", source);
    let text = finding["scenario"].as_str().unwrap();
    let code = text.lines().find(|line| line.trim_start().starts_with("code:")).unwrap();
    let from_source = text.replace(code, "    source: Vault.sol");
    scratch.write("test.yaml", &from_source);
    let refusal = scratch.equipped_report(&["scenario", "test.yaml"], 2);
    assert!(refusal.to_string().contains("the constructor sets slot 0x0"), "{refusal}");
    scratch.write("test.yaml", from_source.replace("storage: {}", "storage: {0: 0}"));
    scratch.equipped_report(&["scenario", "test.yaml"], 1);
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn a_guess_stays_a_guess_until_a_node_settles_it() {
    let contract = Address::repeat_byte(0xc0);
    // With call data, it reads slot 0 and destroys itself. The patch first requires that not to be zero.
    let faulty = "36600557005b5f545030ff";
    let patch = "36600557005b5f54600c57005b30ff";
    let mut lab = Lab::at(Fork::Cancun);
    lab.code(contract, faulty).slot(contract, 0, 7).block([call(contract)]).record(Source::File);
    let geth = lab.scratch.geth(GethHistory::Archive);
    let client = lab.scratch.with_same_genesis();
    client.json(&record_from(&geth.url, "--blocks 1"));
    let address = contract.to_string();
    let fuzz = ["fuzz", &address, "--executions", "2000", "--oracle"];
    let finding = client.report(&[&fuzz[..], &["destruction"]].concat(), 1)["findings"][0].take();
    assert_eq!(finding["confirmed"], false);

    let node = ["--rpc", &geth.url];
    let reproduce = ["fuzz", "--reproduce", finding["file"].as_str().unwrap()];
    let patched = [&reproduce[..], &["--override", "patch.json"]].concat();
    client.write("patch.json", json!({ &address: { "code": format!("0x{patch}") } }).to_string());
    client.refuses(&patched, &["inconclusive"]);
    client.run(&[&patched[..], &node].concat(), 1);
    client.write("test.yaml", finding["scenario"].as_str().unwrap().replace(faulty, patch));
    client.refuses(&["scenario", "test.yaml"], &["inconclusive"]);

    let settled =
        client.report(&[&reproduce[..], &node, &["--findings", "new"]].concat(), 1)["findings"][0]
            .take();
    assert_eq!(settled["confirmed"], true);
    let text =
        std::fs::read_to_string(client.path(settled["scenario_file"].as_str().unwrap())).unwrap();
    client.write("test.yaml", text.replace(faulty, patch));
    client.run(&["scenario", "test.yaml"], 1);

    let invariant = |text| [&fuzz[..], &["invariant", "--invariant", text]].concat();
    client.refuses(&invariant("slot(0) == 7"), &["on a guess of slot 0x0"]);
    client.json(&[&invariant("slot(0) == 7")[..], &node].concat());
    client.refuses(
        &[&invariant("slot(0) == 0")[..], &node].concat(),
        &["does not hold at the start"],
    );
    let assumed = &client.json(&invariant("slot(0) == 0"))["contracts"][0]["assumed"];
    assert_eq!(assumed, &json!([format!("slot 0x0 of {contract:#x}")]));
}
