//! The `substate` binary with the cluster built in, for the tests that need one.

use substate_evm::Engine;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    substate_cli::run_with_cluster(Engine::REFERENCE, Some(substate_cluster::TEMPORAL))
}
