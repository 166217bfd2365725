//! Scenarios as a job.

mod report;

pub use report::{ScenarioReport, scenario_section};

use crate::{Job, JobError, Presentation, Progress, Report, Run, Workspace, source::ChainNode};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use std::{cell::Cell, io, path::PathBuf, time::Instant};
use substate_model::BlockRanges;
use substate_scenario::{Document, Host, Outcome, Scenario, ScenarioError};

const MAX_SCENARIOS: usize = 1000;

/// Runs scenarios: tests over named contract variables and front-end events.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScenarioSpec {
    /// One scenario or a list: each an object, or the text of its file. Artifacts are inline.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany<crate::Document<Scenario>>")]
    pub scenario: Vec<Value>,
    /// The name of a configured node, to ask for state that the archive does not settle.
    pub source: Option<String>,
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

impl From<ScenarioError> for JobError {
    fn from(error: ScenarioError) -> Self {
        match error {
            ScenarioError::Mistake(problem) => Self::invalid("scenario", problem),
            ScenarioError::Interrupted => Self::Interrupted,
            ScenarioError::State(error) => Self::State(error),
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
        let mut outcomes = outcomes_so_far(run)?;
        let workspace = run.workspace;
        let report_bytes = Cell::new(run.resume.map_or(0, <[u8]>::len));
        let mut history = None;
        for (origin, document) in self.documents().skip(outcomes.len()) {
            if document.as_ref().is_ok_and(Document::needs_archive) && history.is_none() {
                history = Some(run.history(self.source.as_deref())?);
            }
            let host = Host {
                sources: workspace.local_files.as_ref(),
                history: history.as_ref(),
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

fn outcomes_so_far(run: &Run<'_>) -> Result<Vec<Outcome>, JobError> {
    let saved = run.resumed::<String>()?.map(|text| serde_json::from_str(&text)).transpose();
    Ok(saved.map_err(|_| JobError::StaleCheckpoint)?.unwrap_or_default())
}

fn report_of(scenarios: Vec<Outcome>, seconds: f64, run: &Run<'_>) -> Report<ScenarioReport> {
    let errors = scenarios.iter().filter(|outcome| outcome.error.is_some()).count();
    let passed = scenarios.iter().filter(|outcome| outcome.passed).count();
    let failed = scenarios.len() - passed - errors;
    let report = ScenarioReport { passed, failed, errors, scenarios };
    run.report::<ScenarioSpec>(report, failed + errors == 0, seconds, &BlockRanges::default())
}

impl Job for ScenarioSpec {
    const TYPE: &'static str = "scenario";
    const PRESENTATION: Presentation =
        Presentation { main_fields: &["scenario"], main_columns: &[], is_test: true };

    type Findings = ScenarioReport;

    fn reads_history(&self) -> bool {
        true
    }

    fn check(&self, workspace: &Workspace, _: &BlockRanges) -> Result<(), JobError> {
        ChainNode::check(self.source.as_deref(), workspace)?;
        if self.files.is_empty() && !(1..=MAX_SCENARIOS).contains(&self.scenario.len()) {
            return Err(JobError::invalid("scenario", "a job takes from 1 to 1,000 scenarios"));
        }
        let mut inline = self.documents().take(self.scenario.len());
        Ok(inline.try_for_each(|(_, document)| document?.check(Some(&workspace.browser)))?)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report<ScenarioReport>, JobError> {
        let start = Instant::now();
        let scenarios = self.run_all(run)?;
        let mistakes =
            Vec::from_iter(scenarios.iter().filter_map(|outcome| outcome.error.as_deref()));
        if mistakes.len() == scenarios.len() {
            return Err(JobError::invalid("scenario", mistakes.join("\n")));
        }
        Ok(report_of(scenarios, start.elapsed().as_secs_f64(), run))
    }

    fn so_far(&self, run: &mut Run<'_>) -> Result<Option<Report<ScenarioReport>>, JobError> {
        let scenarios = outcomes_so_far(run)?;
        let seconds = scenarios.iter().map(|outcome| outcome.seconds).sum();
        Ok((!scenarios.is_empty()).then(|| report_of(scenarios, seconds, run)))
    }
}
