//! What is known of some contracts: their state at one point, and the calls into them.

use crate::{
    FuzzError,
    coverage::Coverage,
    mutation::Role,
    nearby::{Guesses, Nearby, Window},
    tracer::Tracer,
};
use alloy_primitives::{Address, U256};
use itertools::Itertools;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};
use substate_evm::{Capture, Code, EmptyState, Execution, Executor, Overlay, State, StateError};
use substate_model::{BlockEnv, Overrides, StateKey, TxPosition, TxRef};
use substate_replayer::{History, OnUnknown, Plan, StateAt, Subject};
use substate_sequence::{
    Base, MAX_STEP_GAS, Probe, Runner, Setup, SetupTransaction, Source, Step, Trial, state_read,
};

const LEAST_GAS: u64 = 1_000_000;

/// Contracts at one point in history, or at the end of a scenario.
#[expect(missing_debug_implementations, reason = "it may hold a node")]
pub struct Recording<'a> {
    /// The contracts. The first is the one that is asked about.
    pub(crate) boundary: Vec<Address>,
    pub(crate) env: BlockEnv,
    pub(crate) nearby: Option<Nearby<'a>>,
    /// Whether nothing exists but the changes, so that no value is a guess.
    is_whole: bool,
    /// What a scenario or an override has changed.
    changes: Overlay<()>,
    /// Certain values that have been looked up for the search.
    settled: Overlay<()>,
    /// The gas of each step.
    pub(crate) gas_limit: u64,
    /// From outside the boundary, at any depth, oldest first.
    pub(crate) calls: Vec<RecordedCall>,
    /// The contracts that they call, the most called first.
    pub(crate) callees: Vec<Address>,
    /// Those of the callees that they have had do more than a token's holder can.
    pub(crate) managed: BTreeSet<Address>,
    pub(crate) deployer: Option<Address>,
    /// The accounts among the arguments of their constructors.
    pub(crate) founders: BTreeSet<Address>,
    /// The accounts of a scenario.
    pub(crate) actors: Vec<Address>,
    pub(crate) coverage: Coverage,
    /// Each contract with the accounts whose code it has run.
    pub(crate) delegations: BTreeSet<(Address, Address)>,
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

/// Learns from the transactions that reach some contracts.
struct Witness<'a> {
    boundary: &'a [Address],
    tracer: Tracer<'a>,
    probe: Probe,
    coverage: Coverage,
}

impl<'a> Witness<'a> {
    fn new(boundary: &'a [Address]) -> Self {
        let tracer = Tracer::new(boundary);
        Self { boundary, tracer, probe: Probe::new(boundary), coverage: Coverage::default() }
    }

    /// Returns the position after the last of the plan's transactions that it has seen.
    fn see_history(
        &mut self,
        at: Option<TxPosition>,
        plan: &Plan,
        history: &History,
    ) -> Result<Option<TxPosition>, FuzzError> {
        let mut after_last = None;
        for number in selected_blocks(self.boundary, at, plan)? {
            let block = history.block(number)?;
            for (index, _) in plan.transactions(&block).filter(|(_, tx)| tx.reaches(self.boundary))
            {
                let subject = Subject::of(&block, index, history.code());
                Executor::with_local(|executor| {
                    subject.observe(executor, &mut self.tracer)?;
                    subject.observe(executor, self.probe.ready_for(&Step::default()))
                })?;
                self.coverage.add(&self.probe.branches, Role::Recorded);
                after_last = Some(TxPosition { block: number, index: index + 1 });
            }
        }
        Ok(after_last)
    }

    fn see_setup(&mut self, tx: &SetupTransaction, base: impl State) -> Result<(), StateError> {
        let mut state = tx.changes.over(base);
        let execution = Execution::new(&tx.env, &tx.message);
        Executor::with_local(|executor| {
            executor.call(execution, &mut state, &mut self.tracer)?;
            executor.call(execution, &mut state, self.probe.ready_for(&Step::default()))
        })?;
        if tx.message.to.is_some() {
            self.coverage.add(&self.probe.branches, Role::Recorded);
        }
        Ok(())
    }

