use crate::{
    console::Console,
    files,
    peer_flags::{self, PeerArgs},
};
use alloy_primitives::Address;
use std::path::PathBuf;
use substate_model::{BlockRanges, Selection, TxKind, TxPosition, TxRef, parse_tx_list};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Selection (all conditions must hold; with none, the whole archive)")]
pub(crate) struct SelectionArgs {
    /// Blocks, both ends included: 19426587, 15M-16M, 1_000-2_000, 15M-, or a comma list of those
    #[arg(long, value_name = "RANGE")]
    blocks: Option<BlockRanges>,
    /// Transactions, by hash or as BLOCK:INDEX
    #[arg(long, value_delimiter = ',')]
    tx: Vec<TxRef>,
    /// A file with one more such transaction on each line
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
    pub(crate) fn resolve(self, console: &Console) -> eyre::Result<Selection> {
        let Self { blocks, tx, tx_list, address, mut kind, sample, seed, allow_gaps, peer } = self;
        let tx_list = tx_list
            .map(|path| files::read(&path, |text| read_list(text, console)))
            .transpose()?
            .unwrap_or_default();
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

fn read_list(text: &str, console: &Console) -> eyre::Result<Vec<TxRef>> {
    let Some(entries) = peer_flags::parse_tx_list(text) else { return Ok(parse_tx_list(text)?) };
    let (workspace, mut list) = (console.workspace(), Vec::new());
    for (block, index) in entries {
        let indexes = match index {
            Some(index) => index..index.saturating_add(1),
            None => 0..workspace.archive()?.held_summary(block)?.transactions as u32,
        };
        list.extend(indexes.map(|index| TxRef::Position(TxPosition { block, index })));
    }
    eyre::ensure!(!list.is_empty(), "its blocks have no transaction");
    Ok(list)
}

pub(crate) fn parse_address(text: &str) -> Result<Address, &'static str> {
    text.trim().to_ascii_lowercase().parse().map_err(|_| "an address is 0x and 40 hex digits")
}

fn parse_kind(text: &str) -> Result<TxKind, String> {
    text.trim().parse()
}
