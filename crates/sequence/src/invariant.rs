//! The user's own invariants: sums of terms, compared.

use crate::{
    STRANGER, Step,
    runner::{Node, Runner},
    step::words,
};
use alloy_primitives::{Address, Bytes, U256, U512, keccak256};
use itertools::Itertools;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::{
    cmp::Ordering::{self, Greater},
    fmt,
    str::FromStr,
};
use substate_evm::{State, StateError};
use substate_symbols::Comparison;

const MAX_LENGTH: usize = 4096;

/// Something that must stay true, such as `balance >= totalSupply()`.
#[derive(Clone, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Invariant {
    text: String,
    sides: [Vec<Term>; 2],
    allowed: &'static [Ordering],
}

/// Where an address is absent, it is the contract under test.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Term {
    Number(U256),
    Balance(Option<Address>),
    Slot(Option<Address>, U256),
    Call(Option<Address>, Bytes),
}

impl FromStr for Invariant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("an invariant has at most {MAX_LENGTH} characters"));
        }
        let compared = Comparison::SIGNS
            .iter()
            .find_map(|(operator, allowed)| Some((text.split_once(operator)?, *allowed)));
        let ((left, right), allowed) = compared.unwrap_or(((text, "0"), &[Greater]));
        let sum = |side: &str| -> Result<_, String> {
            let terms = side.split('+').map(str::trim);
            terms.map(|term| parse_term(term).ok_or_else(|| format!("`{}` is not a number, `balance`, `slot(N)` or a call such as `total()`", term.escape_debug()))).collect()
        };
        Ok(Self { text: text.trim().into(), sides: [sum(left)?, sum(right)?], allowed })
    }
}

impl fmt::Display for Invariant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A value's Solidity type follows from how it is written.
fn parse_literal(text: &str) -> Option<(&'static str, U256)> {
    Some(match (text, text.len()) {
        ("", _) => return None,
        ("true" | "false", _) => ("bool", U256::from(text == "true")),
        (_, 42) if text.starts_with("0x") => ("address", text.parse().ok()?),
        (_, 66) if text.starts_with("0x") => ("bytes32", text.parse().ok()?),
        _ => ("uint256", text.parse().ok()?),
    })
}

fn parse_term(text: &str) -> Option<Term> {
    let (owner, text) = match text.split_once('.') {
        Some((owner, rest)) => (Some(owner.trim().parse().ok()?), rest.trim()),
        None => (None, text),
    };
    let Some((name, arguments)) = text.strip_suffix(')').and_then(|call| call.split_once('('))
    else {
        return if text == "balance" {
            Some(Term::Balance(owner))
        } else {
            parse_literal(text).filter(|_| owner.is_none()).map(|(_, number)| Term::Number(number))
        };
    };
    let arguments: Vec<_> = arguments
        .split(',')
        .map(str::trim)
        .filter(|argument| !argument.is_empty())
        .map(parse_literal)
        .collect::<Option<_>>()?;
    Some(match (name.trim(), &arguments[..]) {
        ("slot", [(_, key)]) => Term::Slot(owner, *key),
        (name, _)
            if name.is_empty()
                || !name
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || "_$".contains(letter)) =>
        {
            return None;
        }
        (name, _) => {
            let selector =
                keccak256(format!("{name}({})", arguments.iter().map(|(kind, _)| kind).join(",")));
            Term::Call(
                owner,
                selector[..4]
                    .iter()
                    .copied()
                    .chain(arguments.iter().flat_map(|(_, word)| word.to_be_bytes::<32>()))
                    .collect(),
            )
        }
    })
}

impl Invariant {
    /// Whether it holds at the end of a sequence. A call that fails, or returns nothing, breaks it.
    pub fn holds(
        &self,
        contract: Address,
        node: &Node,
        runner: &mut Runner<'_>,
    ) -> Result<bool, StateError> {
        let mut sums = [U512::ZERO; 2];
        for (sum, terms) in sums.iter_mut().zip(&self.sides) {
            for term in terms {
                let Some(value) = term.value(contract, node, runner)? else { return Ok(false) };
                *sum += U512::from(value);
            }
        }
        Ok(self.allowed.contains(&sums[0].cmp(&sums[1])))
    }
}

impl Term {
    fn value(
        &self,
        contract: Address,
        node: &Node,
        runner: &mut Runner<'_>,
    ) -> Result<Option<U256>, StateError> {
        Ok(match self {
            Self::Number(number) => Some(*number),
            Self::Balance(owner) => {
                let account = runner.state_after(node).account(owner.unwrap_or(contract))?;
                Some(account.unwrap_or_default().balance)
            }
            Self::Slot(owner, key) => {
                Some(runner.state_after(node).slot(owner.unwrap_or(contract), *key)?)
            }
            Self::Call(owner, data) => {
                let step = Step {
                    from: STRANGER,
                    to: owner.unwrap_or(contract),
                    data: data.clone(),
                    ..Step::default()
                };
                runner
                    .run(node, &step, &mut ())?
                    .success()
                    .and_then(|effects| words(&effects.output.return_data).next())
            }
        })
    }
}
