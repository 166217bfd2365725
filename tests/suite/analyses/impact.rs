//! What a change means once a wallet may choose another gas limit.

use crate::server::untimed;
use crate::support::{
    Scratch,
    lab::{ETHER, Lab, Source},
    nodes::wait_for,
    tx::{GAS_PRICE, SENDER, Tx, call, create},
};
use alloy_primitives::Address;
use serde_json::{Value, json};
use std::fs;
use substate_model::Fork;

const STORER: Address = Address::repeat_byte(0xca);
/// EIP-8037: 64 bytes at 1,530 gas.
const SLOT_STATE_GAS: u64 = 97_920;
const POST_MERGE: [&str; 5] = ["fork", "--to", "amsterdam", "--blocks", "15537394-"];

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

/// Calls the storer with 60,000 gas, or else with all, and then runs `rest` on the result.
fn caller(is_fixed: bool, rest: &str) -> String {
    format!("5f5f5f5f5f73{STORER:x}{}f1{rest}", if is_fixed { "61ea60" } else { "5a" })
}

/// One transaction of each impact under Amsterdam, each in a block of its own.
fn lab_of_impacts() -> Lab {
    let mut lab = Lab::at(Fork::Osaka);
    // It sets the slot that the block's number names.
    lab.code(STORER, "60014355");
    let reverts_on_failure = "602257fe5b00";
    let cases = [
        ("00".to_owned(), 100_000),
        ("5a5f5fa1".into(), 100_000),
        ("60015f55".into(), 50_000),
        (caller(false, ""), 60_000),
        (caller(true, ""), 200_000),
        (caller(true, reverts_on_failure), 200_000),
        ("5f5ffd".into(), 100_000),
        // SLOTNUM.
        ("4b".into(), 100_000),
    ];
    for (number, (code, gas)) in (0x10..).zip(cases) {
        let address = Address::repeat_byte(number);
        lab.code(address, &code).block([Tx { gas, ..call(address) }]);
    }
    // Its call data is now over its limit.
    lab.block([Tx { data: vec![0; 1000].into(), gas: 31_000, ..call(Address::repeat_byte(0x10)) }]);
    lab.record(Source::File);
    lab
}

#[test]
fn each_impact_is_told_from_the_others() {
    let lab = lab_of_impacts();
    let (report, rows) = lab.scratch.rows(&["fork", "--to", "amsterdam"]);
    let impacts = [
        "gas_only",
        "effects_changed",
        "fixable",
        "fixable",
        "broken",
        "broken",
        "already_failing",
        "newly_succeeding",
        "fixable",
    ];
    assert_eq!(column(&rows, "impact"), json!(impacts));
    assert_eq!(
        column(&rows[3..6], "outcome"),
        json!(["output_changed", "output_changed", "newly_failing"])
    );
    assert_eq!(column(&rows[4..6], "fixed_gas"), json!([60_000, 60_000]));
    assert_eq!(column(&rows[4..6], "failing_contract"), json!([STORER, STORER]));
    assert_eq!(column(&rows[4..6], "fails_silently"), json!([true, false]));
    // EIP-2780's call, two pushes, and EIP-8038's cold access and write.
    assert_eq!(rows[2]["least_gas_limit"], 15_000 + 5 + 2_100 + 10_000 + SLOT_STATE_GAS);
    assert_eq!(
        json!([rows[2]["execution_gas"], rows[2]["state_gas"]]),
        json!([27_105, SLOT_STATE_GAS])
    );
    // EIP-7976's floor.
    assert_eq!(
        json!([rows[8]["outcome"], rows[8]["least_gas_limit"]]),
        json!(["no_longer_valid", 15_000 + 64_000])
    );
    assert!(
        rows.iter()
            .flat_map(|row| row.as_object().unwrap().values())
            .all(|cell| !cell.is_object() && !cell.is_array())
    );
    assert_eq!(
        report["impact"]
            .as_object()
            .unwrap()
            .values()
            .map(|count| count.as_u64().unwrap())
            .sum::<u64>(),
        9
    );

    let quick = lab.scratch.rows(&["fork", "--to", "amsterdam", "--no-diagnosis"]).1;
    assert_eq!(column(&quick, "impact"), json!(impacts));
}

