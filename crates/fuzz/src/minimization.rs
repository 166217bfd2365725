//! Making a sequence short and plain, and its theft large, for as long as its fault shows.

use crate::stake::Grant;
use alloy_primitives::U256;
use itertools::Itertools;
use substate_evm::StateError;
use substate_sequence::{BLOCK_SECONDS, Fault, Reaction, STRANGER, Step, as_address, word_of};

const SIMPLIFIED_WORDS: usize = 16;
/// Amounts are multiplied by these, in quarters, for as long as the theft grows.
const GROWTH: [u64; 4] = [4 << 20, 4 << 4, 8, 5];
const MAX_GROWTH_STEPS: usize = 5;

/// A sequence, with what the strangers are given before it.
#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub(crate) steps: Vec<Step>,
    pub(crate) grants: Vec<Grant>,
}

pub(crate) struct Minimizer<Shows> {
    pub(crate) best: Candidate,
    pub(crate) shows: Shows,
    /// Whether a step may be given to the stranger.
    pub(crate) has_strangers: bool,
}

impl<Shows: FnMut(&Candidate) -> Result<Option<Fault>, StateError>> Minimizer<Shows> {
    pub(crate) fn run(mut self) -> Result<Candidate, StateError> {
        for _ in 0..2 {
            self.attempt_as_stranger(|_| true)?;
            for index in (0..self.best.steps.len() - 1).rev() {
                self.drop_step(index)?;
            }
            for index in 0..self.best.steps.len() {
                self.simplify_step(index)?;
            }
        }
        self.enlarge()?;
        for index in (0..self.best.grants.len()).rev() {
            let mut fewer = self.best.clone();
            fewer.grants.remove(index);
            if (self.shows)(&fewer)?.is_some() {
                self.best = fewer;
            }
        }
        Ok(self.best)
    }

    /// Keeps a change, and says so, if the fault still shows.
    fn attempt(&mut self, change: impl FnOnce(&mut Vec<Step>)) -> Result<bool, StateError> {
        let mut simpler = self.best.clone();
        change(&mut simpler.steps);
        let is_better = simpler.steps != self.best.steps && (self.shows)(&simpler)?.is_some();
        if is_better {
            self.best = simpler;
        }
        Ok(is_better)
    }

    fn attempt_as_stranger(
        &mut self,
        is_chosen: impl Fn(usize) -> bool,
    ) -> Result<bool, StateError> {
        if !self.has_strangers {
            return Ok(false);
        }
        self.attempt(|steps| {
            let chosen = steps.iter_mut().enumerate().filter(|(index, _)| is_chosen(*index));
            chosen.for_each(|(_, step)| step.from = STRANGER);
        })
    }

    /// A step may matter only for the time that passes before it, which the next one then waits.
    fn drop_step(&mut self, index: usize) -> Result<(), StateError> {
        if self.attempt(|steps| drop(steps.remove(index)))?
            || self.drop_payment(index)?
            || !self.best.steps[index].waits()
        {
            return Ok(());
        }
        let has_handed_on = self.attempt(|steps| {
            let dropped = steps.remove(index);
            let next = &mut steps[index];
            next.wait_seconds = next.wait_seconds.saturating_add(dropped.wait_seconds);
            next.context = next.context.or(dropped.context);
        })?;
        // Two waits may take one block more than their sum does.
        for extra in [0, BLOCK_SECONDS as u32].into_iter().filter(|_| !has_handed_on) {
            let merge = |steps: &mut Vec<Step>| {
                let wait = steps.remove(index).take_wait().saturating_add(extra);
                steps[index].wait_seconds = steps[index].wait_seconds.saturating_add(wait);
            };
            if self.attempt(merge)? {
                break;
            }
        }
        Ok(())
    }

