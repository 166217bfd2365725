//! geth's tracers, through revm-inspectors.

use crate::{
    Execution, ExecutionError, Executor, State, StateDatabase, StateError, block_env, tx_env,
};
use alloy_primitives::{Address, B256, U256};
use alloy_rpc_types_trace::geth::{GethDebugTracingOptions, GethTrace};
use revm::{
    Database, DatabaseRef,
    context::result::ResultAndState,
    inspector::InspectorHandler,
    state::{AccountInfo, Bytecode, EvmState},
};
use revm_inspectors::tracing::{DebugInspector, DebugInspectorError, TransactionContext};
use std::cell::RefCell;

/// A trace that cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    /// The options name no tracer that there is, or do not suit it.
    #[error("{0}")]
    Options(String),
    /// The transaction did not run.
    #[error(transparent)]
    Execution(#[from] ExecutionError),
}

/// Finds what is wrong with options, without a transaction.
pub fn check_trace_options(options: &GethDebugTracingOptions) -> Result<(), TraceError> {
    inspector(options.clone()).map(drop)
}

fn inspector(options: GethDebugTracingOptions) -> Result<DebugInspector, TraceError> {
    DebugInspector::new(options).map_err(|error| TraceError::Options(error.to_string()))
}

impl Executor {
    /// What `debug_traceTransaction` answers, for the transaction `hash` at `index` of `block_hash`.
    pub fn trace(
        &mut self,
        execution: Execution<'_>,
        state: &mut dyn State,
        options: GethDebugTracingOptions,
        (block_hash, index, hash): (B256, usize, B256),
    ) -> Result<GethTrace, TraceError> {
        let mut inspector = inspector(options)?;
        let finish =
            |result, state: &mut EvmState| ResultAndState::new(result, std::mem::take(state));
        let result = self.run(
            execution,
            state,
            (&mut inspector, None),
            |mut handler, machine| handler.inspect_run(machine),
            finish,
        )?;

        let context = TransactionContext {
            block_hash: Some(block_hash),
            tx_index: Some(index),
            tx_hash: Some(hash),
        };
        let mut before = Shared(RefCell::new(StateDatabase { state, fork: execution.env.fork }));
        let tx = tx_env(execution.message);
        let block = block_env(execution.env);
        inspector.get_result(Some(context), &tx, &block, &result, &mut before).map_err(|error| {
            match error {
                DebugInspectorError::Database(error) => ExecutionError::State(error).into(),
                other => TraceError::Options(other.to_string()),
            }
        })
    }
}

/// The tracers read the earlier state through a shared reference.
struct Shared<'a>(RefCell<StateDatabase<&'a mut dyn State>>);

impl DatabaseRef for Shared<'_> {
    type Error = StateError;

    fn basic_ref(&self, address: Address) -> Result<Option<AccountInfo>, StateError> {
        self.0.borrow_mut().basic(address)
    }

    fn code_by_hash_ref(&self, hash: B256) -> Result<Bytecode, StateError> {
        self.0.borrow_mut().code_by_hash(hash)
    }

    fn storage_ref(&self, address: Address, key: U256) -> Result<U256, StateError> {
        self.0.borrow_mut().storage(address, key)
    }

    fn block_hash_ref(&self, number: u64) -> Result<B256, StateError> {
        self.0.borrow_mut().block_hash(number)
    }
}
