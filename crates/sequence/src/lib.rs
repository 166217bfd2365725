//! Sequences of calls, the oracles that judge them, and findings.
//!
//! The fuzzer searches for sequences, and a scenario spells one out. Both run a [`Step`] and ask an
//! [`Oracle`] about it in the same way, so that a finding is a scenario that fails.

mod agent;
mod bytecode;
mod context;
mod finding;
mod invariant;
mod oracle;
mod output;
mod probe;
mod reproducer;
mod runner;
mod staging;
mod step;
mod trial;
mod wording;

pub use agent::{AGENT, STRANGER, WEALTH};
pub use bytecode::instructions;
pub use context::{CalleeFault, Context};
pub use finding::Finding;
pub use invariant::Invariant;
pub use oracle::{Case, Judge, Key, Oracle, Suspicion};
pub use output::{Source, outputs};
pub use probe::{Branch, Place, Probe};
pub use reproducer::{MAX_STEP_GAS, Reproducer, Reproduction, state_read};
pub use runner::{Node, Ran, Runner};
pub use staging::made_up_block_hash;
pub use step::{Function, Reaction, Step};
pub use trial::{Trial, fault_of};
pub use wording::describe;
