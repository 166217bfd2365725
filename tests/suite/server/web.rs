use super::browser::Browser;
use crate::support::{Scratch, nodes::wait_for, shared};
use serde_json::json;
use substate_sample::TOKEN;

#[test]
#[cfg_attr(not(chromedriver), ignore = "needs Chromium: make tools")]
fn a_user_starts_a_job_watches_it_and_follows_a_mismatch() {
    let scratch = Scratch::with_sample(3000);
    let transactions = &scratch.records()[20].transactions;
    let index = transactions.iter().position(|tx| tx.output.write(TOKEN).is_some()).unwrap();
    scratch.alter(20, |block| block.transactions[index].output.gas_used = 77);
    let server = scratch.serve("");
    let browser = Browser::start(&scratch);
    browser.open(&server.0.url);
    browser.shows(&["3,000", "Transactions by fork", "osaka", "None yet"]);

    browser.fill("blocks", "<b>9-1</b>\n");
    browser.shows(&["`<b>9` is not a block number"]);
    assert_eq!(browser.evaluate("document.querySelector('[aria-invalid=true]').name"), "blocks");
    browser.fill("blocks", "21-");
    browser.fill("repeat", "10000\n");
    browser.shows(&["Job 1: replay", "processing", "tx/s", "% done"]);
    browser.screenshot("progress");
    browser.click("Cancel");
    browser.shows(&["canceled"]);

    browser.click("substate");
    browser.shows(&["#1 replay"]);
    browser.click("Start");
    browser.shows(&["Job 2: replay", "2,999", "mismatched", "gas_used", "Rows as CSV"]);
    browser.screenshot("replay");
    browser.click(&format!("20:{index}"));
    let slot = transactions[index].output.write(TOKEN).unwrap().storage[0];
    browser.shows(&[
        "The replay differs",
        "State differences",
        &format!("slot {:#x}", slot.key),
        &format!("{:#x}", slot.value),
    ]);
    browser.screenshot("transaction");

    browser.fill("query", "20\n");
    browser.shows(&["Block 20", &format!("Transactions ({})", transactions.len())]);
    browser.screenshot("block");
    browser.fill("query", &format!("{TOKEN}\n"));
    browser.shows(&["Transactions that reach it", "More"]);
    browser.fill("query", "900:0\n");
    browser.shows(&["transaction 900:0 is not in the archive"]);

    browser.click("substate");
    browser.click("verify");
    browser.click("Start");
    browser.shows(&["Job 3: verify", "pass", "contracts"]);
    browser.click("Delete");
    browser.shows(&["#2 replay"]);
    assert_eq!(server.get("/v1/jobs")["total"], 2);

    assert_eq!(browser.script_errors(), [(); 0].map(|()| json!(null)));
    let outside = "performance.getEntriesByType('resource').filter(({ name }) => !name.startsWith(origin)).length";
    assert_eq!(browser.evaluate(outside), 0);
}

#[test]
#[cfg_attr(not(all(chromedriver, shared_data)), ignore = "needs Chromium and ../shared")]
fn the_page_asks_for_the_token_and_records_from_a_source() {
    let scratch = Scratch::new();
    let server = scratch.serve(&format!(
        "token = 'open-sesame'\nsources.bundles.paths = ['{}']",
        shared("mainnet")
    ));
    let browser = Browser::start(&scratch);
    browser.open(&server.0.url);
    browser.fill("token", "wrong\n");
    browser.shows(&["not the server's token"]);
    browser.fill("token", "open-sesame\n");
    browser.shows(&["The archive is empty"]);
    for kind in ["record", "verify", "replay"] {
        browser.click(kind);
        browser.click("Start");
        browser.shows(&["pass", "14,707"]);
        browser.click("substate");
        browser.shows(&["Start a job"]);
    }
    browser.shows(&["mainnet", "frontier", "#3 replay"]);
    browser.screenshot("overview");
    assert!(browser.script_errors().is_empty());
}

#[test]
#[cfg_attr(not(all(chromedriver, shared_data)), ignore = "needs Chromium and ../shared")]
fn each_analysis_starts_from_the_form_and_has_its_charts() {
    let scratch = Scratch::with_mainnet();
    let server = scratch.serve("");
    let browser = Browser::start(&scratch);
    for (kind, phrases) in [
        ("fork", ["finished", "a higher limit cures it", "Each fork over the calls"]),
        ("deadcode", ["redundant store", "Wasted gas per transaction", "SSTORE"]),
        ("profile", ["all frames", "ecrecover", "slots"]),
    ] {
        browser.open(&server.0.url);
        browser.click(kind);
        browser.click("Start");
        browser.shows(&phrases);
        browser.screenshot(kind);
    }
    for (kind, phrases) in [
        ("fuzz", ["added by fuzzing", "recorded edges"]),
        ("model", ["State machines", "0xd0e30db0"]),
    ] {
        browser.open(&server.0.url);
        browser.click(kind);
        browser.fill("address", "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2\n");
        browser.shows(&phrases);
        browser.screenshot(kind);
    }
    assert!(browser.script_errors().is_empty());
}

#[test]
#[cfg_attr(not(chromedriver), ignore = "needs Chromium: make tools")]
fn a_user_writes_a_scenario_runs_it_and_takes_the_file() {
    let scratch = Scratch::with_shop();
    let server = scratch.serve("");
    let browser = Browser::start(&scratch);
    browser.open(&server.0.url);
    browser.click("New scenario");
    browser.upload("artifact", &scratch.path("Shop.json"));
    browser.shows(&["balances[address]", "enum Shop.Tier: Standard, Gold"]);
    browser.fill("uint64 saleSeconds", "1 day");
    browser.click("Set");
    browser.fill("to", "bobb");
    browser.click("+ call");
    browser.fill("call", "shop.buy(Gold, 2)");
    browser.fill("value", "3 ether");
    browser.click("+ expect variable");
    browser.fill("variable", "shop.balances[alice]");
    browser.fill("is", "2");
    browser.click("Run");
    browser.shows(&["set.shop.owner", "the nearest is `bob`"]);
    browser.fill("to", "bob");
    browser.click("Run");
    browser.shows(&["pass", "shop.products[Gold].stock", "emits shop.Bought(alice, Gold, 2,"]);
    browser.screenshot("editor");
    browser.click("Download the file");
    wait_for("the file", || scratch.path("scenario.yaml").exists().then_some(()));
    let steps = &scratch.json(&["scenario", "scenario.yaml"])["scenarios"][0]["steps"];
    assert_eq!(steps[1]["checks"][0]["found"], "2");
    browser.open(&format!("{}/#/jobs/2", server.0.url));
    browser.shows(&["Job 2: scenario", "shop.orders[0].tier"]);
    assert_eq!(browser.script_errors(), [json!(null); 0]);
}
