use crate::{
    bench::{Bench, unless_missing},
    figure::{Figure, Target, Unit, figure_table},
    load::Load,
    measurements::Measurements,
    process::Run,
};
use alloy_primitives::{U64, keccak256};
use comfy_table::Table;
use eyre::{OptionExt, Result, ensure};
use serde_json::{Value, json};
use std::{path::Path, process::Command, time::Instant};
use substate_archive::Archive;
use substate_sample::Sample;
use substate_tests::{GethHistory, LocalNode, post};

const CONNECTIONS: usize = 8;
/// The reads ask for the accounts and slots of this many blocks, spread over the chain.
const SOURCE_BLOCKS: u64 = 200;

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let mut figures = Vec::from_iter(unless_missing(cast_runs(bench))?.into_iter().flatten());
    figures.extend(state_reads(bench, &bench.generated_archive()?)?);
    Ok(figure_table(figures))
}

/// `cast run` on the last transaction of the busiest block before Amsterdam, which cast does not know.
fn cast_runs(bench: &Bench) -> Result<[Figure; 3]> {
    let cast = bench.tool("cast")?;
    let folder = bench.scratch()?;
    let chain = bench.chain(Sample::new(bench.options.transactions.min(20_000)))?;
    let path = folder.path().join("archive");
    bench.record(&chain, &path).run()?;
    Command::new(bench.geth()).arg("version").run()?;
    let files = [&*chain.genesis, &*chain.blocks];
    let geth = LocalNode::geth(bench.geth(), folder.path(), files, GethHistory::Archive)?;
    let server = bench.serve(&path, folder.path())?;

    let archive = Archive::open(&path)?;
    let blocks = archive
        .ranges()?
        .numbers()
        .map(|number| archive.block(number))
        .collect::<Result<Vec<_>, _>>()?;
    let known = blocks.iter().filter(|block| block.env.fork == substate_model::Fork::Osaka);
    let busiest = known.max_by_key(|block| block.transactions.len());
    let last = busiest.and_then(|block| block.transactions.last()).ok_or_eyre("no Osaka block")?;
    let seconds = |url: &str| -> Result<f64> {
        let start = Instant::now();
        let mut run = Command::new(&cast);
        run.args(["run", &last.hash.to_string(), "--rpc-url", url, "--disable-labels"]);
        run.args(["--evm-version", "osaka"]);
        let output = run.env("HOME", bench.scratch()?.path()).run()?;
        let gas = format!("Gas used: {}\n", last.output.gas_used);
        ensure!(String::from_utf8_lossy(&output.stdout).contains(&gas), "other gas from {url}");
        Ok(start.elapsed().as_secs_f64())
    };
    let ours = format!("{}/rpc", server.0.url);
    let [geths, whole_block, alone] = Measurements::gather(bench.options.rounds, || {
        Ok([seconds(&geth.url)?, seconds(&ours)?, seconds(&format!("{ours}/{}", last.hash))?])
    })?;
    Ok([("geth", geths), ("`/rpc`", whole_block), ("`/rpc/TX`", alone)].map(|(url, seconds)| {
        Figure::new(format!("`cast run` against {url}"), Unit::Milliseconds, seconds)
    }))
}

fn state_reads(bench: &Bench, path: &Path) -> Result<[Figure; 3]> {
    let requests = requests(&Archive::open(path)?)?;
    let jobs = bench.scratch()?;
    let server = bench.serve(path, jobs.path())?;
    let url = format!("{}/rpc", server.0.url);
    let read = |number: usize| {
        let answer = post(&url, &requests[number % requests.len()]).expect("the server answers");
        assert!(answer["result"].is_string(), "{answer}");
    };
    // The index is built by the first reads.
    let first = Load::run(CONNECTIONS, read);
    let [rate, p99] = Measurements::gather(bench.options.rounds, || {
        let load = Load::run(CONNECTIONS, read);
        Ok([load.per_second(), load.p99()])
    })?;
    Ok([
        Figure::new("State reads a second", Unit::Count, rate).with_target(Target::AtLeast(5000.0)),
        Figure::new("Their p99", Unit::Milliseconds, p99).with_target(Target::AtMost(0.020)),
        Figure::new("The same in a server's first two seconds", Unit::Milliseconds, first.p99()),
    ])
}

/// Reads of balances and slots that the chain uses, each at a block that has nothing to do with it.
fn requests(archive: &Archive) -> Result<Vec<Value>> {
    let head = archive.ranges()?.last().ok_or_eyre("the archive is empty")?;
    let mut reads = Vec::new();
    for number in (1..=head).step_by(head.div_ceil(SOURCE_BLOCKS) as usize) {
        for read in archive.block(number)?.transactions.iter().flat_map(|tx| &tx.input.accounts) {
            reads.push(("eth_getBalance", vec![json!(read.address)]));
            let slots = read.storage.iter().map(|slot| vec![json!(read.address), json!(slot.key)]);
            reads.extend(slots.map(|params| ("eth_getStorageAt", params)));
        }
    }
    let mut shuffled =
        Vec::from_iter((0u64..).zip(reads).map(|(position, (method, mut params))| {
            let random = U64::from_be_slice(&keccak256(position.to_be_bytes())[..8]);
            params.push(json!(random % U64::from(head + 1)));
            (random, json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
        }));
    shuffled.sort_unstable_by_key(|(random, _)| *random);
    Ok(shuffled.into_iter().map(|(_, request)| request).collect())
}
