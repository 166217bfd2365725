use crate::{Findings, JobError, Progress, Report, Run, Workspace, document::Inline, spec::Work};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use std::{cell::Cell, io, path::PathBuf, time::Instant};
use substate_analysis::History;
use substate_model::BlockRanges;
use substate_scenario::{Document, Host, Outcome, Past, Scenario, ScenarioError};

const MAX_SCENARIOS: usize = 1000;

/// Runs scenarios: tests over named contract variables and front-end events.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScenarioSpec {
    /// One scenario or a list: each an object, or the text of its file. Artifacts are inline.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany<Inline<Scenario>>")]
    pub scenario: Vec<Value>,
    /// Scenario files. Only the command line can name any.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline, description = "")]
#[expect(dead_code, reason = "only its schema is used")]
enum OneOrMany<T> {
    One(T),
    Many(#[schemars(length(min = 1, max = MAX_SCENARIOS))] Vec<T>),
}

fn one_or_many<'de, D: Deserializer<'de>>(field: D) -> Result<Vec<Value>, D::Error> {
    Ok(match Value::deserialize(field)? {
        Value::Array(many) => many,
        one => vec![one],
    })
}

/// How scenarios went.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ScenarioReport {
    /// How many met every expectation.
    pub passed: usize,
    /// How many did not.
    pub failed: usize,
    /// Each, in the order given.
    pub scenarios: Vec<Outcome>,
}

impl From<ScenarioError> for JobError {
    fn from(error: ScenarioError) -> Self {
        match error {
            ScenarioError::Mistake(problem) => Self::invalid("scenario", problem),
            ScenarioError::Interrupted => Self::Interrupted,
            error => Self::Scenario(error),
        }
    }
}

impl ScenarioSpec {
    fn documents(&self) -> impl Iterator<Item = Result<Document, ScenarioError>> {
        let inline = (1..)
            .zip(&self.scenario)
            .map(|(number, value): (u32, _)| Document::of(value, format!("#{number}")));
        inline.chain(self.files.iter().map(|path| Document::read(path)))
    }
}

impl Work for ScenarioSpec {
    fn check(&self, workspace: &Workspace) -> Result<(), JobError> {
        if self.files.is_empty() && !(1..=MAX_SCENARIOS).contains(&self.scenario.len()) {
            return Err(JobError::invalid("scenario", "a job takes from 1 to 1,000 scenarios"));
        }
        let limits = workspace.local_files.is_none().then_some(&workspace.browser);
        Ok(self.documents().try_for_each(|document| document?.check(limits))?)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let (start, workspace, total) =
            (Instant::now(), run.workspace, self.scenario.len() + self.files.len());
        let saved = run.resumed::<String>()?.map(|text| serde_json::from_str(&text)).transpose();
        let mut scenarios: Vec<Outcome> =
            saved.map_err(|_| JobError::StaleCheckpoint)?.unwrap_or_default();
        let failures =
            |outcomes: &[Outcome]| outcomes.iter().filter(|outcome| !outcome.passed).count();
        let (mut history, report_bytes) = (None, Cell::new(run.resume.map_or(0, <[u8]>::len)));
        for document in self.documents().skip(scenarios.len()) {
            let document = document?;
            if document.needs_archive() && history.is_none() {
                history = Some((
                    History::new(workspace.archive()?.clone(), run.held()?),
                    workspace.replayer()?.code(),
                ));
            }
            let past = history.as_ref().map(|(history, code)| Past { history, code: *code });
            let host = Host {
                sources: workspace.local_files.as_ref(),
                past,
                report_bytes: &report_bytes,
                browser: &workspace.browser,
                cancel: run.cancel,
            };
            let outcome = document.run(&host);
            if matches!(outcome, Err(ScenarioError::Interrupted)) || run.monitor.wants_checkpoint()
            {
                run.save(&serde_json::to_string(&scenarios).map_err(io::Error::from)?)?;
            }
            scenarios.push(outcome?);
            let (fraction, findings) =
                (Some(scenarios.len() as f64 / total as f64), failures(&scenarios) as u64);
            run.monitor.progress(Progress { fraction, findings, ..Progress::default() });
        }
        let failed = failures(&scenarios);
        let report = ScenarioReport { passed: total - failed, failed, scenarios };
        Ok(run.report(
            Findings::Scenario(report),
            failed == 0,
            start.elapsed().as_secs_f64(),
            &BlockRanges::default(),
        ))
    }
}
