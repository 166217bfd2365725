//! A finding with all that it takes to see it again, and no archive.

use crate::{
    Finding, Invariant, Oracle, Step,
    oracle::{Case, Judge, Key},
    probe::Probe,
    recording::MOST_GAS,
    runner::Runner,
    wording::describe,
    world::World,
};
use alloy_primitives::{Address, Bytes, U64, keccak256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::{Code, Executor, State, StateError};
use substate_model::{Account, AccountOverride, BlockEnv, Overrides, schema};

const MAX_STEPS: usize = 1000;

/// A sequence of calls, the state that it reads, and the fault that it shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reproducer {
    /// The kind of fault.
    pub oracle: Oracle,
    /// The invariant, if that is the kind.
    #[schemars(with = "Option<String>")]
    pub invariant: Option<Invariant>,
    /// The contracts under test.
    #[schemars(with = "Vec<schema::AddressText>", length(min = 1))]
    pub contracts: Vec<Address>,
    /// The block that it starts in.
    pub env: BlockEnv,
    /// The gas of each step.
    pub gas_limit: u64,
    /// The accounts and slots that it reads. All others are absent or zero.
    pub state: Overrides,
    /// The first of those values that are only guesses.
    #[serde(default)]
    pub uncertain: Vec<String>,
    /// The fault shows in the last.
    pub steps: Vec<Step>,
}

/// The first fault of the last step that `is_wanted`, and what happened in words.
pub(crate) fn fault_of(
    steps: &[Step],
    judge: Judge<'_>,
    runner: &mut Runner<'_>,
    is_wanted: impl Fn(Key) -> bool,
) -> Result<Option<String>, StateError> {
    let Some((step, earlier)) = steps.split_last() else { return Ok(None) };
    let (before, mut probe) = (runner.follow(earlier, None)?, Probe::new(judge.boundary));
    let ran = runner.run(&before, step, probe.ready_for(step))?;
    let after = before.after(step.clone(), &ran, None);
    let case = Case { before: &before, step, ran: &ran, after: Some(&after) };
    let suspicions =
        judge.suspect(case, &probe).into_iter().filter(|suspicion| is_wanted(suspicion.key));
    suspicions
        .map(|suspicion| judge.settle(suspicion, case, runner))
        .find_map(Result::transpose)
        .transpose()
}

impl Reproducer {
    /// What keeps it from being run, if anything does.
    pub fn problem(&self) -> Option<&'static str> {
        let faults = [
            (self.contracts.is_empty(), "it names no contract"),
            (!(1..=MAX_STEPS).contains(&self.steps.len()), "it must have from 1 to 1,000 steps"),
            (self.gas_limit > MOST_GAS, "its gas limit is over 30,000,000"),
            (
                self.invariant.is_none() && self.oracle == Oracle::Invariant,
                "it lacks its invariant",
            ),
        ];
        faults.into_iter().find_map(|(applies, problem)| applies.then_some(problem))
    }

    /// The finding, if the fault is still there with `overrides` laid over the state.
    pub fn finding(&self, overrides: &Overrides) -> Result<Option<Finding>, StateError> {
        Ok(self.run(overrides)?.map(|summary| Finding {
            oracle: self.oracle,
            contract: self.contracts[0],
            pc: None,
            summary,
            calls: self.steps.iter().map(|step| describe(step, &[])).collect(),
            confirmed: self.uncertain.is_empty(),
            uncertain: self.uncertain.clone(),
            executions: self.steps.len() as u64,
            file: None,
            scenario: None,
            scenario_file: None,
            named: Vec::new(),
            reproducer: self.clone(),
        }))
    }

    fn run(&self, overrides: &Overrides) -> Result<Option<String>, StateError> {
        let mut world = World::default();
        for (&address, new) in self.state.0.iter().chain(&overrides.0) {
            let account = world.accounts.entry(address).or_default().get_or_insert_default();
            account.balance = new.balance.unwrap_or(account.balance);
            account.nonce = new.nonce.map_or(account.nonce, |nonce| nonce.to());
            if let Some(code) = &new.code {
                account.code_hash = keccak256(code);
                world.code.insert(account.code_hash, Code::new(code.clone()));
            }
            world.slots.retain(|(owner, _), _| *owner != address || new.state.is_none());
            world.slots.extend(
                new.state
                    .iter()
                    .chain(&new.state_diff)
                    .flatten()
                    .map(|(key, value)| ((address, *key), *value)),
            );
        }
        self.trial().fault(self.oracle, self.invariant.as_ref(), &mut &world)
    }

    /// Its sequence.
    pub fn trial(&self) -> Trial<'_> {
        Trial {
            contracts: &self.contracts,
            env: &self.env,
            gas_limit: self.gas_limit,
            steps: &self.steps,
        }
    }
}

/// A sequence of calls, and what it runs under.
#[derive(Clone, Copy, Debug)]
pub struct Trial<'a> {
    /// The contracts under test.
    pub contracts: &'a [Address],
    /// The block that it starts in.
    pub env: &'a BlockEnv,
    /// The gas of each step.
    pub gas_limit: u64,
    /// In order.
    pub steps: &'a [Step],
}

impl Trial<'_> {
    /// What an oracle finds in the last step, in words, when the first starts from `ground`.
    pub fn fault(
        self,
        oracle: Oracle,
        invariant: Option<&Invariant>,
        ground: &mut dyn State,
    ) -> Result<Option<String>, StateError> {
        let invariants = invariant.map_or(&[][..], std::slice::from_ref);
        let judge = Judge { boundary: self.contracts, oracles: &[oracle], invariants };
        Executor::with_local(|executor| {
            let env = &self.env.under(self.env.fork);
            fault_of(
                self.steps,
                judge,
                &mut Runner { executor, ground, env, gas_limit: self.gas_limit },
                |_| true,
            )
        })
    }
}

impl From<&World> for Overrides {
    fn from(world: &World) -> Self {
        let accounts = world.accounts.iter().filter_map(|(address, account)| {
            let Account { nonce, balance, .. } = (*account)?;
            let slots = world
                .slots
                .iter()
                .filter(|((owner, _), value)| owner == address && !value.is_zero());
            let state = Some(slots.map(|((_, key), value)| (*key, *value)).collect());
            let code = world.code_at(*address).map(|code| Bytes::copy_from_slice(code.bytes()));
            Some((
                *address,
                AccountOverride {
                    balance: Some(balance),
                    nonce: Some(U64::from(nonce)),
                    code,
                    state,
                    state_diff: None,
                },
            ))
        });
        Self(accounts.collect())
    }
}
