//! Runs one message on a read-only state and returns its effects.
//!
//! Recording, replay and every analysis go through [`Executor`]. They differ only in the [`State`]
//! behind it. This is the one crate that names revm's generics.
//!
//! An executor keeps its buffers between runs and stays on the thread that made it.

mod capture;
mod code;
mod crypto;
mod database;
mod deep_stack;
mod effects;
mod eips;
mod engine;
mod environment;
mod executor;
mod fast;
mod frame;
mod handler;
mod intrinsic;
mod machine;
mod observer;
mod overlay;
mod precompiles;
mod prices;
mod rules;
mod signer_check;
mod state;
mod unsigned;

pub use capture::Capture;
pub use code::Code;
pub use database::{DatabaseState, StateDatabase};
pub use deep_stack::DeepStackMove;
pub use effects::Effects;
pub use engine::Engine;
pub use environment::{authorization_of, block_env, message_of, spec_id, tx_env};
pub use executor::{Execution, ExecutionError, Executor};
pub use frame::{Call, Exit, Start};
pub use observer::{Instruction, Observer};
pub use overlay::Overlay;
pub use revm;
pub use rules::{GasCaps, ScheduleError, check_schedule, first_fork_with, idle_keys};
pub use state::{EmptyState, State, StateError};
pub use unsigned::unsigned_transaction;

/// The version of revm that executes transactions.
pub const REVM_VERSION: &str = "43.0.3";
