//! Starting, watching, listing and ending jobs.

use crate::{
    server::{endless, progressing},
    support::{Scratch, nodes::send, signal},
};
use alloy_primitives::Address;
use serde_json::json;
use substate_sample::{POOL, TOKEN};

const LISTED_ROWS: &str = "document.querySelectorAll('tbody tr').length";

#[test]
#[cfg_attr(not(chromedriver), ignore = "needs Chromium: make tools")]
fn a_mismatch_leads_to_its_row_and_its_transaction() {
    let scratch = Scratch::with_sample(3000);
    let transactions = &scratch.records()[20].transactions;
    let index = transactions.iter().position(|tx| tx.output.write(TOKEN).is_some()).unwrap();
    scratch.alter(20, |block| block.transactions[index].output.gas_used = 77);
    let server = scratch.serve("");
    let browser = scratch.browse(&server, "");
    browser.shows(&["3,000", "None yet"]);

    browser.fill("blocks", "<b>9-1</b>\n");
    browser.shows(&["`<b>9` is not a block number"]);
    assert_eq!(browser.evaluate("document.querySelector('[aria-invalid=true]').name"), "blocks");
    browser.fill("blocks", "");
    browser.click("More options");
    browser.fill("seed", "3000000000000000099");
    browser.press("Start", 2, 30);
    browser.shows(&["Job 1: replay", "found a fault", "seed 3000000000000000099", "gas_used"]);
    assert_eq!(server.get("/v1/jobs")["total"], 1);
    browser.click("Report as JSON");
    let report: serde_json::Value = scratch.downloaded("job-1.json").parse().unwrap();
    assert_eq!(report["request"]["seed"], 3_000_000_000_000_000_099_u64);
    assert_eq!(report["result"]["mismatched"], 1);

    browser.click("2,999");
    browser.shows(&["100 rows so far"]);
    browser.press("More", 2, 30);
    browser.shows(&["200 rows so far"]);
    let places =
        "new Set([...document.querySelectorAll('td:first-child')].map((it) => it.innerText))";
    assert_eq!(browser.evaluate(&format!("[{LISTED_ROWS}, {places}.size]")), json!([200, 200]));
    browser.fill("where", "matced = false\n");
    browser.shows(&["there is no column `matced`"]);
    browser.fill("where", "matched = false\n");
    browser.shows(&["1 row of the job's 3,000"]);
    browser.click(&format!("20:{index}"));
    let slot = transactions[index].output.write(TOKEN).unwrap().storage[0];
    browser.shows(&[
        "in job 1",
        "The replay differs from the record",
        "77",
        &format!("slot[{:.8}…", format!("{:#x}", slot.key)),
    ]);
    browser.screenshot("mismatch");

    let outside =
        "performance.getEntriesByType('resource').filter(({ name }) => !name.startsWith(origin))";
    assert_eq!(browser.evaluate(outside), json!([]));
}

#[test]
#[cfg_attr(not(chromedriver), ignore = "needs Chromium: make tools")]
fn canceling_destroys_nothing_and_a_lost_server_is_told() {
    let scratch = Scratch::with_sample(3000);
    let mut server = scratch.serve("");
    let fuzz = json!({ "type": "fuzz", "address": POOL, "with": TOKEN, "executions": 1_u64 << 40 });
    server.submit(&fuzz);
    let browser = scratch.browse(&server, "jobs/1");
    browser.shows(&["running", "tx/s"]);
    crate::support::nodes::wait_for("a finding", || {
        (server.job(1)["progress"]["findings"] != 0).then_some(())
    });
    browser.press("Cancel", 2, 400);
    browser.shows(&["It was canceled at", "covers only what it had done", "ether gain"]);
    browser.click("Delete this job");
    browser.ask_for("alert/dismiss");
    assert_eq!(server.job(1)["status"], "canceled");

    progressing(&server, server.submit(&endless()));
    browser.open(&format!("{}/#/jobs/2", server.0.url));
    browser.shows(&["running"]);
    signal(&server.0.process, "KILL");
    server.0.process.wait().unwrap();
    browser.shows(&["The server does not answer", "not known", "the last that were known"]);
    browser.lacks("tx/s");
    browser.click("Cancel");
    browser.shows(&["“Cancel” has failed"]);
    browser.ask_for("back");
    browser.click("Report as JSON");
    browser.shows(&["“Report as JSON” has failed"]);
    browser.click("Delete this job");
    browser.ask_for("alert/accept");
    browser.shows(&["“Delete this job” has failed"]);
}

