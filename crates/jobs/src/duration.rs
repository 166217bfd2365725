//! Lengths of time as people write them: `5s`, `90 min`, `1day`.

use jiff::{Span, civil::date};
use serde::{Deserialize, Deserializer, de::Error};
use std::time::Duration;

pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    // Months and years are counted from this day.
    let length = text.trim().parse::<Span>().and_then(|span| span.to_duration(date(2001, 1, 1)));
    length
        .and_then(Duration::try_from)
        .map_err(|_| format!("{text:.40?} is not a length of time, such as 30s, 90min or 7days"))
}

/// Reads a field that is one.
pub fn deserialize_duration<'de, D: Deserializer<'de>>(field: D) -> Result<Duration, D::Error> {
    parse_duration(&String::deserialize(field)?).map_err(D::Error::custom)
}
