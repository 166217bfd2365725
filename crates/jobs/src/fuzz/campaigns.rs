//! One campaign for each contract, with progress and checkpoints.

use super::{FuzzReport, FuzzSpec, MAX_CONTRACTS};
use crate::{JobError, Progress, Run};
use alloy_primitives::Address;
use serde::{Deserialize, Serialize};
use std::time::Instant;
use substate_fuzz::{CallCounts, Campaign, FuzzError, Knowledge, Recording, Standing};
use substate_model::BlockRanges;
use substate_replayer::{History, Plan};

/// What all campaigns have come to.
pub(super) struct Fuzzed {
    pub(super) report: FuzzReport,
    pub(super) seconds: f64,
    pub(super) missing: BlockRanges,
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
    plan: &'a Plan,
    history: History,
    saved: Saved,
    /// When time was last added to `saved`.
    counted_at: Instant,
}

pub(super) fn run_all(spec: &FuzzSpec, run: &mut Run<'_>) -> Result<Fuzzed, JobError> {
    let counted_at = Instant::now();
    let mut selection = spec.selection.clone();
    if !selection.address.is_empty() {
        selection.address.extend(&spec.with);
    }
    let plan = run.plan(&selection)?;
    let saved = match run.resumed::<String>()? {
        Some(text) => serde_json::from_str(&text).map_err(|_| JobError::StaleCheckpoint)?,
        None => Saved {
            pending: contracts(spec, &plan, run)?.into_iter().rev().collect(),
            knowledge: spec.knowledge.as_deref().cloned().unwrap_or_default(),
            ..Saved::default()
        },
    };
    let history = run.history(spec.source.as_deref())?;
    let mut campaigns = Campaigns { spec, plan: &plan, history, saved, counted_at };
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
    if spec.save_knowledge {
        report.knowledge = Some(knowledge.into());
    }
    Ok(Fuzzed { report, seconds: total_seconds, missing: plan.missing })
}

/// The contracts that are named, or else those that the plan's transactions call, the most called first.
fn contracts(spec: &FuzzSpec, plan: &Plan, run: &mut Run<'_>) -> Result<Vec<Address>, JobError> {
    if !spec.selection.address.is_empty() {
        return Ok(spec.selection.address.clone());
    }
    let counts = run.workspace.replayer()?.summarize(&CallCounts, plan, run.cancel, |done| {
        run.monitor.progress(Progress { blocks: done.blocks, ..Progress::default() });
    })?;
    let ranked = counts.ranked().take(MAX_CONTRACTS as usize + 1);
    let contracts: Vec<Address> = ranked.map(|(address, _)| *address).collect();
    if contracts.is_empty() {
        return Err(JobError::invalid("address", "the selection calls no contract"));
    }
    if contracts.len() > MAX_CONTRACTS as usize && spec.top.is_none() {
        let problem = "the selection calls over 10,000 contracts; --top N takes the most called";
        return Err(JobError::invalid("top", problem));
    }
    Ok(contracts)
}

impl Saved {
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
        let Self { spec, plan, history, saved, counted_at } = self;
        let others = spec.with.iter().copied().filter(|other| *other != contract);
        let boundary = [contract].into_iter().chain(others).collect();
        let mut recording = match Recording::of(boundary, spec.at, plan, history) {
            // Among all that a selection calls, some have destroyed themselves.
            Err(FuzzError::NoCode(gone) | FuzzError::NoHistory(gone))
                if gone == contract && spec.selection.address.is_empty() =>
            {
                saved.report.skipped.push(contract);
                return Ok(());
            }
            recording => recording?,
        };
        let options = spec.options();
        recording.settle(&options.invariants, history)?;
        let standing = saved.standing.take();
        let is_new = standing.is_none();
        let mut campaign =
            Campaign::new(&recording, &options, history, &saved.knowledge, standing)?;
        // Getting ready is no part of a contract's time, so that it is always fuzzed at all.
        let earlier_seconds = if is_new { 0.0 } else { saved.contract_seconds };
        saved.count_time(counted_at);
        saved.contract_seconds = earlier_seconds;

        let pool = run.workspace.replayer()?.pool();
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
        let (report, findings) = campaign.finish(&mut saved.knowledge);
        saved.report.add_contract(report);
        saved.report.add_findings(findings);
        saved.count_time(counted_at);
        Ok(())
    }
}
