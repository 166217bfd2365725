//! Fuzzing one contract, round by round.

use crate::{
    Model, Options, Point, Recording, Rng, Standing,
    assets::{Assets, Purse},
    coverage::Novelty,
    dictionary::Dictionary,
    interface::{Interface, Kind},
    invariants::Invariants,
    lane::{Lane, LaneResult},
    lines::{Sources, Visits},
    model::advance,
    mutation::Role,
    senders::Senders,
    stake::{Grant, granted},
    surroundings::Surroundings,
    survey::survey,
};
use alloy_primitives::keccak256;
use itertools::Itertools;
use rand::SeedableRng;
use rayon::prelude::*;
use std::{collections::BTreeSet, sync::Arc};
use substate_evm::StateError;
use substate_sequence::{Context, Function, Judge, Node, Place, Runner, Vocabulary};

/// The calls that a lane makes before it hears of what the others found.
const LANE_EXECUTIONS: u64 = 256;
/// A campaign gains lanes as it goes on, so that it can use more cores once discoveries are rare.
const EXECUTIONS_PER_LANE: u64 = 25_000;
const LANES: std::ops::RangeInclusive<u64> = 8..=256;
const MAX_FINDINGS: usize = 256;
const MAX_SEEDS: usize = 512;

/// A sequence worth going on from.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) node: Arc<Node>,
    pub(crate) novelty: Novelty,
}

/// The fuzzing of one contract.
#[expect(missing_debug_implementations, reason = "it may hold a node")]
pub struct Campaign<'a> {
    pub(crate) recording: Recording<'a>,
    pub(crate) options: &'a Options,
    pub(crate) surroundings: Surroundings,
    pub(crate) interface: Interface,
    pub(crate) senders: Senders,
    pub(crate) assets: Assets,
    pub(crate) dictionary: Dictionary,
    pub(crate) invariants: Invariants,
    /// The functions that give anyone tokens by design.
    pub(crate) gifts: BTreeSet<Function>,
    pub(crate) recorded_edges: BTreeSet<(Place, bool)>,
    pub(crate) actions: Vec<(Kind, Role)>,
    pub(crate) model: Option<Model>,
    /// The most promising first.
    pub(crate) contexts: Vec<Context>,
    /// What the strangers are given in the state.
    pub(crate) grants: Vec<Grant>,
    /// The end of the transfers that give them the rest of their stake.
    pub(crate) start: Arc<Node>,
    /// What they own there.
    pub(crate) purse: Purse,
    pub(crate) tracks_lines: bool,
    pub(crate) corpus: Vec<Entry>,
    pub(crate) standing: Standing,
}

