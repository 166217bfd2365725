//! The real parts of a cluster, on loopback: Temporal, an S3 store and workers.

use crate::{HTTP, LocalNode};
use serde_json::json;
use std::{
    fs::{self, File},
    io,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

const START_TIMEOUT: Duration = Duration::from_secs(120);
const NO_VERSION_CHECK: &str = "frontend.enableServerVersionCheck=false";
const WEED_FLAGS: &str = "server -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
    -master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=32 -volume.minFreeSpace=0 \
    -s3 -s3.port.iceberg=0 -s3.config=s3.json -s3.localSocket=s3.sock \
    -filer.localSocket=filer.sock -dir=.";

/// Neither program can pick its own ports and say which.
fn free_ports<const N: usize>() -> io::Result<[u16; N]> {
    let mut ports = [0; N];
    let mut held = Vec::new();
    for port in &mut ports {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}

/// Starts `command` with its output in `log`, and waits until it `is_ready`, given that output.
fn start(
    command: &mut Command,
    log: &Path,
    url: String,
    mut is_ready: impl FnMut(&str) -> bool,
) -> io::Result<LocalNode> {
    let file = File::create(log)?;
    let began = Instant::now();
    let process = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn()?;
    let mut node = LocalNode { process, url };
    loop {
        let output = fs::read_to_string(log)?;
        if is_ready(&output) {
            return Ok(node);
        }
        if node.process.try_wait()?.is_some() || began.elapsed() > START_TIMEOUT {
            return Err(io::Error::other(format!("{command:?} did not start:\n{output}")));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Temporal's development server. Dropping it ends its process.
#[derive(Debug)]
pub struct Temporal {
    node: LocalNode,
    /// Its HTTP API.
    api: String,
}

impl Temporal {
    /// Its log goes in `folder`.
    pub fn start(program: &Path, folder: &Path) -> io::Result<Self> {
        let [port, api] = free_ports()?;
        let mut command = Command::new(program);
        command.env_clear().env("HOME", folder).env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        command.args(["server", "start-dev", "--dynamic-config-value", NO_VERSION_CHECK]);
        command.args(["--headless", "--ip", "127.0.0.1", "--port"]);
        command.args([&port.to_string(), "--http-port", &api.to_string()]);
        let log = folder.join("temporal.log");
        let address = format!("127.0.0.1:{port}");
        let node = start(&mut command, &log, address, |output| output.contains("Server:"))?;
        Ok(Self { node, api: format!("http://127.0.0.1:{api}/api/v1/namespaces/default") })
    }

    /// How many workflows have started and not ended.
    pub fn running(&self) -> usize {
        let answer = HTTP.get(format!("{}/workflows", self.api)).call().expect("Temporal answers");
        let listing = answer.into_body().read_to_string().expect("the answer is whole");
        listing.matches("WORKFLOW_EXECUTION_STATUS_RUNNING").count()
    }

    /// The `[cluster]` table for this server and a [`Bucket`]. More keys may follow it.
    pub fn settings(&self) -> String {
        format!("[cluster]\ntemporal = '{}'\nshards = '{}'\n", self.node.url, Bucket::URL)
    }
}

/// SeaweedFS with one bucket, which only [`Bucket::KEYS`] open. Dropping it ends its process.
#[derive(Debug)]
pub struct Bucket {
    s3: LocalNode,
    /// The same objects, over plain HTTP.
    files: String,
}

impl Bucket {
    /// A place in it.
    pub const URL: &str = "s3://shards/chain";
    /// The access key's id, and its secret.
    pub const KEYS: [&str; 2] = ["loopback-key-id", "loopback-key-secret"];

    /// Its data and its log go in `folder`.
    pub fn start(program: &Path, folder: &Path) -> io::Result<Self> {
        let folder = folder.join("seaweedfs");
        fs::create_dir(&folder)?;
        let keys = json!([{ "accessKey": Self::KEYS[0], "secretKey": Self::KEYS[1] }]);
        let user = json!({ "name": "tests", "credentials": keys, "actions": ["Admin"] });
        fs::write(folder.join("s3.json"), json!({ "identities": [user] }).to_string())?;

        let mut command = Command::new(program);
        command.env_clear().current_dir(&folder).args(WEED_FLAGS.split_whitespace());
        let ports: [u16; 8] = free_ports()?;
        for (part, ports) in ["s3", "filer", "master", "volume"].iter().zip(ports.chunks(2)) {
            command.arg(format!("-{part}.port={}", ports[0]));
            command.arg(format!("-{part}.port.grpc={}", ports[1]));
        }
        let url = format!("http://127.0.0.1:{}", ports[0]);
        let bucket = format!("http://127.0.0.1:{}/buckets/shards", ports[2]);
        // The first file makes the bucket.
        let is_ready = |_: &str| {
            HTTP.get(&url).call().is_ok()
                && (HTTP.put(format!("{bucket}/ready")).send("ready"))
                    .is_ok_and(|answer| answer.status().is_success())
        };
        let s3 = start(&mut command, &folder.join("weed.log"), url.clone(), is_ready)?;
        Ok(Self { s3, files: format!("{bucket}/chain") })
    }

    /// Points a command at it, with its keys.
    pub fn admit<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("AWS_ACCESS_KEY_ID", Self::KEYS[0]).env("AWS_SECRET_ACCESS_KEY", Self::KEYS[1]);
        // Either would take precedence, and may name a real account.
        command.env_remove("AWS_ENDPOINT_URL").env_remove("AWS_SESSION_TOKEN");
        command.env("AWS_ENDPOINT_URL_S3", &self.s3.url).env("AWS_ENDPOINT", &self.s3.url);
        command.env("AWS_ALLOW_HTTP", "true")
    }

    /// An object under [`Bucket::URL`]. It panics if there is none.
    pub fn read(&self, name: &str) -> Vec<u8> {
        let answer = HTTP.get(format!("{}/{name}", self.files)).call().expect("the store answers");
        assert!(answer.status().is_success(), "{name}: {answer:?}");
        answer.into_body().read_to_vec().expect("the answer is whole")
    }

    /// Replaces one.
    pub fn write(&self, name: &str, content: &[u8]) {
        let answer = HTTP.put(format!("{}/{name}", self.files)).send(content);
        assert!(answer.expect("the store answers").status().is_success(), "{name}");
    }
}

/// A `substate worker` process. Dropping it is a `kill -9`.
#[derive(Debug)]
pub struct ClusterWorker {
    /// Its process.
    pub node: LocalNode,
    log: PathBuf,
}

impl ClusterWorker {
    /// Starts `command`, which is `substate worker` with any flags. Its cache and log go in `folder`.
    pub fn start(command: &mut Command, folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let log = folder.join("worker.log");
        command.arg("--cache").arg(folder.join("cache"));
        let node = start(command, &log, String::new(), |output| output.contains("waiting for"))?;
        Ok(Self { node, log })
    }

    /// All that it has logged.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).expect("the log is there")
    }
}
