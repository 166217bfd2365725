//! Every screen on mainnet's blocks. The pictures are saved under `target/tmp/screenshots`.

use super::Browser;
use crate::support::Scratch;
use serde_json::json;

const WETH: &str = "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2";
const PHONE_WIDTH: u32 = 390;

impl Browser {
    /// On a phone, nothing may stick out, and no cell may stand at a few letters a line.
    #[track_caller]
    fn look_at(&self, name: &str, phrases: &[&str]) {
        self.shows(phrases);
        for (width, scheme) in
            [(PHONE_WIDTH, "light"), (PHONE_WIDTH, "dark"), (1280, "dark"), (1280, "light")]
        {
            self.emulate(width, scheme);
            self.screenshot(&format!("{name}-{width}-{scheme}"));
            assert_eq!(self.evaluate("document.documentElement.scrollWidth"), width, "{name}");
            assert_eq!(
                self.evaluate("document.querySelector('#search input').offsetWidth > 300"),
                true
            );
            let squeezed = "[...document.querySelectorAll('td, dd')]
                .filter((it) => it.offsetWidth > 0 && it.offsetWidth < 50 && it.innerText.length > 12)";
            assert_eq!(
                self.evaluate(&format!("{squeezed}.map((it) => it.innerText)")),
                json!([]),
                "{name}"
            );
        }
    }
}

#[test]
#[cfg_attr(not(all(chromedriver, shared_data)), ignore = "needs Chromium and ../shared")]
fn the_archive_and_its_transactions() {
    let scratch = Scratch::with_mainnet();
    let server = scratch.serve("");
    let browser = scratch.browse(&server, "");
    browser.look_at("home", &["mainnet", "14,707"]);
    browser.click("Archive");
    let ranges = server.get("/v1/archive")["ranges"].as_array().unwrap().len();
    browser.look_at("archive", &["frontier", "cancun", &format!("{ranges} ranges of blocks")]);
    browser.fill("query", "19,932,703\n");
    browser.look_at("block", &["Block 19932703", "→"]);
    browser.fill("query", &format!("{}\n", WETH.to_uppercase()));
    browser.look_at("contract", &["Transactions that reach it", "More"]);

    browser.fill("query", "19932703:56\n");
    browser.look_at(
        "transaction",
        &[
            "Calls (49)",
            "WETH·6cc2.withdraw(4671009939029819)",
            "+2.060126796771262879 WETH",
            "/rpc/19932703:56",
        ],
    );
    let frames = "[...document.querySelectorAll('.flame button')]
        .filter((it) => it.style.getPropertyValue('--row') === '1').map((it) => it.offsetLeft)";
    let starts: Vec<u64> = serde_json::from_value(browser.evaluate(frames)).unwrap();
    assert!(starts.len() > 2 && starts.is_sorted(), "{starts:?}");

    browser.choose("to", "amsterdam");
    browser.click("Compare");
    browser.shows(&["Without the change", "337,020 gas", "fails: OutOfGas"]);
    // The override's number is above what JavaScript's can hold.
    let nonce = 3_000_000_000_000_000_099_u64;
    scratch.write(
        "override.json",
        json!({ WETH: { "code": "0x303160005260206000fd", "balance": nonce } }).to_string(),
    );
    browser.choose("to", "default");
    browser.upload("override", &scratch.path("override.json"));
    browser.shows(&["override.json"]);
    browser.click("Compare");
    browser.until(&format!("!!document.querySelector('.result [title$=\"{nonce:x}\"]')"));

    browser.fill("query", "15537394:25\n");
    browser.shows(&["show 10,001 events", "Movements (10,000)", "Init code"]);
    assert_eq!(browser.evaluate("document.querySelectorAll('*').length < 5000"), true);
}

#[test]
#[cfg_attr(not(all(chromedriver, shared_data)), ignore = "needs Chromium and ../shared")]
fn each_analysis_starts_from_the_form_and_leads_to_its_transactions() {
    let scratch = Scratch::with_mainnet();
    let server = scratch.serve("");
    let browser = scratch.browse(&server, "jobs");
    browser.choose("type", "fork");
    browser.choose("to", "amsterdam");
    browser.fill("blocks", "17M-\n");
    browser.look_at("fork", &["finished", "to amsterdam", "a higher limit cures it"]);
    browser.click("broken: ");
    browser.look_at("rows", &["rows of the job's", "fixed_gas"]);
    browser.click("17106222:38");
    browser.look_at(
        "row",
        &["in job 1", "Under the rules of job 1", "fails: OutOfGas", "As it was recorded"],
    );
    browser.choose("to", "osaka");
    browser.lacks("Under the rules of job 1");
    browser.until("!!document.querySelector('.result.outdated')");
    browser.click("Compare");
    browser.shows(&["The change: ", "to fork osaka."]);

    for (kind, phrases) in [
        ("deadcode", ["redundant store", "SSTORE"]),
        ("profile", ["all frames", "ecrecover"]),
        ("conflicts", ["wait for no other", "Access lists"]),
        ("fuzz", ["added by fuzzing", "recorded edges"]),
        ("model", ["State machines", "0xd0e30db0"]),
    ] {
        browser.click("Jobs");
        browser.choose("type", kind);
        if kind == "fuzz" {
            browser.fill("address", WETH);
            browser.fill("executions", "20,000");
        }
        browser.click("Start");
        browser.look_at(kind, &phrases);
    }
    // From a contended key to the transactions that wait for it.
    browser.open(&format!("{}/#/jobs/4", server.0.url));
    browser.until("!!document.querySelector('td a[href*=contended]')");
    browser.evaluate("document.querySelector('td a[href*=contended]').click()");
    browser.look_at("contended", &["reader", "writer", "The other columns are of the whole block"]);
    browser.evaluate("document.querySelector('td a[href*=\"4/blocks/\"]').click()");
    browser.look_at("block-row", &["The block's result in this job", "Its transactions"]);
    browser.click("Jobs");
    browser.look_at("jobs", &["6 of 6 jobs"]);
    browser.open(&format!("{}/#/scenario?from=19932703:56", server.0.url));
    browser.press("Run", 1, 0);
    browser.look_at("scenario", &["PASS"]);
}
