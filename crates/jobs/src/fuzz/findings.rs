//! Running a finding again, and writing it out as tests.

use super::{FuzzReport, FuzzSpec};
use crate::{JobError, Run};
use itertools::Itertools;
use substate_archive::ArchiveError;
use substate_replayer::{History, StateAt};
use substate_scenario::Export;
use substate_sequence::{Finding, Oracle, Reproducer, Reproduction};
use substate_symbols::{SymbolError, Symbols};

/// How many of the unknown values an inconclusive run names.
const NAMED_KEYS: usize = 8;

fn in_finding(error: SymbolError) -> JobError {
    match error {
        SymbolError::Mistake(problem) => JobError::invalid("reproduce", problem),
        SymbolError::State(error) => error.into(),
    }
}

impl FuzzSpec {
    pub(super) fn reproduce(
        &self,
        reproducer: &Reproducer,
        symbols: &Symbols,
        run: &Run<'_>,
    ) -> Result<FuzzReport, JobError> {
        let history = self.history_for_repair(run)?;
        let mut block = None;
        if let Some((history, start)) = history.as_ref().zip(reproducer.start)
            && history.held().contains(start.block)
        {
            // The archive at hand may be of another chain.
            let own = history.block(start.block)?;
            block = (own.env == reproducer.env).then_some(own);
        }
        let state = match (&history, &block, reproducer.start) {
            (Some(history), Some(block), Some(start)) => StateAt::new(history, block, start.index),
            _ if self.source.is_some() => {
                let problem =
                    "a node can be asked only with an archive that has the finding's block";
                return Err(JobError::invalid("source", problem));
            }
            _ => StateAt::unrecorded(),
        };
        let overrides = self.overrides.as_deref().cloned().unwrap_or_default();
        let findings = match reproducer.reproduce(&overrides, state, symbols).map_err(in_finding)? {
            Reproduction::Found(finding) => vec![*finding],
            Reproduction::Gone => Vec::new(),
            Reproduction::Inconclusive(keys) => {
                let keys = keys.iter().take(NAMED_KEYS).join(", ");
                let problem = format!(
                    "inconclusive: the fault does not show, but the run reads what is not known \
                     ({keys}); give those values in the override, or use the archive and --rpc URL"
                );
                return Err(JobError::invalid("override", problem));
            }
        };
        let mut report =
            FuzzReport { executions: reproducer.steps.len() as u64, ..FuzzReport::default() };
        report.add_findings(findings);
        Ok(report)
    }

    /// Only replaced code can read more than a finding has, and even that may do without an archive.
    fn history_for_repair(&self, run: &Run<'_>) -> Result<Option<History>, JobError> {
        if self.overrides.is_none() && self.source.is_none() {
            return Ok(None);
        }
        match run.history(self.source.as_deref()) {
            Err(JobError::Archive(ArchiveError::NotFound(_))) => Ok(None),
            history => history.map(Some),
        }
    }

    /// Gives a finding its scenario file, its test for forge, and its names.
    pub(super) fn export(&self, finding: &mut Finding, symbols: &Symbols) -> Result<(), JobError> {
        let reproducer = &finding.reproducer;
        let oracle = reproducer.oracle;
        let title = match oracle {
            Oracle::Invariant => format!("The invariant holds in {:#x}", finding.contract),
            _ => {
                format!("No {} in {:#x}", substate_report::format::words(oracle), finding.contract)
            }
        };
        let export = Export::new(
            title,
            reproducer.trial(),
            &reproducer.whole_state().map_err(in_finding)?,
            symbols,
        )
        .with_guesses(reproducer.uncertain.clone());
        finding.forge_test = reproducer.forge_test(&finding.calls).map_err(in_finding)?;
        // A file that users have edited may hold what no scenario can, and its finding still counts.
        match export.without_fault(oracle, reproducer.invariant.clone()) {
            Err(error) => tracing::warn!("a finding has no scenario: {error}"),
            Ok((text, outcome)) => {
                finding.scenario = Some(text);
                if self.names.is_some() || self.has_scenario() {
                    let steps = outcome.steps.into_iter().map(|step| step.explanation);
                    finding.named = steps.filter(|step| !step.calls.is_empty()).collect();
                }
            }
        }
        Ok(())
    }
}
