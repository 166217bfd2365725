//! `token_gain`, `takeover` and `overflow`, and what looks like them.

use super::{found_alone, oracles};
use crate::support::Scratch;
use serde_json::json;

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn trades_fees_an_owners_acts_and_free_tokens_are_no_theft() {
    let scratch = Scratch::with_case(
        "contracts:
  one: { is: FreeCoin }
  other: { is: Coin }
  target: { is: Exchange, args: [one, other] }
steps:
  - call: one.transfer(target, 10000 ether)
  - call: other.transfer(target, 10000 ether)
  - call: one.approve(target, max)
  - call: target.swap(true, 5 ether, bob)",
    );
    let report = scratch.search(&[&scratch.record_case()]);
    assert_eq!(
        json!([oracles(&report), report["contracts"][0]["tokens"].as_array().unwrap().len()]),
        json!([[], 2])
    );
    // Here the token's `mint` is called too.
    assert_eq!(oracles(&scratch.search(&["setup.yaml"])), [""; 0]);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn an_airdrop_that_history_shows_is_a_gift() {
    let scratch = Scratch::with_case(
        "contracts: { coin: { is: Coin }, target: { is: Airdrop, args: [coin] } }
steps:
  - call: coin.transfer(target, 1000 ether)
  - { call: target.claim(), from: alice }",
    );
    assert_eq!(oracles(&scratch.search(&[&scratch.record_case()])), [""; 0]);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_loan_against_the_strangers_stake_is_no_theft() {
    let scratch = Scratch::with_case(
        "contracts: { coin: { is: Coin }, target: { is: Lender, args: [coin] } }
steps:
  - call: coin.approve(target, max)
  - call: target.supply(1000 ether)
  - call: target.borrow(1 ether)",
    );
    assert_eq!(oracles(&scratch.search(&[&scratch.record_case()])), [""; 0]);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn thefts_are_ranked_by_their_loss_and_dust_is_left_out() {
    let losses = |most: &str| {
        let scratch = Scratch::with_case(&format!(
            "contracts: {{ coin: {{ is: Coin }}, target: {{ is: Leaky, args: [coin, {most}], value: 9 ether }} }}
steps: ['call': 'coin.transfer(target, 1000 ether)']"
        ));
        let report = scratch.search(&["setup.yaml", "--target", "target", "--executions", "3000"]);
        let findings = report["findings"].as_array().unwrap().iter();
        json!(Vec::from_iter(findings.map(|it| json!([it["oracle"], it["loss"]["amount"]]))))
    };
    let ether = |count: u64| format!("{:#x}", count * 10u64.pow(18));
    assert_eq!(losses("3 ether"), json!([["token_gain", ether(6)], ["ether_gain", ether(3)]]));
    assert_eq!(losses("1000"), json!([]));
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_role_that_is_taken_is_a_takeover_and_one_that_is_bought_is_not() {
    assert_eq!(oracles(&found_alone("PrivateBoss")), ["takeover"]);
    assert_eq!(oracles(&found_alone("OpenRoles")), ["takeover"]);
    assert_eq!(oracles(&found_alone("Auction")), [""; 0]);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn only_arithmetic_that_wraps_by_mistake_is_an_overflow() {
    for name in ["WideWrap", "NarrowWrap", "CountDown"] {
        assert_eq!(oracles(&found_alone(name)), ["overflow"], "{name}");
    }
    let report = found_alone("SoundArithmetic");
    assert_eq!(oracles(&report), [""; 0], "{}", report["findings"][0]["calls"]);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_payout_that_can_be_drawn_twice_is_no_interest() {
    for (keeps_books, expected) in [(false, &["token_gain"][..]), (true, &[])] {
        let scratch = Scratch::with_case(&format!(
            "contracts: {{ coin: {{ is: Coin }}, target: {{ is: Locker, args: [coin, {keeps_books}] }} }}
steps: ['call': 'coin.approve(target, max)', 'call': 'target.lock(1000 ether)']"
        ));
        let report = scratch.search(&[&scratch.record_case(), "--executions", "30000"]);
        assert_eq!(oracles(&report), expected);
    }
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_call_within_a_list_and_a_forgotten_list_of_payees_are_thefts() {
    for target in ["Batcher, args: [coin]", "Bounty, args: [coin, alice]"] {
        let claim =
            if target.contains("alice") { "{ call: target.claim(), from: alice }" } else { "" };
        let scratch = Scratch::with_case(&format!(
            "contracts: {{ coin: {{ is: Coin }}, target: {{ is: {target} }} }}
steps: [{{ call: 'coin.transfer(target, 1000 ether)' }}, {claim}]"
        ));
        let report = scratch.search(&["setup.yaml", "--target", "target"]);
        assert_eq!(oracles(&report), ["token_gain"], "{target}");
    }
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn buying_the_owners_place_is_no_takeover() {
    assert_eq!(oracles(&found_alone("ForSale")), [""; 0]);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_list_of_calls_behind_a_payment_takes_what_users_have_approved() {
    let scratch = Scratch::with_case(
        "contracts: { coin: { is: Coin }, target: { is: Bridge } }
steps:
  - call: coin.approve(target, max)
  - call: target.bridge(coin, 10 ether, [])",
    );
    assert_eq!(oracles(&scratch.search(&["setup.yaml", "--target", "target"])), ["token_gain"]);
}
