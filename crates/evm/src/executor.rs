use crate::{
    Effects, Engine, GasCaps, Observer, ScheduleError, State, StateDatabase, StateError, block_env,
    effects,
    eips::{Eip, Eips},
    fast::Shortcuts,
    handler::PricedHandler,
    machine::{Instructions, Machine},
    observer::Watch,
    precompiles::{Provider, Results},
    rules::Rules,
    tx_env,
};
use alloy_eips::eip4788::SYSTEM_ADDRESS;
use alloy_primitives::{Address, Bytes};
use revm::{
    Context, Journal, JournalEntry,
    context::{
        Evm, FrameStack, JournalInner, JournalTr, LocalContext,
        result::{EVMError, ExecutionResult, InvalidTransaction},
    },
    handler::{EthFrame, Handler, system_call::SYSTEM_CALL_GAS_LIMIT},
    state::EvmState,
};
use std::{cell::Cell, sync::Arc};
use substate_model::{BlockEnv, Fork, Message, Output, Schedule};

/// The execution gas of a system call, from EIP-4788. revm's own figure includes Amsterdam's reservoir.
const SYSTEM_CALL_GAS: u64 = 30_000_000;
/// Enough for every fork, with a schedule and without.
const CACHED_RULES: usize = 64;

/// Runs messages, each alone on the state that it is given.
#[derive(Debug, Default)]
pub struct Executor {
    engine: Engine,
    /// The newest come last.
    rules: Vec<Rules>,
    /// Those that the journal is set up for.
    selected: usize,
    /// Made when the fast engine first runs.
    shortcuts: Option<Shortcuts>,
    results: Option<Results>,
    /// Absent while a run has them.
    buffers: Option<Buffers>,
}

/// A message, and the block and the prices that it runs under.
#[derive(Clone, Copy, Debug)]
pub struct Execution<'a> {
    /// The block's values and its fork.
    pub env: &'a BlockEnv,
    /// What is asked for.
    pub message: &'a Message,
    /// What is laid over the fork.
    pub schedule: Option<&'a Arc<Schedule>>,
}

impl<'a> Execution<'a> {
    /// Under the block's own rules.
    pub const fn new(env: &'a BlockEnv, message: &'a Message) -> Self {
        Self { env, message, schedule: None }
    }

    /// Whether the growth of state has a budget of its own (EIP-8037).
    pub fn has_state_gas(&self) -> bool {
        let none = Schedule::default();
        let eips = Eips::of(self.env.fork, self.schedule.map_or(&none, Arc::as_ref));
        eips.is_ok_and(|eips| eips.has(Eip::StateGas))
    }
}

/// Allocations that outlive a run. They carry no state from one run to the next.
#[derive(Debug, Default)]
struct Buffers {
    journal: JournalInner<JournalEntry>,
    memory: LocalContext,
    frames: FrameStack<EthFrame>,
}

type RevmResult = Result<ExecutionResult, EVMError<StateError>>;

