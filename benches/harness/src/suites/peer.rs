use crate::{
    bench::Bench,
    figure::{Figure, Target, Unit, figure_table},
    measurements::Measurements,
    process::Run,
    reports::Replay,
    workload::Workload,
};
use comfy_table::Table;
use eyre::{Result, ensure};
use serde::Deserialize;
use std::{
    fs::{self, File},
    process::Command,
};
use substate_archive::Archive;

#[derive(Deserialize)]
struct Sizes {
    substates: u64,
    code: u64,
}

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let folder = bench.scratch()?;
    let peer = bench.tool("peer")?;
    let mainnet = bench.mainnet_archive()?;
    let [cases, database, compacted] =
        ["cases", "database", "compacted"].map(|name| folder.path().join(name));
    fs::write(&cases, substate_tests::peer_cases(&Archive::open(&mainnet)?, |fork| fork, &[]))?;
    let theirs: Sizes = Command::new(&peer)
        .args(["write", "protobuf"])
        .arg(&database)
        .stdin(File::open(cases)?)
        .report()?;
    bench.substate("copy", &mainnet).arg(&compacted).run()?;
    bench.substate("compact", &compacted).run()?;
    let ours = Archive::open(&compacted)?.sizes();

    let workload = Workload::mainnet(bench)?;
    let [rate, cold, warm] = Measurements::gather(bench.options.rounds, || {
        let theirs: Replay = Command::new(&peer)
            .env("GOMAXPROCS", "1")
            .env("GOGC", "400")
            .arg("replay")
            .arg(&database)
            .arg("4")
            .report()?;
        let ours = workload.replay(bench, 1)?;
        ensure!(
            (theirs.transactions, theirs.gas) == (ours.transactions, ours.gas),
            "the two did different work"
        );
        Ok([theirs.warm(), ours.cold() / theirs.cold(), ours.warm() / theirs.warm()])
    })?;
    let sizes = [
        ("Substates: stand-in", theirs.substates),
        ("Substates: ours", ours.substates),
        ("Code: stand-in", theirs.code),
        ("Code: ours", ours.code),
    ];
    let speeds = [
        Figure::new("The stand-in, warm", Unit::TransactionsPerSecond, rate),
        Figure::new("Our speed / its, cold", Unit::Ratio, cold),
        Figure::new("Our speed / its, warm", Unit::Ratio, warm).with_target(Target::AtLeast(10.0)),
    ];
    Ok(figure_table(
        speeds
            .into_iter()
            .chain(sizes.map(|(name, bytes)| Figure::new(name, Unit::Megabytes, bytes as f64))),
    ))
}