#[test]
fn the_highest_limit_decides_between_fixable_and_broken() {
    let lab = lab_of_impacts();
    let cause = |tx: &str, limit: &str| {
        let row =
            &lab.scratch.rows(&["fork", "--to", "amsterdam", "--tx", tx, "--gas-limit", limit]).1
                [0];
        json!([row["impact"], row["cause"]])
    };
    assert_eq!(cause("3:0", "2x"), json!(["broken", "gas_cap"]));
    assert_eq!(cause("3:0", "125024"), json!(["broken", "gas_cap"]));
    assert_eq!(cause("3:0", "125_025"), json!(["fixable", "gas_limit"]));
    assert_eq!(cause("6:0", "1000x"), json!(["fixable", "reservoir"]));
    assert_eq!(cause("5:0", "1000x"), json!(["broken", "fixed_gas"]));
    lab.scratch.refuses(&["fork", "--gas-limit", "10"], &["a multiple is 10x"]);
}

#[test]
fn a_limit_is_found_below_one_at_which_a_contract_does_too_much() {
    let mut lab = Lab::at(Fork::Osaka);
    // It sets slot 1, and then slot 2 if it has more than 150,000 gas left.
    lab.code(STORER, "600180555a620249f010600e57005b6001600255");
    lab.block([Tx { gas: 50_000, ..call(STORER) }]).record(Source::File);
    let row = &lab.scratch.rows(&["fork", "--to", "amsterdam"]).1[0];
    assert_eq!(
        json!([row["impact"], row["least_gas_limit"]]),
        json!(["fixable", 15_000 + 6 + 12_100 + SLOT_STATE_GAS + 21])
    );
}

#[test]
fn changed_effects_do_not_hide_the_need_of_a_higher_limit() {
    let mut lab = Lab::at(Fork::Osaka);
    // It logs what setting a slot has cost.
    lab.code(STORER, "5a600180555a90035f5fa1");
    lab.block([Tx { gas: 50_000, ..call(STORER) }]).record(Source::File);
    let (report, rows) = lab.scratch.rows(&["fork", "--to", "amsterdam"]);
    assert_eq!(
        json!([rows[0]["impact"], rows[0]["cause"], rows[0]["least_gas_limit"]]),
        json!([
            "effects_changed",
            "other_effects",
            15_000 + 8 + 12_100 + SLOT_STATE_GAS + 12 + 750
        ])
    );
    assert_eq!(report["cause_totals"][0]["impact"], "effects_changed");

    let diff =
        lab.scratch.text(&["trace", "1:0", "--to", "amsterdam", "--gas", "10x", "--diff"], 0);
    assert!(diff.contains("the effects differ") && diff.contains("event 0"), "{diff}");
}

#[test]
fn a_gate_fails_on_the_impacts_that_it_names() {
    let lab = lab_of_impacts();
    let fork = |flags: &[&str], status| {
        lab.scratch.report(&[&["fork", "--to", "amsterdam"], flags].concat(), status)
    };
    assert_eq!(fork(&["--fail-on", "Broken,fixable"], 1)["violation_count"], 5);
    fork(&["--fail-on", "broken", "--blocks", "1-4"], 0);
    fork(&["--junit", "fork.xml", "--figures", "figures"], 1);
    let text = fs::read_to_string(lab.scratch.path("fork.xml")).unwrap();
    let junit = roxmltree::Document::parse(&text).unwrap();
    let failures = junit.descendants().filter(|node| node.has_tag_name("failure"));
    let expected = format!("broken in {STORER:#x}: a fixed 60,000 gas starves it");
    assert_eq!(
        Vec::from_iter(failures.map(|node| node.attribute("message").unwrap())),
        [&expected; 2]
    );

    for (name, phrase) in [
        ("impact", "2 (22.2%)"),
        ("multipliers", "2x to 3x"),
        ("gas", "of which state gas"),
        ("broken", "0x14141414"),
    ] {
        let text = fs::read_to_string(lab.scratch.path(&format!("figures/{name}.svg"))).unwrap();
        roxmltree::Document::parse(&text).unwrap();
        assert!(text.contains(phrase), "{text}");
    }
}

