//! One lane's share of a round: episodes that revise, extend or walk a sequence.

use crate::{
    Exploration, Rng,
    campaign::{Campaign, Entry},
    coverage::{Coverage, Novelty},
    interface::{Entrance, Kind},
    learning::{Ending, Lesson, Situation},
    model::advance,
    mutation::{Mutator, Role, find_entrance},
    values::Values,
};
use alloy_primitives::{Address, U256};
use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom},
};
use std::sync::Arc;
use strum::VariantArray;
use substate_evm::StateError;
use substate_sequence::{Case, Key, Node, Oracle, Probe, Reaction, Runner, STRANGER, Step};

const MAX_LENGTH: usize = 48;
const MAX_EXTENSION: usize = 6;

/// What a lane brings back.
#[derive(Default)]
pub(crate) struct LaneResult {
    pub(crate) entries: Vec<Entry>,
    pub(crate) lessons: Vec<Lesson>,
    pub(crate) faults: Vec<(Key, Arc<Node>)>,
    /// Suspicions that reruns did not bear out.
    pub(crate) cleared: Vec<Key>,
    pub(crate) executions: u64,
    pub(crate) successes: u64,
}

pub(crate) struct Lane<'a, 'r> {
    campaign: &'a Campaign<'a>,
    runner: Runner<'r>,
    rng: Rng,
    budget: u64,
    coverage: Coverage,
    probe: Probe,
    recent: Vec<U256>,
    ending: Ending,
    /// Whose turn it is, in depth-first exploration.
    turn: usize,
    result: LaneResult,
}

impl<'a, 'r> Lane<'a, 'r> {
    pub(crate) fn new(
        campaign: &'a Campaign<'a>,
        runner: Runner<'r>,
        mut rng: Rng,
        budget: u64,
    ) -> Self {
        let coverage = campaign.standing.coverage.clone();
        let probe = Probe::new(&campaign.recording.boundary);
        let turn = rng.random_range(0..1 << 20);
        Self {
            campaign,
            runner,
            rng,
            budget,
            coverage,
            probe,
            recent: Vec::new(),
            ending: Ending::Unknown,
            turn,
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
        while self.result.executions < self.budget {
            let entry = self.pick();
            let node = entry.as_ref().map_or(&self.campaign.start, |(node, _)| node);
            match (self.rng.random_range(0..10), &entry) {
                (0, _) if self.campaign.model.is_some() => self.walk(node)?,
                (roll, Some((node, hint)))
                    if roll < if node.written.is_empty() { 8 } else { 4 } =>
                {
                    self.revise(node, *hint)?;
                }
                _ => self.extend(Arc::clone(node))?,
            }
        }
        Ok(self.result)
    }

    /// An entry, the newer the likelier, and a comparison that it came closest to passing.
    fn pick(&mut self) -> Option<(Arc<Node>, Option<[U256; 2]>)> {
        let old = &self.campaign.corpus;
        let new = &self.result.entries;
        let count = old.len() + new.len();
        if count == 0 || self.rng.random_ratio(1, 16) {
            return None;
        }
        let is_depth_first = self.campaign.options.exploration == Exploration::DepthFirst;
        let span = if is_depth_first && self.rng.random() {
            1
        } else {
            count.min(1 << self.rng.random_range(1..16))
        };
        let candidates = [(); 3]
            .map(|()| count - 1 - self.rng.random_range(0..span))
            .map(|index| old.get(index).unwrap_or_else(|| &new[index - old.len()]));
        let open = |entry: &'_ Entry, rng: &mut Rng| {
            entry
                .novelty
                .hints
                .iter()
                .filter(|hint| self.coverage.is_best(hint))
                .choose(rng)
                .map(|hint| hint.operands)
        };
        let promising =
            candidates.iter().find_map(|entry| Some((entry, Some(open(entry, &mut self.rng)?))));
        let (entry, hint) =
            promising.filter(|_| self.rng.random_ratio(2, 3)).unwrap_or((&candidates[0], None));
        Some((Arc::clone(&entry.node), hint))
    }

