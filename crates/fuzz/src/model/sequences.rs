//! Sequences that a model generates, to be kept as tests.

use crate::{
    Model, Recording, Rng, Step,
    runner::{Node, Runner},
    world::World,
};
use rand::{SeedableRng, seq::IteratorRandom};
use std::sync::Arc;
use substate_evm::{Capture, Executor, StateError};
use substate_model::Overrides;

/// How many walks are tried for each sequence that is wanted. A small model has only a few.
const ATTEMPTS: usize = 8;

impl Model {
    /// Up to `count` different walks, each with the state that it reads. The calls are recorded
    /// ones, with values handed on as the model says.
    pub fn sequences(
        &self,
        recording: &Recording,
        count: usize,
        seed: u64,
    ) -> Result<Vec<(Vec<Step>, Overrides)>, StateError> {
        let (mut rng, mut sequences) = (Rng::seed_from_u64(seed), Vec::<(Vec<Step>, _)>::new());
        for _ in 0..count * ATTEMPTS {
            let mut ground = Capture::new(&recording.world);
            let steps = Executor::with_local(|executor| {
                let (env, gas_limit) = (&recording.env, recording.gas_limit());
                self.walk(
                    recording,
                    &mut Runner { executor, ground: &mut ground, env, gas_limit },
                    &mut rng,
                )
            })?;
            let is_new = sequences.iter().all(|(known, _)| {
                !known.iter().map(Step::function).eq(steps.iter().map(Step::function))
            });
            if is_new && !steps.is_empty() {
                let mut read = World { code: recording.world.code.clone(), ..World::default() };
                read.read(&ground.take_input());
                sequences.push((steps, (&read).into()));
            }
            if sequences.len() == count {
                break;
            }
        }
        Ok(sequences)
    }

    fn walk(
        &self,
        recording: &Recording,
        runner: &mut Runner<'_>,
        rng: &mut Rng,
    ) -> Result<Vec<Step>, StateError> {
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
                node = Arc::new(node.after(step, &ran, Some(self)));
            }
        }
        Ok(node.steps())
    }
}
