//! The vulnerable protocols and their twins, fuzzed from nothing but their ordinary use.

use super::{forge_project::ForgeProject, oracles};
use crate::support::{Scratch, nodes::tool};
use serde_json::json;
use std::sync::LazyLock;
use substate_tests::{Protocol, record_scenario};

/// The faulty versions, and then the twins, each with the folder that has their files.
static VERSIONS: LazyLock<[(Vec<Protocol>, tempfile::TempDir); 2]> = LazyLock::new(|| {
    [false, true].map(|is_repaired| {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        (Protocol::all(folder.path(), is_repaired, &tool("solc"), &tool("openzeppelin")), folder)
    })
});

fn versions() -> impl Iterator<Item = (&'static Protocol, &'static Protocol)> {
    VERSIONS[0].0.iter().zip(&VERSIONS[1].0)
}

fn recorded(protocol: &Protocol) -> (Scratch, String) {
    let scratch = Scratch::new();
    let target = record_scenario(&protocol.setup, &scratch.path("substate-data"));
    (scratch, target.to_string())
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn each_written_attack_works_on_the_fault_and_not_on_the_twin() {
    let scratch = Scratch::new();
    for (faulty, twin) in versions() {
        scratch.run(&["scenario", faulty.attack.to_str().unwrap()], 0);
        scratch.run(&["scenario", twin.attack.to_str().unwrap()], 1);
    }
    assert_eq!(versions().count(), 14);
}

#[test]
#[cfg_attr(
    not(all(solc, openzeppelin, forge)),
    ignore = "needs solc, openzeppelin and forge: make tools"
)]
fn each_is_robbed_and_forge_shows_it_until_it_is_repaired() {
    let mut project = ForgeProject::new();
    let mut missed = Vec::new();
    for (faulty, twin) in versions() {
        let name = &faulty.name;
        let (scratch, target) = recorded(faulty);
        // Most show long before the default budget is spent.
        let mut searches = ["10000", "200000"]
            .into_iter()
            .map(|it| scratch.search(&[&target, "--executions", it]));
        let Some(report) = searches.find(|report| !oracles(report).is_empty()) else {
            missed.push(name.clone());
            continue;
        };
        let finding = &report["findings"][0];
        let expected = match name.as_str() {
            "payroll_proxy" | "token_locker" => "takeover",
            "prepaid_wallet" => "reentrancy",
            _ => "token_gain",
        };
        assert_eq!(
            json!([finding["oracle"], finding["confirmed"]]),
            json!([expected, true]),
            "{name}"
        );
        let no_archive = ["--archive", "none"];
        scratch.run(
            &[&["fuzz", "--reproduce", finding["file"].as_str().unwrap()][..], &no_archive]
                .concat(),
            1,
        );
        scratch.run(
            &[&["scenario", finding["scenario_file"].as_str().unwrap()][..], &no_archive].concat(),
            1,
        );
        project.add(name, finding, &recorded(twin).0.archive());
    }
    // The search is random: one held-out protocol may escape a given seed.
    assert!(missed.len() <= 1, "{missed:?}");
    // The old code never noted that the proxy is initialised, so on its state the repair is none.
    assert_eq!(project.surprises(), ["test/payroll_proxy-repaired.t.sol"]);
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn no_twin_has_a_finding() {
    for (_, twin) in versions() {
        let (scratch, target) = recorded(twin);
        let report = scratch.search(&[&target, "--executions", "30000"]);
        assert_eq!(oracles(&report), [""; 0], "{}: {}", twin.name, report["findings"][0]["calls"]);
    }
}

#[test]
#[cfg_attr(not(all(solc, openzeppelin)), ignore = "needs solc and openzeppelin: make tools")]
fn a_patch_is_fuzzed_on_the_history_of_the_old_code() {
    let (faulty, twin) = versions().find(|(it, _)| it.name == "yield_vault").unwrap();
    let (patched, target) = recorded(twin);
    let mut transactions = patched.records().into_iter().flat_map(|block| block.transactions);
    let last = transactions.next_back().unwrap();
    let (_, hash) = last.contracts().find(|(address, _)| address.to_string() == target).unwrap();
    let (scratch, _) = recorded(faulty);
    scratch.write(
        "patch.json",
        json!({ &target: { "code": patched.archive().code(hash).unwrap() } }).to_string(),
    );

    assert_eq!(oracles(&scratch.search(&[&target])), ["token_gain"]);
    let report = scratch.search(&[&target, "--override", "patch.json"]);
    assert_eq!(oracles(&report), [""; 0]);
    let contract = &report["contracts"][0];
    assert_eq!(
        json!([contract["recorded_edges"], contract["tokens"][0]]),
        json!([0, target.to_lowercase()])
    );
    assert!(contract["recorded_calls"].as_u64() > Some(3));
}
