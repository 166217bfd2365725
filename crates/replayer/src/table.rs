use crate::Merge;
use alloy_primitives::map::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, collections::BTreeMap, hash::Hash};

/// How many rows of a table a report shows.
pub const REPORTED_ROWS: usize = 100;

/// What rows are ranked by.
pub trait Weight {
    /// The more, the higher.
    fn weight(&self) -> u64;
}

impl Weight for u64 {
    fn weight(&self) -> u64 {
        *self
    }
}

/// Sums by key. Past `ROWS` keys, the lighter half is forgotten, and later sums may be too low.
#[derive(Debug, Serialize, Deserialize)]
pub struct Table<Key: Hash + Eq, Value, const ROWS: usize = 100_000> {
    rows: HashMap<Key, Value>,
    /// Whether it has forgotten any rows.
    pub is_pruned: bool,
}

impl<Key: Hash + Eq, Value, const ROWS: usize> Default for Table<Key, Value, ROWS> {
    fn default() -> Self {
        Self { rows: HashMap::default(), is_pruned: false }
    }
}

impl<Key: Hash + Ord + Clone, Value: Merge + Weight, const ROWS: usize> Table<Key, Value, ROWS> {
    /// The sum for a key, to add to.
    pub fn row(&mut self, key: Key) -> &mut Value {
        self.rows.entry(key).or_default()
    }

    /// The sum for a key, if it has one.
    pub fn get(&self, key: &Key) -> Option<&Value> {
        self.rows.get(key)
    }

    /// The heaviest first. Ties go by key, so that no result depends on a hasher.
    pub fn ranked(&self) -> impl Iterator<Item = (&Key, &Value)> {
        self.rows.iter().sorted_by_cached_key(|(key, value)| (Reverse(value.weight()), *key))
    }

    /// Every row, in no order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Key, &Value)> {
        self.rows.iter()
    }

    /// As many of the heaviest rows as a report shows.
    pub fn top(&self) -> impl Iterator<Item = (&Key, &Value)> {
        self.ranked().take(REPORTED_ROWS)
    }
}

impl<Key: Hash + Ord + Clone, Value: Merge + Weight, const ROWS: usize> Merge
    for Table<Key, Value, ROWS>
{
    fn merge(&mut self, later: Self) {
        for (key, value) in later.rows {
            match self.rows.get_mut(&key) {
                Some(earlier) => earlier.merge(value),
                None => drop(self.rows.insert(key, value)),
            }
        }
        if self.rows.len() > ROWS {
            let light = self.ranked().skip(ROWS / 2).map(|(key, _)| key.clone()).collect_vec();
            light.iter().for_each(|key| drop(self.rows.remove(key)));
            self.is_pruned = true;
        }
    }
}

/// For each list of a report that has only its first rows, how many rows there are in all.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CutTables(BTreeMap<String, u64>);

impl CutTables {
    /// Notes how many rows the list under `key` would have, if that is more than `listed`.
    pub fn note(&mut self, key: &str, listed: usize, all: usize) {
        if all > listed {
            self.0.insert(key.to_owned(), all as u64);
        }
    }

    /// How many rows the list under `key` would have, if it is cut.
    pub fn rows_of(&self, key: &str) -> Option<u64> {
        self.0.get(key).copied()
    }
}

/// The value that the earliest transaction gave.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct First<T>(pub Option<T>);

impl<T> Default for First<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Merge for First<T> {
    fn merge(&mut self, later: Self) {
        self.0 = self.0.take().or(later.0);
    }
}

/// The greatest value that any transaction gave.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(inline)]
pub struct Greatest(pub u64);

impl Merge for Greatest {
    fn merge(&mut self, later: Self) {
        self.0 = self.0.max(later.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_keeps_its_heavy_rows_whole() {
        let mut table = Table::<u64, u64, 10>::default();
        for key in 1..1000 {
            let mut part = Table::default();
            *part.row(0) = 5;
            *part.row(key) = 1;
            table.merge(part);
            assert!(table.rows.len() <= 10);
        }
        assert!(table.is_pruned);
        assert_eq!(table.top().next(), Some((&0, &4995)));
    }
}
