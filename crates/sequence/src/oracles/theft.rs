//! Strangers who end with more of one asset and no less of any other.
//!
//! That alone does not make a theft. Reruns with some steps left out or changed tell it from a
//! gift, from interest, and from a loan against tokens that stay in the borrower's hands.

use super::{PLAIN_SLOTS, victim};
use crate::{
    AGENT, Fault, Loss, Node, Oracle, Runner, STRANGER, Step, WEALTH, fault::Proof, token, word_of,
};
use alloy_primitives::{Address, U256};
use itertools::Itertools;
use std::{collections::BTreeSet, sync::Arc};
use substate_evm::{Call, Observer, StateError};

/// A victim may approve, and pay in.
pub(crate) const MAX_VICTIMS_STEPS: usize = 2;
/// Over a longer time, loans go bad and offers lapse, and gains from that are by design.
const MAX_IDLE_SECONDS: u32 = 30 * 86_400;
const MAX_CONTRACTS: usize = 64;
/// A transfer changes the payer's entry and the payee's.
const ENTRIES_OF_A_TRANSFER: usize = 2;

pub(crate) fn settle(
    oracle: Oracle,
    boundary: &[Address],
    steps: &[Step],
    runner: &mut Runner<'_>,
) -> Result<Option<Fault>, StateError> {
    let mut entered = Entered::default();
    let mut nodes = vec![Node::start()];
    for step in steps {
        let before = &nodes[nodes.len() - 1];
        let ran = runner.run(before, step, &mut entered)?;
        nodes.push(before.after(step.clone(), &ran).into());
    }
    let end = Arc::clone(&nodes[steps.len()]);
    let stake = end.stake_steps;
    if end.strangers_wealth() < WEALTH
        || !end.is_unprivileged() && !victim::is_cheated(steps, stake, runner)?
    {
        return Ok(None);
    }

    let start = Arc::clone(&nodes[stake]);
    let mut tokens = Vec::new();
    for contract in entered.0 {
        if runner.strangers_balance(&start, contract)?.is_some() {
            tokens.push(contract);
        }
    }
    let mut audit = Audit { oracle, start, tokens, steps: &steps[stake..], runner };
    let Some(mut taken) = audit.taken(&end)? else { return Ok(None) };
    let nodes = &nodes[stake..];
    if audit.is_pledged(&end)? || audit.is_gift(boundary, nodes)? {
        return Ok(None);
    }
    let mut earned = U256::ZERO;
    if audit.is_interest(steps, nodes)? {
        earned = audit.without_repeated_payouts(taken, nodes)?;
        taken.amount = taken.amount.saturating_sub(earned);
        if taken.amount.is_zero() {
            return Ok(None);
        }
    }

    let loss = match taken.token {
        Some(token) => Loss { decimals: audit.runner.decimals(&end, token)?, ..taken },
        None => taken,
    };
    let summary = match loss.token {
        Some(_) => format!("A stranger takes {loss}, and ends with no less of anything else."),
        None => format!("A stranger ends with {loss} more than it began with."),
    };
    Ok(Some(Fault {
        summary,
        loss: Some(loss),
        proof: Proof::Gain { tokens: audit.tokens, earned },
    }))
}

/// The contracts that a sequence calls.
#[derive(Default)]
struct Entered(BTreeSet<Address>);

impl Observer for Entered {
    fn enter(&mut self, call: &Call) {
        let is_contract = call.code_bytes > 0 && !call.is_creation && call.address != AGENT;
        if is_contract && self.0.len() < MAX_CONTRACTS {
            self.0.insert(call.address);
        }
    }
}

struct Audit<'a, 'r> {
    oracle: Oracle,
    /// The moment after the stake.
    start: Arc<Node>,
    tokens: Vec<Address>,
    /// The steps from there on.
    steps: &'a [Step],
    runner: &'a mut Runner<'r>,
}

