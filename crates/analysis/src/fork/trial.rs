//! Running one transaction with and without a change, at any gas limit.

use super::{Changes, Tree, facts::Side};
use crate::what_if::{Attempt, with_gas_limit};
use substate_evm::{Execution, Executor, Overlay, StateError};
use substate_model::{Output, Status};
use substate_replayer::{StateAt, Subject};

/// The two runs that are compared.
pub(super) struct Pair<'a> {
    pub(super) before: Execution<'a>,
    pub(super) after: Execution<'a>,
    /// What the run after the change has in place of history's values.
    pub(super) overrides: Overlay<()>,
}

/// The run without the change.
pub(super) enum Baseline<'a> {
    Recorded(&'a Output),
    Rerun(Attempt),
}

impl Baseline<'_> {
    pub(super) fn output(&self) -> Option<&Output> {
        match self {
            Self::Recorded(output) => Some(output),
            Self::Rerun(attempt) => attempt.effects().map(|effects| &effects.output),
        }
    }
}

impl Pair<'_> {
    pub(super) fn baseline<'a>(
        &self,
        subject: Subject<'a>,
        state: &mut StateAt<'_>,
        executor: &mut Executor,
    ) -> Result<Baseline<'a>, StateError> {
        if self.before.env.fork == subject.env.fork {
            return Ok(Baseline::Recorded(&subject.substate.output));
        }
        Attempt::of(executor.transact(self.before, state)).map(Baseline::Rerun)
    }
}

/// A run with the change.
pub(super) struct Run {
    pub(super) gas_limit: u64,
    pub(super) attempt: Attempt,
    /// How it differs from the baseline, if both have run.
    pub(super) changes: Changes,
}

impl Run {
    pub(super) fn succeeds(&self) -> bool {
        self.attempt.effects().is_some_and(|effects| effects.output.status == Status::Success)
    }

    /// Whether it leaves on the chain what a baseline that succeeds does.
    pub(super) fn has_same_effects(&self) -> bool {
        self.succeeds() && !self.changes.are_lasting()
    }
}

pub(super) struct Trial<'a, 'history> {
    pub(super) pair: &'a Pair<'a>,
    pub(super) state: &'a mut StateAt<'history>,
    pub(super) executor: &'a mut Executor,
    old: Option<&'a Output>,
    /// Worked out when it is first needed.
    old_side: Option<Side<'a>>,
}

impl<'a, 'history> Trial<'a, 'history> {
    pub(super) const fn new(
        pair: &'a Pair<'a>,
        old: Option<&'a Output>,
        state: &'a mut StateAt<'history>,
        executor: &'a mut Executor,
    ) -> Self {
        Self { pair, state, executor, old, old_side: None }
    }

    /// The calls of the baseline.
    pub(super) fn old_tree(&mut self) -> Result<Tree, StateError> {
        let mut tree = Tree::default();
        self.executor.observe(self.pair.before, self.state, &mut tree)?;
        Ok(tree)
    }

    pub(super) fn run(
        &mut self,
        gas_limit: u64,
        tree: Option<&mut Tree>,
    ) -> Result<Run, StateError> {
        let Pair { before, after, overrides } = self.pair;
        let mut state = overrides.over(&mut *self.state);
        let mut execution = *after;
        let resized;
        if gas_limit != after.message.gas_limit {
            resized = with_gas_limit(execution, gas_limit, &mut state)?;
            execution.message = &resized;
        }
        let attempt = Attempt::of(match tree {
            Some(tree) => self.executor.observe(execution, &mut state, tree),
            None => self.executor.transact(execution, &mut state),
        })?;

        let mut changes = Changes::default();
        if let (Some(old), Some(new)) = (self.old, attempt.effects()) {
            // Equal outputs are equal changes, if they start from the same values and fees.
            let starts_otherwise = before.env.base_fee != after.env.base_fee
                || old.writes.iter().any(|write| state.has_changed(write.address));
            if starts_otherwise || *old != new.output {
                let new_side = Side::new(execution, &new.output, &mut state)?;
                let old_side = match self.old_side.take() {
                    Some(side) => side,
                    None => Side::new(*before, old, self.state)?,
                };
                changes = self.old_side.insert(old_side).changes(&new_side);
            }
        }
        Ok(Run { gas_limit, attempt, changes })
    }
}
