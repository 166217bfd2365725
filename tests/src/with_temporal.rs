//! The `substate` binary with the cluster built in, for the tests that need one.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    substate_cli::Program::default().with_cluster(substate_cluster::TEMPORAL).run()
}
