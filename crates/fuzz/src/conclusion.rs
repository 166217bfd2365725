//! From a sequence that shows a fault to a finding: made short, and checked against what is certain.

use crate::{Campaign, mutation::find_entrance};
use alloy_primitives::{Address, U256};
use itertools::Itertools;
use substate_evm::{Capture, Executor, State, StateError};
use substate_model::{Precompile, StateKey};
use substate_replayer::{OnUnknown, StateAt};
use substate_sequence::{
    Finding, Key, Oracle, Reaction, Reproducer, STRANGER, Step, describe, fault_of, state_read,
};

const SIMPLIFIED_WORDS: usize = 16;
/// A reproducer also has a contract's first slots where they are certain, as a repair may read them.
const SPARE_SLOTS: u64 = 32;
/// The same goes for the other plain variables that history has used. Hashes are far above this.
const PLAIN_SLOTS: u64 = 1024;

impl Campaign<'_> {
    /// `None` if the fault is gone once guessed values give way to certain ones.
    pub(crate) fn conclude(
        &self,
        key: Key,
        steps: Vec<Step>,
        executor: &mut Executor,
    ) -> Result<Option<Finding>, StateError> {
        let recording = self.recording;
        let mut shows = |steps: &[Step], ground: &mut dyn State| {
            let mut runner = recording.runner(executor, ground);
            fault_of(steps, self.judge(), &mut runner, |found| found == key)
        };
        let mut guesses = recording.guesses.clone();
        let steps = minimize(steps, |steps| Ok(shows(steps, &mut guesses)?.is_some()))?;
        let mut capture = Capture::new(recording.state(self.history));
        let Some(summary) = shows(&steps, &mut capture)? else { return Ok(None) };
        self.read_plain_variables(&mut capture)?;
        let state = state_read(&mut capture)?;

        // A sender is taken to have the ether that it sends, and a precompile has no state.
        let is_given = |address: Address| {
            let is_sender = steps.iter().any(|step| step.from == address);
            (is_sender || Precompile::at(address).is_some()) && state.own_code(address).is_none()
        };
        let (assumed, uncertain): (Vec<StateKey>, Vec<StateKey>) = (capture.state.guesses().iter())
            .partition(|key| matches!(key, StateKey::Account(address) if is_given(*address)));
        let types = |function| find_entrance(&self.entrances, function)?.arguments.clone();
        let calls = steps.iter().map(|step| describe(step, &types)).collect();
        let reproducer = Reproducer {
            oracle: key.oracle,
            invariant: (key.oracle == Oracle::Invariant)
                .then(|| self.options.invariants[key.place.pc as usize].clone()),
            contracts: recording.boundary.clone(),
            env: recording.block.env.clone(),
            start: Some(recording.point),
            gas_limit: recording.gas_limit,
            state: Reproducer::listing(&state),
            uncertain: uncertain.iter().map(StateKey::to_string).collect(),
            steps,
        };
        let has_place = !matches!(key.oracle, Oracle::Invariant | Oracle::FrozenEther);
        Ok(Some(Finding {
            pc: has_place.then_some(key.place.pc),
            calls,
            assumed: assumed.iter().map(StateKey::to_string).collect(),
            executions: self.standing.executions,
            ..Finding::new(reproducer, key.contract, summary)
        }))
    }

    /// Reads those of the contracts' plain variables that the archive settles.
    fn read_plain_variables(&self, capture: &mut Capture<StateAt<'_>>) -> Result<(), StateError> {
        capture.state.on_unknown = OnUnknown::Fail;
        capture.state.asks_node = false;
        for &contract in &self.recording.boundary {
            let used = self.recording.guesses.own_slots(contract).map(|(key, _)| key);
            let plain = used.filter(|key| *key < PLAIN_SLOTS);
            for key in (0..SPARE_SLOTS).map(U256::from).chain(plain) {
                if let Err(failure @ StateError::Failed(_)) = capture.slot(contract, key) {
                    return Err(failure);
                }
            }
        }
        capture.state.asks_node = true;
        Ok(())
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
