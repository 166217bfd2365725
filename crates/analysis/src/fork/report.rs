//! The sums of an assessment.

use super::{Divergence, Failure, ForkRow, Outcome, Site};
use alloy_primitives::{Address, Selector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use substate_model::{Fork, TxPosition, schema};
use substate_replayer::{
    CutTables, First, Greatest, Merge, REPORTED_ROWS, Table, Weight, merge_fields,
};
use substate_symbols::Symbols;

const LISTED_DIVERGENCES: usize = 100;
const CAVEAT: &str =
    "Each transaction runs alone on its recorded state: effects do not carry from one to the next.";

/// Transactions by outcome. Each has exactly one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Outcomes {
    /// The same effects and the same gas.
    pub unaffected: u64,
    /// The same effects, for more gas.
    pub more_gas: u64,
    /// The same effects, for less gas.
    pub less_gas: u64,
    /// Transactions that succeed or fail as before, with other writes, logs, output or transfers.
    pub output_changed: u64,
    /// Transactions that succeeded, and now fail.
    pub newly_failing: u64,
    /// Transactions that failed, and now succeed.
    pub newly_succeeding: u64,
    /// No block could include it.
    pub no_longer_valid: u64,
    /// Transactions that read state that is not known, or have no run to be compared with.
    pub inconclusive: u64,
}

/// The newly failing ones, by how the outermost frame ends.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Failures {
    /// Transactions that run out of gas.
    pub out_of_gas: u64,
    /// Transactions that revert.
    pub revert: u64,
    /// Transactions that reach an opcode that the fork does not have.
    pub invalid_opcode: u64,
    /// Transactions that jump to where they may not.
    pub invalid_jump: u64,
    /// Transactions that halt in another way.
    pub other: u64,
}

/// What a change does to some transactions.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// By outcome.
    pub outcomes: Outcomes,
    /// The newly failing ones again, in more detail.
    pub failures: Failures,
    /// The gas of those that only use more or less, or the same, without the change.
    pub gas_before: u64,
    /// And with it.
    pub gas_after: u64,
}

merge_fields!(Outcomes: unaffected, more_gas, less_gas, output_changed, newly_failing, newly_succeeding, no_longer_valid, inconclusive);
merge_fields!(Failures: out_of_gas, revert, invalid_opcode, invalid_jump, other);
merge_fields!(Tally: outcomes, failures, gas_before, gas_after);

impl Outcomes {
    /// Each outcome with its count.
    pub const fn counts(&self) -> [(Outcome, u64); 8] {
        [
            (Outcome::Unaffected, self.unaffected),
            (Outcome::MoreGas, self.more_gas),
            (Outcome::LessGas, self.less_gas),
            (Outcome::OutputChanged, self.output_changed),
            (Outcome::NewlyFailing, self.newly_failing),
            (Outcome::NewlySucceeding, self.newly_succeeding),
            (Outcome::NoLongerValid, self.no_longer_valid),
            (Outcome::Inconclusive, self.inconclusive),
        ]
    }

    /// All transactions.
    pub fn total(&self) -> u64 {
        self.counts().iter().map(|(_, count)| count).sum()
    }

    /// Those that are known to do something else than before, beyond their gas.
    pub const fn broken(&self) -> u64 {
        self.output_changed + self.newly_failing + self.newly_succeeding + self.no_longer_valid
    }
}

