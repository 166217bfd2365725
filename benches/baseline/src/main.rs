//! Times a stock EVM on the transactions of an archive, on one thread, and prints the result as JSON.
//!
//! Reading, decoding and code analysis happen before the clock starts.

mod bare_evm2;
mod bare_revm;
mod block;
mod loader;

use bare_evm2::Evm2;
use bare_revm::Revm;
use block::BareEvm;
use clap::Parser;
use eyre::{Result, ensure};
use loader::Loader;
use std::{path::PathBuf, time::Instant};
use substate_model::BlockRanges;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Time a stock EVM on the transactions of an archive
#[derive(Parser)]
struct Arguments {
    /// The EVM to time
    evm: Choice,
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    Evm2,
    Revm,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    match arguments.evm {
        Choice::Evm2 => time::<Evm2>(arguments),
        Choice::Revm => time::<Revm>(arguments),
    }
}

fn time<E: BareEvm>(Arguments { archive, blocks, repeat, .. }: Arguments) -> Result<()> {
    let mut loader = Loader::<E>::open(&archive, &blocks)?;
    let mut passes = vec![0.0; repeat.into()];
    let mut transactions = 0;
    let mut gas = 0;

    while let Some(batch) = loader.next_batch()? {
        for seconds in &mut passes {
            let start = Instant::now();
            batch.iter().try_for_each(E::execute)?;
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
