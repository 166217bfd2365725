use crate::{
    bench::Bench,
    figure::{Figure, Unit, figure_table},
    measurements::Measurements,
    process::Run,
    reports::Record,
};
use comfy_table::Table;
use eyre::Result;
use std::{
    process::Command,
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
    Ok(figure_table(figures.collect::<Result<Vec<_>>>()?))
}
