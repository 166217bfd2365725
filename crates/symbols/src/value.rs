//! Single values, from text and back.

use crate::{Book, unknown};
use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Bytes, I256, U256, hex};
use serde_json::Value;
use std::{
    borrow::Cow,
    cmp::Ordering::{self, Equal, Greater, Less},
};

/// Solidity's, in seconds.
const TIME_UNITS: [(&str, u64); 5] =
    [("second", 1), ("minute", 60), ("hour", 3600), ("day", 86_400), ("week", 604_800)];

/// The text of a single value.
pub fn text_of(literal: &Value) -> Result<Cow<'_, str>, String> {
    match literal {
        Value::String(text) => Ok(text.into()),
        Value::Number(number) if number.is_f64() => {
            Err(format!("JSON rounds numbers such as {number}: put it in quotes"))
        }
        Value::Number(_) | Value::Bool(_) => Ok(literal.to_string().into()),
        Value::Null => Err("the value is missing".into()),
        _ => Err("expected a single value, and not a list or a table".into()),
    }
}

/// A whole number: `1_000`, `0xff`, `1e18`, `1.5 ether`, `2 days`, `max` or `max - 1`.
pub fn amount(literal: &Value) -> Result<U256, String> {
    unsigned(&text_of(literal)?, 256)
}

fn unsigned(text: &str, bits: usize) -> Result<U256, String> {
    let max = U256::MAX >> (256 - bits);
    let plain = text.trim().to_lowercase().replace('_', "").replace("e+", "e");
    let value = match plain.strip_prefix("max").map(str::trim) {
        Some("") => Some(max),
        Some(less) => less.strip_prefix('-').and_then(|less| max.checked_sub(with_unit(less)?)),
        None => with_unit(&plain),
    };
    value.filter(|value| *value <= max).ok_or_else(|| {
        format!("{text:.100?} is not a uint{bits}, such as 12, 0xff, 1.5 ether, 2 days or max")
    })
}

fn with_unit(text: &str) -> Option<U256> {
    let (number, factor) = (TIME_UNITS.iter())
        .find_map(|(unit, seconds)| {
            Some((text.trim_end_matches('s').strip_suffix(unit)?, *seconds))
        })
        .unwrap_or((text, 1));
    let number = number.trim();
    // In units of 10^-18, so that a fraction of a day can come to whole seconds.
    if factor > 1 && number.contains('.') {
        let (seconds, rest) = with_unit(&format!("{number}ether"))?
            .checked_mul(U256::from(factor))?
            .div_rem(with_unit("1ether")?);
        return rest.is_zero().then_some(seconds);
    }
    let number = number.strip_suffix("eth").map_or(number.into(), |ether| format!("{ether}ether"));
    DynSolType::Uint(256).coerce_str(&number).ok()?.as_uint()?.0.checked_mul(U256::from(factor))
}

fn signed(text: &str, bits: usize) -> Result<I256, String> {
    let text = text.trim();
    let limit = U256::ONE << (bits - 1);
    let value = match text.strip_prefix('-') {
        _ if text.eq_ignore_ascii_case("min") => Some(limit.wrapping_neg()),
        Some(size) => {
            unsigned(size, bits).ok().filter(|size| *size <= limit).map(U256::wrapping_neg)
        }
        None => unsigned(text, bits - 1).ok(),
    };
    value.map(I256::from_raw).ok_or_else(|| format!("{text:.100?} is not an int{bits}"))
}

/// Reads a value that has no parts. `members` are those of an enum.
pub(crate) fn parse_single(
    text: &str,
    kind: &DynSolType,
    members: &[String],
    book: &Book,
) -> Result<DynSolValue, String> {
    let is_name = !members.is_empty() && !text.starts_with(|first: char| first.is_ascii_digit());
    Ok(match *kind {
        DynSolType::Uint(bits) if is_name => {
            let name = text.rsplit('.').next().unwrap_or(text);
            let number = members.iter().position(|member| member == name);
            DynSolValue::Uint(
                U256::from(number.ok_or_else(|| unknown("member", name, members))?),
                bits,
            )
        }
        DynSolType::Uint(bits) => DynSolValue::Uint(unsigned(text, bits)?, bits),
        DynSolType::Int(bits) => DynSolValue::Int(signed(text, bits)?, bits),
        DynSolType::Address => book.address(text.trim())?.into(),
        DynSolType::String => text.to_owned().into(),
        _ => kind.coerce_str(&text.trim().to_lowercase()).map_err(|_| {
            let form = if *kind == DynSolType::Bool {
                "true or false"
            } else {
                "0x, and two hex digits for each byte"
            };
            format!("{text:.100?} is not a {kind}: {form}")
        })?,
    })
}

