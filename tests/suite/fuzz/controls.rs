//! Starting from a scenario, choosing senders and functions, writing invariants, and sources.

use super::{CASES, oracles};
use crate::support::{Scratch, nodes::tool};
use itertools::Itertools;
use serde_json::{Value, json};

fn summaries(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    let titles =
        findings.map(|finding| finding["summary"].as_str().unwrap().split('`').nth(1).unwrap());
    titles.sorted().dedup().collect()
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn properties_are_invariants_and_senders_and_functions_can_be_chosen() {
    let scratch = Scratch::with_case("contracts: { target: { is: Properties } }");
    let broken =
        |flags: &[&str]| summaries(&scratch.search(&[&["setup.yaml"], flags].concat())).join(" ");
    assert_eq!(broken(&[]), "target.echidna_capped() target.invariant_small()");
    assert_eq!(broken(&["--sender", "alice,stranger"]), "target.invariant_small()");
    assert_eq!(broken(&["--exclude", "add"]), "target.echidna_capped()");
    assert_eq!(broken(&["--exclude", "target.setCap(uint64)", "--exclude", "invariant_small"]), "");

    let report = scratch.search(&["setup.yaml", "--sender", "bob"]);
    let calls = report["findings"][0]["calls"].as_array().unwrap();
    assert!(calls.iter().all(|call| call.as_str().unwrap().starts_with("bob calls target.add(")));
    scratch.refuses(&["fuzz", "setup.yaml", "--exclude", "setCop"], &["the nearest is `setCap`"]);
    scratch.refuses(&["fuzz", "setup.yaml", "--sender", "alise"], &["the nearest is `alice`"]);
    scratch
        .refuses(&["fuzz", "setup.yaml", "--target", "alice"], &["there is no contract `alice`"]);
    scratch.refuses(&["fuzz", "setup.yaml", "--blocks", "5"], &["a scenario says itself"]);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn an_invariant_takes_variables_and_nested_calls_and_its_finding_needs_no_names() {
    let scratch = Scratch::with_case("contracts: { target: { is: Capped } }");
    let invariant = "drift == -3 && (held[stranger] * 1 ether < 50 ether || held(owner()) > cap)";
    let report = scratch.search(&["setup.yaml", "--invariant", invariant, "--sender", "stranger"]);
    assert_eq!(summaries(&report), [invariant]);
    let finding = &report["findings"][0];
    let again = scratch.report(&["fuzz", "--reproduce", finding["file"].as_str().unwrap()], 1);
    assert_eq!(again["findings"][0]["summary"], finding["summary"]);
    scratch.run(&["scenario", finding["scenario_file"].as_str().unwrap()], 1);

    // With no ABI, the type of the inner result is found by asking.
    let target = scratch.record_case();
    let report = scratch.search(&[&target, "--invariant", "held(owner()) < 10"]);
    assert_eq!(oracles(&report), ["invariant"]);
    for (subject, invariant, refusal) in [
        (
            "setup.yaml",
            "totl <= cap",
            "is mistyped: there is no variable, account or contract `totl`; the nearest is `total`",
        ),
        (
            "setup.yaml",
            "totl() <= cap",
            "is mistyped: there is no function `totl`; the nearest is `total`",
        ),
        (
            "setup.yaml",
            "total + 5 > cap",
            "does not hold at the start: `total` is 0, `cap` is 1000",
        ),
        ("setup.yaml", "total = cap", "mistyped: expected an operator such as `==` before `= cap`"),
        ("setup.yaml", "1 < 2", "reads nothing of the state"),
        (&target, "totl() > 0", "is mistyped: 0x"),
        (&target, "total() > 0", "does not hold at the start: `total()` is 0"),
    ] {
        scratch.refuses(&["fuzz", subject, "--invariant", invariant], &[refusal]);
    }
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn with_a_source_findings_have_lines_and_coverage_is_lcov() {
    let scratch = Scratch::new();
    let lines = [
        "contract Gate {",
        "    uint256 count;",
        "    function pass(uint256 code) external {",
        "        count++;",
        "        assert(code != 4242);",
        "        if (msg.sender == address(1))",
        "            count = 0;",
        "    }",
        "}",
    ];
    scratch.write("Gate.sol", lines.join("\r\n"));
    scratch.write("setup.yaml", "contracts: { gate: { source: Gate.sol } }");
    let solc = tool("solc");
    let fuzz = ["fuzz", "setup.yaml", "--executions", "2000", "--solc", solc.to_str().unwrap()];
    let text = scratch.text(&[&fuzz[..], &["--lcov", "lcov.info"]].concat(), 1);
    assert!(text.starts_with("assertion in gate at Gate.sol:5 (confirmed)"), "{text}");
    assert!(
        text.contains("1. the stranger calls gate.pass(4242)") && text.lines().count() <= 24,
        "{text}"
    );

    let lcov = std::fs::read_to_string(scratch.path("lcov.info")).unwrap();
    let counts = lcov.lines().filter_map(|line| line.strip_prefix("DA:")?.split_once(','));
    let has_run = counts.map(|(line, count)| (line, count != "0")).collect_vec();
    assert_eq!(has_run, [("4", true), ("5", true), ("6", true), ("7", false)]);
    assert!(
        lcov.starts_with("TN:\nSF:Gate.sol\n") && lcov.ends_with("LF:4\nLH:3\nend_of_record\n")
    );

    scratch.write("setup.yaml", "contracts: { gate: { code: '0x600160005500' } }");
    scratch.refuses(&[&fuzz[..], &["--lcov", "lcov.info"]].concat(), &["lcov needs a .sol file"]);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_job_starts_from_a_scenario_too() {
    let scratch = Scratch::new();
    let output: Value = serde_json::from_str(&CASES).unwrap();
    let artifact = &output["contracts"]["cases.sol"]["Properties"];
    let server = scratch.serve("");
    let scenario = json!({ "contracts": { "target": { "artifact": artifact } } });
    let id = server.submit(
        &json!({ "type": "fuzz", "scenario": scenario, "executions": 3000, "sender": "stranger" }),
    );
    assert_eq!(summaries(&server.finished(id)["result"]), ["target.invariant_small()"]);
}
