//! revm's steps for a transaction, with a schedule's prices for its calldata, and the parts of
//! EIP-8037 that revm leaves to its caller.

use crate::{
    Start, StateError,
    machine::{EvmContext, Machine},
    rules::MAX_TOTAL_GAS,
};
use revm::{
    Inspector,
    context::{
        TxEnv,
        result::{EVMError, HaltReason, InvalidTransaction},
    },
    context_interface::cfg::{GasParams, gas::GasTracker, gas_params::Eip2780TxInfo},
    handler::{EthFrame, FrameResult, Handler, MainnetHandler, pre_execution::PreExecutionOutput},
    inspector::InspectorHandler,
    interpreter::{InitialAndFloorGas, interpreter::EthInterpreter, interpreter_action::FrameInit},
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
        let token = fork.tx_token_cost();
        let floor_token = fork.tx_floor_cost_per_token();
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
        let gas_limit = tx.gas_limit;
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

pub(crate) struct PricedHandler<'a, I> {
    calldata: Option<CalldataPrices>,
    /// The part of a system call's gas that only the growth of state may use.
    pub(crate) system_reservoir: u64,
    machine: PhantomData<Machine<'a, I>>,
}

impl<'a, I> PricedHandler<'a, I> {
    pub(crate) const fn new(calldata: Option<CalldataPrices>) -> Self {
        Self { calldata, system_reservoir: 0, machine: PhantomData }
    }

    /// revm's own steps.
    fn stock() -> MainnetHandler<Machine<'a, I>, EVMError<StateError>, EthFrame> {
        MainnetHandler::default()
    }
}

impl<'a, I> Handler for PricedHandler<'a, I> {
    type Evm = Machine<'a, I>;
    type Error = EVMError<StateError>;
    type HaltReason = HaltReason;

    #[inline]
    fn validate_env(&self, machine: &mut Self::Evm) -> Result<(), Self::Error> {
        let gas_limit = machine.evm.ctx.tx.gas_limit;
        if gas_limit > MAX_TOTAL_GAS && machine.evm.ctx.cfg.enable_amsterdam_eip8037 {
            let cap = MAX_TOTAL_GAS;
            return Err(InvalidTransaction::TxGasLimitGreaterThanCap { gas_limit, cap }.into());
        }
        Self::stock().validate_env(machine)
    }

    #[inline]
    fn validate_initial_tx_gas(
        &self,
        machine: &mut Self::Evm,
    ) -> Result<InitialAndFloorGas, Self::Error> {
        let Some(prices) = &self.calldata else {
            return Self::stock().validate_initial_tx_gas(machine);
        };
        let tx = &machine.evm.ctx.tx;
        let cfg = machine.evm.ctx.cfg;
        let is_self_transfer = tx.kind.to() == Some(&tx.caller);
        let transfer = cfg
            .enable_amsterdam_eip2780
            .then_some(Eip2780TxInfo { value: tx.value, is_self_transfer });
        Ok(prices.apply(cfg.gas_params.initial_tx_gas_for_tx(tx, transfer), tx)?)
    }

    #[inline]
    fn tx_gas(&self, machine: &mut Self::Evm, intrinsic: &InitialAndFloorGas) -> GasTracker {
        let gas = Self::stock().tx_gas(machine, intrinsic);
        let reservoir = self.system_reservoir;
        GasTracker::new(gas.limit(), gas.remaining() - reservoir, gas.reservoir() + reservoir)
    }

    #[inline]
    fn pre_execution(
        &self,
        machine: &mut Self::Evm,
        gas: &mut GasTracker,
    ) -> Result<Option<PreExecutionOutput>, Self::Error> {
        let output = Self::stock().pre_execution(machine, gas)?;
        machine.authorization_refund = output.map_or(0, |output| output.eip7702_refund);
        Ok(output)
    }

    #[inline]
    fn first_frame_input(
        &mut self,
        machine: &mut Self::Evm,
        gas: &mut GasTracker,
    ) -> Result<Option<FrameInit>, Self::Error> {
        let first_frame = Self::stock().first_frame_input(machine, gas)?;
        if first_frame.is_some() {
            report_start(machine, gas);
        }
        Ok(first_frame)
    }

    fn runtime_oog_result(
        &mut self,
        machine: &mut Self::Evm,
        intrinsic: &InitialAndFloorGas,
        gas: &mut GasTracker,
    ) -> Result<FrameResult, Self::Error> {
        report_start(machine, gas);
        Self::stock().runtime_oog_result(machine, intrinsic, gas)
    }
}

#[inline]
fn report_start<I>(machine: &mut Machine<'_, I>, gas: &GasTracker) {
    if let Some(observer) = &mut machine.observer {
        let spent = gas.limit() - gas.remaining() - gas.reservoir();
        observer.start(&Start {
            intrinsic_gas: spent.saturating_sub_signed(gas.state_gas_spent()),
            reservoir: gas.reservoir(),
            refund: machine.authorization_refund,
        });
    }
}

impl<'a, I: Inspector<EvmContext<'a>>> InspectorHandler for PricedHandler<'a, I> {
    type IT = EthInterpreter;
}
