//! Generates the demo and benchmark chain: valid, signed, and the same on every run.
//!
//! The chain spends two blocks in each fork from Petersburg to Osaka and the rest in Amsterdam. Its
//! first block deploys the contracts under `contracts/`, whose committed bytecode is rebuilt by
//! `npm --prefix crates/sample/contracts run build`.
//!
//! One thread draws each block's transactions from a seeded generator, all cores sign them, and
//! the recorder's block builder executes and seals them. Only one block is held at a time, and the
//! state is bounded by the number of accounts.

mod accounts;
mod action;
mod contracts;
mod draft;
mod error;
mod genesis;
mod sample;
mod schedule;
mod staged_file;
mod traffic;

pub use contracts::{BATCHER, CHECKOUT, POOL, PROXY, TOKEN, WALLET};
pub use error::SampleError;
pub use sample::{Sample, SampleFiles};
