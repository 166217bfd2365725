//! A replay, an assessment or some scenarios as JUnit XML, which CI systems show case by case.

use crate::files;
use quick_junit::{NonSuccessKind, Report as Document, TestCase, TestCaseStatus, TestSuite};
use std::{path::Path, time::Duration};
use substate_analysis::fork::{ForkFindings, Violation};
use substate_jobs::{
    Json, Report, ScenarioReport, scenario_section,
    studies::{fork::describe_site, replay::mismatch_section},
};
use substate_replayer::{EqualitySummary, Mismatch};
use substate_report::{format::counted, print};
use substate_scenario::Outcome;

pub(crate) fn write_replay(path: &Path, run: &eyre::Result<Report<Json>>) -> eyre::Result<()> {
    write(path, "replay", run, |report| Ok(cases(&report.typed()?.findings)))
}

pub(crate) fn write_fork(path: &Path, run: &eyre::Result<Report<Json>>) -> eyre::Result<()> {
    write(path, "fork", run, |report| Ok(violations(&report.typed()?.findings)))
}

pub(crate) fn write_scenarios(
    path: &Path,
    run: &eyre::Result<Report<ScenarioReport>>,
) -> eyre::Result<()> {
    write(path, "scenario", run, |report| {
        Ok(report.findings.scenarios.iter().map(scenario).collect())
    })
}

/// A run that could not be done is written too, so that no earlier file passes for its result.
fn write<Findings>(
    path: &Path,
    command: &str,
    run: &eyre::Result<Report<Findings>>,
    cases: impl FnOnce(&Report<Findings>) -> eyre::Result<Vec<TestCase>>,
) -> eyre::Result<()> {
    let name = format!("substate {command}");
    let mut suite = TestSuite::new(&name);
    match run {
        Ok(report) => {
            suite.add_test_cases(cases(report)?);
            suite.set_time(Duration::from_secs_f64(report.seconds));
            suite.add_property(("revm", report.versions.revm.as_str()));
        }
        Err(error) => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message(substate_model::describe(error.as_ref()));
            suite.add_test_case(TestCase::new(format!("the {command} runs to its end"), status));
        }
    }
    suite
        .test_cases
        .iter_mut()
        .for_each(|case| _ = case.classname.get_or_insert_with(|| name.as_str().into()));
    let mut document = Document::new(&name);
    document.add_test_suite(suite);
    files::write(path, document.to_string()?)
}

/// One case for each mismatch, and one for all matches: those may be billions.
fn cases(summary: &EqualitySummary) -> Vec<TestCase> {
    let failure = || TestCaseStatus::non_success(NonSuccessKind::Failure);
    let mut matches = TestCase::new("matching transactions", TestCaseStatus::success());
    matches.set_system_out(counted(summary.matched, "transaction"));

    let mut cases = vec![matches];
    cases.extend(summary.mismatches.iter().map(|new| mismatch(new, failure())));
    cases.extend(
        summary.known_mismatches.iter().map(|old| mismatch(old, TestCaseStatus::skipped())),
    );
    let unlisted = summary.mismatched - summary.known - summary.mismatches.len() as u64;
    if unlisted > 0 {
        let mut status = failure();
        status.set_message(counted(unlisted, "transaction"));
        cases.push(TestCase::new("further mismatches", status));
    }
    for (reason, count) in &summary.skips {
        let mut status = TestCaseStatus::skipped();
        status.set_message(counted(*count, "transaction"));
        cases.push(TestCase::new(format!("skipped, as {reason}"), status));
    }
    if summary.engine_faults > 0 {
        let mut status = failure();
        status.set_message(counted(summary.engine_faults, "transaction"));
        cases.push(TestCase::new("faults of the fast engine", status));
    }
    cases
}

/// One case for each transaction that fails the gate, and one for all others.
fn violations(findings: &ForkFindings) -> Vec<TestCase> {
    let failure = |message: String| {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(message);
        status
    };
    let mut others = TestCase::new("transactions with another impact", TestCaseStatus::success());
    others
        .set_system_out(counted(findings.impact.total() - findings.violation_count, "transaction"));

    let mut cases = vec![others];
    for Violation { position, hash, impact, site } in &findings.violations {
        let place = site
            .as_ref()
            .map_or_default(|site| format!(" in {:#x}: {}", site.contract, describe_site(site)));
        cases
            .push(TestCase::new(format!("{position} {hash}"), failure(format!("{impact}{place}"))));
    }
    if let unlisted @ 1.. = findings.violation_count - findings.violations.len() as u64 {
        cases
            .push(TestCase::new("further transactions", failure(counted(unlisted, "transaction"))));
    }
    cases
}

fn mismatch(mismatch: &Mismatch, mut status: TestCaseStatus) -> TestCase {
    let fields: Vec<_> = mismatch.differences.iter().map(|found| found.field.as_str()).collect();
    status.set_message(format!("differs in {}", fields.join(", ")));
    status.set_description(print(&[mismatch_section(mismatch)]));
    TestCase::new(format!("{}:{} {}", mismatch.block, mismatch.index, mismatch.hash), status)
}

fn scenario(outcome: &Outcome) -> TestCase {
    let mut status = TestCaseStatus::success();
    if let Some(check) =
        outcome.steps.iter().flat_map(|step| &step.checks).find(|check| !check.passed)
    {
        status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(format!(
            "{}: expected {}, found {}",
            check.subject, check.expected, check.found
        ));
        status.set_description(print(&[scenario_section(outcome)]));
    }
    if let Some(problem) = &outcome.error {
        status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(problem);
    }
    let mut case = TestCase::new(&outcome.name, status);
    case.set_classname(&outcome.origin).set_time(Duration::from_secs_f64(outcome.seconds));
    case
}
