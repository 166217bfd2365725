//! Tables as JSON: an array of objects, as from cryo, or an object on each line, as from BigQuery.

use super::{Columns, Row, TxListEntry, TxListError, cell};
use crate::TxRefError;
use indexmap::IndexMap;
use serde_json::value::RawValue;

/// The keys under which the APIs of Etherscan and Dune have their rows.
const WRAPPERS: [&str; 2] = ["result", "rows"];

/// Whether a text starts as JSON does. A title such as `[draft]` does not count.
pub(super) fn is_json(text: &str) -> bool {
    let rest = text.trim_start().strip_prefix(['[', '{']);
    rest.is_some_and(|rest| rest.trim_start().starts_with(['{', '"']))
}

pub(super) fn read(text: &str) -> Result<Vec<TxListEntry>, TxListError> {
    let mut reader = Reader { rest: text, line: 1, list: Vec::new() };
    for value in serde_json::Deserializer::from_str(text).into_iter() {
        reader.rows(value?, WRAPPERS.len())?;
    }
    Ok(reader.list)
}

struct Reader<'a> {
    /// The text from the last row on.
    rest: &'a str,
    /// The line on which `rest` starts.
    line: usize,
    list: Vec<TxListEntry>,
}

impl<'a> Reader<'a> {
    fn rows(&mut self, value: &'a RawValue, wrappers_left: usize) -> Result<(), TxListError> {
        if value.get().starts_with('[') {
            let rows: Vec<&RawValue> = serde_json::from_str(value.get())?;
            return rows.into_iter().try_for_each(|row| self.row(row));
        }
        if wrappers_left > 0 && value.get().starts_with('{') {
            let fields: IndexMap<String, &RawValue> = serde_json::from_str(value.get())?;
            let mut wrapped = WRAPPERS.iter().filter_map(|key| fields.get(*key));
            if let Some(inner) = wrapped.find(|inner| inner.get().starts_with(['[', '{'])) {
                return self.rows(inner, wrappers_left - 1);
            }
        }
        self.row(value)
    }

    fn row(&mut self, value: &'a RawValue) -> Result<(), TxListError> {
        let text = value.get();
        let (passed, rest) = self.rest.split_at(text.as_ptr().addr() - self.rest.as_ptr().addr());
        self.rest = rest;
        self.line += passed.matches('\n').count();
        let line = self.line;
        if !text.starts_with('{') {
            let text = cell::bare(text);
            let tx = cell::transaction(text);
            let tx = tx.ok_or_else(|| TxListError::Entry { line, source: TxRefError::of(text) })?;
            self.list.push(TxListEntry::Transaction(tx));
            return Ok(());
        }
        let fields: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
        let cells = fields.values().map(|value| cell::bare(value.get()).to_owned()).collect();
        let columns = Columns::named(&Vec::from_iter(fields.into_keys()));
        let columns = columns.ok_or(TxListError::UnknownColumns { line })?;
        self.list.extend(columns.read(&Row { line, text, cells })?);
        Ok(())
    }
}
