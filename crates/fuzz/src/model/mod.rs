//! What recorded calls show about how contracts are meant to be called.

mod drawing;
mod machine;
mod sequences;

pub use machine::{Machine, Transition};
pub use sequences::Sequence;

use crate::{Recording, Rng, recording::RecordedCall};
use alloy_primitives::{U256, map::HashMap};
use itertools::Itertools;
use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};
use substate_evm::Effects;
use substate_model::{AccountWrite, Output};
use substate_sequence::{Function, Node, Ran, Source, Step, outputs, word_of};

/// How many words of each call's arguments are looked at.
const WORDS: usize = 8;
const MAX_SKELETON: usize = 8;
/// A constraint must hold for this share of a function's calls. History has a beginning, so some
/// calls use what was made before it.
const SUPPORT_PERCENT: u64 = 80;

/// One call takes as an argument what another has given out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DefUse {
    /// The earlier call.
    pub producer: Function,
    /// Where it gives the value.
    pub source: Source,
    /// The later call.
    pub consumer: Function,
    /// The position of the word among the consumer's arguments.
    pub argument: usize,
    /// How many recorded calls show it.
    pub calls: u64,
}

/// One function succeeds only on storage that another has written.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Ordering {
    /// The writer.
    pub first: Function,
    /// The reader.
    pub then: Function,
    /// How many recorded calls show it.
    pub calls: u64,
}

/// Constraints and state machines, inferred from the successful calls into some contracts.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Model {
    /// How many calls that were.
    pub calls: u64,
    /// Values handed from call to call.
    pub def_uses: Vec<DefUse>,
    /// What must come first.
    pub orderings: Vec<Ordering>,
    /// One for each contract, and then one for all if there are several.
    pub machines: Vec<Machine>,
}

impl Model {
    /// Infers it.
    pub fn of(recording: &Recording<'_>) -> Self {
        let calls = recording.calls.iter().filter(|call| call.succeeded).collect_vec();
        let totals = calls.iter().map(|call| call.step.function()).counts();
        let is_usual = |function: &Function, count: u64| {
            count * 100 >= totals[function] as u64 * SUPPORT_PERCENT
        };
        let def_uses = hand_overs(&calls)
            .into_iter()
            .filter(|((consumer, ..), count)| is_usual(consumer, *count));
        let orderings =
            dependences(&calls).into_iter().filter(|((then, _), count)| is_usual(then, *count));
        let groups = recording
            .boundary
            .chunks(1)
            .chain((recording.boundary.len() > 1).then_some(&recording.boundary[..]));
        Self {
            calls: calls.len() as u64,
            def_uses: def_uses
                .map(|((consumer, argument, producer, source), calls)| DefUse {
                    producer,
                    source,
                    consumer,
                    argument,
                    calls,
                })
                .collect(),
            orderings: orderings
                .map(|((then, first), calls)| Ordering { first, then, calls })
                .collect(),
            machines: groups.map(|group| Machine::of(group, &calls)).collect(),
        }
    }

    /// The functions of a walk through the last machine, or of one with all that must precede it.
    pub(crate) fn skeleton(&self, rng: &mut Rng) -> Vec<Function> {
        let Some(machine) = self.machines.last() else { return Vec::new() };
        let Some(first) = machine.transitions.choose(rng) else { return Vec::new() };
        if rng.random() {
            let mut skeleton = Vec::new();
            self.add_with_needs(first.function, &mut skeleton, MAX_SKELETON);
            return skeleton;
        }
        let length = rng.random_range(2..=MAX_SKELETON);
        let walk = std::iter::successors(Some(first), |last| {
            machine.transitions.iter().filter(|next| next.from == last.to).choose(rng)
        });
        walk.take(length).map(|transition| transition.function).collect()
    }

    fn add_with_needs(&self, function: Function, skeleton: &mut Vec<Function>, room: usize) {
        let producers =
            self.def_uses.iter().filter(|link| link.consumer == function).map(|link| link.producer);
        for need in producers.chain(
            self.orderings.iter().filter(|order| order.then == function).map(|order| order.first),
        ) {
            if room > 0
                && skeleton.len() < MAX_SKELETON
                && need != function
                && !skeleton.contains(&need)
            {
                self.add_with_needs(need, skeleton, room - 1);
            }
        }
        skeleton.push(function);
    }

