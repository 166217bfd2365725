//! What a change would break: history under another fork, other prices or other code.

mod diagnosis;
mod divergence;
mod facts;
mod report;
mod state;
mod target;

pub use diagnosis::{Cause, Diagnosis, Site};
pub use divergence::Divergence;
pub use facts::{Changes, Failure, Outcome};
pub use report::{
    Assessed, CauseRow, ContractRow, Failures, ForkFindings, ForkSummary, Outcomes, ReasonRow,
    Tally,
};

pub use target::Target;

use crate::{History, ParentStates};
use alloy_primitives::{Address, B256, Selector};
use facts::Side;
use serde::Serialize;
use state::{Replacements, WhatIfState};
use std::sync::Arc;
use substate_evm::{Effects, Execution, ExecutionError, Executor, StateError};
use substate_model::{BlockEnv, Fork, Overrides, Schedule, Status, TxKind};
use substate_replayer::{Analysis, Step, Subject};
use substate_symbols::Symbols;

/// The assessment as an [`Analysis`].
///
/// With only a target, each transaction is compared with its record. With a schedule or overrides,
/// it is compared with its run under the target without them.
#[expect(missing_debug_implementations, reason = "it may hold a node")]
pub struct Assessment<'a> {
    /// The fork to run under.
    pub target: Target,
    /// What is laid over it.
    pub schedule: Option<Arc<Schedule>>,
    /// Whether to find the cause of each new failure.
    pub diagnoses: bool,
    /// Whether to also run each call under every later fork.
    pub tabulates: bool,
    /// Where to ask for what the archive does not settle.
    pub node: Option<&'a dyn ParentStates>,
    /// With these, each change of effects is spelt out by name.
    pub symbols: Option<Symbols>,
    replacements: Replacements,
    history: History,
}

/// What the change does to one transaction.
#[derive(Debug, Serialize)]
pub struct ForkRow {
    /// Its block.
    pub block: u64,
    /// Its position there.
    pub index: u32,
    /// Its hash.
    pub hash: B256,
    /// Its recipient.
    pub to: Option<Address>,
    /// The function that it calls.
    pub selector: Option<Selector>,
    /// The fork that it ran under here.
    pub fork: Fork,
    /// What the other fields come to.
    pub outcome: Outcome,
    /// Without the change.
    pub status_before: Option<Status>,
    /// With it.
    pub status_after: Option<Status>,
    /// Without the change.
    pub gas_before: Option<u64>,
    /// With it.
    pub gas_after: Option<u64>,
    /// Which effects differ.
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
    /// Whether the run after the change has the overrides.
    replaces: bool,
}

impl<'a> Assessment<'a> {
    /// Under each transaction's own fork, with diagnosis.
    pub fn new(history: History, overrides: &Overrides) -> Self {
        let replacements = Replacements::new(overrides);
        Self {
            target: Target::Own,
            schedule: None,
            diagnoses: true,
            tabulates: false,
            node: None,
            symbols: None,
            replacements,
            history,
        }
    }

    fn assess(
        &self,
        subject: Subject<'_>,
        fork: Fork,
        is_main: bool,
        executor: &mut Executor,
    ) -> Result<ForkRow, StateError> {
        let (substate, env): (_, BlockEnv) = (subject.substate, subject.env.under(fork));
        let is_laid_over = is_main && (self.schedule.is_some() || !self.replacements.is_empty());
        let after = Execution {
            schedule: self.schedule.as_ref().filter(|_| is_main),
            ..Execution::new(&env, &substate.message)
        };
        let before = if is_laid_over {
            Execution::new(&env, &substate.message)
        } else {
            subject.execution()
        };
        let pair = Pair { before, after, replaces: is_main };
        let mut state = WhatIfState::new(self, subject);

        let rerun = (before.env.fork != subject.env.fork)
            .then(|| attempt(executor.transact(before, &mut state)))
            .transpose()?;
        let old = match &rerun {
            None => Ok(&substate.output),
            Some(Attempt::Ran(effects)) => Ok(&effects.output),
            Some(Attempt::Invalid(reason) | Attempt::Unknown(reason)) => Err(reason),
        };
        let new = attempt(executor.transact(after, state.replacing(pair.replaces)))?;

        let mut row = ForkRow::new(subject, fork, old.ok());
        if let Attempt::Ran(Effects { output, .. }) = &new {
            (row.status_after, row.gas_after) = (Some(output.status), Some(output.gas_used));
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
                (row.outcome, row.reason) = (Outcome::NoLongerValid, Some(reason));
            }
            (Ok(old), Attempt::Ran(new)) => {
                if *old != new.output
                    || state.has_replaced
                    || before.env.base_fee != after.env.base_fee
                {
                    let old = Side::new(before, old, state.replacing(false))?;
                    row.changes = old.changes(&Side::new(
                        after,
                        &new.output,
                        state.replacing(pair.replaces),
                    )?);
                }
                row.outcome = Outcome::of(old, &new.output, row.changes);
                row.failure = (row.outcome == Outcome::NewlyFailing).then(|| Failure::of(&new));
            }
        }
        row.filled = state.filled();
        let diverges = matches!(
            row.outcome,
            Outcome::OutputChanged | Outcome::NewlyFailing | Outcome::NewlySucceeding
        );
        if let Some(symbols) = self.symbols.as_ref().filter(|_| is_main && diverges && old.is_ok())
        {
            row.divergence =
                Some(divergence::divergence(&pair, &row, symbols, &mut state, executor)?);
        }
        if is_main && self.diagnoses && row.failure.is_some() {
            row.diagnosis = Some(diagnosis::diagnose(&pair, &mut state, executor)?);
        }
        Ok(row)
    }
}

impl ForkRow {
    /// Inconclusive, until more is known.
    fn new(subject: Subject<'_>, fork: Fork, before: Option<&substate_model::Output>) -> Self {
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

impl Analysis for Assessment<'_> {
    type Summary = ForkSummary;
    type Row = ForkRow;

    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        summary: &mut ForkSummary,
    ) -> Result<Step<ForkRow>, StateError> {
        let (own, is_call) = (subject.env.fork, subject.substate.kind() == TxKind::Call);
        let row = self.assess(subject, self.target.of(own), true, executor)?;
        summary.add(&row, is_call);
        for fork in Fork::ALL.iter().filter(|fork| self.tabulates && is_call && **fork > own) {
            summary.add_to_table(&self.assess(subject, *fork, false, executor)?);
        }
        Ok(row.into())
    }

    fn is_finding(row: &ForkRow) -> bool {
        !matches!(row.outcome, Outcome::Unaffected | Outcome::MoreGas | Outcome::LessGas)
    }
}
