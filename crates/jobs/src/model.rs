use crate::{Findings, JobError, Report, Run, Workspace, spec::Work};
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Instant;
use substate_analysis::History;
use substate_fuzz::{Model, Recording};
use substate_model::{BlockRange, BlockRanges, list, schema};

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
}

impl Work for ModelSpec {
    fn check(&self, _: &Workspace) -> Result<(), JobError> {
        if self.address.is_empty() {
            Err(JobError::invalid("address", "name a contract"))
        } else {
            Ok(())
        }
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let (start, replayer) = (Instant::now(), run.workspace.replayer()?);
        let history = History::new(replayer.archive().clone(), run.held()?);
        let blocks = self.blocks.clone().unwrap_or_else(|| BlockRange::ALL.into());
        let model = Model::of(&Recording::of(
            self.address.clone(),
            None,
            &blocks,
            &history,
            replayer.code(),
        )?);
        let report = ModelReport { dot: model.dot(), svg: model.svg(), model };
        Ok(run.report(
            Findings::Model(report),
            true,
            start.elapsed().as_secs_f64(),
            &BlockRanges::default(),
        ))
    }
}
