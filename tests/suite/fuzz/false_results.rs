//! What must not be reported, and runs that must not pass for having found nothing.

use super::{found_alone, oracles};
use crate::support::Scratch;
use alloy_primitives::Address;
use serde_json::json;

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_contract_sends_only_what_its_code_sends() {
    let scratch = Scratch::with_case(
        "contracts: { target: { is: Coin }, safe: { is: Safe, args: [target] } }
steps:
  - call: target.approve(safe, max)
  - call: safe.deposit(100 ether)
  - call: safe.withdraw(1 ether)",
    );
    let coin = scratch.record_case();
    let deployer: Address = scratch.records()[0].transactions[0].message.from;
    let safe = deployer.create(1).to_string();
    let solvent = format!("balanceOf({safe}) >= {safe}.total()");
    assert_eq!(oracles(&scratch.search(&[&coin, "--invariant", &solvent])), [""; 0]);
    // Named as a sender, it does give its tokens away.
    let report = scratch.search(&[&coin, "--invariant", &solvent, "--sender", &safe]);
    assert!(oracles(&report).contains(&"invariant"));
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_price_feed_that_history_never_asked_is_loaded() {
    let scratch = Scratch::with_case(
        "contracts: { feed: { is: Feed }, target: { is: Shop, args: [feed] } }
steps: [call: feed.post(123456789)]",
    );
    let shop = scratch.record_case();
    // The shop's last transaction is before the price, so the search has to start later.
    let report = scratch.search(&[&shop, "--at", "3:0", "--executions", "3000"]);
    assert_eq!(oracles(&report), ["assertion"]);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_run_in_which_nothing_succeeds_says_why() {
    let scratch = Scratch::with_case("contracts: { target: { is: Closed } }");
    let phrases = ["no call has changed the state", "target.store: 0 of ", "not open yet"];
    scratch.refuses(&["fuzz", "setup.yaml", "--executions", "500"], &phrases);

    let scratch = Scratch::with_case("contracts: { target: { is: Handler } }");
    let fuzz = ["fuzz", "setup.yaml", "--executions", "500"];
    let text = scratch.text(&fuzz, 0);
    assert!(
        text.contains("cheat codes are not supported: 1 function, such as target.skip"),
        "{text}"
    );
    scratch.refuses(&[&fuzz[..], &["--exclude", "note"]].concat(), &["Foundry's cheat codes"]);
    let report = scratch.json(&fuzz);
    let functions = report["contracts"][0]["calls"].as_array().unwrap();
    let skip = functions.iter().find(|function| function["name"] == "target.skip").unwrap();
    assert!(skip["calls"].as_u64() > Some(50) && skip["successes"] == 0, "{skip}");
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn an_assertion_behind_millions_of_gas_is_found() {
    let scratch = Scratch::with_case("contracts: { target: { is: Hungry } }");
    let report = scratch.search(&["setup.yaml", "--executions", "12000", "--exclude", "notes"]);
    assert_eq!(oracles(&report), ["assertion"]);
    scratch.run(&["scenario", report["findings"][0]["scenario_file"].as_str().unwrap()], 1);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn vesting_is_no_game_of_chance() {
    assert_eq!(oracles(&found_alone("Vesting")), [""; 0]);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn one_instruction_gives_one_finding() {
    let report = found_alone("Careless");
    assert_eq!(oracles(&report), ["reentrancy", "ether_gain", "exception_disorder"]);
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn time_passes_at_any_step_and_no_idle_step_is_left() {
    let report = found_alone("Patient");
    let steps = report["findings"][0]["reproducer"]["steps"].as_array().unwrap();
    assert_eq!(json!([oracles(&report), steps.len()]), json!([["assertion"], 2]));
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_token_that_cannot_fail_breaks_no_invariant_and_no_assertion() {
    let scratch = Scratch::with_case(
        "contracts: { coin: { is: Coin }, target: { is: Trusting, args: [coin] } }
steps: ['call': 'coin.approve(target, max)', 'call': 'target.put(5 ether)']",
    );
    let invariant = "coin.balanceOf(target) >= total";
    let report = scratch.search(&["setup.yaml", "--target", "target", "--invariant", invariant]);
    assert_eq!(oracles(&report), [""; 0]);
}
