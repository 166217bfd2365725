//! The sums of an assessment.

use super::{
    Assessed, Assessment, BrokenRow, Cause, CauseRow, CauseTotal, ContractRow, Divergence,
    ForkFindings, ForkRow, Impact, Impacts, Multiplier, Outcome, ReasonRow, Site, Tally, Violation,
    carry::CarrySummary,
};
use alloy_primitives::{Address, Selector};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use substate_model::{Fork, TxKind, TxPosition};
use substate_replayer::{
    CutTables, First, Greatest, Merge, REPORTED_ROWS, Table, Weight, merge_fields,
};
use substate_symbols::Symbols;

const LISTED_VIOLATIONS: usize = 1000;
/// The bands of the least limit, in hundredths of the transaction's own.
const MULTIPLIERS: [u64; 9] = [100, 110, 125, 150, 200, 300, 500, 1000, u64::MAX];
const ALONE: &str =
    "Each transaction runs alone on its recorded state: effects do not carry from one to the next.";
const CARRIED: &str = "Impacts are those of each transaction alone, on its recorded state.";

/// What an assessment knows after any number of transactions.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ForkSummary {
    all: Affected,
    filled: u64,
    failing_under_baseline: u64,
    multipliers: BTreeMap<u64, u64>,
    cause_totals: BTreeMap<Cause, u64>,
    contracts: Table<Entry, Affected>,
    broken: Table<(Entry, Site), Group>,
    causes: Table<Site, Group>,
    reasons: Table<String, Group, 10_000>,
    table: BTreeMap<Fork, Tally>,
    divergences: Earliest<Divergence>,
    violations: Earliest<Violation, LISTED_VIOLATIONS>,
    pub(super) violation_count: u64,
    pub(super) carry: CarrySummary,
}

merge_fields!(ForkSummary: all, filled, failing_under_baseline, multipliers, cause_totals, contracts, broken, causes, reasons, table, divergences, violations, violation_count, carry);

/// What a transaction calls. A creation has no contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Entry {
    contract: Option<Address>,
    selector: Option<Selector>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Affected {
    impact: Impacts,
    tally: Tally,
}

merge_fields!(Affected: impact, tally);

impl Affected {
    fn add(&mut self, row: &ForkRow) {
        *self.impact.count_of(row.impact) += 1;
        // A broken transaction does only a part of its work, which would pass for a saving.
        self.tally.add(row, !matches!(row.impact, Impact::Broken | Impact::Inconclusive));
    }
}

impl Weight for Affected {
    /// Each kind of harm outweighs any amount of the next.
    fn weight(&self) -> u64 {
        let Impacts { broken, effects_changed, fixable, newly_succeeding, gas_only, .. } =
            self.impact;
        let counts = [broken, effects_changed + fixable + newly_succeeding, gas_only];
        counts.into_iter().fold(0, |weight, count| weight << 21 | count.min((1 << 21) - 1))
    }
}

/// Transactions that have something in common.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Group {
    transactions: u64,
    broken: u64,
    silent: u64,
    first: First<TxPosition>,
    least_gas_limit: Greatest,
}

merge_fields!(Group: transactions, broken, silent, first, least_gas_limit);

impl Group {
    fn of(row: &ForkRow) -> Self {
        Self {
            transactions: 1,
            broken: u64::from(row.impact == Impact::Broken),
            silent: row.fails_silently.into(),
            first: First(Some(row.position())),
            least_gas_limit: Greatest(row.least_gas_limit.unwrap_or(0)),
        }
    }
}

impl Weight for Group {
    /// The broken come first. Of two groups of one size, the one that fails in silence is worse.
    fn weight(&self) -> u64 {
        match self.broken {
            0 => self.transactions.min(u32::MAX.into()),
            broken => broken.min(u32::MAX.into()) << 32 | self.silent.min(u32::MAX.into()),
        }
    }
}

/// The first few of some items.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Earliest<T, const LISTED: usize = REPORTED_ROWS> {
    pub(super) listed: Vec<T>,
    pub(super) count: u64,
}

impl<T, const LISTED: usize> Default for Earliest<T, LISTED> {
    fn default() -> Self {
        Self { listed: Vec::new(), count: 0 }
    }
}

impl<T, const LISTED: usize> Earliest<T, LISTED> {
    pub(super) fn push(&mut self, item: T) {
        self.count += 1;
        if self.listed.len() < LISTED {
            self.listed.push(item);
        }
    }
}

impl<T, const LISTED: usize> Merge for Earliest<T, LISTED> {
    fn merge(&mut self, later: Self) {
        self.count += later.count;
        self.listed.extend(later.listed.into_iter().take(LISTED - self.listed.len()));
    }
}

impl ForkSummary {
    pub(super) const fn impacts(&self) -> Impacts {
        self.all.impact
    }

