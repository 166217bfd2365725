//! revm's steps for a transaction, with a schedule's prices for its calldata.

use crate::{
    StateError,
    machine::{EvmContext, Machine},
};
use revm::{
    Inspector,
    context::{
        TxEnv,
        result::{EVMError, HaltReason, InvalidTransaction},
    },
    context_interface::cfg::{GasParams, gas_params::Eip2780TxInfo},
    handler::{Handler, MainnetHandler},
    inspector::InspectorHandler,
    interpreter::{InitialAndFloorGas, interpreter::EthInterpreter},
};
use std::marker::PhantomData;
use substate_model::{Price, Schedule};

/// What a schedule adds to the price of a transaction, of a zero byte and of any other byte.
///
/// revm's table cannot hold these: it prices every byte as a multiple of a zero byte.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CalldataPrices {
    intrinsic: [i64; 3],
    floor: [i64; 3],
}

impl CalldataPrices {
    /// `None` if the schedule has none of these prices.
    pub(crate) fn new(fork: &GasParams, schedule: &Schedule) -> Option<Self> {
        let change = |price, old: u64| {
            schedule.prices.get(&price).map_or(0, |new| i64::from(*new) - old as i64)
        };
        let nonzero = fork.tx_token_non_zero_byte_multiplier();
        let (token, floor_token) = (fork.tx_token_cost(), fork.tx_floor_cost_per_token());
        let old_base = Some(fork.tx_floor_cost_base_gas()).filter(|base| *base > 0);
        let base = change(Price::Transaction, old_base.unwrap_or(fork.tx_base_stipend()));
        let mut prices = Self {
            intrinsic: [
                base,
                change(Price::ZeroByte, token),
                change(Price::NonzeroByte, token * nonzero),
            ],
            floor: [
                0,
                change(
                    Price::FloorZeroByte,
                    floor_token * fork.tx_floor_token_zero_byte_multiplier(),
                ),
                change(Price::FloorNonzeroByte, floor_token * nonzero),
            ],
        };
        // A floor that the fork lacks starts from the price of a transaction too.
        if old_base.is_some() || prices.floor != [0; 3] {
            prices.floor[0] = base + old_base.map_or(fork.tx_base_stipend() as i64, |_| 0);
        }
        Some(prices).filter(|prices| [prices.intrinsic, prices.floor] != [[0; 3]; 2])
    }

    fn apply(
        &self,
        gas: InitialAndFloorGas,
        tx: &TxEnv,
    ) -> Result<InitialAndFloorGas, InvalidTransaction> {
        let zeros = tx.data.iter().filter(|byte| **byte == 0).count() as i64;
        let add = |gas: u64, [base, zero, other]: [i64; 3]| {
            gas.saturating_add_signed(base + zeros * zero + (tx.data.len() as i64 - zeros) * other)
        };
        let gas = gas
            .with_initial_regular_gas(add(gas.initial_regular_gas(), self.intrinsic))
            .with_floor_gas(add(gas.floor_gas(), self.floor));
        let (gas_limit, initial_gas, gas_floor) =
            (tx.gas_limit, gas.initial_total_gas(), gas.floor_gas());
        if initial_gas > gas_limit {
            return Err(InvalidTransaction::CallGasCostMoreThanGasLimit { initial_gas, gas_limit });
        }
        if gas_floor > gas_limit {
            return Err(InvalidTransaction::GasFloorMoreThanGasLimit { gas_floor, gas_limit });
        }
        Ok(gas)
    }
}

pub(crate) struct Steps<'a, I>(Option<CalldataPrices>, PhantomData<Machine<'a, I>>);

impl<I> Steps<'_, I> {
    pub(crate) const fn new(calldata: Option<CalldataPrices>) -> Self {
        Self(calldata, PhantomData)
    }
}

impl<'a, I> Handler for Steps<'a, I> {
    type Evm = Machine<'a, I>;
    type Error = EVMError<StateError>;
    type HaltReason = HaltReason;

    #[inline]
    fn validate_initial_tx_gas(
        &self,
        machine: &mut Self::Evm,
    ) -> Result<InitialAndFloorGas, Self::Error> {
        let Some(prices) = &self.0 else {
            return MainnetHandler::default().validate_initial_tx_gas(machine);
        };
        let (tx, cfg) = (&machine.evm.ctx.tx, machine.evm.ctx.cfg);
        let is_self_transfer = tx.kind.to() == Some(&tx.caller);
        let transfer = cfg
            .enable_amsterdam_eip2780
            .then_some(Eip2780TxInfo { value: tx.value, is_self_transfer });
        Ok(prices.apply(cfg.gas_params.initial_tx_gas_for_tx(tx, transfer), tx)?)
    }
}

impl<'a, I: Inspector<EvmContext<'a>>> InspectorHandler for Steps<'a, I> {
    type IT = EthInterpreter;
}
