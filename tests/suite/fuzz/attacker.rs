//! What the stranger can do, and where its values come from.

use super::{found_alone, oracles};
use crate::support::Scratch;
use alloy_primitives::keccak256;
use serde_json::json;

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_callback_makes_several_calls_with_ether_and_returns_what_is_checked() {
    let report = found_alone("Demanding");
    let finding =
        report["findings"].as_array().unwrap().iter().find(|it| it["oracle"] == "assertion");
    let act = &finding.unwrap_or_else(|| panic!("{:#}", report["contracts"][0]["calls"]))["reproducer"]
        ["steps"][0]["reaction"]["act"];
    assert!(
        act["returns"].as_str().unwrap().starts_with(&keccak256("Borrower.onLoan").to_string())
    );
    assert_eq!(act["calls"].as_array().unwrap().len(), 2);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn texts_of_the_code_fields_of_events_and_new_addresses_feed_later_calls() {
    for name in ["Greeter", "Tickets"] {
        assert_eq!(oracles(&found_alone(name)), ["assertion"], "{name}");
    }
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_callee_that_history_never_called_can_fail() {
    let report = found_alone("Notifier");
    assert_eq!(
        json!([oracles(&report), report["unconfirmed"]]),
        json!([["exception_disorder"], 0])
    );
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn an_invariant_is_pursued_past_its_trivial_break_and_towards_its_bound() {
    let scratch = Scratch::with_case("contracts: { target: { is: Capped } }");
    let report =
        scratch.search(&["setup.yaml", "--invariant", "total <= cap", "--executions", "40000"]);
    let findings = report["findings"].as_array().unwrap().iter();
    let calls = Vec::from_iter(
        findings.map(|it| serde_json::from_value::<Vec<String>>(it["calls"].clone()).unwrap()),
    );
    assert!(calls.iter().any(|calls| calls.last().unwrap().contains("setCap")), "{calls:?}");
    // No call adds more than 30, and the cap is 1,000.
    let is_by_strangers =
        |calls: &Vec<String>| calls.iter().all(|call| call.starts_with("the stranger"));
    assert!(calls.iter().any(|calls| calls.len() >= 34 && is_by_strangers(calls)), "{calls:?}");
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn the_price_that_a_call_asks_for_is_paid() {
    let report = found_alone("Raffle");
    assert!(oracles(&report).contains(&"assertion"), "{report}");
}
