use super::record::record;
use crate::{
    console::{Console, go_on},
    progress::Bar,
};
use eyre::WrapErr;
use std::{
    fs,
    path::{Path, PathBuf},
};
use substate_jobs::{
    Monitor, Progress, RecordSpec, Source, StudyJob, Verdict, Workspace, studies::replay::Replay,
};
use substate_report::format::counted;
use substate_sample::{POOL, Sample, TOKEN};

/// Marks a folder as the demo's own, whose contents it may replace.
const MARKER: &str = ".substate-demo";

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  substate demo --transactions 100000")]
pub(crate) struct Args {
    /// How long a chain to generate
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..))]
    transactions: u64,
    /// Where the chain and its archive go. The demo never writes to --archive
    #[arg(long, value_name = "DIR", default_value = "substate-demo")]
    folder: PathBuf,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let archive = self.folder.join("archive");
        claim(&self.folder, &archive, self.transactions)
            .wrap_err_with(|| self.folder.display().to_string())?;

        let mut bar = Bar::new("Generating");
        let files = Sample::new(self.transactions).write(&self.folder, |transactions| {
            let fraction = Some(transactions as f64 / self.transactions as f64);
            bar.progress(Progress { fraction, transactions, ..Progress::default() });
            go_on()
        })?;
        drop(bar);

        let mut workspace = Workspace::new(archive, console.workers());
        let source = Source {
            paths: vec![files.chain.clone()],
            genesis: Some(files.genesis),
            ..Source::default()
        };
        let recorded = record(console, &mut workspace, source, RecordSpec::default())?;
        let replayed = console.run_job(&workspace, &StudyJob::<Replay>::default(), "Replaying")?;

        let result = serde_json::json!({
            "verdict": replayed.verdict, "archive": workspace.path, "record": recorded, "replay": replayed,
        });
        console.print(&result, || {
            format!(
                "Generated {} in {}\n\n{}\n\n{}\n\nTry next:\n  export SUBSTATE_ARCHIVE={}\n  \
                 substate show {}:0\n  substate fork --to istanbul --blocks 1-2\n  substate deadcode --address {POOL:#x}\n  \
                 substate fuzz {POOL:#x} --with {TOKEN:#x}\n  substate serve",
                counted(files.blocks, "block"),
                files.chain.display(),
                substate_report::print(&recorded.sections()),
                substate_report::print(&replayed.sections()),
                workspace.path.display(),
                files.blocks,
            )
        })?;
        Ok(replayed.verdict)
    }
}

/// Takes a new, empty or earlier demo folder. A chain of another length or version needs a new archive.
fn claim(folder: &Path, archive: &Path, transactions: u64) -> eyre::Result<()> {
    fs::create_dir_all(folder)?;
    let wanted = format!("{} {transactions}\n", env!("CARGO_PKG_VERSION"));
    match fs::read_to_string(folder.join(MARKER)) {
        Ok(earlier) if earlier != wanted && archive.exists() => fs::remove_dir_all(archive)?,
        Ok(_) => {}
        Err(_) => eyre::ensure!(
            fs::read_dir(folder)?.next().is_none(),
            "the folder has other files in it; choose another with --folder"
        ),
    }
    Ok(fs::write(folder.join(MARKER), wanted)?)
}
