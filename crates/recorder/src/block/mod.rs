//! One block: its rules, its execution, and the checks of the result.

mod access_list;
mod execute;
mod gas;
mod header_rules;
mod lineage;
mod prepare;
mod rebuild;
mod receipts;
mod rehearsal;
mod system;

pub(crate) use access_list::access_list_hash;
pub(crate) use execute::{Executed, execute};
pub(crate) use header_rules::dao_mark;
pub(crate) use lineage::{Ancestor, Lineage};
pub use prepare::block_env;
pub(crate) use prepare::{Prepared, message};
pub use rebuild::rebuild;
pub(crate) use receipts::Receipts;
pub use receipts::encoded_receipts;
pub(crate) use rehearsal::Rehearsal;
pub use system::mining_rewards;
