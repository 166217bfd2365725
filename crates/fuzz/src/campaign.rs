//! Fuzzing one contract, round by round.

use crate::{
    Exploration, FuzzError, Model, Recording, Rng, Sensitivity, contexts,
    coverage::{Coverage, Novelty},
    interface::{self, Entrance, Kind},
    lane::{Lane, LaneResult},
    learning::QTable,
    model::advance,
    mutation::Role,
    similarity::Experience,
    survey::survey,
    values::Dictionary,
};
use alloy_primitives::{Address, U256, keccak256};
use itertools::Itertools;
use rand::SeedableRng;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};
use strum::VariantArray;
use substate_evm::{Executor, StateError};
use substate_model::{TxPosition, schema};
use substate_replayer::History;
use substate_sequence::{Context, Finding, Function, Invariant, Judge, Key, Node, Oracle, Step};

/// The calls that a lane makes before it hears of what the others found.
const LANE_EXECUTIONS: u64 = 256;
/// A campaign gains lanes as it goes on, so that it can use more cores once discoveries are rare.
const EXECUTIONS_PER_LANE: u64 = 25_000;
const LANES: std::ops::RangeInclusive<u64> = 8..=256;
/// How often a suspicion is rerun in vain, or a finding comes out unconfirmed, before it rests.
const PATIENCE: u32 = 24;
const CONFIRMATIONS: u32 = 4;
const MAX_FINDINGS: usize = 256;
const MAX_EXPERIENCES: usize = 1000;
const MAX_SEEDS: usize = 512;

/// How to fuzz.
#[derive(Clone, Debug)]
pub struct Options {
    /// With `executions`, it decides the result.
    pub seed: u64,
    /// How many calls to make.
    pub executions: u64,
    /// What to look for.
    pub oracles: Vec<Oracle>,
    /// What must stay true.
    pub invariants: Vec<Invariant>,
    /// How the next call is chosen.
    pub exploration: Exploration,
    /// Whether to walk a model of the recorded calls.
    pub uses_model: bool,
    /// Whether to vary the conditions of calls.
    pub uses_contexts: bool,
}

/// What fuzzing some contracts has taught, to be applied to others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Knowledge {
    table: QTable,
    experiences: Vec<Experience>,
}

/// A sequence worth going on from.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) node: Arc<Node>,
    pub(crate) novelty: Novelty,
}

/// Coverage after some number of calls.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    /// The calls.
    pub executions: u64,
    /// The edges.
    pub edges: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Inquiry {
    cleared: u32,
    concluded: u32,
    finding: Option<Finding>,
}

/// Where a campaign stands after a round. It can go on from here, to the same result.
#[serde_with::serde_as]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Standing {
    /// The calls made so far.
    pub executions: u64,
    successes: u64,
    rounds: u64,
    pub(crate) coverage: Coverage,
    pub(crate) table: QTable,
    /// The functions that have read each slot.
    pub(crate) readers: BTreeMap<U256, BTreeSet<Function>>,
    /// Filled only for saving.
    sequences: Vec<(Vec<Step>, Novelty)>,
    #[serde_as(as = "serde_with::Seq<(_, _)>")]
    inquiries: BTreeMap<Key, Inquiry>,
    timeline: Vec<Point>,
    sensitivities: Vec<Sensitivity>,
}

/// What fuzzing one contract came to.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ContractReport {
    /// The contract.
    #[schemars(with = "schema::AddressText")]
    pub address: Address,
    /// Fuzzing started from the state just before this position.
    pub start: TxPosition,
    /// How many recorded calls were its seeds.
    pub recorded_calls: u64,
    /// The ways into it.
    pub functions: u64,
    /// The calls made.
    pub executions: u64,
    /// The calls that did not fail.
    pub successes: u64,
    /// The ways of conditional jumps that the recorded calls took.
    pub recorded_edges: u64,
    /// The ways of conditional jumps that recorded or fuzzed calls took.
    pub edges: u64,
    /// The edges over time.
    pub timeline: Vec<Point>,
    /// The values that invariants read at the start, and that are only guesses.
    #[serde(default)]
    pub assumed: Vec<String>,
    /// What only a context brings out.
    pub contexts: Vec<Sensitivity>,
}