    fn finish<'h>(self, env: BlockEnv, nearby: Option<Nearby<'h>>) -> Recording<'h> {
        let Tracer { calls, callees, managed, deployer, founders, delegations, .. } = self.tracer;
        let most_gas = calls.iter().map(|call| call.gas_used).max().unwrap_or(0);
        let callees = callees.into_iter().sorted_by_key(|(_, calls)| Reverse(*calls));
        Recording {
            boundary: self.boundary.into(),
            env,
            nearby,
            is_whole: false,
            changes: Overlay::default(),
            settled: Overlay::default(),
            gas_limit: LEAST_GAS.saturating_add(most_gas.saturating_mul(2)).min(MAX_STEP_GAS),
            calls: calls.into(),
            callees: callees.map(|(address, _)| address).collect(),
            managed,
            deployer,
            founders,
            actors: Vec::new(),
            coverage: self.coverage,
            delegations,
        }
    }
}

impl<'a> Recording<'a> {
    /// With the calls of the plan's transactions. It starts just before `at`, or else after the
    /// last of those that reaches the contracts.
    pub fn of(
        boundary: &[Address],
        at: Option<TxRef>,
        plan: &Plan,
        history: &'a History,
    ) -> Result<Self, FuzzError> {
        let at = match at {
            Some(tx) => {
                Some(history.archive().find(tx)?.ok_or(FuzzError::UnknownTransaction(tx))?.1)
            }
            None => None,
        };
        let mut witness = Witness::new(boundary);
        let after_last = witness.see_history(at, plan, history)?;
        let after_last = after_last.ok_or(FuzzError::NoHistory(boundary[0]))?;
        let nearby = Nearby::new(boundary, at.unwrap_or(after_last), history)?;
        let mut guesses = Guesses::new(Some(&nearby));
        for &contract in boundary {
            if code_of(&mut guesses, contract)?.is_none() {
                return Err(match guesses.of(contract)?.has_changed(contract) {
                    true => FuzzError::NoCode(contract),
                    false => FuzzError::NoHistory(contract),
                });
            }
        }
        Ok(witness.finish(nearby.block.env.clone(), Some(nearby)))
    }

    /// At the end of a scenario, with its calls. One that starts from history also has the plan's.
    pub fn of_setup(
        boundary: &[Address],
        setup: &Setup,
        archive: Option<(&Plan, &'a History)>,
    ) -> Result<Self, FuzzError> {
        let mut witness = Witness::new(boundary);
        let mut nearby = None;
        if let (Base::Recorded(point), Some((plan, history))) = (setup.base, archive) {
            witness.see_history(Some(point), plan, history)?;
            nearby = Some(Nearby::new(boundary, point, history)?);
        }
        for tx in &setup.transactions {
            match witness.see_setup(tx, Guesses::new(nearby.as_ref())) {
                Ok(()) | Err(StateError::Unknown(_)) => {}
                Err(failure) => return Err(failure.into()),
            }
        }
        let recording = Self {
            is_whole: setup.base == Base::Empty,
            changes: setup.changes.clone(),
            actors: setup.accounts.clone(),
            ..witness.finish(setup.env.clone(), nearby)
        };
        for &contract in boundary {
            code_of(&mut recording.guessed(), contract)?.ok_or(FuzzError::NoCode(contract))?;
        }
        Ok(recording)
    }

    /// Replaces code, balances or slots. The recorded calls stay those of the old code.
    pub fn replace(&mut self, overrides: &Overrides) {
        self.changes.replace(overrides);
    }

    pub(crate) fn point(&self) -> Option<TxPosition> {
        self.nearby.as_ref().map(|nearby| nearby.point)
    }

    /// The state that a search runs on.
    pub(crate) fn guessed(&self) -> Overlay<Overlay<Guesses<'_>>> {
        self.changes.over(self.settled.over(Guesses::new(self.nearby.as_ref())))
    }

