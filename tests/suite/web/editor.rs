//! The scenario editor.

use super::Browser;
use crate::{
    scenario::front_ends::site,
    support::{Scratch, nodes::tool, repository},
};
use serde_json::{Value, json};
use std::{fs, os::unix::fs::symlink, process::Command};
use substate_sample::TOKEN;
use substate_tests::Service;

const SHOP: &str = "examples/scenarios/contracts/Shop.sol";

impl Browser {
    #[track_caller]
    fn run_scenario(&self, phrases: &[&str]) {
        self.press("Run", 1, 0);
        self.shows(phrases);
    }

    fn deploy_shop(&self, artifact: &std::path::Path) {
        self.upload("artifact", artifact);
        self.fill("uint64 saleSeconds", "1 day");
    }
}

#[test]
#[cfg_attr(not(chromedriver), ignore = "needs Chromium: make tools")]
fn nothing_passes_unchecked_and_the_draft_is_kept() {
    let scratch = Scratch::with_shop();
    let server = scratch.serve("");
    let browser = scratch.browse(&server, "scenario");
    browser.deploy_shop(&scratch.path("Shop.json"));
    browser.click("+ expect balance");
    browser.fill("expect balances", "999 ether");
    browser.run_scenario(&["Step 1, expect balances: name the account."]);
    browser.click("Download the file");
    browser.fill("account", "alice");
    browser.run_scenario(&["FAIL", "expected 999 ether"]);
    assert!(!scratch.path("scenario.yaml").exists());

    browser.fill("expect balances", "7 ether");
    browser.click("+ call");
    browser.fill("call", "shop.buy(Gold, 2)");
    browser.fill("value", "3 ether");
    browser.evaluate("document.querySelector('.step:last-child .tool[title$=up]').click()");
    browser.run_scenario(&["PASS", "emits shop.Bought(alice, Gold, 2,"]);

    browser.click("+ call");
    browser.fill("call", "shop.priceOf(Gold, 1)");
    browser.shows(&["has changed since this run"]);
    browser.add_to_step("expect returns");
    browser.run_scenario(&["Step 3, expect returns: fill it in, or remove it."]);
    browser.lacks("PASS");

    // JavaScript's numbers cannot tell these two apart.
    browser.fill("expect returns", "1.5 ether");
    browser.click("+ set variable");
    browser.fill("variable", "shop.products[Gold]");
    browser.fill("set", r#"{"title": "A, b", price: 3000000000000000099, stock: 1}"#);
    browser.click("+ expect variable");
    browser.fill("variable", "shop.products[Gold].price");
    browser.fill("expect variables", "3000000000000000000");
    browser.ask_for("refresh");
    browser.run_scenario(&["FAIL", "found 3000000000000000099"]);
    browser.screenshot("editor");

    browser.click("Download the file");
    scratch.downloaded("scenario.yaml");
    let steps = scratch.report(&["scenario", "scenario.yaml"], 1)["scenarios"][0]["steps"].take();
    assert_eq!(steps[4]["checks"][0]["found"], "3000000000000000099");

    browser.choose("earlier job", "#2");
    browser.until("document.querySelectorAll('.step').length === 2");
    browser.run_scenario(&["PASS"]);
    // Drafts that nobody has edited do not push it out.
    browser.click("New");
    browser.until("document.querySelectorAll('.step').length === 0");
    browser.ask_for("refresh");
    browser.click("Bring back an earlier draft");
    browser.until("document.querySelectorAll('.step').length === 5");

    scratch.write("empty.yaml", "steps: [expect: {}]");
    scratch.refuses(&["scenario", "empty.yaml"], &["expects nothing"]);
}

/// Each scalar as text, and each table without what it leaves empty.
fn as_texts(value: &Value) -> Value {
    match value {
        Value::Object(table) => table.iter().map(|(key, own)| (key, as_texts(own))).collect(),
        Value::Array(items) => items.iter().map(as_texts).collect(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        Value::String(_) | Value::Null => value.clone(),
    }
}

#[test]
#[cfg_attr(not(chromedriver), ignore = "needs Chromium: make tools")]
fn a_file_comes_back_as_it_was_opened_and_every_key_is_offered() {
    let scratch = Scratch::new();
    let server = scratch.serve("");
    let text = r#"
name: " All of it, with \"quotes\""
block: { fork: prague, number: 18446744073709551615 }
browser: { timeout: 9, rpc: ["http://localhost:8545"] }
guessed: [one, two]
set: { "shop.names['a, b']": "[not a list]", shop.list: [1, [0xff, "true", "x: y"], { a: 1e18 }] }
accounts: { carol: { balance: 1 ether, nonce: 3 } }
contracts:
  shop: { code: "0x00", storage: { "0x1": 340282366920938463463374607431768211457 }, args: { a: 1 } }
  other: { source: Other.sol, args: [[], [1, 2]], libraries: { Math: shop } }
steps:
  - { call: "shop.f(uint256)", args: [5], save: [a, b], expect: { events: [], reverts: true, holds: [a > 1] } }
  - { call: shop, data: "0x12", reaction: refuse, expect: { reverts: "Short(1, _)", returns: [] } }
  - { set: { shop.x: 1 }, balances: { carol: 2 } }
expect: { no_fault: { oracle: reentrancy, in: [shop] } }
"#;
    scratch.write("all.yaml", text);
    let browser = scratch.browse(&server, "scenario");
    browser.upload("scenario file", &scratch.path("all.yaml"));
    browser.shows(&["To run it here, choose its artifact"]);
    browser.click("Download the file");
    let read = |text: &str| {
        let file = json!({ "name": "file", "text": text });
        as_texts(&server.ask("POST /v1/scenario.json", Some(&file)).1)
    };
    assert_eq!(read(&scratch.downloaded("scenario.yaml")), read(text));

    let schema = server.get("/web/scenario.schema.json");
    let offered = browser
        .evaluate("[...document.querySelectorAll('[name=add] option')].map((it) => it.value)");
    let offered = offered.as_array().unwrap();
    let parts =
        ["Account", "Contract", "Step", "Expect"].map(|part| (part, &schema["$defs"][part]));
    for (part, own) in parts.into_iter().chain([("", &schema)]) {
        for key in own["properties"].as_object().unwrap().keys() {
            let has_own_card =
                ["$schema", "accounts", "contracts", "steps", "expect"].contains(&&**key);
            let key = if part == "Expect" { format!("expect.{key}") } else { key.clone() };
            assert!(has_own_card || offered.contains(&json!(key)), "{key}");
        }
    }

    scratch.write("bad.yaml", "steps:\n  - cal: shop.buy()");
    browser.upload("scenario file", &scratch.path("bad.yaml"));
    browser.shows(&["bad.yaml: line 2", "the nearest is `call`"]);
}

#[test]
#[cfg_attr(not(chromedriver), ignore = "needs Chromium: make tools")]
fn a_scenario_starts_from_a_transaction_and_calls_its_contract() {
    let scratch = Scratch::with_sample(3000);
    let transactions = &scratch.records()[20].transactions;
    let is_transfer = |tx: &substate_model::Substate| {
        tx.message.to == Some(TOKEN) && tx.output.write(TOKEN).is_some()
    };
    let index = transactions.iter().position(is_transfer).unwrap();
    let server = scratch.serve("");
    let browser = scratch.browse(&server, &format!("transactions/20:{index}"));
    browser.click("Start a scenario from it");
    browser.click("+ call");
    browser.fill("call", "target.balanceOf(address) returns (uint256)");
    browser.add_to_step("args");
    browser.fill("args", "[sender]");
    browser.add_to_step("expect returns");
    browser.fill("expect returns", "< max");
    browser.run_scenario(&["PASS", "1. replay", "sender calls target"]);
}

#[test]
#[cfg_attr(
    not(all(chromedriver, solc, forge, hardhat)),
    ignore = "needs Chromium, solc, forge and Hardhat: make tools"
)]
fn the_artifacts_of_foundry_and_hardhat_run_behind_a_front_end() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("contracts")).unwrap();
    fs::copy(repository(SHOP), scratch.path("contracts/Shop.sol")).unwrap();
    let solc = tool("solc");
    let build =
        "build --offline --root . --contracts contracts --ast --extra-output storageLayout --use";
    scratch.tool_output("forge", &Vec::from_iter(build.split(' ').chain(solc.to_str())));

    symlink(tool("hardhat"), scratch.path("node_modules")).unwrap();
    scratch.write("package.json", r#"{ "name": "shop", "type": "module" }"#);
    let compiler =
        json!({ "version": "0.8.39", "path": scratch.path("node_modules/solc/soljson.js") });
    scratch.write("hardhat.config.js", format!("export default {{ solidity: {compiler} }};"));
    let mut node = Command::new("node");
    let hardhat = scratch.equip(&mut node).args(["node_modules/hardhat/dist/src/cli.js", "build"]);
    let output = hardhat.env("HARDHAT_DISABLE_TELEMETRY", "true").output().unwrap();
    assert!(output.status.success(), "{output:?}");

    let [page, script] = ["index.html", "shop.js"]
        .map(|name| fs::read_to_string(repository("examples/scenarios/dapp/") + name).unwrap());
    let (origin, _visits) = site(page.replace(r#" src="shop.js">"#, &format!(">{script}")));
    scratch.write("substate.toml", format!("browser.origins = ['{origin}']"));
    let mut serve = scratch.equipped(&["serve", "--config", "substate.toml"]);
    let server = Service::start(&mut serve, &scratch.path("")).unwrap();
    let browser = scratch.browse(&server, "scenario");
    browser.deploy_shop(&scratch.path("artifacts/contracts/Shop.sol/Shop.json"));
    browser.shows(&["has no storage layout"]);
    for (kind, field, text) in [
        ("open", "open", &*format!("{origin}/?shop={{shop}}")),
        ("click", "click", "Connect wallet"),
        ("type", "type", "2"),
        ("", "in", "Quantity"),
        ("click", "click", "Buy"),
        ("expect text", "expect text", "Thank you"),
    ] {
        if !kind.is_empty() {
            browser.click(&format!("+ {kind}"));
        }
        browser.fill(field, text);
    }
    browser.run_scenario(&["PASS", "emits shop.Bought(alice, 0, 2,"]);

    browser.upload("its artifact", &scratch.path("out/Shop.sol/Shop.json"));
    browser.click("10 variables");
    browser.shows(&["enum Shop.Tier: Standard, Gold"]);
    browser.run_scenario(&[
        "PASS",
        "emits shop.Bought(alice, Standard, 2,",
        "shop.balances[alice]",
    ]);
}