/// The fuzzing of one contract.
#[expect(missing_debug_implementations, reason = "it may hold a node")]
pub struct Campaign<'a> {
    pub(crate) recording: &'a Recording,
    pub(crate) options: &'a Options,
    pub(crate) history: &'a History,
    pub(crate) entrances: Vec<Entrance>,
    pub(crate) actions: Vec<(Kind, Role)>,
    pub(crate) dictionary: Dictionary,
    pub(crate) model: Option<Model>,
    pub(crate) contexts: Vec<Context>,
    pub(crate) start: Arc<Node>,
    pub(crate) corpus: Vec<Entry>,
    pub(crate) standing: Standing,
}

impl<'a> Campaign<'a> {
    /// Starts, or goes on from `standing`.
    pub fn new(
        recording: &'a Recording,
        options: &'a Options,
        history: &'a History,
        knowledge: &Knowledge,
        standing: Option<Standing>,
    ) -> Result<Self, FuzzError> {
        let entrances = interface::entrances(recording);
        let kinds = entrances.iter().map(|entrance| entrance.kind).unique_by(|kind| *kind as u8);
        let library =
            if options.uses_contexts { contexts::library(recording, history)? } else { Vec::new() };
        let mut campaign = Self {
            actions: kinds.cartesian_product(Role::VARIANTS.iter().copied()).collect(),
            dictionary: Dictionary::of(recording),
            model: options.uses_model.then(|| Model::of(recording)),
            contexts: Experience::of(recording).prioritize(library, &knowledge.experiences),
            start: Node::start(),
            corpus: Vec::new(),
            standing: standing.unwrap_or_else(|| Standing {
                table: knowledge.table.clone(),
                ..Standing::default()
            }),
            entrances,
            recording,
            options,
            history,
        };
        Executor::with_local(|executor| campaign.prepare(executor))?;
        Ok(campaign)
    }

    fn prepare(&mut self, executor: &mut Executor) -> Result<(), FuzzError> {
        let recording = self.recording;
        let mut ground = recording.guesses.clone();
        let mut runner = recording.runner(executor, &mut ground);
        for (steps, novelty) in std::mem::take(&mut self.standing.sequences) {
            let mut node = Arc::clone(&self.start);
            for step in steps {
                let ran = runner.run(&node, &step, &mut ())?;
                node = advance(&node, step, &ran, self.model.as_ref());
            }
            self.corpus.push(Entry { node, novelty });
        }
        if self.standing.rounds == 0 && !self.contexts.is_empty() {
            let budget = self.options.executions / 10;
            let survey = survey(recording, &self.contexts, &mut runner, budget)?;
            self.standing.sensitivities = survey.sensitivities;
            self.standing.executions = survey.executions;
            self.standing.successes = survey.successes;
        }
        // Another fork says what would be, and a finding is about what is.
        self.contexts.retain(|context| !matches!(context, Context::Fork(_)));
        Ok(())
    }