    fn mutator(&mut self, node: &Node) -> Mutator<'_> {
        let Campaign { recording, entrances, dictionary, contexts, .. } = self.campaign;
        self.recent.clear();
        self.recent.extend(
            node.links().take(2).flat_map(|(_, step)| step.words().take(4).chain([step.value])),
        );
        Mutator {
            values: Values { rng: &mut self.rng, dictionary, recent: &self.recent },
            recording,
            entrances,
            contexts,
        }
    }

    /// Changes one step of a sequence, mostly the last, and runs it again from there.
    fn revise(&mut self, end: &Node, hint: Option<[U256; 2]>) -> Result<(), StateError> {
        let links: Vec<_> = end.links().collect();
        let mut back =
            if self.rng.random_ratio(1, 5) { self.rng.random_range(0..links.len()) } else { 0 };
        let hint = hint.filter(|_| self.rng.random_ratio(3, 4));
        // A value that an earlier step stored can only be set right there.
        if let Some(operands) = hint.filter(|_| self.rng.random_ratio(1, 3)) {
            back = links
                .iter()
                .position(|(_, step)| step.words().any(|word| operands.contains(&word)))
                .unwrap_or(back);
        }
        let (mut node, mut step) = links[back].clone();
        // Taking a step once more is how counters and queues move on.
        if self.rng.random_ratio(1, 8)
            && let Some((_, repeated)) = links.choose(&mut self.rng)
        {
            node = self.play(&node, repeated.clone())?;
        } else {
            let mut mutator = self.mutator(&node);
            if !hint.is_some_and(|operands| mutator.solve(&mut step, operands)) {
                mutator.change(&mut step);
            }
        }
        for step in
            [step].into_iter().chain(links[..back].iter().rev().map(|(_, step)| step.clone()))
        {
            node = self.play(&node, step)?;
        }
        Ok(())
    }

    fn extend(&mut self, mut node: Arc<Node>) -> Result<(), StateError> {
        self.ending = Ending::Unknown;
        for _ in 0..self.rng.random_range(1..=MAX_EXTENSION) {
            let last = node.link.as_ref().map(|(_, step)| step.from);
            let from = Situation(self.ending, last.map_or(Role::Stranger, Role::of));
            let (entrance, role) = self.choose(from);
            let entrance = self.reader_of(&node).unwrap_or(entrance);
            let sender = self.sender(&node, role);
            let step = self.mutator(&node).call(entrance, sender);
            let before = [self.result.entries.len(), self.result.faults.len()];
            node = self.play(&node, step)?;
            let is_new_way =
                self.result.entries[before[0]..].iter().any(|entry| entry.novelty.has_new_way());
            let rewards = [is_new_way, self.result.faults.len() > before[1]];
            self.result.lessons.push(Lesson {
                from,
                action: (entrance.kind, role),
                to: Situation(self.ending, role),
                rewards,
            });
        }
        Ok(())
    }

    fn choose(&mut self, situation: Situation) -> (&'a Entrance, Role) {
        let Campaign { entrances, actions, options, standing, .. } = self.campaign;
        let rng = &mut self.rng;
        match options.exploration {
            Exploration::DepthFirst => {
                self.turn += 1;
                return (
                    &entrances[self.turn % entrances.len()],
                    Role::VARIANTS[self.turn / entrances.len() % Role::VARIANTS.len()],
                );
            }
            Exploration::Learned
                if let Some((kind, role)) = standing.table.choose(situation, actions, rng)
                    && let Some(entrance) =
                        entrances.iter().filter(|entrance| entrance.kind == kind).choose(rng) =>
            {
                return (entrance, role);
            }
            _ => {}
        }
        // A view changes nothing, so it is chosen only if it comes up twice.
        let [first, second] = [(); 2].map(|()| &entrances[rng.random_range(0..entrances.len())]);
        let role = if rng.random() {
            situation.1
        } else {
            Role::VARIANTS[rng.random_range(0..Role::VARIANTS.len())]
        };
        (if first.kind == Kind::View { second } else { first }, role)
    }

    /// Now and then, a function that is known to read what the last step wrote.
    fn reader_of(&mut self, node: &Node) -> Option<&'a Entrance> {
        let key = node.written.choose(&mut self.rng).filter(|_| self.rng.random())?;
        let reader = self.campaign.standing.readers.get(key)?.iter().choose(&mut self.rng)?;
        find_entrance(&self.campaign.entrances, *reader)
    }

    /// In that role, mostly the one who made the step before.
    fn sender(&mut self, node: &Node, role: Role) -> Address {
        let last = node.link.as_ref().map(|(_, step)| step.from);
        last.filter(|last| Role::of(*last) == role && self.rng.random_ratio(3, 4))
            .unwrap_or_else(|| self.mutator(node).sender(role))
    }

    /// Fills in a skeleton from the model, handing values from call to call as history did.
    fn walk(&mut self, node: &Arc<Node>) -> Result<(), StateError> {
        let (Some(model), mut node) = (&self.campaign.model, Arc::clone(node)) else {
            return Ok(());
        };
        let skeleton = model.skeleton(&mut self.rng);
        let role = Role::VARIANTS[self.rng.random_range(0..Role::VARIANTS.len())];
        for entrance in skeleton
            .into_iter()
            .filter_map(|function| find_entrance(&self.campaign.entrances, function))
        {
            let sender = self.sender(&node, role);
            let mut step = self.mutator(&node).call(entrance, sender);
            model.bind(&mut step, &node);
            node = self.play(&node, step)?;
        }
        self.extend(node)
    }

    /// Runs a step, keeps what is new, and returns where the sequence goes on from.
    fn play(&mut self, before: &Arc<Node>, mut step: Step) -> Result<Arc<Node>, StateError> {
        if self.result.executions >= self.budget {
            return Ok(Arc::clone(before));
        }
        let ran = self.runner.run(before, &step, self.probe.ready_for(&step))?;
        self.result.executions += 1;
        self.result.successes += u64::from(ran.success().is_some());
        self.ending = match ran.success() {
            None => Ending::Failed,
            Some(_) if !ran.has_written() => Ending::ChangedNothing,
            Some(_) if self.probe.has_paid() => Ending::PaidEther,
            Some(_) => {
                if step.value.is_zero() {
                    Ending::Wrote
                } else {
                    Ending::TookEther
                }
            }
        };
        // What does not depend on its sender need not be explored once for each.
        if !self.probe.reads_sender && step.value.is_zero() {
            step.from = STRANGER;
        }
        let is_unprivileged = before.is_unprivileged && step.is_unprivileged();
        let novelty = self.coverage.add(
            &self.probe.branches,
            if is_unprivileged { Role::of(step.from) } else { Role::Recorded },
        );
        let make_node = || advance(before, step.clone(), &ran, self.campaign.model.as_ref());
        let after = (novelty.is_some() || ran.success().is_some()).then(make_node);

        let judge = self.campaign.judge();
        let case = Case { before, step: &step, ran: &ran, after: after.as_deref() };
        for suspicion in judge.suspect(case, &self.probe) {
            let key = suspicion.key;
            let is_cleared =
                || self.result.cleared.contains(&key) || self.campaign.has_cleared(key);
            let is_settled = self.campaign.has_found(key)
                || self.result.faults.iter().any(|(found, _)| *found == key);
            if is_settled || novelty.is_none() && is_cleared() {
                continue;
            }
            match judge.settle(suspicion, case, &mut self.runner)? {
                Some(_) => self.result.faults.push((key, after.clone().unwrap_or_else(make_node))),
                // An invariant is never cleared: any step may be the one that breaks it.
                None if key.oracle == Oracle::Invariant => {}
                None => self.result.cleared.push(key),
            }
        }
        let invites_reactions = self.probe.calls_agent
            && step.reaction == Reaction::Accept
            && novelty.as_ref().is_some_and(Novelty::has_new_way);
        if let Some((node, novelty)) = after.clone().zip(novelty) {
            self.result.entries.push(Entry {
                node,
                novelty: Novelty { loads: self.probe.loads.clone(), ..novelty },
            });
        }
        if invites_reactions {
            for reaction in [
                Reaction::Refuse,
                Reaction::SpendGas,
                Reaction::Reenter { to: step.to, data: step.data.clone() },
            ] {
                self.play(before, Step { reaction, ..step.clone() })?;
            }
        }
        let goes_on = |after: &Arc<Node>| {
            after.length < MAX_LENGTH && (ran.has_written() || !after.outputs.is_empty())
        };
        Ok(after.filter(goes_on).unwrap_or_else(|| Arc::clone(before)))
    }
}
