use crate::{
    Findings, JobError, JobSpec, Report, Run, Workspace,
    analysis::run_once,
    document::{Inline, inline},
    source::ChainNode,
    spec::Work,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use substate_analysis::{
    History, ParentStates,
    fork::{Assessment, Target},
};
use substate_archive::Archive;
use substate_evm::check_schedule;
use substate_model::{BlockRanges, Fork, Overrides, Schedule, Selection};
use substate_symbols::Names;

/// Reruns transactions under another fork, other prices or other code, and says what changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ForkSpec {
    /// The fork to run under: a name, `next`, or `own`.
    #[schemars(with = "Option<Fork>", example = &"osaka")]
    pub to: Option<Target>,
    /// Which transactions.
    #[serde(flatten)]
    pub selection: Selection,
    /// A proposal's prices and limits, laid over that fork.
    #[serde(deserialize_with = "inline")]
    #[schemars(with = "Option<Inline<Schedule>>")]
    pub schedule: Option<Schedule>,
    /// Replaced code, balances or slots.
    #[serde(rename = "override", deserialize_with = "inline")]
    #[schemars(with = "Option<Inline<Overrides>>")]
    pub overrides: Option<Overrides>,
    /// Also run each call under every later fork.
    pub table: bool,
    /// Do not look for the cause of each new failure.
    pub no_diagnosis: bool,
    /// The name of a configured node, to ask for state that the archive does not settle.
    pub source: Option<String>,
    /// Artifacts by address, to name slots, calls, events and reverts.
    #[serde(deserialize_with = "inline")]
    #[schemars(with = "Option<Inline<Names>>")]
    pub names: Option<Names>,
}

impl ForkSpec {
    const fn is_bare(&self) -> bool {
        self.to.is_none() && self.schedule.is_none() && self.overrides.is_none()
    }

    /// The fork that it moves transactions to.
    pub fn target(&self) -> Target {
        self.to.unwrap_or(if self.is_bare() { Target::Next } else { Target::Own })
    }

    pub(crate) fn analysis<'a>(&self, archive: &Archive, held: BlockRanges) -> Assessment<'a> {
        let history = History::new(archive.clone(), held);
        let mut assessment = Assessment::new(history, &self.overrides.clone().unwrap_or_default());
        assessment.target = self.target();
        assessment.schedule = self.schedule.clone().map(Arc::new);
        assessment.diagnoses = !self.no_diagnosis;
        assessment.tabulates = self.table || self.is_bare();
        assessment.symbols = self.names.as_ref().map(Names::symbols);
        assessment
    }

    fn check_schedule(&self, schedule: &Schedule) -> Result<(), JobError> {
        if *schedule == Schedule::default() {
            return Err(JobError::invalid("schedule", "the schedule sets nothing"));
        }
        // Without one fork for all, a fault under some forks only shows when the job gets there.
        let mut checks =
            Fork::ALL.iter().map(|own| check_schedule(schedule, self.target().of(*own)));
        let fitting = checks.by_ref().reduce(Result::or).expect("there are forks");
        fitting.map_err(|error| JobError::invalid("schedule", error.to_string()))
    }
}

pub(crate) fn check_overrides(Overrides(overrides): &Overrides) -> Result<(), JobError> {
    let problem =
        match overrides.iter().find(|(_, new)| new.state.is_some() && new.state_diff.is_some()) {
            Some((address, _)) => {
                format!("the override of {address:#x} has both `state` and `stateDiff`")
            }
            None if overrides.is_empty() => "the override names no address".into(),
            None => return Ok(()),
        };
    Err(JobError::invalid("override", problem))
}

impl Work for ForkSpec {
    fn selection(&self) -> Option<&Selection> {
        Some(&self.selection)
    }

    fn check(&self, workspace: &Workspace) -> Result<(), JobError> {
        self.schedule.iter().try_for_each(|schedule| self.check_schedule(schedule))?;
        self.overrides.iter().try_for_each(check_overrides)?;
        ChainNode::check(self.source.as_deref(), workspace)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let archive = run.workspace.archive()?;
        let node = ChainNode::connect(self.source.as_deref(), run)?;
        let mut assessment = self.analysis(archive, run.held()?);
        assessment.node = node.as_ref().map(|node| node as &dyn ParentStates);
        // Only this machine knows where the node is.
        let shared = self.source.is_none().then(|| JobSpec::Fork(self.clone()));
        run_once(&assessment, &self.selection, shared, run, Findings::Fork, |summary| {
            summary.findings(assessment.symbols.as_ref())
        })
    }
}
