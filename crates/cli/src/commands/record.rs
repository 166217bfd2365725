use crate::{
    console::Console,
    format::{counted, levels, speed},
};
use alloy_primitives::B256;
use std::path::PathBuf;
use substate_jobs::{JobSpec, RecordSpec, Report, Source, Verdict, Workspace};
use substate_model::{BlockRanges, Fork};
use substate_recorder::{Means, Network, NodeUrl, RecordSummary};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate record --rpc http://localhost:8545 --blocks 19M-19_000_100
  substate record --rpc http://localhost:8545 --last 7days --follow
  substate record bundles/
  substate record --genesis genesis.json chain.rlp.gz

Running it again skips what the archive has, and goes on where it stopped.")]
pub(crate) struct Args {
    /// Block bundles (.json, .json.zst), `geth export` files or era1 files; or folders of them
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The chain's geth genesis file: its rules and, for chain files, its first state
    #[arg(long, value_name = "FILE")]
    genesis: Option<PathBuf>,
    /// mainnet, sepolia or hoodi [default: the node's chain; mainnet for bundles]
    #[arg(long, value_name = "NAME", conflicts_with = "genesis")]
    chain: Option<Network>,
    /// Blocks, both ends included: 19426587, 15M-16M, 15M-, or a comma list of those
    #[arg(long, value_name = "RANGE")]
    blocks: Option<BlockRanges>,
    /// Record nothing unless the chain files lead to this block, and stop there
    #[arg(long, value_name = "HASH", requires = "genesis")]
    head: Option<B256>,
    #[command(flatten)]
    node: NodeArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "From a node")]
struct NodeArgs {
    /// Its JSON-RPC endpoint [default: ETH_RPC_URL, if no path is given]
    #[arg(long, value_name = "URL")]
    rpc: Option<NodeUrl>,
    /// The blocks of this much time up to its latest one, such as 7days or 90min
    #[arg(long, value_name = "TIME", conflicts_with = "blocks")]
    last: Option<String>,
    /// The blocks that hold these transactions
    #[arg(long, value_name = "HASH", value_delimiter = ',')]
    tx: Vec<B256>,
    /// Keep up with the tip until Ctrl-C, from the archive's last block unless --blocks says otherwise
    #[arg(long)]
    follow: bool,
    /// Prove the state that the node gives, with witnesses or eth_getProof
    #[arg(long)]
    verify_state: bool,
    /// The one fork of a development node that has no genesis file [default: anvil's own]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["genesis", "chain"])]
    fork: Option<Fork>,
    /// witness, block-trace, tx-trace or reads [default: the first that the node offers]
    #[arg(long, value_name = "NAME")]
    means: Option<Means>,
    /// The most requests under way at a time [default: 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    connections: Option<u8>,
    /// How often in a row to repeat a request while the node answers nothing [default: 8]
    #[arg(long, value_name = "N")]
    retries: Option<u8>,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let Self { paths, genesis, chain, blocks, head, node } = self;
        let NodeArgs { rpc, last, tx, follow, verify_state, fork, means, connections, retries } =
            node;
        let usual_node = std::env::var("ETH_RPC_URL").ok().filter(|_| paths.is_empty());
        let rpc = rpc.or_else(|| usual_node.map(NodeUrl::from));
        let source = Source {
            paths,
            rpc,
            genesis,
            chain,
            fork,
            means,
            connections,
            retries,
            cancel_ends_following: true,
        };
        let spec =
            RecordSpec { source: String::new(), blocks, last, tx, follow, verify_state, head };
        super::print_report(console, &record(console, &mut console.workspace(), source, spec)?)
    }
}

pub(super) fn record(
    console: &Console,
    workspace: &mut Workspace,
    source: Source,
    spec: RecordSpec,
) -> eyre::Result<Report> {
    workspace.sources.insert(spec.source.clone(), source);
    console.run_job(workspace, &JobSpec::Record(spec), "Recording", &Default::default())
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
    lines.extend((!summary.means.is_empty()).then(|| {
        let used = summary
            .means
            .iter()
            .map(|(means, blocks)| format!("{means} ({})", counted(*blocks, "block")));
        format!("State from: {}", used.collect::<Vec<_>>().join(", "))
    }));
    lines.extend((skipped > 0).then(|| format!("Already there: {}", counted(skipped, "block"))));
    if summary.headers_added > 0 {
        lines.push(format!("Given their header: {}", counted(summary.headers_added, "block")));
    }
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