impl Executor {
    /// Lends out this thread's executor. It cannot be sent, and its buffers are worth keeping.
    pub fn with_local<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        Self::with_engine(Engine::REFERENCE, work)
    }

    /// The same, with another engine than the reference.
    pub fn with_engine<T>(engine: Engine, work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static LOCAL: Cell<Option<Box<Executor>>> = const { Cell::new(None) });
        let mut executor = LOCAL.take().unwrap_or_default();
        if executor.engine.name != engine.name {
            executor.rules.clear();
        }
        executor.engine = engine;
        // Of what one piece of work has computed, only its translation of code may speed up the next.
        if let Some(shortcuts) = &mut executor.shortcuts {
            shortcuts.hashes.forget();
        }
        let result = work(&mut executor);
        LOCAL.set(Some(executor));
        result
    }

    /// Validates and executes a transaction, fees included.
    pub fn transact(
        &mut self,
        execution: Execution<'_>,
        state: &mut dyn State,
    ) -> Result<Effects, ExecutionError> {
        self.watch(execution, state, None)
    }

    /// Whether it would give exactly `expected`. This builds nothing, and so is quicker.
    pub fn matches_output(
        &mut self,
        execution: Execution<'_>,
        state: &mut dyn State,
        expected: &Output,
    ) -> Result<bool, ExecutionError> {
        let finish = |result, state: &mut EvmState| {
            effects::equal(&result, state, execution.env.fork, expected)
        };
        self.run(execution, state, None, |mut handler, machine| handler.run(machine), finish)
    }

    /// The engine that it runs.
    pub const fn engine(&self) -> Engine {
        self.engine
    }

    /// Does some work without the engine's shortcuts.
    pub fn without_shortcuts<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let is_fast = std::mem::take(&mut self.engine.is_fast);
        let result = work(self);
        self.engine.is_fast = is_fast;
        result
    }

    /// Runs a transaction under the eyes of an observer.
    pub fn observe(
        &mut self,
        execution: Execution<'_>,
        state: &mut dyn State,
        observer: &mut impl Observer,
    ) -> Result<Effects, ExecutionError> {
        self.watch(execution, state, Some(observer))
    }

    fn watch(
        &mut self,
        execution: Execution<'_>,
        state: &mut dyn State,
        observer: Option<&mut dyn Watch>,
    ) -> Result<Effects, ExecutionError> {
        let finish = |result, state: &mut EvmState| Effects::new(result, state, execution.env.fork);
        self.run(execution, state, observer, |mut handler, machine| handler.run(machine), finish)
    }

    /// Runs a message as an inner call would be run: with no validation, intrinsic gas or fees.
    pub fn call(
        &mut self,
        execution: Execution<'_>,
        state: &mut dyn State,
        observer: &mut impl Observer,
    ) -> Result<Effects, ExecutionError> {
        let finish = |result, state: &mut EvmState| Effects::new(result, state, execution.env.fork);
        let observer = Some(observer as &mut dyn Watch);
        self.run(
            execution,
            state,
            observer,
            |mut handler, machine| {
                machine.evm.ctx.journaled_state.load_account(execution.message.from)?;
                handler.run_system_call(machine)
            },
            finish,
        )
    }

    /// Calls a system contract: no sender, nonce or fees.
    pub fn system_call(
        &mut self,
        env: &BlockEnv,
        contract: Address,
        data: Bytes,
        state: &mut dyn State,
    ) -> Result<Effects, ExecutionError> {
        let reservoir =
            if env.fork >= Fork::Amsterdam { SYSTEM_CALL_GAS_LIMIT - SYSTEM_CALL_GAS } else { 0 };
        let call = Message {
            from: SYSTEM_ADDRESS,
            to: Some(contract),
            data,
            gas_limit: SYSTEM_CALL_GAS + reservoir,
            ..Message::default()
        };
        let finish = |result, state: &mut EvmState| Effects::new(result, state, env.fork);
        self.run(
            Execution::new(env, &call),
            state,
            None,
            |mut handler, machine| {
                handler.system_reservoir = reservoir;
                handler.run_system_call(machine)
            },
            finish,
        )
    }

    /// The highest gas limits that the rules allow.
    pub fn gas_caps(&mut self, execution: Execution<'_>) -> Result<GasCaps, ExecutionError> {
        Ok(self.select_rules(execution)?.gas_caps())
    }

    /// Does work that runs one transaction several times, and computes each precompile's result once.
    pub fn remembering_precompiles<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.results = Some(Results::default());
        let result = work(self);
        self.results = None;
        result
    }

    #[inline]
    fn select_rules(
        &mut self,
        Execution { env, schedule, .. }: Execution<'_>,
    ) -> Result<&Rules, ScheduleError> {
        let fits = |rules: &Rules| {
            (rules.fork, rules.cfg.chain_id, rules.waivers) == (env.fork, env.chain_id, env.waivers)
                && rules.schedule.as_ref().map(Arc::as_ptr) == schedule.map(Arc::as_ptr)
        };
        if self.buffers.is_none() || !self.rules.get(self.selected).is_some_and(fits) {
            if !self.rules.iter().any(fits) {
                self.rules.drain(..self.rules.len().saturating_sub(CACHED_RULES));
                let rules = Rules::new(env.fork, env.chain_id, self.engine, schedule)?;
                self.rules.push(rules.waiving(env.waivers));
            }
            // Other rules may price the same call otherwise.
            if let Some(results) = &mut self.results {
                results.clear();
            }
            self.selected = self.rules.iter().rposition(fits).expect("they have just been added");
            let rules = &self.rules[self.selected];
            if let Some(shortcuts) = &mut self.shortcuts {
                shortcuts.traces.select(&rules.gas, rules.cfg.spec);
            }
            let journal = &mut self.buffers.get_or_insert_default().journal;
            journal.set_spec_id(rules.cfg.spec);
            journal.set_eip7708_config(rules.cfg.amsterdam_eip7708_disabled, false);
            journal.warm_addresses.set_precompile_addresses(&rules.precompiles.addresses);
        }
        Ok(&self.rules[self.selected])
    }

    /// Builds the machine around the buffers, has `start` run it, and `finish` read what it left.
    #[inline]
    fn run<T>(
        &mut self,
        execution: Execution<'_>,
        state: &mut dyn State,
        observer: Option<&mut dyn Watch>,
        start: impl for<'a> FnOnce(PricedHandler<'a>, &mut Machine<'a>) -> RevmResult,
        finish: impl FnOnce(ExecutionResult, &mut EvmState) -> T,
    ) -> Result<T, ExecutionError> {
        self.select_rules(execution)?;
        let Buffers { journal, memory, frames } =
            self.buffers.take().expect("selecting rules provides them");
        let rules = &self.rules[self.selected];
        let block = block_env(execution.env);
        let database = StateDatabase { state: state as &mut dyn State, fork: execution.env.fork };
        let evm = Evm {
            ctx: Context {
                block: &block,
                tx: tx_env(execution.message),
                cfg: &rules.cfg,
                journaled_state: Journal::new_with_inner(database, journal),
                chain: (),
                local: memory,
                error: Ok(()),
            },
            inspector: (),
            instruction: Instructions::new(&rules.gas),
            precompiles: Provider {
                precompiles: &rules.precompiles,
                checks_signers: rules.waivers.pure_ecrecover,
                results: self.results.as_mut(),
            },
            frame_stack: frames,
        };
        let observer = observer.map(|observer| observer as &mut dyn Watch);
        let shortcuts = self.engine.is_fast.then(|| {
            self.shortcuts.get_or_insert_with(|| Shortcuts::new(&rules.gas, rules.cfg.spec))
        });
        let creates_over_storage = rules.waivers.storage_collisions;
        let mut machine =
            Machine { evm, observer, shortcuts, authorization_refund: 0, creates_over_storage };
        let result = start(PricedHandler::new(rules), &mut machine);

        let Evm { ctx, frame_stack: frames, .. } = machine.evm;
        let mut journal = ctx.journaled_state.inner;
        let finished = result.map(|result| finish(result, &mut journal.state));
        journal.state.clear();
        journal.transaction_id = Default::default();
        self.buffers = Some(Buffers { journal, memory: ctx.local, frames });
        finished.map_err(|error| match error {
            EVMError::Transaction(invalid) => ExecutionError::Invalid(invalid),
            EVMError::Database(unreadable) => ExecutionError::State(unreadable),
            other => ExecutionError::Engine(other.to_string()),
        })
    }
}

/// A message that did not run to its end. A revert or a halt is a result, and not one of these.
#[derive(Debug, thiserror::Error)]
pub enum ExecutionError {
    /// No block could include it, given this state.
    #[error(transparent)]
    Invalid(InvalidTransaction),
    /// A read had no answer.
    #[error(transparent)]
    State(#[from] StateError),
    /// The schedule does not fit the fork.
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    /// revm could not work with the block's values.
    #[error("{0}")]
    Engine(String),
}

impl From<ExecutionError> for StateError {
    /// For a caller to whom a message that does not run is a fault of the record.
    fn from(error: ExecutionError) -> Self {
        match error {
            ExecutionError::State(error) => error,
            other => Self::failed(other),
        }
    }
}
