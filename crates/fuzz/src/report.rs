//! What a campaign comes to.

use crate::{
    Campaign, FunctionReport, Knowledge, Sensitivity, interface::Kind, merging::merged,
    similarity::Experience,
};
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_model::{TxPosition, schema};
use substate_sequence::Finding;

const MAX_EXPERIENCES: usize = 1000;

/// What fuzzing one contract came to.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ContractReport {
    /// The contract.
    #[schemars(with = "schema::AddressText")]
    pub address: Address,
    /// Fuzzing started from the state just before this position, unless a scenario made all of it.
    pub start: Option<TxPosition>,
    /// How many recorded calls were its seeds.
    pub recorded_calls: u64,
    /// The ways into it.
    pub functions: u64,
    /// The calls made.
    pub executions: u64,
    /// The calls that did not fail.
    pub successes: u64,
    /// How the calls to each function ended.
    #[serde(default)]
    pub calls: Vec<FunctionReport>,
    /// The ERC-20 tokens and ERC-4626 shares that were found around it.
    #[serde(default)]
    #[schemars(with = "Vec<schema::AddressText>")]
    pub tokens: Vec<Address>,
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
    /// The lines that ran, as a tracefile of lcov, where sources are known.
    pub lcov: Option<String>,
}

/// Coverage after some number of calls.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    /// The calls.
    pub executions: u64,
    /// The edges.
    pub edges: u64,
}

impl ContractReport {
    /// Whether any call to the contracts under test has changed the state.
    pub fn has_changed_state(&self) -> bool {
        self.calls.iter().any(|function| function.changes > 0)
    }
}

impl Campaign<'_> {
    /// Its report and its findings. What it has learnt goes into `knowledge`.
    pub fn finish(self, knowledge: &mut Knowledge) -> (ContractReport, Vec<Finding>) {
        let standing = &self.standing;
        let found =
            standing.inquiries.iter().filter_map(|(key, it)| Some((*key, it.finding.clone()?)));
        let findings = merged(found.collect());
        self.teach(knowledge, &findings);

        let recorded_edges = self.recorded_edges.len() as u64;
        let sources = self.sources();
        let report = ContractReport {
            address: self.recording.boundary[0],
            start: self.recording.point(),
            recorded_calls: self.recording.calls.len() as u64,
            functions: self.interface.own.len() as u64,
            executions: standing.executions,
            successes: standing.successes,
            calls: self.function_reports(),
            tokens: self.assets.tokens.iter().map(|token| token.address).collect(),
            recorded_edges,
            edges: standing.timeline.last().map_or(recorded_edges, |last| last.edges),
            timeline: standing.timeline.clone(),
            assumed: self.invariants.assumed.iter().map(ToString::to_string).collect(),
            contexts: standing.sensitivities.clone(),
            lcov: (!sources.is_empty()).then(|| sources.lcov(&standing.hits)),
        };
        (report, findings)
    }

    fn function_reports(&self) -> Vec<FunctionReport> {
        let symbols = self.options.symbols.clone().with_standards();
        self.with_vocabulary(|vocabulary| {
            let reports = self.interface.own.iter().map(|entrance| {
                let function = entrance.function;
                let tally = self.standing.tallies.get(&function).cloned();
                let is_view = entrance.kind == Kind::View;
                tally.unwrap_or_default().report(
                    function,
                    vocabulary.function(function),
                    is_view,
                    &symbols,
                )
            });
            reports.collect()
        })
    }

    fn teach(&self, knowledge: &mut Knowledge, findings: &[Finding]) {
        knowledge.table = self.standing.table.clone();
        knowledge.heists = self.standing.heists.clone();
        if !self.options.uses_contexts {
            return;
        }
        let steps = findings.iter().flat_map(|finding| &finding.reproducer.steps);
        let surveyed = self.standing.sensitivities.iter().map(|found| found.context);
        let contexts = surveyed.chain(steps.filter_map(|step| step.context));
        let mut experience = Experience::of(&self.recording);
        experience.broken_by = contexts.map(|context| context.kind()).collect();
        knowledge.experiences.push(experience);
        knowledge.experiences.drain(..knowledge.experiences.len().saturating_sub(MAX_EXPERIENCES));
    }
}
