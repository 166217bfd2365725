//! Episodes that look for new coverage: they revise, extend or walk a sequence.

use super::Lane;
use crate::{
    Campaign, Exploration, Rng,
    campaign::Entry,
    interface::Entrance,
    learning::{Ending, Lesson, Situation, call_index},
    mutation::Role,
};
use alloy_primitives::{Address, U256};
use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom},
};
use std::sync::Arc;
use strum::VariantArray;
use substate_evm::StateError;
use substate_sequence::Node;

const MAX_EXTENSION: usize = 6;

impl<'a> Lane<'a, '_> {
    pub(super) fn search(&mut self) -> Result<(), StateError> {
        let entry = self.pick();
        let node = entry.as_ref().map_or(&self.campaign.start, |(node, _)| node);
        match (self.rng.random_range(0..10), &entry) {
            (0, _) if self.campaign.model.is_some() => self.walk(node),
            (roll, Some((node, hint))) if roll < if node.written.is_empty() { 8 } else { 4 } => {
                self.revise(node, *hint)
            }
            _ => self.extend(Arc::clone(node)),
        }
    }

    /// An entry, the newer the likelier, and a comparison that it came closest to passing.
    pub(super) fn pick(&mut self) -> Option<(Arc<Node>, Option<[U256; 2]>)> {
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

    /// Changes one step of a sequence, mostly the last, and runs it again from there.
    fn revise(&mut self, end: &Node, hint: Option<[U256; 2]>) -> Result<(), StateError> {
        let links: Vec<_> = end.links().take(end.length - self.campaign.start.length).collect();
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
                from: from.index(),
                action: call_index((entrance.kind, role)),
                to: Situation(self.ending, role).index(),
                rewards,
            });
        }
        Ok(())
    }

    fn choose(&mut self, situation: Situation) -> (&'a Entrance, Role) {
        let Campaign { interface, actions, options, standing, .. } = self.campaign;
        let entrances = &interface.own;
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
                if let Some((kind, role)) =
                    standing.table.choose(situation.index(), actions, call_index, rng)
                    && let Some(entrance) =
                        entrances.iter().filter(|entrance| entrance.kind == kind).choose(rng) =>
            {
                return (entrance, role);
            }
            _ => {}
        }
        let role = if rng.random() {
            situation.1
        } else {
            Role::VARIANTS[rng.random_range(0..Role::VARIANTS.len())]
        };
        (self.plain_mutator().entrance(), role)
    }

    /// Now and then, a function that is known to read what the last step wrote.
    fn reader_of(&mut self, node: &Node) -> Option<&'a Entrance> {
        let key = node.written.choose(&mut self.rng).filter(|_| self.rng.random())?;
        let reader = self.campaign.standing.readers.get(key)?.iter().choose(&mut self.rng)?;
        self.campaign.interface.find(*reader)
    }

    /// In that role, mostly the one who made the step before.
    fn sender(&mut self, node: &Node, role: Role) -> Address {
        let last = node.link.as_ref().map(|(_, step)| step.from);
        last.filter(|last| Role::of(*last) == role && self.rng.random_ratio(3, 4))
            .unwrap_or_else(|| self.plain_mutator().sender(role))
    }

    /// Fills in a skeleton from the model, handing values from call to call as history did.
    fn walk(&mut self, node: &Arc<Node>) -> Result<(), StateError> {
        let (Some(model), mut node) = (&self.campaign.model, Arc::clone(node)) else {
            return Ok(());
        };
        let skeleton = model.skeleton(&mut self.rng);
        let role = Role::VARIANTS[self.rng.random_range(0..Role::VARIANTS.len())];
        for entrance in
            skeleton.into_iter().filter_map(|function| self.campaign.interface.find(function))
        {
            let sender = self.sender(&node, role);
            let mut step = self.mutator(&node).call(entrance, sender);
            model.bind(&mut step, &node);
            node = self.play(&node, step)?;
        }
        self.extend(node)
    }
}
