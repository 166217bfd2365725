use crate::{TxRef, TxRefError, describe, list::TextOrItems};
use serde::{Deserialize, Deserializer, de::Error};

/// Reads a list of transactions, one on each line: a hash, `BLOCK:INDEX`, or a block and an index
/// in two columns.
///
/// Blank lines, `#` comments and title rows above the first entry are passed over. In a table with
/// more columns, the one column that names a transaction is taken.
pub fn parse_tx_list(text: &str) -> Result<Vec<TxRef>, TxListError> {
    let mut list = Vec::new();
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
        list.push(parse_row(&cells, index + 1)?);
    }
    if list.is_empty() { Err(TxListError::Empty) } else { Ok(list) }
}

/// Reads such a list from inside a document: its text, or its lines.
pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<TxRef>, D::Error> {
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

fn parse_row(cells: &[&str], line: usize) -> Result<TxRef, TxListError> {
    let named: Vec<TxRef> = cells.iter().filter_map(|cell| cell.parse().ok()).collect();
    match named[..] {
        [tx] => Ok(tx),
        [] => cells.join(":").parse().map_err(|source| TxListError::Entry { line, source }),
        _ => Err(TxListError::Ambiguous { line }),
    }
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
        let expected: [TxRef; 2] = [HASH.parse().unwrap(), "46147:0".parse().unwrap()];
        for text in [
            format!("{HASH}\n46147:0"),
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
    }
}
