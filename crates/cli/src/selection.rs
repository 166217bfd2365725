//! The flags that say where a command takes its transactions and its state from.

use crate::{files, peer_flags::PeerArgs};
use alloy_primitives::Address;
use std::path::PathBuf;
use substate_jobs::{Source, Workspace, parse_address};
use substate_model::{BlockRanges, Selection, TxKind, TxRef};
use substate_recorder::{NodeHeader, NodeUrl};

#[derive(Debug, clap::Args)]
pub(crate) struct NodeArgs {
    /// An archive node, to ask for state that the archive does not settle
    #[arg(long, value_name = "URL")]
    rpc: Option<NodeUrl>,
    /// A header for that node, such as 'Authorization: Bearer KEY'
    #[arg(long, value_name = "NAME: VALUE", requires = "rpc")]
    header: Vec<NodeHeader>,
}

impl NodeArgs {
    /// Makes the node a source, and returns the name by which a job picks that.
    pub(crate) fn add_to(self, workspace: &mut Workspace) -> Option<String> {
        let source = Source { rpc: Some(self.rpc?), header: self.header, ..Source::default() };
        workspace.sources.insert(String::new(), source);
        Some(String::new())
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Selection (all conditions must hold; with none, the whole archive)")]
pub(crate) struct SelectionArgs {
    /// Blocks, both ends included: 19426587, 15M-16M, 1_000-2_000, 15M-, or a comma list of those
    #[arg(long, value_name = "RANGE")]
    blocks: Option<BlockRanges>,
    /// Transactions, by hash or as BLOCK:INDEX
    #[arg(long, value_delimiter = ',')]
    tx: Vec<TxRef>,
    /// A list of more such transactions, or a table as CSV, JSON or Parquet
    #[arg(long, value_name = "FILE")]
    tx_list: Option<PathBuf>,
    /// Transactions that reach one of these contracts, internal calls included
    #[arg(long, value_delimiter = ',', value_parser = parse_address)]
    address: Vec<Address>,
    /// Any of call, create and transfer
    #[arg(long, value_delimiter = ',', value_parser = parse_kind)]
    kind: Vec<TxKind>,
    /// A random sample of this many of the selected transactions
    #[arg(long, value_name = "N")]
    sample: Option<u64>,
    /// The same seed makes the same random choices
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Go on even if a closed range has blocks that are not recorded
    #[arg(long)]
    allow_gaps: bool,
    #[command(flatten)]
    peer: PeerArgs,
}

impl SelectionArgs {
    pub(crate) fn resolve(self) -> eyre::Result<Selection> {
        let Self { blocks, tx, tx_list, address, mut kind, sample, seed, allow_gaps, peer } = self;
        let tx_list = tx_list.as_deref().map(files::read_tx_list).transpose()?.unwrap_or_default();
        kind.extend(peer.kinds()?);
        let allow_gaps = allow_gaps || peer.block_segment.is_some();
        Ok(Selection {
            blocks: blocks.or(peer.block_segment),
            tx,
            tx_list,
            address,
            kind,
            sample,
            seed,
            allow_gaps,
        })
    }
}

fn parse_kind(text: &str) -> Result<TxKind, String> {
    text.trim().parse()
}
