use crate::{
    bench::{Bench, unless_missing},
    figure::{Figure, Target, Unit, figure_table},
    measurements::Measurements,
    process::Run,
    reports::Timed,
    workload::Workload,
};
use comfy_table::Table;
use eyre::{Result, ensure};
use serde_json::{Value, json};
use std::{path::Path, time::Instant};
use substate_archive::Archive;
use substate_sample::Sample;
use substate_tests::{GethHistory, LocalNode, Stage, post};

/// Each analysis with its flags, and the most time that it may take as a multiple of replay's.
const ANALYSES: [(&str, &[&str], Option<f64>); 4] = [
    ("fork", &["--to", "osaka", "--no-diagnosis"], Some(1.5)),
    ("fork", &["--to", "osaka"], None),
    ("profile", &[], Some(2.0)),
    ("deadcode", &[], Some(5.0)),
];
const TRACED_TRANSACTIONS: usize = 200;

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let mut figures = Vec::new();
    if let Some(mainnet) = unless_missing(bench.mainnet_archive())? {
        figures.extend(against_replay(bench, &mainnet)?);
        figures.extend(for_notebooks(bench, "Mainnet", &mainnet)?);
    }
    figures.extend(for_notebooks(bench, "Generated", &bench.generated_archive()?)?);
    let mainnet = unless_missing(Workload::mainnet_parts(bench))?.map_or_default(Vec::from);
    let proofs = Workload::proofs(bench)?;
    for workload in mainnet.iter().take(2).chain([&proofs]) {
        figures.push(repricing_study(bench, workload, "amsterdam")?);
    }
    // Every one of these is over Osaka's cap, and so is searched for its least limit.
    figures.push(repricing_study(bench, &proofs, "osaka")?);
    figures.extend(unless_missing(loop_memory(bench))?);
    figures.extend(unless_missing(tracing(bench))?.into_iter().flatten());
    Ok(figure_table(figures))
}

fn against_replay(bench: &Bench, archive: &Path) -> Result<Vec<Figure>> {
    let seconds = |command, flags: &[&str]| -> Result<f64> {
        Ok(bench
            .substate(command, archive)
            .args(["--workers", "1"])
            .args(flags)
            .report::<Timed>()?
            .seconds)
    };
    let figures = ANALYSES.into_iter().map(|(command, flags, bound)| {
        let [ratio] = Measurements::gather(bench.options.rounds, || {
            Ok([seconds(command, flags)? / seconds("replay", &["--engine", "reference"])?])
        })?;
        let figure = Figure::new(
            format!("`{}` / replay", [&[command], flags].concat().join(" ")),
            Unit::Ratio,
            ratio,
        );
        Ok(bound
            .into_iter()
            .fold(figure, |figure, bound| figure.with_target(Target::AtMost(bound))))
    });
    figures.collect()
}

/// Whole processes on one worker.
fn for_notebooks(bench: &Bench, name: &str, archive: &Path) -> Result<[Figure; 2]> {
    let command = |name| {
        let mut command = bench.substate(name, archive);
        command.args(["--workers", "1"]);
        command
    };
    let [conflicts, export] = Measurements::gather(bench.long_rounds(), || {
        let tables = bench.scratch()?;
        let replay = command("replay").seconds()?;
        let export =
            command("export").args(["--format", "parquet"]).arg(tables.path()).seconds()?;
        Ok([command("conflicts").seconds()? / replay, export / replay])
    })?;
    Ok([("`conflicts`", conflicts, 1.0), ("the Parquet export", export, 6.0)].map(
        |(work, ratio, bound)| {
            Figure::new(format!("{name}: {work} / replay"), Unit::Ratio, ratio)
                .with_target(Target::AtMost(bound))
        },
    ))
}

fn repricing_study(bench: &Bench, workload: &Workload, fork: &str) -> Result<Figure> {
    let [ratio] = Measurements::gather(bench.options.rounds, || {
        let study = workload.seconds(bench, "fork", &["--to", fork])?;
        Ok([study / workload.seconds(bench, "replay", &[])?])
    })?;
    let name = format!("{}: `fork --to {fork}` / cold replay", workload.name);
    Ok(Figure::new(name, Unit::Ratio, ratio).with_target(Target::AtMost(4.0)))
}

/// Dead code on one transaction that spends 30 million gas on the cheapest instructions.
fn loop_memory(bench: &Bench) -> Result<Figure> {
    let archive = bench.scratch()?;
    // JUMPDEST, 100 times PUSH0 and POP, PUSH0, JUMP.
    let mut stage = Stage::new(archive.path());
    let contract =
        stage.install(&alloy_primitives::hex::decode(format!("5b{}5f56", "5f50".repeat(100)))?);
    stage.send(Stage::USER, Some(contract), Default::default(), 0);
    Ok(Figure::new(
        "Dead code on a 30M-gas loop, peak memory",
        Unit::Megabytes,
        bench.substate("deadcode", archive.path()).peak_bytes()?,
    ))
}

fn tracing(bench: &Bench) -> Result<[Figure; 2]> {
    let folder = bench.scratch()?;
    let chain = bench.chain(Sample::new(bench.options.transactions.min(20_000)))?;
    let path = folder.path().join("archive");
    bench.record(&chain, &path).run()?;
    std::process::Command::new(bench.geth()).arg("version").run()?;
    let geth = LocalNode::geth(
        bench.geth(),
        folder.path(),
        [&chain.genesis, &chain.blocks],
        GethHistory::Archive,
    )?;
    let server = bench.serve(&path, folder.path())?;
    let archive = Archive::open(&path)?;
    let mut hashes = Vec::new();
    for number in archive.ranges()?.numbers() {
        hashes.extend(archive.block(number)?.transactions.iter().map(|tx| tx.hash));
    }
    // The order of hashes is as good as a random one.
    hashes.sort();
    let mut batches = hashes.chunks(TRACED_TRANSACTIONS).cycle();
    let [seconds, ratio] = Measurements::gather(bench.options.rounds, || {
        let batch = batches.next().unwrap_or_default();
        let trace_all = |url: &str| -> Result<(Vec<Value>, f64)> {
            let start = Instant::now();
            let requests = batch.iter().map(|hash| json!({ "jsonrpc": "2.0", "id": 1, "method": "debug_traceTransaction", "params": [hash, { "tracer": "callTracer" }] }));
            let traces = requests.map(|request| post(url, &request)).collect::<Result<_, _>>()?;
            Ok((traces, start.elapsed().as_secs_f64()))
        };
        let theirs = trace_all(&geth.url)?;
        let ours = trace_all(&format!("{}/rpc", server.0.url))?;
        ensure!(theirs.0 == ours.0, "the traces differ from geth's");
        Ok([ours.1 / batch.len() as f64, theirs.1 / ours.1])
    })?;
    Ok([
        Figure::new("A call trace over HTTP", Unit::Milliseconds, seconds),
        Figure::new("Its speed / geth's", Unit::Ratio, ratio).with_target(Target::AtLeast(10.0)),
    ])
}
