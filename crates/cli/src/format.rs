//! Numbers and tables for people.

use alloy_primitives::Address;
use comfy_table::{CellAlignment, Table, presets};
use std::collections::BTreeMap;
use substate_model::Verification;
use thousands::Separable;

pub(crate) fn number(value: u64) -> String {
    value.separate_with_commas()
}

/// A call's gas in brackets, with any state gas apart (EIP-8037).
pub(crate) fn gas(execution: u64, state: i64) -> String {
    let state_gas = match state {
        0 => String::new(),
        1.. => format!(", and {} for state", number(state.unsigned_abs())),
        _ => format!(", and {} back for state", number(state.unsigned_abs())),
    };
    format!("({} gas{state_gas})", number(execution))
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub(crate) fn bytes(count: u64) -> String {
    bytesize::ByteSize(count).display().si().to_string()
}

/// A duration, and the rates that it comes to.
pub(crate) fn speed(transactions: u64, gas: u64, seconds: f64) -> String {
    let rate = |amount: f64| number((amount / seconds) as u64);
    format!(
        "{seconds:.3} s ({} tx/s, {} Mgas/s)",
        rate(transactions as f64),
        rate(gas as f64 / 1e6)
    )
}

/// Counts by verification level, the strongest first.
pub(crate) fn levels(counts: &BTreeMap<Verification, u64>, noun: &str) -> String {
    let level = |(level, count): (&Verification, &u64)| {
        format!("{} ({})", words(level), counted(*count, noun))
    };
    counts.iter().rev().map(level).collect::<Vec<_>>().join(", ")
}

/// Columns without borders. Those from `first_numeric` on are aligned to the right.
pub(crate) fn table<const N: usize>(
    rows: impl IntoIterator<Item = [String; N]>,
    first_numeric: usize,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if index >= first_numeric {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Labels, each with its value beside it.
pub(crate) fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    table(fields.into_iter().map(|(label, value)| [label.to_owned(), value]), 2)
}

/// How many rows of a ranking are printed for people. `--json` has more.
const SHOWN_ROWS: usize = 10;

/// The first rows of a ranking under a title and headings; nothing if there are no rows.
pub(crate) fn ranking<const N: usize>(
    title: &str,
    headings: [&str; N],
    first_numeric: usize,
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    titled(title, headings, first_numeric, rows.into_iter().take(SHOWN_ROWS))
}

/// The same with all rows.
pub(crate) fn titled<const N: usize>(
    title: &str,
    headings: [&str; N],
    first_numeric: usize,
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    if rows.len() == 1 { String::new() } else { format!("{title}\n{}", table(rows, first_numeric)) }
}

pub(crate) fn indented(text: &str) -> String {
    format!("  {}", text.replace('\n', "\n  "))
}

pub(crate) fn percent(share: f64) -> String {
    // One in a million must not round to none.
    if share > 0.0 && share < 0.001 { "<0.1%".into() } else { format!("{:.1}%", share * 100.0) }
}

pub(crate) fn share(part: u64, whole: u64) -> String {
    percent(part as f64 / whole.max(1) as f64)
}

/// A name as JSON has it, with spaces between its words.
pub(crate) fn words(name: impl ToString) -> String {
    name.to_string().replace('_', " ")
}

pub(crate) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

pub(crate) fn address(address: Address) -> String {
    format!("{address:#x}")
}

/// Escapes the characters that would drive a terminal or reorder its text. JSON stays the same JSON.
pub(crate) fn inert(text: &str) -> std::borrow::Cow<'_, str> {
    let is_active = |letter: char| {
        letter.is_control() && !matches!(letter, '\n' | '\t')
            || matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_active) {
        return text.into();
    }
    let mut escaped = String::new();
    for letter in text.chars() {
        match is_active(letter) {
            true => escaped += &format!("\\u{:04x}", u32::from(letter)),
            false => escaped.push(letter),
        }
    }
    escaped.into()
}
