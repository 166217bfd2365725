//! Numbers, names and columns as text for people.

use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;
use std::collections::BTreeMap;
use substate_model::Verification;
use thousands::Separable;

/// A number with commas between its thousands.
pub fn number(value: u64) -> String {
    value.separate_with_commas()
}

pub(crate) fn plural(count: u64, noun: &str) -> String {
    format!("{noun}{}", if count == 1 { "" } else { "s" })
}

/// A number with its noun, as in `2 blocks`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {}", number(count), plural(count, noun))
}

/// A size in decimal units.
pub fn bytes(count: u64) -> String {
    bytesize::ByteSize(count).display().si().to_string()
}

/// A share from 0 to 1, such as `12.3%`.
pub fn percent(share: f64) -> String {
    // One in a million must not round to none.
    if share > 0.0 && share < 0.001 { "<0.1%".into() } else { format!("{:.1}%", share * 100.0) }
}

/// A call's gas in brackets, with any state gas apart (EIP-8037).
pub fn gas(execution: u64, state: i64) -> String {
    let state_gas = match state {
        0 => String::new(),
        1.. => format!(", and {} for state", number(state.unsigned_abs())),
        _ => format!(", and {} back for state", number(state.unsigned_abs())),
    };
    format!("({} gas{state_gas})", number(execution))
}

/// Counts by verification level, the strongest first.
pub fn levels(counts: &BTreeMap<Verification, u64>, noun: &str) -> String {
    let level = |(level, count): (&Verification, &u64)| {
        format!("{} ({})", words(level), counted(*count, noun))
    };
    counts.iter().rev().map(level).join(", ")
}

/// A name as JSON has it, with spaces between its words.
pub fn words(name: impl ToString) -> String {
    name.to_string().replace('_', " ")
}

/// Moves every line two spaces to the right.
pub fn indented(text: &str) -> String {
    format!("  {}", text.replace('\n', "\n  "))
}

/// Columns without borders. Those that are numeric are aligned to the right.
pub fn columns(
    rows: impl IntoIterator<Item = impl Into<Vec<String>>>,
    is_numeric: impl Fn(usize) -> bool,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows.into_iter().map(Into::<Vec<String>>::into));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if is_numeric(index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Labels, each with its value beside it.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    columns(fields.into_iter().map(|(label, value)| [label.to_owned(), value]), |_| false)
}

/// Escapes the characters that would drive a terminal or reorder its text. JSON stays the same JSON.
pub fn inert(text: &str) -> std::borrow::Cow<'_, str> {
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

/// A text of at most `most` characters, with the middle of each long hex string left out.
pub fn shortened(text: &str, most: usize) -> String {
    let mut parts = text.split("0x");
    let mut short = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        short += &match part.bytes().take_while(u8::is_ascii_hexdigit).count() {
            ..=16 => format!("0x{part}"),
            digits => format!("0x{}…{}", &part[..8], &part[digits - 4..]),
        };
    }
    if short.chars().count() <= most {
        return short;
    }
    short.chars().take(most - 1).chain(['…']).collect()
}
