use alloy_primitives::map::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, hash::Hash};
use substate_replayer::Merge;

/// How many rows of a table a report shows.
pub(crate) const REPORTED_ROWS: usize = 100;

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
    pub(crate) is_pruned: bool,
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

    pub(crate) fn get(&self, key: &Key) -> Option<&Value> {
        self.rows.get(key)
    }

    /// The heaviest first. Ties go by key, so that no result depends on a hasher.
    pub fn ranked(&self) -> impl Iterator<Item = (&Key, &Value)> {
        self.rows.iter().sorted_by_cached_key(|(key, value)| (Reverse(value.weight()), *key))
    }

    pub(crate) fn top(&self) -> impl Iterator<Item = (&Key, &Value)> {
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

/// The value that the earliest transaction gave.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct First<T>(pub(crate) Option<T>);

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
            (*part.row(0), *part.row(key)) = (5, 1);
            table.merge(part);
            assert!(table.rows.len() <= 10);
        }
        assert!(table.is_pruned);
        assert_eq!(table.top().next(), Some((&0, &4995)));
    }
}
