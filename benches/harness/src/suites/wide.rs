//! Every command and every read over HTTP at three sizes and on mainnet's blocks, to show what
//! grows faster than it should.

use crate::{
    bench::{Bench, unless_missing},
    figure::{Unit, table},
    measurements::Measurements,
    process::Run,
};
use alloy_primitives::{Address, B256};
use comfy_table::Table;
use eyre::{OptionExt, Result, ensure};
use itertools::Itertools;
use serde_json::json;
use std::{path::Path, process::Command, time::Instant};
use substate_archive::Archive;
use substate_model::TxKind;
use substate_sample::Sample;

const TRANSACTIONS: [u64; 3] = [1_000, 20_000, 200_000];
const READING: [&str; 13] = [
    "replay",
    "replay --tx {tx}",
    "replay --engine evm2",
    "show {tx}",
    "info",
    "verify",
    "fork --to osaka",
    "deadcode",
    "profile",
    "conflicts",
    "trace {tx}",
    "fuzz {address} --executions 10000",
    "model {address}",
];
/// In this order: `pull` and `import` each fill the archive again after a `delete`.
const MOVING: [&str; 11] = [
    "export --format parquet tables",
    "export --format leveldb peer",
    "copy copied",
    "backup saved",
    "publish shards",
    "repair",
    "compact",
    "delete --blocks 0-",
    "pull shards",
    "delete --blocks 1-",
    "import peer",
];

/// The seconds that each command or request took.
type Timings = Vec<(String, f64)>;

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let mut columns = Vec::new();
    let mut titles = vec!["Command or request".to_owned()];
    for transactions in TRANSACTIONS {
        let chain = bench.chain(Sample::new(transactions))?;
        columns.push(medians(bench, |archive| bench.record(&chain, archive))?);
        titles.push(Unit::Count.show(transactions as f64) + " tx");
    }
    titles.push("Last / middle".into());
    if unless_missing(bench.mainnet_archive())?.is_some() {
        columns.push(medians(bench, |archive| {
            let mut record = bench.substate("record", archive);
            record.arg(&bench.options.mainnet);
            record
        })?);
        titles.push("Mainnet".into());
    }

    let mut table = table(titles);
    for (row, (name, _)) in columns[0].iter().enumerate() {
        let seconds = columns.iter().map(|column| column[row].1).collect_vec();
        let mut cells = vec![format!("`{name}`")];
        cells.extend(seconds.iter().map(|seconds| Unit::Milliseconds.show(*seconds)));
        cells.insert(1 + TRANSACTIONS.len(), Unit::Ratio.show(seconds[2] / seconds[1]));
        table.add_row(cells);
    }
    Ok(table)
}

/// `record` gives the command that makes an archive in a folder.
fn medians(bench: &Bench, record: impl Fn(&Path) -> Command) -> Result<Timings> {
    let rounds = (0..bench.long_rounds()).map(|_| round(bench, &record));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    let median =
        |row: usize| rounds.iter().map(|round| round[row].1).collect::<Measurements>().median();
    Ok(rounds[0].iter().enumerate().map(|(row, (name, _))| (name.clone(), median(row))).collect())
}

fn round(bench: &Bench, record: impl Fn(&Path) -> Command) -> Result<Timings> {
    let folder = bench.scratch()?;
    let archive = folder.path().join("archive");
    let mut timings = vec![("record".to_owned(), record(&archive).seconds()?)];
    let subject = Subject::choose(&archive)?;
    timings.extend(commands(bench, &archive, &subject, &READING)?);
    timings.extend(requests(bench, &archive, folder.path(), &subject)?);
    timings.extend(commands(bench, &archive, &subject, &MOVING)?);
    Ok(timings)
}

/// The last call to the most called contract: the one with the most history behind it.
struct Subject {
    block: u64,
    tx: B256,
    contract: Address,
}

