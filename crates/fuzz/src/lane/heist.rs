//! Episodes that look for a theft: a stranger makes a few moves, and then cashes out.
//!
//! Coverage does not lead there, as a theft mostly takes ways that honest users take too.

use super::Lane;
use crate::{
    Campaign, Exploration,
    assets::Flow,
    learning::{Lesson, Opening, Position},
    moves::{self, Move},
    mutation::{DAY, MAX_INNER_CALLS, YEAR},
    values::scaled,
};
use alloy_primitives::{Address, U256};
use itertools::Itertools;
use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom},
};
use std::sync::Arc;
use strum::VariantArray;
use substate_evm::{State, StateError};
use substate_sequence::{
    AGENT, InnerCall, Node, Reaction, STRANGER, Step, accomplice_of, as_address, token, word_of,
};

const MAX_OPENINGS: usize = 3;
const MAX_IMITATED: usize = 5;
/// The first deposits that leave a vault with next to no shares, with or without locked ones.
const SEEDS: [u64; 4] = [1, 1, 2, 1001];

type Outcome = Result<Option<Arc<Node>>, StateError>;

impl Opening {
    /// How often it is chosen at random.
    const fn weight(self) -> u32 {
        match self {
            Self::Pay | Self::Trade => 6,
            Self::CallBack | Self::Sandwich => 4,
            Self::Improvise => 3,
            Self::Poke | Self::Take => 2,
            Self::Imitate | Self::Donate | Self::FrontRun => 1,
        }
    }

    /// The opening that a call with this effect on the purse is.
    const fn of(Flow { gained, paid }: Flow) -> Self {
        match (gained != 0, paid != 0) {
            (false, true) => Self::Pay,
            (true, true) => Self::Trade,
            (true, false) => Self::Take,
            (false, false) => Self::Poke,
        }
    }
}

impl Campaign<'_> {
    /// Whether a move has a contract that is not under test pay out what it was, or is, paid for.
    fn is_swap(&self, known: &Move) -> bool {
        let pool = known.step.to;
        known.flow.gained != 0
            && known.amount.is_some()
            && !self.recording.boundary.contains(&pool)
            && !self.assets.is_plain_token(pool)
    }
}

