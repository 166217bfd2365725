//! Calls that a user would make who knew only a function's types.
//!
//! History has no example for a neighbour, nor for a function that nobody has called. Random
//! arguments seldom name a token, an amount and no limit all at once.

use super::Lane;
use crate::{Campaign, interface::Kind, mutation::takes_bytes, values::scaled};
use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::U256;
use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom},
};
use substate_evm::StateError;
use substate_sequence::{AGENT, Step};

impl Lane<'_, '_> {
    pub(super) fn first_try(&mut self) -> Result<(), StateError> {
        let Campaign { interface, assets, start, .. } = self.campaign;
        let entrances = interface.own.iter().chain(&interface.others).filter(|entrance| {
            entrance.kind != Kind::View && !assets.is_plain_token(entrance.function.contract)
        });
        let typed = entrances.filter_map(|entrance| {
            Some((entrance, entrance.function.selector?, entrance.arguments.as_ref()?))
        });
        let Some((entrance, selector, types)) = typed.choose(&mut self.rng) else { return Ok(()) };
        let mut arguments = self.natural(types);
        self.plain_mutator().pass_call_on(&mut arguments, types);
        let data = [&selector[..], &arguments.abi_encode_params()].concat().into();
        let mut step =
            Step { from: AGENT, to: entrance.function.contract, data, ..Step::default() };

        let amount = match assets.tokens.choose(&mut self.rng) {
            Some(token) => scaled(token.unit(), &mut self.rng),
            None => self.plain_mutator().values.amount(),
        };
        if entrance.kind == Kind::Payable && self.rng.random() {
            step.value = self.plain_mutator().values.amount();
        } else if let Some(&position) = entrance.amount_words().choose(&mut self.rng) {
            step.set_word(position, amount);
        }
        self.play(start, step).map(drop)
    }

    /// An address is a token or the recipient, and a number a least amount or a deadline.
    fn natural(&mut self, kind: &DynSolType) -> DynSolValue {
        let tokens = &self.campaign.assets.tokens;
        match kind {
            DynSolType::Address => {
                let token = tokens.choose(&mut self.rng).filter(|_| self.rng.random());
                DynSolValue::Address(token.map_or(AGENT, |token| token.address))
            }
            DynSolType::Uint(bits) => {
                let is_deadline = self.rng.random_ratio(1, 4);
                let number = if is_deadline { U256::MAX >> (256 - bits) } else { U256::ZERO };
                DynSolValue::Uint(number, *bits)
            }
            DynSolType::Bytes => DynSolValue::Bytes(Vec::new()),
            DynSolType::Tuple(parts) => {
                DynSolValue::Tuple(parts.iter().map(|part| self.natural(part)).collect())
            }
            DynSolType::Array(item) if **item == DynSolType::Address => {
                DynSolValue::Array(vec![self.natural(item), self.natural(item)])
            }
            // Every call of a list must succeed.
            DynSolType::Array(item) if takes_bytes(item) => {
                DynSolValue::Array(vec![self.natural(item)])
            }
            _ => self.plain_mutator().values.of_type(kind),
        }
    }
}
