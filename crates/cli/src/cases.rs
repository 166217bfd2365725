//! One mismatch, divergence or scenario in words, for the terminal and for JUnit alike.

use crate::{
    format::{counted, indented, table},
    names,
};
use itertools::Itertools;
use substate_analysis::fork::Divergence;
use substate_model::Difference;
use substate_replayer::Mismatch;
use substate_scenario::{Check, Outcome, StepOutcome};

pub(crate) fn describe_mismatch(Mismatch { block, index, hash, differences }: &Mismatch) -> String {
    format!(
        "Mismatch in {block}:{index} ({hash})\n{}\n",
        compare(differences, ["recorded", "replayed"])
    )
}

pub(crate) fn describe_divergence(
    Divergence { position, call, differences }: &Divergence,
) -> String {
    format!("{position} {call}\n{}", compare(differences, ["before", "after"]))
}

fn compare(differences: &[Difference], [one, other]: [&str; 2]) -> String {
    let rows = differences.iter().flat_map(|Difference { field, recorded, replayed }| {
        [
            [format!("  {field}"), one.into(), recorded.clone()],
            [String::new(), other.into(), replayed.clone()],
        ]
    });
    table(rows, 3)
}

pub(crate) fn describe_scenario(outcome: &Outcome) -> String {
    if let Some(problem) = &outcome.error {
        return format!("ERROR {problem}");
    }
    let origin = (outcome.origin != outcome.name).then(|| format!(" ({})", outcome.origin));
    let mut lines = Vec::from_iter(
        (!outcome.prepared.is_empty())
            .then(|| format!("set\n{}", indented(&names::changes(&outcome.prepared)))),
    );
    lines.extend(
        (1..)
            .zip(&outcome.steps)
            .map(|(number, step): (u32, _)| format!("{number}. {}", describe_step(step))),
    );
    lines.extend(
        (outcome.skipped > 0)
            .then(|| format!("{} not run", counted(outcome.skipped as u64, "later step"))),
    );
    lines.extend(
        (!outcome.assumed.is_empty())
            .then(|| format!("Taken for zero: {}", outcome.assumed.join(", "))),
    );
    let verdict = if outcome.passed { "PASS" } else { "FAIL" };
    format!(
        "{verdict} {}{}\n{}",
        outcome.name,
        origin.unwrap_or_default(),
        indented(&lines.join("\n"))
    )
}

fn describe_step(step: &StepOutcome) -> String {
    let line = step.line.map(|line| format!(" (line {line})")).unwrap_or_default();
    let details = [names::explanation(&step.explanation)]
        .into_iter()
        .chain(step.checks.iter().map(describe_check));
    let details = details.filter(|text| !text.is_empty()).map(|text| indented(&text));
    [format!("{}{line}", step.title)].into_iter().chain(details).join("\n")
}

pub(crate) fn describe_check(Check { subject, expected, found, passed }: &Check) -> String {
    match passed {
        true => format!("ok      {subject}: {expected}"),
        false => format!("FAILED  {subject}: expected {expected}, found {found}"),
    }
}