    /// Those of a step's outputs that some call takes.
    fn outputs(&self, step: &Step, output: &Output) -> Vec<(Source, U256)> {
        let function = step.function();
        let is_taken = |source: &Source| {
            self.def_uses.iter().any(|link| (link.producer, link.source) == (function, *source))
        };
        if !self.def_uses.iter().any(|link| link.producer == function) {
            return Vec::new();
        }
        outputs(&output.return_data, &output.logs).filter(|(source, _)| is_taken(source)).collect()
    }

    /// Gives a step's arguments the values that their producers gave out last.
    pub(crate) fn bind(&self, step: &mut Step, end: &Node) {
        let function = step.function();
        for link in self.def_uses.iter().filter(|link| link.consumer == function) {
            let nodes = [end].into_iter().chain(end.links().map(|(parent, _)| &**parent));
            let produced = nodes.filter(|node| {
                node.link.as_ref().is_some_and(|(_, step)| step.function() == link.producer)
            });
            if let Some((_, value)) =
                produced.flat_map(|node| &node.outputs).find(|(source, _)| *source == link.source)
            {
                step.set_word(link.argument, *value);
            }
        }
    }
}

/// The end of a sequence that goes on with `step`. It keeps the values that a model hands on.
pub(crate) fn advance(node: &Arc<Node>, step: Step, ran: &Ran, model: Option<&Model>) -> Arc<Node> {
    let outputs = match (model, ran.success()) {
        (Some(model), Some(effects)) => model.outputs(&step, &effects.output),
        _ => Vec::new(),
    };
    let mut next = node.after(step, ran);
    next.values = ran.success().map_or_default(values_of);
    next.outputs = outputs;
    Arc::new(next)
}

/// What a step has returned, logged, created or stored, for later steps to take as arguments.
pub(crate) fn values_of(effects: &Effects) -> Vec<U256> {
    let Output { return_data, logs, writes, .. } = &effects.output;
    let is_new = |write: &&AccountWrite| {
        let hash = write.account.map(|account| account.code_hash);
        effects.new_code.iter().any(|(new, _)| Some(*new) == hash)
    };
    let created = writes.iter().filter(is_new).map(|write| word_of(write.address));
    let stored = writes.iter().flat_map(|write| &write.storage).map(|slot| slot.value);
    let given = outputs(return_data, logs).map(|(_, value)| value).take(2 * WORDS);
    created.chain(given).chain(stored.take(2 * WORDS)).filter(|value| *value > U256::ONE).collect()
}

/// Counts, by consumer and argument, the producers of the values that were taken.
fn hand_overs(calls: &[&RecordedCall]) -> BTreeMap<(Function, usize, Function, Source), u64> {
    let all = calls.iter().flat_map(|call| {
        call.outputs.iter().map(|(source, value)| ((call.step.function(), *source), *value))
    });
    let ranges = all.into_grouping_map().max();
    let (mut given, mut counts) =
        (HashMap::<U256, BTreeSet<(Function, Source)>>::default(), BTreeMap::new());
    for RecordedCall { step, outputs, .. } in calls {
        for (argument, value) in step.words().take(WORDS).enumerate() {
            for &(producer, source) in given.get(&value).into_iter().flatten() {
                *counts.entry((step.function(), argument, producer, source)).or_default() += 1;
            }
        }
        // A flag is no value to hand on, and neither is what the call was itself given.
        let is_own = |value: &U256| {
            !step.words().chain([step.value, step.from.into_word().into()]).contains(value)
        };
        for (source, value) in outputs.iter().filter(|(source, value)| {
            ranges[&(step.function(), *source)] > U256::ONE && is_own(value)
        }) {
            given.entry(*value).or_default().insert((step.function(), *source));
        }
    }
    counts
}

/// Counts, by reader, the other functions that were the last to write what it read.
fn dependences(calls: &[&RecordedCall]) -> BTreeMap<(Function, Function), u64> {
    let (mut writers, mut counts) = (HashMap::<_, Function>::default(), BTreeMap::new());
    for RecordedCall { step, loads, stores, .. } in calls {
        for writer in loads
            .iter()
            .filter_map(|(slot, _)| writers.get(slot))
            .unique()
            .filter(|writer| **writer != step.function())
        {
            *counts.entry((step.function(), *writer)).or_default() += 1;
        }
        writers.extend(stores.iter().map(|(slot, _)| (*slot, step.function())));
    }
    counts
}
