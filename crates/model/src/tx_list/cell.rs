//! The values in cells, as databases and spreadsheets write them.

use crate::{TxPosition, TxRef};

const SPREADSHEET_ERRORS: [&str; 7] =
    ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"];
const THOUSANDS_SEPARATORS: [char; 8] = [',', '.', '_', '\'', '’', ' ', '\u{a0}', '\u{202f}'];

/// A cell without the marks that keep a spreadsheet from taking it for a number: `'0x…` or `="0x…"`.
pub(super) fn bare(cell: &str) -> &str {
    let cell = cell.trim().trim_start_matches('\u{feff}');
    cell.strip_prefix("=\"").unwrap_or(cell).trim_matches(['"', '\'']).trim()
}

pub(super) fn is_comment(text: &str) -> bool {
    text.starts_with('#') && !SPREADSHEET_ERRORS.iter().any(|error| text.starts_with(error))
}

pub(super) fn before_comment(cell: &str) -> &str {
    match cell.find('#') {
        Some(start) if is_comment(&cell[start..]) => bare(&cell[..start]),
        _ => cell,
    }
}

/// Whether a cell has as many hex digits in a row as a hash that is mistyped or cut short.
pub(super) fn is_like_hash(cell: &str) -> bool {
    cell.split(|letter: char| !letter.is_ascii_hexdigit()).any(|digits| digits.len() > 40)
}

/// Whether a cell cannot be a title or a column's name.
pub(super) fn is_value(cell: &str) -> bool {
    cell.starts_with(|first: char| first.is_ascii_digit()) || is_like_hash(cell)
}

/// Whether a word in a cell starts with a digit, as in `block 46147` and not in `ERC20`.
pub(super) fn has_number(cell: &str) -> bool {
    cell.split(|letter: char| !letter.is_alphanumeric()).any(is_value)
}

/// Reads a hash, `BLOCK:INDEX` or `BLOCK_INDEX`. PostgreSQL starts a hash with `\x`.
pub(super) fn transaction(cell: &str) -> Option<TxRef> {
    let is_padded = |part: &str| matches!(part.as_bytes(), [b'0', b'0'..=b'9', ..]);
    match (cell.split_once(':'), cell.split_once('_')) {
        // Only a time of day is written as `09:05`.
        (Some((block, index)), _) if is_padded(block) || is_padded(index) => None,
        (None, Some((block, index))) => position(block, index),
        _ => cell.trim_start_matches("\\x").parse().ok(),
    }
}

/// Reads a block and an index. No index starts with a zero, so `1_000` and `1,000` are no positions.
pub(super) fn position(block: &str, index: &str) -> Option<TxRef> {
    let index = index.trim();
    let position = TxPosition { block: block.trim().parse().ok()?, index: index.parse().ok()? };
    (position.index.to_string() == index).then_some(TxRef::Position(position))
}

/// Whether a cell can be a time of day, such as `12:30`.
pub(super) fn is_like_time(cell: &str) -> bool {
    let is_below = |digits: &str, limit| digits.parse::<u8>().is_ok_and(|number| number < limit);
    cell.split_once(':').is_some_and(|(hours, minutes)| {
        is_below(hours, 24) && minutes.len() == 2 && is_below(minutes, 60)
    })
}

/// Reads `19426587`, `0x1286d1b`, `19,426,587`, or `19426587.0` from a column of floats.
pub(super) fn whole_number(cell: &str) -> Option<u64> {
    if let Some(digits) = cell.strip_prefix("0x").or(cell.strip_prefix("0X")) {
        return u64::from_str_radix(digits, 16).ok();
    }
    let fractions = [".0", ".00", ",0", ",00"];
    let cell = fractions.iter().find_map(|zeros| cell.strip_suffix(zeros)).unwrap_or(cell);
    let groups = Vec::from_iter(cell.split(THOUSANDS_SEPARATORS));
    match groups[..] {
        [digits] => digits.parse().ok(),
        // `5.000` is five in one country, and five thousand in another.
        [_, "000"] if cell.contains(['.', ',']) => None,
        [first, ref rest @ ..]
            if (1..=3).contains(&first.len()) && rest.iter().all(|group| group.len() == 3) =>
        {
            groups.concat().parse().ok()
        }
        _ => None,
    }
}

/// As much of a cell as a message shows.
pub(super) fn abridged(cell: &str) -> String {
    cell.chars().take(100).collect()
}
