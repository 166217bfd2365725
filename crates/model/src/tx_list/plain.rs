//! Lists in which no header picks the columns, so that each line must have one reading.

use super::{Columns, DELIMITERS, Row, TxListEntry, TxListError, cell, columns::normalised, rows};
use crate::{TxRef, TxRefError};

/// How many rows decide which delimiter a list has.
const SAMPLED_ROWS: usize = 100;
const TIME_OF_DAY: &str = "a time of day";

pub(super) fn read(text: &str) -> Result<Vec<TxListEntry>, TxListError> {
    let mut list = Vec::new();
    let mut title = None;
    let mut first_whole_block = None;
    let mut doubtful_comment = None;
    let mut has_leading_notes = false;
    let mut doubtful_time = None;
    let mut has_times = false;
    for row in rows(text, likeliest_delimiter(text)) {
        let row = split_further(row?);
        if row.is_comment() {
            doubtful_comment = doubtful_comment.or_else(|| read_as_noted_row(&row));
        } else if list.is_empty() && is_title(&row) {
            title = Some(Title::of(&row));
        } else {
            let entry = entry(&row, title.as_ref())?;
            if matches!(entry, TxListEntry::Block(_)) {
                first_whole_block.get_or_insert(row.line);
            }
            for named in transactions(&row) {
                has_leading_notes |= named.column > 0;
                if cell::is_like_time(named.text) {
                    doubtful_time.get_or_insert_with(|| named.or(TIME_OF_DAY, row.line));
                }
            }
            has_times |= uncommented(&row).any(is_surely_time);
            list.push(entry);
        }
    }
    if let Some(doubt) = doubtful_comment
        && (has_leading_notes || list.is_empty())
    {
        return Err(doubt);
    }
    // Where one row has `09:05`, the `12:30` of another is a time beside a missing transaction.
    if let Some(doubt) = doubtful_time
        && has_times
    {
        return Err(doubt);
    }
    let is_hash = |entry: &TxListEntry| matches!(entry, TxListEntry::Transaction(TxRef::Hash(_)));
    match first_whole_block {
        Some(line) if list.iter().any(is_hash) => Err(TxListError::NumberAmongHashes { line }),
        _ => Ok(list),
    }
}

/// Whether a row cannot be a title that has a date or a number in it.
pub(super) fn is_surely_entry(row: &Row<'_>) -> bool {
    let mut cells = row.filled().map(cell::before_comment).filter(|own| !own.is_empty());
    row.filled().any(cell::is_like_hash)
        || row.filled().next().map(cell::before_comment).and_then(cell::transaction).is_some()
        || cells.all(|own| own.parse::<u64>().is_ok())
}

fn is_surely_time(text: &str) -> bool {
    cell::is_like_time(text) && cell::transaction(text).is_none()
}

/// The delimiter that sets the most values apart.
fn likeliest_delimiter(text: &str) -> char {
    let values = |delimiter: &char| {
        let sample = rows(text, *delimiter).take(SAMPLED_ROWS).flatten();
        let is_whole = |own: &&str| cell::transaction(own).is_some() || own.parse::<u64>().is_ok();
        sample.map(|row| row.filled().filter(is_whole).count()).sum::<usize>()
    };
    DELIMITERS.into_iter().max_by_key(values).unwrap_or(',')
}

/// Lines that were typed, or joined from several lists, do not keep to one delimiter.
fn split_further(mut row: Row<'_>) -> Row<'_> {
    if row.cells.len() == 1 && !row.text.starts_with('"') {
        row.cells = row.text.split(DELIMITERS).map(|own| cell::bare(own).to_owned()).collect();
    }
    row
}

fn is_title(row: &Row<'_>) -> bool {
    let is_error = |own: &str| own.len() > 1 && own.starts_with('#') && !cell::is_comment(own);
    !row.filled().any(|own| cell::is_value(own) || is_error(own))
}

/// In `#12 fixed,HASH`, the `#` may start a comment, or a note in the first column.
fn read_as_noted_row(row: &Row<'_>) -> Option<TxListError> {
    let tx = row.cells.iter().skip(1).find_map(|own| cell::transaction(own))?;
    let readings = ["a comment".into(), tx.to_string()];
    Some(TxListError::Ambiguous { line: row.line, readings })
}

/// A cell that names a transaction by itself.
struct Named<'a> {
    column: usize,
    text: &'a str,
    tx: TxRef,
}

