//! From a sequence that shows a fault to a finding: made short, and checked against what is certain.

use crate::{
    Campaign, Oracle, Reaction, Reproducer, STRANGER, Step, oracle::Key, reproducer::fault_of,
    wording::describe, world::World,
};
use alloy_primitives::{Address, B256, U256};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use substate_analysis::Found;
use substate_evm::{Code, Executor, State, StateError};
use substate_model::{Account, Precompile, StateKey, schema};
use substate_symbols::Explanation;

const LISTED_KEYS: usize = 16;
const SIMPLIFIED_WORDS: usize = 16;

/// A fault, and the shortest sequence found that shows it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// Its kind.
    pub oracle: Oracle,
    /// Where it is.
    #[schemars(with = "schema::AddressText")]
    pub contract: Address,
    /// The position in the code that ran, where one instruction is at fault.
    pub pc: Option<u32>,
    /// What happens.
    pub summary: String,
    /// Each step, in words.
    pub calls: Vec<String>,
    /// Whether every value that it reads is certain.
    pub confirmed: bool,
    /// The first of those that are not.
    pub uncertain: Vec<String>,
    /// How many calls had been made when it was found.
    pub executions: u64,
    /// Where the command line has saved the reproducer.
    pub file: Option<String>,
    /// The same as a scenario file, which fails for as long as the fault is there.
    pub scenario: Option<String>,
    /// Where the command line has saved that.
    pub scenario_file: Option<String>,
    /// What each step does, where names were given.
    #[serde(default)]
    pub named: Vec<Explanation>,
    /// What `--reproduce` takes.
    pub reproducer: Reproducer,
}

impl Campaign<'_> {
    /// `None` if the fault is gone once guessed values give way to certain ones.
    pub(crate) fn conclude(
        &self,
        key: Key,
        steps: Vec<Step>,
        executor: &mut Executor,
    ) -> Result<Option<Finding>, StateError> {
        let mut shows = |steps: &[Step], ground: &mut dyn State| {
            fault_of(steps, self.judge(), &mut self.runner(executor, ground), |found| found == key)
        };
        let steps =
            minimize(steps, |steps| Ok(shows(steps, &mut &self.recording.world)?.is_some()))?;
        let mut settled = Settled {
            campaign: self,
            read: World::default(),
            uncertain: BTreeSet::new(),
            node: None,
        };
        let Some(summary) = shows(&steps, &mut settled)? else { return Ok(None) };
        // A sender is taken to have the ether that it sends, and a precompile has no state.
        let is_given = |address: &Address| {
            Precompile::at(*address).is_some() || steps.iter().any(|step| step.from == *address)
        };
        settled.uncertain.retain(|key| !matches!(key, StateKey::Account(address) if is_given(address) && settled.read.code_at(*address).is_none()));
        let uncertain =
            settled.uncertain.iter().take(LISTED_KEYS).map(ToString::to_string).collect_vec();
        let has_place = !matches!(key.oracle, Oracle::Invariant | Oracle::FrozenEther);
        Ok(Some(Finding {
            oracle: key.oracle,
            contract: key.contract,
            pc: has_place.then_some(key.place.pc),
            summary,
            calls: steps.iter().map(|step| describe(step, &self.entrances)).collect(),
            confirmed: settled.uncertain.is_empty(),
            uncertain: uncertain.clone(),
            executions: self.standing.executions,
            file: None,
            scenario: None,
            scenario_file: None,
            named: Vec::new(),
            reproducer: Reproducer {
                oracle: key.oracle,
                invariant: (key.oracle == Oracle::Invariant)
                    .then(|| self.options.invariants[key.place.pc as usize].clone()),
                contracts: self.recording.boundary.clone(),
                env: self.recording.env.clone(),
                gas_limit: self.gas_limit,
                state: (&settled.read).into(),
                uncertain,
                steps,
            },
        }))
    }
}

