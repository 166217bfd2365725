//! A compiler's JSON without the statements of its syntax trees.
//!
//! Those are most of its size, and a long expression nests deeper than serde_json will go.
//!
//! A number in a layout of Vyper that is too large to be parsed exactly becomes a string.

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, value::RawValue};
use std::fmt;

/// Below serde_json's limit of 128, and far below anything that is used.
const MAX_DEPTH: usize = 100;
/// The keys under which Vyper writes numbers of up to 256 bits.
const WIDE_NUMBERS: [&str; 2] = ["slot", "n_slots"];

pub(super) fn parse(text: &str) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let value = Pruned { depth: 0, is_body: false }.deserialize(&mut deserializer)?;
    deserializer.end().map(|()| value)
}

#[derive(Clone, Copy)]
struct Pruned {
    depth: usize,
    /// Whether it is the value of a key `body`.
    is_body: bool,
}

impl Pruned {
    fn with_wide_number(self, raw: &RawValue) -> serde_json::Result<Value> {
        let text = raw.get();
        if text.bytes().all(|byte| byte.is_ascii_digit()) && text.parse::<u64>().is_err() {
            return Ok(text.into());
        }
        self.deserialize(raw)
    }
}

impl<'de> DeserializeSeed<'de> for Pruned {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth > MAX_DEPTH {
            return deserializer.deserialize_ignored_any(IgnoredAny).map(|_| Value::Null);
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Pruned {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            let inner = Self { depth: self.depth + 1, is_body: key == "body" };
            if self.is_body && key == "statements" {
                access.next_value::<IgnoredAny>()?;
            } else if WIDE_NUMBERS.contains(&key.as_str()) {
                let value = inner.with_wide_number(access.next_value()?);
                entries.insert(key, value.map_err(A::Error::custom)?);
            } else {
                entries.insert(key, access.next_value_seed(inner)?);
            }
        }
        Ok(entries.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = Self { depth: self.depth + 1, is_body: false };
        std::iter::from_fn(|| access.next_element_seed(inner).transpose()).collect()
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}
