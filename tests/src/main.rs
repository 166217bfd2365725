//! The `substate` binary, as the tests run it. `TEST_ENGINE` builds a faulty engine into it.

use substate_evm::{Engine, revm::bytecode::opcode::SLOAD};
use substate_model::Fork;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    substate_cli::run(match std::env::var("TEST_ENGINE").as_deref() {
        Ok("mispriced") => Engine {
            name: "mispriced",
            reprice: |_, gas| gas[usize::from(SLOAD)] += 1,
            is_fast: false,
        },
        Ok("panicking") => Engine {
            name: "panicking",
            is_fast: false,
            reprice: |fork, _| assert!(fork != Fork::Istanbul, "this engine has no Istanbul"),
        },
        _ => Engine::REFERENCE,
    })
}
