use crate::support::{
    Scratch,
    lab::{Lab, Source},
    nodes::record_from,
    repository,
    tx::{Tx, call},
};
use alloy_primitives::{Address, B256, hex, keccak256};
use serde_json::{Value, json};
use substate_model::Fork;
use substate_sample::{CHECKOUT, TOKEN, WALLET};
use substate_tests::GethHistory;

const CONTRACT: Address = Address::repeat_byte(0xc0);
const CALLEE: Address = Address::repeat_byte(0xca);

fn outcomes(rows: &[Value]) -> Vec<&str> {
    rows.iter().map(|row| row["outcome"].as_str().unwrap()).collect()
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn a_transaction_under_its_own_fork_is_unaffected() {
    let scratch = Scratch::with_mainnet();
    assert_eq!(scratch.json(&["fork", "--to", "own"])["outcomes"]["unaffected"], 14_707);
    let berlin =
        scratch.json(&["fork", "--to", "Berlin", "--blocks", "12244000-12964999", "--allow-gaps"]);
    assert_eq!(berlin["outcomes"]["unaffected"], berlin["transactions"]);
    for fork in Fork::ALL {
        let report = scratch.json(&["fork", "--to", &fork.to_string(), "--sample", "1500"]);
        let counts = report["outcomes"].as_object().unwrap().values();
        assert_eq!(counts.map(|count| count.as_u64().unwrap()).sum::<u64>(), 1500, "{fork}");
    }
}

#[test]
fn istanbul_starves_the_wallet_of_its_stipend() {
    let scratch = Scratch::with_sample(3000);
    let (report, rows) = scratch.rows(&["fork", "--to", "istanbul", "--blocks", "1-2"]);
    let payments: Vec<_> = rows.iter().filter(|row| row["to"] == json!(CHECKOUT)).collect();
    assert!(
        !payments.is_empty()
            && payments
                .iter()
                .all(|row| row["outcome"] == "newly_failing" && row["failure"] == "revert")
    );
    let cause = &report["causes"][0];
    assert_eq!(
        json!([
            cause["cause"],
            cause["contract"],
            cause["fixed_gas"],
            cause["transactions"],
            cause["least_gas_limit"]
        ]),
        json!(["stipend", WALLET, 2300, payments.len(), null])
    );
    assert_eq!(report["contracts"][0]["contract"], json!(CHECKOUT));
    assert!(
        scratch
            .text(&["fork", "--to", "istanbul", "--blocks", "1-2"], 0)
            .contains("stipend starves it")
    );

    let schedule = repository("config/schedules/eip-1884.toml");
    assert_eq!(
        scratch.json(&["fork", "--schedule", &schedule, "--blocks", "1-2"])["causes"][0],
        *cause
    );
}

#[test]
fn each_outcome_is_told_from_the_others() {
    let cases = [
        // STOP.
        ("00", 30_000, "unaffected"),
        // SLOAD goes from 200 to 800.
        ("600054", 30_000, "more_gas"),
        ("600054", 21_500, "newly_failing"),
        // A store that changes nothing goes from 5,000 to 800.
        ("6000600055", 30_000, "less_gas"),
        // It logs the gas left after an SLOAD.
        ("600054505a60006000a1", 30_000, "output_changed"),
        // It pays that much to itself, and then to another account.
        ("60005450600080808060ff5a163060fff1", 99_000, "more_gas"),
        ("60005450600080808060ff5a163360fff1", 99_000, "output_changed"),
        // CHAINID comes with Istanbul.
        ("46", 30_000, "newly_succeeding"),
        // It reverts either way, and only its gas moves.
        ("600054600080fd", 30_000, "more_gas"),
        // It reads the slot that the gas left names.
        ("600054505a54", 30_000, "inconclusive"),
    ];
    let mut lab = Lab::at(Fork::Petersburg);
    for (number, (code, gas, _)) in (0x10..).zip(cases) {
        let address = Address::repeat_byte(number);
        lab.code(address, code).fund(address, 1000).block([Tx { gas, ..call(address) }]);
    }
    lab.record(Source::File);
    let (report, rows) = lab.scratch.rows(&["fork", "--to", "istanbul"]);
    assert_eq!(outcomes(&rows), cases.map(|(.., outcome)| outcome));
    assert_eq!(
        json!([rows[2]["failure"], rows[2]["failing_opcode"], rows[2]["failing_pc"]]),
        json!(["out_of_gas", "SLOAD", 2])
    );
    assert_eq!(rows[2]["least_gas_limit"], 21_000 + 3 + 800);
    assert_eq!(
        json!([rows[4]["logs_differ"], rows[6]["transfers_differ"], rows[6]["logs_differ"]]),
        json!([true, true, false])
    );
    assert!(
        rows[9]["reason"].as_str().unwrap().contains(&format!("slot {:#x} of 0x1919", 9000 - 807))
    );
    assert_eq!(report["inconclusive_share"], 0.1);
}

#[test]
fn an_earlier_fork_lacks_opcodes_and_transaction_types() {
    let mut lab = Lab::at(Fork::Cancun);
    // PUSH0.
    lab.code(CONTRACT, "5f")
        .block([call(CONTRACT), Tx { has_blob: true, ..call(CALLEE) }])
        .record(Source::File);
    let (_, rows) = lab.scratch.rows(&["fork", "--to", "london"]);
    assert_eq!(outcomes(&rows), ["newly_failing", "no_longer_valid"]);
    assert_eq!(
        json!([rows[0]["failure"], rows[0]["cause"]]),
        json!(["invalid_opcode", "behaviour"])
    );
}

#[test]
fn precompile_prices_follow_the_schedule() {
    let mut lab = Lab::at(Fork::Petersburg);
    let precompile =
        |number, bytes| Tx { data: vec![0; bytes].into(), ..call(Address::with_last_byte(number)) };
    lab.block([precompile(6, 0), precompile(7, 0), precompile(8, 384)]).record(Source::File);
    let gas = |args: &[&str]| {
        Vec::from_iter(lab.scratch.rows(args).1.iter().map(|row| row["gas_after"].clone()))
    };
    let scheduled = gas(&["fork", "--schedule", &repository("config/schedules/eip-1108.toml")]);
    assert_eq!(scheduled, [21_150, 27_000, 21_000 + 384 * 4 + 45_000 + 2 * 34_000]);
    assert_eq!(scheduled, gas(&["fork", "--to", "istanbul"]));
}

/// A contract that stores its call's value in slot 0. Block 2 calls it with none, and stores nothing.
fn lab_with_unread_slot() -> Lab {
    let mut lab = Lab::at(Fork::Cancun);
    let paying = |value| Tx { value, ..call(CONTRACT) };
    lab.code(CONTRACT, "3415600957345f55005b00")
        .block([paying(7)])
        .block([paying(0)])
        .block([call(CALLEE)])
        .block([paying(9)]);
    lab.record(Source::File);
    lab
}

/// Replaces the contract with one that reverts unless slot 0 is 7.
const EXPECTS_SEVEN: &str = "0x5f54600714600b575f5ffd5b00";

#[test]
fn a_read_outside_the_record_is_filled_only_where_it_is_certain() {
    let lab = lab_with_unread_slot();
    let outcome_with = |blocks: &[u64]| {
        let part = Scratch::new();
        part.write(
            "new.json",
            json!({ CONTRACT.to_string(): { "code": EXPECTS_SEVEN } }).to_string(),
        );
        let whole = lab.scratch.archive();
        let mut writer = part.writer_for(&lab.scratch);
        for number in blocks {
            let mut write = writer.begin().unwrap();
            write
                .put_block(
                    &substate_archive::EncodedBlock::new(&whole.block(*number).unwrap()).unwrap(),
                    |hash| whole.code(hash).ok(),
                )
                .unwrap();
            write.commit().unwrap();
        }
        drop(writer);
        let (report, rows) = part.rows(&["fork", "--override", "new.json", "--blocks", "2"]);
        json!([rows[0]["outcome"], report["filled"]])
    };
    assert_eq!(outcome_with(&[1, 2]), json!(["more_gas", 1]));
    assert_eq!(outcome_with(&[2, 3, 4]), json!(["more_gas", 1]));
    // The missing block could have written it.
    assert_eq!(outcome_with(&[2, 4]), json!(["inconclusive", 0]));
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn a_node_settles_what_the_archive_does_not() {
    let lab = lab_with_unread_slot();
    let geth = lab.scratch.geth(GethHistory::Archive);
    let client = lab.scratch.with_same_genesis();
    client.json(&record_from(&geth.url, "--blocks 2"));
    client
        .write("new.json", json!({ CONTRACT.to_string(): { "code": EXPECTS_SEVEN } }).to_string());
    assert_eq!(outcomes(&client.rows(&["fork", "--override", "new.json"]).1), ["inconclusive"]);
    assert_eq!(
        outcomes(&client.rows(&["fork", "--override", "new.json", "--rpc", &geth.url]).1),
        ["more_gas"]
    );
}

#[test]
fn an_override_flags_exactly_the_calls_that_reach_the_changed_line() {
    let scratch = Scratch::with_sample(3000);
    let records = scratch.records();
    let transactions = || records.iter().flat_map(|block| &block.transactions);
    let (_, hash) = transactions()
        .flat_map(|tx| tx.contracts())
        .find(|(address, _)| *address == TOKEN)
        .unwrap();
    let code = hex::encode(scratch.archive().code(hash).unwrap());
    // `CLAIM` goes from 1,000 tokens to 2,000.
    let changed = code.replace("3635c9adc5dea00000", "6c6b935b8bbd400000");
    scratch.write(
        "new.json",
        json!({ TOKEN.to_string(): { "code": format!("0x{changed}") } }).to_string(),
    );

    let (_, rows) = scratch.rows(&["fork", "--override", "new.json"]);
    let transfer = keccak256("Transfer(address,address,uint256)");
    let expected = transactions().map(|tx| {
        let mints =
            tx.output.logs.iter().any(|log| log.topics().starts_with(&[transfer, B256::ZERO]));
        if mints && tx.message.to.is_some() { "output_changed" } else { "unaffected" }
    });
    assert_eq!(outcomes(&rows), expected.collect::<Vec<_>>());
    assert!(outcomes(&rows).contains(&"output_changed"));
}

#[test]
fn a_faulty_schedule_or_override_is_refused_with_its_file_and_place() {
    let scratch = Scratch::with_sample(100);
    for (flag, content, phrase) in [
        ("--schedule", "[opcodes]\nSLAOD = 1", "opcodes.SLAOD: there is no such opcode"),
        ("--schedule", "[prices]\n\ncold_slod = 1", "line 3: unknown variant `cold_slod`"),
        ("--schedule", "[opcodes]\nJUMP = 0", "for ever"),
        ("--schedule", "", "sets nothing"),
        ("--override", r#"{"0x12": {}}"#, "line 1"),
        (
            "--override",
            &json!({ TOKEN.to_string(): { "state": {}, "stateDiff": {} } }).to_string(),
            "both",
        ),
    ] {
        scratch.write("mine.txt", content);
        scratch.refuses(&["fork", flag, "mine.txt"], &["mine.txt", phrase]);
    }
    scratch.refuses(&["fork", "--to", "lisbon"], &["berlin, london"]);
}