#[test]
fn what_fails_under_the_fork_itself_is_already_failing() {
    let mut lab = Lab::at(Fork::Osaka);
    lab.block([Tx { gas: 80_000, ..create("0x60205ff3") }]).record(Source::File);
    lab.scratch.write("dear.toml", "prices.code_deposit_byte = 1000000");
    let impact = |flags: &[&str]| {
        let args = ["fork", "--to", "amsterdam", "--schedule", "dear.toml", "--kind", "create"];
        lab.scratch.rows(&[&args, flags].concat()).1[0]["impact"].take()
    };
    assert_eq!(impact(&[]), "already_failing");
    assert_eq!(impact(&["--from", "own"]), "broken");
    let text = lab.scratch.text(&["fork", "--to", "amsterdam", "--schedule", "dear.toml"], 0);
    assert!(text.contains("1 succeeded in history"), "{text}");
}

#[test]
fn amsterdam_goes_back_to_osaka() {
    let mut lab = Lab::at(Fork::Amsterdam);
    let slot_reader = Address::repeat_byte(0xc1);
    // Unless it is paid, it runs SLOTNUM.
    lab.code(STORER, "60014355").code(slot_reader, "346005574b5b");
    lab.block([Tx { gas: 20_000_000, ..call(STORER) }]).block([call(slot_reader)]);
    lab.block([Tx { value: 1, ..call(slot_reader) }])
        .block([Tx { gas: 15_000, ..call(Address::repeat_byte(0x29)) }]);
    lab.record(Source::File);
    let rows = lab.scratch.rows(&["fork", "--to", "osaka"]).1;
    assert_eq!(column(&rows, "impact"), json!(["fixable", "broken", "unchanged", "fixable"]));
    assert_eq!(column(&rows, "cause"), json!(["over_cap", "behaviour", null, "gas_limit"]));
    assert_eq!(column(&rows, "least_gas_limit"), json!([21_000 + 5 + 22_100, null, null, 21_000]));
}

#[test]
fn carrying_shows_what_one_transaction_does_to_the_next() {
    let mut lab = Lab::at(Fork::Osaka);
    lab.genesis["gasLimit"] = json!("0x7a120");
    let [fixed, reader, filler] = [0xc1, 0xc2, 0xc3].map(Address::repeat_byte);
    // With call data the storer fails unless its slot is set, and without any it sets that.
    lab.code(STORER, "3660085760015f555b5f54600f57fe5b00");
    lab.code(fixed, &caller(true, "")).code(reader, "00").code(filler, "60015f3555");
    let send = |to, gas| Tx { gas, ..call(to) };
    lab.block([
        send(fixed, 150_000),
        Tx { data: [1].into(), ..send(STORER, 50_000) },
        send(reader, 30_000),
    ]);
    lab.block((1..=6).map(|slot| Tx { data: [slot].into(), ..send(filler, 50_000) }));
    lab.record(Source::File);

    let (report, rows) = lab.scratch.rows(&["fork", "--to", "amsterdam", "--carry"]);
    assert_eq!(column(&rows[..3], "impact"), json!(["broken", "gas_only", "gas_only"]));
    assert_eq!(column(&rows[..4], "carried"), json!(["same", "fails", "same", "same"]));
    let carry = &report["carry"];
    assert_eq!(
        json!([carry["fitting_blocks"], carry["overfull_blocks"], carry["changed_transactions"]]),
        json!([1, 1, 1])
    );
    assert_eq!(
        json!([carry["overfull"][0]["block"], carry["overfull"][0]["state_gas"]]),
        json!([2, 6 * SLOT_STATE_GAS])
    );
    // The earlier transactions run even if they are not selected.
    let alone = lab.scratch.rows(&["fork", "--to", "amsterdam", "--carry", "--tx", "1:1"]).1;
    assert_eq!(alone, [rows[1].clone()]);
}

