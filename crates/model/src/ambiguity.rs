//! Ranges that can be read in two ways. A wrong guess could delete an archive.

use crate::{RangeError, ranges::parse_range};

/// Refuses a list in which a comma could be part of a number, or a unit could cover both ends.
pub(crate) fn check(text: &str) -> Result<(), RangeError> {
    let items: Vec<&str> = text.split(',').collect();
    for run in items.chunk_by(|left, right| could_group_digits(left, right)) {
        let mut candidates = std::iter::once(run).chain(run.windows(2));
        if let Some(items) = candidates.find(|items| items.len() > 1 && is_range(&items.concat())) {
            return Err(two_readings(&items.join(","), items.join(", "), items.join("_")));
        }
    }
    for &[left, right] in items.array_windows() {
        let with_point = format!("{left}.{right}");
        let with_point = with_unit_at_both_ends(&with_point).unwrap_or(with_point);
        if ends_with_group(left) && is_range(&with_point) {
            return Err(two_readings(
                &[left, right].join(","),
                [left, right].join(", "),
                with_point,
            ));
        }
    }
    items.into_iter().try_for_each(check_unit)
}

/// `15-16M` may start at 15 or at 15M.
fn check_unit(item: &str) -> Result<(), RangeError> {
    let item = item.trim();
    let Some(scaled) = with_unit_at_both_ends(item) else { return Ok(()) };
    match parse_range(item) {
        Ok(literal) if literal.first > 0 => Err(two_readings(item, literal.to_string(), scaled)),
        _ => Ok(()),
    }
}

/// `15M-16M` for `15-16M`, if that is a range.
fn with_unit_at_both_ends(item: &str) -> Option<String> {
    let (first, last) = item.trim().split_once('-')?;
    let unit = last.chars().last().filter(|unit| "kKmM".contains(*unit))?;
    let scaled = format!("{}{unit}-{last}", first.trim());
    is_range(&scaled).then_some(scaled)
}

/// Whether a comma between these could separate thousands.
pub(crate) fn could_group_digits(left: &str, right: &str) -> bool {
    ends_with_group(left) && right.bytes().take_while(u8::is_ascii_digit).count() == 3
}

fn ends_with_group(item: &str) -> bool {
    let number = item.rsplit('-').next().unwrap_or(item).trim_start();
    (1..=3).contains(&number.len()) && number.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_range(text: &str) -> bool {
    parse_range(text).is_ok()
}

fn two_readings(text: &str, one: String, other: String) -> RangeError {
    let readings = [one, other].map(|reading| reading.trim().to_owned());
    RangeError::Ambiguous { text: text.trim().to_owned(), readings }
}
