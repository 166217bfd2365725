use crate::{bench::Bench, process::Run, reports::Replay};
use eyre::Result;
use itertools::Itertools;
use std::{path::PathBuf, process::Command};
use substate_archive::Archive;
use substate_model::MAINNET_MERGE_BLOCK;

/// Blocks of an archive, to be replayed several times in one process.
#[derive(Clone)]
pub(crate) struct Workload {
    pub(crate) name: String,
    archive: PathBuf,
    blocks: String,
    passes: u32,
}

impl Workload {
    pub(crate) fn mainnet(bench: &Bench) -> Result<Self> {
        // A pass takes a fraction of a second, so a steady median needs many.
        Ok(Self {
            name: "Mainnet".into(),
            archive: bench.mainnet_archive()?,
            blocks: "0-".into(),
            passes: 8,
        })
    }

    pub(crate) fn generated(bench: &Bench) -> Result<Self> {
        Ok(Self {
            name: "Generated".into(),
            archive: bench.generated_archive()?,
            blocks: "0-".into(),
            passes: 3,
        })
    }

    /// Calls that do what verifying a proof does, each on other scalars.
    pub(crate) fn proofs(bench: &Bench) -> Result<Self> {
        let archive = bench.scratch()?.keep();
        crate::proofs::record(&archive);
        Ok(Self { name: "Proofs".into(), archive, blocks: "0-".into(), passes: 3 })
    }

    /// The post-Merge part of mainnet, all of mainnet, and the halves of that part.
    pub(crate) fn mainnet_parts(bench: &Bench) -> Result<[Self; 4]> {
        let mainnet = Self::mainnet(bench)?;
        let numbers: Vec<_> = Archive::open(&mainnet.archive)?.ranges()?.numbers().collect();
        // Alternate blocks give both halves the same mix of forks.
        let half = |first| {
            let numbers = numbers.iter().skip(first).step_by(2);
            numbers.filter(|number| **number >= MAINNET_MERGE_BLOCK).join(",")
        };
        Ok([
            mainnet.part("Post-Merge", format!("{MAINNET_MERGE_BLOCK}-")),
            mainnet.clone(),
            mainnet.part("Post-Merge, tuning half", half(0)),
            mainnet.part("Post-Merge, held-out half", half(1)),
        ])
    }

    pub(crate) fn part(&self, name: impl ToString, blocks: String) -> Self {
        Self { name: name.to_string(), blocks, ..self.clone() }
    }

    pub(crate) fn replay(&self, bench: &Bench, workers: u32) -> Result<Replay> {
        let mut replay = bench.substate("replay", &self.archive);
        self.run(replay.args(["--allow-gaps", "--workers", &workers.to_string()]))
    }

    /// A replay on one worker, with no other core for loading code.
    pub(crate) fn replay_on_one_core(&self, bench: &Bench) -> Result<Replay> {
        let replay = bench.substate("replay", &self.archive);
        let mut pinned = Command::new("taskset");
        pinned.args(["--cpu-list", "0"]).arg(replay.get_program()).args(replay.get_args());
        self.run(pinned.args(["--allow-gaps", "--workers", "1"]))
    }

    /// The seconds of a command's one pass on one thread, in a process of its own.
    pub(crate) fn seconds(&self, bench: &Bench, command: &str, flags: &[&str]) -> Result<f64> {
        let mut run = bench.substate(command, &self.archive);
        run.args(["--blocks", &self.blocks, "--allow-gaps", "--workers", "1"]).args(flags);
        Ok(run.report::<crate::reports::Timed>()?.seconds)
    }

    /// `evm` is `evm2` or `revm`.
    pub(crate) fn baseline(&self, bench: &Bench, evm: &str) -> Result<Replay> {
        self.run(Command::new(&bench.options.baseline).args([evm, "--archive"]).arg(&self.archive))
    }

    fn run(&self, command: &mut Command) -> Result<Replay> {
        command.args(["--blocks", &self.blocks, "--repeat", &self.passes.to_string()]).report()
    }
}