    pub(crate) fn judge(&self) -> Judge<'_> {
        Judge {
            boundary: &self.recording.boundary,
            oracles: &self.options.oracles,
            invariants: &self.options.invariants,
        }
    }

    pub(crate) fn has_found(&self, key: Key) -> bool {
        self.standing.inquiries.get(&key).is_some_and(|inquiry| {
            inquiry.concluded >= CONFIRMATIONS
                || inquiry.finding.as_ref().is_some_and(|finding| finding.confirmed)
        })
    }

    pub(crate) fn has_cleared(&self, key: Key) -> bool {
        self.standing.inquiries.get(&key).is_some_and(|inquiry| inquiry.cleared >= PATIENCE)
    }

    /// How many calls have been made so far.
    pub const fn executions(&self) -> u64 {
        self.standing.executions
    }

    /// How many findings there are so far.
    pub fn findings(&self) -> usize {
        self.standing.inquiries.values().filter(|inquiry| inquiry.finding.is_some()).count()
    }

    /// Runs a round on the current thread pool. `false` if the budget was already spent.
    pub fn round(&mut self) -> Result<bool, StateError> {
        let left = self.options.executions.saturating_sub(self.standing.executions);
        let lanes =
            (self.standing.executions / EXECUTIONS_PER_LANE).clamp(*LANES.start(), *LANES.end());
        let budget = |lane: u64| LANE_EXECUTIONS.min(left / lanes + u64::from(lane < left % lanes));
        let results: Result<Vec<_>, _> = (0..lanes)
            .into_par_iter()
            .filter(|lane| budget(*lane) > 0)
            .map(|lane| self.run_lane(lane, lanes, budget(lane)))
            .collect();
        results?.into_iter().try_for_each(|result| self.take_in(result))?;
        let Standing { coverage, timeline, executions, rounds, .. } = &mut self.standing;
        self.corpus.retain_mut(|entry| {
            coverage.refresh(&mut entry.novelty)
                && (entry.node.has_succeeded || !entry.novelty.hints.is_empty())
        });
        let edges = (&coverage.edges() | &self.recording.coverage.edges()).len() as u64;
        if timeline.last().is_none_or(|last| last.edges != edges) {
            timeline.push(Point { executions: *executions, edges });
        }
        *rounds += 1;
        Ok(left > 0)
    }

    fn run_lane(&self, lane: u64, lanes: u64, budget: u64) -> Result<LaneResult, StateError> {
        let seed = [self.options.seed, self.standing.rounds, lane].map(u64::to_be_bytes);
        let rng = Rng::from_seed(keccak256(seed.as_flattened()).0);
        let seeds = self.recording.calls.iter().rev().take(if self.standing.rounds == 0 {
            MAX_SEEDS
        } else {
            0
        });
        let seeds = seeds.skip(lane as usize).step_by(lanes as usize).map(|call| call.step.clone());
        Executor::with_local(|executor| {
            let mut ground = self.recording.guesses.clone();
            Lane::new(self, self.recording.runner(executor, &mut ground), rng, budget).run(seeds)
        })
    }

    fn take_in(&mut self, result: LaneResult) -> Result<(), StateError> {
        let standing = &mut self.standing;
        standing.executions += result.executions;
        standing.successes += result.successes;
        result.lessons.into_iter().for_each(|lesson| standing.table.learn(lesson));
        result
            .cleared
            .into_iter()
            .for_each(|key| standing.inquiries.entry(key).or_default().cleared += 1);
        for mut entry in result.entries {
            standing.coverage.merge(&mut entry.novelty);
            for (key, (_, step)) in std::mem::take(&mut entry.novelty.loads)
                .into_iter()
                .cartesian_product(&entry.node.link)
            {
                standing.readers.entry(key).or_default().insert(step.function());
            }
            self.corpus.push(entry);
        }
        for (key, node) in result.faults {
            if !self.has_found(key) && self.findings() < MAX_FINDINGS {
                let finding =
                    Executor::with_local(|executor| self.conclude(key, node.steps(), executor))?;
                let inquiry = self.standing.inquiries.entry(key).or_default();
                inquiry.concluded += 1;
                inquiry.finding = finding
                    .filter(|new| new.confirmed || inquiry.finding.is_none())
                    .or(inquiry.finding.take());
            }
        }
        Ok(())
    }

    /// All that it takes to go on later.
    pub fn save(&self) -> Standing {
        let sequences =
            self.corpus.iter().map(|entry| (entry.node.steps(), entry.novelty.clone())).collect();
        Standing { sequences, ..self.standing.clone() }
    }

    /// Its report and its findings. What it has learnt goes into `knowledge`.
    pub fn finish(self, knowledge: &mut Knowledge) -> (ContractReport, Vec<Finding>) {
        let Standing { executions, successes, table, inquiries, timeline, sensitivities, .. } =
            self.standing;
        let findings = inquiries.into_values().filter_map(|inquiry| inquiry.finding).collect_vec();
        let in_findings = findings
            .iter()
            .flat_map(|finding| &finding.reproducer.steps)
            .filter_map(|step| step.context);
        let mut experience = Experience::of(self.recording);
        experience.broken_by = sensitivities
            .iter()
            .map(|found| found.context)
            .chain(in_findings)
            .map(|context| context.kind())
            .collect();
        knowledge.table = table;
        if self.options.uses_contexts {
            knowledge.experiences.push(experience);
        }
        knowledge.experiences.drain(..knowledge.experiences.len().saturating_sub(MAX_EXPERIENCES));
        let recorded_edges = self.recording.coverage.edges().len() as u64;
        let report = ContractReport {
            address: self.recording.boundary[0],
            start: self.recording.point,
            recorded_calls: self.recording.calls.len() as u64,
            functions: self.entrances.len() as u64,
            executions,
            successes,
            recorded_edges,
            edges: timeline.last().map_or(recorded_edges, |last| last.edges),
            timeline,
            assumed: self.recording.assumed.iter().map(ToString::to_string).collect(),
            contexts: sensitivities,
        };
        (report, findings)
    }
}