    /// The slots of a contract whose values are at hand, in order.
    pub(crate) fn slots_of(&self, contract: Address) -> Result<BTreeMap<U256, U256>, StateError> {
        let mut guesses = Guesses::new(self.nearby.as_ref());
        let layers =
            guesses.of(contract)?.own_slots(contract).chain(self.settled.own_slots(contract));
        Ok(layers.chain(self.changes.own_slots(contract)).collect())
    }

    /// The state for some work: certain where history settles it, and elsewhere as guessed. The
    /// work is first done on the guesses, to find those that it needs.
    pub(crate) fn certain_for<T, E: From<StateError>>(
        &self,
        work: impl FnOnce(&mut dyn State) -> Result<T, E>,
    ) -> Result<Overlay<StateAt<'_>>, E> {
        let mut state = self.changes.over(Capture::new(self.guessed().base));
        work(&mut state)?;
        let guesses = state_read(&mut state.base)?.over(EmptyState);
        let certain = match &self.nearby {
            Some(Nearby { history, block, point, .. }) => StateAt::new(history, block, point.index),
            None => StateAt::unrecorded(),
        };
        Ok(self.changes.over(certain.with(OnUnknown::Guess(guesses))))
    }

    /// The values that a state from [`Self::certain_for`] has had to guess.
    pub(crate) fn guesses_of(&self, state: &StateAt<'_>) -> BTreeSet<StateKey> {
        if self.is_whole { BTreeSet::new() } else { state.guesses().clone() }
    }

    /// Gives the search the certain values of what some work reads. Returns those that stay guesses.
    pub(crate) fn settle<E: From<StateError>>(
        &mut self,
        work: impl Fn(&Self, &mut dyn State) -> Result<(), E>,
    ) -> Result<BTreeSet<StateKey>, E> {
        let (read, guesses) = {
            // Work that fails on a guess may succeed on the certain value.
            let certain = self.certain_for(|state| work(self, state).or(Ok::<_, E>(())))?;
            let mut state = self.changes.over(Capture::new(certain.base));
            work(self, &mut state)?;
            (state_read(&mut state.base)?, self.guesses_of(&state.base.state))
        };
        self.settled.absorb(&read);
        Ok(guesses)
    }

    /// Runs sequences that start here, on `ground`.
    pub(crate) fn runner<'r>(
        &'r self,
        executor: &'r mut Executor,
        ground: &'r mut dyn State,
    ) -> Runner<'r> {
        Runner { executor, ground, env: &self.env, gas_limit: self.gas_limit, skips_unknown: true }
    }

    /// The same with this thread's executor.
    pub(crate) fn with_runner<T>(
        &self,
        ground: &mut dyn State,
        work: impl FnOnce(&mut Runner<'_>) -> T,
    ) -> T {
        Executor::with_local(|executor| work(&mut self.runner(executor, ground)))
    }

    /// Some steps that start here.
    pub fn trial<'s>(&'s self, steps: &'s [Step]) -> Trial<'s> {
        Trial { contracts: &self.boundary, env: &self.env, gas_limit: self.gas_limit, steps }
    }
}

/// `None` for an account that has no code, or whose code is not known.
pub(crate) fn code_of(state: &mut dyn State, address: Address) -> Result<Option<Code>, StateError> {
    let Some(hash) = state.account(address)?.and_then(|it| it.code()) else { return Ok(None) };
    match state.code(hash) {
        Err(StateError::Unknown(_)) => Ok(None),
        code => code.map(Some),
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
        if earlier.len() > Window::UNDER_TEST.earlier {
            earlier.pop_first();
        }
        if later.len() >= Window::UNDER_TEST.later {
            break;
        }
    }
    Ok(&earlier | &later)
}
