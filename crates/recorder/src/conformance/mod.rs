//! Ethereum's BlockchainTests, run through the importer, the encoding and an isolated replay.

mod case;
mod fixtures;
mod network;

use crate::RecordError;
use case::{Case, Outcome};
use fixtures::read_fixtures;
use serde::Serialize;
use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::mpsc,
};
use substate_files::parse_json;
use substate_replayer::{Subject, map_in_order, thread_pool};

/// How many failures a report spells out.
const LISTED_FAILURES: usize = 1000;

/// The result of running some BlockchainTests.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ConformanceSummary {
    /// Cases that ended as they should.
    pub passed: u64,
    /// Cases that did not.
    pub failed: u64,
    /// Cases that were not run.
    pub skipped: u64,
    /// The same, by reason.
    pub skips: BTreeMap<&'static str, u64>,
    /// Transactions of the passed cases that were replayed from the archive.
    pub transactions: u64,
    /// Invalid blocks of the passed cases, all of which were rejected.
    pub rejected_blocks: u64,
    /// The first thousand failures.
    pub failures: Vec<ConformanceFailure>,
}

/// A case that did not end as it should.
#[derive(Clone, Debug, Serialize)]
pub struct ConformanceFailure {
    /// Its file, with the path inside the archive if it is in one.
    pub file: PathBuf,
    /// Its name.
    pub case: String,
    /// What went wrong.
    pub problem: String,
}

/// Replays a transaction on another EVM. `Ok(Some(reason))` if that cannot be given it.
pub type SecondOpinion<'a> =
    &'a (dyn Fn(Subject<'_>) -> Result<Option<&'static str>, String> + Sync);

/// A fixture file's name and text.
type Fixture = Result<(PathBuf, String), RecordError>;

/// Runs the cases in JSON files, tar archives of them, and folders of either.
///
/// `observe` is called after each file, and may end the run.
pub fn run_conformance(
    paths: &[PathBuf],
    workers: NonZeroUsize,
    second_opinion: Option<SecondOpinion<'_>>,
    mut observe: impl FnMut(&ConformanceSummary) -> ControlFlow<()>,
) -> Result<ConformanceSummary, RecordError> {
    let pool = thread_pool("case", workers.get())?;
    let (sender, fixtures) = mpsc::sync_channel(0);
    let summary = std::thread::scope(|scope| {
        // A tar archive lends out its entries, so it is read on a thread of its own.
        scope.spawn(move || {
            let send = |fixture| sender.send(fixture).map_err(|_| RecordError::Interrupted);
            let read =
                paths.iter().try_for_each(|path| read_fixtures(path, &|file| send(Ok(file))));
            read.or_else(|error| send(Err(error)))
        });
        let run = |fixture| run_file(fixture, second_opinion);
        map_in_order(&pool, 8, fixtures.into_iter(), run, |files| {
            let mut summary = ConformanceSummary::default();
            for outcomes in files {
                let (file, outcomes) = outcomes?;
                outcomes.into_iter().for_each(|(case, outcome)| summary.add(&file, case, outcome));
                if observe(&summary).is_break() {
                    return Err(RecordError::Interrupted);
                }
            }
            Ok(summary)
        })
    })?;
    match summary.passed + summary.failed {
        0 => Err(RecordError::Usage(format!("no case was run; {} were skipped", summary.skipped))),
        _ => Ok(summary),
    }
}

fn run_file(
    fixture: Fixture,
    second_opinion: Option<SecondOpinion<'_>>,
) -> Result<(PathBuf, Vec<(String, Outcome)>), RecordError> {
    let (file, text) = fixture?;
    let cases: BTreeMap<String, Case> = parse_json(&text).map_err(RecordError::in_file(&file))?;
    Ok((file, cases.into_iter().map(|(name, case)| (name, case.run(second_opinion))).collect()))
}

impl ConformanceSummary {
    fn add(&mut self, file: &Path, case: String, outcome: Outcome) {
        match outcome {
            Outcome::Passed { transactions, rejected_blocks } => {
                self.passed += 1;
                self.transactions += transactions;
                self.rejected_blocks += rejected_blocks;
            }
            Outcome::Skipped(reason) => {
                self.skipped += 1;
                *self.skips.entry(reason).or_default() += 1;
            }
            Outcome::Failed(problem) => {
                self.failed += 1;
                self.failures.push(ConformanceFailure { file: file.to_owned(), case, problem });
                self.failures.truncate(LISTED_FAILURES);
            }
        }
    }
}
