//! Running the program in a scratch folder, and the inputs that tests share.

pub(crate) mod corners;
pub(crate) mod lab;
pub(crate) mod nodes;
pub(crate) mod peer;
pub(crate) mod precompile_inputs;
pub(crate) mod programs;
pub(crate) mod tx;

use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};
use substate_archive::{Archive, EncodedBlock, Writer};
use substate_model::BlockRecord;
use tempfile::TempDir;

/// A path under the public test data.
pub(crate) fn shared(path: &str) -> String {
    format!("{}/../../shared/data/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A path in the repository.
pub(crate) fn repository(path: &str) -> String {
    format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A working folder of its own, and the program to run in it. Its archive is the default one, `substate-data`.
pub(crate) struct Scratch(TempDir, &'static str);

impl Scratch {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap(), env!("CARGO_BIN_EXE_substate-under-test"))
    }

    /// From now on, it runs the program that has the cluster built in.
    pub(crate) fn with_cluster(self) -> Self {
        let program = option_env!("CARGO_BIN_EXE_substate-with-temporal");
        Self(self.0, program.expect("the feature `temporal` is on"))
    }

    /// From now on, it runs examples/busiest_slots.rs, which adds an analysis to the program.
    pub(crate) fn with_own_study(self) -> Self {
        Self(self.0, env!("CARGO_BIN_EXE_busiest-slots"))
    }

    /// With a generated chain in `genesis.json` and `chain.rlp`, not yet recorded.
    pub(crate) fn with_chain_files(transactions: u64) -> Self {
        let scratch = Self::new();
        let sample = substate_sample::Sample::new(transactions);
        sample.write(scratch.0.path(), |_| std::ops::ControlFlow::Continue(())).unwrap();
        scratch
    }

    /// The same, recorded.
    pub(crate) fn with_sample(transactions: u64) -> Self {
        let scratch = Self::with_chain_files(transactions);
        scratch.json(IMPORT);
        scratch
    }

    /// With the mainnet blocks recorded.
    pub(crate) fn with_mainnet() -> Self {
        let scratch = Self::new();
        scratch.json(&["record", &shared("mainnet")]);
        scratch
    }

    /// With the `genesis.json` and `chain.rlp` of a folder of the public test data, recorded.
    pub(crate) fn with_shared_chain(folder: &str) -> Self {
        let scratch = Self::new();
        for name in ["genesis.json", "chain.rlp"] {
            fs::copy(shared(&format!("{folder}/{name}")), scratch.path(name)).unwrap();
        }
        scratch.json(IMPORT);
        scratch
    }

    /// Another folder, with a copy of this one's `genesis.json`.
    pub(crate) fn with_same_genesis(&self) -> Self {
        let other = Self::new();
        fs::copy(self.path("genesis.json"), other.path("genesis.json")).unwrap();
        other
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// The program with these arguments, ready to start.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(self.1);
        command.args(args).current_dir(self.0.path()).env_clear();
        command
    }

    /// Runs to the end and requires this exit status.
    #[track_caller]
    pub(crate) fn run(&self, args: &[&str], status: i32) -> Output {
        let output = self.command(args).output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert_eq!(output.status.code(), Some(status), "{args:?}\n{stdout}\n{stderr}");
        output
    }

    /// What a command prints for people.
    #[track_caller]
    pub(crate) fn text(&self, args: &[&str], status: i32) -> String {
        String::from_utf8(self.run(args, status).stdout).unwrap()
    }

    /// The report of a command that must pass.
    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        self.report(args, 0)
    }

    #[track_caller]
    pub(crate) fn report(&self, args: &[&str], status: i32) -> Value {
        serde_json::from_slice(&self.run(&[args, &["--json"]].concat(), status).stdout).unwrap()
    }

    /// The report of an analysis, and its rows.
    #[track_caller]
    pub(crate) fn rows(&self, args: &[&str]) -> (Value, Vec<Value>) {
        let report = self.json(&[args, &["--rows", "rows.jsonl"]].concat());
        (report, json_lines(&fs::read_to_string(self.path("rows.jsonl")).unwrap()))
    }

    /// Requires that a command cannot do its work, and says all of these things.
    #[track_caller]
    pub(crate) fn refuses(&self, args: &[&str], phrases: &[&str]) -> String {
        let message = String::from_utf8(self.run(args, 2).stderr).unwrap();
        for phrase in phrases {
            assert!(message.contains(phrase), "{args:?} should say `{phrase}`:\n{message}");
        }
        message
    }

    pub(crate) fn archive(&self) -> Archive {
        Archive::open(&self.path("substate-data")).unwrap()
    }

    pub(crate) fn writer(&self) -> Writer {
        self.writer_for(self)
    }

    /// This folder's archive, started if need be for the chain of another's.
    pub(crate) fn writer_for(&self, other: &Self) -> Writer {
        Writer::open(&self.path("substate-data"), other.archive().chain().unwrap().unwrap())
            .unwrap()
    }

    /// Every record of the archive, in order.
    pub(crate) fn records(&self) -> Vec<BlockRecord> {
        let archive = self.archive();
        archive.ranges().unwrap().numbers().map(|number| archive.block(number).unwrap()).collect()
    }

    /// Stores an altered record, past the recorder's checks.
    pub(crate) fn alter(&self, number: u64, change: impl FnOnce(&mut BlockRecord)) {
        let mut writer = self.writer();
        let mut block = writer.archive().block(number).unwrap();
        change(&mut block);
        let mut write = writer.begin().unwrap();
        write.put_block(&EncodedBlock::new(&block).unwrap(), |_| None).unwrap();
        write.commit().unwrap();
    }
}

/// Records the files of [`Scratch::with_chain_files`].
pub(crate) const IMPORT: &[&str] = &["record", "--genesis", "genesis.json", "chain.rlp"];

/// Every file under a folder, with its content.
pub(crate) fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    entries
        .map(|entry| (entry.path().to_owned(), fs::read(entry.path()).unwrap_or_default()))
        .collect()
}

/// The blocks of a `geth export` file.
pub(crate) fn read_chain(path: &Path) -> Vec<substate_recorder::Block> {
    let bytes = fs::read(path).unwrap();
    let mut rest = &bytes[..];
    std::iter::from_fn(|| {
        (!rest.is_empty()).then(|| alloy_rlp::Decodable::decode(&mut rest).unwrap())
    })
    .collect()
}

/// Blocks as `geth export` writes them.
pub(crate) fn export(blocks: &[substate_recorder::Block]) -> Vec<u8> {
    blocks.iter().flat_map(alloy_rlp::encode).collect()
}

/// Sends a signal, such as `INT` or `TERM`, to a process that a test started.
pub(crate) fn signal(child: &std::process::Child, name: &str) {
    let script = format!("kill -s {name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}
