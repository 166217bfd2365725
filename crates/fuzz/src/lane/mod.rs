//! One lane's share of a round. Its episodes choose steps, and [`Lane::play`] learns from each.

mod cash_out;
mod first_tries;
mod follow_ups;
mod heist;
mod judgement;
mod search;

use crate::{
    Campaign, Rng,
    campaign::Entry,
    coverage::{Coverage, Novelty},
    interface::Kind,
    learning::{Ending, Lesson},
    model::{advance, values_of},
    moves::{Move, Moves},
    mutation::{Mutator, Role},
    tally::Tally,
    values::Values,
};
use alloy_primitives::U256;
use itertools::Itertools;
use rand::RngExt;
use std::{collections::BTreeMap, sync::Arc};
use substate_evm::StateError;
use substate_sequence::{
    Case, Function, Key, MAX_STEP_GAS, Node, Probe, Ran, Reaction, Runner, STRANGER, Step,
};

const MAX_LENGTH: usize = 48;
/// How many of the values that views have returned are kept for later calls.
const MAX_ANSWERS: usize = 8;
/// The share of calls that goes into heists, where there is anything to steal.
const HEIST_PERCENT: u64 = 45;
/// A heist with fewer calls left than this would be cut short.
const HEIST_CALLS: u64 = 48;
/// For so many calls of heists, one more looks for a move that they could use.
const HEISTS_PER_FIRST_TRY: u64 = 12;

/// What a lane brings back.
#[derive(Default)]
pub(crate) struct LaneResult {
    pub(crate) entries: Vec<Entry>,
    pub(crate) moves: Moves,
    pub(crate) lessons: Vec<Lesson>,
    pub(crate) heist_lessons: Vec<Lesson>,
    pub(crate) faults: Vec<(Key, Arc<Node>)>,
    /// Suspicions that reruns did not bear out.
    pub(crate) cleared: Vec<Key>,
    /// The shapes of sequences whose gain was no theft.
    pub(crate) fair_gains: Vec<u64>,
    pub(crate) tallies: BTreeMap<Function, Tally>,
    pub(crate) executions: u64,
    pub(crate) successes: u64,
}

pub(crate) struct Lane<'a, 'r> {
    campaign: &'a Campaign<'a>,
    runner: &'a mut Runner<'r>,
    rng: Rng,
    /// How many more steps it may try.
    budget: u64,
    /// What it may still spend on steps that have more than the usual gas.
    spare_gas: u64,
    /// The time that passes within the heist in hand.
    idle_seconds: u32,
    /// The length of the sequence after which that time passes.
    idle_after: usize,
    coverage: Coverage,
    probe: Probe,
    recent: Vec<U256>,
    answers: Vec<U256>,
    ending: Ending,
    /// Whose turn it is, in depth-first exploration.
    turn: usize,
    result: LaneResult,
}

impl<'a, 'r> Lane<'a, 'r> {
    /// A call with a block's gas can take a thousand times as long as another, so few lanes make any.
    pub(crate) fn new(
        campaign: &'a Campaign<'a>,
        runner: &'a mut Runner<'r>,
        mut rng: Rng,
        budget: u64,
        has_spare_gas: bool,
    ) -> Self {
        Self {
            campaign,
            runner,
            budget,
            spare_gas: if has_spare_gas { MAX_STEP_GAS } else { 0 },
            idle_seconds: 0,
            idle_after: 0,
            coverage: campaign.standing.coverage.clone(),
            probe: Probe::new(&campaign.recording.boundary),
            recent: Vec::new(),
            answers: Vec::new(),
            ending: Ending::Unknown,
            turn: rng.random_range(0..1 << 20),
            rng,
            result: LaneResult::default(),
        }
    }

    /// Makes these calls, each from the start, and then explores until its budget is spent.
    pub(crate) fn run(
        mut self,
        seeds: impl Iterator<Item = Step>,
    ) -> Result<LaneResult, StateError> {
        for seed in seeds {
            self.play(&self.campaign.start, seed)?;
        }
        let mut heist_calls = if self.has_loot() { self.budget * HEIST_PERCENT / 100 } else { 0 };
        for _ in 0..heist_calls / HEISTS_PER_FIRST_TRY {
            self.first_try()?;
        }
        while self.budget > 0 {
            let before = self.budget;
            if heist_calls > 0 && self.budget >= HEIST_CALLS {
                self.heist()?;
                heist_calls = heist_calls.saturating_sub((before - self.budget).max(1));
            } else {
                self.search()?;
            }
        }
        Ok(self.result)
    }

    /// A mutator that knows what the last steps have taken, given out and stored.
    fn mutator(&mut self, node: &Node) -> Mutator<'a, '_> {
        self.recent.clone_from(&self.answers);
        self.recent.extend(&node.values);
        for (earlier, step) in node.links().take(2) {
            self.recent.extend(step.words().take(4).chain([step.value]));
            self.recent.extend(&earlier.values);
        }
        self.plain_mutator()
    }

    fn plain_mutator(&mut self) -> Mutator<'a, '_> {
        let campaign = self.campaign;
        let dictionary = &campaign.dictionary;
        Mutator {
            values: Values { rng: &mut self.rng, dictionary, recent: &self.recent },
            campaign,
        }
    }

    /// Makes a step one that may be taken; `false` if it cannot be.
    fn admit(&mut self, before: &Node, step: &mut Step) -> bool {
        let Campaign { senders, interface, .. } = self.campaign;
        if !senders.allow(step.from) {
            step.from = self.plain_mutator().sender(Role::Stranger);
        }
        if before.length == self.idle_after {
            step.wait_seconds = step.wait_seconds.max(self.idle_seconds);
        }
        step.gas = step.gas.filter(|_| self.spare_gas > 0);
        let excluded = &interface.excluded;
        let is_excluded = !excluded.is_empty() && step.functions().any(|it| excluded.contains(&it));
        !is_excluded && !before.takes_as_stake(step)
    }

