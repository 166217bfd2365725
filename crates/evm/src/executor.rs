use crate::{
    Effects, Engine, State, StateDatabase, StateError, block_env,
    machine::{Instructions, Machine},
    spec_id, tx_env,
};
use alloy_eips::eip4788::SYSTEM_ADDRESS;
use alloy_primitives::{Address, Bytes};
use revm::{
    Context, Journal, JournalEntry,
    context::{
        CfgEnv, Evm, FrameStack, JournalInner, LocalContext, TxEnv,
        result::{EVMError, ExecutionResult, InvalidTransaction},
    },
    handler::{EthFrame, EthPrecompiles, Handler, MainnetHandler},
    interpreter::instructions::{GasTable, gas_table_spec},
};
use std::cell::Cell;
use substate_model::{BlockEnv, Fork, Message};

/// The gas of a system call, from EIP-4788. revm's own figure is that of a later fork.
const SYSTEM_CALL_GAS: u64 = 30_000_000;

/// Runs messages, each alone on the state that it is given.
#[derive(Debug, Default)]
pub struct Executor {
    engine: Engine,
    rules: Option<Rules>,
    /// Absent while a run has them.
    buffers: Option<Buffers>,
}

/// What revm derives from a fork.
#[derive(Debug)]
struct Rules {
    fork: Fork,
    cfg: CfgEnv,
    gas: GasTable,
    precompiles: EthPrecompiles,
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
            (executor.engine, executor.rules) = (engine, None);
        }
        let result = work(&mut executor);
        LOCAL.set(Some(executor));
        result
    }

    /// Validates and executes a transaction, fees included.
    pub fn transact(
        &mut self,
        env: &BlockEnv,
        message: &Message,
        state: &mut dyn State,
    ) -> Result<Effects, ExecutionError> {
        self.run(env, tx_env(message), state, |machine| MainnetHandler::default().run(machine))
    }

    /// Calls a system contract: no sender, nonce or fees.
    pub fn system_call(
        &mut self,
        env: &BlockEnv,
        contract: Address,
        data: Bytes,
        state: &mut dyn State,
    ) -> Result<Effects, ExecutionError> {
        let call = Message {
            from: SYSTEM_ADDRESS,
            to: Some(contract),
            data,
            gas_limit: SYSTEM_CALL_GAS,
            ..Message::default()
        };
        self.run(env, tx_env(&call), state, |machine| {
            MainnetHandler::default().run_system_call(machine)
        })
    }

    #[inline]
    fn run(
        &mut self,
        env: &BlockEnv,
        tx: TxEnv,
        state: &mut dyn State,
        handler: impl FnOnce(&mut Machine<'_>) -> RevmResult,
    ) -> Result<Effects, ExecutionError> {
        let Buffers { mut journal, memory, frames } = self.buffers.take().unwrap_or_default();
        self.rules.take_if(|rules| (rules.fork, rules.cfg.chain_id) != (env.fork, env.chain_id));
        let rules = self.rules.get_or_insert_with(|| {
            let rules = Rules::new(env, self.engine);
            journal.set_spec_id(rules.cfg.spec);
            journal.warm_addresses.set_precompile_addresses(rules.precompiles.warm_addresses());
            rules
        });

        let block = block_env(env);
        let database = StateDatabase { state: state as &mut dyn State, fork: env.fork };
        let mut machine = Machine(Evm {
            ctx: Context {
                block: &block,
                tx,
                cfg: &rules.cfg,
                journaled_state: Journal::new_with_inner(database, journal),
                chain: (),
                local: memory,
                error: Ok(()),
            },
            inspector: (),
            instruction: Instructions::new(&rules.gas),
            precompiles: rules.precompiles.clone(),
            frame_stack: frames,
        });
        let result = handler(&mut machine);

        let Evm { ctx, frame_stack: frames, .. } = machine.0;
        let mut journal = ctx.journaled_state.inner;
        let effects = result.map(|result| Effects::new(result, &journal.state, env.fork));
        journal.state.clear();
        journal.transaction_id = Default::default();
        self.buffers = Some(Buffers { journal, memory: ctx.local, frames });
        effects.map_err(|error| match error {
            EVMError::Transaction(invalid) => ExecutionError::Invalid(invalid),
            EVMError::Database(unreadable) => ExecutionError::State(unreadable),
            other => ExecutionError::Engine(other.to_string()),
        })
    }
}

impl Rules {
    fn new(env: &BlockEnv, engine: Engine) -> Self {
        let spec = spec_id(env.fork);
        let mut gas = gas_table_spec(spec);
        (engine.reprice)(env.fork, &mut gas);
        Self {
            fork: env.fork,
            cfg: CfgEnv::new_with_spec(spec).with_chain_id(env.chain_id),
            gas,
            precompiles: EthPrecompiles::new(spec),
        }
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
    /// revm could not work with the block's values.
    #[error("{0}")]
    Engine(String),
}
