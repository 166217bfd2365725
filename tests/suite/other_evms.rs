//! Replay on evm2, and on programs that run state tests.

use crate::{
    regression::cases,
    support::{
        Scratch,
        nodes::{tool, wait_for},
    },
};
use serde_json::json;
use substate_model::Substate;

fn geths_command() -> String {
    format!("{} statetest", tool("evm").display())
}

#[test]
#[cfg_attr(not(all(evm, shared_data)), ignore = "needs ../shared and geth: make tools")]
fn mainnet_matches_on_evm2_and_on_geth() {
    let scratch = Scratch::with_mainnet();
    let report = scratch.json(&["replay", "--engine", "evm2"]);
    assert_eq!((&report["matched"], &report["engine"]), (&json!(14_707), &json!("evm2")));

    let report =
        scratch.json(&["replay", "--blocks", "19932703", "--engine-command", &geths_command()]);
    let block = scratch.archive().block(19_932_703).unwrap();
    let runnable = block.transactions.iter().filter(|tx| tx.input.block_hashes.is_empty());
    assert_eq!(report["matched"], runnable.count());
}

#[test]
fn evm2_notices_a_wrong_record() {
    let scratch = Scratch::with_sample(400);
    scratch.alter(20, |block| block.transactions[0].output.gas_used += 1);
    let report = scratch.report(&["replay", "--engine", "evm2"], 1);
    assert_eq!((&report["matched"], &report["mismatched"]), (&json!(399), &json!(1)));
    assert_eq!(report["mismatches"][0]["differences"][0]["field"], "gas_used");
    assert!(report["mismatches"][0]["traces"]["agree"].is_object(), "{report}");
}

/// Writes `./liar`: geth's `evm`, but that it fails one transaction, and traces its fourth step with 1 gas.
fn falsify(scratch: &Scratch) -> (u64, usize) {
    let block = scratch.archive().block(20).unwrap();
    let runs_code = |tx: &Substate| !tx.input.accounts.iter().all(|read| read.storage.is_empty());
    let index = block.transactions.iter().position(runs_code).unwrap();
    let [evm, jq] = ["evm", "jq"].map(|name| tool(name).display().to_string());
    scratch.write_script(
        "liar",
        &format!(
            r#"if [ "$1" = --trace ]; then
                {evm} statetest "$@" 2>&1 >/dev/null | /bin/sed '4s/"gas":"[^"]*"/"gas":"0x1"/' >&2
            else
                {evm} statetest "$@" | {jq} 'map(.pass = (.pass and .name != "block_20_transaction_{index}"))'
            fi"#
        ),
    );
    (20, index)
}

#[test]
#[cfg_attr(not(all(evm, jq)), ignore = "needs geth and jq: make tools")]
fn a_falsified_result_is_found_with_the_first_step_that_differs() {
    let scratch = Scratch::with_sample(400);
    let (block, index) = falsify(&scratch);
    let replay =
        ["replay", "--blocks", "18-22", "--engine-command", "./liar", "--junit", "replay.xml"];
    let report = scratch.report(&replay, 1);
    let mismatch = &report["mismatches"][0];
    assert_eq!(
        (&report["mismatched"], &mismatch["block"], &mismatch["index"]),
        (&json!(1), &json!(block), &json!(index))
    );
    let parting = &mismatch["traces"]["differ"];
    assert_eq!((&parting["step"], &parting["tested"]["gas"]), (&json!(3), &json!(1)));
    assert_eq!(parting["tested"]["pc"], parting["reference"]["pc"]);
    assert!(cases(&scratch, "failure")[0].1.contains("first differ at step 3"));

    scratch.write("accepted.json", report.to_string());
    assert_eq!(scratch.json(&[&replay[..], &["--baseline", "accepted.json"]].concat())["known"], 1);
}

#[test]
fn a_program_that_proves_nothing_is_refused() {
    let scratch = Scratch::with_sample(100);
    for (command, cause) in [
        ("/bin/true", "passes a test that is wrong"),
        ("/bin/false", "does not run state tests"),
        ("./missing", "cannot run ./missing"),
        ("evm 'statetest", "each quote closed"),
    ] {
        scratch.refuses(&["replay", "--engine-command", command], &[cause]);
    }
}

#[test]
#[cfg_attr(not(all(evm, jq)), ignore = "needs geth and jq: make tools")]
fn a_server_runs_only_the_commands_of_its_configuration() {
    let scratch = Scratch::with_sample(400);
    falsify(&scratch);
    let server = scratch.serve(
        "[engines]\nliar = './liar'\n\
         [checks.outside]\nevery = '1d'\nreplay = { blocks = '20', engine_command = 'liar' }\n\
         [checks.evm2]\nevery = '1d'\nreplay = { sample = 50, engine = 'evm2' }",
    );
    for (check, mismatches) in [("outside", 1), ("evm2", 0)] {
        let line = format!("substate_check_mismatches{{check=\"{check}\"}} {mismatches}");
        wait_for(&line, || server.text("/metrics").contains(&line).then_some(()));
    }

    scratch.write_script("touch", ": > touched");
    let request = json!({ "type": "replay", "engine_command": "./touch" });
    let (status, refusal) = server.ask("POST /v1/jobs", Some(&request));
    assert!((400..500).contains(&status) && refusal.to_string().contains("liar"), "{refusal}");
    assert!(!scratch.path("touched").exists());
}
