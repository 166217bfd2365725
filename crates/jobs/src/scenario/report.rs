use crate::{Render, layout};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_report::{Cell, Figures, Section, Tone, format::counted, line};
use substate_scenario::{Check, Outcome, StepOutcome};

/// How scenarios went.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ScenarioReport {
    /// How many scenarios met every expectation.
    pub passed: usize,
    /// How many scenarios missed an expectation.
    pub failed: usize,
    /// How many scenarios have a mistake, and could not be run.
    pub errors: usize,
    /// Each scenario, in the order given.
    pub scenarios: Vec<Outcome>,
}

impl Render for ScenarioReport {
    fn sections(&self) -> Vec<Section> {
        self.scenarios.iter().map(scenario_section).collect()
    }

    fn timing(&self, seconds: f64) -> Vec<Section> {
        let [passed, failed, errors] =
            [self.passed, self.failed, self.errors].map(|count| count as u64);
        let mut figures = Figures::default()
            .count(passed + failed + errors, "scenario")
            .words(" in ")
            .figure(Cell::Seconds(seconds), "")
            .words(": ")
            .figure(passed, "passed")
            .figure(failed, "failed");
        if errors > 0 {
            figures = figures.figure(errors, "could not be run");
        }
        vec![figures.into()]
    }
}

/// One scenario, step by step.
pub fn scenario_section(outcome: &Outcome) -> Section {
    if let Some(problem) = &outcome.error {
        let title = line![Cell::badge("ERROR", Tone::Severe), " ", problem.as_str()];
        return Section::Group { title, sections: Vec::new() };
    }
    let mut sections = Vec::new();
    if !outcome.prepared.is_empty() {
        sections.push(Section::Group {
            title: "set".into(),
            sections: vec![layout::changes(&outcome.prepared)],
        });
    }
    sections.extend((1..).zip(&outcome.steps).map(|(number, own)| step(number, own)));
    if outcome.skipped > 0 {
        sections.push(Section::note(format!(
            "{} not run",
            counted(outcome.skipped as u64, "later step")
        )));
    }
    if !outcome.assumed.is_empty() {
        sections.push(Section::note(format!(
            "Not known, and guessed where the file does not say: {}",
            outcome.assumed.join(", ")
        )));
    }
    let verdict = match outcome.passed {
        true => Cell::badge("PASS", Tone::Good),
        false => Cell::badge("FAIL", Tone::Bad),
    };
    let mut name = outcome.name.clone();
    if outcome.origin != outcome.name {
        name += &format!(" ({})", outcome.origin);
    }
    Section::Group { title: line![verdict, " ", name], sections }
}

fn step(number: u32, step: &StepOutcome) -> Section {
    let line = step.line.map_or_default(|line| format!(" (line {line})"));
    let mut sections = layout::explanation(&step.explanation);
    sections.push(Section::Note { lines: step.checks.iter().map(check).collect() });
    Section::Group { title: format!("{number}. {}{line}", step.title).into(), sections }
}

fn check(Check { subject, expected, found, passed }: &Check) -> Cell {
    match passed {
        true => line![Cell::badge("ok", Tone::Good), format!("      {subject}: {expected}")],
        false => line![
            Cell::badge("FAILED", Tone::Bad),
            format!("  {subject}: expected {expected}, found {found}")
        ],
    }
}
