//! What a change would break: history under another fork, other prices or other code.

mod diagnosis;
mod divergence;
mod facts;
mod report;
mod target;

pub use diagnosis::{Cause, Diagnosis, Site};
pub use divergence::Divergence;
pub use facts::{Changes, Failure, Outcome};
pub use report::{
    Assessed, CauseRow, ContractRow, Failures, ForkFindings, ForkSummary, Outcomes, ReasonRow,
    Tally,
};

pub use target::Target;

use alloy_primitives::{Address, B256, Selector};
use facts::Side;
use schemars::JsonSchema;
use serde::Serialize;
use std::sync::Arc;
use substate_evm::{Effects, Execution, ExecutionError, Executor, Overlay, StateError};
use substate_model::{Fork, Output, Schedule, Status, Substate, TxKind, schema};
use substate_replayer::{Analysis, History, StateAt, Step, Subject};
use substate_symbols::Symbols;

/// The assessment as an [`Analysis`].
///
/// With only a target, each transaction is compared with its record. With a schedule or overrides,
/// it is compared with its run under the target without them.
#[expect(missing_debug_implementations, reason = "it may hold a node")]
pub struct Assessment {
    /// The fork to run under.
    pub target: Target,
    /// What is laid over it.
    pub schedule: Option<Arc<Schedule>>,
    /// Whether to find the cause of each new failure.
    pub diagnoses: bool,
    /// Whether to also run each call under every later fork.
    pub tabulates: bool,
    /// Replaced code, balances and slots.
    pub overrides: Overlay<()>,
    /// With these, each change of effects is spelt out by name.
    pub symbols: Option<Symbols>,
    /// Where the state comes from that a transaction's record lacks.
    pub history: History,
}

/// What the change does to one transaction.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ForkRow {
    /// Number of the block that holds the transaction.
    pub block: u64,
    /// Position of the transaction in its block.
    pub index: u32,
    /// Hash of the transaction.
    #[schemars(with = "schema::HashText")]
    pub hash: B256,
    /// Recipient of the transaction, unless it creates a contract.
    #[schemars(with = "Option<schema::AddressText>")]
    pub to: Option<Address>,
    /// Selector of the function that it calls.
    #[schemars(with = "Option<schema::HexData>")]
    pub selector: Option<Selector>,
    /// The fork that it ran under here.
    pub fork: Fork,
    /// What the change does to it.
    pub outcome: Outcome,
    /// How it ends without the change.
    pub status_before: Option<Status>,
    /// How it ends with the change.
    pub status_after: Option<Status>,
    /// The gas that it uses without the change.
    pub gas_before: Option<u64>,
    /// The gas that it uses with the change.
    pub gas_after: Option<u64>,
    /// The kinds of effect that differ.
    #[serde(flatten)]
    pub changes: Changes,
    /// How it newly fails.
    pub failure: Option<Failure>,
    /// Why it is not valid, or what is not known.
    pub reason: Option<String>,
    /// How many values came from outside its record.
    pub filled: usize,
    /// Where and why it newly fails.
    pub diagnosis: Option<Diagnosis>,
    /// What differs, where names were given.
    pub divergence: Option<Divergence>,
}

/// A run with a result to compare, or why there is none.
enum Attempt {
    Ran(Effects),
    Invalid(String),
    Unknown(String),
}

fn attempt(result: Result<Effects, ExecutionError>) -> Result<Attempt, StateError> {
    match result {
        Ok(effects) => Ok(Attempt::Ran(effects)),
        Err(ExecutionError::Invalid(invalid)) => Ok(Attempt::Invalid(invalid.to_string())),
        Err(ExecutionError::State(unknown @ StateError::Unknown(_))) => {
            Ok(Attempt::Unknown(unknown.to_string()))
        }
        Err(error) => Err(error.into()),
    }
}

/// The two runs that are compared.
struct Pair<'a> {
    before: Execution<'a>,
    after: Execution<'a>,
    /// What the run after the change has in place of history's values.
    overrides: Overlay<()>,
}

/// Why a transaction is run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// For the change that was asked for.
    Study,
    /// For a row of the table of forks, which has only the fork.
    ForkTable,
}

impl Assessment {
    /// The transaction that deploys a contract would only collide with its replacement.
    fn overrides_for(&self, substate: &Substate) -> Overlay<()> {
        let mut overrides = self.overrides.clone();
        for write in
            substate.output.writes.iter().filter(|write| self.overrides.has_changed(write.address))
        {
            let before = substate.input.get(write.address).and_then(|read| read.account);
            let was_vacant = before.is_none_or(|account| account.is_vacant());
            let has_code = write.account.is_some_and(|account| account.code().is_some());
            if was_vacant && has_code && write.address != substate.message.from {
                overrides.forget(write.address);
            }
        }
        overrides
    }