impl Audit<'_, '_> {
    /// By how much the strangers' ether and each of the tokens has grown; `None` if any has shrunk.
    fn gains(&mut self, node: &Node) -> Result<Option<Vec<Loss>>, StateError> {
        let Some(ether) = node.strangers_wealth().checked_sub(WEALTH) else { return Ok(None) };
        let mut gains = vec![Loss::of_ether(ether)];
        for &token in &self.tokens {
            let then = self.runner.strangers_balance(&self.start, token)?.unwrap_or_default();
            let now = self.runner.strangers_balance(node, token)?.unwrap_or_default();
            let Some(amount) = now.checked_sub(then) else { return Ok(None) };
            gains.push(Loss { token: Some(token), amount, decimals: 0 });
        }
        gains.retain(|gain| !gain.amount.is_zero());
        Ok(Some(gains))
    }

    /// The largest gain of the oracle's kind that others have lost. Newly minted tokens are nobody's.
    fn taken(&mut self, node: &Node) -> Result<Option<Loss>, StateError> {
        let mut taken = Vec::new();
        for mut gain in self.gains(node)?.unwrap_or_default() {
            if let Some(token) = gain.token.filter(|_| self.oracle == Oracle::TokenGain) {
                let start = Arc::clone(&self.start);
                let supplies = self.supply(&start, token)?.zip(self.supply(node, token)?);
                let minted = supplies.map_or(U256::MAX, |(then, now)| now.saturating_sub(then));
                gain.amount = gain.amount.saturating_sub(minted);
            }
            if gain.token.is_some() == (self.oracle == Oracle::TokenGain) && !gain.amount.is_zero()
            {
                taken.push(gain);
            }
        }
        Ok(taken.into_iter().max_by_key(|loss| loss.amount))
    }

    fn supply(&mut self, node: &Node, token: Address) -> Result<Option<U256>, StateError> {
        self.runner.view(node, token, token::TOTAL_SUPPLY, &[])
    }

    fn rerun(&mut self, steps: impl IntoIterator<Item = Step>) -> Result<Arc<Node>, StateError> {
        steps.into_iter().try_fold(Arc::clone(&self.start), |node, step| {
            let ran = self.runner.run(&node, &step, &mut ())?;
            Ok(node.after(step, &ran).into())
        })
    }

