//! A block's gas: one budget before Amsterdam, and two from then on.

use alloy_eips::eip7825::MAX_TX_GAS_LIMIT_OSAKA;
use substate_evm::revm::context::result::ResultGas;
use substate_model::{BlockEnv, Fork};

/// What a block's transactions have taken from its gas limit.
#[derive(Debug)]
pub(super) struct BlockGas {
    limit: u64,
    /// Whether state has a budget of its own (EIP-8037), and refunds free no room (EIP-7778).
    has_two_budgets: bool,
    execution: u64,
    state: u64,
}

impl BlockGas {
    pub(super) fn new(env: &BlockEnv) -> Self {
        let has_two_budgets = env.fork >= Fork::Amsterdam;
        Self { limit: env.gas_limit, has_two_budgets, execution: 0, state: 0 }
    }

    /// The highest gas limit that the next transaction may have.
    pub(super) fn available(&self) -> u64 {
        let execution = self.limit.saturating_sub(self.execution);
        let state = self.limit.saturating_sub(self.state);
        // However high its limit, a transaction cannot spend more than the cap on execution.
        if self.has_two_budgets && execution >= MAX_TX_GAS_LIMIT_OSAKA {
            state
        } else {
            execution.min(state)
        }
    }

    pub(super) const fn add(&mut self, gas: &ResultGas) {
        if self.has_two_budgets {
            self.execution += gas.block_regular_gas_used();
            self.state += gas.block_state_gas_used();
        } else {
            self.execution += gas.tx_gas_used();
        }
    }

    /// The header's `gasUsed`.
    pub(super) fn used(&self) -> u64 {
        self.execution.max(self.state)
    }
}
