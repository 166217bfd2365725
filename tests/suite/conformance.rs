//! Ethereum's consensus tests, and that the runner notices when a case does not hold.

use crate::support::{Scratch, shared};
use serde_json::{Value, json};
use std::fs::File;

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn no_consensus_case_fails() {
    let report = Scratch::new().json(&["conformance", "--engine", "evm2", &shared("consensus")]);
    // The data's notes count 77,347 cases: 4,172 on Constantinople and 148 with branches, 19 being both.
    let skips = json!({ "Constantinople (EIP-1283)": 4153, "competing branches": 148, "Ethash seal fault": 6,
 "evm2 cannot be told that an address without code has storage (EIP-7610)": 141 });
    assert_eq!((&report["failed"], &report["skips"]), (&0.into(), &skips));
    assert_eq!(report["passed"].as_u64().unwrap() + report["skipped"].as_u64().unwrap(), 77_347);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn a_case_that_does_not_hold_fails() {
    let packed =
        zstd::Decoder::new(File::open(shared("consensus/eest-static.tar.zst")).unwrap()).unwrap();
    let mut archive = tar::Archive::new(packed);
    let file =
        archive.entries().unwrap().map(Result::unwrap).find(|entry| entry.size() > 0).unwrap();
    let cases: serde_json::Map<_, _> = serde_json::from_reader(file).unwrap();
    let real = cases.into_iter().next().unwrap().1;

    let scratch = Scratch::new();
    scratch.write("case.json", json!({ "one": real }).to_string());
    assert_eq!(scratch.json(&["conformance", "."])["passed"], 1);

    type Change = fn(&mut Value);
    let cases: [(Change, &str); 5] = [
        (|case| case["lastblockhash"] = json!(format!("0x{:064}", 0)), "the last block's hash"),
        (|case| case["postState"] = json!({}), "the final state's root"),
        (|case| case["blocks"][0]["blockHeader"] = Value::Null, "is invalid, and was accepted"),
        (|case| case["network"] = json!("Berlin"), "block 1: the header has baseFeePerGas"),
        (|case| case["network"] = json!("Lisbon"), "unknown network"),
    ];
    for (change, expected) in cases {
        let mut altered = real.clone();
        change(&mut altered);
        scratch.write("case.json", json!({ "one": altered }).to_string());
        let problem = &scratch.report(&["conformance", "case.json"], 1)["failures"][0]["problem"];
        assert!(problem.as_str().unwrap().contains(expected), "{problem}");
    }
    scratch.write("case.json", "{}");
    scratch.refuses(&["conformance", "case.json"], &["no case was run"]);
}
