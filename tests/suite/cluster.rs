//! Jobs on real Temporal, SeaweedFS and three workers, against the same jobs in one process.

use crate::{
    server::untimed,
    shards::object_of,
    support::{
        Scratch,
        nodes::{tool, wait_for},
        repository, signal,
    },
};
use serde_json::{Value, json};
use std::process::Command;
use substate_tests::{Bucket, ClusterWorker, HTTP, LocalNode, Service, Temporal};

const TRANSACTIONS: u64 = 4_000;

struct Cluster {
    bucket: Bucket,
    temporal: Temporal,
    /// Declared last, so that its folder outlives the processes.
    scratch: Scratch,
}

impl Cluster {
    fn start(scratch: Scratch) -> Self {
        let scratch = scratch.with_cluster();
        let temporal = Temporal::start(&tool("temporal"), &scratch.path("")).unwrap();
        let bucket = Bucket::start(&tool("weed"), &scratch.path("")).unwrap();
        let table = temporal.settings();
        let settings = format!("checkpoint_every = '1ms'\n{table}worker_timeout = '4s'");
        scratch.write("cluster.toml", settings);
        Self { bucket, temporal, scratch }
    }

    fn publish(&self, blocks: &str) {
        let args = ["publish", Bucket::URL, "--shard-gas", "50000000", "--blocks", blocks];
        let output = self.bucket.admit(&mut self.scratch.command(&args)).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn shards(&self) -> Vec<Value> {
        let manifest: Value = serde_json::from_slice(&self.bucket.read("manifest.json")).unwrap();
        manifest["shards"].as_array().unwrap().clone()
    }

    fn serve(&self) -> Service {
        let mut command = self.scratch.command(&["serve", "--config", "cluster.toml"]);
        Service::start(self.bucket.admit(&mut command), &self.scratch.path("")).unwrap()
    }

    fn worker(&self, name: &str) -> ClusterWorker {
        let mut command =
            self.scratch.command(&["worker", "--config", "cluster.toml", "--workers", "1"]);
        ClusterWorker::start(self.bucket.admit(&mut command), &self.scratch.path(name)).unwrap()
    }

    fn workers(&self) -> Vec<ClusterWorker> {
        ["first", "second", "third"].map(|name| self.worker(name)).into()
    }

    /// The report and the rows of a job on a server that has no cluster.
    fn alone(&self, request: &Value) -> (Value, String) {
        let server = self.scratch.serve("jobs = 'jobs-alone'");
        outcome(&server, server.submit(request))
    }
}

fn outcome(server: &Service, id: u64) -> (Value, String) {
    let mut job = server.finished(id);
    assert_eq!(job["status"], "succeeded", "{job}");
    (untimed(job["result"].take()), server.text(&format!("/v1/jobs/{id}/rows.jsonl")))
}

fn logged(workers: &[ClusterWorker], phrase: &str) -> usize {
    workers.iter().map(|worker| worker.log().matches(phrase).count()).sum()
}

/// Stops the process of a worker that has a shard, if one has, and says which worker that is.
fn freeze_in_mid_shard(workers: &[ClusterWorker]) -> Option<usize> {
    let is_busy = |worker: &ClusterWorker| {
        let log = worker.log();
        log.matches("starting blocks").count() > log.matches("finished blocks").count()
    };
    let index = workers.iter().position(is_busy)?;
    signal(&workers[index].node.process, "STOP");
    let is_caught = is_busy(&workers[index]);
    if !is_caught {
        signal(&workers[index].node.process, "CONT");
    }
    is_caught.then_some(index)
}

/// A what-if run in which a much-used contract reads a slot that only distant blocks settle.
fn fork_that_fills(scratch: &Scratch) -> Value {
    let records = scratch.records();
    let transactions = records.iter().flat_map(|record| &record.transactions);
    let calls: Vec<_> = transactions.filter_map(|tx| tx.input.get(tx.message.to?)).collect();
    let mut slots =
        calls.iter().rev().filter_map(|read| Some((read.address, read.storage.last()?.key)));
    let is_rarely_read = |&(contract, slot): &(_, _)| {
        let own = calls.iter().filter(|read| read.address == contract);
        own.clone().count() > 200 && own.filter(|read| read.slot(slot).is_some()).count() < 20
    };
    let (contract, slot) = slots.find(is_rarely_read).unwrap();
    let code = format!("0x7f{slot:064x}5400");
    json!({ "type": "fork", "override": { contract.to_string(): { "code": code } } })
}

#[test]
#[cfg_attr(not(all(temporal, weed)), ignore = "needs Temporal and SeaweedFS: make tools")]
fn results_and_rows_equal_those_of_one_process() {
    let scratch = Scratch::with_sample(TRANSACTIONS);
    for number in [30, 50] {
        scratch.alter(number, |block| block.transactions[0].output.gas_used = 1);
    }
    let cluster = Cluster::start(scratch);
    let server = cluster.serve();
    let workers = cluster.workers();
    let compare = |request: Value| {
        let before = logged(&workers, "finished blocks");
        let found = outcome(&server, server.submit(&request));
        let expected = cluster.alone(&request);
        assert_eq!(found.0, expected.0, "{request}");
        assert!(found.1 == expected.1, "the rows of {request} differ");
        (found.0, logged(&workers, "finished blocks") - before)
    };

    // The server does what is not published, and a what-if run needs it all.
    cluster.publish("1-40");
    let (report, tasks) = compare(json!({ "type": "replay", "blocks": "1-" }));
    assert_eq!((&report["mismatched"], tasks), (&2.into(), cluster.shards().len()));
    let series = format!("substate_transactions_total{{type=\"replay\"}} {TRANSACTIONS}");
    assert!(server.text("/metrics").contains(&series));
    assert_eq!(compare(json!({ "type": "fork", "blocks": "20-22" })).1, 0);

    cluster.publish("0-");
    let shards = cluster.shards().len();
    assert!(shards >= 5, "{shards}");
    let (report, tasks) = compare(fork_that_fills(&cluster.scratch));
    assert!(report["filled"].as_u64() > Some(100) && tasks == shards, "{tasks}: {report}");
    for kind in ["replay", "fork", "deadcode", "profile"] {
        assert_eq!(compare(json!({ "type": kind })).1, shards, "{kind}");
    }
    assert!(compare(json!({ "type": "deadcode", "sample": 50, "seed": 3 })).1 > 1);
    assert_eq!(compare(json!({ "type": "replay", "tx": ["20:1", "60:0"] })).1, 2);
    assert!(compare(json!({ "type": "profile", "kind": "create", "blocks": "1-45" })).1 > 1);
    assert_eq!(compare(json!({ "type": "replay", "fail_fast": true })).0["stopped"], true);
}

#[test]
#[cfg_attr(not(all(temporal, weed)), ignore = "needs Temporal and SeaweedFS: make tools")]
fn a_worker_fetches_only_the_shards_that_its_searches_need() {
    let cluster = Cluster::start(Scratch::with_sample(TRANSACTIONS));
    cluster.publish("0-");
    let server = cluster.serve();
    let shards = cluster.shards().len();
    let cached_shards = |name: &str, mut request: Value| {
        let worker = cluster.worker(name);
        request["blocks"] = "30-32".into();
        let found = outcome(&server, server.submit(&request));
        assert!(found == cluster.alone(&request), "{request}");
        (found.0, logged(&[worker], "fetching blocks"))
    };

    let (_, fetched) = cached_shards("plain", json!({ "type": "fork" }));
    assert!(fetched <= 2 && shards >= 5, "{fetched} of {shards}");
    let (report, fetched_to_fill) = cached_shards("filling", fork_that_fills(&cluster.scratch));
    assert!(report["filled"].as_u64() > Some(0) && fetched_to_fill > fetched, "{report}");

    // A worker does its shard at the first attempt, though it has no other of the job's.
    let worker = cluster.worker("spanning");
    outcome(&server, server.submit(&json!({ "type": "fork", "to": "osaka", "blocks": "20-40" })));
    assert_eq!(logged(&[worker], "WARN"), 0);
}

/// Writes an authority, and the certificates that it gives to `temporal.test` and to a client.
fn issue_certificates(scratch: &Scratch) {
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
    for (name, flags) in [
        ("ca", String::new()),
        ("server", format!("{signed} -addext subjectAltName=DNS:temporal.test")),
        ("client", signed.into()),
    ] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={name} \
             -keyout {name}.key -out {name}.pem {flags}"
        );
        let mut openssl = Command::new(tool("openssl"));
        let output =
            openssl.args(arguments.split_whitespace()).current_dir(scratch.path("")).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    }
}

