//! The fast engine: a tight loop for the instructions that touch only the frame itself.
//!
//! Whatever the loop does not cover it leaves to revm's own step: every instruction that reads or
//! writes state, and every fault.

mod frame;
mod hashes;
mod interpreter;

pub(crate) use frame::run;
pub(crate) use hashes::Hashes;
