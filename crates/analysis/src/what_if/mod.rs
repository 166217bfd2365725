//! Running a recorded transaction under other rules, on other state, or as another message.

mod gas_limit;
mod target;

pub use gas_limit::GasLimit;
pub(crate) use gas_limit::with_gas_limit;
pub use target::Target;

use alloy_primitives::{Address, B256, Bytes, U256, map::B256Map};
use std::sync::Arc;
use substate_evm::{
    Capture, Code, Effects, Execution, ExecutionError, Executor, Overlay, State, StateError,
};
use substate_model::{BlockEnv, BlockRecord, Message, Schedule, StateKey, Substate};
use substate_replayer::{History, StateAt, Subject};

/// What is different from history.
#[derive(Clone, Debug)]
pub struct Change {
    /// The fork to run under.
    pub target: Target,
    /// What is laid over it.
    pub schedule: Option<Arc<Schedule>>,
    /// Replaced code, balances and slots.
    pub overrides: Overlay<()>,
}

impl Change {
    /// Only another fork.
    pub fn to(target: Target) -> Self {
        Self { target, schedule: None, overrides: Overlay::default() }
    }

    /// The transaction that deploys a contract would only collide with its replacement.
    pub(crate) fn overrides_for<'a>(
        &self,
        substates: impl IntoIterator<Item = &'a Substate>,
    ) -> Overlay<()> {
        let mut overrides = self.overrides.clone();
        for substate in substates {
            let writes = substate.output.writes.iter();
            for write in writes.filter(|write| self.overrides.has_changed(write.address)) {
                let before = substate.input.get(write.address).and_then(|read| read.account);
                let was_vacant = before.is_none_or(|account| account.is_vacant());
                let has_code = write.account.is_some_and(|account| account.code().is_some());
                if was_vacant && has_code && write.address != substate.message.from {
                    overrides.forget(write.address);
                }
            }
        }
        overrides
    }
}

/// A run with a result, or why there is none.
#[derive(Debug)]
pub(crate) enum Attempt {
    Ran(Box<Effects>),
    Invalid(String),
    Unknown(String),
}

impl Attempt {
    pub(crate) fn of(result: Result<Effects, ExecutionError>) -> Result<Self, StateError> {
        match result {
            Ok(effects) => Ok(Self::Ran(effects.into())),
            Err(ExecutionError::Invalid(invalid)) => Ok(Self::Invalid(invalid.to_string())),
            Err(ExecutionError::State(unknown @ StateError::Unknown(_))) => {
                Ok(Self::Unknown(unknown.to_string()))
            }
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn effects(&self) -> Option<&Effects> {
        match self {
            Self::Ran(effects) => Some(effects),
            Self::Invalid(_) | Self::Unknown(_) => None,
        }
    }
}

/// What is different in the transaction itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MessageChange {
    /// Another sender, who is given the fee.
    pub sender: Option<Address>,
    /// Other call data.
    pub data: Option<Bytes>,
    /// Other ether.
    pub value: Option<U256>,
    /// Another gas limit.
    pub gas_limit: Option<GasLimit>,
}

/// Makes the record that a transaction would have had. Any analysis can then take that for history's.
#[expect(missing_debug_implementations, reason = "it may hold a node")]
pub struct WhatIf {
    /// The rules and the state.
    pub change: Change,
    /// The transaction.
    pub message: MessageChange,
    /// Where the state comes from that a transaction's own record lacks.
    pub history: History,
}

/// A record that is not history's.
#[derive(Debug)]
pub struct Imagined {
    env: BlockEnv,
    pub(crate) substate: Substate,
    /// The most gas that it had spent at any time.
    pub(crate) peak_gas: u64,
    code: B256Map<Code>,
    schedule: Option<Arc<Schedule>>,
    /// The values in it that are guesses.
    pub assumed: Vec<String>,
}

impl Imagined {
    /// The record of a run. Its hash is zero.
    pub(crate) fn by_running(
        execution: Execution<'_>,
        state: &mut dyn State,
        executor: &mut Executor,
    ) -> Result<Self, ExecutionError> {
        let mut state = Capture::new(state);
        let effects = executor.transact(execution, &mut state)?;
        let input = state.take_input();
        let mut code = B256Map::from_iter(effects.new_code);
        for hash in input.accounts.iter().filter_map(|read| read.account?.code()) {
            match state.code(hash) {
                Err(StateError::Unknown(_)) => {}
                found => drop(code.insert(hash, found?)),
            }
        }
        let message = execution.message.clone();
        Ok(Self {
            env: execution.env.clone(),
            substate: Substate { hash: B256::ZERO, message, input, output: effects.output },
            peak_gas: effects.gas.total_gas_spent().max(effects.gas.floor_gas()),
            code,
            schedule: execution.schedule.cloned(),
            assumed: Vec::new(),
        })
    }

