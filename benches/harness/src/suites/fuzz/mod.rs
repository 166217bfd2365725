mod protocols;

use crate::{
    bench::{Bench, unless_missing},
    figure::{Figure, Target, Unit, figure_table},
    forge::Forge,
    measurements::Measurements,
    process::Run,
};
use alloy_primitives::{Address, hex};
use comfy_table::Table;
use eyre::{OptionExt, Result};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;
use std::{collections::BTreeSet, fs, path::Path, process::Command};
use substate_tests::{Maze, Stage, compile};

const SECONDS: u32 = 3;
const MAZE_EXECUTIONS: &str = "--executions=40000";
/// The second half of these measures what the first has taught.
const MAINNET_CONTRACTS: usize = 50;
const VARIANTS: [&[&str]; 5] = [
    &[],
    &["--no-model"],
    &["--no-contexts"],
    &["--exploration=depth-first"],
    &["--exploration=learned"],
];

#[derive(Deserialize)]
struct Report {
    executions: f64,
    successes: f64,
    edges: f64,
    recorded_edges: f64,
    seconds: f64,
    findings: Vec<Value>,
    contracts: Vec<Contract>,
}

#[derive(Deserialize)]
struct Contract {
    address: Address,
    contexts: Vec<Value>,
}

/// Findings are no failure here.
fn fuzz(
    bench: &Bench,
    archive: &Path,
    flags: impl FnOnce(&mut Command) -> &mut Command,
) -> Result<Report> {
    let mut command = bench.substate("fuzz", archive);
    let findings = bench.scratch()?;
    let output =
        flags(command.arg("--workers=1").arg("--findings").arg(findings.path())).output()?;
    serde_json::from_slice(&output.stdout)
        .map_err(|_| eyre::eyre!("{}", String::from_utf8_lossy(&output.stderr)))
}

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let folder = bench.scratch()?;
    let solc = bench.tool("solc")?;
    let archive = folder.path().join("archive");
    let knowledge = folder.path().join("knowledge.json");
    let mut stage = Stage::new(&archive);
    let mut record = |seed| {
        let maze = Maze::new(seed);
        (maze.record(&mut stage, compile(&solc, &maze.source)["Maze"].clone()).to_string(), maze)
    };
    let tuning = Maze::TUNING_SEEDS.map(&mut record);
    let held_out = Maze::HELD_OUT_SEEDS.map(&mut record);
    let mut figures = against_forge(bench, &archive, &held_out)?;

    fuzz(bench, &archive, |command| {
        command.args(tuning.map(|(address, _)| address)).arg("--save-knowledge").arg(&knowledge)
    })?;
    for flags in VARIANTS {
        let mut mazes = held_out.iter().zip(1u64..);
        let [targets] = Measurements::gather(held_out.len() as u32, || {
            let ((address, _), seed) = mazes.next().ok_or_eyre("there is a maze for each round")?;
            let report = fuzz(bench, &archive, |command| {
                command
                    .args([address, MAZE_EXECUTIONS, &format!("--seed={seed}")])
                    .args(flags)
                    .args(Maze::invariants())
                    .arg("--knowledge")
                    .arg(&knowledge)
            })?;
            Ok([report.findings.len() as f64])
        })?;
        figures.push(Figure::new(
            format!("Maze targets in 40,000 calls: {}", name(flags)),
            Unit::Count,
            targets,
        ));
    }
    figures.extend(unless_missing(protocols::run(bench))?.into_iter().flatten());
    if let Some(mainnet) = unless_missing(bench.mainnet_archive())? {
        figures.extend(on_mainnet(bench, &mainnet, &knowledge)?);
    }
    Ok(figure_table(figures))
}

fn name(flags: &[&str]) -> String {
    if flags.is_empty() { "the default".into() } else { format!("`{}`", flags.join(" ")) }
}

