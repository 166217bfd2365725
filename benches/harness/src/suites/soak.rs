//! A server that follows a node under mixed jobs, cancellations, malformed requests and `kill -9`.
//!
//! It is killed again and again in the first half. In the second, one process lives on, so that a
//! leak would show between the third quarter and the fourth. A lost job or block is an error.

use crate::{
    bench::Bench,
    figure::{Figure, Target, Unit, figure_table},
    process::Run,
};
use comfy_table::Table;
use eyre::{OptionExt, Result, ensure};
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use std::{
    fs,
    path::Path,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};
use substate_tests::{LocalNode, Service, calldata};

const TOKEN_CODE: &str = include_str!("../../../../crates/sample/contracts/bytecode/Token.hex");
const SHOP: &str = include_str!("../../../../examples/scenarios/contracts/Shop.json");
const SCENARIO: &str = include_str!("../../../../examples/scenarios/buy.yaml");
/// Jobs look at this many of the newest blocks, so that the load does not grow with the chain.
const WINDOW_BLOCKS: u64 = 200;
const MAX_UNFINISHED: usize = 12;
const TICK: Duration = Duration::from_millis(100);
const MALFORMED: [(&str, &str); 8] = [
    ("POST /v1/jobs", r#"{"type": "replay", "#),
    ("POST /v1/jobs", r#"{"type": "replay", "blocks": "9-1"}"#),
    ("POST /v1/jobs", r#"{"type": "scenario", "scenario": "steps: [}"}"#),
    ("POST /v1/jobs", r#"{"type": "record", "source": "nowhere"}"#),
    ("POST /v1/variables", r#"{"abi": 5}"#),
    ("GET /v1/jobs?limit=0", ""),
    ("GET /v1/transactions/0xzz", ""),
    ("DELETE /v1/jobs", ""),
];

struct Soak<'a> {
    bench: &'a Bench,
    folder: &'a Path,
    node: LocalNode,
    token: Value,
    rng: ChaCha8Rng,
    /// Each accepted job, and whether it has been asked to cancel.
    jobs: Vec<(u64, bool)>,
    unfinished: Vec<u64>,
    /// The highest block that a server has shown.
    height: u64,
    malformed: u64,
}

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let folder = bench.scratch()?;
    let flags = ["--hardfork", "prague", "--block-time", "1", "--prune-history", "256"];
    let node = LocalNode::anvil(&bench.tool("anvil")?, folder.path(), &flags)?;
    let (rng, (token, jobs, unfinished, height, malformed)) =
        (ChaCha8Rng::seed_from_u64(0), Default::default());
    let mut soak = Soak {
        bench,
        folder: folder.path(),
        node,
        token,
        rng,
        jobs,
        unfinished,
        height,
        malformed,
    };
    soak.deploy()?;

    let start = Instant::now();
    let whole = Duration::from_secs(60 * bench.options.minutes);
    let mut server = soak.serve()?;
    let mut kills = 0.0;
    let mut peaks = [[0.0_f64; 3]; 4];
    while start.elapsed() < whole {
        soak.tick(&server)?;
        let quarter =
            &mut peaks[(4 * start.elapsed().as_millis() / whole.as_millis()).min(3) as usize];
        quarter
            .iter_mut()
            .zip(usage(server.0.process.id())?)
            .for_each(|(peak, now)| *peak = peak.max(now));
        if start.elapsed() < whole / 2 && soak.rng.random_ratio(1, 60) {
            drop(server);
            (server, kills) = (soak.serve()?, kills + 1.0);
        }
    }
    drop(server);
    let canceled = soak.audit(&soak.serve()?)?;

    let counts = [
        ("Kills", kills + 1.0),
        ("Jobs accepted, and none lost", soak.jobs.len() as f64),
        ("Of those, canceled", canceled),
        ("Malformed requests refused", soak.malformed as f64),
        ("Blocks recorded, and none lost", soak.height as f64),
    ];
    let resources =
        [("Memory", Unit::Megabytes), ("Threads", Unit::Count), ("File handles", Unit::Count)];
    let levels = resources.into_iter().enumerate().flat_map(|(index, (name, unit))| {
        let third = peaks[2][index];
        let fourth = peaks[3][index];
        let growth =
            Figure::new(format!("{name}: against the third quarter"), Unit::Ratio, fourth / third);
        [
            Figure::new(format!("{name}: peak in the last quarter"), unit, fourth),
            growth.with_target(Target::AtMost(1.2)),
        ]
    });
    Ok(figure_table(
        counts.map(|(name, count)| Figure::new(name, Unit::Count, count)).into_iter().chain(levels),
    ))
}

/// Resident bytes, threads and file handles.
fn usage(process: u32) -> Result<[f64; 3]> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let field = |name: &str| {
        let value = status
            .lines()
            .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
        value.ok_or_eyre("the server has ended by itself")
    };
    let kibibytes: f64 = field("VmRSS:")?;
    Ok([
        kibibytes * 1024.0,
        field("Threads:")?,
        fs::read_dir(format!("/proc/{process}/fd"))?.count() as f64,
    ])
}

fn height_of(server: &Service) -> Result<u64> {
    let ranges = server.get("/v1/archive")["ranges"].take();
    ensure!(ranges[1].is_null() && ranges[0]["first"] == 1, "the archive has a gap: {ranges}");
    ranges[0]["last"].as_u64().ok_or_eyre("a range has an end")
}

impl Soak<'_> {
    fn send(&mut self, mut transaction: Value) -> Value {
        transaction["from"] =
            self.node.call("eth_accounts", json!([]))[self.rng.random_range(0..10)].take();
        transaction["gas"] = "0x100000".into();
        self.node.call("eth_sendTransaction", json!([transaction]))
    }

    fn deploy(&mut self) -> Result<()> {
        let hash = self.send(json!({ "data": format!("0x{}", TOKEN_CODE.trim()) }));
        while self.token.is_null() {
            sleep(TICK);
            self.token =
                self.node.call("eth_getTransactionReceipt", json!([hash]))["contractAddress"]
                    .take();
        }
        let mut record = self.bench.substate("record", &self.folder.join("archive"));
        record.args(["--rpc", &self.node.url, "--blocks", "1-"]).run().map(drop)
    }

    fn serve(&self) -> Result<Service> {
        let mut command = Command::new(&self.bench.options.substate);
        command
            .args(["serve", "--follow", "--rpc", &self.node.url, "--archive"])
            .arg(self.folder.join("archive"));
        let server = Service::start(&mut command, self.folder)?;
        ensure!(height_of(&server)? >= self.height, "blocks up to {} are lost", self.height);
        Ok(server)
    }

    fn job(&mut self) -> Value {
        let blocks =
            format!("{}-{}", self.height.saturating_sub(WINDOW_BLOCKS).max(1), self.height);
        match self.rng.random_range(0..9) {
            0 => json!({ "type": "replay", "blocks": blocks, "repeat": 100 }),
            1 => json!({ "type": "fork", "blocks": blocks, "to": "osaka" }),
            2 => json!({ "type": "deadcode", "blocks": blocks }),
            3 => json!({ "type": "profile", "blocks": blocks }),
            4 => json!({ "type": "trace", "blocks": blocks, "sample": 200 }),
            5 => {
                json!({ "type": "fuzz", "blocks": blocks, "address": self.token, "executions": 20_000 })
            }
            6 => {
                json!({ "type": "model", "blocks": blocks, "address": self.token, "sequences": 2 })
            }
            7 => {
                json!({ "type": "scenario", "scenario": SCENARIO.replace("contracts/Shop.json", &SHOP.replace('\n', "")) })
            }
            _ => json!({ "type": "replay", "blocks": blocks }),
        }
    }

    fn tick(&mut self, server: &Service) -> Result<()> {
        self.send(json!({ "to": self.token, "data": calldata("claim()", &[]) }));
        self.height = height_of(server)?;
        self.unfinished.retain(|id| server.job(*id)["finished_at"].is_null());
        if self.unfinished.len() < MAX_UNFINISHED && self.rng.random_ratio(1, 3) {
            let id = server.submit(&self.job());
            let is_canceled = self.rng.random_ratio(1, 5);
            if is_canceled {
                sleep(Duration::from_millis(self.rng.random_range(0..30)));
                ensure!(
                    server.ask(&format!("POST /v1/jobs/{id}/cancel"), None).0 == 200,
                    "job {id} cannot be canceled"
                );
            }
            self.jobs.push((id, is_canceled));
            self.unfinished.push(id);
        }
        let (request, body) = MALFORMED.choose(&mut self.rng).expect("there are some");
        let answer = server.send(request, &[("Content-Type", "application/json")], body);
        ensure!(answer.status().is_client_error(), "{request} gave {answer:?}");
        self.malformed += 1;
        server.text(if self.rng.random() { "/metrics" } else { "/v1/jobs?limit=20" });
        sleep(TICK);
        Ok(())
    }

    /// Requires every job and block to be there and whole. Returns how many jobs were canceled.
    fn audit(&self, server: &Service) -> Result<f64> {
        let mut canceled = 0.0;
        for &(id, is_canceled) in &self.jobs {
            let job = server.finished(id);
            if is_canceled && job["status"] == "canceled" {
                canceled += 1.0;
                continue;
            }
            ensure!(job["status"] == "succeeded" && job["verdict"] == "pass", "{job}");
            if let Some(transactions) = job["result"]["transactions"].as_u64() {
                let rows = server.text(&format!("/v1/jobs/{id}/rows.jsonl")).lines().count();
                ensure!(
                    rows as u64 == transactions,
                    "job {id} has {rows} rows for {transactions} transactions"
                );
            }
        }
        for number in 1..=self.height {
            let theirs =
                self.node.call("eth_getBlockByNumber", json!([format!("{number:#x}"), false]));
            ensure!(
                server.get(&format!("/v1/blocks/{number}"))["hash"] == theirs["hash"],
                "block {number} is not the node's"
            );
        }
        for check in ["verify", "replay"] {
            let job = server.finished(server.submit(&json!({ "type": check })));
            ensure!(job["verdict"] == "pass", "{job}");
        }
        Ok(canceled)
    }
}
