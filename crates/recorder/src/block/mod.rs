//! One block: its rules, its execution, and the checks of the result.

mod execute;
mod header_rules;
mod lineage;
mod prepare;
mod receipts;
mod system;

pub(crate) use execute::{Executed, execute};
pub(crate) use header_rules::dao_mark;
pub(crate) use lineage::{Ancestor, Lineage};
pub(crate) use prepare::{Prepared, block_env, message};