#[test]
#[cfg_attr(not(all(temporal, weed, openssl)), ignore = "needs Temporal, SeaweedFS and OpenSSL")]
fn temporal_is_reached_with_tls_a_certificate_and_an_api_key() {
    const KEY: &str = "the-right-key";
    let cluster = Cluster::start(Scratch::with_sample(400));
    let scratch = &cluster.scratch;
    cluster.publish("0-");
    issue_certificates(scratch);
    let plain = cluster.temporal.settings();
    let address = plain.split('\'').nth(1).unwrap();
    let mut node = Command::new("node");
    node.args([&repository("tests/tls-front.mjs"), address, KEY]).current_dir(scratch.path(""));
    let front =
        LocalNode::start(&mut node, &scratch.path(""), |line| line.strip_prefix("Listening on "));
    let front = front.unwrap();
    let table = plain.replace(address, front.url.trim_start_matches("http://"));
    let tls = "[cluster.tls]\nca = 'ca.pem'\nserver_name = 'temporal.test'\n\
               certificate = 'client.pem'\nkey = 'client.key'";
    let command = |name: &str, tls: &str, key: &str| {
        scratch.write("cluster.toml", format!("{table}{tls}"));
        let mut command = scratch.command(&[name, "--config", "cluster.toml"]);
        cluster.bucket.admit(&mut command).env("TEMPORAL_API_KEY", key);
        command
    };

    for (tls, key, phrase) in [
        (tls, "a-wrong-key", "refused Bearer ***"),
        ("", KEY, "UnknownIssuer"),
        ("[cluster.tls]\nca = 'ca.pem'", KEY, "not valid for name"),
        ("[cluster.tls]\nca = 'lost.pem'", KEY, "cannot read lost.pem"),
        ("[cluster.tls]\nca = 'cluster.toml'", KEY, "cluster.toml is not in PEM"),
        ("[cluster.tls]\nkey = 'client.key'", KEY, "needs both"),
    ] {
        let mut worker = command("worker", tls, key);
        let output = worker.env("SSL_CERT_FILE", "client.pem").output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains(phrase) && !stderr.contains(key), "{tls}: {stderr}");
        assert_eq!(output.status.code(), Some(2));
    }

    let server = Service::start(&mut command("serve", tls, KEY), &scratch.path("")).unwrap();
    let mut worker = command("worker", tls, KEY);
    worker.args(["--metrics", "127.0.0.1:0"]);
    let worker = ClusterWorker::start(&mut worker, &scratch.path("worker")).unwrap();
    let request = json!({ "type": "replay" });
    assert!(outcome(&server, server.submit(&request)) == cluster.alone(&request));

    let log = worker.log();
    let url = log.split_whitespace().find(|word| word.ends_with("/metrics")).unwrap();
    let metrics = HTTP.get(url).call().unwrap().into_body().read_to_string().unwrap();
    assert!(metrics.contains("substate_transactions_total{type=\"worker\"} 400\n"), "{metrics}");
}

