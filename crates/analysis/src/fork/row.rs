//! The facts about one transaction.

use super::{
    Carried, Cause, Changes, Divergence, Failure, Impact, Outcome, Site,
    diagnosis::Diagnosis,
    remedy::Remedy,
    trial::{Baseline, Run},
};
use crate::what_if::Attempt;
use alloy_primitives::{Address, B256, Selector};
use schemars::JsonSchema;
use serde::Serialize;
use substate_evm::Effects;
use substate_model::{Fork, Status, TxKind, TxPosition, schema};
use substate_replayer::Subject;

/// What the change does to one transaction.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ForkRow {
    /// Number of the block that holds the transaction.
    pub block: u64,
    /// Position of the transaction in its block.
    pub index: u32,
    /// Hash of the transaction.
    #[schemars(with = "schema::HashText")]
    pub hash: B256,
    /// Recipient of the transaction, unless it creates a contract.
    #[schemars(with = "Option<schema::AddressText>")]
    pub to: Option<Address>,
    /// Selector of the function that it calls.
    #[schemars(with = "Option<schema::HexData>")]
    pub selector: Option<Selector>,
    /// The fork that it ran under here.
    pub fork: Fork,
    /// What the change does to it at its own gas limit.
    pub outcome: Outcome,
    /// How it ends without the change.
    pub status_before: Option<Status>,
    /// How it ends with the change, at its own gas limit.
    pub status_after: Option<Status>,
    /// The gas that it uses without the change.
    pub gas_before: Option<u64>,
    /// The gas that it uses with the change, at its own gas limit.
    pub gas_after: Option<u64>,
    /// The kinds of effect that differ at its own gas limit.
    #[serde(flatten)]
    pub changes: Changes,
    /// How it newly fails at its own gas limit.
    pub failure: Option<Failure>,
    /// Why it is not valid, or what is not known.
    pub reason: Option<String>,
    /// How many values came from outside its record.
    pub filled: usize,
    /// Sender of the transaction.
    #[schemars(with = "schema::AddressText")]
    pub sender: Address,
    /// Whether it is a call, a creation or a plain transfer.
    pub kind: TxKind,
    /// The transaction's own gas limit.
    pub gas_limit: u64,
    /// What the change means for it, once its sender may choose another limit.
    pub impact: Impact,
    /// The least limit that gives it its old effects, if it is fixable. With the cause
    /// `other_effects`, the least at which no call newly fails.
    pub least_gas_limit: Option<u64>,
    /// The gas that it uses at that limit.
    pub gas_at_least_limit: Option<u64>,
    /// The gas for execution in the run that the report's totals count, net of refunds.
    pub execution_gas: Option<u64>,
    /// The gas for new state in that run.
    pub state_gas: Option<u64>,
    /// Why it newly fails.
    pub cause: Option<Cause>,
    /// The contract whose code runs in the innermost call that newly fails.
    #[schemars(with = "Option<schema::AddressText>")]
    pub failing_contract: Option<Address>,
    /// The function called there.
    #[schemars(with = "Option<schema::HexData>")]
    pub failing_selector: Option<Selector>,
    /// How deep that call is; zero for the outermost.
    pub failing_depth: Option<usize>,
    /// The instruction at which that call ends.
    pub failing_pc: Option<u32>,
    /// The opcode of that instruction.
    pub failing_opcode: Option<String>,
    /// The fixed amount of gas that starves the call.
    pub fixed_gas: Option<u64>,
    /// Whether it is broken, and succeeds all the same at the highest limit.
    pub fails_silently: bool,
    /// How it goes after the earlier transactions of its block, if effects are carried.
    pub carried: Option<Carried>,
    /// `least_gas_limit` as a multiple of the transaction's own.
    pub limit_multiple: Option<f64>,
    /// The gas limit of the run that shows it to be broken.
    pub broken_at_gas_limit: Option<u64>,
    /// The reason without the transaction's own amounts, which the report groups it by.
    pub reason_kind: Option<String>,
    /// What differs, where names were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub divergence: Option<Divergence>,
    /// The limit of the run that the totals count.
    #[serde(skip)]
    pub(super) counted_limit: u64,
    /// Whether it succeeded on the chain, which the baseline need not be.
    #[serde(skip)]
    pub(super) succeeded_in_history: bool,
}

impl ForkRow {
    /// A transaction that has lost its effects is broken, until it is [given](Self::add) a remedy.
    pub(super) fn new(
        subject: Subject<'_>,
        fork: Fork,
        baseline: &Baseline<'_>,
        run: &Run,
    ) -> Self {
        let message = &subject.substate.message;
        let kind = subject.substate.kind();
        let old = baseline.output();
        let new = run.attempt.effects();
        let (outcome, reason) = outcome(baseline, run);
        let mut row = Self {
            block: subject.env.number,
            index: subject.index,
            hash: subject.substate.hash,
            to: message.to,
            selector: None,
            fork,
            outcome,
            status_before: old.map(|old| old.status),
            status_after: new.map(|new| new.output.status),
            gas_before: old.map(|old| old.gas_used),
            gas_after: new.map(|new| new.output.gas_used),
            changes: run.changes,
            failure: None,
            reason_kind: reason.as_deref().map(without_amounts),
            reason,
            filled: 0,
            sender: message.from,
            kind,
            gas_limit: message.gas_limit,
            impact: impact(baseline, run, outcome),
            least_gas_limit: None,
            gas_at_least_limit: None,
            execution_gas: None,
            state_gas: None,
            cause: None,
            failing_contract: None,
            failing_selector: None,
            failing_depth: None,
            failing_pc: None,
            failing_opcode: None,
            fixed_gas: None,
            fails_silently: false,
            carried: None,
            limit_multiple: None,
            broken_at_gas_limit: None,
            divergence: None,
            counted_limit: message.gas_limit,
            succeeded_in_history: subject.substate.output.status == Status::Success,
        };
        if kind == TxKind::Call {
            row.selector = message.data.first_chunk().map(Selector::from);
        }
        if outcome == Outcome::NewlyFailing {
            row.failure = new.map(Failure::of);
        }
        row.count(new);
        row
    }