    /// Whether the stranger can no longer move a token that it could, as with collateral.
    fn is_pledged(&mut self, end: &Node) -> Result<bool, StateError> {
        let holders = [(STRANGER, AGENT), (AGENT, STRANGER)];
        for (&token, (holder, other)) in self.tokens.iter().cartesian_product(holders) {
            let mut can_move = |node: &Node| {
                let balance = self.runner.balance_of(node, token, holder)?.unwrap_or_default();
                let transfer =
                    Step::call(holder, token, token::TRANSFER, &[word_of(other), balance]);
                let is_held = !balance.is_zero();
                let ran = is_held.then(|| self.runner.run(node, &transfer, &mut ())).transpose()?;
                Ok::<_, StateError>(ran.map(|ran| ran.success().is_some()))
            };
            if can_move(end)? == Some(false) && can_move(&self.start)? == Some(true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the strangers gain from other contracts alone, or from a token that mints for free.
    /// Shares that the sequence redeems are no such gift: they are a claim on what others paid in.
    fn is_gift(&mut self, boundary: &[Address], nodes: &[Arc<Node>]) -> Result<bool, StateError> {
        let mut redeemed = Vec::new();
        for token in self.tokens.clone() {
            let supplies: Vec<_> =
                nodes.iter().map(|node| self.supply(node, token)).try_collect()?;
            if !supplies.is_sorted() {
                redeemed.push(token);
            }
        }
        // What the strangers give away, other than to a pool that they then call, would hide a gift.
        let is_called =
            |word| self.steps.iter().any(|it| word_of(it.to) == word && !boundary.contains(&it.to));
        let gives_away = |step: &Step| {
            step.function().selector == Some(token::TRANSFER)
                && !step.words().next().is_some_and(is_called)
        };
        let steps =
            self.steps.iter().filter(|step| !redeemed.contains(&step.to) && !gives_away(step));
        let (inside, outside): (Vec<_>, Vec<_>) =
            steps.cloned().partition(|it| boundary.contains(&it.to));

        let elsewhere = self.rerun(outside)?;
        if self.has_gained(&elsewhere)? {
            return Ok(true);
        }
        let minters =
            if self.oracle == Oracle::TokenGain { self.tokens.clone() } else { Vec::new() };
        for token in minters {
            let minted = self.rerun(inside.iter().filter(|step| step.to == token).cloned())?;
            if self.has_gained(&minted)? && self.taken(&minted)?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_gained(&mut self, node: &Node) -> Result<bool, StateError> {
        Ok(self.gains(node)?.is_some_and(|gains| !gains.is_empty()))
    }

    /// What is left of a gain without the steps that draw a payout once more. Such a step repeats
    /// the one before it at once, and no entry of any contract notes that it was paid.
    fn without_repeated_payouts(
        &mut self,
        gain: Loss,
        nodes: &[Arc<Node>],
    ) -> Result<U256, StateError> {
        let mut kept = Vec::from_iter(self.steps.first().cloned());
        for ([earlier, step], before) in self.steps.array_windows().zip(&nodes[1..]) {
            let is_repeat = !step.waits() && (earlier.to, &earlier.data) == (step.to, &step.data);
            if !is_repeat || self.changes_entries(before, step, gain.token)? {
                kept.push(step.clone());
            }
        }
        if kept.len() == self.steps.len() {
            return Ok(gain.amount);
        }
        let end = self.rerun(kept)?;
        let rest = self.taken(&end)?.filter(|rest| rest.token == gain.token);
        Ok(rest.map_or_default(|rest| rest.amount))
    }

    /// Whether a step changes any mapping or array, but for one transfer of the token.
    fn changes_entries(
        &mut self,
        before: &Node,
        step: &Step,
        token: Option<Address>,
    ) -> Result<bool, StateError> {
        let ran = self.runner.run(before, step, &mut ())?;
        let mut writes = ran.success().into_iter().flat_map(|effects| &effects.output.writes);
        Ok(writes.any(|write| {
            let entries = write.storage.iter().filter(|slot| slot.key >= PLAIN_SLOTS).count();
            entries > if token == Some(write.address) { ENTRIES_OF_A_TRANSFER } else { 0 }
        }))
    }

    /// Whether the gain is pay for time: the strangers had paid in, or it varies with the wait.
    /// It is not if the time may as well pass before they have anything, their stake included.
    fn is_interest(&mut self, all_steps: &[Step], nodes: &[Arc<Node>]) -> Result<bool, StateError> {
        if !self.steps.iter().any(Step::waits) {
            return Ok(false);
        }
        let mut at_once = all_steps.to_vec();
        let idle_seconds = at_once.iter_mut().map(Step::take_wait).fold(0, u32::saturating_add);
        for seconds in [0, idle_seconds.min(MAX_IDLE_SECONDS)] {
            at_once[0].wait_seconds = seconds;
            let end = self.runner.follow(&at_once)?;
            if self.taken(&end)?.is_some() {
                return Ok(false);
            }
        }

        let mut taken_with = |seconds: &dyn Fn(u32) -> u32| {
            let end = self.rerun(self.steps.iter().map(|step| {
                let mut step = step.clone();
                let wait = step.take_wait();
                Step { wait_seconds: if wait > 0 { seconds(wait) } else { 0 }, ..step }
            }))?;
            self.taken(&end)
        };
        let usual = taken_with(&|wait| wait)?;
        let accrues = taken_with(&|wait| wait.saturating_mul(2))? != usual
            || taken_with(&|_| 1)?.is_some_and(|early| Some(early) != usual);
        for node in nodes {
            if self.gains(node)?.is_none() {
                return Ok(true);
            }
        }
        Ok(accrues)
    }
}
