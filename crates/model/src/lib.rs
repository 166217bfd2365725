//! The vocabulary of the whole product: substates, chain rules, selections and differences.
//!
//! Everything here is plain data. Nothing reads a disk, runs an EVM or starts a thread.

mod ambiguity;
mod block;
mod describe;
mod difference;
mod fork;
mod header;
mod list;
mod message;
mod overrides;
mod ranges;
mod rules;
mod schedule;
pub mod schema;
mod selection;
mod state;
mod substate;
mod tx_list;
mod waivers;

pub use block::{
    BlockEnv, BlockRecord, SystemEffect, SystemKind, SystemStep, Verification, hashes_agree,
};
pub use describe::describe;
pub use difference::{Difference, differences};
pub use fork::{Fork, UnknownFork};
pub use header::HeaderRecord;
pub use list::list;
pub use message::{Authorization, CHEAT_CODES, Message, STIPEND};
pub use overrides::{AccountOverride, Overrides};
pub use ranges::{BlockRange, BlockRanges, RangeError, abridge, parse_number};
pub use rules::{
    Activation, BlobLimits, BombDelay, Chain, ChainRules, ForeignRule, MAINNET_MERGE_BLOCK,
};
pub use schedule::{Limit, Precompile, PrecompilePrice, Price, Schedule};
pub use selection::{Selection, TxKind, TxPosition, TxRef, TxRefError};
pub use state::{Account, AccountRead, AccountWrite, AncestorHash, Input, Slot, StateKey};
pub use substate::{Output, Status, Substate, is_ether_transfer};
pub use tx_list::{
    TxListEntry, TxListError, TxTable, deserialize as deserialize_tx_list, parse_tx_list,
};
pub use waivers::Waivers;