impl Named<'_> {
    /// The refusal of a line that can mean this transaction or something else.
    fn or(&self, other_reading: impl ToString, line: usize) -> TxListError {
        TxListError::Ambiguous { line, readings: [self.tx.to_string(), other_reading.to_string()] }
    }
}

/// The cells up to a comment that follows an entry, as in `5:1 # or, 5:2`.
fn uncommented<'a>(row: &'a Row<'_>) -> impl Iterator<Item = &'a str> {
    let ends_entry = |own: &String| {
        let start = cell::before_comment(own);
        start != own && (cell::transaction(start).is_some() || start.parse::<u64>().is_ok())
    };
    let is_quoted = row.text.starts_with('"');
    let mut count = row.cells.len();
    if !is_quoted && let Some(last) = row.cells.iter().position(ends_entry) {
        count = last + 1;
    }
    row.cells[..count].iter().map(|own| cell::before_comment(own))
}

fn transactions<'a>(row: &'a Row<'_>) -> impl Iterator<Item = Named<'a>> {
    let cells = uncommented(row).enumerate();
    cells.filter_map(|(column, text)| Some(Named { column, text, tx: cell::transaction(text)? }))
}

fn entry(row: &Row<'_>, title: Option<&Title>) -> Result<TxListEntry, TxListError> {
    let line = row.line;
    let cells = Vec::from_iter(uncommented(row).filter(|own| !own.is_empty()));
    let numbers = Vec::from_iter(cells.iter().copied().filter(|own| own.parse::<u64>().is_ok()));
    let named = Vec::from_iter(transactions(row));
    // A title as wide as the row is a header, in which no column is known.
    let header = title.filter(|title| title.width >= cells.len());

    let Some(first) = named.first() else {
        return match cells[..] {
            [_] if header.is_some_and(|own| own.has_only_index) => {
                Err(TxListError::UnknownColumns { line })
            }
            [_, _] if header.is_some() && numbers.len() == 2 => {
                Err(TxListError::UnknownColumns { line })
            }
            // In `,1`, a block is missing.
            [_] if numbers.len() == 1 && row.cells[0].is_empty() => {
                Err(TxListError::Entry { line, source: TxRefError::of(row.text) })
            }
            [block] if let Ok(block) = block.parse() => Ok(TxListEntry::Block(block)),
            [block, index] if let Some(tx) = cell::position(block, index) => {
                Ok(TxListEntry::Transaction(tx))
            }
            _ => Err(TxListError::Entry { line, source: TxRefError::of(&cells.join(",")) }),
        };
    };
    if let Some(other) = named.iter().find(|other| other.tx != first.tx) {
        return Err(first.or(other.tx, line));
    }
    if matches!(first.tx, TxRef::Position(_)) {
        let is_like_time = cell::is_like_time(first.text);
        if !is_like_time && let Some(hash) = cells.iter().find(|own| cell::is_like_hash(own)) {
            return Err(TxListError::Entry { line, source: TxRefError::of(hash) });
        }
        if let [block, index, ..] = numbers[..] {
            return Err(first.or(format!("{block}:{index}"), line));
        }
        // Any other number may be the transaction, in a spelling that is not read: a link, a hash
        // that is cut short, or `46147/0`.
        let has_other_number = cells.iter().any(|own| *own != first.text && cell::has_number(own));
        if is_like_time && (has_other_number || header.is_some_and(|own| own.may_have_times)) {
            return Err(first.or(TIME_OF_DAY, line));
        }
    }
    Ok(TxListEntry::Transaction(first.tx))
}

/// What the last title row says of the rows below it.
struct Title {
    width: usize,
    has_only_index: bool,
    may_have_times: bool,
}

impl Title {
    fn of(row: &Row<'_>) -> Self {
        let width = row.filled().count();
        Self {
            width,
            has_only_index: Columns::named(&row.cells).is_some_and(|own| own.has_only_index()),
            may_have_times: width > 1 || normalised(row.text).contains("time"),
        }
    }
}