    /// Runs a step, keeps what is new, and returns where the sequence goes on from.
    fn play(&mut self, before: &Arc<Node>, step: Step) -> Result<Arc<Node>, StateError> {
        Ok(self.attempt(before, step)?.unwrap_or_else(|| Arc::clone(before)))
    }

    /// The same; `None` if there is nothing to go on from, as after a failure.
    fn attempt(
        &mut self,
        before: &Arc<Node>,
        mut step: Step,
    ) -> Result<Option<Arc<Node>>, StateError> {
        let Some(budget) = self.budget.checked_sub(1) else { return Ok(None) };
        self.budget = budget;
        if !self.admit(before, &mut step) {
            return Ok(None);
        }
        let ran = self.runner.run(before, &step, self.probe.ready_for(&step))?;
        self.count(&step, &ran);

        // What does not depend on its sender need not be explored once for each.
        let Campaign { senders, recording, model, .. } = self.campaign;
        let is_anyones = !self.probe.reads_sender
            && step.value.is_zero()
            && recording.boundary.contains(&step.to);
        if is_anyones && senders.has_strangers && !step.is_by_stranger() {
            step.from = STRANGER;
        }
        let make_node = || advance(before, step.clone(), &ran, model.as_ref());
        let mut after = ran.success().map(|_| make_node());
        let case = Case { before, step: &step, ran: &ran, after: after.as_deref() };
        self.campaign.judge().check_invariants(case, &mut self.probe, self.runner)?;
        let is_unprivileged = before.is_unprivileged() && step.is_unprivileged();
        let role = match is_unprivileged {
            true if is_anyones => Role::Stranger,
            true => Role::of(step.from),
            false => Role::Recorded,
        };
        let novelty = self.coverage.add(&self.probe.branches, role);
        let has_new_way = novelty.as_ref().is_some_and(Novelty::has_new_way);

        for key in self.judge(case, novelty.is_some())? {
            self.result.faults.push((key, after.clone().unwrap_or_else(make_node)));
        }
        if is_unprivileged {
            self.note_move(case, has_new_way)?;
        }
        let gap_to_bound = novelty.as_ref().and_then(Novelty::gap_to_bound);
        if let Some(novelty) = novelty {
            let node = Arc::clone(after.get_or_insert_with(make_node));
            let novelty = Novelty { loads: self.probe.loads.clone(), ..novelty };
            self.result.entries.push(Entry { node, novelty });
        }
        self.follow_up(before, &step, &ran, has_new_way)?;
        let start = self.campaign.start.length;
        let after = after.filter(|after| {
            after.length < start + MAX_LENGTH && (ran.has_written() || !after.outputs.is_empty())
        });
        if let Some((after, gap)) = after.as_ref().zip(gap_to_bound) {
            self.press_on(before, &step, after, gap)?;
        }
        Ok(after)
    }

    fn count(&mut self, step: &Step, ran: &Ran) {
        self.result.executions += 1;
        self.result.successes += u64::from(ran.success().is_some());
        let mut function = step.function();
        let entrance = self.campaign.interface.find(function);
        if entrance.is_none() {
            function.selector = None;
        }
        let takes_no_ether = entrance.is_some_and(|it| {
            it.arguments.is_some() && !matches!(it.kind, Kind::Payable | Kind::Fallback)
        });
        let is_unwanted = takes_no_ether && !step.value.is_zero();
        self.result.tallies.entry(function).or_default().add(ran, &self.probe, is_unwanted);
        if step.gas.is_some() {
            let used = ran.effects.as_ref().map_or(0, |effects| effects.output.gas_used);
            self.spare_gas = self.spare_gas.saturating_sub(used);
        }
        self.ending = match ran.success() {
            None => Ending::Failed,
            Some(effects) if !ran.has_written() => {
                self.answers.splice(0..0, values_of(effects));
                self.answers.truncate(MAX_ANSWERS);
                Ending::ChangedNothing
            }
            Some(_) if self.probe.has_paid() => Ending::PaidEther,
            Some(_) if step.value.is_zero() => Ending::Wrote,
            Some(_) => Ending::TookEther,
        };
    }

    /// Remembers a stranger's call that a heist could use.
    fn note_move(&mut self, case: Case<'_>, has_new_way: bool) -> Result<(), StateError> {
        let Case { before, step, ran, after } = case;
        let Campaign { assets, interface, standing, .. } = self.campaign;
        let entrance = || interface.find(step.function());
        if has_new_way
            && self.probe.calls_agent
            && !matches!(step.reaction, Reaction::Refuse | Reaction::SpendGas)
        {
            let reaction = Reaction::of(Vec::new(), step.reaction.returns());
            let bare = Step { reaction, ..step.clone() };
            self.result.moves.add_calling_back(Move::new(
                &bare,
                Default::default(),
                &[],
                entrance(),
            ));
        }
        let is_plain = !self.probe.calls_agent || step.reaction.calls().is_empty();
        let Some(after) = after.filter(|_| ran.has_written() && is_plain) else { return Ok(()) };
        let then = assets.purse(before, self.runner)?;
        let now = assets.purse(after, self.runner)?;
        let flow = now.since(&then);
        if (flow != Default::default() || has_new_way)
            && standing.moves.wants(step.function(), flow)
        {
            let moved = now.differences(then).collect_vec();
            let reaction = Reaction::of(Vec::new(), step.reaction.returns());
            self.result.moves.add(Move::new(
                &Step { reaction, ..step.clone() },
                flow,
                &moved,
                entrance(),
            ));
        }
        Ok(())
    }
}
