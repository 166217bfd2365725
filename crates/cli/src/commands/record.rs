use crate::{console::Console, files};
use std::{env, path::PathBuf};
use substate_jobs::{RecordSpec, Report, Source, Verdict, Workspace};
use substate_model::Fork;
use substate_recorder::{Means, Network, NodeHeader, NodeUrl, RecordSummary};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate record --rpc http://localhost:8545 --blocks 19M-19_000_100
  substate record --rpc http://localhost:8545 --last 7days --follow
  substate record --rpc http://localhost:8545 --last 30days --address 0xba12222222228d8ba445958a75a0704d566bf2c8
  substate record bundles/
  substate record --genesis genesis.json chain.rlp.gz

Running it again skips what the archive has, and goes on where it stopped.")]
pub(crate) struct Args {
    /// Block bundles (.json, .json.zst), `geth export`, era1 or ere files; or folders of them
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The chain's geth genesis file: its rules and, for chain files, its first state
    #[arg(long, value_name = "FILE")]
    genesis: Option<PathBuf>,
    /// mainnet, sepolia or hoodi [default: the node's chain; mainnet for bundles]
    #[arg(long, value_name = "NAME", conflicts_with = "genesis")]
    chain: Option<Network>,
    #[command(flatten)]
    spec: RecordSpec,
    #[command(flatten)]
    node: NodeArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "From a node")]
struct NodeArgs {
    /// The node's JSON-RPC endpoint [default: ETH_RPC_URL, if no path is given]
    #[arg(long, value_name = "URL")]
    rpc: Option<NodeUrl>,
    /// A header for the node, such as 'Authorization: Bearer KEY' [default with ETH_RPC_URL: ETH_RPC_HEADERS]
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<NodeHeader>,
    /// The blocks that hold the transactions in this list or table
    #[arg(long, value_name = "FILE")]
    tx_list: Option<PathBuf>,
    /// The one fork of a development node that has no genesis file [default: the one that it names]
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
        let Self { paths, genesis, chain, mut spec, node } = self;
        let NodeArgs { mut rpc, mut header, tx_list, fork, means, connections, retries } = node;
        if let Some(path) = tx_list {
            spec.tx_list = files::read_tx_list(&path)?;
        }
        if rpc.is_none() && paths.is_empty() {
            rpc = env::var("ETH_RPC_URL").ok().map(NodeUrl::from);
            // The keys for the usual node go to no other.
            if header.is_empty()
                && let Ok(usual) = env::var("ETH_RPC_HEADERS")
            {
                header = usual.split_terminator(',').map(|text| text.to_owned().into()).collect();
            }
        }
        let source = Source {
            paths,
            rpc,
            header,
            genesis,
            chain,
            fork,
            means,
            connections,
            retries,
            cancel_ends_following: true,
        };
        super::print_report(console, &record(console, &mut console.workspace(), source, spec)?)
    }
}

pub(super) fn record(
    console: &Console,
    workspace: &mut Workspace,
    source: Source,
    spec: RecordSpec,
) -> eyre::Result<Report<RecordSummary>> {
    workspace.sources.insert(spec.source.clone(), source);
    console.run_job(workspace, &spec, "Recording")
}
