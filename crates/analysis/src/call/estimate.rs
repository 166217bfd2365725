//! The gas limit that a call needs, found by the same steps as in geth, so that the figures agree.

use super::{CallError, GAS_CAP, Simulation};
use crate::{trace::OUT_OF_GAS, what_if::Imagined};
use alloy_eips::eip7825::MAX_TX_GAS_LIMIT_OSAKA;
use alloy_primitives::U256;
use substate_evm::{Executor, State};
use substate_model::{Fork, STIPEND, Status};

const TRANSFER_GAS: u64 = 21_000;
/// The search ends once its bounds are within this share of each other.
const TOLERANCE: f64 = 0.015;

impl Simulation {
    /// A gas limit with which the call succeeds, at most 1.5% above the least.
    pub fn estimate(
        self,
        state: &mut dyn State,
        executor: &mut Executor,
    ) -> Result<u64, CallError> {
        let mut enough = self.highest_limit(state)?;
        if self.is_plain_transfer(state)?
            && let Ok(run) = self.run(TRANSFER_GAS, state, executor)
            && succeeds(&run)
        {
            return Ok(run.substate.output.gas_used);
        }
        let exceeded = || CallError::Halted(format!("gas required exceeds allowance ({enough})"));
        let run = self.attempt(enough, state, executor)?.ok_or_else(exceeded)?;
        match self.failure(&run, executor)? {
            Some(CallError::Halted(reason)) if reason.starts_with(OUT_OF_GAS) => {
                return Err(exceeded());
            }
            Some(failure) => return Err(failure),
            None => {}
        }

        let mut too_little = run.substate.output.gas_used - 1;
        // Most calls need only what they use before the refund, and what a caller has to hold back.
        let mut guess = Some((run.peak_gas + STIPEND) * 64 / 63).filter(|guess| *guess < enough);
        loop {
            let gap = enough - too_little;
            let limit = match guess.take() {
                Some(guess) => guess,
                None if gap <= 1 || (gap as f64) / (enough as f64) < TOLERANCE => {
                    return Ok(enough);
                }
                None => (too_little + gap / 2).min(too_little * 2),
            };
            if self.attempt(limit, state, executor)?.is_some_and(|run| succeeds(&run)) {
                enough = limit;
            } else {
                too_little = limit;
            }
        }
    }

    /// The least of what is asked for, what the rules allow and what the sender can pay.
    fn highest_limit(&self, state: &mut dyn State) -> Result<u64, CallError> {
        let message = &self.message;
        let asked = self.own_gas.filter(|gas| *gas >= TRANSFER_GAS).unwrap_or(self.env.gas_limit);
        let cap = if self.env.fork == Fork::Osaka { MAX_TX_GAS_LIMIT_OSAKA } else { GAS_CAP };
        if message.max_fee_per_gas.is_zero() {
            return Ok(asked.min(cap));
        }
        let balance = self.overrides.over(state).account(message.from)?.unwrap_or_default().balance;
        if message.value >= balance {
            return Err(CallError::Invalid("insufficient funds for transfer".into()));
        }
        let blob_fee = U256::from(message.blob_gas()) * U256::from(message.max_fee_per_blob_gas);
        if blob_fee >= balance - message.value {
            return Err(CallError::Invalid("insufficient funds for gas * price + value".into()));
        }
        let affordable = (balance - message.value - blob_fee) / U256::from(message.max_fee_per_gas);
        Ok(asked.min(cap).min(affordable.saturating_to()))
    }

    fn is_plain_transfer(&self, state: &mut dyn State) -> Result<bool, CallError> {
        let (Some(to), true) = (self.message.to, self.message.data.is_empty()) else {
            return Ok(false);
        };
        Ok(self.overrides.over(state).account(to)?.is_none_or(|account| account.code().is_none()))
    }

    /// `None` if the gas does not cover the transaction itself.
    fn attempt(
        &self,
        gas_limit: u64,
        state: &mut dyn State,
        executor: &mut Executor,
    ) -> Result<Option<Imagined>, CallError> {
        match self.run(gas_limit, state, executor) {
            Err(CallError::IntrinsicGas { .. }) => Ok(None),
            Err(CallError::Invalid(reason)) => {
                Err(CallError::Invalid(format!("failed with {gas_limit} gas: {reason}")))
            }
            run => run.map(Some),
        }
    }
}

fn succeeds(run: &Imagined) -> bool {
    run.substate.output.status == Status::Success
}
