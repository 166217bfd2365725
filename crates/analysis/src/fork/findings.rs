//! The report of an assessment.

use super::{CarryFindings, Cause, Divergence, Impact, Impacts, Site, Tally};
use alloy_primitives::{Address, B256, Selector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_model::{Fork, TxPosition, schema};
use substate_replayer::CutTables;

/// What an assessment found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ForkFindings {
    /// What is compared with what, in words.
    #[serde(default)]
    pub change: String,
    /// How far a gas limit could be raised, such as `10x`.
    #[serde(default)]
    pub highest_gas_limit: String,
    /// All transactions by impact. The counts sum to `transactions`.
    #[serde(default)]
    pub impact: Impacts,
    /// The already failing transactions that succeeded in history, so that the baseline fails them.
    #[serde(default)]
    pub failing_under_baseline: u64,
    /// The fixable transactions, by the multiple of their own gas limit that they need.
    #[serde(default)]
    pub multipliers: Vec<Multiplier>,
    /// The transactions that have each cause, the broken first.
    #[serde(default)]
    pub cause_totals: Vec<CauseTotal>,
    /// Where the broken transactions enter and fail, the most frequent first.
    #[serde(default)]
    pub broken: Vec<BrokenRow>,
    /// What becomes of whole blocks, if effects are carried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carry: Option<CarryFindings>,
    /// The first 1,000 transactions with an impact that `fail_on` names.
    #[serde(default)]
    pub violations: Vec<Violation>,
    /// The number of transactions with such an impact. Any at all gives the verdict `fail`.
    #[serde(default)]
    pub violation_count: u64,
    /// Over all transactions.
    #[serde(flatten)]
    pub tally: Tally,
    /// The share of the transactions that is inconclusive.
    pub inconclusive_share: f64,
    /// Transactions that read something from outside their record.
    pub filled: u64,
    /// The functions called, the most affected first.
    pub contracts: Vec<ContractRow>,
    /// Where new failures begin: the broken first, and then the most frequent.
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
    /// The contract and function, where those are known.
    pub name: Option<String>,
    /// The transactions by impact.
    #[serde(default)]
    pub impact: Impacts,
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
    /// The contract and function of the place, where those are known.
    pub name: Option<String>,
    /// The number of transactions.
    pub transactions: u64,
    /// The first of the transactions.
    pub example: Option<TxPosition>,
    /// The highest of the least gas limits of these transactions. Each row has its own.
    pub least_gas_limit: Option<u64>,
}

/// The transactions that have no result for one reason.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReasonRow {
    /// As their rows give it, but without amounts.
    pub reason: String,
    /// The number of transactions.
    pub transactions: u64,
    /// The first of the transactions.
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

/// The fixable transactions that need about the same multiple of their own gas limit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Multiplier {
    /// The band's highest multiple. It starts above that of the band before, and the last has none.
    pub up_to: Option<f64>,
    /// The transactions in the band.
    pub transactions: u64,
}

/// All transactions with one cause.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CauseTotal {
    /// The cause.
    pub cause: Cause,
    /// The impact that the cause amounts to.
    pub impact: Impact,
    /// The transactions with that cause.
    pub transactions: u64,
}

/// The broken transactions that enter at one function, and fail in one place.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BrokenRow {
    /// The transactions' recipient, unless they create contracts.
    #[schemars(with = "Option<schema::AddressText>")]
    pub entry_contract: Option<Address>,
    /// The function that the transactions call.
    #[schemars(with = "Option<schema::HexData>")]
    pub entry_selector: Option<Selector>,
    /// The contract and function of the entry point, where those are known.
    pub entry_name: Option<String>,
    /// The call that fails.
    #[serde(flatten)]
    pub site: Site,
    /// The contract and function of the call that fails, where those are known.
    pub name: Option<String>,
    /// The number of transactions.
    pub transactions: u64,
    /// The number of them that succeed at the highest limit, without the effects of that call.
    pub silent: u64,
    /// The first of the transactions.
    pub example: Option<TxPosition>,
}

/// A transaction with an impact that `fail_on` names.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    /// The transaction's place in history.
    pub position: TxPosition,
    /// The transaction's hash.
    #[schemars(with = "schema::HashText")]
    pub hash: B256,
    /// The transaction's impact.
    pub impact: Impact,
    /// Where and why the transaction newly fails, if it does.
    pub site: Option<Site>,
}
