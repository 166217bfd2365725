//! Sequences that a model generates, to be kept as tests.

use super::advance;
use crate::{Model, Recording, Rng};
use rand::{SeedableRng, seq::IteratorRandom};
use std::collections::BTreeSet;
use substate_evm::{Capture, Executor, Overlay, State, StateError};
use substate_model::StateKey;
use substate_sequence::{Node, Step, state_read};

/// How many walks are tried for each sequence that is wanted. A small model has only a few.
const ATTEMPTS: usize = 8;

/// Calls, with all the state that they read.
#[derive(Debug)]
pub struct Sequence {
    /// The calls, in order.
    pub steps: Vec<Step>,
    /// The state before the first.
    pub state: Overlay<()>,
    /// The parts of that state which are not certain.
    pub guesses: BTreeSet<StateKey>,
}

impl Model {
    /// Up to `count` different walks. The calls are recorded ones, with values handed on as the
    /// model says.
    pub fn sequences(
        &self,
        recording: &Recording<'_>,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Sequence>, StateError> {
        let mut rng = Rng::seed_from_u64(seed);
        let mut sequences = Vec::<Sequence>::new();
        for _ in 0..count * ATTEMPTS {
            let steps = Executor::with_local(|executor| self.walk(recording, executor, &mut rng))?;
            let is_known = sequences.iter().any(|known| {
                known.steps.iter().map(Step::function).eq(steps.iter().map(Step::function))
            });
            if is_known || steps.is_empty() {
                continue;
            }
            let follow =
                |state: &mut dyn State| recording.with_runner(state, |it| it.follow(&steps));
            let mut ground = Capture::new(recording.certain_for(follow)?);
            follow(&mut ground)?;
            let state = state_read(&mut ground)?;
            sequences.push(Sequence {
                steps,
                state,
                guesses: recording.guesses_of(&ground.state.base),
            });
            if sequences.len() == count {
                break;
            }
        }
        Ok(sequences)
    }

    fn walk(
        &self,
        recording: &Recording<'_>,
        executor: &mut Executor,
        rng: &mut Rng,
    ) -> Result<Vec<Step>, StateError> {
        let mut ground = recording.guessed();
        let mut runner = recording.runner(executor, &mut ground);
        let mut node = Node::start();
        for function in self.skeleton(rng) {
            let examples = recording
                .calls
                .iter()
                .filter(|call| call.succeeded && call.step.function() == function);
            let Some(mut step) = examples.choose(rng).map(|call| call.step.clone()) else {
                continue;
            };
            self.bind(&mut step, &node);
            let ran = runner.run(&node, &step, &mut ())?;
            // One that needs code which the archive lacks could not be run again.
            if ran.effects.is_some() {
                node = advance(&node, step, &ran, Some(self));
            }
        }
        Ok(node.steps())
    }
}
