//! Fuzzing: planted faults, mazes, certainty, and the three strategies.

mod attacker;
mod controls;
mod false_results;
mod forge_project;
mod planted;
mod protocols;
mod repairs;
mod thefts;

use crate::{
    server::untimed,
    support::{
        Scratch,
        lab::{Lab, Source},
        nodes::{record_from, tool, wait_for},
        tx::call,
    },
};
use alloy_primitives::{Address, keccak256};
use itertools::Itertools;
use serde_json::{Value, json};
use std::sync::LazyLock;
use substate_model::{Fork, Substate};
use substate_sample::{CHECKOUT, POOL, PROXY, TOKEN, WALLET};
use substate_tests::{GethHistory, Maze, Stage, compile, compile_together, record_scenario};

/// The contracts of `cases.sol`, compiled once.
static CASES: LazyLock<String> = LazyLock::new(|| {
    let files = [("cases.sol".into(), include_str!("cases.sol").into())];
    compile_together(&tool("solc"), &files, &tool("openzeppelin")).to_string()
});

impl Scratch {
    /// With a scenario as `setup.yaml`, in which `is: Name` stands for a contract of `cases.sol`.
    fn with_case(scenario: &str) -> Self {
        let scratch = Self::new();
        scratch.write("cases.json", &*CASES);
        let accounts = "accounts: { deployer: 100 ether, alice: 100 ether, bob: 100 ether }";
        let scenario = scenario.replace("is: ", "artifact: cases.json:");
        scratch.write("setup.yaml", format!("{accounts}\n{scenario}"));
        scratch
    }

    /// Records that scenario as a history, and returns the address of its `target`.
    fn record_case(&self) -> String {
        record_scenario(&self.path("setup.yaml"), &self.path("substate-data")).to_string()
    }

    /// The report of a short search, whose status must say whether it has findings.
    #[track_caller]
    fn search(&self, args: &[&str]) -> Value {
        let budget = if args.contains(&"--executions") { "--json" } else { "--executions=15000" };
        let output = self
            .command(&["fuzz"])
            .args(args)
            .args(["--json", budget].iter().dedup())
            .output()
            .unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let findings = report["findings"].as_array().unwrap_or_else(|| panic!("{report}"));
        assert_eq!(output.status.code(), Some(i32::from(!findings.is_empty())));
        report
    }
}

/// The oracles of a report's findings, with those that they take in.
fn oracles(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    let faults = findings.flat_map(|own| [own].into_iter().chain(own["also"].as_array().unwrap()));
    faults.map(|fault| fault["oracle"].as_str().unwrap()).collect()
}

/// What is found in the history of one contract of `cases.sol`, deployed with ten ether.
fn found_alone(name: &str) -> Value {
    let scratch =
        Scratch::with_case(&format!("contracts: {{ target: {{ is: {name}, value: 10 ether }} }}"));
    scratch.search(&[&scratch.record_case()])
}

