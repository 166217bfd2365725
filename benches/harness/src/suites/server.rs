use crate::{
    bench::{Bench, unless_missing},
    figure::{Figure, Target, Unit, figure_table},
    measurements::Measurements,
    process::Run,
};
use comfy_table::Table;
use eyre::{Result, ensure};
use itertools::Itertools;
use serde_json::json;
use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};
use substate_archive::Archive;
use substate_model::MAINNET_MERGE_BLOCK;
use substate_model::TxKind;

const LOAD_TIME: Duration = Duration::from_secs(2);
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

/// The seconds of each request, of as many as `connections` get through in [`LOAD_TIME`].
fn load(connections: usize, request: impl Fn(usize) + Sync) -> Vec<f64> {
    let start = Instant::now();
    let connection = |first: usize| {
        let numbers = (first..).step_by(connections).take_while(|_| start.elapsed() < LOAD_TIME);
        numbers.map(|number| timed(|| request(number))).collect_vec()
    };
    thread::scope(|scope| {
        let threads =
            (0..connections).map(|first| scope.spawn(move || connection(first))).collect_vec();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().expect("every request succeeds"))
            .collect()
    })
}

fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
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
        let mut seconds = load(STATUS_CONNECTIONS, |_| drop(server.text(&path)));
        seconds.sort_by(f64::total_cmp);
        Ok([command / job, seconds[seconds.len() * 99 / 100]])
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
        let seconds = load(REPLAY_CONNECTIONS, |number| {
            let request = format!("POST /v1/transactions/{}/replay", hashes[number % hashes.len()]);
            assert_eq!(server.ask(&request, None).1["matched"], true);
        });
        Ok([seconds.len() as f64 / LOAD_TIME.as_secs_f64()])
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
