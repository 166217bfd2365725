use crate::files;
use alloy_primitives::Address;
use std::path::PathBuf;
use substate_model::{BlockRanges, Selection, TxKind, TxRef, parse_tx_list};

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
}

impl SelectionArgs {
    pub(crate) fn resolve(self) -> eyre::Result<Selection> {
        let Self { blocks, tx, tx_list, address, kind, sample, seed, allow_gaps } = self;
        let tx_list = tx_list.map(|path| files::read(&path, |text| Ok(parse_tx_list(text)?)));
        let tx_list = tx_list.transpose()?.unwrap_or_default();
        Ok(Selection { blocks, tx, tx_list, address, kind, sample, seed, allow_gaps })
    }
}

pub(crate) fn parse_address(text: &str) -> Result<Address, &'static str> {
    text.trim().to_ascii_lowercase().parse().map_err(|_| "an address is 0x and 40 hex digits")
}

fn parse_kind(text: &str) -> Result<TxKind, String> {
    text.trim().parse()
}