fn with_maze(seed: u64) -> (Scratch, Maze, Stage, Address) {
    let scratch = Scratch::new();
    let maze = Maze::new(seed);
    let mut stage = Stage::new(&scratch.path("substate-data"));
    let address = maze.record(&mut stage, compile(&tool("solc"), &maze.source)["Maze"].clone());
    (scratch, maze, stage, address)
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn a_maze_can_be_solved_and_the_fuzzer_solves_it() {
    let (scratch, maze, mut stage, address) = with_maze(Maze::TUNING_SEEDS[0]);
    let contract = address.to_string();
    let invariants = Vec::from_iter(Maze::invariants());
    let args: Vec<_> = ["fuzz", &contract, "--executions", "300000"]
        .into_iter()
        .chain(invariants.iter().map(String::as_str))
        .collect();
    let found = scratch.report(&args, 1)["findings"].as_array().unwrap().len();
    assert!(found >= Maze::TARGETS - 2, "{found}");

    let writes = maze.solution.iter().filter_map(|call| {
        stage.send(Stage::USER, Some(address), call.clone(), 0).write(address).cloned()
    });
    assert_eq!(
        writes.flat_map(|write| write.storage).filter(|slot| slot.key < Maze::TARGETS).count(),
        Maze::TARGETS
    );
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn the_model_has_the_ids_that_a_maze_hands_on_and_no_others() {
    let (scratch, _, _stage, address) = with_maze(Maze::TUNING_SEEDS[1]);
    let model = scratch.json(&["model", &address.to_string(), "--graph", "model.svg"]);
    let selector = |signature: &str| json!(keccak256(signature).to_string()[..10]);
    let open = selector("open2()");
    let pass = selector("pass2(uint256)");
    let links = model["def_uses"].as_array().unwrap();
    assert_eq!(links.len(), 2 * Maze::TARGETS / 3);
    let link = links.iter().find(|link| link["consumer"]["selector"] == pass).unwrap();
    assert_eq!(
        json!([link["producer"]["selector"], link["source"], link["argument"]]),
        json!([open, { "returned": 0 }, 0])
    );
    assert!(
        model["orderings"]
            .as_array()
            .unwrap()
            .iter()
            .any(|order| order["first"]["selector"] == open && order["then"]["selector"] == pass)
    );
    assert!(model["machines"][0]["states"].as_array().unwrap().len() > 2);
    roxmltree::Document::parse(&std::fs::read_to_string(scratch.path("model.svg")).unwrap())
        .unwrap();
}

#[test]
fn a_seed_decides_the_result_whatever_the_workers_or_interruptions() {
    let scratch = Scratch::with_sample(1000);
    let pool = POOL.to_string();
    let token = TOKEN.to_string();
    let args = [
        "fuzz",
        &pool,
        "--with",
        &token,
        "--executions",
        "60001",
        "--exploration",
        "learned",
        "--seed",
        "5",
    ];
    let run = |more: &[&str]| {
        let mut report = untimed(scratch.report(&[&args, more].concat(), 1));
        report["findings"].as_array_mut().unwrap().iter_mut().for_each(|finding| {
            [finding["file"], finding["scenario_file"], finding["forge_file"]] = Default::default();
        });
        report
    };
    let report = run(&["--workers", "1"]);
    // The token's faucet is free, and the pool buys tokens for ether.
    assert_eq!(
        json!([report["executions"], report["findings"][0]["oracle"]]),
        json!([60_001, "ether_gain"])
    );
    assert_eq!(run(&["--workers", "3"]), report);

    let server = scratch.serve("checkpoint_every = '1ms'");
    let id = server.submit(&json!({ "type": "fuzz", "address": pool, "with": token, "executions": 60_001, "exploration": "learned", "seed": 5 }));
    wait_for("progress", || {
        (server.job(id)["progress"]["transactions"].as_u64() > Some(10_000)).then_some(())
    });
    drop(server);
    assert_eq!(untimed(scratch.serve("").finished(id)["result"].take()), report);
}

#[test]
fn ordinary_tokens_proxies_and_wallets_have_no_findings() {
    let scratch = Scratch::with_sample(1000);
    let contracts = [TOKEN, PROXY, WALLET, CHECKOUT].map(|address| address.to_string()).join(",");
    let report = scratch.json(&[
        "fuzz",
        &contracts,
        "--executions",
        "30000",
        "--save-knowledge",
        "learnt.json",
    ]);
    let proxy = &report["contracts"][1];
    assert!(
        proxy["edges"].as_u64() > proxy["recorded_edges"].as_u64()
            && proxy["functions"].as_u64() > Some(7),
        "{proxy}"
    );

    let contexts = |flags: &[&str]| {
        scratch.json(&[&["fuzz", &POOL.to_string(), "--executions", "3000"], flags].concat())["contracts"][0]["contexts"].clone()
    };
    let with_false = contexts(&["--knowledge", "learnt.json", "--exploration", "depth-first"]);
    let fails = |found: &Value| {
        found["context"] == json!({ "callee": { "address": TOKEN, "fault": "returns_false" } })
            && found["effect"] == "fails"
    };
    assert!(with_false.as_array().unwrap().iter().any(fails), "{with_false}");
    assert_eq!(contexts(&["--no-contexts", "--no-model"]), json!([]));
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn a_finding_that_rests_on_a_guess_is_unconfirmed_until_a_node_settles_it() {
    let open = Address::repeat_byte(0xc0);
    let guarded = Address::repeat_byte(0xc1);
    let mut lab = Lab::at(Fork::Cancun);
    // With call data, and if slot 0 is zero, it destroys itself.
    let code = "3615600d575f54600d5730ff005b00";
    lab.code(open, code)
        .code(guarded, code)
        .slot(guarded, 0, 1)
        .block([call(open), call(guarded)])
        .record(Source::File);
    let geth = lab.scratch.geth(GethHistory::Archive);
    let client = lab.scratch.with_same_genesis();
    client.json(&record_from(&geth.url, "--blocks 1"));
    let fuzz = |contract: Address, flags: &[&str], status| {
        client.report(
            &[
                &["fuzz", &contract.to_string(), "--executions", "2000", "--oracle", "destruction"],
                flags,
            ]
            .concat(),
            status,
        )
    };
    for contract in [open, guarded] {
        let finding = &fuzz(contract, &[], 1)["findings"][0];
        assert_eq!(
            json!([finding["confirmed"], finding["uncertain"]]),
            json!([false, [format!("slot 0x0 of {contract:#x}")]])
        );
    }
    assert_eq!(fuzz(open, &["--rpc", &geth.url], 1)["findings"][0]["confirmed"], true);
    assert_eq!(fuzz(guarded, &["--rpc", &geth.url], 0)["findings"], json!([]));
}

#[test]
fn what_cannot_be_fuzzed_is_refused() {
    let scratch = Scratch::with_sample(100);
    let token = TOKEN.to_string();
    scratch.refuses(
        &["fuzz", &Address::repeat_byte(9).to_string()],
        &["no selected transaction reaches"],
    );
    scratch.refuses(&["fuzz", &token, "--at", "1:0"], &["no code at the starting point"]);
    scratch.refuses(
        &["fuzz", &token, "--invariant", "totalSupply() < 5"],
        &["does not hold at the start: `totalSupply()` is 1"],
    );
    scratch
        .refuses(&["fuzz", &token, "--invariant", "2 * x > 1"], &["is mistyped: `x` is not known"]);
    scratch.write("finding.json", r#"{"oracle": "reentrancy"}"#);
    scratch.refuses(&["fuzz", "--reproduce", "finding.json"], &["finding.json", "missing field"]);
}

#[test]
fn a_run_that_would_test_nothing_is_refused() {
    let scratch = Scratch::with_sample(1000);
    let token = TOKEN.to_string();
    let is_call = |tx: &Substate| tx.message.to == Some(TOKEN);
    let mut transactions = scratch.records().into_iter().flat_map(|block| block.transactions);
    let call = transactions.rfind(is_call).unwrap().hash.to_string();
    scratch.refuses(&["fuzz", "--tx", &call, "--at", "1:0"], &["none of the contracts"]);
    scratch.refuses(&["fuzz", &token, "--oracle", "invariant"], &["needs an --invariant"]);
    scratch.refuses(&["fuzz", &token, "--tx", "999999:0"], &["999999:0 is not in the archive"]);
    scratch.refuses(&["fuzz", &token, "--kind", "transfer"], &["no selected transaction"]);
}

#[test]
fn the_selection_decides_which_calls_are_seeds() {
    let scratch = Scratch::with_sample(1000);
    let token = TOKEN.to_string();
    let seeds = |flags: &[&str]| {
        let report = scratch.json(&[&["fuzz", &token, "--executions", "100"], flags].concat());
        report["contracts"][0]["recorded_calls"].as_u64().unwrap()
    };
    let is_call = |tx: &Substate| tx.message.to == Some(TOKEN);
    let mut transactions = scratch.records().into_iter().flat_map(|block| block.transactions);
    let call = transactions.rfind(is_call).unwrap().hash.to_string();
    assert_eq!(seeds(&["--tx", &call]), 1);
    assert!(seeds(&["--sample", "3"]) < 20 && seeds(&[]) > 100);
}
