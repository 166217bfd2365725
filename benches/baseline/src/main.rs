//! Times stock revm on the transactions of an archive, on one thread, and prints the result as JSON.
//!
//! Reading, decoding and code analysis happen before the clock starts.

mod block;
mod database;
mod environment;
mod loader;

use block::Block;
use clap::Parser;
use eyre::{Result, ensure};
use loader::Loader;
use std::{path::PathBuf, time::Instant};
use substate_model::BlockRanges;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Time stock revm on the transactions of an archive
#[derive(Parser)]
struct Arguments {
    /// The archive to read
    #[arg(long)]
    archive: PathBuf,
    /// Only the recorded blocks in these ranges
    #[arg(long, default_value = "0-")]
    blocks: BlockRanges,
    /// The number of passes
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
}

fn main() -> Result<()> {
    let Arguments { archive, blocks, repeat } = Arguments::parse();
    let mut loader = Loader::open(&archive, &blocks)?;
    let mut passes = vec![0.0; repeat.into()];
    let mut transactions = 0;
    let mut gas = 0;

    while let Some(batch) = loader.next_batch()? {
        for seconds in &mut passes {
            let start = Instant::now();
            batch.iter().try_for_each(Block::execute)?;
            *seconds += start.elapsed().as_secs_f64();
        }
        for transaction in batch.iter().flat_map(|block| &block.transactions) {
            transactions += 1;
            gas += transaction.recorded_gas;
        }
    }

    ensure!(transactions > 0, "the selection holds no transaction");
    println!(
        "{}",
        serde_json::json!({ "transactions": transactions, "gas": gas, "passes": passes })
    );
    Ok(())
}
