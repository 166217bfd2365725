//! Which of a step's suspicions are worth their reruns.

use super::Lane;
use crate::Campaign;
use itertools::Itertools;
use std::hash::{DefaultHasher, Hash, Hasher};
use substate_evm::StateError;
use substate_sequence::{Case, Key, Node, Oracle, Step, Suspicion};

/// Settling a gain takes as long as a few hundred calls, so a lane settles no more than this.
const MAX_FAIR_GAINS: usize = 2;

impl Lane<'_, '_> {
    /// The keys of the faults that a step shows, and that are not known yet.
    pub(super) fn judge(&mut self, case: Case<'_>, is_novel: bool) -> Result<Vec<Key>, StateError> {
        let judge = self.campaign.judge();
        let mut found = Vec::new();
        // A loop raises the same suspicion at each turn.
        for suspicion in judge.suspect(case, &self.probe).into_iter().unique_by(|it| it.key) {
            let key = suspicion.key;
            if key.oracle.is_theft() {
                found.extend(self.judge_gain(suspicion, case)?);
                continue;
            }
            let is_cleared =
                || self.result.cleared.contains(&key) || self.campaign.standing.has_cleared(key);
            let is_unprivileged = case.before.is_unprivileged() && case.step.is_unprivileged();
            if !is_novel && is_cleared() || self.has_found(key, is_unprivileged) {
                continue;
            }
            match judge.settle(suspicion, case, self.runner)? {
                Some(_) => found.push(key),
                // An invariant is never cleared: any step may be the one that breaks it.
                None if key.oracle == Oracle::Invariant => {}
                None => self.result.cleared.push(key),
            }
        }
        Ok(found)
    }

    fn has_found(&self, key: Key, is_unprivileged: bool) -> bool {
        self.campaign.standing.has_found(key, is_unprivileged)
            || self.result.faults.iter().any(|(found, _)| *found == key)
    }

    /// The purse tells quickly whether a step has brought a gain that is more than dust.
    fn judge_gain(
        &mut self,
        suspicion: Suspicion,
        case: Case<'_>,
    ) -> Result<Option<Key>, StateError> {
        let Campaign { assets, purse: start, gifts, standing, .. } = self.campaign;
        let mut key = suspicion.key;
        let is_of_tokens = key.oracle == Oracle::TokenGain;
        let Some(after) = case.after.filter(|_| !is_of_tokens || !assets.tokens.is_empty()) else {
            return Ok(None);
        };
        let now = assets.purse(after, self.runner)?;
        if !now.since(start).is_pure_gain() || now == assets.purse(case.before, self.runner)? {
            return Ok(None);
        }
        let candidates = if is_of_tokens { 1..=assets.tokens.len() } else { 0..=0 };
        let mut gained =
            candidates.filter(|&asset| now.0[asset] - start.0[asset] >= assets.dust(asset));
        let is_open = gained.any(|asset| {
            if is_of_tokens {
                key.place.pc = asset as u32;
            }
            !self.has_found(key, true)
        });
        let shape = shape(key, after);
        let is_gift = is_of_tokens
            && after.links().any(|(_, step)| step.functions().any(|it| gifts.contains(&it)));
        if !is_open || is_gift || standing.is_fair(shape) || self.result.fair_gains.contains(&shape)
        {
            return Ok(None);
        }
        // Most gains that take time, or a user's help, are fair.
        let is_doubtful = !after.is_unprivileged() || after.links().any(|(_, step)| step.waits());
        if self.result.fair_gains.len() >= if is_doubtful { 1 } else { MAX_FAIR_GAINS } {
            return Ok(None);
        }
        let fault = self.campaign.judge().settle(suspicion, case, self.runner)?;
        if fault.and_then(|fault| fault.loss).is_some_and(|loss| !assets.is_dust(&loss)) {
            return Ok(Some(key));
        }
        self.result.fair_gains.push(shape);
        Ok(None)
    }
}

/// The same for sequences that call the same functions in the same roles, in any order.
fn shape(key: Key, end: &Node) -> u64 {
    let role = |step: &Step| (step.function(), step.is_unprivileged(), step.waits());
    let roles = std::collections::BTreeSet::from_iter(end.links().map(|(_, step)| role(step)));
    let mut hasher = DefaultHasher::new();
    let has_repeat =
        end.links().tuple_windows().any(|((_, one), (_, other))| one.data == other.data);
    (key, roles, has_repeat).hash(&mut hasher);
    hasher.finish()
}
