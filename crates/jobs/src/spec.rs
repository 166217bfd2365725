use crate::{
    CompactSpec, DeadCodeSpec, ForkSpec, FuzzSpec, JobError, ModelSpec, ProfileSpec, RecordSpec,
    ReplaySpec, Report, Run, ScenarioSpec, Scope, TraceSpec, Verdict, VerifySpec, Workspace,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use substate_fuzz::FuzzError;
use substate_model::{BlockRanges, Selection};
use substate_replayer::{Plan, ReplayError};

/// A piece of work. Types and fields are named as the commands and their flags are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::EnumDiscriminants)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum_discriminants(
    name(JobType),
    doc = "The types of job.",
    derive(
        Serialize,
        Deserialize,
        JsonSchema,
        strum::EnumString,
        strum::IntoStaticStr,
        strum::VariantArray
    ),
    serde(rename_all = "snake_case"),
    strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_type)
)]
pub enum JobSpec {
    /// Replay transactions and check equality.
    Replay(ReplaySpec),
    /// Record blocks from a source.
    Record(RecordSpec),
    /// Check the integrity of every stored byte.
    Verify(VerifySpec),
    /// Make the archive smaller.
    Compact(CompactSpec),
    /// Rerun transactions under other rules, and say what changes.
    Fork(ForkSpec),
    /// Find the instructions that nothing needs.
    Deadcode(DeadCodeSpec),
    /// Say where gas goes.
    Profile(ProfileSpec),
    /// Trace transactions in geth's shapes, one in each row.
    Trace(TraceSpec),
    /// Fuzz contracts in their recorded state: those in `address`, or all that the selection calls.
    Fuzz(FuzzSpec),
    /// Infer from recorded calls how some contracts are called.
    Model(ModelSpec),
    /// Run scenarios: tests over named contract variables and front-end events.
    Scenario(ScenarioSpec),
}

fn unknown_type(_: &str) -> String {
    let names: Vec<&str> =
        <JobType as strum::VariantArray>::VARIANTS.iter().map(Into::into).collect();
    format!("the types are {}", names.join(", "))
}

/// What each type of job supplies.
pub(crate) trait Work {
    /// The transactions that it works on, if it is an analysis.
    fn selection(&self) -> Option<&Selection> {
        None
    }

    /// Finds the faults of its other fields that take no work to find.
    fn check(&self, _: &Workspace) -> Result<(), JobError> {
        Ok(())
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError>;
}

impl JobSpec {
    fn work(&self) -> &dyn Work {
        match self {
            Self::Replay(spec) => spec,
            Self::Record(spec) => spec,
            Self::Verify(spec) => spec,
            Self::Compact(spec) => spec,
            Self::Fork(spec) => spec,
            Self::Deadcode(spec) => spec,
            Self::Profile(spec) => spec,
            Self::Trace(spec) => spec,
            Self::Fuzz(spec) => spec,
            Self::Model(spec) => spec,
            Self::Scenario(spec) => spec,
        }
    }

    /// Reads a request. An error names the field at fault.
    pub fn from_json(fields: &Map<String, Value>) -> Result<Self, JobError> {
        Self::deserialize(fields).map_err(|error| {
            // serde loses the path inside a tagged enum, so each field is tried by itself.
            let alone = |name: &String| {
                let kept = fields.iter().filter(|(key, _)| *key == "type" || *key == name);
                let part: Map<_, _> =
                    kept.map(|(key, value)| (key.clone(), value.clone())).collect();
                Self::deserialize(&part).err().map(|error| error.to_string())
            };
            let problem = error.to_string();
            let missing =
                problem.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
            let bare = alone(&"type".to_owned());
            let culprit = fields.keys().find(|name| alone(name).is_some_and(|own| own == problem));
            let field =
                if bare.as_ref() == Some(&problem) { missing } else { culprit.map(String::as_str) };
            JobError::invalid(field.unwrap_or("type"), &problem)
        })
    }

    /// Refuses a job that is sure to fail, without doing any of its work.
    pub fn check(&self, workspace: &Workspace, scope: &Scope) -> Result<(), JobError> {
        self.work().check(workspace)?;
        if let Some(selection) = self.work().selection() {
            Plan::check(selection, &scope.ranges())?;
        }
        if let Self::Deadcode(spec) = self {
            spec.analysis(&scope.ranges())?;
        }
        Ok(())
    }

    /// Does the work.
    pub fn run(&self, mut run: Run<'_>) -> Result<Report, JobError> {
        self.work().check(run.workspace)?;
        match self.work().run(&mut run) {
            // A request to a node that is cut off shows as a state that could not be read.
            Err(
                JobError::Replay(ReplayError::State { .. }) | JobError::Fuzz(FuzzError::State(_)),
            ) if run.is_canceled() => Err(JobError::Interrupted),
            ending => ending.map(|report| self.with_losses(report, run.scope)),
        }
    }

    /// Blocks that were deleted under a job are gaps, which only `allow_gaps` lets pass.
    fn with_losses(&self, mut report: Report, scope: Option<&Scope>) -> Report {
        let (Some(selection), Some(scope)) = (self.work().selection(), scope) else {
            return report;
        };
        let lost = BlockRanges::from_iter(scope.lost.iter().copied());
        let lost = selection
            .blocks
            .as_ref()
            .map_or_else(|| lost.clone(), |wanted| wanted.intersection(&lost));
        // A transaction that is named fails the job by itself if it is gone.
        if !lost.is_empty() && selection.named().next().is_none() {
            let missing = report.missing_ranges.iter().chain(lost.as_slice()).copied();
            report.missing_ranges = BlockRanges::from_iter(missing).as_slice().to_vec();
            if !selection.allow_gaps {
                report.verdict = Verdict::Fail;
            }
        }
        report
    }

    /// Whether it needs the archive's one writer.
    pub const fn writes(&self) -> bool {
        matches!(self, Self::Record(_) | Self::Compact(_))
    }

    /// Whether it follows a node until it is stopped.
    pub fn is_endless(&self) -> bool {
        let Self::Record(RecordSpec { follow: true, blocks, .. }) = self else { return false };
        blocks.as_ref().is_none_or(|blocks| blocks.closed() != *blocks)
    }

    /// The highest block in `scope` that its result depends on.
    pub fn last_block(&self, scope: &Scope) -> Option<u64> {
        let held = scope.ranges();
        match self.work().selection().and_then(|selection| selection.blocks.as_ref()) {
            _ if self.writes() => None,
            // A what-if run takes values from later blocks too.
            Some(blocks) if !matches!(self, Self::Fork(_) | Self::Fuzz(_)) => {
                blocks.intersection(&held).last()
            }
            _ => held.last(),
        }
    }
}
