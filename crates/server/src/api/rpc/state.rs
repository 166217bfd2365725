//! The methods that read state, and those that run a call on it.

use super::{
    Answer,
    endpoint::Endpoint,
    fault::{Fault, SERVER_ERROR, fault},
    result,
};
use alloy_eips::BlockId;
use alloy_primitives::{Address, B256, Bytes, U64, U256};
use serde::Deserialize;
use serde_with::DeserializeFromStr;
use std::str::FromStr;
use substate_analysis::{
    call::{CallError, CallOverrides, CallRequest, Simulation},
    trace::TraceOptions,
};
use substate_evm::{Executor, State};
use substate_model::{Account, CHEAT_CODES};

/// A slot's key as geth takes it: up to 64 hex digits, with `0x` or without.
#[derive(DeserializeFromStr)]
pub(super) struct SlotKey(U256);

impl FromStr for SlotKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).unwrap_or(text);
        if digits.len() > 64 {
            return Err("storage key too long (want at most 32 bytes)");
        }
        let padded = B256::from_str(&format!("{digits:0>64}"));
        padded.map(|key| Self(key.into())).or(Err("invalid hex in storage key"))
    }
}

/// The options of `debug_traceCall` that are not the tracer's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct CallOptions {
    #[serde(flatten)]
    overrides: CallOverrides,
    /// Asks for the state before this transaction of the block.
    tx_index: Option<U64>,
}

impl Endpoint<'_> {
    /// An empty account where there is none.
    pub(super) fn account(&self, address: Address, block: BlockId) -> Result<Account, Fault> {
        self.after(self.require(block)?, |state| Ok(state.account(address)?.unwrap_or_default()))
    }

    pub(super) fn nonce(&self, address: Address, block: BlockId) -> Result<u64, Fault> {
        // cast calls from this address by default. No one has its key.
        if self.is_for_foundry && address.is_zero() {
            return self.require(block).map(|_| 0);
        }
        Ok(self.account(address, block)?.nonce)
    }

    pub(super) fn code(&self, address: Address, block: BlockId) -> Result<Bytes, Fault> {
        self.after(self.require(block)?, |state| {
            code_of(state.account(address)?.unwrap_or_default(), state)
        })
    }

    pub(super) fn slot(
        &self,
        address: Address,
        key: &SlotKey,
        block: BlockId,
    ) -> Result<B256, Fault> {
        let number = self.require(block)?;
        if self.is_for_foundry && address == CHEAT_CODES {
            return Ok(B256::ZERO);
        }
        self.after(number, |state| Ok(state.slot(address, key.0)?.into()))
    }

    /// Sets a call up on the state of a block, and has `run` run it.
    pub(super) fn simulate<T>(
        &self,
        request: CallRequest,
        block: BlockId,
        overrides: CallOverrides,
        run: impl FnOnce(Simulation, &mut dyn State, &mut Executor) -> Result<T, CallError>,
    ) -> Result<T, Fault> {
        let number = self.require(block)?;
        let call = Simulation::new(request, self.env_of(number)?, &self.chain()?.rules, overrides)?;
        self.after(number, |state| Ok(Executor::with_local(|executor| run(call, state, executor))?))
    }

    pub(super) fn trace_call(
        &self,
        request: CallRequest,
        block: BlockId,
        CallOptions { overrides, tx_index }: CallOptions,
        options: &TraceOptions,
    ) -> Answer {
        let run = |call: Simulation, state: &mut dyn State, executor: &mut Executor| {
            call.trace(state, executor, options)
        };
        let trace = match tx_index {
            None => self.simulate(request, block, overrides, run)?,
            Some(index) => {
                let block = self.traceable(block)?;
                if index >= block.transactions.len().max(1) {
                    let problem = format_args!(
                        "transaction index {index} out of range for block {}",
                        block.hash
                    );
                    return Err(fault(SERVER_ERROR, problem));
                }
                let call =
                    Simulation::new(request, block.env.clone(), &self.chain()?.rules, overrides)?;
                self.before(&block, index.to(), |state| {
                    Ok(Executor::with_local(|executor| run(call, state, executor))?)
                })?
            }
        };
        self.note_assumptions(&trace);
        result(&trace)
    }
}

pub(super) fn code_of(account: Account, state: &mut dyn State) -> Result<Bytes, Fault> {
    let Some(hash) = account.code() else { return Ok(Bytes::new()) };
    Ok(Bytes::copy_from_slice(state.code(hash)?.bytes()))
}
