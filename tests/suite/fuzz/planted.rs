use super::forge_project::ForgeProject;
use crate::support::{Scratch, nodes::tool};
use alloy_primitives::U256;
use serde_json::{Value, json};
use strum::VariantArray;
use substate_model::Status;
use substate_sequence::Oracle;
use substate_tests::{Stage, calldata, compile, version_of};

const SOURCE: &str = include_str!("planted.sol");
const ETHER: u128 = 1_000_000_000_000_000_000;

/// Records each contract that `is_wanted` with its history. Returns its name and how to fuzz it.
pub(super) fn record(
    scratch: &Scratch,
    is_repaired: bool,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<(String, Vec<String>)> {
    let code = compile(&tool("solc"), &version_of(SOURCE, is_repaired));
    let mut stage = Stage::new(&scratch.path("substate-data"));
    let cases = SOURCE.split("\n// history: ").skip(1).filter_map(|case| {
        let name = case
            .split("contract ")
            .nth(1)
            .unwrap()
            .split(' ')
            .next()
            .filter(|name| is_wanted(name))?;
        let address = stage.deploy(code[name].clone(), 10 * ETHER);
        for call in case.lines().next().unwrap().split(' ') {
            let arguments =
                vec![U256::ONE; call.matches("address").count() + call.matches("uint256").count()];
            let output = stage.send(
                Stage::USER,
                Some(address),
                calldata(call.trim_end_matches('$'), &arguments),
                if call.ends_with('$') { ETHER } else { 0 },
            );
            assert_eq!(output.status, Status::Success, "{name}: {call}");
        }
        let invariant = case
            .lines()
            .nth(1)
            .unwrap()
            .strip_prefix("// invariant: ")
            .map(|text| format!("--invariant={text}"));
        Some((
            name.to_owned(),
            ["fuzz".into(), address.to_string()].into_iter().chain(invariant).collect(),
        ))
    });
    cases.collect()
}

fn findings(scratch: &Scratch, args: &[String], flags: &[&str]) -> Vec<Value> {
    let args = Vec::from_iter(args[1..].iter().map(String::as_str).chain(flags.iter().copied()));
    serde_json::from_value(scratch.search(&args)["findings"].take()).unwrap()
}

#[test]
#[cfg_attr(not(all(solc, forge)), ignore = "needs solc and forge: make tools")]
fn every_planted_fault_is_found_confirmed_and_reproduced() {
    let scratch = Scratch::new();
    let mut missed = Vec::new();
    let cases = record(&scratch, false, |_| true);
    assert_eq!(cases.len(), 33);
    let repaired = Scratch::new();
    record(&repaired, true, |_| true);
    let mut project = ForgeProject::new();
    for (name, args) in cases {
        let is_own =
            |oracle: &Oracle| name.to_lowercase().starts_with(&oracle.to_string().replace('_', ""));
        let oracle = Oracle::VARIANTS.iter().copied().find(is_own).unwrap().to_string();
        // Most show long before the default budget is spent.
        let budgets = ["10000", "200000"].into_iter();
        let mut searches =
            budgets.map(|it| findings(&scratch, &args, &["--oracle", &oracle, "--executions", it]));
        let all = searches.find(|all| !all.is_empty()).unwrap_or_default();
        match all.iter().find(|finding| finding["confirmed"] == true) {
            None => missed.push(
                json!([
                    name,
                    all.iter()
                        .map(|other| json!([other["oracle"], other["uncertain"]]))
                        .collect::<Value>()
                ])
                .to_string(),
            ),
            Some(finding) => {
                let again = scratch.report(
                    &[
                        "fuzz",
                        "--archive",
                        "none",
                        "--reproduce",
                        finding["file"].as_str().unwrap(),
                    ],
                    1,
                );
                assert_eq!(again["findings"][0]["summary"], finding["summary"], "{name}");
                let test =
                    ["scenario", "--archive", "none", finding["scenario_file"].as_str().unwrap()];
                let steps = scratch.report(&test, 1)["scenarios"][0]["steps"].take();
                let check = &steps.as_array().unwrap().last().unwrap()["checks"][0];
                assert_eq!(check["found"], finding["summary"], "{name}");
                assert!(finding["calls"].as_array().unwrap().len() <= 8, "{finding}");
                project.add(&name, finding, &repaired.archive());
            }
        }
    }
    assert!(missed.is_empty(), "{missed:#?}");
    assert_eq!(project.surprises(), [""; 0]);
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn no_repaired_twin_has_a_finding() {
    let scratch = Scratch::new();
    let found = record(&scratch, true, |_| true).into_iter().flat_map(|(name, args)| {
        findings(&scratch, &args, &["--executions", "30000"])
            .into_iter()
            .map(move |finding| json!([name, finding["summary"], finding["calls"]]).to_string())
    });
    assert_eq!(found.collect::<Vec<_>>(), [""; 0]);
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn a_reproducer_passes_on_the_repaired_code() {
    let faulty = Scratch::new();
    let repaired = Scratch::new();
    let [(_, args), _] = [(&faulty, false), (&repaired, true)].map(|(scratch, is_repaired)| {
        record(scratch, is_repaired, |name| name == "Reentrancy1").remove(0)
    });
    let (_, hash) = repaired.records()[0].transactions[0].contracts().next().unwrap();
    let code = repaired.archive().code(hash).unwrap();
    faulty.write("repair.json", json!({ &args[1]: { "code": code } }).to_string());
    for finding in findings(&faulty, &args, &[]) {
        let old = finding["reproducer"]["state"][args[1].to_lowercase()]["code"].as_str().unwrap();
        faulty.write(
            "test.yaml",
            finding["scenario"].as_str().unwrap().replace(old, &code.to_string()),
        );
        assert_eq!(faulty.json(&["scenario", "test.yaml"])["passed"], 1);
        assert_eq!(
            faulty.json(&[
                "fuzz",
                "--reproduce",
                finding["file"].as_str().unwrap(),
                "--override",
                "repair.json"
            ])["findings"],
            json!([])
        );
    }
}
