use crate::{options::Options, process::Run};
use eyre::{Result, WrapErr, ensure};
use std::{
    fs,
    ops::ControlFlow,
    path::{Path, PathBuf},
    process::Command,
};
use substate_sample::Sample;
use substate_tests::Service;
use tempfile::TempDir;

/// What the suites share: the options, and inputs that are made when first asked for.
pub(crate) struct Bench {
    pub(crate) options: Options,
    /// Archives live here, so that each run measures what the present binary records.
    archives: TempDir,
}

/// An input that this machine lacks. It skips a suite, where any other error ends the run.
#[derive(Debug, thiserror::Error)]
#[error("{0} is missing")]
pub(crate) struct Missing(pub(crate) String);

/// The files of a generated chain.
pub(crate) struct Chain {
    pub(crate) genesis: PathBuf,
    pub(crate) blocks: PathBuf,
}

impl Bench {
    pub(crate) fn new(mut options: Options) -> Result<Self> {
        // Some commands run in another folder.
        options.substate = std::path::absolute(options.substate)?;
        let Options { substate, cache, .. } = &options;
        ensure!(substate.is_file(), "{} is not built: run `make bench`", substate.display());
        fs::create_dir_all(cache).wrap_err_with(|| format!("cannot create {}", cache.display()))?;
        Ok(Self { archives: TempDir::new_in(cache)?, options })
    }

    /// `substate COMMAND --json` on an archive.
    pub(crate) fn substate(&self, command: &str, archive: &Path) -> Command {
        let mut substate = Command::new(&self.options.substate);
        substate.args([command, "--json", "--archive"]).arg(archive);
        substate
    }

    /// The command that records a generated chain.
    pub(crate) fn record(&self, chain: &Chain, archive: &Path) -> Command {
        let mut record = self.substate("record", archive);
        record.arg("--genesis").args([&chain.genesis, &chain.blocks]);
        record
    }

    /// A server on an archive, which keeps its jobs and its log in `folder`.
    pub(crate) fn serve(&self, archive: &Path, folder: &Path) -> Result<Service> {
        let mut command = Command::new(&self.options.substate);
        command.args(["serve", "--archive"]).arg(archive).arg("--jobs").arg(folder.join("jobs"));
        Ok(Service::start(&mut command, folder)?)
    }

    /// A program that `make bench` installs.
    pub(crate) fn tool(&self, name: &str) -> Result<PathBuf> {
        let path = std::path::absolute(Path::new(".tools/bin").join(name))?;
        ensure!(path.exists(), Missing(path.display().to_string()));
        Ok(path)
    }

    /// The geth to run, which may not exist.
    pub(crate) fn geth(&self) -> &Path {
        let installed = Some(Path::new(".tools/bin/geth")).filter(|path| path.is_file());
        self.options.geth.as_deref().or(installed).unwrap_or(Path::new("geth"))
    }

    /// An empty folder, removed on drop. The system's temporary folder may be memory, not a disk.
    pub(crate) fn scratch(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.archives)?)
    }

    /// Fewer rounds, for comparisons that record a whole chain in each.
    pub(crate) fn long_rounds(&self) -> u32 {
        self.options.rounds.min(3)
    }

    /// The generated workload.
    pub(crate) fn long_sample(&self) -> Sample {
        Sample::new(self.options.transactions)
    }

    /// A tenth of the generated workload's length, over as many accounts.
    pub(crate) fn short_sample(&self) -> Sample {
        Sample::new(self.options.transactions / 10).with_accounts(self.long_sample().accounts())
    }

    pub(crate) fn chain(&self, sample: Sample) -> Result<Chain> {
        let name = format!("{}-transactions-{}-accounts", sample.transactions(), sample.accounts());
        let folder = self.options.cache.join(name);
        let chain =
            Chain { genesis: folder.join("genesis.json"), blocks: folder.join("chain.rlp") };
        if !chain.blocks.exists() {
            eprintln!("Generating {}", folder.display());
            sample.write(&folder, |_| ControlFlow::Continue(()))?;
        }
        Ok(chain)
    }

    pub(crate) fn generated_archive(&self) -> Result<PathBuf> {
        let chain = self.chain(self.long_sample())?;
        let archive = self.archives.path().join("generated");
        if !archive.exists() {
            self.record(&chain, &archive).run()?;
        }
        Ok(archive)
    }

    pub(crate) fn mainnet_archive(&self) -> Result<PathBuf> {
        let bundles = &self.options.mainnet;
        ensure!(bundles.is_dir(), Missing(bundles.display().to_string()));
        let archive = self.archives.path().join("mainnet");
        if !archive.exists() {
            self.substate("record", &archive).arg(bundles).run()?;
        }
        Ok(archive)
    }
}

/// Lets a suite go on without one of its inputs, saying so.
pub(crate) fn unless_missing<T>(input: Result<T>) -> Result<Option<T>> {
    input.map(Some).or_else(|error| {
        println!("Skipped in part: {}.\n", error.downcast::<Missing>()?);
        Ok(None)
    })
}
