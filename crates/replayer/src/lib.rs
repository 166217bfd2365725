//! Drives a selection of substates through an analysis on all cores, and checks replays for equality.
//!
//! An [`Analysis`] is a fold over substates. [`Replayer::run`] cuts a [`Plan`] into chunks of
//! blocks, folds each on a rayon worker, and merges the results in block order on the calling
//! thread. So no result depends on the number of workers, and every merge is a valid checkpoint.
//!
//! What runs on more than a transaction's own record takes its state from [`StateAt`].

mod access_list;
mod analysis;
mod chunks;
mod code_ahead;
mod code_cache;
mod digest;
mod driver;
mod equality;
mod error;
mod evidence;
mod history;
mod in_order;
mod plan;
mod recorded_state;
mod sample;
mod search;
mod state_at;
mod state_index;
mod table;
mod trace_comparison;

pub use access_list::access_list;
pub use analysis::{Analysis, Intake, Merge, Step, Subject};
pub use chunks::in_chunks;
pub use code_cache::{ByCodeSize, CodeCache};
pub use driver::{Checkpoint, Coverage, Replayer, keep_all};
pub use equality::{Equality, EqualityRow, EqualitySummary, Mismatch, check};
pub use error::ReplayError;
pub use history::{ArchiveNode, EndOfBlock, History, Supplier};
pub use in_order::{map_in_order, thread_pool};
pub use plan::Plan;
pub use recorded_state::{CodeSource, RecordedState};
pub use sample::Draw;
pub use state_at::{OnUnknown, StateAt, StoredWorld};
pub use state_index::StateIndex;
pub use table::{CutTables, First, Greatest, REPORTED_ROWS, Table, Weight};
pub use trace_comparison::{TraceComparison, TraceStep};