#[test]
#[cfg_attr(not(all(temporal, weed)), ignore = "needs Temporal and SeaweedFS: make tools")]
fn a_killed_worker_and_a_killed_server_change_nothing() {
    let cluster = Cluster::start(Scratch::with_sample(TRANSACTIONS));
    cluster.publish("0-");
    let mut server = cluster.serve();
    let mut workers = cluster.workers();
    for kind in ["replay", "fork", "deadcode"] {
        let request = json!({ "type": kind });
        let expected = cluster.alone(&request);
        let submit = || (logged(&workers, "finished blocks"), server.submit(&request));
        let (mut before, mut id) = submit();
        let busy = wait_for("a busy worker", || {
            // Shards are short, so a whole job can slip by.
            if server.job(id)["finished_at"].is_string() {
                (before, id) = submit();
            }
            freeze_in_mid_shard(&workers)
        });
        let mut victim = workers.remove(busy);
        victim.node.process.kill().unwrap();
        // Its shard waits for the timeout, so the job cannot have ended.
        assert!(server.job(id)["finished_at"].is_null());
        drop(server);
        server = cluster.serve();

        assert!(outcome(&server, id) == expected, "{kind} differs");
        assert_eq!(server.job(id)["restarts"], 0);
        let done = logged(&workers, "finished blocks") + logged(&[victim], "finished blocks");
        assert!(done - before < 2 * cluster.shards().len(), "the work was not joined again");
        workers.push(cluster.worker(kind));
    }
}

#[test]
#[cfg_attr(not(all(temporal, weed)), ignore = "needs Temporal and SeaweedFS: make tools")]
fn a_canceled_job_gives_up_its_tasks_and_a_corrupt_shard_is_named() {
    let cluster = Cluster::start(Scratch::with_sample(TRANSACTIONS));
    cluster.publish("0-");
    let server = cluster.serve();
    let id = server.submit(&json!({ "type": "deadcode" }));
    let shards = cluster.shards();
    let wait_until_running = |count| {
        wait_for("workflows", || (cluster.temporal.running() == count).then_some(()));
    };
    wait_until_running(shards.len());
    server.ask(&format!("POST /v1/jobs/{id}/cancel"), None);
    assert_eq!(server.finished(id)["status"], "canceled");
    wait_until_running(0);

    let name = object_of(&shards[2]);
    let whole = cluster.bucket.read(&name);
    let mut spoiled = whole.clone();
    spoiled[whole.len() / 2] ^= 1;
    cluster.bucket.write(&name, &spoiled);
    let mut workers = cluster.workers();
    let request = json!({ "type": "replay" });
    let job = server.finished(server.submit(&request));
    let message = job["error"]["message"].as_str().unwrap();
    assert!(message.contains(&name) && message.contains("checksum"), "{job}");

    cluster.bucket.write(&name, &whole);
    assert!(outcome(&server, server.submit(&request)) == cluster.alone(&request));

    // Workers must not answer for blocks that the server has since recorded otherwise.
    cluster.scratch.alter(30, |block| block.transactions[0].output.gas_used = 1);
    let job = server.finished(server.submit(&request));
    assert!(job["error"]["message"].as_str().unwrap().contains("differ from the server's"));

    let process = &mut workers[0].node.process;
    signal(process, "TERM");
    assert!(wait_for("the worker's end", || process.try_wait().unwrap()).success());
}
