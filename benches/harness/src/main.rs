//! Measures the figures of `docs/benchmarks.md` and prints them as Markdown tables.
//!
//! Every figure comes from a child process: the `substate` binary as users run it, the bare revm
//! baseline, or geth. Each suite is a module under `suites`.

mod bench;
mod figure;
mod forge;
mod load;
mod mainnet_node;
mod measurements;
mod options;
mod process;
mod proofs;
mod reports;
mod suites;
mod workload;

use bench::{Bench, Missing};
use clap::{Parser, ValueEnum};
use options::Options;
use suites::Suite;

fn main() -> eyre::Result<()> {
    let bench = Bench::new(Options::parse())?;
    let chosen = &bench.options.suites;
    for suite in if chosen.is_empty() { Suite::value_variants() } else { chosen } {
        println!("## {suite}\n");
        match suite.run(&bench) {
            Ok(table) => println!("{table}\n"),
            Err(error) => println!("Skipped: {}.\n", error.downcast::<Missing>()?),
        }
    }
    Ok(())
}
