//! The variations that a step invites by what it has just done.

use super::Lane;
use crate::{
    interface::Kind,
    moves::Move,
    mutation::{MAX_INNER_CALLS, Role, YEAR},
};
use alloy_primitives::{B256, U256};
use rand::{RngExt, seq::IteratorRandom};
use std::sync::Arc;
use substate_evm::StateError;
use substate_sequence::{
    AGENT, BLOCK_SECONDS, BranchKind, CalleeFault, Context, MAX_STEP_GAS, Node, Ran, Reaction,
    STRANGER, Step,
};

/// A block's hash can be read for 256 blocks.
const SECONDS_UNTIL_NO_HASH: u32 = 258 * BLOCK_SECONDS as u32;

const MAX_REENTRIES: usize = 8;

impl Lane<'_, '_> {
    pub(super) fn follow_up(
        &mut self,
        before: &Arc<Node>,
        step: &Step,
        ran: &Ran,
        has_new_way: bool,
    ) -> Result<(), StateError> {
        let mut variations = Vec::new();
        if self.probe.lacks_gas
            && self.spare_gas > 0
            && step.gas.is_none()
            && step.context.is_none()
        {
            let most = self.runner.env.gas_limit.min(MAX_STEP_GAS);
            variations.extend(
                (most > self.runner.gas_limit).then(|| Step { gas: Some(most), ..step.clone() }),
            );
        }
        let has_failed = ran.success().is_none();
        // Chance ends the tries where no price would do.
        if has_failed
            && let Some(value) = self.asked_price(step.value)
            && self.rng.random()
        {
            variations.push(Step { value, ..step.clone() });
        }
        if has_new_way {
            let reactions = self.reactions(step, has_failed).into_iter();
            variations.extend(reactions.map(|reaction| Step { reaction, ..step.clone() }));
            variations.extend(self.conditions(step, has_failed));
            // A payee that cannot be paid matters when it blocks someone else's call.
            if self.probe.calls_agent && step.is_by_stranger() && step.reaction == Reaction::Accept
            {
                let from = self.plain_mutator().sender(Role::Recorded);
                variations.push(Step { from, reaction: Reaction::SpendGas, ..step.clone() });
            }
        }
        variations.into_iter().try_for_each(|variation| self.play(before, variation).map(drop))
    }

    /// After a step that has come closer to an invariant's bound: the same step with what is
    /// lacking, or as much as it takes, and the same step once more.
    pub(super) fn press_on(
        &mut self,
        before: &Arc<Node>,
        step: &Step,
        after: &Arc<Node>,
        gap: U256,
    ) -> Result<(), StateError> {
        let entrance = self.campaign.interface.find(step.function());
        if let Some(place) = Move::new(step, Default::default(), &[], entrance).amount {
            let mut larger = step.clone();
            let amount = place.of(step).saturating_add(gap).saturating_add(U256::ONE);
            place.set(&mut larger, amount);
            if self.attempt(before, larger.clone())?.is_none()
                && let Some(limit) = self.limit_of(amount).filter(|limit| *limit > place.of(step))
            {
                place.set(&mut larger, limit);
                return self.play(before, larger).map(drop);
            }
        }
        self.play(after, step.clone()).map(drop)
    }

    /// What the step has just failed to match its ether with, as in `require(msg.value == price)`.
    fn asked_price(&self, paid: U256) -> Option<U256> {
        let sides = self.last_comparisons().next().filter(|sides| !sides.contains(&U256::ZERO))?;
        sides.into_iter().find(|side| *side != paid).filter(|_| sides.contains(&paid))
    }

    /// The lower value that the step has just failed to match an amount with, if there is one.
    pub(super) fn limit_of(&self, amount: U256) -> Option<U256> {
        let [one, other] = self.last_comparisons().take(2).find(|sides| sides.contains(&amount))?;
        Some(one.min(other)).filter(|limit| *limit < amount && !limit.is_zero())
    }

    fn reactions(&mut self, step: &Step, has_failed: bool) -> Vec<Reaction> {
        let mut reactions = Vec::new();
        if !self.probe.calls_agent {
            return reactions;
        }
        if step.reaction == Reaction::Accept {
            let again = Reaction::Reenter { to: step.to, data: step.data.clone() };
            reactions.extend([Reaction::Refuse, Reaction::SpendGas, again]);
        }
        if has_failed && !matches!(step.reaction, Reaction::Refuse | Reaction::SpendGas) {
            // Many callbacks must return their own selector. Others fail at a comparison with the word.
            let selector =
                self.probe.callback.map(|selector| B256::right_padding_from(&selector[..]));
            let checked = self.last_comparisons().take(2).flatten().map(B256::from);
            let answers =
                selector.into_iter().chain(checked).filter(|it| it[..] != step.reaction.returns());
            reactions
                .extend(answers.map(|answer| Reaction::of(step.reaction.calls(), answer.into())));
        }
        // Whatever else the contract can do may be open while it waits for the answer.
        let calls = step.reaction.calls();
        let is_acting = !matches!(step.reaction, Reaction::Refuse | Reaction::SpendGas);
        if is_acting && calls.len() < MAX_INNER_CALLS {
            let entrances = self.campaign.interface.own.iter().filter(|it| it.kind != Kind::View);
            for entrance in entrances.sample(&mut self.rng, MAX_REENTRIES) {
                let call = self.plain_mutator().call(entrance, AGENT).into();
                reactions
                    .push(Reaction::of([&calls[..], &[call]].concat(), step.reaction.returns()));
            }
        }
        reactions
    }

    fn conditions(&self, step: &Step, has_failed: bool) -> Vec<Step> {
        let mut steps = Vec::new();
        if !step.waits() {
            let waits =
                [(self.probe.reads_time, YEAR), (self.probe.reads_block, SECONDS_UNTIL_NO_HASH)];
            let waits = waits.into_iter().filter(|(is_read, _)| *is_read);
            steps.extend(waits.map(|(_, wait_seconds)| Step { wait_seconds, ..step.clone() }));
        }
        if !has_failed && step.context.is_none() && self.campaign.options.uses_contexts {
            let callees = self.probe.callees.iter().copied().filter(|callee| *callee != STRANGER);
            let faults =
                callees.map(|address| Context::Callee { address, fault: CalleeFault::Reverts });
            steps.extend(faults.map(|fault| Step { context: Some(fault), ..step.clone() }));
        }
        steps
    }

    /// The sides of the comparisons that the step has jumped on, the last first.
    pub(super) fn last_comparisons(&self) -> impl Iterator<Item = [U256; 2]> {
        let branches = self.probe.branches.iter().rev();
        let compared = branches.filter(|it| it.kind == BranchKind::Jump && it.compared_at != 0);
        compared.map(|branch| branch.operands)
    }
}