impl Tally {
    fn add(&mut self, row: &ForkRow) {
        let Self { outcomes, failures, .. } = self;
        *match row.outcome {
            Outcome::Unaffected => &mut outcomes.unaffected,
            Outcome::MoreGas => &mut outcomes.more_gas,
            Outcome::LessGas => &mut outcomes.less_gas,
            Outcome::OutputChanged => &mut outcomes.output_changed,
            Outcome::NewlyFailing => &mut outcomes.newly_failing,
            Outcome::NewlySucceeding => &mut outcomes.newly_succeeding,
            Outcome::NoLongerValid => &mut outcomes.no_longer_valid,
            Outcome::Inconclusive => &mut outcomes.inconclusive,
        } += 1;
        match row.failure {
            Some(Failure::OutOfGas) => failures.out_of_gas += 1,
            Some(Failure::Revert) => failures.revert += 1,
            Some(Failure::InvalidOpcode) => failures.invalid_opcode += 1,
            Some(Failure::InvalidJump) => failures.invalid_jump += 1,
            Some(Failure::Other) => failures.other += 1,
            None => {}
        }
        if matches!(row.outcome, Outcome::Unaffected | Outcome::MoreGas | Outcome::LessGas) {
            self.gas_before.merge(row.gas_before.unwrap_or(0));
            self.gas_after.merge(row.gas_after.unwrap_or(0));
        }
    }
}

impl Weight for Tally {
    /// One broken transaction outweighs any number that only cost more or less.
    fn weight(&self) -> u64 {
        let repriced = self.outcomes.more_gas + self.outcomes.less_gas;
        self.outcomes.broken().saturating_mul(1 << 32).saturating_add(repriced.min(u32::MAX.into()))
    }
}

/// Transactions that have something in common.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Group {
    transactions: u64,
    first: First<TxPosition>,
    least_gas_limit: Greatest,
}

merge_fields!(Group: transactions, first, least_gas_limit);

impl Weight for Group {
    fn weight(&self) -> u64 {
        self.transactions
    }
}

/// What an assessment knows after any number of transactions.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ForkSummary {
    tally: Tally,
    filled: u64,
    contracts: Table<(Address, Option<Selector>), Tally>,
    causes: Table<Site, Group>,
    reasons: Table<String, Group, 10_000>,
    table: BTreeMap<Fork, Tally>,
    divergences: Earliest,
    /// How many there are, listed or not.
    diverged: u64,
}

/// The first few divergences.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Earliest(Vec<Divergence>);

impl Merge for Earliest {
    fn merge(&mut self, later: Self) {
        self.0.extend(later.0.into_iter().take(LISTED_DIVERGENCES - self.0.len()));
    }
}

merge_fields!(ForkSummary: tally, filled, contracts, causes, reasons, table, divergences, diverged);

/// What an assessment found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ForkFindings {
    /// Over all transactions.
    #[serde(flatten)]
    pub tally: Tally,
    /// The share of them that is inconclusive.
    pub inconclusive_share: f64,
    /// Transactions that read something from outside their record.
    pub filled: u64,
    /// The functions called, the most affected first.
    pub contracts: Vec<ContractRow>,
    /// Where new failures begin, the most frequent first.
    pub causes: Vec<CauseRow>,
    /// Why transactions are not valid or are inconclusive, the most frequent first.
    pub reasons: Vec<ReasonRow>,
    /// The first 100 transactions whose effects change, where names were given.
    pub divergences: Vec<Divergence>,
    /// Each fork over the calls that precede it, if that was asked for.
    pub table: Vec<Assessed>,
    /// For each list that has only its first rows, how many rows there are in all.
    #[serde(default)]
    pub cut_tables: CutTables,
    /// Whether a table outgrew its bound, so that its counts may be too low.
    pub is_pruned: bool,
    /// What the result does not cover.
    pub note: String,
}

/// The transactions sent to one function.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ContractRow {
    /// The transactions' recipient.
    #[schemars(with = "schema::AddressText")]
    pub contract: Address,
    /// The function.
    #[schemars(with = "Option<schema::HexData>")]
    pub selector: Option<Selector>,
    /// The two together, where names were given.
    pub name: Option<String>,
    /// What becomes of them.
    #[serde(flatten)]
    pub tally: Tally,
}

/// The new failures that begin in one place.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CauseRow {
    /// The place.
    #[serde(flatten)]
    pub site: Site,
    /// The contract and function of the place, where names were given.
    pub name: Option<String>,
    /// How many they are.
    pub transactions: u64,
    /// The first.
    pub example: Option<TxPosition>,
    /// The least gas limit that cures them all.
    pub least_gas_limit: Option<u64>,
}

