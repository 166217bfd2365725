//! What the conflicts of many blocks come to.

use super::KeyName;
use alloy_primitives::{Address, U256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use substate_model::{StateKey, TxPosition, schema};
use substate_replayer::{CutTables, First, Greatest, Table, Weight, merge_fields};

/// The sums over all blocks so far.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ConflictSummary {
    pub(super) transactions: u64,
    pub(super) gas: u64,
    pub(super) independent: u64,
    pub(super) dependencies: u64,
    pub(super) critical_path_gas: u64,
    pub(super) critical_path_gas_with_fees: u64,
    pub(super) gas_by_cores: BTreeMap<u32, u64>,
    pub(super) keys: Table<StateKey, KeySums>,
    pub(super) access_lists: AccessLists,
    pub(super) picture: First<String>,
}

merge_fields!(ConflictSummary: transactions, gas, independent, dependencies, critical_path_gas,
    critical_path_gas_with_fees, gas_by_cores, keys, access_lists, picture);

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct KeySums {
    pub(super) conflicts: u64,
    pub(super) critical: u64,
    pub(super) example: First<TxPosition>,
}

merge_fields!(KeySums: conflicts, critical, example);

impl Weight for KeySums {
    fn weight(&self) -> u64 {
        self.conflicts
    }
}

/// The blocks' access lists (EIP-7928). Before Amsterdam, they are those that the blocks would have had.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct AccessLists {
    /// How many there are: one for each block that has a transaction.
    pub count: u64,
    /// Their size together, as RLP.
    pub bytes: u64,
    /// The size of the largest.
    pub largest_bytes: Greatest,
    /// How many lists lack a system step, such as withdrawals, because the archive does.
    pub partial: u64,
    /// How many lists have the hash that is in their block's header.
    pub matched: u64,
    /// How many lists have another hash than their header. One is enough to fail the job.
    pub mismatched: u64,
}

merge_fields!(AccessLists: count, bytes, largest_bytes, partial, matched, mismatched);

/// An account or a slot, with the conflicts over it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ContendedKey {
    /// The account.
    #[schemars(with = "schema::AddressText")]
    pub address: Address,
    /// The slot; null for the account's own balance, nonce and code.
    #[schemars(with = "Option<schema::Quantity>")]
    pub slot: Option<U256>,
    /// How many transactions read it after an earlier one of their block had changed it.
    pub conflicts: u64,
    /// How many of those conflicts are links of a critical path.
    pub critical: u64,
    /// The first of those transactions.
    pub example: Option<TxPosition>,
}

impl ContendedKey {
    pub(super) fn new(key: StateKey, sums: &KeySums) -> Self {
        let KeyName { address, slot } = key.into();
        Self {
            address,
            slot,
            conflicts: sums.conflicts,
            critical: sums.critical,
            example: sums.example.0,
        }
    }
}

/// The speed-up on some number of cores.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SpeedUp {
    /// How many cores.
    pub cores: u32,
    /// All gas, over the gas after which each block is done.
    pub speed_up: f64,
}

/// How parallel the selected blocks are. Time is measured in gas, and one block follows another.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConflictFindings {
    /// The transactions that wait for no earlier one of their block.
    pub independent: u64,
    /// Their share of all transactions.
    pub independent_share: f64,
    /// The pairs of transactions of which one waits for the other.
    pub dependencies: u64,
    /// The gas of each block's heaviest chain of waiting transactions, summed.
    pub critical_path_gas: u64,
    /// All gas over that: the speed-up with no limit on cores.
    pub speed_up: f64,
    /// The speed-up with no limit on cores, if fee payments to the coinbase counted as conflicts.
    pub speed_up_with_fees: f64,
    /// The speed-up on each number of cores.
    pub speed_ups: Vec<SpeedUp>,
    /// The keys with the most conflicts.
    pub keys: Vec<ContendedKey>,
    /// The access lists.
    pub access_lists: AccessLists,
    /// The graph as SVG, if one block is selected.
    pub picture: Option<String>,
    /// How many rows the lists that are cut would have.
    pub cut_tables: CutTables,
    /// Whether keys with few conflicts have been forgotten, so that counts may be too low.
    pub is_pruned: bool,
}

impl ConflictSummary {
    /// The report.
    pub fn findings(self) -> ConflictFindings {
        let keys = Vec::from_iter(self.keys.top().map(|(key, sums)| ContendedKey::new(*key, sums)));
        let mut cut_tables = CutTables::default();
        cut_tables.note("keys", keys.len(), self.keys.iter().len());
        let speed_up = |(&cores, &gas)| SpeedUp { cores, speed_up: ratio(self.gas, gas) };
        ConflictFindings {
            independent: self.independent,
            independent_share: ratio(self.independent, self.transactions),
            dependencies: self.dependencies,
            critical_path_gas: self.critical_path_gas,
            speed_up: ratio(self.gas, self.critical_path_gas),
            speed_up_with_fees: ratio(self.gas, self.critical_path_gas_with_fees),
            speed_ups: self.gas_by_cores.iter().map(speed_up).collect(),
            keys,
            access_lists: self.access_lists,
            picture: self.picture.0,
            cut_tables,
            is_pruned: self.keys.is_pruned,
        }
    }
}

pub(super) fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}
