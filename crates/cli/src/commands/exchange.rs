//! `import` and `export`. They name paths, so they are no jobs.

use crate::{
    console::{Console, INTERRUPTED},
    output,
    peer_flags::parse_segment,
    progress::Bar,
    selection::SelectionArgs,
};
use std::{path::PathBuf, time::Instant};
use substate_archive::{Archive, ArchiveError, Writer};
use substate_interop::{ExportSummary, Format, PeerSource, Refusal, export, import};
use substate_jobs::{
    Monitor, Progress, Verdict,
    layout::{cut_note, missing_note},
};
use substate_model::{BlockRange, BlockRanges};
use substate_recorder::{Network, read_genesis};
use substate_replayer::Plan;
use substate_report::format::{counted, number};
use substate_report::{Section, print};

const SHOWN_REFUSALS: usize = 20;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  substate import substate.ethereum --block-segment 1-2M")]
pub(crate) struct ImportArgs {
    /// A LevelDB database of record-replay or Aida, or their exported files. It is not changed
    path: PathBuf,
    /// Only these blocks
    #[arg(long, value_name = "RANGE")]
    blocks: Option<BlockRanges>,
    /// Only these blocks, in record-replay's grammar, where 1-2M is 1,000,001 to 2,000,000
    #[arg(long, value_name = "SEGMENT", conflicts_with = "blocks", value_parser = parse_segment)]
    block_segment: Option<BlockRanges>,
    /// mainnet, sepolia or hoodi [default: the archive's chain, or mainnet]
    #[arg(long, value_name = "NAME")]
    chain: Option<Network>,
    /// Any other chain's geth genesis file
    #[arg(long, value_name = "FILE", conflicts_with = "chain")]
    genesis: Option<PathBuf>,
}

impl ImportArgs {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let start = Instant::now();
        let workspace = console.workspace();
        let wanted = self.blocks.or(self.block_segment).unwrap_or_else(|| BlockRange::ALL.into());
        let source =
            PeerSource::open(&self.path, wanted.as_slice().first().map_or(0, |range| range.first))?;
        let stored = match Archive::open(&workspace.path) {
            Err(ArchiveError::NotFound(_)) => None,
            archive => archive?.chain()?,
        };
        let named = self
            .genesis
            .as_deref()
            .map(read_genesis)
            .transpose()?
            .map(|file| file.chain)
            .or(self.chain.map(Network::chain));
        let mut writer = Writer::open(
            &workspace.path,
            named.or(stored).unwrap_or_else(|| Network::Mainnet.chain()),
        )?;
        let mut bar = Bar::new("Importing");
        let done = import(source, &mut writer, &wanted, workspace.workers.get(), |done| {
            bar.step(Progress {
                blocks: done.blocks,
                transactions: done.transactions,
                findings: done.mismatched,
                ..Progress::default()
            })
        })?;
        drop(bar);
        console.print_outcome(&done, done.mismatched == 0, start, || {
            let stored = format!(
                "Imported {}, {}",
                counted(done.blocks, "block"),
                counted(done.transactions, "transaction")
            );
            let refused = format!(
                "{} not stored, for {} mismatched",
                counted(done.refused_blocks, "block"),
                number(done.mismatched)
            );
            format!(
                "{}{stored}; {} already there; {refused}",
                list(&done.mismatches, done.mismatched),
                number(done.skipped)
            )
        })
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate export --format leveldb substate.ethereum
  substate export --format parquet tables --blocks 19M-
  substate export --format statetest tests --tx 19426587:0")]
pub(crate) struct ExportArgs {
    /// leveldb, protobuf or json, for record-replay and Aida; parquet, statetest or code
    #[arg(long)]
    format: Format,
    /// A new folder. For parquet, also that of an earlier export, to which the missing blocks are added
    path: PathBuf,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl ExportArgs {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let start = Instant::now();
        output::check_folder(&self.path)?;
        let selection = self.selection.resolve()?;
        let workspace = console.workspace();
        let replayer = workspace.replayer()?;
        let mut bar = Bar::new("Exporting");
        let plan = Plan::new(replayer, &selection, &replayer.archive().ranges()?, &INTERRUPTED)?;
        let done =
            export(replayer, &plan, self.format, &self.path, &INTERRUPTED, |done, share| {
                bar.progress(Progress {
                    fraction: Some(share),
                    blocks: done.blocks,
                    transactions: done.transactions,
                    ..Progress::default()
                });
            })?;
        drop(bar);
        warn_of_limits(&done);
        console.print_outcome(&done, done.refused == 0, start, || {
            let mut written = counted(done.transactions, "transaction");
            if done.earlier_transactions > 0 {
                written += &format!(", after {} from before,", number(done.earlier_transactions));
            } else if self.format != Format::Parquet {
                written += &format!(" and {}", counted(done.contracts, "separate code"));
            }
            format!(
                "{}Wrote {written} to {}; {} refused\n{}",
                list(&done.refusals, done.refused),
                self.path.display(),
                number(done.refused),
                print(&[missing_note(&done.missing_ranges)])
            )
        })
    }
}

/// Says what is written, and yet is not as record-replay would have it.
fn warn_of_limits(done: &ExportSummary) {
    if let Some(first) = done.first_block_past_cancun {
        tracing::warn!(
            "record-replay ends at Cancun, and cannot replay the {} from block {first} on; select the blocks before it",
            counted(done.past_cancun, "transaction")
        );
    }
    for Refusal { position, problem } in done.caveats.iter().take(SHOWN_REFUSALS) {
        tracing::warn!("{position}: {problem}");
    }
    if done.caveat_count > SHOWN_REFUSALS as u64 {
        let count = number(done.caveat_count);
        tracing::warn!("there are {count} such caveats; --json lists up to 10,000");
    }
}

/// The first of `count` refusals, as the start of a report.
fn list(refusals: &[Refusal], count: u64) -> String {
    let shown = refusals.iter().take(SHOWN_REFUSALS);
    let lines = shown.map(|Refusal { position, problem }| format!("{position}: {problem}").into());
    let rest = cut_note(SHOWN_REFUSALS, count, "--json lists up to 10,000");
    let text = print(&[Section::Note { lines: lines.collect() }, rest]);
    if text.is_empty() { text } else { text + "\n" }
}