#[test]
fn a_dearer_transaction_leaves_its_sender_short_for_the_next() {
    let mut lab = Lab::at(Fork::Osaka);
    let all_but_the_fees = (ETHER - (43_105 + 21_000) * GAS_PRICE) as u64;
    let sweep = Tx { value: all_but_the_fees, gas: 21_000, ..call(Address::repeat_byte(0xc1)) };
    lab.code(STORER, "60014355").fund(Address::repeat_byte(0xc1), 1);
    lab.block([Tx { gas: 50_000, ..call(STORER) }, sweep]);
    let records = lab.record(Source::File);
    assert!(
        records[0].transactions[1]
            .output
            .write(SENDER.address())
            .unwrap()
            .account
            .unwrap()
            .balance
            .is_zero()
    );
    let rows = lab.scratch.rows(&["fork", "--to", "amsterdam", "--carry"]).1;
    assert_eq!(column(&rows, "carried"), json!(["same", "invalid"]));
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn history_carried_under_its_own_rules_is_history() {
    let report = Scratch::with_mainnet().json(&["fork", "--to", "own", "--carry"]);
    let carry = &report["carry"];
    assert_eq!(carry["fitting_blocks"], report["blocks"]);
    assert_eq!(
        json!([carry["changed_transactions"], carry["inconclusive_transactions"]]),
        json!([0, 0])
    );
    assert_eq!(report["gas_after"], report["gas"]);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn amsterdam_on_mainnet() {
    let scratch = Scratch::with_mainnet();
    let (report, rows) = scratch.rows(&POST_MERGE);
    let row = |block: u64, index: u32| {
        rows.iter().find(|row| row["block"] == block && row["index"] == index).unwrap()
    };
    for (block, index) in [
        (24_628_607, 13),
        (24_628_607, 57),
        (24_647_140, 25),
        (24_647_140, 29),
        (24_647_140, 36),
        (19_426_586, 6),
        (17_106_222, 38),
    ] {
        let row = row(block, index);
        assert_eq!(json!([row["impact"], row["cause"]]), json!(["broken", "fixed_gas"]), "{row}");
    }
    let lost_payment = row(17_106_222, 38);
    assert_eq!(
        json!([lost_payment["fixed_gas"], lost_payment["fails_silently"]]),
        json!([250_000, true])
    );
    for (block, index) in [(16_146_267, 79), (16_257_471, 62)] {
        assert_eq!(row(block, index)["impact"], "fixable");
    }

    let totals = report["cause_totals"].as_array().unwrap();
    for impact in ["broken", "fixable"] {
        let own = totals.iter().filter(|total| total["impact"] == impact);
        assert_eq!(
            own.map(|total| total["transactions"].as_u64().unwrap()).sum::<u64>(),
            report["impact"][impact]
        );
    }
    assert_eq!(totals[0]["impact"], "broken");
    assert_eq!(
        report["contracts"][0]["name"],
        "0x0000000071727de22e5e9d8baf0edac6f37da032.handleOps"
    );
    let growth = report["gas_after"].as_f64().unwrap() / report["gas_before"].as_f64().unwrap();
    assert!((2.2..2.32).contains(&growth), "{growth}");

    // The page of docs/fork.md shows this report.
    let text = scratch.text(&POST_MERGE, 0);
    let docs = fs::read_to_string(crate::support::repository("docs/fork.md")).unwrap();
    let start = &text[..text.find("\nBroken\n").unwrap()];
    assert!(docs.contains(start), "{start}");
}

#[test]
fn a_study_survives_a_kill_with_all_that_it_has_counted() {
    let scratch = Scratch::with_sample(6000);
    let flags = ["fork", "--to", "istanbul", "--carry", "--fail-on", "broken,gas_only"];
    let expected = untimed(scratch.report(&flags, 1));
    let server = scratch.serve("checkpoint_every = '1ms'\nworkers = 1");
    let request = json!({ "type": "fork", "to": "istanbul", "carry": true, "fail_on": ["broken", "gas_only"] });
    let id = server.submit(&request);
    wait_for("progress", || {
        (server.job(id)["progress"]["transactions"].as_u64() > Some(500)).then_some(())
    });
    drop(server);
    let mut job = scratch.serve("").finished(id);
    assert_eq!(job["restarts"], 0);
    assert_eq!(untimed(job["result"].take()), expected);
}
