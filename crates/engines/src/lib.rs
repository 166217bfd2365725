//! Replays recorded transactions on other EVMs: evm2 in this process, or a program that runs state tests.
//!
//! [`EngineCheck`] is the equality check for any engine. Where another EVM disagrees with a record,
//! it is run again with a trace, which is compared with that of our own reference engine.

mod check;
mod command;
mod evm2;
mod process;
mod state_test;
mod steps;

pub use crate::evm2::Evm2;
pub use check::{EngineCheck, Judgement, OtherEvm};
pub use command::TestRunner;
pub use state_test::{StateTest, holds_in};
