//! Where a chain's rules come from: built in, or from a geth genesis file.

mod genesis;
mod genesis_json;
mod networks;
mod schedule;

pub(crate) use genesis::initial_state;
pub use genesis::{GenesisFile, read_genesis};
pub(crate) use networks::is_vacant_with_storage;
pub use networks::{Network, mainnet_fork_at};
pub(crate) use schedule::{activate, bogota};