/// A value without parts, as it would be written. Text from the chain is quoted and escaped.
pub(crate) fn show(value: &DynSolValue, members: &[String], book: &Book) -> String {
    match value {
        DynSolValue::Address(address) => book.name(*address),
        DynSolValue::Bool(flag) => flag.to_string(),
        DynSolValue::Uint(number, _) => members
            .get(number.saturating_to::<usize>())
            .cloned()
            .unwrap_or_else(|| number.to_string()),
        DynSolValue::Int(number, _) => number.to_string(),
        DynSolValue::String(text) => quoted(text),
        other => hex::encode_prefixed(other.abi_encode_packed()),
    }
}

/// A JSON string in which nothing can drive a terminal.
pub(crate) fn quoted(text: &str) -> String {
    let escaped = |letter: char| match letter {
        _ if letter.is_control() => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.into(),
    };
    Value::from(text).to_string().chars().map(escaped).collect()
}

/// Bytes that nothing explains, cut short where they are long.
pub(crate) fn abridged(bytes: &[u8]) -> String {
    const SHOWN: usize = 132;
    let start = Bytes::copy_from_slice(&bytes[..bytes.len().min(SHOWN)]);
    format!("{start}{}", if bytes.len() > SHOWN { "..." } else { "" })
}

/// An expected value, which for a number may start with `<`, `<=`, `>`, `>=` or `!=`.
#[derive(Debug)]
pub struct Comparison<'a> {
    allowed: &'static [Ordering],
    /// The text after the sign.
    operand: &'a str,
}

impl<'a> Comparison<'a> {
    /// Each sign with the orders that it allows, the longer signs first.
    pub const SIGNS: [(&'static str, &'static [Ordering]); 6] = [
        ("==", &[Equal]),
        ("!=", &[Less, Greater]),
        ("<=", &[Less, Equal]),
        (">=", &[Greater, Equal]),
        ("<", &[Less]),
        (">", &[Greater]),
    ];

    /// Takes the sign off a text.
    pub fn parse(text: &'a str) -> Self {
        let signed = Self::SIGNS.into_iter().find_map(|(sign, allowed)| {
            Some(Self { allowed, operand: text.trim_start().strip_prefix(sign)?.trim() })
        });
        signed.unwrap_or(Self { allowed: &[Equal], operand: text })
    }

    /// Whether a number that was found is as expected.
    pub fn admits(&self, found: U256) -> Result<bool, String> {
        Ok(self.allowed.contains(&found.cmp(&unsigned(self.operand, 256)?)))
    }
}

/// Whether a value that has no parts is as `expected`.
pub(crate) fn meets(
    found: &DynSolValue,
    expected: &str,
    kind: &DynSolType,
    members: &[String],
    book: &Book,
) -> Result<bool, String> {
    if *kind == DynSolType::String {
        return Ok(found.as_str() == Some(expected));
    }
    let Comparison { allowed, operand } = Comparison::parse(expected);
    let order = match (found, &parse_single(operand, kind, members, book)?) {
        (DynSolValue::Int(found, _), DynSolValue::Int(expected, _)) => found.cmp(expected),
        (found, expected) => found.abi_encode_packed().cmp(&expected.abi_encode_packed()),
    };
    Ok(allowed.contains(&order))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_amounts_as_people_write_them() {
        for (text, expected) in [
            ("1_000", 1000_u128),
            ("0xFF", 255),
            ("0x1e1", 481),
            ("1.5 Ether", 1_500_000_000_000_000_000),
            ("2 ETH", 2_000_000_000_000_000_000),
            ("3gwei", 3_000_000_000),
            ("2.5e+6", 2_500_000),
            ("2 days", 172_800),
            ("1 hour", 3600),
            ("0.5 days", 43_200),
            ("010", 10),
            ("max - 1", u128::MAX - 1),
        ] {
            assert_eq!(unsigned(text, 128), Ok(U256::from(expected)), "{text}");
        }
        for text in ["", "1.5", "-1", "1,000", "1 dollar", "1e39", "max + 1", "1e999999999999"] {
            assert!(unsigned(text, 128).is_err(), "{text}");
        }
        assert_eq!(
            ["min", "-128", "max"].map(|text| signed(text, 8).unwrap().as_i8()),
            [-128, -128, 127]
        );
        assert!(signed("-129", 8).is_err() && signed("128", 8).is_err());
    }
}
