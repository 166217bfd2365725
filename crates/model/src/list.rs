use serde::{Deserialize, Deserializer, de::Error};
use std::{fmt::Display, str::FromStr};

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub(crate) enum TextOrItems {
    Text(String),
    Items(Vec<String>),
}

/// Reads a list as an array of strings, or as its flag takes it: one string, with commas.
///
/// An empty list is refused, because leaving the field out means "everything".
pub fn list<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    let items = match TextOrItems::deserialize(deserializer)? {
        TextOrItems::Text(text) => text.split(',').map(String::from).collect(),
        TextOrItems::Items(items) => items,
    };
    if items.is_empty() {
        return Err(Error::custom("the list is empty"));
    }
    let parse = |(index, item): (usize, &String)| {
        let parsed = item.trim().to_ascii_lowercase().parse();
        parsed.map_err(|error| Error::custom(format_args!("item {}: {error}", index + 1)))
    };
    items.iter().enumerate().map(parse).collect()
}
