//! The end of a heist: taking out all that can be had, and trading back for what was paid in.

use super::Lane;
use crate::{
    Campaign,
    assets::Flow,
    moves::{Amount, Move},
};
use alloy_primitives::{Address, U256};
use itertools::Itertools;
use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom, SliceRandom},
};
use std::sync::Arc;
use substate_evm::StateError;
use substate_sequence::{AGENT, Node, Step, accomplice_of, token, word_of};

const MAX_TAKES: usize = 4;
const MAX_TRADES: usize = 3;
const MAX_CANDIDATES: usize = 7;
/// How often the range of an amount is halved.
const BISECTIONS: usize = 12;

type Outcome = Result<Option<Arc<Node>>, StateError>;

impl Lane<'_, '_> {
    pub(super) fn cash_out(
        &mut self,
        mut node: Arc<Node>,
        actor: Address,
    ) -> Result<(), StateError> {
        node = self.take_all(node, actor)?;
        for _ in 0..MAX_TRADES {
            let Flow { gained, paid } = self.flow_since_start(&node)?;
            // A receipt is worth nothing until it is redeemed.
            let wanted = if gained & self.campaign.assets.receipts() != 0 { u8::MAX } else { paid };
            let fits = |known: &Move| {
                known.flow.paid != 0
                    && known.flow.paid & !gained == 0
                    && known.flow.gained & wanted != 0
            };
            let after = match self.known_move(fits) {
                Some(trade) => self.make_most_of(trade, &node, actor)?,
                None if gained != 0 && paid != 0 => {
                    self.trade_in_two_steps(gained, &node, actor)?
                }
                None => break,
            };
            node = after.unwrap_or(node);
        }
        Ok(())
    }

    fn flow_since_start(&mut self, node: &Node) -> Result<Flow, StateError> {
        Ok(self.campaign.assets.purse(node, self.runner)?.since(&self.campaign.purse))
    }

    /// Makes some of the moves that only pay out, in any order.
    fn take_all(&mut self, mut node: Arc<Node>, actor: Address) -> Result<Arc<Node>, StateError> {
        let Campaign { standing, assets, recording, gifts, .. } = self.campaign;
        let is_take =
            |known: &&Move| known.flow.is_pure_gain() && !gifts.contains(&known.step.function());
        let mut takes = standing.moves.plain.iter().filter(is_take).collect_vec();
        takes.shuffle(&mut self.rng);
        let mut takes =
            takes.into_iter().unique_by(|it| (it.step.function(), it.flow.gained)).collect_vec();
        takes.truncate(MAX_TAKES);
        // A reward may be claimed twice.
        if let Some(position) = (0..takes.len()).choose(&mut self.rng)
            && takes[position].amount.is_none()
        {
            let again = if self.rng.random() { position } else { takes.len() };
            takes.insert(again, takes[position]);
        }
        let other = accomplice_of(actor);
        let names_other =
            |step: &Step| step.from == other || step.words().contains(&word_of(other));
        let has_accomplice = node.links().take(node.length - node.stake_steps).any(|(_, step)| {
            names_other(step)
                || step.reaction.calls().into_iter().any(|call| names_other(&call.into()))
        });
        for take in takes {
            let taker = if has_accomplice && self.rng.random() { other } else { actor };
            if self.rng.random_ratio(7, 8) {
                node = self.make_most_of(take, &node, taker)?.unwrap_or(node);
            }
        }
        // The contract may have been made to approve the stranger.
        if let Some(token) = assets.tokens.choose(&mut self.rng) {
            let arguments =
                [word_of(recording.boundary[0]), word_of(AGENT), token.largest_reserve >> 3];
            node = self
                .play(&node, Step::call(AGENT, token.address, token::TRANSFER_FROM, &arguments))?;
        }
        Ok(node)
    }

    /// Some pools are paid first, and then asked for the other token.
    fn trade_in_two_steps(&mut self, gained: u8, node: &Arc<Node>, actor: Address) -> Outcome {
        let Campaign { assets, purse, .. } = self.campaign;
        let is_other_way =
            |known: &Move| known.flow.is_pure_gain() && known.flow.gained & gained == 0;
        let Some(take) = self.known_move(is_other_way) else { return Ok(None) };
        let asset = gained.trailing_zeros() as usize;
        let surplus = assets.purse(node, self.runner)?.0[asset] - purse.0[asset];
        let Some(paid) = self.attempt(node, self.payment(asset, actor, take.step.to, surplus))?
        else {
            return Ok(None);
        };
        self.make_most_of(take, &paid, actor)
    }

    /// Makes a move with about the largest amount that works.
    pub(super) fn make_most_of(
        &mut self,
        known: &Move,
        node: &Arc<Node>,
        actor: Address,
    ) -> Outcome {
        let step = known.by(actor);
        let Some(place) = known.amount else { return self.attempt(node, step) };
        let mut too_much = None;
        let mut found = None;
        for amount in self.candidates(place.of(&step), node)? {
            found = self.attempt_with(&step, place, amount, node)?.map(|after| (amount, after));
            if found.is_some() {
                break;
            }
            too_much = Some(amount);
            if let Some(limit) = self.limit_of(amount)
                && let after @ Some(_) = self.attempt_with(&step, place, limit, node)?
            {
                return Ok(after);
            }
        }
        let Some((mut enough, mut best)) = found else { return Ok(None) };
        let mut too_much = too_much.unwrap_or(enough.saturating_shl(32));
        let mut amount = enough.saturating_add(U256::ONE);
        for _ in 0..BISECTIONS {
            match self.attempt_with(&step, place, amount, node)? {
                Some(after) => (enough, best) = (amount, after),
                None => too_much = amount,
            }
            amount = match too_much.bit_len().saturating_sub(enough.bit_len()) {
                bits @ 2.. => enough << (bits / 2),
                _ => enough + (too_much.saturating_sub(enough) >> 1),
            };
            if amount == enough {
                break;
            }
        }
        Ok(Some(best))
    }

    /// Amounts that may be just right, the largest first: what the strangers have paid and gained,
    /// what the last steps have stored, and one that has worked before.
    fn candidates(&mut self, usual: U256, node: &Node) -> Result<Vec<U256>, StateError> {
        let Campaign { assets, purse, .. } = self.campaign;
        let earlier = node.links().take(2).flat_map(|(earlier, _)| &earlier.values);
        let mut stored = node
            .values
            .iter()
            .chain(earlier)
            .copied()
            .filter(|it| it.bit_len() <= 112)
            .collect_vec();
        stored.shuffle(&mut self.rng);
        let moved = assets.purse(node, self.runner)?.differences(*purse);
        let all = moved.chain([usual]).chain(stored).filter(|amount| !amount.is_zero());
        Ok(all.unique().take(MAX_CANDIDATES).sorted().rev().collect())
    }

    /// `None` unless it pays something out, and takes only what the strangers have gained.
    fn attempt_with(
        &mut self,
        step: &Step,
        place: Amount,
        amount: U256,
        node: &Arc<Node>,
    ) -> Outcome {
        let mut step = step.clone();
        place.set(&mut step, amount);
        let Some(after) = self.attempt(node, step)? else { return Ok(None) };
        let assets = &self.campaign.assets;
        let now = assets.purse(&after, self.runner)?;
        let flow = now.since(&assets.purse(node, self.runner)?);
        let is_affordable = flow.paid & now.since(&self.campaign.purse).paid == 0;
        Ok((flow.gained != 0 && is_affordable).then_some(after))
    }
}
