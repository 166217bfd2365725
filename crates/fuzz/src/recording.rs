//! What history has of some contracts: their state at one point, and the calls into them.

use crate::{FuzzError, coverage::Coverage, mutation::Role, tracer::Tracer};
use alloy_primitives::{Address, U256};
use itertools::Itertools;
use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};
use substate_evm::{Capture, Code, EmptyState, Executor, Overlay, State, StateError};
use substate_model::{BlockRecord, StateKey, TxPosition, TxRef};
use substate_replayer::{CodeSource, History, OnUnknown, Plan, StateAt, Subject};
use substate_sequence::{
    Invariant, MAX_STEP_GAS, Node, Probe, Runner, Source, Step, Trial, state_read,
};

/// How many of the blocks that reach the contracts are read, up to the point and after it.
const EARLIER_BLOCKS: usize = 256;
const LATER_BLOCKS: usize = 32;
const LEAST_GAS: u64 = 1_000_000;

/// Contracts at one point in history.
#[derive(Debug)]
pub struct Recording {
    /// The contracts. The first is the one that is asked about.
    pub(crate) boundary: Vec<Address>,
    /// The state is as it was just before this position, which may be past a block's end.
    pub(crate) point: TxPosition,
    pub(crate) block: Arc<BlockRecord>,
    /// The likeliest value of everything, from the nearest substates. A search is too quick to wait
    /// for certain ones, so only what it finds is run on [`Recording::state`].
    pub(crate) guesses: Overlay<EmptyState>,
    /// What invariants read at the start, and is only a guess.
    pub(crate) assumed: BTreeSet<StateKey>,
    /// The gas of each step.
    pub(crate) gas_limit: u64,
    /// From outside the boundary, at any depth, oldest first.
    pub(crate) calls: Vec<RecordedCall>,
    /// The contracts that they call, the most called first.
    pub(crate) callees: Vec<Address>,
    pub(crate) deployer: Option<Address>,
    pub(crate) coverage: Coverage,
    /// Each contract with the accounts whose code it has run.
    delegations: BTreeSet<(Address, Address)>,
}

#[derive(Debug, Default)]
pub(crate) struct RecordedCall {
    pub(crate) step: Step,
    pub(crate) succeeded: bool,
    pub(crate) outputs: Vec<(Source, U256)>,
    pub(crate) loads: Vec<((Address, U256), U256)>,
    pub(crate) stores: Vec<((Address, U256), U256)>,
    pub(crate) gas_used: u64,
    /// How often it called out of the boundary.
    pub(crate) calls_made: u64,
}

impl RecordedCall {
    /// Its gas, loads, stores and calls.
    pub(crate) const fn resources(&self) -> [u64; 4] {
        [self.gas_used, self.loads.len() as u64, self.stores.len() as u64, self.calls_made]
    }
}

impl Recording {
    /// With the calls of the plan's transactions. It starts just before `at`, or else after the
    /// last of those that reaches the contracts.
    pub fn of(
        boundary: Vec<Address>,
        at: Option<TxRef>,
        plan: &Plan,
        history: &History,
    ) -> Result<Self, FuzzError> {
        let at = match at {
            Some(tx) => {
                Some(history.archive().find(tx)?.ok_or(FuzzError::UnknownTransaction(tx))?.1)
            }
            None => None,
        };
        let mut tracer = Tracer::new(&boundary);
        let mut probe = Probe::new(&boundary);
        let mut coverage = Coverage::default();
        let mut after_last = None;
        for number in selected_blocks(&boundary, at, plan)? {
            let block = history.block(number)?;
            for (index, _) in plan.transactions(&block).filter(|(_, tx)| tx.reaches(&boundary)) {
                let subject = Subject::of(&block, index, history.code());
                Executor::with_local(|executor| {
                    subject.observe(executor, &mut tracer)?;
                    let probe = probe.ready_for(&Step::default());
                    subject.observe(executor, probe)
                })?;
                coverage.add(&probe.branches, Role::Recorded);
                after_last = Some(TxPosition { block: number, index: index + 1 });
            }
        }
        let after_last = after_last.ok_or(FuzzError::NoHistory(boundary[0]))?;
        let point = at.unwrap_or(after_last);

        let guesses = nearest_values(&boundary, point, history)?;
        if let Some(&missing) = boundary.iter().find(|own| guesses.own_code(**own).is_none()) {
            return Err(match guesses.has_changed(missing) {
                true => FuzzError::NoCode(missing),
                false => FuzzError::NoHistory(missing),
            });
        }
        let Tracer { calls, callees, deployer, delegations, .. } = tracer;
        let most_gas = calls.iter().map(|call| call.gas_used).max().unwrap_or(0);
        let callees = callees.into_iter().sorted_by_key(|(_, calls)| Reverse(*calls));
        Ok(Self {
            point,
            block: history.block(point.block)?,
            guesses,
            assumed: BTreeSet::new(),
            gas_limit: LEAST_GAS.saturating_add(most_gas.saturating_mul(2)).min(MAX_STEP_GAS),
            calls: calls.into(),
            callees: callees.map(|(address, _)| address).collect(),
            deployer,
            coverage,
            delegations,
            boundary,
        })
    }

