//! A replay or some scenarios as JUnit XML, which CI systems show case by case.

use crate::{
    cases::{describe_check, describe_mismatch, describe_scenario},
    files,
    format::counted,
};
use quick_junit::{NonSuccessKind, Report as Document, TestCase, TestCaseStatus, TestSuite};
use std::{path::Path, time::Duration};
use substate_jobs::{Findings, ReplayReport, Report};
use substate_replayer::Mismatch;
use substate_scenario::Outcome;

/// A run that could not be done is written too, so that no earlier file passes for its result.
pub(crate) fn write(path: &Path, command: &str, run: &eyre::Result<Report>) -> eyre::Result<()> {
    let name = format!("substate {command}");
    let mut suite = TestSuite::new(&name);
    match run {
        Ok(report) => {
            suite.add_test_cases(match &report.findings {
                Findings::Replay(replayed) => cases(replayed),
                Findings::Scenario(done) => done.scenarios.iter().map(scenario).collect(),
                _ => Vec::new(),
            });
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
fn cases(ReplayReport { summary, .. }: &ReplayReport) -> Vec<TestCase> {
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
    if summary.engine_faults > 0 {
        let mut status = failure();
        status.set_message(counted(summary.engine_faults, "transaction"));
        cases.push(TestCase::new("faults of the fast engine", status));
    }
    cases
}

fn mismatch(mismatch: &Mismatch, mut status: TestCaseStatus) -> TestCase {
    let fields: Vec<_> = mismatch.differences.iter().map(|found| found.field.as_str()).collect();
    status.set_message(format!("differs in {}", fields.join(", ")));
    status.set_description(describe_mismatch(mismatch));
    TestCase::new(format!("{}:{} {}", mismatch.block, mismatch.index, mismatch.hash), status)
}

fn scenario(outcome: &Outcome) -> TestCase {
    let mut status = TestCaseStatus::success();
    if let Some(check) =
        outcome.steps.iter().flat_map(|step| &step.checks).find(|check| !check.passed)
    {
        status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(describe_check(check)).set_description(describe_scenario(outcome));
    }
    if let Some(problem) = &outcome.error {
        status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(problem);
    }
    let mut case = TestCase::new(&outcome.name, status);
    case.set_classname(&outcome.origin).set_time(Duration::from_secs_f64(outcome.seconds));
    case
}
