use crate::{TxPosition, TxRef, TxRefError, describe, list::TextOrItems};
use serde::{Deserialize, Deserializer, de::Error};
use serde_with::SerializeDisplay;
use std::fmt;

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

/// Reads a list of transactions, one on each line: a hash, `BLOCK:INDEX`, or a block and an index
/// in two columns. As in record-replay, a line may also be `BLOCK_INDEX`, or a whole `BLOCK`.
///
/// Blank lines, `#` comments and title rows above the first entry are passed over. In a table with
/// more columns, the one column that names a transaction is taken.
pub fn parse_tx_list(text: &str) -> Result<Vec<TxListEntry>, TxListError> {
    let mut list = Vec::new();
    let mut first_whole_block = None;
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        let comment = line.match_indices('#').find(|(at, _)| !is_spreadsheet_error(&line[*at..]));
        let content = &line[..comment.map_or(line.len(), |(at, _)| at)];
        let cells: Vec<_> = content
            .split([',', ';', '\t', '|'])
            .map(|cell| cell.trim().trim_matches(['"', '\'']).trim())
            .filter(|cell| !cell.is_empty())
            .collect();
        if cells.is_empty() || list.is_empty() && cells.iter().all(|cell| is_title(cell)) {
            continue;
        }
        let entry = parse_row(&cells, index + 1)?;
        if matches!(entry, TxListEntry::Block(_)) {
            first_whole_block.get_or_insert(index + 1);
        }
        list.push(entry);
    }
    let is_hash = |entry: &TxListEntry| matches!(entry, TxListEntry::Transaction(TxRef::Hash(_)));
    match first_whole_block {
        Some(line) if list.iter().any(is_hash) => Err(TxListError::NumberAmongHashes { line }),
        _ if list.is_empty() => Err(TxListError::Empty),
        _ => Ok(list),
    }
}

/// Reads such a list from inside a document: its text, or its lines.
pub fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<TxListEntry>, D::Error> {
    let text = match TextOrItems::deserialize(deserializer)? {
        TextOrItems::Text(text) => text,
        TextOrItems::Items(lines) => lines.join("\n"),
    };
    parse_tx_list(&text).map_err(|error| Error::custom(describe(&error)))
}

/// It starts as a comment does, and would hide the rest of its row.
fn is_spreadsheet_error(text: &str) -> bool {
    ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"]
        .iter()
        .any(|error| text.starts_with(error))
}

/// A mistyped hash must not pass for a title.
fn is_title(cell: &str) -> bool {
    !cell.starts_with(|c: char| c.is_ascii_digit() || c == '#')
        && cell.chars().filter(char::is_ascii_hexdigit).count() < 40
}

fn parse_row(cells: &[&str], line: usize) -> Result<TxListEntry, TxListError> {
    let named: Vec<TxRef> = cells.iter().filter_map(|cell| cell.parse().ok()).collect();
    let tx = match (&named[..], cells) {
        ([tx], _) => *tx,
        ([_, _, ..], _) => return Err(TxListError::Ambiguous { line }),
        ([], [cell]) if let Ok(block) = cell.parse() => return Ok(TxListEntry::Block(block)),
        ([], [cell]) if let Some(position) = parse_underscored(cell) => TxRef::Position(position),
        ([], _) => cells.join(":").parse().map_err(|source| TxListError::Entry { line, source })?,
    };
    Ok(TxListEntry::Transaction(tx))
}

/// `BLOCK_INDEX`. No index starts with a zero, so `1_000` is no such line.
fn parse_underscored(cell: &str) -> Option<TxPosition> {
    let (block, index) = cell.split_once('_')?;
    let position =
        TxPosition { block: block.trim().parse().ok()?, index: index.trim().parse().ok()? };
    (position.index.to_string() == index.trim()).then_some(position)
}

/// A transaction list that cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum TxListError {
    /// A line names no transaction.
    #[error("line {line}")]
    Entry {
        /// Counted from one.
        line: usize,
        /// What is wrong with it.
        source: TxRefError,
    },
    /// A line names several.
    #[error("line {line} has several hashes or positions; keep one transaction on each line")]
    Ambiguous {
        /// Counted from one.
        line: usize,
    },
    /// A bare number among hashes is as likely a count as a block.
    #[error("line {line} is a bare number among hashes; write BLOCK:INDEX, or take it out")]
    NumberAmongHashes {
        /// Counted from one.
        line: usize,
    },
    /// An empty list would select the whole archive.
    #[error("it names no transaction")]
    Empty,
}

#[cfg(test)]
mod tests {
    use super::*;

    const HASH: &str = "0x5c504ed432cb51138bcf09aa5e8a410dd4a1e204ef84bfed1be16dfba1b22060";

    #[test]
    fn reads_lists_as_people_save_them() {
        let expected = [HASH, "46147:0"].map(|tx| TxListEntry::Transaction(tx.parse().unwrap()));
        for text in [
            format!("{HASH}\n46147:0"),
            format!("{HASH}\n46147_0"),
            format!("#REF!,{HASH}\n46147:0,#N/A"),
            format!("# mine\r\n\r\n{}\r\n 46147:0 # first\r\n", HASH.to_uppercase()),
            format!("Transactions\ntx;note\n\"{HASH}\";a transfer\n;;\n46147;0\n"),
        ] {
            assert_eq!(parse_tx_list(&text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn refuses_what_it_would_have_to_guess() {
        let error = |text: &str| parse_tx_list(text).unwrap_err();
        assert!(matches!(error(&HASH[..60]), TxListError::Entry { line: 1, .. }));
        assert!(matches!(error(&format!("{HASH}\n\nnope")), TxListError::Entry { line: 3, .. }));
        assert!(matches!(error(&format!("{HASH},{HASH}")), TxListError::Ambiguous { line: 1 }));
        assert!(matches!(error(&format!("#N/A\n{HASH}")), TxListError::Entry { line: 1, .. }));
        assert!(matches!(error("hash\n"), TxListError::Empty));
        assert!(matches!(error("1_000"), TxListError::Entry { line: 1, .. }));
        assert!(matches!(error(&format!("{HASH}\n1")), TxListError::NumberAmongHashes { line: 2 }));
    }
}
