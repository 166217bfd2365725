//! One campaign for each contract, with progress and checkpoints.

use super::{FuzzReport, FuzzSpec, subject::Subject};
use crate::{JobError, Progress, Run};
use alloy_primitives::Address;
use serde::{Deserialize, Serialize};
use std::time::Instant;
use substate_fuzz::{Campaign, FuzzError, Knowledge, Options, Standing};
use substate_model::BlockRanges;
use substate_replayer::{ReplayError, thread_pool};
use substate_sequence::Oracle;
use substate_symbols::Symbols;

/// What all campaigns have come to.
pub(super) struct Fuzzed {
    pub(super) report: FuzzReport,
    pub(super) seconds: f64,
    pub(super) missing: BlockRanges,
    pub(super) symbols: Symbols,
}

/// A checkpoint.
#[derive(Default, Serialize, Deserialize)]
struct Saved {
    /// The contracts that are left, the last first.
    pending: Vec<Address>,
    report: FuzzReport,
    knowledge: Knowledge,
    /// Where the campaign for the contract in hand stands.
    standing: Option<Standing>,
    contract_seconds: f64,
    total_seconds: f64,
}

struct Campaigns<'a> {
    spec: &'a FuzzSpec,
    subject: &'a Subject,
    options: &'a Options,
    saved: Saved,
    /// When time was last added to `saved`.
    counted_at: Instant,
}

pub(super) fn run_all(spec: &FuzzSpec, run: &mut Run<'_>) -> Result<Fuzzed, JobError> {
    let counted_at = Instant::now();
    let subject = Subject::of(spec, run)?;
    let options = spec.options(subject.symbols(spec.names.as_deref()))?;
    let saved = match Saved::resumed(run)? {
        Some(saved) => saved,
        None => Saved {
            pending: subject.contracts(spec, run)?.into_iter().rev().collect(),
            knowledge: spec.knowledge.as_deref().cloned().unwrap_or_default(),
            ..Saved::default()
        },
    };
    let mut campaigns = Campaigns { spec, subject: &subject, options: &options, saved, counted_at };
    while campaigns.saved.contracts_left(spec) > 0
        && let Some(&contract) = campaigns.saved.pending.last()
    {
        campaigns.fuzz(contract, run)?;
        campaigns.saved.pending.pop();
    }

    let Saved { mut report, knowledge, total_seconds, .. } = campaigns.saved;
    if report.contracts.is_empty() {
        let problem =
            "none of the contracts that the selection calls has code at the starting point";
        return Err(JobError::NotFound { field: "at", problem: problem.into() });
    }
    report.require_work(spec.has_scenario() || !spec.selection.address.is_empty())?;
    if spec.lcov && report.contracts.iter().all(|contract| contract.lcov.is_none()) {
        return Err(no_sources());
    }
    if spec.save_knowledge {
        report.knowledge = Some(knowledge.into());
    }
    Ok(Fuzzed {
        report,
        seconds: total_seconds,
        missing: subject.missing(),
        symbols: options.symbols,
    })
}

/// What had been found by the checkpoint that `run` resumes.
pub(super) fn so_far(spec: &FuzzSpec, run: &mut Run<'_>) -> Result<Option<Fuzzed>, JobError> {
    let Some(mut saved) = Saved::resumed(run)? else { return Ok(None) };
    let subject = Subject::of(spec, run)?;
    let options = spec.options(subject.symbols(spec.names.as_deref()))?;
    if let Some((&contract, standing)) = saved.pending.last().zip(saved.standing.take()) {
        let recording = subject.recording(contract, spec)?;
        let campaign = Campaign::new(recording, &options, &saved.knowledge, Some(standing))?;
        saved.add(campaign, spec);
    }
    let missing = subject.missing();
    let Saved { report, total_seconds: seconds, .. } = saved;
    Ok(Some(Fuzzed { report, seconds, missing, symbols: options.symbols }))
}

fn no_sources() -> JobError {
    let problem = "lcov needs a .sol file, in --names or as a scenario's `source`, that compiles to \
                   the deployed code; the compiler and its settings must be the same";
    JobError::invalid("lcov", problem)
}

