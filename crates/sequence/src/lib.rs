//! Sequences of calls, the oracles that judge them, and findings.
//!
//! The fuzzer searches for sequences, and a scenario spells one out. Both run a [`Step`] and ask an
//! [`Oracle`] about it in the same way, so that a finding is a scenario that fails.

mod agent;
mod arithmetic;
mod bytecode;
mod context;
mod fault;
mod finding;
mod forge_test;
mod invariant;
mod judge;
mod oracle;
mod oracles;
mod output;
mod probe;
mod reproducer;
mod runner;
mod setup;
mod staging;
mod step;
pub mod token;
mod trial;
mod wording;

pub use agent::{AGENT, STRANGER, WEALTH, accomplice_of, is_strangers};
pub use bytecode::instructions;
pub use context::{CalleeFault, Context};
pub use fault::{Fault, Loss};
pub use finding::{Finding, OtherFault};
pub use invariant::{Condition, Invariant, Reading, is_property};
pub use judge::{Case, Judge, Suspicion};
pub use oracle::{Key, Oracle};
pub use output::{Source, outputs};
pub use probe::{Branch, BranchKind, Place, Probe, code_id};
pub use reproducer::{MAX_STEP_GAS, Reproducer, Reproduction, state_read};
pub use runner::{Node, Ran, Runner};
pub use setup::{Base, Setup, SetupTransaction};
pub use staging::{BLOCK_SECONDS, made_up_block_hash};
pub use step::{Function, InnerCall, Reaction, Step, as_address, word_of, words};
pub use trial::{Trial, fault_of};
pub use wording::Vocabulary;
