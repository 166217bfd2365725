//! The files of solc, Foundry and Hardhat.

use super::items;
use crate::support::{Scratch, nodes::tool, repository};
use serde_json::{Value, json};
use std::{fs, process::Command};

const SOURCE: &str = "examples/scenarios/contracts/Shop.sol";

fn passes_the_example(scratch: &Scratch, artifact: &str) {
    let text = fs::read_to_string(repository("examples/scenarios/buy.yaml")).unwrap();
    scratch.scenario(text.replace("contracts/Shop.json", artifact), 0);
}

#[test]
fn variables_lists_what_can_be_set() {
    let listed = Scratch::with_shop().json(&["variables", "Shop.json"]);
    let rows =
        Value::from_iter(items(&listed["variables"]).map(|row| json!([row["path"], row["type"]])));
    assert_eq!(
        rows,
        json!([
            ["owner", "address"],
            ["saleEnds", "uint64"],
            ["products[enum Shop.Tier].title", "string"],
            ["products[enum Shop.Tier].price", "uint128"],
            ["products[enum Shop.Tier].stock", "uint64"],
            ["balances[address]", "uint256"],
            ["orders.length", "uint256"],
            ["orders[index].buyer", "address"],
            ["orders[index].tier", "enum Shop.Tier"],
            ["orders[index].quantity", "uint32"],
        ])
    );
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn the_examples_artifact_is_that_of_its_source() {
    let scratch = Scratch::with_shop();
    let [mut compiled, mut kept] = [&repository(SOURCE), "Shop.json"]
        .map(|path| scratch.equipped_report(&["variables", path], 0));
    // The code ends with the hash of its metadata, which has the source's path.
    let [compiled_code, kept_code] =
        [&mut compiled, &mut kept].map(|listed| listed["artifact"].take()["bytecode"].to_string());
    assert_eq!(
        compiled_code.rsplit_once("a2646970667358").unwrap().0,
        kept_code.rsplit_once("a2646970667358").unwrap().0
    );
    assert_eq!(compiled, kept);
}

#[test]
#[cfg_attr(not(all(solc, forge)), ignore = "needs solc and forge: make tools")]
fn reads_what_forge_builds_and_the_same_where_hardhat_keeps_it() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("src")).unwrap();
    fs::copy(repository(SOURCE), scratch.path("src/Shop.sol")).unwrap();
    let build = |flags: &[&str]| {
        let mut forge = Command::new(tool("forge"));
        forge
            .args(["build", "--offline", "--force", "--root", ".", "--use"])
            .arg(tool("solc"))
            .args(flags);
        assert!(
            forge
                .current_dir(scratch.path(""))
                .env("HOME", scratch.path(""))
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    build(&[]);
    scratch.refuses(&["variables", "out/Shop.sol/Shop.json"], &["extra_output"]);
    build(&["--ast", "--build-info", "--extra-output", "storageLayout"]);
    passes_the_example(&scratch, "out/Shop.sol/Shop.json");

    // forge writes its build information in Hardhat's format.
    let info =
        fs::read_dir(scratch.path("out/build-info")).unwrap().next().unwrap().unwrap().path();
    let own: Value =
        serde_json::from_slice(&fs::read(scratch.path("out/Shop.sol/Shop.json")).unwrap()).unwrap();
    let mut artifact = json!({ "contractName": "Shop", "sourceName": "src/Shop.sol", "abi": own["abi"], "bytecode": own["bytecode"]["object"] });
    scratch.write("out/Shop.sol/Two.json", artifact.to_string());
    scratch.write(
        "out/Shop.sol/Two.dbg.json",
        json!({ "buildInfo": "..\\build-info\\id.output.json" }).to_string(),
    );
    artifact["buildInfoId"] = "id".into();
    scratch.write("out/Shop.sol/Three.json", artifact.to_string());
    fs::rename(info, scratch.path("out/build-info/id.output.json")).unwrap();
    passes_the_example(&scratch, "out/Shop.sol/Two.json");
    passes_the_example(&scratch, "out/Shop.sol/Three.json");
}
