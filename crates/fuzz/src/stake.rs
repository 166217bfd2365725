//! What the strangers start with: some of each token, and approvals.
//!
//! A plain token of others is simply written into their balances, as if they had bought it. A token
//! under test, or a receipt, has to come from a holder, or else its contract's books would be wrong.

use crate::{
    Recording,
    assets::{Assets, Location, Token},
    surroundings::Surroundings,
};
use alloy_primitives::{Address, U256};
use itertools::Itertools;
use substate_evm::{Overlay, State, StateError};
use substate_sequence::{AGENT, Loss, Node, Runner, STRANGER, Step, token, word_of};

/// Moving a pool's price takes several times its reserve.
const RESERVES: u64 = 8;
const LEAST_TOKENS: u64 = 1000;
/// A holder gives each of the two this part of its balance.
const HOLDERS_PARTS: u64 = 5;

/// A change to the state that sequences start from.
#[derive(Clone, Debug)]
pub(crate) enum Grant {
    Tokens { each: Loss, balance_slots: [Location; 2], supply_slot: Option<Location> },
    Approvals { token: Address, slots: Vec<(Location, U256)> },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Stake {
    pub(crate) grants: Vec<Grant>,
    /// The transfers that every sequence begins with.
    pub(crate) transfers: Vec<Step>,
}

impl Grant {
    /// What the strangers are given, in words.
    pub(crate) fn describe_all(grants: &[Self]) -> Vec<String> {
        let descriptions = grants.iter().map(|grant| match grant {
            Self::Tokens { each, .. } => each.to_string(),
            Self::Approvals { token, .. } => format!("approvals given for the token {token:#x}"),
        });
        descriptions.collect()
    }
}

/// A state with some grants laid over it.
pub(crate) fn granted<S: State>(grants: &[Grant], base: S) -> Result<Overlay<S>, StateError> {
    let mut state = Overlay::new(base);
    for grant in grants {
        match grant {
            Grant::Tokens { each, balance_slots, supply_slot } => {
                for &(address, key) in balance_slots {
                    state.set_slot(address, key, each.amount);
                }
                if let Some((address, key)) = *supply_slot {
                    state.account(address)?;
                    let supply = state.slot(address, key)?;
                    state.set_slot(address, key, supply.saturating_add(each.amount << 1));
                }
            }
            Grant::Approvals { slots, .. } => {
                slots
                    .iter()
                    .for_each(|&((address, key), value)| state.set_slot(address, key, value));
            }
        }
    }
    Ok(state)
}

impl Stake {
    /// One stake for each token. `holders` are the accounts that can send transactions.
    pub(crate) fn all(
        recording: &Recording<'_>,
        surroundings: &Surroundings,
        assets: &Assets,
        holders: &[Address],
        runner: &mut Runner<'_>,
    ) -> Result<Vec<Self>, StateError> {
        let spenders = recording.boundary.iter().chain(&surroundings.neighbours).copied();
        let spenders = spenders
            .filter(|it| recording.boundary.first() == Some(it) || !assets.is_plain_token(*it));
        let spenders = spenders.collect_vec();
        let mut stakes = Vec::new();
        for token in &assets.tokens {
            let mut stake = Self::default();
            stake.grants.extend(approvals(token.address, &spenders, runner)?);
            let is_plain = !token.is_receipt && recording.boundary[0] != token.address;
            if !is_plain || recording.boundary.contains(&token.address) {
                stake.transfers = transfers(token.address, holders, runner)?;
            }
            if is_plain && stake.transfers.is_empty() {
                stake.grants.splice(0..0, purchase(token, runner)?);
            }
            stakes.push(stake);
        }
        Ok(stakes)
    }

    pub(crate) fn with(&self, more: &Self) -> Self {
        Self {
            grants: [&self.grants[..], &more.grants].concat(),
            transfers: [&self.transfers[..], &more.transfers].concat(),
        }
    }
}

fn approvals(
    token: Address,
    spenders: &[Address],
    runner: &mut Runner<'_>,
) -> Result<Option<Grant>, StateError> {
    let start = Node::start();
    let mut slots = Vec::new();
    for (owner, &spender) in [STRANGER, AGENT].into_iter().cartesian_product(spenders) {
        let approval = Step::call(owner, token, token::APPROVE, &[word_of(spender), U256::MAX]);
        let ran = runner.run(&start, &approval, &mut ())?;
        for write in ran.success().into_iter().flat_map(|effects| &effects.output.writes) {
            slots.extend(write.storage.iter().map(|slot| ((write.address, slot.key), slot.value)));
        }
    }
    Ok((!slots.is_empty()).then_some(Grant::Approvals { token, slots }))
}

/// From the holder that has the most.
fn transfers(
    token: Address,
    holders: &[Address],
    runner: &mut Runner<'_>,
) -> Result<Vec<Step>, StateError> {
    let start = Node::start();
    let mut richest = (U256::ZERO, Address::ZERO);
    for &holder in holders {
        richest =
            richest.max((runner.balance_of(&start, token, holder)?.unwrap_or_default(), holder));
    }
    let (balance, holder) = richest;
    let amount = balance / U256::from(HOLDERS_PARTS);
    let steps = [STRANGER, AGENT]
        .map(|to| Step::call(holder, token, token::TRANSFER, &[word_of(to), amount]));
    let is_possible = !amount.is_zero() && runner.follow(&steps)?.has_succeeded;
    Ok(if is_possible { steps.into() } else { Vec::new() })
}

/// `None` unless the token then lets the stranger transfer it.
fn purchase(token: &Token, runner: &mut Runner<'_>) -> Result<Option<Grant>, StateError> {
    let wanted = token.largest_reserve.saturating_mul(U256::from(RESERVES));
    let mut amount = wanted.max(token.unit() * U256::from(LEAST_TOKENS));
    if token.supply >= token.largest_reserve && !token.supply.is_zero() {
        amount = amount.min(token.supply >> 1);
    }
    let (address, key) = token.balance_slots[0];
    let transfer =
        Step::call(STRANGER, token.address, token::TRANSFER, &[word_of(AGENT), amount >> 4]);
    let ran = runner.run(&Node::start().with_slot(address, key, amount), &transfer, &mut ())?;
    Ok(ran.has_written().then_some(Grant::Tokens {
        each: Loss { token: Some(token.address), amount, decimals: token.decimals },
        balance_slots: token.balance_slots,
        supply_slot: token.supply_slot,
    }))
}
