//! Single EIPs, and schedules under Amsterdam. Prices are worked out from the EIPs.

use crate::support::{
    Scratch,
    lab::{Lab, Source},
    repository,
    tx::{Key, Tx, call, create},
};
use alloy_primitives::Address;
use serde_json::Value;
use substate_model::Fork;

const STATE_BYTE: u64 = 1_530;

/// A new slot, a payment to an account that exists, 32 bytes of code, and a new authority.
fn lab() -> Lab {
    let [storer, payee] = [0xc0, 0xc1].map(Address::repeat_byte);
    let mut lab = Lab::at(Fork::Osaka);
    lab.code(storer, "60015f55").fund(payee, 1);
    let delegation = Tx { delegation: Some((Key(7), 0, storer)), ..call(payee) };
    lab.block([call(storer), Tx { value: 1, ..call(payee) }, create("0x60205ff3"), delegation]);
    lab.record(Source::File);
    lab
}

fn gas(scratch: &Scratch, flags: &[&str]) -> Vec<u64> {
    let rows = scratch.rows(&[&["fork"], flags].concat()).1;
    Vec::from_iter(rows.iter().map(|row| row["gas_after"].as_u64().unwrap()))
}

/// What a change adds to the gas of each transaction.
fn added(scratch: &Scratch, flags: &[&str]) -> Vec<i64> {
    let rows = scratch.rows(&[&["fork"], flags].concat()).1;
    let gas = |row: &Value, key: &str| row[key].as_i64().unwrap();
    Vec::from_iter(rows.iter().map(|row| gas(row, "gas_after") - gas(row, "gas_before")))
}

#[test]
fn one_eip_changes_only_its_own_prices() {
    let scratch = lab().scratch;
    let state = |bytes: u64| (bytes * STATE_BYTE) as i64;
    // State gas takes the place of 17,100 for a slot, 25,000 for an account and 200 for a byte.
    let code = state(32) - 32 * 200 + 6;
    assert_eq!(
        added(&scratch, &["--eip", "8037"]),
        [state(64) - 17_100, 0, state(120) - 25_000 + code, state(120 + 23) - 12_500]
    );
    // A cold store no longer pays for a warm access too.
    assert_eq!(
        added(&scratch, &["--eip", "EIP-8038"]),
        [10_000 - 2_800 - 100, 0, 12_000 - 7_000, 0]
    );
    // Without EIP-8038, a recipient costs 2,600, and the write of an account 6,700.
    assert_eq!(
        added(&scratch, &["--without", "8038", "--from", "amsterdam"]),
        [-7_100 - 400, -400, -5_000, -400 - 400 - 2_300]
    );
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn all_eips_lead_from_one_fork_to_the_other() {
    let scratch = Scratch::with_mainnet();
    let results = |flags: &[&str]| {
        let rows =
            scratch.rows(&[&["fork", "--no-diagnosis", "--blocks", "15537394-"], flags].concat()).1;
        Vec::from_iter(
            rows.into_iter().map(|mut row| [row["gas_after"].take(), row["status_after"].take()]),
        )
    };
    let all = "2780,7954,7976,7981,8037,8038";
    assert!(results(&["--eip", all]) == results(&["--to", "amsterdam"]));
    assert!(results(&["--without", all, "--without", "7708"]) == results(&["--to", "osaka"]));
    for eip in ["7976", "8037", "8038"] {
        let schedule = repository(&format!("config/schedules/eip-{eip}.toml"));
        assert!(
            results(&["--to", "osaka", "--schedule", &schedule]) == results(&["--eip", eip]),
            "{eip}"
        );
    }
}

#[test]
fn a_price_under_amsterdam_is_a_total() {
    let scratch = lab().scratch;
    let with = |prices: &str| {
        scratch.write("own.toml", format!("[prices]\n{prices}"));
        ["--to", "amsterdam", "--schedule", "own.toml"]
    };
    // The call, two pushes, and the cold surcharge.
    let besides_the_store = 15_000 + 5 + 2_000;
    for total in [20_000, 5_000, 200_000] {
        assert_eq!(
            gas(&scratch, &with(&format!("sstore_set = {total}")))[0],
            besides_the_store + total
        );
    }
    let row = &scratch
        .rows(&[&["fork"][..], &with("sstore_set = 20000\nsstore_set_state = 7000")].concat())
        .1[0];
    assert_eq!([&row["execution_gas"], &row["state_gas"]], [besides_the_store + 13_000, 7_000]);

    assert_eq!(added(&scratch, &with("state_byte = 1531")), [64, 0, 120 + 32, 120 + 23]);
    assert_eq!(
        added(
            &scratch,
            &with("transaction = 12001\ntransaction_recipient = 3010\ntransaction_value = 6100")
        ),
        [11, 111, 1, 11]
    );
    assert_eq!(
        added(
            &scratch,
            &with("authorization = 7817\naccount_write = 9010\ndelegation_state = 35290")
        ),
        [0, 0, 0, 111]
    );
    assert_eq!(
        added(&scratch, &with("create = 195601\ncode_deposit_byte = 1540\ninitcode_word = 3")),
        [0, 0, 1 + 320 + 1, 0]
    );
}

#[test]
fn eip_7904_raises_the_prices_of_its_table() {
    let contract = Address::repeat_byte(0xc0);
    let mut lab = Lab::at(Fork::Osaka);
    // DIV, SDIV, MOD, MULMOD and KECCAK256; and then ECADD.
    lab.code(contract, "5f5f045f055f065f5f095f20")
        .block([call(contract), call(Address::with_last_byte(6))]);
    lab.record(Source::File);
    let schedule = repository("config/schedules/eip-7904.toml");
    assert_eq!(added(&lab.scratch, &["--schedule", &schedule]), [10 + 15 + 7 + 3 + 15, 314 - 150]);
}

#[test]
fn what_cannot_apply_is_refused_with_the_reason() {
    let scratch = lab().scratch;
    for (flags, phrase) in [
        (&["--eip", "2780"][..], "EIP-2780 cannot stand without EIP-8037"),
        (&["--without", "7976"], "EIP-7981 cannot stand without EIP-7976"),
        (&["--eip", "7928"], "it changes blocks"),
        (&["--eip", "1559"], "it is not in Amsterdam"),
        (&["--eip", "8037", "--to", "prague"], "a change to osaka"),
        (&["--eip", "8037", "--to", "amsterdam"], "give only --eip"),
        (&["--without", "8038", "--to", "osaka"], "not in osaka"),
    ] {
        scratch.refuses(&[&["fork"], flags].concat(), &[phrase]);
    }
    for (to, schedule, key) in [
        ("own", "prices.state_byte = 1", "prices.state_byte"),
        ("istanbul", "prices.cold_sload = 1", "prices.cold_sload"),
        ("shanghai", "opcodes.TLOAD = 1", "opcodes.TLOAD"),
        ("prague", "precompiles.p256verify.fixed = 1", "precompiles.p256verify"),
        ("london", "limits.initcode_size = 1", "limits.initcode_size"),
    ] {
        scratch.write("own.toml", schedule);
        for command in [&["fork"][..], &["profile"], &["trace", "1:0"]] {
            let args = [command, &["--to", to, "--schedule", "own.toml"]].concat();
            scratch.refuses(&args, &["own.toml", &format!("{key} has no effect")]);
        }
    }
}
