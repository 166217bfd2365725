use crate::{Findings, JobError, JobSpec, Report, Run, analysis::run_once, spec::Work};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_analysis::profile::Profile;
use substate_model::Selection;

/// Sums gas by opcode, precompile, contract, function and call stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProfileSpec {
    /// Which transactions.
    #[serde(flatten)]
    pub selection: Selection,
}

impl Work for ProfileSpec {
    fn selection(&self) -> Option<&Selection> {
        Some(&self.selection)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let shared = Some(JobSpec::Profile(self.clone()));
        run_once(&Profile, &self.selection, shared, run, Findings::Profile, |summary| {
            summary.findings()
        })
    }
}
