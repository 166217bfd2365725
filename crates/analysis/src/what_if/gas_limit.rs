use alloy_primitives::U256;
use serde::{Deserialize, Deserializer};
use serde_with::SerializeDisplay;
use std::{fmt, str::FromStr};
use substate_evm::{Execution, Overlay, State, StateError};
use substate_model::{Message, parse_number};

/// A transaction's gas limit, as a multiple of its own or as an amount.
#[derive(Clone, Copy, Debug, PartialEq, SerializeDisplay)]
pub enum GasLimit {
    /// Such as `10x`.
    Times(f64),
    /// Such as `500000` or `2M`.
    Gas(u64),
}

impl GasLimit {
    /// For a transaction whose own limit is `own`.
    pub fn of(self, own: u64) -> u64 {
        match self {
            Self::Times(factor) => (own as f64 * factor) as u64,
            Self::Gas(gas) => gas,
        }
    }
}

impl FromStr for GasLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Some(factor) = text.strip_suffix(['x', 'X', '×']) {
            return match factor.trim().parse::<f64>() {
                Ok(factor) if factor.is_finite() && factor > 0.0 => Ok(Self::Times(factor)),
                _ => Err("a multiple is a number above zero and an x, such as 10x or 1.5x".into()),
            };
        }
        match parse_number(text) {
            Ok(gas @ ..1000) => {
                Err(format!("no transaction runs on {gas} gas; a multiple is {gas}x"))
            }
            Ok(gas) => Ok(Self::Gas(gas)),
            Err(_) => {
                Err("a gas limit is a multiple, such as 10x, or an amount, such as 2M".into())
            }
        }
    }
}

impl<'de> Deserialize<'de> for GasLimit {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(field)?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        text.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for GasLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Times(factor) => write!(f, "{factor}x"),
            Self::Gas(gas) => gas.fmt(f),
        }
    }
}

/// The message with another gas limit. Its sender is given exactly what that costs more, so that
/// contracts see the balance that they saw before.
pub(crate) fn with_gas_limit(
    Execution { env, message, .. }: Execution<'_>,
    gas_limit: u64,
    state: &mut Overlay<impl State>,
) -> Result<Message, StateError> {
    let price = message.gas_price(env.base_fee.unwrap_or(0));
    let deposit = |gas: u64| U256::from(gas) * U256::from(price);
    let balance = state.account(message.from)?.unwrap_or_default().balance;
    let with_new_deposit = balance.saturating_add(deposit(gas_limit));
    state.set_balance(message.from, with_new_deposit.saturating_sub(deposit(message.gas_limit)));
    // The sender must afford the highest fee that it offers, so that is now the one that it pays.
    Ok(Message {
        gas_limit,
        max_fee_per_gas: price,
        max_priority_fee_per_gas: message.max_priority_fee_per_gas.map(|tip| tip.min(price)),
        ..message.clone()
    })
}
