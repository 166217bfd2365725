use crate::{
    bench::{Bench, unless_missing},
    figure::{Figure, Target, Unit, figure_table},
    load::{Load, timed},
    measurements::Measurements,
    process::Run,
};
use comfy_table::Table;
use eyre::{Result, ensure};
use serde_json::json;
use std::{path::Path, thread, time::Instant};
use substate_archive::Archive;
use substate_model::{MAINNET_MERGE_BLOCK, TxKind};

const STATUS_CONNECTIONS: usize = 64;
const REPLAY_CONNECTIONS: usize = 8;
const FEW_JOBS: usize = 100;

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let mut figures = busy(bench, &bench.generated_archive()?)?;
    if let Some(mainnet) = unless_missing(bench.mainnet_archive())? {
        figures.push(single_replays(bench, &mainnet)?);
    }
    for jobs in [FEW_JOBS, bench.options.transactions as usize / 10] {
        figures.extend(stored_jobs(bench, jobs)?);
    }
    Ok(figure_table(figures))
}

fn busy(bench: &Bench, archive: &Path) -> Result<Vec<Figure>> {
    let [share, p99] = Measurements::gather(bench.options.rounds, || {
        let jobs = bench.scratch()?;
        let server = bench.serve(archive, jobs.path())?;
        let command = bench.substate("replay", archive).seconds()?;
        let job = timed(|| server.finished(server.submit(&json!({ "type": "replay" }))));
        ensure!(server.job(1)["verdict"] == "pass", "the job did not pass");

        let id = server.submit(&json!({ "type": "replay", "repeat": 10_000 }));
        let path = format!("/v1/jobs/{id}");
        Ok([command / job, Load::run(STATUS_CONNECTIONS, |_| drop(server.text(&path))).p99()])
    })?;
    Ok(vec![
        Figure::new("A replay job's speed / the command's", Unit::Percent, share)
            .with_target(Target::AtLeast(0.97)),
        Figure::new("Status reads beside it, p99", Unit::Milliseconds, p99)
            .with_target(Target::AtMost(0.050)),
    ])
}

fn single_replays(bench: &Bench, path: &Path) -> Result<Figure> {
    let archive = Archive::open(path)?;
    let mut hashes = Vec::new();
    for number in archive.ranges()?.numbers().filter(|number| *number >= MAINNET_MERGE_BLOCK) {
        let calls =
            archive.block(number)?.transactions.into_iter().filter(|tx| tx.kind() == TxKind::Call);
        hashes.extend(calls.map(|tx| tx.hash));
    }
    // The order of hashes is as good as a random one.
    hashes.sort();
    let [rate] = Measurements::gather(bench.options.rounds, || {
        let jobs = bench.scratch()?;
        let server = bench.serve(path, jobs.path())?;
        let load = Load::run(REPLAY_CONNECTIONS, |number| {
            let request = format!("POST /v1/transactions/{}/replay", hashes[number % hashes.len()]);
            assert_eq!(server.ask(&request, None).1["matched"], true);
        });
        Ok([load.per_second()])
    })?;
    Ok(Figure::new("Single replays", Unit::TransactionsPerSecond, rate)
        .with_target(Target::AtLeast(1000.0)))
}

fn stored_jobs(bench: &Bench, count: usize) -> Result<[Figure; 3]> {
    let folder = bench.scratch()?;
    let start = || bench.serve(&folder.path().join("archive"), folder.path());
    let server = start()?;
    let verify = json!({ "type": "verify" });
    thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| {
                (0..count / 10).for_each(|_| drop(server.finished(server.submit(&verify))));
            });
        }
    });
    drop(server);
    let [starting, listing, filtering] = Measurements::gather(bench.options.rounds, || {
        let clock = Instant::now();
        let server = start()?;
        ensure!(server.get("/v1/jobs?limit=1")["total"] == count, "jobs are missing");
        let starting = clock.elapsed().as_secs_f64();
        let list = |query| timed(|| server.text(&format!("/v1/jobs?{query}")));
        Ok([starting, list(""), list("status=succeeded&type=verify&from=100")])
    })?;
    Ok([("start-up", starting), ("a page", listing), ("the last page of a filter", filtering)].map(
        |(name, seconds)| Figure::new(format!("{count} jobs: {name}"), Unit::Milliseconds, seconds),
    ))
}
