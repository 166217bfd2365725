//! Messages that were never sent, run as geth's `eth_call`, `eth_estimateGas` and `debug_traceCall` do.

mod bystanders;
mod estimate;
mod overrides;
mod request;

pub use overrides::{BlockOverrides, CallOverrides, StateOverrides};
pub use request::CallRequest;

use crate::{
    trace::{HeldTrace, Trace, TraceError, TraceOptions, Tracer, trace},
    what_if::Imagined,
};
use alloy_primitives::{Bytes, U128};
use bystanders::Bystanders;
use serde_json::Map;
use std::sync::Arc;
use substate_evm::{
    Execution, ExecutionError, Executor, Overlay, State, StateError,
    revm::context::result::InvalidTransaction,
};
use substate_model::{BlockEnv, BlockRecord, ChainRules, Fork, Limit, Message, Schedule, Status};

/// The most gas that a call gets, as in geth.
const GAS_CAP: u64 = 200_000_000;

/// A call with its block and its overrides.
#[derive(Clone, Debug)]
pub struct Simulation {
    env: BlockEnv,
    message: Message,
    /// The gas limit that was asked for.
    own_gas: Option<u64>,
    schedule: Option<Arc<Schedule>>,
    overrides: Overlay<()>,
}

/// A call that has no result. The words are geth's.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The overrides contradict themselves.
    #[error("{0}")]
    Overrides(String),
    /// The message cannot be run.
    #[error("{0}")]
    Invalid(String),
    /// The gas limit does not cover the transaction itself.
    #[error("intrinsic gas too low: have {limit}, want {needed}")]
    IntrinsicGas {
        /// The gas limit.
        limit: u64,
        /// What the transaction costs before it runs.
        needed: u64,
    },
    /// The call ran, and failed without data.
    #[error("{0}")]
    Halted(String),
    /// The call ran, and reverted.
    #[error("execution reverted{}", reason.as_ref().map_or_default(|text| format!(": {text}")))]
    Reverted {
        /// What the data says, if it is one of Solidity's own errors.
        reason: Option<String>,
        /// The revert data.
        data: Bytes,
    },
    /// The call could not be traced.
    #[error(transparent)]
    Trace(#[from] TraceError),
    /// A value is not known.
    #[error(transparent)]
    State(#[from] StateError),
}

impl Simulation {
    /// A call in the block `env` of a chain with these `rules`.
    pub fn new(
        request: CallRequest,
        mut env: BlockEnv,
        rules: &ChainRules,
        CallOverrides { state, block }: CallOverrides,
    ) -> Result<Self, CallError> {
        block.unwrap_or_default().apply(&mut env, rules)?;
        let mut schedule = Schedule::default();
        let overrides = state.unwrap_or_default().apply(env.fork, &mut schedule)?;
        let own_gas = request.gas();
        let message = request.into_message(&env, own_gas.unwrap_or(GAS_CAP).min(GAS_CAP))?;

        // A call that offers no fee is asked for none.
        if message.gas_price(env.base_fee.unwrap_or(0)).is_zero() {
            env.base_fee = env.base_fee.map(|_| 0);
        }
        if !message.blob_hashes.is_empty() && message.max_fee_per_blob_gas.is_zero() {
            env.blob_base_fee = env.blob_base_fee.map(|_| U128::ZERO);
        }
        env.waivers.gas_limits = true;
        env.waivers.contract_senders = true;
        let schedule = (schedule != Schedule::default()).then(|| Arc::new(schedule));
        Ok(Self { env, message, own_gas, schedule, overrides })
    }

    /// What the call returns.
    pub fn output(
        self,
        state: &mut dyn State,
        executor: &mut Executor,
    ) -> Result<Bytes, CallError> {
        let call = self.without_reservoir();
        let gas = call.message.gas_limit;
        let run = call.run(gas, state, executor).map_err(|error| match error {
            CallError::Invalid(_) | CallError::IntrinsicGas { .. } => {
                CallError::Invalid(format!("err: {error} (supplied gas {gas})"))
            }
            other => other,
        })?;
        match call.failure(&run, executor)? {
            Some(failure) => Err(failure),
            None if call.message.to.is_some() => Ok(run.substate.output.return_data),
            None => Ok(top_call(&run, executor)?.output.unwrap_or_default()),
        }
    }

    /// The call's trace.
    pub fn trace(
        self,
        state: &mut dyn State,
        executor: &mut Executor,
        options: &TraceOptions,
    ) -> Result<HeldTrace, CallError> {
        let call = self.without_reservoir();
        let mut before = call.overrides.over(state);
        let gas = call.message.gas_limit;
        let run = match options.looks_beyond_the_record() {
            true => call.run_on(gas, &mut before, executor),
            false => call.run(gas, before.base, executor),
        };
        let run = run.map_err(|error| match error {
            CallError::Invalid(_) | CallError::IntrinsicGas { .. } => {
                CallError::Invalid(format!("tracing failed: {error}"))
            }
            other => other,
        })?;
        Ok(trace(run.subject_in(&BlockRecord::default()), &mut before, executor, options)?)
    }

    /// Under EIP-8037, geth lets a call use all its gas for execution.
    fn without_reservoir(mut self) -> Self {
        if self.env.fork >= Fork::Amsterdam {
            let schedule = Arc::make_mut(self.schedule.get_or_insert_default());
            schedule.limits.insert(Limit::TransactionGas, u32::MAX);
        }
        self
    }

    /// Runs it with this much gas. An account that is unknown may stay so if it makes no difference.
    fn run(
        &self,
        gas_limit: u64,
        state: &mut dyn State,
        executor: &mut Executor,
    ) -> Result<Imagined, CallError> {
        let mut state = Bystanders::new(self.overrides.over(state), &self.env, &self.message);
        let run = self.run_on(gas_limit, &mut state, executor)?;
        state.require_unnoticed(&run, executor)?;
        Ok(run)
    }

    fn run_on(
        &self,
        gas_limit: u64,
        state: &mut dyn State,
        executor: &mut Executor,
    ) -> Result<Imagined, CallError> {
        let nonce = state.account(self.message.from)?.unwrap_or_default().nonce;
        let message = Message { nonce, gas_limit, ..self.message.clone() };
        let execution =
            Execution { env: &self.env, message: &message, schedule: self.schedule.as_ref() };
        Imagined::by_running(execution, state, executor).map_err(|error| match error {
            ExecutionError::State(error) => error.into(),
            ExecutionError::Invalid(InvalidTransaction::CallGasCostMoreThanGasLimit {
                initial_gas,
                gas_limit,
            }) => CallError::IntrinsicGas { limit: gas_limit, needed: initial_gas },
            ExecutionError::Invalid(invalid) => CallError::Invalid(self.wording(&invalid)),
            other => CallError::Invalid(other.to_string()),
        })
    }

    /// Why a run has failed, if it has.
    fn failure(
        &self,
        run: &Imagined,
        executor: &mut Executor,
    ) -> Result<Option<CallError>, CallError> {
        let output = &run.substate.output;
        if output.status == Status::Success {
            return Ok(None);
        }
        let call = top_call(run, executor)?;
        Ok(Some(match output.status {
            Status::Revert => {
                CallError::Reverted { reason: call.revert_reason, data: output.return_data.clone() }
            }
            _ => CallError::Halted(call.error.unwrap_or_default()),
        }))
    }

    fn wording(&self, invalid: &InvalidTransaction) -> String {
        use InvalidTransaction::*;
        let Message { from, max_fee_per_gas, max_priority_fee_per_gas, .. } = self.message;
        match invalid {
            LackOfFundForMaxFee { fee, balance } => format!(
                "insufficient funds for gas * price + value: address {from} have {balance} want {fee}"
            ),
            GasFloorMoreThanGasLimit { gas_floor, gas_limit } => {
                format!(
                    "insufficient gas for floor data gas cost: have {gas_limit}, want {gas_floor}"
                )
            }
            GasPriceLessThanBasefee => format!(
                "max fee per gas less than block base fee: address {from}, maxFeePerGas: {max_fee_per_gas}, baseFee: {}",
                self.env.base_fee.unwrap_or(0)
            ),
            PriorityFeeGreaterThanMaxFee => format!(
                "max priority fee per gas higher than max fee per gas: address {from}, maxPriorityFeePerGas: {}, maxFeePerGas: {max_fee_per_gas}",
                max_priority_fee_per_gas.unwrap_or_default()
            ),
            other => other.to_string(),
        }
    }
}

/// The outermost call, with its ending in geth's words.
fn top_call(run: &Imagined, executor: &mut Executor) -> Result<crate::trace::CallFrame, CallError> {
    let options = Tracer::Call.options(Map::from_iter([("onlyTopCall".into(), true.into())]))?;
    let block = BlockRecord::default();
    let subject = run.subject_in(&block);
    match trace(subject, &mut subject.state(), executor, &options)?.trace {
        Trace::Calls(call) => Ok(*call),
        _ => unreachable!("the call tracer gives calls"),
    }
}