    /// A step may matter only because the next that is larger takes its amount out again.
    fn drop_payment(&mut self, index: usize) -> Result<bool, StateError> {
        let step = &self.best.steps[index];
        let amounts = step.words().take(SIMPLIFIED_WORDS).chain([step.value]);
        for paid in amounts.filter(|word| seems_amount(*word)).collect_vec() {
            let is_dropped = self.attempt(|steps| {
                steps.remove(index);
                for step in &mut steps[index..] {
                    let larger =
                        step.words().find_position(|word| seems_amount(*word) && *word > paid);
                    if let Some((position, word)) = larger {
                        return step.set_word(position, word - paid);
                    }
                }
            })?;
            if is_dropped {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn simplify_step(&mut self, index: usize) -> Result<(), StateError> {
        self.attempt(|steps| steps[index].context = None)?;
        self.attempt(|steps| steps[index].wait_seconds = 0)?;
        self.attempt(|steps| steps[index].gas = None)?;
        self.attempt(|steps| steps[index].reaction = Reaction::Accept)?;
        // The callback may be no more than a way to make a call.
        for call in self.best.steps[index].reaction.calls() {
            self.attempt(|steps| steps[index] = call.into())?;
        }
        let reaction = self.best.steps[index].reaction.clone();
        for position in (0..reaction.calls().len()).rev() {
            self.attempt(|steps| {
                let mut calls = steps[index].reaction.calls();
                calls.remove(position);
                steps[index].reaction = Reaction::of(calls, reaction.returns());
            })?;
        }
        self.attempt(|steps| steps[index].value = U256::ZERO)?;
        self.attempt_as_stranger(|own| own == index)?;
        let words = self.best.steps[index].words().take(SIMPLIFIED_WORDS).collect_vec();
        // Arguments whose offsets or lengths are changed can no longer be shown by their types.
        let length = self.best.steps[index].data.len();
        let is_offset =
            |word: &U256| *word > 0 && *word < length && word.to::<usize>().is_multiple_of(32);
        let heads = words
            .iter()
            .filter(|word| is_offset(word))
            .min()
            .map_or(usize::MAX, |it| it.to::<usize>() / 32);
        for (position, word) in
            words.into_iter().enumerate().take(heads).filter(|(_, word)| !is_offset(word))
        {
            // An account that nobody has seen would leave the finding unconfirmed for no reason.
            let simple = if as_address(word).is_some() { word_of(STRANGER) } else { U256::ZERO };
            self.attempt(|steps| steps[index].set_word(position, simple))?;
        }
        Ok(())
    }

    /// Findings are ranked by what is lost, and the first amounts that work are often small.
    fn enlarge(&mut self) -> Result<(), StateError> {
        let Some(mut loss) = (self.shows)(&self.best)?.and_then(|fault| fault.loss) else {
            return Ok(());
        };
        let own = self.best.steps.iter().positions(Step::is_by_stranger).collect_vec();
        let groups = [&own[..]].into_iter().chain(own.chunks(1)).dedup();
        for (group, quarters) in groups.cartesian_product(GROWTH) {
            for _ in 0..MAX_GROWTH_STEPS {
                let mut larger = self.best.clone();
                group.iter().for_each(|index| scale(&mut larger.steps[*index], quarters));
                match (self.shows)(&larger)?.and_then(|fault| fault.loss) {
                    Some(more) if more.token == loss.token && more.amount > loss.amount => {
                        loss = more;
                        self.best = larger;
                    }
                    _ => break,
                }
            }
        }
        Ok(())
    }
}

/// Whether a word is too large for an offset or an id, and too small for an address.
fn seems_amount(word: U256) -> bool {
    (11..=112).contains(&word.bit_len())
}

fn scale(step: &mut Step, quarters: u64) {
    let scaled = |amount: U256| amount.saturating_mul(U256::from(quarters)) >> 2;
    step.value = scaled(step.value);
    for (position, word) in step.words().enumerate().collect_vec() {
        if seems_amount(word) {
            step.set_word(position, scaled(word));
        }
    }
    let calls = step.reaction.calls().into_iter().map(|call| {
        let mut inner = call.into();
        scale(&mut inner, quarters);
        inner.into()
    });
    if let calls @ [_, ..] = &calls.collect_vec()[..] {
        step.reaction = Reaction::of(calls.to_vec(), step.reaction.returns());
    }
}