fn on_mainnet(bench: &Bench, archive: &Path, knowledge: &Path) -> Result<Vec<Figure>> {
    let all = fuzz(bench, archive, |command| {
        command.args(["--executions=1", &format!("--top={MAINNET_CONTRACTS}")])
    })?;
    let half = |first: usize| {
        all.contracts.iter().skip(first).step_by(2).map(|contract| contract.address).join(",")
    };
    fuzz(bench, archive, |command| {
        command.arg(half(0)).arg("--executions=10000").arg("--save-knowledge").arg(knowledge)
    })?;
    let measure = |flags: &[&str], is_trained: bool, count: fn(Report) -> f64| {
        let mut seeds = 1..;
        Measurements::gather(bench.options.rounds, || {
            let seed = format!("--seed={}", seeds.next().unwrap_or(0u64));
            let trained = ["--knowledge".as_ref(), knowledge].into_iter().filter(|_| is_trained);
            Ok([count(fuzz(bench, archive, |command| {
                command.args([half(1), seed]).args(flags).args(trained)
            })?)])
        })
    };
    let mut figures = Vec::new();
    for flags in VARIANTS {
        let [edges] = measure(&[flags, &["--executions=5000"]].concat(), true, |report| {
            report.edges - report.recorded_edges
        })?;
        figures.push(Figure::new(
            format!("New mainnet edges in 5,000 calls each: {}", name(flags)),
            Unit::Count,
            edges,
        ));
    }
    for (order, is_trained) in [("with no knowledge", false), ("with the other half's", true)] {
        let [effects] = measure(&["--executions=300"], is_trained, |report| {
            report.contracts.iter().map(|contract| contract.contexts.len() as f64).sum()
        })?;
        figures.push(Figure::new(
            format!("Effects of contexts in 30 calls each: {order}"),
            Unit::Count,
            effects,
        ));
    }
    Ok(figures)
}

fn against_forge(bench: &Bench, archive: &Path, mazes: &[(String, Maze)]) -> Result<Vec<Figure>> {
    let mut mazes = mazes.iter().zip(1u64..);
    let measured: [_; 8] = Measurements::gather(Maze::HELD_OUT_SEEDS.len() as u32, || {
        let ((address, maze), seed) = mazes.next().ok_or_eyre("there is a maze for each round")?;
        let [rate, useful, targets] = forge(bench, maze, seed)?;
        let ours = fuzz(bench, archive, |command| {
            command
                .args([address, &format!("--seconds={SECONDS}"), &format!("--seed={seed}")])
                .args(Maze::invariants())
        })?;
        let our_rate = ours.executions / ours.seconds;
        let found = ours.findings.len() as f64;
        Ok([
            our_rate,
            rate,
            ours.successes / ours.seconds,
            useful,
            found,
            targets,
            our_rate / rate,
            found / targets.max(1.0),
        ])
    })?;
    let [counts @ .., speed, reach] = measured;
    let names = [
        "Calls a second",
        "Calls a second that do not revert",
        &format!("Maze targets, of {}, in {SECONDS} s", Maze::TARGETS),
    ]
    .map(String::from);
    let names = names
        .iter()
        .cartesian_product(["substate", "forge"])
        .map(|(figure, side)| format!("{figure}: {side}"));
    let figures =
        names.zip(counts).map(|(name, values)| Figure::new(name, Unit::Count, values)).chain([
            Figure::new("Calls a second / forge's", Unit::Ratio, speed)
                .with_target(Target::AtLeast(10.0)),
            Figure::new("Maze targets / forge's", Unit::Ratio, reach)
                .with_target(Target::AtLeast(2.0)),
        ]);
    Ok(figures.collect())
}

/// Calls a second, those that do not revert, and targets reached. It starts from the same history.
fn forge(bench: &Bench, maze: &Maze, seed: u64) -> Result<[f64; 3]> {
    let history = maze
        .history
        .iter()
        .map(|call| format!("address(maze).call(hex\"{}\");", hex::encode(call)))
        .join("\n");
    // A broken invariant would end the campaign, so each run notes its targets in a file instead.
    let test = format!(
        "interface Vm {{ function writeLine(string calldata, string calldata) external; function toString(uint) external returns (string memory); }}
        contract Case {{
            Vm constant vm = Vm(address(uint160(uint(keccak256('hevm cheat code')))));
            Maze maze;
            function setUp() public {{ maze = new Maze(); {history} }}
            function invariant_none() public {{}}
            function afterInvariant() public {{
                for (uint i; i < {}; i++) if (maze.reached(i) == 1) vm.writeLine('reached', vm.toString(i));
            }}
        }}",
        Maze::TARGETS
    );
    let settings = format!(
        "fs_permissions = [{{ access = 'read-write', path = '.' }}]\n[fuzz]\nseed = '{seed:#x}'\n[invariant]\ntimeout = {SECONDS}\nruns = 1000000\ncorpus_dir = 'corpus'\n"
    );
    let project = Forge::new(bench, &(maze.source.clone() + &test), &settings)?;
    let results: Value = project.command("test").arg("--json").report()?;
    let counts =
        &results["test/Case.t.sol:Case"]["test_results"]["invariant_none()"]["kind"]["Invariant"];
    let [calls, reverts] = ["calls", "reverts"]
        .map(|key| counts[key].as_f64().ok_or_else(|| eyre::eyre!("forge says {results}")));
    let calls = calls?;
    let reached = fs::read_to_string(project.path("reached")).unwrap_or_default();
    Ok([
        calls / f64::from(SECONDS),
        (calls - reverts?) / f64::from(SECONDS),
        BTreeSet::from_iter(reached.lines()).len() as f64,
    ])
}