    fn assess(
        &self,
        subject: Subject<'_>,
        fork: Fork,
        purpose: Purpose,
        executor: &mut Executor,
    ) -> Result<ForkRow, StateError> {
        let substate = subject.substate;
        let env = subject.env.under(fork);
        let under_fork = Execution::new(&env, &substate.message);
        let is_study = purpose == Purpose::Study;
        let pair = if is_study && (self.schedule.is_some() || self.overrides.has_changes()) {
            let after = Execution { schedule: self.schedule.as_ref(), ..under_fork };
            Pair { before: under_fork, after, overrides: self.overrides_for(substate) }
        } else {
            Pair { before: subject.execution(), after: under_fork, overrides: Overlay::default() }
        };

        let mut state = StateAt::before(subject, &self.history);
        let mut row = compare(subject, &pair, &mut state, executor)?;
        row.filled = state.filled();
        let diverges = matches!(
            row.outcome,
            Outcome::OutputChanged | Outcome::NewlyFailing | Outcome::NewlySucceeding
        );
        if is_study
            && diverges
            && row.status_before.is_some()
            && let Some(symbols) = &self.symbols
        {
            row.divergence =
                Some(divergence::divergence(&pair, &row, symbols, &mut state, executor)?);
        }
        if is_study && self.diagnoses && row.failure.is_some() {
            row.diagnosis = Some(diagnosis::diagnose(&pair, &mut state, executor)?);
        }
        Ok(row)
    }
}

/// Runs both sides of a pair. The record stands for the first, where that is under its own fork.
fn compare(
    subject: Subject<'_>,
    Pair { before, after, overrides }: &Pair<'_>,
    state: &mut StateAt<'_>,
    executor: &mut Executor,
) -> Result<ForkRow, StateError> {
    let fork = after.env.fork;
    let mut rerun = None;
    if before.env.fork != subject.env.fork {
        rerun = Some(attempt(executor.transact(*before, state))?);
    }
    let old = match &rerun {
        None => Ok(&subject.substate.output),
        Some(Attempt::Ran(effects)) => Ok(&effects.output),
        Some(Attempt::Invalid(reason) | Attempt::Unknown(reason)) => Err(reason),
    };
    let new = attempt(executor.transact(*after, &mut overrides.over(&mut *state)))?;

    let mut row = ForkRow::new(subject, fork, old.ok());
    if let Attempt::Ran(Effects { output, .. }) = &new {
        row.status_after = Some(output.status);
        row.gas_after = Some(output.gas_used);
    }
    match (old, new) {
        (_, Attempt::Unknown(reason)) => row.reason = Some(reason),
        (Err(_), Attempt::Ran(new))
            if matches!(rerun, Some(Attempt::Invalid(_)))
                && new.output.status == Status::Success =>
        {
            row.outcome = Outcome::NewlySucceeding;
        }
        (Err(reason), _) => row.reason = Some(format!("under {fork} itself: {reason}")),
        (Ok(_), Attempt::Invalid(reason)) => {
            row.outcome = Outcome::NoLongerValid;
            row.reason = Some(reason);
        }
        (Ok(old), Attempt::Ran(new)) => {
            // Equal outputs are equal changes, if they start from the same values and fees.
            let starts_otherwise = before.env.base_fee != after.env.base_fee
                || old.writes.iter().any(|write| overrides.has_changed(write.address));
            if starts_otherwise || *old != new.output {
                let old_side = Side::new(*before, old, state)?;
                let new_side = Side::new(*after, &new.output, &mut overrides.over(&mut *state))?;
                row.changes = old_side.changes(&new_side);
            }
            row.outcome = Outcome::of(old, &new.output, row.changes);
            if row.outcome == Outcome::NewlyFailing {
                row.failure = Some(Failure::of(&new));
            }
        }
    }
    Ok(row)
}

impl ForkRow {
    /// Inconclusive, until more is known.
    fn new(subject: Subject<'_>, fork: Fork, before: Option<&Output>) -> Self {
        let message = &subject.substate.message;
        let is_call = subject.substate.kind() == TxKind::Call;
        Self {
            block: subject.env.number,
            index: subject.index,
            hash: subject.substate.hash,
            to: message.to,
            selector: message.data.first_chunk().filter(|_| is_call).map(Selector::from),
            fork,
            outcome: Outcome::Inconclusive,
            status_before: before.map(|output| output.status),
            status_after: None,
            gas_before: before.map(|output| output.gas_used),
            gas_after: None,
            changes: Changes::default(),
            failure: None,
            reason: None,
            filled: 0,
            diagnosis: None,
            divergence: None,
        }
    }
}

impl Analysis for Assessment {
    type Summary = ForkSummary;
    type Row = ForkRow;

    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        summary: &mut ForkSummary,
    ) -> Result<Step<ForkRow>, StateError> {
        let own = subject.env.fork;
        let is_call = subject.substate.kind() == TxKind::Call;
        let row = self.assess(subject, self.target.of(own), Purpose::Study, executor)?;
        summary.add(&row, is_call);
        if self.tabulates && is_call {
            for fork in Fork::ALL.iter().filter(|fork| **fork > own) {
                summary.add_to_table(&self.assess(subject, *fork, Purpose::ForkTable, executor)?);
            }
        }
        Ok(row.into())
    }

    fn is_finding(row: &ForkRow) -> bool {
        !matches!(row.outcome, Outcome::Unaffected | Outcome::MoreGas | Outcome::LessGas)
    }
}
