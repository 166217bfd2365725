//! Typed values, made and changed with the help of those that history has seen.

use crate::{
    Rng,
    dictionary::{Dictionary, ETHER},
};
use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, I256, U256};
use itertools::Itertools;
use rand::{
    RngExt,
    seq::{IndexedMutRandom, IndexedRandom, IteratorRandom},
};
use substate_sequence::{AGENT, InnerCall, STRANGER, WEALTH, as_address};

const MAX_ITEMS: usize = 4;
/// A type that is guessed from bytecode can be absurdly large.
const MAX_GENERATED_WORDS: usize = 256;
/// In thousandths: parts, a little more, and multiples.
const FACTORS: [u64; 12] = [1, 10, 100, 250, 500, 600, 750, 900, 1000, 1000, 1010, 2000];

pub(crate) struct Values<'a> {
    pub(crate) rng: &'a mut Rng,
    pub(crate) dictionary: &'a Dictionary,
    /// What the steps just before have taken, given out and stored.
    pub(crate) recent: &'a [U256],
}

impl Values<'_> {
    pub(crate) fn word(&mut self) -> U256 {
        let rng = &mut *self.rng;
        let chosen = match rng.random_range(0..22) {
            20 | 21 => {
                let amounts = if rng.random() { self.recent } else { &self.dictionary.amounts };
                amounts.choose(rng).copied().map(|amount| scaled(amount, rng))
            }
            0..6 => self.dictionary.words.choose(rng).copied(),
            6..9 => self.recent.choose(rng).copied(),
            9..11 => self.dictionary.amounts.choose(rng).copied(),
            11 => Some(
                (U256::ONE << rng.random_range(0..=256usize))
                    .wrapping_sub(U256::from(rng.random_range(0..2u8))),
            ),
            12 => Some(U256::MAX - U256::from(rng.random_range(0..2u8))),
            13 => Some(U256::from_limbs(rng.random()) >> rng.random_range(0..256usize)),
            14 => Some(U256::from(rng.random_range(0..1000u16))),
            _ => None,
        };
        chosen.unwrap_or_else(|| U256::from(rng.random_range(0..8u8)))
    }

    /// Close to `word`, or a new one.
    pub(crate) fn near(&mut self, word: U256) -> U256 {
        let step = U256::from(self.rng.random_range(1..=8u8));
        match self.rng.random_range(0..10) {
            0 => word.wrapping_add(step),
            1 => word.wrapping_sub(step),
            2 => word >> 1,
            3 => word << 1,
            4 => word ^ (U256::ONE << self.rng.random_range(0..=word.bit_len().min(255))),
            _ => self.word(),
        }
    }

    pub(crate) fn address(&mut self) -> Address {
        match self.rng.random_range(0..7) {
            0 => STRANGER,
            1 | 2 => AGENT,
            3 if let Some(address) =
                self.recent.iter().copied().filter_map(as_address).choose(self.rng) =>
            {
                address
            }
            _ => self.dictionary.addresses.choose(self.rng).copied().unwrap_or_default(),
        }
    }

    /// No more than a stranger can spend many times over.
    pub(crate) fn amount(&mut self) -> U256 {
        let amount = if self.rng.random() {
            self.dictionary.amounts.choose(self.rng).copied().unwrap_or(ETHER)
        } else {
            self.word()
        };
        Some(amount).filter(|amount| is_affordable(*amount)).unwrap_or(ETHER)
    }

    fn text(&mut self) -> Option<Vec<u8>> {
        self.dictionary.texts.choose(self.rng).cloned()
    }

    pub(crate) fn bytes(&mut self) -> Vec<u8> {
        if self.rng.random_ratio(1, 4)
            && let Some(text) = self.text()
        {
            return text;
        }
        let length = *[0, 1, 4, 20, 32, 36, 64, 65, 68].choose(self.rng).unwrap_or(&0);
        (0..3)
            .flat_map(|_| self.word().to_be_bytes::<32>())
            .skip(if length % 32 == 4 { 28 } else { 0 })
            .take(length)
            .collect()
    }

    pub(crate) fn of_type(&mut self, kind: &DynSolType) -> DynSolValue {
        if kind.minimum_words() > MAX_GENERATED_WORDS {
            return DynSolValue::Tuple(Vec::new());
        }
        match kind {
            DynSolType::Bool => DynSolValue::Bool(self.rng.random()),
            DynSolType::Address => DynSolValue::Address(self.address()),
            DynSolType::Uint(bits) => {
                DynSolValue::Uint(self.word() & (U256::MAX >> (256 - bits)), *bits)
            }
            DynSolType::Int(bits) => {
                DynSolValue::Int(I256::from_raw(self.word() << (256 - bits)).asr(256 - bits), *bits)
            }
            DynSolType::FixedBytes(length) => {
                DynSolValue::FixedBytes(B256::from(self.word() << (256 - 8 * length)), *length)
            }
            DynSolType::Array(item) => DynSolValue::Array(
                (0..self.rng.random_range(0..=MAX_ITEMS)).map(|_| self.of_type(item)).collect(),
            ),
            DynSolType::FixedArray(item, length) => {
                DynSolValue::FixedArray((0..*length).map(|_| self.of_type(item)).collect())
            }
            DynSolType::Tuple(parts) => {
                DynSolValue::Tuple(parts.iter().map(|part| self.of_type(part)).collect())
            }
            // A string is encoded as bytes are.
            DynSolType::String
                if self.rng.random()
                    && let Some(text) = self.text() =>
            {
                DynSolValue::Bytes(text)
            }
            _ => DynSolValue::Bytes(self.bytes()),
        }
    }

    /// Changes one part of a value.
    pub(crate) fn change(&mut self, value: &mut DynSolValue, kind: &DynSolType) {
        match (value, kind) {
            (DynSolValue::Uint(word, bits), _) => {
                *word = self.near(*word) & (U256::MAX >> (256 - *bits));
            }
            (DynSolValue::Tuple(parts), DynSolType::Tuple(kinds)) if !parts.is_empty() => {
                let index = self.rng.random_range(0..parts.len());
                self.change(&mut parts[index], &kinds[index]);
            }
            (DynSolValue::Array(items), DynSolType::Array(item))
                if items.len() < MAX_GENERATED_WORDS && self.rng.random_ratio(1, 4) =>
            {
                let copy = items.last().filter(|_| self.rng.random()).cloned();
                items.push(copy.unwrap_or_else(|| self.of_type(item)));
            }
            (
                DynSolValue::Array(items) | DynSolValue::FixedArray(items),
                DynSolType::Array(item) | DynSolType::FixedArray(item, _),
            ) if self.rng.random_ratio(3, 4) => {
                items.choose_mut(self.rng).into_iter().for_each(|chosen| self.change(chosen, item));
            }
            (DynSolValue::Bytes(bytes), _) if self.rng.random() => {
                bytes.choose_mut(self.rng).into_iter().for_each(|byte| *byte = self.rng.random());
            }
            (value, _) => *value = self.of_type(kind),
        }
    }

    /// Leaves one item in each list, and half of the numbers zero. Of a list of calls, all must succeed.
    pub(crate) fn simplify(&mut self, value: &mut DynSolValue, kind: &DynSolType) {
        match (value, kind) {
            (DynSolValue::Uint(word, _), _) if self.rng.random() => *word = U256::ZERO,
            (DynSolValue::Tuple(parts), DynSolType::Tuple(kinds)) => {
                parts.iter_mut().zip(kinds).for_each(|(part, kind)| self.simplify(part, kind));
            }
            (DynSolValue::Array(items), DynSolType::Array(item)) => {
                *items = vec![self.of_type(item)];
                self.simplify(&mut items[0], item);
            }
            _ => {}
        }
    }

    /// Makes a call the data that some arguments pass on, and its callee one of their addresses.
    pub(crate) fn plant(&mut self, arguments: &mut DynSolValue, call: &InnerCall) {
        let mut leaves = Vec::new();
        collect_leaves(arguments, &mut leaves);
        let is_bytes = |leaf: &&mut DynSolValue| matches!(leaf, DynSolValue::Bytes(_));
        let Some(data) = leaves.iter().positions(is_bytes).choose(self.rng) else { return };
        *leaves[data] = DynSolValue::Bytes(call.data.to_vec());
        // The callee mostly stands just before its data. Any other address may be the same token.
        let is_address = |leaf: &&mut DynSolValue| matches!(leaf, DynSolValue::Address(_));
        let callee = leaves[..data].iter().rposition(is_address);
        for position in leaves.iter().positions(is_address).collect_vec() {
            if self.rng.random_ratio(if Some(position) == callee { 7 } else { 4 }, 8) {
                *leaves[position] = DynSolValue::Address(call.to);
            }
        }
    }
}

fn collect_leaves<'a>(value: &'a mut DynSolValue, leaves: &mut Vec<&'a mut DynSolValue>) {
    match value {
        DynSolValue::Tuple(parts) | DynSolValue::Array(parts) | DynSolValue::FixedArray(parts) => {
            parts.iter_mut().for_each(|part| collect_leaves(part, leaves));
        }
        leaf => leaves.push(leaf),
    }
}

/// A part of an amount, the same, or a little more.
pub(crate) fn scaled(amount: U256, rng: &mut Rng) -> U256 {
    let factor = U256::from(FACTORS[rng.random_range(0..FACTORS.len())]);
    amount.checked_mul(factor).map_or(amount, |product| product / U256::from(1000))
}

pub(crate) fn is_affordable(amount: U256) -> bool {
    amount <= WEALTH / U256::from(100)
}
