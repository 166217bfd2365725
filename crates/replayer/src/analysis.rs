use crate::{CodeSource, RecordedState, ReplayError};
use itertools::Itertools;
use serde::{Serialize, de::DeserializeOwned};
use std::{collections::BTreeMap, sync::Arc};
use substate_evm::{Effects, Engine, Execution, Executor, Observer, StateError};
use substate_model::{BlockEnv, BlockRecord, Schedule, Substate, TxPosition};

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

    /// Whether the rows of a few blocks may take hundreds of megabytes, so that few can wait.
    fn has_large_rows(&self) -> bool {
        false
    }

    /// How it is given its transactions.
    fn intake(&self) -> Intake {
        Intake::InBlock
    }

    /// Adds one transaction to `summary`.
    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        summary: &mut Self::Summary,
    ) -> Result<Step<Self::Row>, StateError>;

    /// Adds all selected transactions of a block, for an analysis that takes them
    /// [together](Intake::Together). It gives a step for each until one stops, or one for all.
    fn analyze_together(
        &self,
        subjects: &[Subject<'_>],
        executor: &mut Executor,
        summary: &mut Self::Summary,
    ) -> Result<Vec<Step<Self::Row>>, StateError> {
        let steps = subjects.iter().map(|subject| self.analyze(*subject, executor, summary));
        steps.take_while_inclusive(|step| step.as_ref().is_ok_and(|step| !step.stop)).collect()
    }

    /// How many of the transactions so far deserve attention.
    fn findings(_summary: &Self::Summary) -> u64 {
        0
    }

    /// How many of those are faults of the fast engine.
    fn engine_faults(_summary: &Self::Summary) -> u64 {
        0
    }

    /// How many of the transactions so far a change of rules or code affects in more than gas.
    fn affected(_summary: &Self::Summary) -> u64 {
        0
    }

    /// Whether this is the row of a finding. Where rows must be dropped, these go last.
    fn is_finding(_row: &Self::Row) -> bool {
        false
    }
}

/// How an [`Analysis`] is given its transactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intake {
    /// One at a time, with only the head of its block. Each is decoded just before it runs, while it
    /// is in the processor's cache.
    Alone,
    /// One at a time, with its whole block, as a [`StateAt`](crate::StateAt) needs.
    InBlock,
    /// All selected ones of a block at once.
    Together,
}

/// A result that can be put together from those of consecutive parts.
pub trait Merge: Default {
    /// Adds the result of the transactions that come after these.
    fn merge(&mut self, later: Self);
}

impl Merge for u64 {
    fn merge(&mut self, later: Self) {
        *self = self.saturating_add(later);
    }
}

impl<Key: Ord, Value: Merge> Merge for BTreeMap<Key, Value> {
    fn merge(&mut self, later: Self) {
        later.into_iter().for_each(|(key, value)| self.entry(key).or_default().merge(value));
    }
}

impl<Value: Merge> Merge for Vec<Value> {
    fn merge(&mut self, later: Self) {
        self.resize_with(self.len().max(later.len()), Value::default);
        self.iter_mut().zip(later).for_each(|(ours, theirs)| ours.merge(theirs));
    }
}

/// Implements [`Merge`] for a struct, field by field. Leaving a field out does not compile.
#[macro_export]
macro_rules! merge_fields {
    ($name:ty: $($field:ident),+ $(,)?) => {
        impl $crate::Merge for $name {
            fn merge(&mut self, later: Self) {
                let Self { $($field),+ } = later;
                $($crate::Merge::merge(&mut self.$field, $field);)+
            }
        }
    };
}

/// What an analysis has to say after a transaction.
#[derive(Debug)]
pub struct Step<Row> {
    /// The transaction's row.
    pub row: Row,
    /// Whether the run should end here.
    pub stop: bool,
}

impl<Row> From<Row> for Step<Row> {
    fn from(row: Row) -> Self {
        Self { row, stop: false }
    }
}

/// One transaction, with all that running it takes.
#[derive(Clone, Copy)]
#[expect(missing_debug_implementations, reason = "a code source may be a whole archive")]
pub struct Subject<'a> {
    /// Its block's values.
    pub env: &'a BlockEnv,
    /// The transaction's block, of which only the head is there if it comes [alone](Intake::Alone).
    pub block: &'a BlockRecord,
    /// Its position in the block.
    pub index: u32,
    /// Its record.
    pub substate: &'a Substate,
    /// The code that the record names.
    pub code: &'a dyn CodeSource,
    /// What is laid over the fork. Only a transaction that is not history's has any.
    pub schedule: Option<&'a Arc<Schedule>>,
}

impl<'a> Subject<'a> {
    /// The transaction at `index`, which the block must have.
    pub fn of(block: &'a BlockRecord, index: u32, code: &'a dyn CodeSource) -> Self {
        Self::alone(block, index, &block.transactions[index as usize], code)
    }

    /// A transaction of a block that need not list it, nor any other.
    pub fn alone(
        block: &'a BlockRecord,
        index: u32,
        substate: &'a Substate,
        code: &'a dyn CodeSource,
    ) -> Self {
        Self { env: &block.env, block, index, substate, code, schedule: None }
    }

    /// A failure to run it, as an error that names it.
    pub const fn failure(&self, source: StateError) -> ReplayError {
        ReplayError::State { position: self.position(), source }
    }

    /// Where it stands in the chain.
    pub const fn position(&self) -> TxPosition {
        TxPosition { block: self.env.number, index: self.index }
    }

    /// The transaction under its own rules.
    pub const fn execution(&self) -> Execution<'a> {
        Execution { env: self.env, message: &self.substate.message, schedule: self.schedule }
    }

    /// The state that it ran on.
    pub const fn state(&self) -> RecordedState<'a> {
        RecordedState { input: &self.substate.input, code: self.code }
    }

    /// Runs the transaction on its recorded state, under the eyes of an observer.
    pub fn observe(
        &self,
        executor: &mut Executor,
        observer: &mut impl Observer,
    ) -> Result<Effects, StateError> {
        Ok(executor.observe(self.execution(), &mut self.state(), observer)?)
    }
}