    pub(super) fn add(&mut self, Remedy { impact, run, is_least, diagnosis }: Remedy) {
        self.impact = impact;
        self.fails_silently = impact == Impact::Broken && run.succeeds();
        self.broken_at_gas_limit = (impact == Impact::Broken).then_some(run.gas_limit);
        let effects = run.attempt.effects();
        // Nobody pays more for a transaction that stays broken.
        let needs_other_limit = match impact {
            Impact::Fixable => true,
            Impact::EffectsChanged => is_least || self.status_after != Some(Status::Success),
            _ => false,
        };
        if needs_other_limit {
            self.counted_limit = run.gas_limit;
            self.count(effects);
        }
        if is_least {
            self.least_gas_limit = Some(run.gas_limit);
            self.limit_multiple = Some(run.gas_limit as f64 / self.gas_limit.max(1) as f64);
            self.gas_at_least_limit = effects.map(|effects| effects.output.gas_used);
        }
        if let Attempt::Unknown(reason) = run.attempt {
            self.reason = Some(format!("with more gas: {reason}"));
            self.reason_kind = self.reason.as_deref().map(without_amounts);
        }
        if let Some(Diagnosis { site, depth }) = diagnosis {
            self.cause = Some(site.cause);
            self.failing_contract = Some(site.contract);
            self.failing_selector = site.selector;
            self.failing_depth = Some(depth);
            self.failing_pc = site.pc;
            self.failing_opcode = site.opcode;
            self.fixed_gas = site.fixed_gas;
        }
    }

    fn count(&mut self, run: Option<&Effects>) {
        let Some(Effects { output, gas, .. }) = run else { return };
        let state_gas = gas.state_gas_spent_final().min(output.gas_used);
        self.state_gas = Some(state_gas);
        self.execution_gas = Some(output.gas_used - state_gas);
    }

    /// The gas that the report's totals count for it, with the change.
    pub(super) fn counted_gas(&self) -> Option<u64> {
        Some(self.execution_gas? + self.state_gas?)
    }

    pub(super) const fn position(&self) -> TxPosition {
        TxPosition { block: self.block, index: self.index }
    }

    pub(super) fn site(&self) -> Option<Site> {
        Some(Site {
            cause: self.cause?,
            contract: self.failing_contract?,
            selector: self.failing_selector,
            pc: self.failing_pc,
            opcode: self.failing_opcode.clone(),
            fixed_gas: self.fixed_gas,
        })
    }

    /// Whether it runs both with and without the change, and to other effects.
    pub(super) const fn diverges(&self) -> bool {
        use Outcome::{NewlyFailing, NewlySucceeding, OutputChanged};
        self.status_before.is_some()
            && matches!(self.outcome, OutputChanged | NewlyFailing | NewlySucceeding)
    }
}

/// With the reason, where there is no result to compare.
fn outcome(baseline: &Baseline<'_>, run: &Run) -> (Outcome, Option<String>) {
    match (baseline, &run.attempt) {
        (_, Attempt::Unknown(reason)) => (Outcome::Inconclusive, Some(reason.clone())),
        (Baseline::Rerun(Attempt::Invalid(_)), _) if run.succeeds() => {
            (Outcome::NewlySucceeding, None)
        }
        (Baseline::Rerun(Attempt::Invalid(reason) | Attempt::Unknown(reason)), _) => {
            (Outcome::Inconclusive, Some(format!("without the change: {reason}")))
        }
        (_, Attempt::Invalid(reason)) => (Outcome::NoLongerValid, Some(reason.clone())),
        (_, Attempt::Ran(new)) => {
            let old = baseline.output().expect("it has run");
            (Outcome::of(old, &new.output, run.changes), None)
        }
    }
}

fn impact(baseline: &Baseline<'_>, run: &Run, outcome: Outcome) -> Impact {
    let succeeded = baseline.output().is_some_and(|old| old.status == Status::Success);
    let is_unknown = matches!(baseline, Baseline::Rerun(Attempt::Unknown(_)))
        || matches!(run.attempt, Attempt::Unknown(_));
    match outcome {
        _ if is_unknown => Impact::Inconclusive,
        Outcome::NewlySucceeding => Impact::NewlySucceeding,
        _ if !succeeded => Impact::AlreadyFailing,
        Outcome::Unaffected => Impact::Unchanged,
        Outcome::MoreGas | Outcome::LessGas => Impact::GasOnly,
        // Only what it returns differs.
        _ if run.has_same_effects() => Impact::EffectsChanged,
        _ => Impact::Broken,
    }
}

/// A transaction's own amounts would give each invalid one a group to itself.
fn without_amounts(reason: &str) -> String {
    let is_amount =
        |word: &&str| word.starts_with('(') && word[1..].starts_with(|c: char| c.is_ascii_digit());
    Vec::from_iter(reason.split(' ').filter(|word| !is_amount(word))).join(" ")
}
