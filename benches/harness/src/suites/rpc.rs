use crate::{
    bench::{Bench, Missing, unless_missing},
    figure::{Figure, Unit, figure_table},
    mainnet_node::MainnetNode,
    measurements::Measurements,
    process::Run,
    reports::Record,
};
use comfy_table::Table;
use eyre::{Result, ensure};
use itertools::Itertools;
use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use substate_sample::Sample;
use substate_tests::{GethHistory, LocalNode, Proxy};

const LATENCY: Duration = Duration::from_millis(50);
/// The shortest chain whose blocks are full is about 20,000 transactions long.
const MAX_TRANSACTIONS: u64 = 20_000;
/// To trace one transaction, geth runs all those before it in its block, so that means gets fewer.
const FLAGS: [&str; 5] = [
    "--means witness --blocks 1-",
    "--means block-trace --blocks 1-",
    "--means tx-trace --blocks 21-24",
    "--means reads --blocks 1-",
    "--means reads --verify-state --blocks 1-",
];

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let mut figures = unless_missing(mainnet_reads(bench))?.unwrap_or_default();
    figures.extend(unless_missing(each_means(bench))?.unwrap_or_default());
    Ok(figure_table(figures))
}

fn mainnet_reads(bench: &Bench) -> Result<Vec<Figure>> {
    let bundles = &bench.options.mainnet;
    ensure!(bundles.is_dir(), Missing(bundles.display().to_string()));
    let node = MainnetNode::load(bundles)?;
    let blocks = node.numbers().join(", ");
    let requests = Arc::new(AtomicU64::new(0));
    let calls = Arc::new(AtomicU64::new(0));
    let counts = [requests.clone(), calls.clone()];
    let distant = Proxy::start("", move |request| {
        let [requests, calls] = &counts;
        requests.fetch_add(1, Relaxed);
        calls.fetch_add(request.calls().len() as u64, Relaxed);
        std::thread::sleep(LATENCY);
        node.reply(request)
    })?;

    let [speed, requests, calls] = Measurements::gather(bench.long_rounds(), || {
        let archive = bench.scratch()?;
        let mut record = bench.substate("record", archive.path());
        record.env("NO_PROXY", "*").args(["--rpc", &distant.url(), "--blocks", &blocks]);
        let start = Instant::now();
        let blocks = record.report::<Record>()?.blocks as f64;
        let speed = blocks / start.elapsed().as_secs_f64();
        Ok([
            speed,
            requests.swap(0, Relaxed) as f64 / blocks,
            calls.swap(0, Relaxed) as f64 / blocks,
        ])
    })?;
    Ok(vec![
        Figure::new("Mainnet blocks by plain reads", Unit::BlocksPerSecond, speed),
        Figure::new("Requests for each of them", Unit::Count, requests),
        Figure::new("Calls in those requests", Unit::Count, calls),
    ])
}

fn each_means(bench: &Bench) -> Result<Vec<Figure>> {
    // Finds out that geth is missing before a chain is generated for it.
    Command::new(bench.geth()).arg("version").run()?;
    let chain = bench.chain(Sample::new(bench.options.transactions.min(MAX_TRANSACTIONS)))?;
    let data = bench.scratch()?;
    let files = [chain.genesis.as_path(), &chain.blocks];
    let geth = LocalNode::geth(bench.geth(), data.path(), files, GethHistory::Archive)?;
    let distant = Proxy::start(&geth.url, |request| {
        std::thread::sleep(LATENCY);
        request.forward()
    })?;

    let blocks_per_second = |flags: &str| {
        let archive = bench.scratch()?;
        let mut record = bench.substate("record", archive.path());
        record.env("NO_PROXY", "*").arg("--genesis").arg(&chain.genesis);
        record.args(["--rpc", &distant.url()]).args(flags.split(' '));
        let start = Instant::now();
        let blocks = record.report::<Record>()?.blocks;
        Ok([blocks as f64 / start.elapsed().as_secs_f64()])
    };
    let figures = FLAGS.iter().map(|flags| {
        let [speed] = Measurements::gather(bench.long_rounds(), || blocks_per_second(flags))?;
        Ok(Figure::new(*flags, Unit::BlocksPerSecond, speed))
    });
    figures.collect()
}
