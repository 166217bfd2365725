use alloy_primitives::B256;
use serde_json::{Value, json};
use std::{
    fs::{self, File},
    io,
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// No flag keeps geth from listening for peers on every interface.
const GETH_CONFIG: &str = "[Node.P2P]\nListenAddr = \"\"\n";
const GETH_FLAGS: &str = "--state.scheme hash --nodiscover --maxpeers 0 --nat none --cache 64";
const GETH_SERVER_FLAGS: &str = "--syncmode full --ipcdisable --history.logs.disable \
    --authrpc.addr 127.0.0.1 --authrpc.port 0 \
    --http --http.addr 127.0.0.1 --http.port 0 --http.api eth,debug";
/// These leave out work that only pays off for blocks with many transactions.
const GETH_LONG_IMPORT_FLAGS: [&str; 3] =
    ["--nocompaction", "--cache.noprefetch", "--snapshot=false"];

/// A node that listens on loopback only. Dropping it ends its process.
#[derive(Debug)]
pub struct LocalNode {
    /// Its process.
    pub process: Child,
    /// Where it answers.
    pub url: String,
}

/// Which states and blocks geth keeps.
#[derive(Clone, Copy, Debug)]
pub enum GethHistory {
    /// Every block, with its state.
    Archive,
    /// Every block, but only the states at the two ends of the chain.
    Pruned,
    /// Every state and header, but not the early blocks' bodies and receipts.
    Expired {
        /// The number of the first whole block. The chain must go on for 90,000 blocks after it.
        first_kept: u64,
        /// The hash of that block.
        hash: B256,
    },
}

impl LocalNode {
    /// Serves a chain file. geth imports it first, and so checks every block. Its data go in `folder`.
    pub fn geth(
        program: &Path,
        folder: &Path,
        [genesis, blocks]: [&Path; 2],
        history: GethHistory,
    ) -> io::Result<Self> {
        let mode = match history {
            GethHistory::Archive | GethHistory::Expired { .. } => "archive",
            GethHistory::Pruned => "full",
        };
        let config = folder.join("geth.toml");
        fs::write(&config, GETH_CONFIG)?;
        let geth = || {
            let mut geth = Command::new(program);
            geth.arg("--config").arg(&config).arg("--datadir").arg(folder.join("geth"));
            geth.args(GETH_FLAGS.split_whitespace()).args(["--gcmode", mode]);
            geth
        };
        finish(geth().arg("init").arg(genesis))?;
        let mut server = geth();
        if let GethHistory::Expired { first_kept, hash } = history {
            finish(geth().arg("import").args(GETH_LONG_IMPORT_FLAGS).arg(blocks))?;
            // geth prunes only its freezer, and moves old blocks there whenever it opens its database.
            let no_blocks = folder.join("empty.rlp");
            fs::write(&no_blocks, "")?;
            finish(geth().arg("import").args(GETH_LONG_IMPORT_FLAGS).arg(&no_blocks))?;
            let retention = format!("--history.chain={first_kept}:{hash}");
            finish(geth().args(["prune-history", &retention]))?;
            server.arg(retention);
        } else {
            // With `--nocompaction`, geth would exit with success after an invalid block.
            finish(geth().arg("import").arg(blocks))?;
        }
        Self::start(server.args(GETH_SERVER_FLAGS.split_whitespace()), folder, geth_endpoint)
    }

    /// `geth --dev`, with the genesis that it makes itself. Its log goes in `folder`.
    pub fn geth_dev(program: &Path, folder: &Path) -> io::Result<Self> {
        let config = folder.join("geth.toml");
        fs::write(&config, GETH_CONFIG)?;
        let mut geth = Command::new(program);
        geth.env("HOME", folder).arg("--config").arg(&config).arg("--dev");
        geth.args(GETH_FLAGS.split_whitespace()).args(GETH_SERVER_FLAGS.split_whitespace());
        Self::start(&mut geth, folder, geth_endpoint)
    }

    /// Starts a new development chain. Its log goes in `folder`.
    pub fn anvil(program: &Path, folder: &Path, flags: &[&str]) -> io::Result<Self> {
        let mut anvil = Command::new(program);
        anvil.env("HOME", folder).args(["--host", "127.0.0.1", "--port", "0"]).args(flags);
        Self::start(&mut anvil, folder, |line| line.strip_prefix("Listening on "))
    }

    /// The node picks a free port, and `address_in` finds it in a line of its log.
    pub fn start(
        command: &mut Command,
        folder: &Path,
        address_in: fn(&str) -> Option<&str>,
    ) -> io::Result<Self> {
        let program = Path::new(command.get_program()).file_name().unwrap_or_default();
        let path = folder.join(program).with_extension("log");
        let start = Instant::now();
        let log = File::create(&path)?;
        let process = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
        let mut node = Self { process, url: String::new() };
        loop {
            let log = fs::read_to_string(&path)?;
            let rest = log.split_inclusive('\n').find_map(address_in);
            if let Some((address, _)) = rest.and_then(|rest| rest.split_once([' ', '\n'])) {
                let port = address.rsplit(':').next().unwrap_or_default().trim_end_matches('.');
                node.url = format!("http://127.0.0.1:{port}");
                return Ok(node);
            }
            if node.process.try_wait()?.is_some() || start.elapsed() > START_TIMEOUT {
                return Err(io::Error::other(format!("{command:?} did not start:\n{log}")));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// The result of a call. It panics if there is none.
    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let mut answer = crate::post(&self.url, &call).expect("the node answers");
        assert!(answer["error"].is_null(), "{call} gave {answer}");
        answer["result"].take()
    }
}

impl Drop for LocalNode {
    fn drop(&mut self) {
        // It may have ended by itself.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn geth_endpoint(line: &str) -> Option<&str> {
    line.split_once("endpoint=").filter(|_| line.contains("auth=false")).map(|(_, at)| at)
}

fn finish(command: &mut Command) -> io::Result<()> {
    let output = command.output()?;
    let failure = || format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    output.status.success().then_some(()).ok_or_else(|| io::Error::other(failure()))
}
