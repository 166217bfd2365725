//! revm's steps for a transaction, with a schedule's intrinsic prices, and the parts of
//! EIP-8037 that revm leaves to its caller.

use crate::{
    Start, StateError,
    machine::Machine,
    rules::{MAX_TOTAL_GAS, Rules},
};
use revm::{
    context::result::{EVMError, HaltReason, InvalidTransaction},
    context_interface::cfg::gas::GasTracker,
    handler::{EthFrame, FrameResult, Handler, MainnetHandler, pre_execution::PreExecutionOutput},
    interpreter::{InitialAndFloorGas, interpreter_action::FrameInit},
};

pub(crate) struct PricedHandler<'a> {
    rules: &'a Rules,
    /// The part of a system call's gas that only the growth of state may use.
    pub(crate) system_reservoir: u64,
}

impl<'a> PricedHandler<'a> {
    pub(crate) const fn new(rules: &'a Rules) -> Self {
        Self { rules, system_reservoir: 0 }
    }

    /// revm's own steps.
    fn stock() -> MainnetHandler<Machine<'a>, EVMError<StateError>, EthFrame> {
        MainnetHandler::default()
    }

    /// Takes a step that may add state before the first frame.
    #[inline]
    fn adding_state<T>(
        &self,
        machine: &mut Machine<'a>,
        step: impl FnOnce(&mut Machine<'a>) -> T,
    ) -> T {
        machine.evm.ctx.cfg = self.rules.cfg_for_new_state.as_ref().unwrap_or(&self.rules.cfg);
        let result = step(machine);
        machine.evm.ctx.cfg = &self.rules.cfg;
        result
    }
}

impl<'a> Handler for PricedHandler<'a> {
    type Evm = Machine<'a>;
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
        match &self.rules.intrinsic {
            Some(prices) => Ok(prices.of(&machine.evm.ctx.tx, &self.rules.cfg)?),
            None => Self::stock().validate_initial_tx_gas(machine),
        }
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
        let output =
            self.adding_state(machine, |machine| Self::stock().pre_execution(machine, gas))?;
        machine.authorization_refund = output.map_or(0, |output| output.eip7702_refund);
        Ok(output)
    }

    #[inline]
    fn first_frame_input(
        &mut self,
        machine: &mut Self::Evm,
        gas: &mut GasTracker,
    ) -> Result<Option<FrameInit>, Self::Error> {
        let mut step = |machine: &mut Self::Evm| Self::stock().first_frame_input(machine, gas);
        let first_frame = match machine.evm.ctx.tx.kind.is_create() {
            true => self.adding_state(machine, step)?,
            false => step(machine)?,
        };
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
fn report_start(machine: &mut Machine<'_>, gas: &GasTracker) {
    if let Some(observer) = &mut machine.observer {
        let spent = gas.limit() - gas.remaining() - gas.reservoir();
        observer.start(&Start {
            intrinsic_gas: spent.saturating_sub_signed(gas.state_gas_spent()),
            reservoir: gas.reservoir(),
            refund: machine.authorization_refund,
        });
    }
}
