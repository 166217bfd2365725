//! The vulnerable protocols and their twins, fuzzed from their ordinary use.

use super::fuzz;
use crate::{
    bench::Bench,
    figure::{Figure, Target, Unit},
    measurements::Measurements,
};
use eyre::Result;
use itertools::Itertools;
use std::{ffi::OsStr, fs, path::PathBuf};
use substate_tests::{Protocol, record_scenario};

/// Few enough that the order of exploration decides what is found.
const SHORT_SEARCH: &str = "--executions=6000";
const TRAINING_SEEDS: u64 = 4;

struct History {
    archive: PathBuf,
    target: String,
    is_held_out: bool,
}

pub(super) fn run(bench: &Bench) -> Result<Vec<Figure>> {
    let scratch = bench.scratch()?;
    let solc = bench.tool("solc")?;
    let node_modules = bench.tool("openzeppelin")?;
    let record = |is_repaired: bool| -> Result<Vec<History>> {
        let folder = scratch.path().join(if is_repaired { "twins" } else { "faulty" });
        fs::create_dir(&folder)?;
        let histories = Protocol::all(&folder, is_repaired, &solc, &node_modules).into_iter();
        Ok(Vec::from_iter(histories.map(|Protocol { name, is_held_out, setup, .. }| {
            let archive = folder.join(name);
            History { target: record_scenario(&setup, &archive).to_string(), archive, is_held_out }
        })))
    };
    let (held_out, tuning): (Vec<_>, Vec<_>) =
        record(false)?.into_iter().partition(|it| it.is_held_out);
    let twins = record(true)?;

    let with_finding = |histories: &[History], seed: u64, flags: &[&OsStr]| {
        let mut reports = histories.iter().map(|History { archive, target, .. }| {
            fuzz(bench, archive, |command| {
                command.args([target, &format!("--seed={seed}")]).args(flags)
            })
        });
        reports.fold_ok(0.0, |count, report| count + f64::from(!report.findings.is_empty()))
    };
    let measure = |name: &str, histories: &[History], flags: &[&OsStr]| -> Result<Figure> {
        let mut seeds = 0..;
        let [found] = Measurements::gather(bench.options.rounds, || {
            Ok([with_finding(histories, seeds.next().unwrap_or(0), flags)?])
        })?;
        Ok(Figure::new(format!("{name}, of {}", histories.len()), Unit::Count, found))
    };

    let knowledge = scratch.path().join("knowledge.json");
    let save = ["--save-knowledge".as_ref(), knowledge.as_os_str()];
    let load = ["--knowledge".as_ref(), knowledge.as_os_str()];
    let short = SHORT_SEARCH.as_ref();
    with_finding(&tuning[..1], 0, &[short, save[0], save[1]])?;
    for seed in 1..=TRAINING_SEEDS {
        with_finding(&tuning, seed, &[short, load[0], load[1], save[0], save[1]])?;
    }
    let learned = [short, load[0], load[1], "--exploration=learned".as_ref()];
    Ok(vec![
        measure("Tuning protocols with a finding", &tuning, &[])?,
        measure("Held-out protocols with a finding", &held_out, &[])?
            .with_target(Target::AtLeast(6.0)),
        measure("Twins with a finding", &twins, &[])?.with_target(Target::AtMost(0.0)),
        measure("Held out, in 6,000 calls: the default", &held_out, &[short])?,
        measure("Held out, in 6,000 calls: learned on the tuning half", &held_out, &learned)?,
    ])
}
