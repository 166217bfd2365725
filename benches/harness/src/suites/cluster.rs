use crate::{
    bench::{Bench, unless_missing},
    figure::{Figure, Target, Unit, figure_table},
    measurements::Measurements,
    process::Run,
};
use comfy_table::Table;
use eyre::{OptionExt, Result, ensure};
use serde_json::{Value, json};
use std::{fs, path::Path, process::Command, time::Instant};
use substate_tests::{Bucket, ClusterWorker, Service, Temporal};

/// The length of shard that the target is for.
const SHARD_SECONDS: f64 = 10.0;

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let mut figures = vec![storing(bench, "Generated", &bench.generated_archive()?)?];
    if let Some(mainnet) = unless_missing(bench.mainnet_archive())? {
        figures.push(storing(bench, "Mainnet", &mainnet)?);
    }
    figures.extend(coordination(bench)?);
    Ok(figure_table(figures))
}

/// Whole processes on all cores, with the shards in a folder.
fn storing(bench: &Bench, name: &str, archive: &Path) -> Result<Figure> {
    let shards = bench.scratch()?;
    bench.substate("publish", archive).arg(shards.path()).run()?;
    let [ratio] = Measurements::gather(bench.options.rounds, || {
        let pulled = bench.scratch()?;
        let pull = bench.substate("pull", pulled.path()).arg(shards.path()).seconds()?;
        Ok([pull / bench.substate("replay", pulled.path()).seconds()?])
    })?;
    let figure = Figure::new(format!("{name}: `pull` / `replay`"), Unit::Ratio, ratio);
    Ok(figure.with_target(Target::AtMost(1.0)))
}

/// One worker against the server alone, each with one thread, so that all else is coordination.
fn coordination(bench: &Bench) -> Result<[Figure; 4]> {
    let temporal = bench.tool("temporal")?;
    let weed = bench.tool("weed")?;
    let archive = bench.generated_archive()?;
    let scratch = bench.scratch()?;
    let folder = std::path::absolute(scratch.path())?;
    let temporal = Temporal::start(&temporal, &folder)?;
    let bucket = Bucket::start(&weed, &folder)?;
    let settings = folder.join("cluster.toml");
    fs::write(&settings, temporal.settings())?;
    let job = |is_clustered: bool| {
        let jobs = bench.scratch()?;
        let mut serve = Command::new(&bench.options.substate);
        serve.args(["serve", "--workers", "1", "--archive"]).arg(&archive);
        serve.arg("--jobs").arg(jobs.path().join("jobs"));
        if is_clustered {
            bucket.admit(&mut serve).arg("--config").arg(&settings);
        }
        let server = Service::start(&mut serve, jobs.path())?;
        let start = Instant::now();
        let mut job = server.finished(server.submit(&json!({ "type": "deadcode" })));
        ensure!(job["verdict"] == "pass", "the job did not pass: {job}");
        Ok((start.elapsed().as_secs_f64(), job["result"].take()))
    };

    let (seconds, expected) = job(false)?;
    let gas = expected["gas"].as_u64().ok_or_eyre("the report has no gas")?;
    let shard_gas = gas.div_ceil(((seconds / SHARD_SECONDS) as u64).max(1)).to_string();
    let mut publish = bench.substate("publish", &archive);
    let published: Value =
        bucket.admit(&mut publish).args([Bucket::URL, "--shard-gas", &shard_gas]).report()?;
    let shards = published["shards"].as_f64().ok_or_eyre("the report has no shards")?;

    let [shard, cold, warm, idle] = Measurements::gather(bench.long_rounds(), || {
        let cache = bench.scratch()?;
        let mut command = Command::new(&bench.options.substate);
        bucket.admit(&mut command).args(["worker", "--workers", "1", "--config"]).arg(&settings);
        let worker = ClusterWorker::start(&mut command, cache.path())?;
        let cold = job(true)?;
        let alone = job(false)?.0;
        let warm = job(true)?;
        ensure!(warm.1["instructions"] == expected["instructions"], "the results differ");
        // Both times are of the same runs, so other load on the machine hardly moves this one.
        let idle = (cold.0 + warm.0 - busy_seconds(&worker.log())) / (2.0 * shards);
        Ok([alone / shards, cold.0 / alone - 1.0, warm.0 / alone - 1.0, idle])
    })?;
    Ok([
        Figure::new("Dead-code analysis of one shard", Unit::Seconds, shard),
        Figure::new("Cost of coordination", Unit::Percent, warm).with_target(Target::AtMost(0.1)),
        Figure::new("The same, with fetching into an empty cache", Unit::Percent, cold),
        Figure::new("Time outside the worker, for each shard", Unit::Milliseconds, idle),
    ])
}

/// The sum over a worker's lines that end `in 1.234 s`.
fn busy_seconds(log: &str) -> f64 {
    let seconds = |line: &str| line.strip_suffix(" s")?.rsplit_once(" in ")?.1.parse::<f64>().ok();
    log.lines().filter_map(seconds).sum()
}
