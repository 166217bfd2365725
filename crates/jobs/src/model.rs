use crate::{
    Findings, JobError, Report, Run, Workspace,
    document::{Inline, inline},
    spec::Work,
};
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Instant;
use substate_analysis::History;
use substate_fuzz::{FuzzError, Model, Recording};
use substate_model::{BlockRange, BlockRanges, list, schema};
use substate_scenario::Export;
use substate_symbols::Names;

const MAX_SEQUENCES: u16 = 1000;

/// Infers from recorded calls how some contracts are called: constraints, and state machines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSpec {
    /// The contracts.
    #[serde(deserialize_with = "list")]
    #[schemars(with = "schema::List<schema::AddressText>")]
    pub address: Vec<Address>,
    /// The part of history to learn from.
    pub blocks: Option<BlockRanges>,
    /// Also generate up to this many sequences of calls, as scenario files.
    #[schemars(range(min = 1, max = MAX_SEQUENCES))]
    pub sequences: Option<u16>,
    /// Decides which ones.
    #[serde(default)]
    pub seed: u64,
    /// Artifacts by address, to name slots, calls, events and reverts.
    #[serde(default, deserialize_with = "inline")]
    #[schemars(with = "Option<Inline<Names>>")]
    pub names: Option<Names>,
}

/// A model, and its pictures.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ModelReport {
    /// What was inferred.
    #[serde(flatten)]
    pub model: Model,
    /// Its machines, for Graphviz.
    pub dot: String,
    /// Its machines, drawn.
    pub svg: String,
    /// Sequences of calls as scenario files, each of which expects what its calls do today.
    pub scenarios: Vec<String>,
}

impl Work for ModelSpec {
    fn check(&self, _: &Workspace) -> Result<(), JobError> {
        if self.address.is_empty() {
            Err(JobError::invalid("address", "name a contract"))
        } else if self.sequences.is_some_and(|count| !(1..=MAX_SEQUENCES).contains(&count)) {
            Err(JobError::invalid("sequences", "sequences must be from 1 to 1,000"))
        } else {
            Ok(())
        }
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let (start, replayer) = (Instant::now(), run.workspace.replayer()?);
        let history = History::new(replayer.archive().clone(), run.held()?);
        let blocks = self.blocks.clone().unwrap_or_else(|| BlockRange::ALL.into());
        let recording =
            Recording::of(self.address.clone(), None, &blocks, &history, replayer.code())?;
        let (model, names) = (Model::of(&recording), self.names.clone().unwrap_or_default());
        let sequences = model
            .sequences(&recording, self.sequences.unwrap_or(0).into(), self.seed)
            .map_err(FuzzError::from)?;
        let scenarios = (1..).zip(&sequences).map(|(number, (steps, state)): (u32, _)| {
            Export::new(
                format!("Sequence {number} of {:#x}", self.address[0]),
                recording.trial(steps),
                state,
                &names,
            )
            .pinned()
        });
        let report = ModelReport {
            dot: model.dot(),
            svg: model.svg(),
            scenarios: scenarios.collect::<Result<_, _>>()?,
            model,
        };
        Ok(run.report(
            Findings::Model(report),
            true,
            start.elapsed().as_secs_f64(),
            &BlockRanges::default(),
        ))
    }
}