    pub(super) fn add(&mut self, row: &ForkRow, is_violation: bool) {
        self.all.add(row);
        self.filled += u64::from(row.filled > 0);
        if row.impact == Impact::AlreadyFailing && row.succeeded_in_history {
            self.failing_under_baseline += 1;
        }
        let entry = Entry { contract: row.to, selector: row.selector };
        if row.kind == TxKind::Call {
            self.contracts.row(entry).add(row);
        }
        if let (Impact::Fixable, Some(least)) = (row.impact, row.least_gas_limit) {
            let fits = |band: &u64| least.saturating_mul(100) <= band.saturating_mul(row.gas_limit);
            let band = MULTIPLIERS.into_iter().find(fits).expect("the last has no bound");
            *self.multipliers.entry(band).or_default() += 1;
        }
        if let Some(site) = row.site() {
            *self.cause_totals.entry(site.cause).or_default() += 1;
            if row.impact == Impact::Broken {
                self.broken.row((entry, site.clone())).merge(Group::of(row));
            }
            self.causes.row(site).merge(Group::of(row));
        }
        if let Some(divergence) = &row.divergence {
            self.divergences.push(divergence.clone());
        }
        if let Some(reason) = &row.reason_kind {
            self.reasons.row(reason.clone()).merge(Group::of(row));
        }
        if is_violation {
            self.violation_count += 1;
            let position = row.position();
            self.violations.push(Violation {
                position,
                hash: row.hash,
                impact: row.impact,
                site: row.site(),
            });
        }
    }

    pub(super) fn add_to_table(&mut self, row: &ForkRow) {
        let is_alike =
            matches!(row.outcome, Outcome::Unaffected | Outcome::MoreGas | Outcome::LessGas);
        self.table.entry(row.fork).or_default().add(row, is_alike);
    }

    /// The top rows of each table.
    pub fn findings(&self, assessment: &Assessment) -> ForkFindings {
        let symbols = &assessment.symbols;
        let Affected { impact, tally } = self.all;
        let carry = self.carry.findings();
        let multiplier = |band: u64| Multiplier {
            up_to: (band < u64::MAX).then_some(band as f64 / 100.0),
            transactions: self.multipliers.get(&band).copied().unwrap_or(0),
        };
        let total = |(&cause, &transactions): (&Cause, &u64)| CauseTotal {
            cause,
            impact: cause.impact(),
            transactions,
        };
        let reason = |(reason, group): (&String, &Group)| ReasonRow {
            reason: reason.clone(),
            transactions: group.transactions,
            example: group.first.0,
        };
        let assessed = |(&fork, &tally): (&Fork, &Tally)| Assessed {
            fork,
            transactions: tally.outcomes.total(),
            tally,
        };
        ForkFindings {
            change: assessment.title(),
            highest_gas_limit: assessment.gas_limit.to_string(),
            impact,
            tally,
            multipliers: MULTIPLIERS.map(multiplier).into(),
            cause_totals: self.cause_totals.iter().map(total).collect(),
            broken: self.top_broken(symbols),
            inconclusive_share: impact.inconclusive as f64 / impact.total().max(1) as f64,
            filled: self.filled,
            failing_under_baseline: self.failing_under_baseline,
            contracts: self.top_contracts(symbols),
            causes: self.top_causes(symbols),
            reasons: self.reasons.top().map(reason).collect(),
            table: self.table.iter().map(assessed).collect(),
            divergences: self.divergences.listed.clone(),
            violations: self.violations.listed.clone(),
            violation_count: self.violation_count,
            cut_tables: self.cut_tables(),
            is_pruned: self.contracts.is_pruned
                || self.broken.is_pruned
                || self.causes.is_pruned
                || self.reasons.is_pruned,
            note: if carry.is_some() { CARRIED } else { ALONE }.into(),
            carry,
        }
    }

    fn cut_tables(&self) -> CutTables {
        let affected = self.contracts.iter().filter(|(_, sums)| sums.weight() > 0).count();
        let mut cut = CutTables::default();
        cut.note("contracts", REPORTED_ROWS, affected);
        cut.note("broken", REPORTED_ROWS, self.broken.iter().len());
        cut.note("causes", REPORTED_ROWS, self.causes.iter().len());
        cut.note("reasons", REPORTED_ROWS, self.reasons.iter().len());
        cut.note("divergences", REPORTED_ROWS, self.divergences.count as usize);
        cut
    }

    fn top_contracts(&self, symbols: &Symbols) -> Vec<ContractRow> {
        let affected = self.contracts.top().filter(|(_, sums)| sums.weight() > 0);
        let row =
            |(&Entry { contract, selector }, &Affected { impact, tally }): (&Entry, &Affected)| {
                let contract = contract.expect("a call has a recipient");
                ContractRow {
                    contract,
                    selector,
                    name: symbols.function_name(contract, selector),
                    impact,
                    tally,
                }
            };
        affected.map(row).collect()
    }

    fn top_broken(&self, symbols: &Symbols) -> Vec<BrokenRow> {
        let row = |((entry, site), group): (&(Entry, Site), &Group)| BrokenRow {
            entry_contract: entry.contract,
            entry_selector: entry.selector,
            entry_name: entry.contract.and_then(|to| symbols.function_name(to, entry.selector)),
            site: site.clone(),
            name: symbols.function_name(site.contract, site.selector),
            transactions: group.transactions,
            silent: group.silent,
            example: group.first.0,
        };
        self.broken.top().map(row).collect()
    }

    fn top_causes(&self, symbols: &Symbols) -> Vec<CauseRow> {
        let row = |(site, group): (&Site, &Group)| CauseRow {
            site: site.clone(),
            name: symbols.function_name(site.contract, site.selector),
            transactions: group.transactions,
            example: group.first.0,
            least_gas_limit: (group.least_gas_limit.0 > 0).then_some(group.least_gas_limit.0),
        };
        self.causes.top().map(row).collect()
    }
}
