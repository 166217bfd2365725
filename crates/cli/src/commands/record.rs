use crate::{
    console::Console,
    format::{counted, levels, speed},
};
use alloy_primitives::B256;
use std::path::PathBuf;
use substate_jobs::{JobSpec, RecordSpec, Report, Source, Verdict, Workspace};
use substate_model::BlockRanges;
use substate_recorder::{Network, RecordSummary};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate record bundles/
  substate record --genesis genesis.json chain.rlp.gz

Running it again skips what the archive has, and goes on where it stopped.")]
pub(crate) struct Args {
    /// Block bundles (.json, .json.zst), `geth export` files or era1 files; or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The chain's geth genesis file: its rules and, for chain files, its first state
    #[arg(long, value_name = "FILE")]
    genesis: Option<PathBuf>,
    /// The network of the bundles: mainnet, sepolia or hoodi [default: mainnet]
    #[arg(long, value_name = "NAME", conflicts_with = "genesis")]
    chain: Option<Network>,
    /// Only these blocks, both ends included: 19426587, 15M-16M, 15M-, or a comma list of those
    #[arg(long, value_name = "RANGE")]
    blocks: Option<BlockRanges>,
    /// Record nothing unless the chain files lead to this block, and stop there
    #[arg(long, value_name = "HASH", requires = "genesis")]
    head: Option<B256>,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let Self { paths, genesis, chain, blocks, head } = self;
        let spec = RecordSpec { blocks, head, ..RecordSpec::default() };
        let report =
            record(console, &mut console.workspace(), Source { paths, genesis, chain }, spec)?;
        super::print_report(console, &report)
    }
}

pub(super) fn record(
    console: &Console,
    workspace: &mut Workspace,
    source: Source,
    spec: RecordSpec,
) -> eyre::Result<Report> {
    workspace.sources.insert(spec.source.clone(), source);
    console.run_job(workspace, &JobSpec::Record(spec), "Recording")
}

pub(super) fn summarize(summary: &RecordSummary, seconds: f64) -> String {
    let &RecordSummary {
        blocks, transactions, gas, skipped, replaced, unknown_system_steps, ..
    } = summary;
    let mut lines = vec![format!(
        "Recorded {}, {} in {}",
        counted(blocks, "block"),
        counted(transactions, "transaction"),
        speed(transactions, gas, seconds)
    )];
    lines.extend(
        (blocks > 0)
            .then(|| format!("Checked against: {}", levels(&summary.verification, "block"))),
    );
    lines.extend((skipped > 0).then(|| format!("Already there: {}", counted(skipped, "block"))));
    lines.extend(
        (replaced > 0).then(|| format!("Reorganised away: {}", counted(replaced, "block"))),
    );
    lines.extend((unknown_system_steps > 0).then(|| {
        let steps = counted(unknown_system_steps, "change");
        format!("Left out: {steps} outside transactions, for which the source lacks the state")
    }));
    lines.extend(
        summary.head_number.zip(summary.head).map(|(n, hash)| format!("Head: block {n}, {hash}")),
    );
    lines.join("\n") + "\n"
}
