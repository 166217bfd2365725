//! `copy`, `backup` and `delete`.

use crate::{
    console::Console,
    format::{counted, number},
    progress::Bar,
};
use eyre::{OptionExt, WrapErr, ensure};
use std::{fs, ops::ControlFlow, path::PathBuf, time::Instant};
use substate_archive::{Archive, Moved, Writer};
use substate_jobs::{Progress, Verdict};
use substate_model::{BlockRange, BlockRanges, Chain};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate copy slice --blocks 15M-16M
  substate copy --archive part-two substate-data")]
pub(crate) struct CopyArgs {
    /// A new archive, or one to merge into
    target: PathBuf,
    /// Only these blocks
    #[arg(long, value_name = "RANGE")]
    blocks: Option<BlockRanges>,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  substate backup /backups/monday")]
pub(crate) struct BackupArgs {
    /// A new folder. It appears only when it is whole, and is itself an archive
    target: PathBuf,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  substate delete --blocks 0-1M && substate compact")]
pub(crate) struct DeleteArgs {
    /// Which blocks
    #[arg(long, value_name = "RANGE")]
    blocks: BlockRanges,
}

/// The archive, its chain, and how many of `blocks` it holds.
fn open(console: &Console, blocks: &BlockRanges) -> eyre::Result<(Archive, Chain, u64)> {
    let archive = Archive::open(&console.workspace().path)?;
    let count = blocks.intersection(&archive.ranges()?).count();
    let chain = archive
        .chain()?
        .filter(|_| count > 0)
        .ok_or_eyre("the archive holds none of those blocks")?;
    Ok((archive, chain, count))
}

fn watch(doing: &'static str, count: u64) -> impl FnMut(&Moved) -> ControlFlow<()> {
    let mut bar = Bar::new(doing);
    move |&Moved { blocks, transactions, skipped, .. }| {
        bar.step(Progress {
            fraction: Some((blocks + skipped) as f64 / count as f64),
            blocks,
            transactions,
            ..Progress::default()
        })
    }
}

fn conclude(console: &Console, done: &str, moved: Moved, start: Instant) -> eyre::Result<Verdict> {
    let amount = format!(
        "{}, {}",
        counted(moved.blocks, "block"),
        counted(moved.transactions, "transaction")
    );
    ensure!(!moved.is_interrupted, "interrupted after {amount}");
    let skipped = if moved.skipped > 0 {
        format!("; {} already there", number(moved.skipped))
    } else {
        String::new()
    };
    console.print_outcome(&moved, true, start, || format!("{done} {amount}{skipped}"))
}

impl CopyArgs {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let (start, blocks) =
            (Instant::now(), self.blocks.unwrap_or_else(|| BlockRange::ALL.into()));
        let (source, chain, count) = open(console, &blocks)?;
        let moved = Writer::open_to_merge(&self.target, chain)?.copy_blocks(
            &source,
            &blocks,
            watch("Copying", count),
        )?;
        conclude(console, "Copied", moved, start)
    }
}

impl BackupArgs {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let (start, all, target) =
            (Instant::now(), BlockRange::ALL.into(), std::path::absolute(&self.target)?);
        ensure!(!target.exists(), "{} exists; a backup needs a new folder", self.target.display());
        let (source, chain, count) = open(console, &all)?;
        let parent = target.parent().unwrap_or(&target);
        let staged = fs::create_dir_all(parent)
            .and_then(|()| tempfile::tempdir_in(parent))
            .wrap_err_with(|| parent.display().to_string())?;
        let mut writer = Writer::open(&staged.path().join("archive"), chain)?;
        let moved = writer.copy_blocks(&source, &all, watch("Backing up", count))?;
        if !moved.is_interrupted {
            writer.copy_state(&source)?;
            drop(writer);
            fs::rename(staged.path().join("archive"), &target)
                .wrap_err_with(|| target.display().to_string())?;
        }
        conclude(console, "Backed up", moved, start)
    }
}

impl DeleteArgs {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let (start, (_, chain, count)) = (Instant::now(), open(console, &self.blocks)?);
        let moved = Writer::open(&console.workspace().path, chain)?
            .delete_blocks(&self.blocks, watch("Deleting", count))?;
        conclude(console, "Deleted", moved, start)
    }
}