impl Subject {
    fn choose(path: &Path) -> Result<Self> {
        let archive = Archive::open(path)?;
        let mut calls = Vec::new();
        for block in archive.ranges()?.numbers() {
            let transactions = archive.block(block)?.transactions;
            let own = transactions.iter().filter(|tx| tx.kind() == TxKind::Call);
            calls.extend(
                own.filter_map(|tx| Some(Self { block, tx: tx.hash, contract: tx.message.to? })),
            );
        }
        let counts = calls.iter().counts_by(|call| call.contract);
        let busiest = calls.into_iter().max_by_key(|call| counts[&call.contract]);
        busiest.ok_or_eyre("the chain calls no contract")
    }

    /// Each placeholder that a row's name may have, filled in.
    fn fill(&self, template: &str) -> String {
        (template.replace("{tx}", &self.tx.to_string()))
            .replace("{address}", &self.contract.to_string())
            .replace("{number}", &self.block.to_string())
    }
}

/// Runs the commands in the folder above the archive.
fn commands(bench: &Bench, archive: &Path, subject: &Subject, lines: &[&str]) -> Result<Timings> {
    let archive = std::path::absolute(archive)?;
    let mut timings = Timings::new();
    for line in lines {
        let filled = subject.fill(line);
        let (name, arguments) = filled.split_once(' ').unwrap_or((&filled, ""));
        let mut command = bench.substate(name, &archive);
        command.args(arguments.split_whitespace()).current_dir(archive.with_file_name(""));
        let start = Instant::now();
        let output = command.output()?;
        timings.push((line.to_string(), start.elapsed().as_secs_f64()));
        // A finding is work done, too.
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(matches!(output.status.code(), Some(0 | 1)), "{command:?} failed:\n{stderr}");
    }
    Ok(timings)
}

fn requests(bench: &Bench, archive: &Path, folder: &Path, subject: &Subject) -> Result<Timings> {
    let server = bench.serve(archive, folder)?;
    let id = server.submit(&json!({ "type": "replay" }));
    ensure!(server.finished(id)["verdict"] == "pass", "the job did not pass");

    let mut timings = Timings::new();
    let mut time = |name: &str, request: &str, body: &str| {
        let start = Instant::now();
        let answer = server.send(request, &[("Content-Type", "application/json")], body);
        timings.push((name.to_owned(), start.elapsed().as_secs_f64()));
        ensure!(answer.status() == 200, "{request} failed: {}", answer.body());
        Ok(answer.into_body())
    };
    for request in [
        "GET /",
        "GET /health",
        "GET /metrics",
        "GET /openapi.json",
        "GET /v1/server",
        "GET /v1/archive",
        "GET /v1/blocks/{number}",
        "GET /v1/transactions/{tx}",
        "POST /v1/transactions/{tx}/replay",
        "GET /v1/transactions/{tx}/graph.dot",
        "GET /v1/transactions/{tx}/graph.svg",
        "GET /v1/contracts/{address}/transactions",
        "GET /v1/jobs",
        "GET /v1/jobs/{id}",
        "GET /v1/jobs/{id}/events",
        "GET /v1/jobs/{id}/rows",
        "GET /v1/jobs/{id}/rows.jsonl",
        "GET /v1/jobs/{id}/rows.csv",
    ] {
        time(request, &subject.fill(request).replace("{id}", &id.to_string()), "")?;
    }
    let tracer = json!({ "tracer": "callTracer" });
    for (method, params) in [
        ("eth_chainId", json!([])),
        ("eth_blockNumber", json!([])),
        ("debug_traceTransaction", json!([subject.tx, tracer])),
        ("debug_traceBlockByNumber", json!([format!("{:#x}", subject.block), tracer])),
    ] {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let answer = time(&format!("POST /rpc {method}"), "POST /rpc", &call.to_string())?;
        let has_result =
            serde_json::from_str::<serde_json::Value>(&answer)?.get("result").is_some();
        ensure!(has_result, "{method} failed: {answer}");
    }
    Ok(timings)
}
