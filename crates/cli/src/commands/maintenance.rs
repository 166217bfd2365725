//! `copy`, `backup` and `delete`.

use crate::{console::Console, output, progress::Bar};
use eyre::{OptionExt, WrapErr, ensure};
use serde::Serialize;
use std::{ops::ControlFlow, path::PathBuf, time::Instant};
use substate_archive::{Archive, Moved, Writer};
use substate_interop::StagedFolder;
use substate_jobs::{Progress, Verdict, layout::missing_note};
use substate_model::{BlockRange, BlockRanges, Chain, abridge};
use substate_report::format::{counted, number};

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
#[command(after_help = "\
Examples:
  substate delete --blocks 0-1M --dry-run
  substate delete --blocks 0-1M && substate compact")]
pub(crate) struct DeleteArgs {
    /// The blocks to delete
    #[arg(long, value_name = "RANGE")]
    blocks: BlockRanges,
    /// Only say what would be deleted
    #[arg(long)]
    dry_run: bool,
}

/// What `copy` and `backup` have done.
#[derive(Serialize)]
struct Copied {
    #[serde(flatten)]
    moved: Moved,
    /// Blocks of closed ranges that the archive lacks.
    missing_ranges: Vec<BlockRange>,
}

/// What `delete` removes.
#[derive(Serialize)]
struct Deletion {
    #[serde(flatten)]
    moved: Moved,
    ranges: Vec<BlockRange>,
    drops_world_state: bool,
    dry_run: bool,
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

fn amount(moved: &Moved) -> String {
    format!("{}, {}", counted(moved.blocks, "block"), counted(moved.transactions, "transaction"))
}

fn conclude(
    console: &Console,
    done: &str,
    copied: &Copied,
    start: Instant,
) -> eyre::Result<Verdict> {
    let moved = copied.moved;
    let amount = amount(&moved);
    ensure!(!moved.is_interrupted, "interrupted after {amount}");
    let skipped = if moved.skipped > 0 {
        format!("; {} already there", number(moved.skipped))
    } else {
        String::new()
    };
    let missing = substate_report::print(&[missing_note(&copied.missing_ranges)]);
    console.print_outcome(copied, true, start, || format!("{done} {amount}{skipped}\n{missing}"))
}

impl CopyArgs {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let start = Instant::now();
        output::check_folder(&self.target)?;
        let blocks = self.blocks.unwrap_or_else(|| BlockRange::ALL.into());
        let (source, chain, count) = open(console, &blocks)?;
        let moved = Writer::open_to_merge(&self.target, chain)?.copy_blocks(
            &source,
            &blocks,
            watch("Copying", count),
        )?;
        let missing_ranges = blocks.closed().without(&source.ranges()?).as_slice().to_vec();
        conclude(console, "Copied", &Copied { moved, missing_ranges }, start)
    }
}

impl BackupArgs {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let start = Instant::now();
        let target = || self.target.display().to_string();
        ensure!(!self.target.exists(), "{} exists; a backup needs a new folder", target());
        let (source, chain, count) = open(console, &BlockRange::ALL.into())?;
        let staged = output::outside_archives(&self.target)
            .and_then(|path| StagedFolder::create(&path))
            .wrap_err_with(target)?;
        let moved =
            Writer::open(&staged.path(), chain)?.copy_whole(&source, watch("Backing up", count))?;
        if !moved.is_interrupted {
            staged.commit().wrap_err_with(target)?;
        }
        conclude(console, "Backed up", &Copied { moved, missing_ranges: Vec::new() }, start)
    }
}

impl DeleteArgs {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let start = Instant::now();
        let (archive, chain, count) = open(console, &self.blocks)?;
        let doomed = self.blocks.intersection(&archive.ranges()?);
        let drops_world_state = archive.has_state()?;
        let mut moved = Moved { blocks: count, ..Moved::default() };
        if self.dry_run {
            for block in doomed.as_slice().iter().flat_map(|range| archive.all_summaries(*range)) {
                moved.transactions += block?.transactions;
            }
        } else {
            let mut writer = Writer::open(&console.workspace().path, chain)?;
            moved = writer.delete_blocks(&doomed, watch("Deleting", count))?;
            ensure!(!moved.is_interrupted, "interrupted after {}", amount(&moved));
        }

        let ranges = doomed.as_slice().to_vec();
        let deletion = Deletion { moved, ranges, drops_world_state, dry_run: self.dry_run };
        console.print_outcome(&deletion, true, start, || deletion.describe())
    }
}

impl Deletion {
    fn describe(&self) -> String {
        let verb = if self.dry_run { "Would delete" } else { "Deleted" };
        let mut text = format!("{verb} {}: blocks {}", amount(&self.moved), abridge(&self.ranges));
        if self.drops_world_state {
            text += &format!(
                "\n{verb} the world state of the import too, so that the next import starts at genesis"
            );
        }
        text
    }
}
