//! Analyses of recorded transactions, one module each.
//!
//! Each is an [`Analysis`](substate_replayer::Analysis), so the replayer's driver gives it its
//! threads and checkpoints. Its summary holds bounded tables, and its report shows their top rows.

pub mod call;
pub mod conflicts;
pub mod deadcode;
pub mod fork;
pub mod inspection;
mod ledger;
mod opcode_set;
pub mod profile;
pub mod trace;
pub mod what_if;

pub use ledger::OtherGas;
pub use opcode_set::OpcodeSet;

/// The name of an opcode, or its number if it has none.
pub fn opcode_name(opcode: u8) -> String {
    let known = substate_evm::revm::bytecode::OpCode::new(opcode);
    known.map_or_else(|| format!("{opcode:#04x}"), |known| known.as_str().to_owned())
}
