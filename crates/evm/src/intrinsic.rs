//! A schedule's prices for a transaction itself and for its call data.
//!
//! revm's table cannot hold these: it prices every byte as a multiple of a zero byte, and has the
//! parts of EIP-2780 as constants.

use revm::{
    context::{Cfg, CfgEnv, TxEnv, result::InvalidTransaction},
    context_interface::cfg::gas_params::Eip2780TxInfo,
    interpreter::InitialAndFloorGas,
    primitives::{eip2780, eip8038},
};
use substate_model::{Price, Schedule};

/// What a schedule adds to the intrinsic gas, and to the floor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct IntrinsicPrices {
    intrinsic: Surcharge,
    floor: Surcharge,
    /// For a recipient other than the sender, under EIP-2780. Both sums have it.
    recipient: i64,
    /// For ether that goes to such a recipient.
    value: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Surcharge {
    base: i64,
    zero_byte: i64,
    nonzero_byte: i64,
}

impl IntrinsicPrices {
    /// `None` if revm's own are right.
    pub(crate) fn new(cfg: &CfgEnv, schedule: &Schedule) -> Option<Self> {
        let fork = &cfg.gas_params;
        let given = |price| schedule.prices.get(&price).copied().map(i64::from);
        let change = |price, old: u64| given(price).map_or(0, |new| new - old as i64);
        let nonzero_tokens = fork.tx_token_non_zero_byte_multiplier();
        let token = fork.tx_token_cost();
        let floor_token = fork.tx_floor_cost_per_token();
        let has_floor = fork.tx_floor_cost_base_gas() > 0;
        let old_base =
            if has_floor { fork.tx_floor_cost_base_gas() } else { fork.tx_base_stipend() };
        let base = change(Price::Transaction, old_base);
        let intrinsic = Surcharge {
            base,
            zero_byte: change(Price::ZeroByte, token),
            nonzero_byte: change(Price::NonzeroByte, token * nonzero_tokens),
        };

        let floor_zero_byte = floor_token * fork.tx_floor_token_zero_byte_multiplier();
        let mut floor = Surcharge {
            base: 0,
            zero_byte: change(Price::FloorZeroByte, floor_zero_byte),
            nonzero_byte: change(Price::FloorNonzeroByte, floor_token * nonzero_tokens),
        };
        if has_floor {
            floor.base = base;
        } else if floor != Surcharge::default() {
            // A floor that the fork lacks starts from the price of a transaction too.
            floor.base = old_base as i64 + base;
        }

        let mut prices = Self { intrinsic, floor, recipient: 0, value: 0 };
        if cfg.enable_amsterdam_eip2780 {
            let cold_access = fork.warm_storage_read_cost() + fork.cold_account_additional_cost();
            let recipient = given(Price::TransactionRecipient).unwrap_or(cold_access as i64);
            prices.recipient = recipient - eip8038::COLD_ACCOUNT_ACCESS as i64;
            prices.value = change(Price::TransactionValue, eip2780::TX_VALUE_COST);
        }
        (prices != Self::default()).then_some(prices)
    }

    /// What a transaction costs before it runs, unless its limit is too low for that.
    pub(crate) fn of(
        &self,
        tx: &TxEnv,
        cfg: &CfgEnv,
    ) -> Result<InitialAndFloorGas, InvalidTransaction> {
        let is_self_transfer = tx.kind.to() == Some(&tx.caller);
        let transfer = cfg
            .enable_amsterdam_eip2780
            .then_some(Eip2780TxInfo { value: tx.value, is_self_transfer });
        let stock = cfg.gas_params.initial_tx_gas_for_tx(tx, transfer);

        let mut for_recipient = 0;
        if tx.kind.is_call() && !is_self_transfer {
            for_recipient = self.recipient + if tx.value.is_zero() { 0 } else { self.value };
        }
        let zeros = tx.data.iter().filter(|byte| **byte == 0).count() as i64;
        let others = tx.data.len() as i64 - zeros;
        let add = |gas: u64, Surcharge { base, zero_byte, nonzero_byte }| {
            gas.saturating_add_signed(
                base + for_recipient + zeros * zero_byte + others * nonzero_byte,
            )
        };
        let gas = stock
            .with_initial_regular_gas(add(stock.initial_regular_gas(), self.intrinsic))
            .with_floor_gas(add(stock.floor_gas(), self.floor));

        // The reservoir pays for neither.
        let gas_limit = tx.gas_limit.min(cfg.tx_gas_limit_cap());
        let initial_gas = gas.initial_total_gas();
        let gas_floor = gas.floor_gas();
        if initial_gas > gas_limit {
            return Err(InvalidTransaction::CallGasCostMoreThanGasLimit { initial_gas, gas_limit });
        }
        if gas_floor > gas_limit {
            return Err(InvalidTransaction::GasFloorMoreThanGasLimit { gas_floor, gas_limit });
        }
        Ok(gas)
    }
}
