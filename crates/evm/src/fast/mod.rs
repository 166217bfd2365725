//! The fast engine: each path through a contract is translated, as it first runs, into a *trace*.
//!
//! A trace is straight-line. Pushes, stack shuffles, constant arithmetic and fixed jumps are gone
//! from it, and each branch is a guard that the run goes the same way again. Every instruction that
//! reads or writes state, all growth of memory, and every fault is left to revm's own step.

mod constants;
mod frame;
mod hashes;
mod op;
mod runner;
mod traces;
mod translator;

use revm::{
    interpreter::{Stack, instructions::GasTable},
    primitives::hardfork::SpecId,
};

pub(crate) use frame::run;
pub(crate) use hashes::Hashes;
pub(crate) use traces::Traces;

/// What the fast engine keeps from one run to the next.
#[derive(Debug)]
pub(crate) struct Shortcuts {
    pub(crate) traces: Traces,
    pub(crate) hashes: Hashes,
    /// Stands in for the frame's stack while revm runs an instruction in the middle of a trace.
    operands: Stack,
}

impl Shortcuts {
    /// For runs under these rules, until the traces are given others.
    pub(crate) fn new(prices: &GasTable, spec: SpecId) -> Self {
        let mut traces = Traces::new();
        traces.select(prices, spec);
        Self { traces, hashes: Hashes::default(), operands: Stack::new() }
    }
}
