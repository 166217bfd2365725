//! All that a campaign has come to so far.

use crate::{
    Point, Sensitivity,
    coverage::{Coverage, Novelty},
    learning::{CallTable, HeistTable},
    lines::Hits,
    moves::Moves,
    tally::Tally,
};
use alloy_primitives::U256;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use substate_sequence::{Finding, Function, Key, Oracle, Step};

/// How often a suspicion is rerun in vain, or a finding comes out unconfirmed, before it rests.
const PATIENCE: u32 = 24;
const CONFIRMATIONS: u32 = 4;
/// The same for a gain by one set of functions, whose reruns take far longer.
const PATIENCE_WITH_GAINS: u32 = 3;

/// Where a campaign stands after a round. It can go on from here, to the same result.
#[serde_with::serde_as]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Standing {
    /// The calls made so far.
    pub executions: u64,
    pub(crate) successes: u64,
    pub(crate) rounds: u64,
    pub(crate) coverage: Coverage,
    pub(crate) hits: Hits,
    pub(crate) table: CallTable,
    pub(crate) heists: HeistTable,
    /// The functions that have read each slot.
    pub(crate) readers: BTreeMap<U256, BTreeSet<Function>>,
    pub(crate) moves: Moves,
    /// Filled only for saving.
    pub(crate) sequences: Vec<(Vec<Step>, Novelty)>,
    #[serde_as(as = "serde_with::Seq<(_, _)>")]
    pub(crate) inquiries: BTreeMap<Key, Inquiry>,
    /// How often a gain has been no theft, by the shape of its sequence.
    pub(crate) fair_gains: BTreeMap<u64, u32>,
    #[serde_as(as = "serde_with::Seq<(_, _)>")]
    pub(crate) tallies: BTreeMap<Function, Tally>,
    pub(crate) timeline: Vec<Point>,
    pub(crate) sensitivities: Vec<Sensitivity>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inquiry {
    pub(crate) cleared: u32,
    pub(crate) concluded: u32,
    pub(crate) finding: Option<Finding>,
}

fn takes_privilege(finding: &Finding) -> bool {
    let steps = finding.reproducer.steps.iter().skip_while(|step| step.is_gift_of_tokens());
    !steps.into_iter().all(Step::is_unprivileged)
}

impl Inquiry {
    /// Keeps the better of two findings: a confirmed one, and then one that anyone can bring about.
    pub(crate) fn offer(&mut self, new: Option<Finding>) {
        self.concluded += 1;
        let worth = |finding: &Option<Finding>| {
            finding.as_ref().map(|finding| (finding.confirmed, !takes_privilege(finding)))
        };
        if worth(&new) > worth(&self.finding) {
            self.finding = new;
        }
    }
}

impl Standing {
    /// Whether another sequence with this fault would add nothing. That an owner can break an
    /// invariant leaves open whether a stranger can.
    pub(crate) fn has_found(&self, key: Key, is_unprivileged: bool) -> bool {
        self.inquiries.get(&key).is_some_and(|inquiry| match &inquiry.finding {
            Some(finding)
                if key.oracle == Oracle::Invariant
                    && is_unprivileged
                    && takes_privilege(finding) =>
            {
                inquiry.concluded >= 2 * CONFIRMATIONS
            }
            Some(finding) if finding.confirmed => true,
            _ => inquiry.concluded >= CONFIRMATIONS,
        })
    }

    pub(crate) fn has_cleared(&self, key: Key) -> bool {
        self.inquiries.get(&key).is_some_and(|inquiry| inquiry.cleared >= PATIENCE)
    }

    pub(crate) fn is_fair(&self, shape: u64) -> bool {
        self.fair_gains.get(&shape).is_some_and(|times| *times >= PATIENCE_WITH_GAINS)
    }
}
