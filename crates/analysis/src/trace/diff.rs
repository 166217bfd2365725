//! The calls of two runs, side by side.

use super::Named;
use schemars::JsonSchema;
use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use substate_evm::{Executor, StateError};
use substate_model::Difference;
use substate_replayer::Subject;
use substate_symbols::{CallLine, Explanation, Symbols};

/// The calls of a transaction without a change and with it, paired.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CallDiff {
    /// The gas that the transaction uses without the change.
    pub gas_before: u64,
    /// The gas that it uses with the change.
    pub gas_after: u64,
    /// The calls, in the order in which they began.
    pub calls: Vec<CallPair>,
    /// The position of the first call to differ that has no callee which differs before it.
    pub first_difference: Option<usize>,
    /// Whether a run made more calls than are compared.
    pub is_cut: bool,
    /// How the result, storage and events differ. `recorded` is the run without the change.
    pub effects: Vec<Difference>,
}

/// One call in two runs. One of the two may lack it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CallPair {
    /// The call without the change.
    pub before: Option<CallLine>,
    /// The call with the change.
    pub after: Option<CallLine>,
    /// Whether more than its gas differs.
    pub differs: bool,
}

impl CallPair {
    /// Zero for the outermost.
    pub fn depth(&self) -> usize {
        self.before.iter().chain(&self.after).next().map_or(0, |line| line.depth)
    }

    fn new(before: Option<CallLine>, after: Option<CallLine>) -> Self {
        let ends_alike = before
            .as_ref()
            .zip(after.as_ref())
            .is_some_and(|(old, new)| old.succeeded == new.succeeded && old.result == new.result);
        let pair = Self { before, after, differs: false };
        Self { differs: !ends_alike || pair.starts_otherwise(), ..pair }
    }

    fn starts_otherwise(&self) -> bool {
        let (Some(old), Some(new)) = (&self.before, &self.after) else { return true };
        old.call != new.call || old.value != new.value || old.from != new.from
    }
}

impl CallDiff {
    pub(super) fn of(
        before: Subject<'_>,
        after: Subject<'_>,
        symbols: &Symbols,
        executor: &mut Executor,
    ) -> Result<Self, StateError> {
        let old = &Named::of(before, symbols, executor)?.explanation;
        let new = &Named::of(after, symbols, executor)?.explanation;
        let mut calls = Vec::new();
        for change in capture_diff_slices(Algorithm::Myers, &keys(old), &keys(new)) {
            let (tag, old_range, new_range) = change.as_tag_tuple();
            let before = old.calls[old_range].iter().cloned().map(Some);
            let after = new.calls[new_range].iter().cloned().map(Some);
            if tag == DiffTag::Equal {
                calls.extend(before.zip(after).map(|(before, after)| CallPair::new(before, after)));
            } else {
                calls.extend(before.map(|before| CallPair::new(before, None)));
                calls.extend(after.map(|after| CallPair::new(None, after)));
            }
        }
        let effects = old.differences(new, false);
        let is_cut = old.unlisted_calls + new.unlisted_calls > 0;
        Ok(Self {
            gas_before: before.substate.output.gas_used,
            gas_after: after.substate.output.gas_used,
            first_difference: first_difference(&calls),
            calls,
            is_cut,
            effects,
        })
    }

    /// The calls that are under way when the one at `position` begins, the outermost first.
    pub fn callers_of(&self, position: usize) -> Vec<usize> {
        let mut callers = Vec::new();
        let mut depth = self.calls[position].depth();
        for (earlier, pair) in self.calls[..position].iter().enumerate().rev() {
            if pair.depth() < depth {
                depth = pair.depth();
                callers.insert(0, earlier);
            }
        }
        callers
    }
}

/// What makes two calls the same one: their depth, callee and function, but not their arguments.
fn keys(run: &Explanation) -> Vec<(usize, &str)> {
    Vec::from_iter(run.calls.iter().map(|line| match line.depth {
        0 => (0, ""),
        depth => (depth, line.call.split(['(', ' ']).next().unwrap_or_default()),
    }))
}

/// In the order of execution, in which a call begins before its callees and ends after them.
fn first_difference(calls: &[CallPair]) -> Option<usize> {
    let mut found: Option<usize> = None;
    for (position, pair) in calls.iter().enumerate() {
        if found.is_some_and(|found| pair.depth() <= calls[found].depth()) {
            break;
        }
        // A call that is left out is a consequence, if its caller ends otherwise.
        if pair.starts_otherwise() && (found.is_none() || pair.after.is_some()) {
            return Some(position);
        }
        if pair.differs && pair.after.is_some() {
            found = Some(position);
        }
    }
    found
}