impl Saved {
    fn resumed(run: &Run<'_>) -> Result<Option<Self>, JobError> {
        let saved = run.resumed::<String>()?.map(|text| serde_json::from_str(&text));
        saved.transpose().map_err(|_| JobError::StaleCheckpoint)
    }

    fn add(&mut self, campaign: Campaign<'_>, spec: &FuzzSpec) {
        let (mut report, findings) = campaign.finish(&mut self.knowledge);
        report.lcov.take_if(|_| !spec.lcov);
        self.report.add_contract(report);
        self.report.add_findings(findings);
    }

    /// How many contracts are still to be fuzzed, at most.
    fn contracts_left(&self, spec: &FuzzSpec) -> usize {
        let wanted = spec.top.map_or(usize::MAX, |top| top as usize - self.report.contracts.len());
        self.pending.len().min(wanted)
    }

    fn count_time(&mut self, counted_at: &mut Instant) {
        let seconds = std::mem::replace(counted_at, Instant::now()).elapsed().as_secs_f64();
        self.contract_seconds += seconds;
        self.total_seconds += seconds;
    }
}

impl Campaigns<'_> {
    fn fuzz(&mut self, contract: Address, run: &mut Run<'_>) -> Result<(), JobError> {
        let Self { spec, subject, options, saved, counted_at } = self;
        let recording = match subject.recording(contract, spec) {
            // Among all that a selection calls, some have destroyed themselves.
            Err(FuzzError::NoCode(gone) | FuzzError::NoHistory(gone))
                if gone == contract
                    && spec.selection.address.is_empty()
                    && !spec.has_scenario() =>
            {
                saved.report.skipped.push(contract);
                return Ok(());
            }
            recording => recording?,
        };
        let standing = saved.standing.take();
        let is_new = standing.is_none();
        let mut campaign = Campaign::new(recording, options, &saved.knowledge, standing)?;
        if spec.oracle.contains(&Oracle::Invariant) && !campaign.has_invariants() {
            let problem = "the oracle `invariant` needs an --invariant to check, or a function such as `invariant_solvent` in an ABI";
            return Err(JobError::invalid("oracle", problem));
        }
        if spec.lcov
            && !campaign.has_sources()
            && saved.pending.len() == 1
            && saved.report.contracts.is_empty()
        {
            return Err(no_sources());
        }
        // Getting ready is no part of a contract's time, so that it is always fuzzed at all.
        let earlier_seconds = if is_new { 0.0 } else { saved.contract_seconds };
        saved.count_time(counted_at);
        saved.contract_seconds = earlier_seconds;

        // A scenario may have no archive, and so no replayer whose workers it could share.
        let pool = match subject {
            Subject::Recorded { .. } => run.workspace.replayer()?.pool(),
            Subject::Scenario { .. } => {
                &thread_pool("fuzz", run.workspace.workers.get()).map_err(ReplayError::from)?
            }
        };
        let time_limit = spec.seconds.map_or(f64::INFINITY, f64::from);
        while saved.contract_seconds < time_limit && pool.install(|| campaign.round())? {
            saved.count_time(counted_at);
            let done = saved.report.contracts.len();
            let share = (campaign.executions() as f64 / options.executions as f64)
                .max(saved.contract_seconds / time_limit)
                .min(1.0);
            run.monitor.progress(Progress {
                fraction: Some((done as f64 + share) / (done + saved.contracts_left(spec)) as f64),
                transactions: saved.report.executions + campaign.executions(),
                findings: (saved.report.findings.len() + campaign.findings()) as u64,
                ..Progress::default()
            });
            let is_canceled = run.is_canceled();
            if is_canceled || run.monitor.wants_checkpoint() {
                saved.standing = Some(campaign.save());
                run.save(&serde_json::to_string(saved).map_err(std::io::Error::from)?)?;
                saved.standing = None;
            }
            if is_canceled {
                return Err(JobError::Interrupted);
            }
        }
        saved.add(campaign, spec);
        saved.count_time(counted_at);
        Ok(())
    }
}
