//! A replay as JUnit XML, which CI systems show case by case.

use crate::{commands::describe_mismatch, files, format::counted};
use quick_junit::{NonSuccessKind, Report as Document, TestCase, TestCaseStatus, TestSuite};
use std::{path::Path, time::Duration};
use substate_jobs::{Findings, ReplayReport, Report};
use substate_replayer::Mismatch;

const SUITE: &str = "substate replay";

/// A run that could not be done is written too, so that no earlier file passes for its result.
pub(crate) fn write(path: &Path, run: &eyre::Result<Report>) -> eyre::Result<()> {
    let mut suite = TestSuite::new(SUITE);
    match run {
        Ok(report) => {
            if let Findings::Replay(replayed) = &report.findings {
                suite.add_test_cases(cases(replayed));
            }
            suite.set_time(Duration::from_secs_f64(report.seconds));
            suite.add_property(("revm", report.versions.revm.as_str()));
        }
        Err(error) => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message(substate_model::describe(error.as_ref()));
            suite.add_test_case(case("the replay runs to its end", status));
        }
    }
    let mut document = Document::new(SUITE);
    document.add_test_suite(suite);
    files::write(path, document.to_string()?)
}

/// One case for each mismatch, and one for all matches: those may be billions.
fn cases(ReplayReport { summary, .. }: &ReplayReport) -> Vec<TestCase> {
    let failure = || TestCaseStatus::non_success(NonSuccessKind::Failure);
    let mut matches = case("matching transactions", TestCaseStatus::success());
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
        cases.push(case("further mismatches", status));
    }
    cases
}

fn mismatch(mismatch: &Mismatch, mut status: TestCaseStatus) -> TestCase {
    let fields: Vec<_> = mismatch.differences.iter().map(|found| found.field.as_str()).collect();
    status.set_message(format!("differs in {}", fields.join(", ")));
    status.set_description(describe_mismatch(mismatch));
    case(&format!("{}:{} {}", mismatch.block, mismatch.index, mismatch.hash), status)
}

fn case(name: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(name, status);
    case.set_classname(SUITE);
    case
}
