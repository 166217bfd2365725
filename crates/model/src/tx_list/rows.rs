//! From text to rows of cells, with quotes honoured.

use super::{TxListError, cell};

pub(super) const DELIMITERS: [char; 4] = ['|', ';', '\t', ','];

pub(super) struct Row<'a> {
    /// The line on which the row starts, counted from one.
    pub(super) line: usize,
    /// The row as it is written, with its delimiters and quotes.
    pub(super) text: &'a str,
    pub(super) cells: Vec<String>,
}

impl Row<'_> {
    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
    }

    /// Whether the row starts as a comment does, which a note in the first column may do too.
    pub(super) fn is_comment(&self) -> bool {
        cell::is_comment(self.text.trim_start_matches(' '))
    }

    /// Whether the row is blank, or a rule or a fence of Markdown.
    fn is_decoration(&self) -> bool {
        self.filled().all(|cell| cell.chars().all(|letter| "-+=:|,;` \t".contains(letter)))
    }
}

/// The rows that have any content, of a text whose lines end in `\n`.
pub(super) fn rows(
    text: &str,
    delimiter: char,
) -> impl Iterator<Item = Result<Row<'_>, TxListError>> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter as u8)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    let all = std::iter::from_fn(move || {
        let start = reader.position().clone();
        if !reader.read_record(&mut record).expect("text in memory, cut at ASCII, can be read") {
            return None;
        }
        let with_blank_lines = &text[start.byte() as usize..reader.position().byte() as usize];
        let written = with_blank_lines.trim_start_matches('\n');
        let line = start.line() as usize + (with_blank_lines.len() - written.len());
        if has_open_quote(&record, written) {
            return Some(Err(TxListError::OpenQuote { line }));
        }
        let cells = record.iter().map(|own| cell::bare(own).to_owned()).collect();
        Some(Ok(Row { line, text: written.trim_end_matches('\n'), cells }))
    });
    all.filter(|row| !row.as_ref().is_ok_and(Row::is_decoration))
}

/// The reader lets an open quote swallow the rows below it. So a cell of several lines must stand
/// in the text just as it would be quoted.
fn has_open_quote(record: &csv::StringRecord, written: &str) -> bool {
    let mut long_cells = record.iter().filter(|cell| cell.contains('\n'));
    let rest = long_cells.try_fold(written, |rest, cell| {
        let quoted = format!("\"{}\"", cell.replace('"', "\"\""));
        Some(rest.split_once(&quoted)?.1)
    });
    rest.is_none()
}
