//! One module for each suite. A suite takes the [`Bench`] and returns its table.

mod analyses;
mod cluster;
mod fork_url;
mod forks;
mod fuzz;
mod growth;
mod import;
mod latency;
mod peer;
mod replay;
mod rpc;
mod scaling;
mod scenario;
mod server;
mod size;
mod soak;
mod state_root;
mod wide;

use crate::bench::Bench;
use comfy_table::Table;

#[derive(Clone, Copy, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Suite {
    /// One-thread replay against bare evm2 and revm
    Replay,
    /// Speed and size of the mainnet blocks, by fork
    Forks,
    /// Speed and size against a stand-in for record-replay
    Peer,
    /// Two workers against two processes
    Scaling,
    /// The archive's size on disk
    Size,
    /// Replaying one transaction, as a whole process
    Latency,
    /// Time and peak memory at two lengths of chain
    Growth,
    /// Recording against `geth import`
    Import,
    /// State-root time at two sizes of state
    StateRoot,
    /// Recording from a distant node, by each means
    Rpc,
    /// Jobs and reads over HTTP
    Server,
    /// A job through Temporal and S3 against the same job on the server
    Cluster,
    /// The analyses against plain replay, and traces against geth's
    Analyses,
    /// `cast run` against us and against geth, and reads of state
    ForkUrl,
    /// Fuzzing mazes against forge, and each strategy against none
    Fuzz,
    /// Scenarios, against the same test in forge
    Scenario,
    /// A server under load and `kill -9`, for half an hour
    Soak,
    /// Every command and every read over HTTP, at three sizes
    Wide,
}

impl Suite {
    pub(crate) fn run(self, bench: &Bench) -> eyre::Result<Table> {
        match self {
            Self::Replay => replay::run(bench),
            Self::Analyses => analyses::run(bench),
            Self::ForkUrl => fork_url::run(bench),
            Self::Fuzz => fuzz::run(bench),
            Self::Peer => peer::run(bench),
            Self::Forks => forks::run(bench),
            Self::Scaling => scaling::run(bench),
            Self::Server => server::run(bench),
            Self::Cluster => cluster::run(bench),
            Self::Size => size::run(bench),
            Self::Latency => latency::run(bench),
            Self::Growth => growth::run(bench),
            Self::Scenario => scenario::run(bench),
            Self::Soak => soak::run(bench),
            Self::Import => import::run(bench),
            Self::StateRoot => state_root::run(bench),
            Self::Rpc => rpc::run(bench),
            Self::Wide => wide::run(bench),
        }
    }
}
