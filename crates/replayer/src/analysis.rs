use crate::{CodeSource, RecordedState};
use serde::{Serialize, de::DeserializeOwned};
use substate_evm::{Engine, Executor, StateError};
use substate_model::{BlockEnv, Substate, TxPosition};

/// A fold over substates. The driver supplies parallelism, progress, cancellation and checkpoints.
pub trait Analysis: Sync {
    /// What is known after any number of transactions.
    type Summary: Merge + Serialize + DeserializeOwned + Send;
    /// What is said about one transaction.
    type Row: Serialize + Send;

    /// What its executors run.
    fn engine(&self) -> Engine {
        Engine::REFERENCE
    }

    /// Adds one transaction to `summary`.
    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        summary: &mut Self::Summary,
    ) -> Result<Step<Self::Row>, StateError>;

    /// How many of the transactions so far deserve attention.
    fn findings(summary: &Self::Summary) -> u64;

    /// Whether this is the row of such a transaction. Where rows must be dropped, these go last.
    fn is_finding(row: &Self::Row) -> bool;
}

/// A result that can be put together from those of consecutive parts.
pub trait Merge: Default {
    /// Adds the result of the transactions that come after these.
    fn merge(&mut self, later: Self);
}

/// What an analysis has to say after a transaction.
#[derive(Debug)]
pub struct Step<Row> {
    /// The transaction's row.
    pub row: Row,
    /// Whether the run should end here.
    pub stop: bool,
}

/// One transaction, with all that running it takes.
#[derive(Clone, Copy)]
#[expect(missing_debug_implementations, reason = "a code source may be a whole archive")]
pub struct Subject<'a> {
    /// Its block's values.
    pub env: &'a BlockEnv,
    /// Its position in the block.
    pub index: u32,
    /// Its record.
    pub substate: &'a Substate,
    /// The code that the record names.
    pub code: &'a dyn CodeSource,
}

impl<'a> Subject<'a> {
    /// Where it stands in the chain.
    pub const fn position(&self) -> TxPosition {
        TxPosition { block: self.env.number, index: self.index }
    }

    /// The state that it ran on.
    pub const fn state(&self) -> RecordedState<'a> {
        RecordedState { input: &self.substate.input, code: self.code }
    }
}
