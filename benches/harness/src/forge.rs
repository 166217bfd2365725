//! A Foundry project in a scratch folder, which needs no library and no network.

use crate::{bench::Bench, process::Run};
use eyre::Result;
use std::{fs, path::PathBuf, process::Command};
use tempfile::TempDir;

pub(crate) struct Forge {
    folder: TempDir,
    program: PathBuf,
}

impl Forge {
    /// Compiles `source`, as `substate_tests::compile` would.
    pub(crate) fn new(bench: &Bench, source: &str, settings: &str) -> Result<Self> {
        let forge = Self { folder: bench.scratch()?, program: bench.tool("forge")? };
        let profile = format!(
            "solc = {:?}\noffline = true\noptimizer = true\nevm_version = 'cancun'\ncode_size_limit = 100000\n",
            bench.tool("solc")?
        );
        fs::create_dir(forge.path("test"))?;
        fs::write(forge.path("test/Case.t.sol"), source)?;
        fs::write(forge.path("foundry.toml"), format!("[profile.default]\n{profile}{settings}"))?;
        forge.command("build").run()?;
        Ok(forge)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn command(&self, name: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args([name, "--threads", "1"]).current_dir(self.folder.path());
        command
    }
}
