use crate::suites::Suite;
use clap::{Parser, value_parser};
use std::path::PathBuf;

/// Measure substate against its targets. Default paths are relative to the repository's root.
#[derive(Parser)]
pub(crate) struct Options {
    /// The suites to run [default: all]
    #[arg(value_name = "SUITE")]
    pub(crate) suites: Vec<Suite>,
    /// The length of the generated chain
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u64).range(10..))]
    pub(crate) transactions: u64,
    /// How many times each comparison is run
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    pub(crate) rounds: u32,
    /// How long the `soak` suite runs
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u64).range(1..))]
    pub(crate) minutes: u64,
    /// The binary to measure
    #[arg(long, default_value = "target/release/substate")]
    pub(crate) substate: PathBuf,
    /// The binary of bare evm2 and revm
    #[arg(long, default_value = "benches/baseline/target/release/bare-evm")]
    pub(crate) baseline: PathBuf,
    /// The geth binary [default: .tools/bin/geth, or else geth on the PATH]
    #[arg(long)]
    pub(crate) geth: Option<PathBuf>,
    /// The folder of mainnet block bundles
    #[arg(long, default_value = "../shared/data/mainnet")]
    pub(crate) mainnet: PathBuf,
    /// Where generated chains are kept between runs
    #[arg(long, default_value = "target/bench")]
    pub(crate) cache: PathBuf,
}
