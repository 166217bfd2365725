//! The fast engine: a tight loop for the instructions that touch only the stack and memory.
//!
//! Whatever the loop does not cover it leaves to revm's own step: every instruction that reads or
//! writes state, all growth of memory, and every fault.

mod hashes;
mod interpreter;
pub(crate) mod precompiles;

pub(crate) use hashes::Hashes;
pub(crate) use interpreter::run;