    /// Gives the search the certain values of what some invariants read at the start, and requires
    /// that they hold there.
    pub fn settle(&mut self, invariants: &[Invariant], history: &History) -> Result<(), FuzzError> {
        for invariant in invariants {
            let mut ground = Capture::new(self.state(history));
            let holds = Executor::with_local(|executor| {
                invariant.holds(
                    self.boundary[0],
                    &Node::start(),
                    &mut self.runner(executor, &mut ground),
                )
            })?;
            let guesses = ground.state.guesses().clone();
            let read = state_read(&mut ground)?;
            drop(ground);
            if !holds {
                let invariant = invariant.to_string();
                let slot = guesses.iter().find(|key| matches!(key, StateKey::Slot(..)));
                return Err(match slot.or(guesses.first()) {
                    Some(&key) => FuzzError::UnknownAtStart { invariant, key },
                    None => FuzzError::BrokenAtStart(invariant),
                });
            }
            self.guesses.absorb(&read);
            self.assumed.extend(guesses);
        }
        Ok(())
    }

    /// The state at its point: certain where history settles it, and elsewhere as guessed.
    pub(crate) fn state<'a>(&'a self, history: &'a History) -> StateAt<'a> {
        StateAt::new(history, &self.block, self.point.index)
            .with(OnUnknown::Guess(self.guesses.clone()))
    }

    /// Runs sequences that start here, on `ground`.
    pub(crate) fn runner<'a>(
        &'a self,
        executor: &'a mut Executor,
        ground: &'a mut dyn State,
    ) -> Runner<'a> {
        let env = &self.block.env;
        Runner { executor, ground, env, gas_limit: self.gas_limit, skips_unknown: true }
    }

    /// The code that runs as each contract: its own, and what it delegates to.
    pub(crate) fn programs(&self) -> impl Iterator<Item = (Address, &Code)> {
        let own = self.boundary.iter().map(|address| (*address, *address));
        own.chain(self.delegations.iter().copied())
            .filter_map(|(contract, source)| Some((contract, self.guesses.own_code(source)?)))
    }

    /// Some steps that start here.
    pub fn trial<'a>(&'a self, steps: &'a [Step]) -> Trial<'a> {
        Trial { contracts: &self.boundary, env: &self.block.env, gas_limit: self.gas_limit, steps }
    }
}

/// The plan's last blocks up to `at` that may reach the contracts, and its first ones after.
fn selected_blocks(
    boundary: &[Address],
    at: Option<TxPosition>,
    plan: &Plan,
) -> Result<BTreeSet<u64>, FuzzError> {
    let mut earlier = BTreeSet::new();
    let mut later = BTreeSet::new();
    for number in plan.blocks_reaching(boundary) {
        let number = number?;
        if at.is_some_and(|at| number > at.block) {
            later.insert(number);
        } else {
            earlier.insert(number);
        }
        if earlier.len() > EARLIER_BLOCKS {
            earlier.pop_first();
        }
        if later.len() >= LATER_BLOCKS {
            break;
        }
    }
    Ok(&earlier | &later)
}

/// What the transactions near `point` that reach the contracts have of the state, selected or not.
fn nearest_values(
    boundary: &[Address],
    point: TxPosition,
    history: &History,
) -> Result<Overlay<EmptyState>, FuzzError> {
    let mut earlier = BTreeSet::new();
    let mut later = BTreeSet::new();
    for &contract in boundary {
        for number in history.blocks_down_from(point.block, contract).take(EARLIER_BLOCKS) {
            earlier.insert(number?);
        }
        for number in history.blocks_up_from(point.block, contract).take(LATER_BLOCKS + 1) {
            later.insert(number?);
        }
    }

    // Each value replaces the one before: first the later ones from afar, and then the earlier ones.
    let mut values = Overlay::new(EmptyState);
    let split_in =
        |block: u64, otherwise| if block == point.block { point.index as usize } else { otherwise };
    for &number in later.iter().take(LATER_BLOCKS + 1).rev() {
        let block = history.block(number)?;
        let after_point = &block.transactions[split_in(number, 0)..];
        for tx in after_point.iter().rev().filter(|tx| tx.reaches(boundary)) {
            values.remember(&tx.input);
        }
    }
    for &number in earlier.iter().rev().take(EARLIER_BLOCKS).rev() {
        let block = history.block(number)?;
        let before_point = &block.transactions[..split_in(number, block.transactions.len())];
        for tx in before_point.iter().filter(|tx| tx.reaches(boundary)) {
            values.remember(&tx.input);
            values.write(&tx.output.writes);
        }
    }
    let hashes = values.own_accounts().filter_map(|(_, account)| account?.code()).collect_vec();
    for hash in hashes {
        match history.code().code(hash) {
            Err(StateError::Unknown(_)) => {}
            code => values.add_code(hash, code?),
        }
    }
    Ok(values)
}