    /// This run as the first transaction of `block`. Only the hash of that block is used.
    pub(crate) fn subject_in<'a>(&'a self, block: &'a BlockRecord) -> Subject<'a> {
        self.subject(Subject::alone(block, 0, &self.substate, &self.code))
    }

    /// It, in the place of the transaction that it was made from.
    pub fn subject<'a>(&'a self, recorded: Subject<'a>) -> Subject<'a> {
        let Self { env, substate, code, schedule, .. } = self;
        Subject { env, substate, code, schedule: schedule.as_ref(), ..recorded }
    }
}

impl WhatIf {
    /// The inner error says why the transaction would not be valid, or what is not known.
    pub fn imagine(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
    ) -> Result<Result<Imagined, String>, StateError> {
        self.imagine_under(&self.change, &self.message, subject, executor)
    }

    pub(crate) fn imagine_under(
        &self,
        change: &Change,
        edits: &MessageChange,
        subject: Subject<'_>,
        executor: &mut Executor,
    ) -> Result<Result<Imagined, String>, StateError> {
        let mut env = subject.env.under(change.target.of(subject.env.fork));
        let overrides = change.overrides_for([subject.substate]);
        let mut state = overrides.over(StateAt::before(subject, &self.history));
        let mut assumed = Vec::new();
        let mut message = edits.apply(&subject.substate.message, &mut state, &mut assumed)?;
        if let Some(limit) = edits.gas_limit {
            let own =
                Execution { schedule: change.schedule.as_ref(), ..Execution::new(&env, &message) };
            let gas_limit = match limit {
                GasLimit::Gas(gas) => gas,
                GasLimit::Times(_) => limit
                    .of(message.gas_limit)
                    .min(env.gas_limit)
                    .min(executor.gas_caps(own)?.total),
            };
            message = with_gas_limit(own, gas_limit, &mut state)?;
            env.gas_limit = env.gas_limit.max(gas_limit.min(MOST_GAS));
        }

        let execution =
            Execution { env: &env, message: &message, schedule: change.schedule.as_ref() };
        match Imagined::by_running(execution, &mut state, executor) {
            Ok(mut imagined) => {
                imagined.substate.hash = subject.substate.hash;
                Ok(Ok(Imagined { assumed, ..imagined }))
            }
            Err(ExecutionError::Invalid(reason)) => {
                Ok(Err(format!("it would not be valid: {reason}")))
            }
            Err(ExecutionError::State(reason @ StateError::Unknown(_))) => {
                Ok(Err(format!("{reason}; a node can give that, with --rpc URL")))
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// A limit that is asked for may be above its block's, up to this. A loop could take any amount.
const MOST_GAS: u64 = 1_000_000_000;

impl MessageChange {
    fn apply(
        &self,
        recorded: &Message,
        state: &mut Overlay<impl State>,
        assumed: &mut Vec<String>,
    ) -> Result<Message, StateError> {
        let mut message = recorded.clone();
        message.data = self.data.clone().unwrap_or(message.data);
        message.value = self.value.unwrap_or(message.value);
        let Some(sender) = self.sender.filter(|sender| *sender != recorded.from) else {
            return Ok(message);
        };
        let mut account = match state.account(sender) {
            Err(StateError::Unknown(_)) => {
                assumed.push(StateKey::Account(sender).to_string());
                state.clear_storage(sender);
                let balance = state.own_balance(sender).unwrap_or(message.value);
                substate_model::Account { balance, ..Default::default() }
            }
            account => account?.unwrap_or_default(),
        };
        let fee = U256::from(message.gas_limit) * U256::from(message.max_fee_per_gas)
            + U256::from(message.blob_gas()) * U256::from(message.max_fee_per_blob_gas);
        account.balance = account.balance.saturating_add(fee);
        state.set_account(sender, Some(account));
        Ok(Message { from: sender, nonce: account.nonce, ..message })
    }
}