impl Campaign<'_> {
    /// Does work with a runner on the state of the search.
    fn with_runner<T>(
        &self,
        work: impl FnOnce(&mut Runner<'_>) -> Result<T, StateError>,
    ) -> Result<T, StateError> {
        self.recording.with_runner(&mut granted(&self.grants, self.recording.guessed())?, work)
    }

    /// Rebuilds the sequences that were saved, or else surveys the contexts.
    pub(crate) fn resume(&mut self) -> Result<(), StateError> {
        let sequences = std::mem::take(&mut self.standing.sequences);
        self.corpus = self.with_runner(|runner| {
            let entries = sequences.into_iter().map(|(steps, novelty)| {
                let mut node = Arc::clone(&self.start);
                for step in steps.into_iter().skip(self.start.length) {
                    let ran = runner.run(&node, &step, &mut ())?;
                    node = advance(&node, step, &ran, self.model.as_ref());
                }
                Ok(Entry { node, novelty })
            });
            entries.collect()
        })?;
        if self.standing.rounds == 0 && !self.contexts.is_empty() {
            let budget = self.options.executions / 10;
            let is_wanted = |function| !self.interface.excluded.contains(&function);
            let survey = self.with_runner(|runner| {
                survey(&self.recording, &self.contexts, is_wanted, runner, budget)
            })?;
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
            invariants: &self.invariants.conditions,
        }
    }

    pub(crate) fn sources(&self) -> Sources<'_> {
        Sources::of(self.surroundings.programs_of(&self.recording.boundary), &self.options.symbols)
    }

    pub(crate) fn with_vocabulary<T>(&self, work: impl FnOnce(&Vocabulary<'_>) -> T) -> T {
        let types = |function| self.interface.find(function)?.arguments.clone();
        work(&Vocabulary::new(&self.options.symbols, &types))
    }

    /// Whether the source of any contract under test is known.
    pub const fn has_sources(&self) -> bool {
        self.tracks_lines
    }

    /// Whether it has an invariant to check.
    pub const fn has_invariants(&self) -> bool {
        !self.invariants.conditions.is_empty()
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
        let edges = coverage.edges().union(&self.recorded_edges).count() as u64;
        if timeline.last().is_none_or(|last| last.edges != edges) {
            timeline.push(Point { executions: *executions, edges });
        }
        *rounds += 1;
        Ok(left > 0)
    }

    fn run_lane(&self, lane: u64, lanes: u64, budget: u64) -> Result<LaneResult, StateError> {
        let seed = [self.options.seed, self.standing.rounds, lane].map(u64::to_be_bytes);
        let rng = Rng::from_seed(keccak256(seed.as_flattened()).0);
        let seed_count = if self.standing.rounds == 0 { MAX_SEEDS } else { 0 };
        let seeds = self.recording.calls.iter().rev().take(seed_count);
        let seeds = seeds.skip(lane as usize).step_by(lanes as usize).map(|call| call.step.clone());
        self.with_runner(|runner| Lane::new(self, runner, rng, budget, lane == 0).run(seeds))
    }

    fn take_in(&mut self, mut result: LaneResult) -> Result<(), StateError> {
        result
            .entries
            .iter_mut()
            .for_each(|entry| self.standing.coverage.merge(&mut entry.novelty));
        if self.tracks_lines {
            self.count_lines(&result.entries)?;
        }
        let standing = &mut self.standing;
        standing.executions += result.executions;
        standing.successes += result.successes;
        result.lessons.into_iter().for_each(|lesson| standing.table.learn(lesson));
        result.heist_lessons.into_iter().for_each(|lesson| standing.heists.learn(lesson));
        result.moves.plain.into_iter().for_each(|new| _ = standing.moves.add(new));
        result.moves.calling_back.into_iter().for_each(|new| standing.moves.add_calling_back(new));
        for (function, tally) in result.tallies {
            standing.tallies.entry(function).or_default().merge(tally);
        }
        for key in result.cleared {
            standing.inquiries.entry(key).or_default().cleared += 1;
        }
        for shape in result.fair_gains {
            *standing.fair_gains.entry(shape).or_default() += 1;
        }
        for mut entry in result.entries {
            let loads = std::mem::take(&mut entry.novelty.loads);
            for (key, (_, step)) in loads.into_iter().cartesian_product(&entry.node.link) {
                standing.readers.entry(key).or_default().insert(step.function());
            }
            self.corpus.push(entry);
        }
        for (key, node) in result.faults {
            if !self.standing.has_found(key, node.is_unprivileged())
                && self.findings() < MAX_FINDINGS
            {
                let finding = self.conclude(key, node.steps())?;
                self.standing.inquiries.entry(key).or_default().offer(finding);
            }
        }
        Ok(())
    }

    /// Every instruction that has run at all has run in a step that took a new way.
    fn count_lines(&mut self, entries: &[Entry]) -> Result<(), StateError> {
        let new = entries.iter().filter(|entry| entry.novelty.has_new_way());
        let visits: Vec<_> = self.with_runner(|runner| {
            let visits = new.flat_map(|entry| &entry.node.link).map(|(before, step)| {
                let mut visits = Visits::default();
                runner.run(before, step, &mut visits).map(|_| visits)
            });
            visits.collect()
        })?;
        visits.into_iter().for_each(|visits| self.standing.hits.add(visits));
        Ok(())
    }

    /// All that it takes to go on later.
    pub fn save(&self) -> Standing {
        let sequences =
            self.corpus.iter().map(|entry| (entry.node.steps(), entry.novelty.clone())).collect();
        Standing { sequences, ..self.standing.clone() }
    }
}
