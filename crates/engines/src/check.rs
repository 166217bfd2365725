//! The equality check, on our engines or on another EVM.

use crate::{Evm2, TestRunner};
use substate_evm::{Engine, Executor, StateError};
use substate_model::Difference;
use substate_replayer::{
    Analysis, Equality, EqualityRow, EqualitySummary, Intake, Step, Subject, TraceComparison,
};

/// A trace takes far longer than a run, and an engine that is broken fails on most transactions.
const TRACED_IN_A_BLOCK: usize = 5;

/// An EVM that is not ours.
#[derive(Debug)]
pub enum OtherEvm {
    /// In this process.
    Evm2(Evm2),
    /// A program that runs state tests.
    Program(TestRunner),
}

/// What another EVM has made of a transaction.
#[derive(Clone, Debug)]
pub enum Judgement {
    /// It ran it. With no differences, it matched.
    Ran(Vec<Difference>),
    /// It cannot be given this transaction, for this reason.
    Skipped(&'static str),
}

impl OtherEvm {
    fn judge(
        &self,
        subjects: &[Subject<'_>],
        executor: &mut Executor,
    ) -> Result<Vec<Judgement>, StateError> {
        match self {
            Self::Evm2(evm2) => subjects.iter().map(|subject| evm2.judge(*subject)).collect(),
            Self::Program(runner) => runner.judge(subjects, executor),
        }
    }

    fn compare_traces(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
    ) -> Result<TraceComparison, StateError> {
        match self {
            Self::Evm2(evm2) => evm2.compare_traces(subject, executor),
            Self::Program(runner) => runner.compare_traces(subject, executor),
        }
    }
}

/// The equality check as an [`Analysis`], for any engine.
#[derive(Debug)]
pub struct EngineCheck {
    /// Our engine, and what to do about a mismatch.
    pub equality: Equality,
    /// What replays in the place of our engine.
    pub other: Option<OtherEvm>,
}

impl Analysis for EngineCheck {
    type Summary = EqualitySummary;
    type Row = EqualityRow;

    fn engine(&self) -> Engine {
        match self.other {
            None => self.equality.engine,
            Some(OtherEvm::Evm2(_)) => Engine { name: "evm2", ..Engine::REFERENCE },
            Some(OtherEvm::Program(_)) => Engine { name: "command", ..Engine::REFERENCE },
        }
    }

    fn intake(&self) -> Intake {
        if self.other.is_some() { Intake::Together } else { self.equality.intake() }
    }

    #[inline]
    fn analyze(
        &self,
        subject: Subject<'_>,
        executor: &mut Executor,
        summary: &mut EqualitySummary,
    ) -> Result<Step<EqualityRow>, StateError> {
        match self.other {
            None => self.equality.analyze(subject, executor, summary),
            Some(_) => Ok(self.analyze_together(&[subject], executor, summary)?.remove(0)),
        }
    }

    fn analyze_together(
        &self,
        subjects: &[Subject<'_>],
        executor: &mut Executor,
        summary: &mut EqualitySummary,
    ) -> Result<Vec<Step<EqualityRow>>, StateError> {
        let Some(other) = &self.other else {
            return self.equality.analyze_together(subjects, executor, summary);
        };
        let mut steps = Vec::with_capacity(subjects.len());
        let mut traced = 0;
        for (&subject, verdict) in subjects.iter().zip(other.judge(subjects, executor)?) {
            let step = match verdict {
                Judgement::Skipped(reason) => summary.skip(subject, reason).into(),
                Judgement::Ran(differences) => {
                    let mut traces = None;
                    if !differences.is_empty() {
                        traced += 1;
                        traces = Some(match traced {
                            ..=TRACED_IN_A_BLOCK => other.compare_traces(subject, executor)?,
                            _ => TraceComparison::not_made(
                                "only a block's first 5 mismatches are traced; replay this one alone",
                            ),
                        });
                    }
                    self.equality.count(subject, differences, traces, summary)
                }
            };
            let stops = step.stop;
            steps.push(step);
            if stops {
                break;
            }
        }
        Ok(steps)
    }

    fn findings(summary: &EqualitySummary) -> u64 {
        Equality::findings(summary)
    }

    fn engine_faults(summary: &EqualitySummary) -> u64 {
        Equality::engine_faults(summary)
    }

    fn is_finding(row: &EqualityRow) -> bool {
        Equality::is_finding(row)
    }
}