/// The transactions that have no result for one reason.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReasonRow {
    /// As their rows give it, but without amounts.
    pub reason: String,
    /// How many they are.
    pub transactions: u64,
    /// The first.
    pub example: Option<TxPosition>,
}

/// One fork over the calls that precede it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Assessed {
    /// The fork.
    pub fork: Fork,
    /// How many calls those are.
    pub transactions: u64,
    /// What becomes of them.
    #[serde(flatten)]
    pub tally: Tally,
}

impl ForkSummary {
    pub(super) fn add(&mut self, row: &ForkRow, is_call: bool) {
        self.tally.add(row);
        self.filled += u64::from(row.filled > 0);
        if is_call && let Some(contract) = row.to {
            self.contracts.row((contract, row.selector)).add(row);
        }
        let group = |least_gas_limit: Option<u64>| Group {
            transactions: 1,
            first: First(Some(TxPosition { block: row.block, index: row.index })),
            least_gas_limit: Greatest(least_gas_limit.unwrap_or(0)),
        };
        if let Some(diagnosis) = &row.diagnosis {
            self.causes.row(diagnosis.site.clone()).merge(group(diagnosis.least_gas_limit));
        }
        self.divergences.merge(Earliest(row.divergence.iter().cloned().collect()));
        self.diverged += u64::from(row.divergence.is_some());
        if let Some(reason) = &row.reason {
            // A transaction's own amounts would give each invalid one a group to itself.
            let is_amount = |word: &&str| {
                word.starts_with('(') && word[1..].starts_with(|c: char| c.is_ascii_digit())
            };
            let words: Vec<_> = reason.split(' ').filter(|word| !is_amount(word)).collect();
            self.reasons.row(words.join(" ")).merge(group(None));
        }
    }

    pub(super) fn add_to_table(&mut self, row: &ForkRow) {
        self.table.entry(row.fork).or_default().add(row);
    }

    /// The top rows of each table.
    pub fn findings(&self, symbols: Option<&Symbols>) -> ForkFindings {
        let Self { tally, filled, contracts, causes, reasons, table, divergences, diverged } = self;
        let name = |contract, selector| symbols?.function_name(contract, selector);
        let affected = contracts.top().filter(|(_, tally)| tally.weight() > 0);
        let mut cut_tables = CutTables::default();
        let affected_count = contracts.iter().filter(|(_, tally)| tally.weight() > 0).count();
        cut_tables.note("contracts", REPORTED_ROWS, affected_count);
        cut_tables.note("causes", REPORTED_ROWS, causes.iter().len());
        cut_tables.note("reasons", REPORTED_ROWS, reasons.iter().len());
        cut_tables.note("divergences", LISTED_DIVERGENCES, *diverged as usize);
        ForkFindings {
            tally: *tally,
            inconclusive_share: tally.outcomes.inconclusive as f64
                / tally.outcomes.total().max(1) as f64,
            filled: *filled,
            contracts: affected
                .map(|(&(contract, selector), &tally)| ContractRow {
                    contract,
                    selector,
                    name: name(contract, selector),
                    tally,
                })
                .collect(),
            causes: Vec::from_iter(causes.top().map(|(site, group)| CauseRow {
                site: site.clone(),
                name: name(site.contract, site.selector),
                transactions: group.transactions,
                example: group.first.0,
                least_gas_limit: (group.least_gas_limit.0 > 0).then_some(group.least_gas_limit.0),
            })),
            reasons: Vec::from_iter(reasons.top().map(|(reason, group)| ReasonRow {
                reason: reason.clone(),
                transactions: group.transactions,
                example: group.first.0,
            })),
            table: table
                .iter()
                .map(|(&fork, &tally)| Assessed {
                    fork,
                    transactions: tally.outcomes.total(),
                    tally,
                })
                .collect(),
            is_pruned: contracts.is_pruned || causes.is_pruned || reasons.is_pruned,
            divergences: divergences.0.clone(),
            cut_tables,
            note: CAVEAT.into(),
        }
    }
}
