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
    /// How many have a mistake, and could not be run.
    pub errors: usize,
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
    /// Each with where it comes from.
    fn documents(&self) -> impl Iterator<Item = (String, Result<Document, ScenarioError>)> {
        let inline = (1..).zip(&self.scenario).map(|(number, value): (u32, _)| {
            (format!("#{number}"), Document::of(value, format!("#{number}")))
        });
        inline
            .chain(self.files.iter().map(|path| (path.display().to_string(), Document::read(path))))
    }

    fn run_all(&self, run: &mut Run<'_>) -> Result<Vec<Outcome>, JobError> {
        let saved = run.resumed::<String>()?.map(|text| serde_json::from_str(&text)).transpose();
        let mut outcomes: Vec<Outcome> =
            saved.map_err(|_| JobError::StaleCheckpoint)?.unwrap_or_default();
        let (workspace, report_bytes, mut history) =
            (run.workspace, Cell::new(run.resume.map_or(0, <[u8]>::len)), None);
        for (origin, document) in self.documents().skip(outcomes.len()) {
            if document.as_ref().is_ok_and(Document::needs_archive) && history.is_none() {
                history = Some((
                    History::new(workspace.archive()?.clone(), run.held()?),
                    workspace.replayer()?.code(),
                ));
            }
            let host = Host {
                sources: workspace.local_files.as_ref(),
                past: history.as_ref().map(|(history, code)| Past { history, code: *code }),
                report_bytes: &report_bytes,
                browser: &workspace.browser,
                cancel: run.cancel,
            };
            let outcome = document.and_then(|document| document.run(&host));
            if matches!(outcome, Err(ScenarioError::Interrupted)) || run.monitor.wants_checkpoint()
            {
                run.save(&serde_json::to_string(&outcomes).map_err(io::Error::from)?)?;
            }
            outcomes.push(match outcome {
                // The others still run.
                Err(ScenarioError::Mistake(problem)) => Outcome {
                    name: origin.clone(),
                    origin,
                    error: Some(problem),
                    ..Outcome::default()
                },
                outcome => outcome?,
            });
            let fraction =
                Some(outcomes.len() as f64 / (self.scenario.len() + self.files.len()) as f64);
            run.monitor.progress(Progress { fraction, ..Progress::default() });
        }
        Ok(outcomes)
    }
}

impl Work for ScenarioSpec {
    fn check(&self, workspace: &Workspace) -> Result<(), JobError> {
        if self.files.is_empty() && !(1..=MAX_SCENARIOS).contains(&self.scenario.len()) {
            return Err(JobError::invalid("scenario", "a job takes from 1 to 1,000 scenarios"));
        }
        let mut inline = self.documents().take(self.scenario.len());
        Ok(inline.try_for_each(|(_, document)| document?.check(Some(&workspace.browser)))?)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let (start, scenarios) = (Instant::now(), self.run_all(run)?);
        let mistakes =
            Vec::from_iter(scenarios.iter().filter_map(|outcome| outcome.error.as_deref()));
        if mistakes.len() == scenarios.len() {
            return Err(JobError::invalid("scenario", mistakes.join("\n")));
        }
        let (passed, errors) =
            (scenarios.iter().filter(|outcome| outcome.passed).count(), mistakes.len());
        let (failed, is_all_well) = (scenarios.len() - passed - errors, passed == scenarios.len());
        let findings = Findings::Scenario(ScenarioReport { passed, failed, errors, scenarios });
        Ok(run.report(
            findings,
            is_all_well,
            start.elapsed().as_secs_f64(),
            &BlockRanges::default(),
        ))
    }
}
