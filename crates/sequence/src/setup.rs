//! A state that a scenario has built, for a search to start from.

use alloy_primitives::Address;
use substate_evm::Overlay;
use substate_model::{BlockEnv, Message, TxPosition};
use substate_symbols::Symbols;

/// The end of a scenario.
#[derive(Clone, Debug)]
pub struct Setup {
    /// What lies under the changes.
    pub base: Base,
    /// All that the scenario has changed.
    pub changes: Overlay<()>,
    /// The block that it ends in.
    pub env: BlockEnv,
    /// Its contracts, in the file's order.
    pub contracts: Vec<Address>,
    /// Its other accounts.
    pub accounts: Vec<Address>,
    /// The names of both, and the contracts' artifacts.
    pub symbols: Symbols,
    /// Its deployments and calls, in order.
    pub transactions: Vec<SetupTransaction>,
}

/// The state that a scenario starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// Nothing exists.
    Empty,
    /// Nothing is known.
    Unknown,
    /// History, just before this position.
    Recorded(TxPosition),
}

/// A deployment or a call, with what it takes to run it again.
#[derive(Clone, Debug)]
pub struct SetupTransaction {
    /// Its block.
    pub env: BlockEnv,
    /// What was sent.
    pub message: Message,
    /// What the scenario had changed by then.
    pub changes: Overlay<()>,
}