impl<'a> Lane<'a, '_> {
    pub(super) fn has_loot(&self) -> bool {
        let Campaign { assets, standing, senders, options, .. } = self.campaign;
        let is_paid_out = standing.moves.plain.iter().any(|known| known.flow.gained != 0);
        senders.has_strangers
            && options.oracles.iter().any(|oracle| oracle.is_theft())
            && (is_paid_out || !assets.tokens.is_empty())
    }

    pub(super) fn heist(&mut self) -> Result<(), StateError> {
        let is_plain = |node: &Arc<Node>| {
            node.is_unprivileged()
                && node.has_succeeded
                && !node.links().any(|(_, step)| step.waits())
        };
        let picked = if self.rng.random_ratio(1, 4) { self.pick() } else { None };
        let picked = picked.map(|(node, _)| node).filter(is_plain);
        let last_sender = picked.as_ref().and_then(|node| Some(node.link.as_ref()?.1.from));
        let mut actor =
            last_sender.unwrap_or(if self.rng.random_ratio(1, 4) { STRANGER } else { AGENT });
        let mut node = picked.unwrap_or_else(|| Arc::clone(&self.campaign.start));

        // Books that are not brought up to date go stale only as time passes.
        self.idle_seconds = [0, 0, 0, DAY, 30 * DAY][self.rng.random_range(0..5)];
        self.idle_after = self.campaign.start.length;

        let [entries, faults] = [self.result.entries.len(), self.result.faults.len()];
        let mut lessons = Vec::new();
        let mut from = self.position(&node)?;
        for _ in 0..self.rng.random_range(1..=MAX_OPENINGS) {
            let opening = self.choose_opening(from);
            if opening == Opening::CallBack {
                actor = AGENT;
            }
            let Some(after) = self.open(opening, &node, actor)? else {
                lessons.push((from, opening, from));
                continue;
            };
            node = after;
            let to = self.position(&node)?;
            lessons.push((std::mem::replace(&mut from, to), opening, to));
            if matches!(opening, Opening::FrontRun | Opening::Sandwich) {
                break;
            }
        }
        // What has been paid in may be locked, or earn something, for a time.
        if self.idle_seconds == 0 && from.has_paid_in && self.rng.random_ratio(1, 4) {
            self.idle_seconds = if self.rng.random() { 30 * DAY } else { YEAR };
            self.idle_after = node.length;
        }
        self.cash_out(node, actor)?;
        self.idle_seconds = 0;
        let rewards = [self.result.entries.len() > entries, self.result.faults.len() > faults];
        self.result.heist_lessons.extend(lessons.into_iter().map(|(from, opening, to)| Lesson {
            from: from.index(),
            action: opening as usize,
            to: to.index(),
            rewards,
        }));
        Ok(())
    }

    fn position(&mut self, node: &Node) -> Result<Position, StateError> {
        let Campaign { assets, purse, standing, .. } = self.campaign;
        let flow = assets.purse(node, self.runner)?.since(purse);
        Ok(Position {
            has_paid_in: flow.paid != 0,
            holds_more: flow.gained != 0,
            is_called_back: !standing.moves.calling_back.is_empty(),
            was_in_callback: node.links().any(|(_, step)| {
                matches!(step.reaction, Reaction::Act { .. } | Reaction::Reenter { .. })
            }),
        })
    }

    fn choose_opening(&mut self, position: Position) -> Opening {
        let Campaign { standing, assets, options, .. } = self.campaign;
        let is_possible = |opening: &Opening| match opening {
            Opening::Imitate | Opening::Improvise => true,
            Opening::Donate => !assets.tokens.is_empty(),
            Opening::CallBack => position.is_called_back,
            Opening::Sandwich => standing.moves.plain.iter().any(|it| self.campaign.is_swap(it)),
            Opening::FrontRun => !position.has_paid_in && !position.holds_more,
            _ => standing.moves.plain.iter().any(|known| Opening::of(known.flow) == *opening),
        };
        let possible = Opening::VARIANTS.iter().copied().filter(is_possible).collect_vec();
        if options.exploration == Exploration::Learned
            && let Some(opening) =
                standing.heists.choose(position.index(), &possible, |it| it as usize, &mut self.rng)
        {
            return opening;
        }
        *possible
            .choose_weighted(&mut self.rng, |opening| opening.weight())
            .expect("some are always possible")
    }

    fn open(&mut self, opening: Opening, node: &Arc<Node>, actor: Address) -> Outcome {
        match opening {
            Opening::Imitate => self.imitate(node, actor),
            Opening::Improvise => {
                let entrance = self.plain_mutator().entrance();
                let step = self.mutator(node).call(entrance, actor);
                self.attempt(node, Step { wait_seconds: 0, context: None, ..step })
            }
            Opening::Donate => {
                let asset = self.rng.random_range(1..=self.campaign.assets.tokens.len());
                let amount = self.amount_of(asset, node, actor)?;
                let to = self.campaign.recording.boundary[0];
                let others = &self.campaign.surroundings.neighbours;
                let to =
                    others.choose(&mut self.rng).filter(|_| self.rng.random()).map_or(to, |it| *it);
                self.attempt(node, self.payment(asset, actor, to, amount))
            }
            Opening::CallBack => self.call_back(node),
            Opening::FrontRun => self.front_run(node, actor),
            Opening::Sandwich => self.sandwich(node, actor),
            _ => self.make_move(|known| Opening::of(known.flow) == opening, node, actor),
        }
    }

    /// Makes one of the moves that fit with a new amount, or else as it has worked before.
    fn make_move(
        &mut self,
        fits: impl Fn(&Move) -> bool,
        node: &Arc<Node>,
        actor: Address,
    ) -> Outcome {
        let Some(known) = self.known_move(fits) else { return Ok(None) };
        let step = self.sized(known, node, actor)?;
        match self.attempt(node, step)? {
            None => self.attempt(node, known.by(actor)),
            after => Ok(after),
        }
    }

    fn sandwich(&mut self, node: &Arc<Node>, actor: Address) -> Outcome {
        let boundary = &self.campaign.recording.boundary;
        let pays_in = |known: &Move| known.flow.paid != 0 && boundary.contains(&known.step.to);
        if self.rng.random() {
            let Some(node) = self.make_move(pays_in, node, actor)? else { return Ok(None) };
            return self.move_price(&node, actor);
        }
        let Some(node) = self.move_price(node, actor)? else { return Ok(None) };
        self.make_move(pays_in, &node, actor)
    }

    /// Sells a pool about as much of an asset as it holds.
    fn move_price(&mut self, node: &Arc<Node>, actor: Address) -> Outcome {
        let campaign = self.campaign;
        let Some(swap) = self.known_move(|it| campaign.is_swap(it)) else { return Ok(None) };
        let is_paid_first = swap.flow.paid == 0;
        let assets = (0..=campaign.assets.tokens.len()).filter(|asset| match is_paid_first {
            true => swap.flow.gained & 1 << asset == 0,
            false => swap.flow.paid & 1 << asset != 0,
        });
        let pool = swap.step.to;
        let reserves: Vec<_> = assets
            .map(|asset| Ok((asset, self.holding(pool, asset, node)?)))
            .try_collect::<_, _, StateError>()?;
        let Some(&(asset, reserve)) = reserves.iter().max_by_key(|(_, reserve)| *reserve) else {
            return Ok(None);
        };
        let amount = (reserve >> 2usize).saturating_shl(self.rng.random_range(0..5));
        if is_paid_first {
            let paid = self.attempt(node, self.payment(asset, actor, pool, amount))?;
            return paid.map_or(Ok(None), |paid| self.make_most_of(swap, &paid, actor));
        }
        let mut step = swap.by(actor);
        swap.amount.inspect(|place| place.set(&mut step, amount));
        self.attempt(node, step)
    }

    /// What an account has of an asset.
    fn holding(&mut self, owner: Address, asset: usize, node: &Node) -> Result<U256, StateError> {
        Ok(match asset.checked_sub(1).map(|token| self.campaign.assets.tokens[token].address) {
            Some(token) => self.runner.balance_of(node, token, owner)?.unwrap_or_default(),
            None => self.runner.state_after(node).account(owner)?.unwrap_or_default().balance,
        })
    }

    /// One of the moves that fit. The contracts under test get at least half of the choices, and
    /// merely giving tokens away is no move.
    pub(super) fn known_move(&mut self, fits: impl Fn(&Move) -> bool) -> Option<&'a Move> {
        let Campaign { standing, recording, .. } = self.campaign;
        let is_giving_away = |known: &Move| {
            known.flow.gained == 0
                && known.flow.paid != 0
                && known.step.function().selector.is_some_and(|it| token::MOVES.contains(&it))
        };
        let fitting =
            standing.moves.plain.iter().filter(|known| fits(known) && !is_giving_away(known));
        let own = fitting.clone().filter(|known| recording.boundary.contains(&known.step.to));
        let own = if self.rng.random() { own.choose(&mut self.rng) } else { None };
        own.or_else(|| fitting.choose(&mut self.rng))
    }

    /// A move with a new amount.
    fn sized(&mut self, known: &Move, node: &Node, actor: Address) -> Result<Step, StateError> {
        let mut step = known.by(actor);
        // Books can go wrong when something changes hands between the stranger and its contract.
        let last_address = step.words().positions(|word| as_address(word).is_some()).last();
        if let Some(position) =
            last_address.filter(|_| known.flow == Flow::default() && self.rng.random())
        {
            step.set_word(position, word_of(accomplice_of(actor)));
        }
        let Some(place) = known.amount else { return Ok(step) };
        let assets = if known.flow.paid != 0 { known.flow.paid } else { known.flow.gained };
        let amount = match self.rng.random_range(0..8) {
            0 => scaled(place.of(&step), &mut self.rng),
            1 => self.mutator(node).values.word(),
            _ if assets == 0 && self.rng.random() => self.mutator(node).values.word(),
            _ if assets == 0 => node.values.choose(&mut self.rng).copied().unwrap_or_default(),
            _ => self.amount_of(assets.trailing_zeros() as usize, node, actor)?,
        };
        place.set(&mut step, amount);
        Ok(step)
    }

    /// A part of what the actor has of an asset, of what it has gained, or of what the contracts hold.
    fn amount_of(&mut self, asset: usize, node: &Node, actor: Address) -> Result<U256, StateError> {
        let Campaign { assets, purse, recording, .. } = self.campaign;
        let surplus = assets.purse(node, self.runner)?.0[asset].saturating_sub(purse.0[asset]);
        let (own, reserve) = match asset.checked_sub(1).map(|token| &assets.tokens[token]) {
            Some(token) => {
                let (address, key) = token.balance_slots[usize::from(actor == AGENT)];
                (self.runner.state_after(node).slot(address, key)?, token.largest_reserve)
            }
            None => {
                let account = self.runner.state_after(node).account(recording.boundary[0])?;
                (self.plain_mutator().values.amount(), account.unwrap_or_default().balance)
            }
        };
        let whole = match self.rng.random_range(0..4) {
            0 | 1 if !surplus.is_zero() => surplus,
            0 | 2 if !reserve.is_zero() => reserve,
            _ => own,
        };
        Ok(scaled(whole, &mut self.rng))
    }

    /// A plain payment of an asset.
    pub(super) fn payment(&self, asset: usize, from: Address, to: Address, amount: U256) -> Step {
        match asset.checked_sub(1).map(|token| self.campaign.assets.tokens[token].address) {
            Some(token) => Step::call(from, token, token::TRANSFER, &[word_of(to), amount]),
            None => Step { from, to, value: amount, ..Step::default() },
        }
    }

    /// Makes some of one user's recorded calls, in their order.
    fn imitate(&mut self, node: &Arc<Node>, actor: Address) -> Outcome {
        let calls = &self.campaign.recording.calls;
        let Some(first) = (0..calls.len()).choose(&mut self.rng) else { return Ok(None) };
        let user = calls[first].step.from;
        let own = calls[first..].iter().filter(|call| call.succeeded && call.step.from == user);
        let mut end = Arc::clone(node);
        for call in own.take(self.rng.random_range(1..=MAX_IMITATED)) {
            end = self.play(&end, moves::by(&call.step, actor))?;
        }
        Ok((end.length > node.length).then_some(end))
    }

    /// Borrows, say, and makes other moves before it repays.
    fn call_back(&mut self, node: &Arc<Node>) -> Outcome {
        let Campaign { standing, assets, .. } = self.campaign;
        let Some(known) = standing.moves.calling_back.choose(&mut self.rng) else {
            return Ok(None);
        };
        let asset = self.rng.random_range(0..=assets.tokens.len().saturating_mul(2)).div_ceil(2);
        let mut step = known.step.clone();
        if let Some(place) = known.amount.filter(|_| self.rng.random_ratio(3, 4)) {
            place.set(&mut step, self.amount_of(asset, node, AGENT)?);
        }
        let loan = known.amount.map_or(U256::ZERO, |place| place.of(&step));

        // Each call goes with how to make it pay more.
        let mut calls = Vec::new();
        for _ in 0..self.rng.random_range(1..MAX_INNER_CALLS) {
            calls.push(match self.known_move(|_| true).filter(|_| self.rng.random_ratio(7, 8)) {
                Some(inner) => {
                    let mut call = self.sized(inner, node, AGENT)?;
                    if let Some(place) = inner.amount.filter(|_| self.rng.random()) {
                        place.set(&mut call, loan);
                    }
                    (call, inner.amount)
                }
                None => (self.mutator(node).inner_call().into(), None),
            });
            if self.rng.random() {
                break;
            }
        }
        if self.rng.random() {
            let place = if asset == 0 { moves::Amount::Value } else { moves::Amount::Word(1) };
            calls.push((self.payment(asset, AGENT, step.to, loan), Some(place)));
        }
        let with = |calls: &[(Step, _)]| {
            let calls = calls.iter().map(|(call, _)| InnerCall::from(call.clone())).collect();
            Step { reaction: Reaction::of(calls, step.reaction.returns()), ..step.clone() }
        };
        if let after @ Some(_) = self.attempt(node, with(&calls))? {
            return Ok(after);
        }
        // What the last check has found lacking may be a fee.
        let lack = self.last_comparisons().next().map(|[one, other]| one.abs_diff(other));
        let (Some((last, Some(place))), Some(lack)) = (calls.last_mut(), lack) else {
            return Ok(None);
        };
        place.set(last, place.of(last).saturating_add(lack));
        self.attempt(node, with(&calls))
    }

    /// Makes a user's payment first with next to nothing, and donates, so that the user gets too little.
    fn front_run(&mut self, node: &Arc<Node>, actor: Address) -> Outcome {
        let Campaign { recording, standing, senders, assets, .. } = self.campaign;
        let payments =
            recording.calls.iter().filter(|it| it.succeeded && senders.allow(it.step.from));
        let payments = payments.filter_map(|call| {
            let is_alike = |known: &&Move| {
                known.step.function() == call.step.function() && known.flow.paid != 0
            };
            let known = standing.moves.plain.iter().find(is_alike)?;
            Some((&call.step, known.amount?, known.flow.paid.trailing_zeros() as usize))
        });
        let Some((payment, place, asset)) = payments.choose(&mut self.rng) else { return Ok(None) };
        let amount = place.of(payment);

        let mut seed = moves::by(payment, actor);
        place.set(&mut seed, U256::from(SEEDS[self.rng.random_range(0..SEEDS.len())]));
        let Some(node) = self.attempt(node, seed)? else { return Ok(None) };
        let gift = scaled(amount, &mut self.rng);
        let donation = self.payment(asset, actor, payment.to, gift);
        let Some(mut node) = self.attempt(&node, donation)? else { return Ok(None) };
        if let Some(token) = asset.checked_sub(1).map(|token| assets.tokens[token].address) {
            let approval =
                Step::call(payment.from, token, token::APPROVE, &[word_of(payment.to), amount]);
            node = self.play(&node, approval)?;
        }
        self.attempt(&node, payment.clone())
    }
}
