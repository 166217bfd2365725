//! Lists of transactions: plain lines, or the tables that other tools export.

mod cell;
mod columns;
mod json;
mod plain;
mod rows;
mod table;
#[cfg(test)]
mod tests;

use crate::{TxRef, TxRefError, describe, list::TextOrItems};
use columns::Columns;
use rows::{DELIMITERS, Row, rows};
use serde::{Deserialize, Deserializer, de::Error};
use serde_with::SerializeDisplay;
use std::fmt;

pub use table::TxTable;

/// How far down a header is looked for.
const MAX_TITLE_ROWS: usize = 1000;

/// What one line of a list names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay)]
pub enum TxListEntry {
    /// One transaction.
    Transaction(TxRef),
    /// Every transaction of the block with this number.
    Block(u64),
}

impl fmt::Display for TxListEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Transaction(tx) => tx.fmt(f),
            Self::Block(number) => number.fmt(f),
        }
    }
}

/// Reads a list of transactions.
///
/// In a table, as CSV or as JSON objects, the header picks the columns: a hash, or else a block and
/// an index. Without a header, each line has a hash or `BLOCK:INDEX`, or as in record-replay
/// `BLOCK,INDEX`, `BLOCK_INDEX` or a whole `BLOCK`; a line with two readings is refused.
pub fn parse_tx_list(text: &str) -> Result<Vec<TxListEntry>, TxListError> {
    if text.starts_with("PAR1") {
        return Err(TxListError::Parquet);
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let list = if json::is_json(&text) { json::read(&text)? } else { read_delimited(&text)? };
    unless_empty(list)
}

fn unless_empty(list: Vec<TxListEntry>) -> Result<Vec<TxListEntry>, TxListError> {
    if list.is_empty() {
        return Err(TxListError::Empty);
    }
    Ok(list)
}

fn read_delimited(text: &str) -> Result<Vec<TxListEntry>, TxListError> {
    let headers = DELIMITERS.into_iter().filter_map(|delimiter| find_header(text, delimiter));
    let Some(header) = headers.max_by_key(|header| header.row.cells.len()) else {
        return plain::read(text);
    };
    let mut list = Vec::new();
    for row in rows(text, header.delimiter) {
        let row = row?;
        // Files that are joined repeat their header.
        if row.line > header.row.line && row.cells != header.row.cells {
            list.extend(header.columns.read(&row)?);
        }
    }
    Ok(list)
}

struct Header<'a> {
    delimiter: char,
    row: Row<'a>,
    columns: Columns,
}

/// The last row above the entries that has several cells, and knows one of them as a column.
fn find_header(text: &str, delimiter: char) -> Option<Header<'_>> {
    let mut found: Option<Header<'_>> = None;
    for row in rows(text, delimiter).take(MAX_TITLE_ROWS).map_while(Result::ok) {
        let has_values = row.filled().any(|own| {
            let own = cell::before_comment(own);
            cell::is_like_hash(own)
                || cell::whole_number(own).is_some()
                || cell::transaction(own).is_some()
        });
        if !has_values {
            // A title that a spreadsheet has padded with empty cells is no header.
            let is_wide = row.cells.iter().skip(1).any(|own| !own.is_empty());
            let is_outranked = found.as_ref().is_some_and(|header| {
                header.row.cells == row.cells || row.is_comment() && !header.row.is_comment()
            });
            if is_wide
                && !is_outranked
                && let Some(columns) = Columns::named(&row.cells)
            {
                found = Some(Header { delimiter, row, columns });
            }
        } else if !row.is_comment() {
            // A comment may only happen to have a column's name in it.
            found.take_if(|own| own.row.is_comment() && own.row.cells.len() != row.cells.len());
            if found.is_some() || plain::is_surely_entry(&row) {
                break;
            }
        }
    }
    found
}

/// Reads a list of transactions from inside a document, which has its text or its lines.
pub fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<TxListEntry>, D::Error> {
    let text = match TextOrItems::deserialize(deserializer)? {
        TextOrItems::Text(text) => text,
        TextOrItems::Items(lines) => lines.join("\n"),
    };
    parse_tx_list(&text).map_err(|error| Error::custom(describe(&error)))
}

/// A transaction list that cannot be read. Lines are counted from one.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum TxListError {
    #[error("line {line}")]
    Entry { line: usize, source: TxRefError },
    #[error("line {line}: `{column}` is {value:?}, and not {expected}")]
    Cell { line: usize, column: String, value: String, expected: &'static str },
    #[error(
        "line {line} can mean {} or {}; keep one, or have a header name the column `tx_hash`, \
         or `block_number` and `transaction_index`",
        .readings[0], .readings[1]
    )]
    Ambiguous { line: usize, readings: [String; 2] },
    #[error(
        "line {line}: the header does not say what names the transaction; call the column \
         `tx_hash` or `tx`, or have `block_number` and `transaction_index`. For whole \
         blocks, list their numbers alone"
    )]
    UnknownColumns { line: usize },
    #[error(
        "line {line} has more cells than the header; put quotes around a cell with a separator"
    )]
    TooManyCells { line: usize },
    #[error("line {line} opens a quote that is not closed at the end of its cell")]
    OpenQuote { line: usize },
    /// A bare number among hashes is as likely a count as a block.
    #[error("line {line} is a bare number among hashes; write BLOCK:INDEX, or take it out")]
    NumberAmongHashes { line: usize },
    #[error("it is not JSON with an object or a hash for each transaction")]
    Json(#[from] serde_json::Error),
    #[error("it is Parquet, which only --tx-list reads, from a file that is not packed or piped")]
    Parquet,
    /// An empty list would select the whole archive.
    #[error("it names no transaction")]
    Empty,
}