#[test]
#[cfg_attr(not(chromedriver), ignore = "needs Chromium: make tools")]
fn the_list_and_the_form_stay_as_the_user_has_left_them() {
    let scratch = Scratch::with_sample(3000);
    let server = scratch.serve("");
    for _ in 0..22 {
        server.finished(server.submit(&json!({ "type": "replay", "blocks": 5 })));
    }
    server.finished(server.submit(&json!({ "type": "fuzz", "address": Address::repeat_byte(9) })));
    let fuzz = json!({ "type": "fuzz", "address": POOL, "with": TOKEN, "executions": 20_000 });
    server.finished(server.submit(&fuzz));
    server.submit(&json!({ "type": "fuzz", "address": TOKEN, "executions": 1_u64 << 40 }));
    let browser = scratch.browse(&server, "jobs");
    browser.shows(&["20 of 25 jobs", "executions 20000"]);
    let badges =
        "[...document.querySelectorAll('td .badge')].slice(1, 4).map((it) => it.innerText)";
    assert_eq!(browser.evaluate(badges), json!(["found a fault", "could not run", "passed"]));

    // The list is asked for again while the button is down, and while a link has the focus.
    browser.fill("blocks", "7-9");
    browser.choose("type", "fork");
    browser.choose("to", "osaka");
    browser.choose("schedule choice", "eip-7904");
    browser.click("More jobs");
    browser.until(&format!("{LISTED_ROWS} === 25"));
    browser.evaluate("(window.focused = document.querySelector('tbody a')).focus()");
    server.submit(&json!({ "type": "verify" }));
    browser.shows(&["#26 verify"]);
    assert_eq!(browser.evaluate("document.activeElement === focused"), true);
    browser.press("#1 replay", 1, 1100);
    browser.shows(&["Job 1: replay"]);
    assert_eq!(browser.evaluate("scrollY"), 0);
    browser.ask_for("back");
    browser.until(&format!("{LISTED_ROWS} === 26 && scrollY > 0"));
    assert_eq!(["type", "blocks", "to"].map(|name| browser.value(name)), ["fork", "7-9", "osaka"]);
    server.ask("POST /v1/jobs/25/cancel", None);

    browser.click("Start");
    browser.shows(&["Job 27: fork", "finished"]);
    browser.click("Run again");
    browser.shows(&["as in job 27"]);
    browser.click("Start");
    browser.shows(&["Job 28: fork"]);
    assert_eq!(server.job(28)["request"], server.job(27)["request"]);
    assert!(server.job(28)["request"]["schedule"].is_object());

    browser.click("Jobs");
    browser.choose("type filter", "fuzz");
    browser.choose("status filter", "could not run");
    browser.shows(&["1 of 1 job"]);
    browser.ask_for("refresh");
    browser.shows(&["1 of 1 job", "#23 fuzz"]);
}

#[test]
#[cfg_attr(not(all(chromedriver, anvil)), ignore = "needs Chromium and anvil: make tools")]
fn the_page_asks_for_the_token_and_records_from_a_node() {
    let scratch = Scratch::new();
    let anvil = scratch.anvil(&["--hardfork", "prague"]);
    let payee = Address::repeat_byte(7);
    let receipt = send(&anvil, json!({ "to": payee, "value": "0x1bc16d674ec80001" }));
    let source = format!("[sources.node]\nrpc = '{}'\nfork = 'prague'", anvil.url);
    let server = scratch.serve(&format!("token = 'open-sesame'\n{source}"));
    let browser = scratch.browse(&server, "scenario");
    browser.fill("token", "“open-sesame”\n");
    browser.shows(&["no curly quotes"]);
    browser.ask_for("refresh");
    browser.fill("token", "wrong\n");
    browser.shows(&["not the server's token"]);
    browser.fill("token", "open-sesame\n");
    browser.shows(&["The state to start from"]);

    browser.click("substate");
    let folder = scratch.path("substate-data");
    browser.shows(&["The archive is empty", folder.to_str().unwrap(), "substate record --rpc"]);
    browser.choose("type", "record");
    browser.fill("blocks", "0-1\n");
    browser.shows(&["Job 1: record", "finished"]);

    browser.fill("query", &format!(" {} \n", receipt["blockHash"].as_str().unwrap()));
    browser.shows(&["Block 1", "← 0"]);
    browser.fill("query", &format!("{payee}\n"));
    browser.shows(&["Account", "1 transaction in the archive"]);
    browser.click("1:0");
    browser.shows(&["2.000000000000000001 ETH", "with the token as its password"]);
    browser.fill("query", "1 : 7\n");
    browser.shows(&["transaction 1:7 is not in the archive"]);
    browser.fill("query", &format!("{}\n", "ab".repeat(32)));
    browser.shows(&["No transaction and no block"]);
}