/// Drops and simplifies steps for as long as the fault shows.
fn minimize(
    mut steps: Vec<Step>,
    mut shows: impl FnMut(&[Step]) -> Result<bool, StateError>,
) -> Result<Vec<Step>, StateError> {
    let mut attempt = |steps: &mut Vec<Step>, change: &dyn Fn(&mut Vec<Step>)| {
        let mut simpler = steps.clone();
        change(&mut simpler);
        if simpler != *steps && shows(&simpler)? {
            *steps = simpler;
        }
        Ok::<_, StateError>(())
    };
    for _ in 0..2 {
        attempt(&mut steps, &|steps| steps.iter_mut().for_each(|step| step.from = STRANGER))?;
        for index in (0..steps.len() - 1).rev() {
            attempt(&mut steps, &|steps| drop(steps.remove(index)))?;
        }
        for index in 0..steps.len() {
            attempt(&mut steps, &|steps| steps[index].context = None)?;
            attempt(&mut steps, &|steps| steps[index].wait_seconds = 0)?;
            attempt(&mut steps, &|steps| steps[index].reaction = Reaction::Accept)?;
            attempt(&mut steps, &|steps| steps[index].value = U256::ZERO)?;
            attempt(&mut steps, &|steps| steps[index].from = STRANGER)?;
            for (position, word) in
                steps[index].words().take(SIMPLIFIED_WORDS).enumerate().collect_vec()
            {
                // An account that nobody has seen would leave the finding unconfirmed for no reason.
                let is_address = (101..=160).contains(&word.bit_len());
                let simple = if is_address { STRANGER.into_word().into() } else { U256::ZERO };
                attempt(&mut steps, &|steps| steps[index].set_word(position, simple))?;
            }
        }
    }
    Ok(steps)
}

/// The starting state, from the archive where it is certain, then from a node, and then as guessed.
struct Settled<'a> {
    campaign: &'a Campaign<'a>,
    read: World,
    uncertain: BTreeSet<StateKey>,
    node: Option<Box<dyn State + 'a>>,
}

impl Settled<'_> {
    fn settle<T>(
        &mut self,
        key: StateKey,
        found: Found<T>,
        ask: impl FnOnce(&mut dyn State) -> Result<T, StateError>,
    ) -> Result<T, StateError> {
        let Campaign { history, recording, node, .. } = self.campaign;
        let block = history.block(recording.point.block).map_err(StateError::failed)?;
        match (found, node.filter(|_| !block.is_from_peer())) {
            (Found::Certain(value), _) => Ok(value),
            (Found::AsBeforeTheBlock, Some(node)) => {
                ask(self.node.get_or_insert_with(|| node.before(&block)).as_mut())
            }
            _ => {
                self.uncertain.insert(key);
                ask(&mut &recording.world)
            }
        }
    }
}

impl State for Settled<'_> {
    fn account(&mut self, address: Address) -> Result<Option<Account>, StateError> {
        if let Some(known) = self.read.accounts.get(&address) {
            return Ok(*known);
        }
        let found = self.campaign.history.account(self.campaign.recording.point, address);
        let found = found.map_err(StateError::failed)?.map(|(account, _)| account);
        let account =
            self.settle(StateKey::Account(address), found, |state| state.account(address))?;
        Ok(*self.read.accounts.entry(address).or_insert(account))
    }

    fn has_storage(&mut self, _: Address) -> Result<bool, StateError> {
        Ok(false)
    }

    fn slot(&mut self, address: Address, key: U256) -> Result<U256, StateError> {
        if let Some(known) = self.read.slots.get(&(address, key)) {
            return Ok(*known);
        }
        // A contract that the sequence itself has made starts with no storage.
        if self.account(address)?.is_none() {
            return Ok(U256::ZERO);
        }
        let found = self
            .campaign
            .history
            .slot(self.campaign.recording.point, address, key, true)
            .map_err(StateError::failed)?;
        let value =
            self.settle(StateKey::Slot(address, key), found, |state| state.slot(address, key))?;
        Ok(*self.read.slots.entry((address, key)).or_insert(value))
    }

    fn code(&mut self, hash: B256) -> Result<Code, StateError> {
        let code = match (self.campaign.code.code(hash), &mut self.node) {
            (Err(StateError::Unknown(_)), Some(node)) => node.code(hash)?,
            (code, _) => code?,
        };
        Ok(self.read.code.entry(hash).or_insert(code).clone())
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, StateError> {
        Err(StateError::unknown(StateKey::BlockHash(number)))
    }
}
