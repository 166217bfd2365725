//! Steps in plain words.

use crate::{AGENT, Function, Reaction, STRANGER, Step};
use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, Bytes, U256};
use itertools::Itertools;
use substate_symbols::Symbols;

/// What is known of how to call things.
#[expect(missing_debug_implementations, reason = "it holds a function")]
pub struct Vocabulary<'a> {
    symbols: Symbols,
    /// The tuple of a function's arguments, as guessed from bytecode.
    guessed_types: &'a dyn Fn(Function) -> Option<DynSolType>,
}

impl<'a> Vocabulary<'a> {
    /// With the functions of common standards, besides those of `symbols`.
    pub fn new(
        symbols: &Symbols,
        guessed_types: &'a dyn Fn(Function) -> Option<DynSolType>,
    ) -> Self {
        let mut symbols = symbols.clone().with_standards();
        for (name, address) in [("stranger", STRANGER), ("stranger_contract", AGENT)] {
            symbols.book.add(name, address).ok();
        }
        Self { symbols, guessed_types }
    }

    /// Such as `vault.withdraw`, or with a selector where the name is not known.
    pub fn function(&self, Function { contract, selector }: Function) -> String {
        let name = match selector {
            Some(selector) => {
                self.symbols.name_of(contract, selector).unwrap_or(selector.to_string())
            }
            None => "fallback".into(),
        };
        match self.symbols.book.name(contract) {
            unnamed if unnamed.starts_with("0x") => format!("{contract:#}.{name}"),
            contract => format!("{contract}.{name}"),
        }
    }

    /// A step as a sentence. Data that no type accounts for is shown as bytes.
    pub fn step(&self, step: &Step) -> String {
        let sender = match step.from {
            STRANGER => "the stranger".into(),
            AGENT => "the stranger's contract".into(),
            other => self.symbols.book.name(other),
        };
        let mut text = format!("{sender} calls {}", self.call(step));
        if step.wait_seconds > 0 {
            text += &format!(", after {} s", step.wait_seconds);
        }
        if let Some(gas) = step.gas {
            text += &format!(", with {gas} gas");
        }
        if let Some(context) = step.context {
            text += &format!(", {context}");
        }
        let mut acts = Vec::new();
        match &step.reaction {
            Reaction::Accept => return text,
            Reaction::Refuse => acts.push("refuses".into()),
            Reaction::SpendGas => acts.push("spends gas".into()),
            reaction => {
                let calls = reaction.calls().into_iter();
                acts.extend(calls.map(|call| format!("calls {}", self.call(&call.into()))));
                if reaction.returns() != Reaction::Accept.returns() {
                    acts.push(format!("returns {}", reaction.returns()));
                }
            }
        }
        format!("{text}; called back, the stranger's contract {}", acts.join(", then "))
    }

    fn call(&self, step: &Step) -> String {
        let function = step.function();
        let data = step.data.get(4..).unwrap_or(&step.data);
        let (mut arguments, length) = self.arguments(step).unwrap_or_default();
        if length < data.len() {
            let separator = if arguments.is_empty() { "" } else { "; and " };
            arguments += &format!("{separator}{}", Bytes::copy_from_slice(&data[length..]));
        }
        let payment = match step.value {
            U256::ZERO => String::new(),
            wei => format!(" with {wei} wei"),
        };
        format!("{}({arguments}){payment}", self.function(function))
    }

    /// The arguments that decode, and how many bytes they take.
    fn arguments(&self, step: &Step) -> Option<(String, usize)> {
        if let Some((call, _)) = self.symbols.call(step.to, &step.data, &[]) {
            return Some((call.show_values(&self.symbols.book), call.encoded_bytes()));
        }
        let data = step.data.get(4..)?;
        let values = (self.guessed_types)(step.function())?.abi_decode_params(data).ok()?;
        let encoded = values.abi_encode_params();
        let shown = values.as_tuple()?.iter().map(|value| self.value(value)).join(", ");
        data.starts_with(&encoded).then_some((shown, encoded.len()))
    }

    fn value(&self, value: &DynSolValue) -> String {
        let list = |items: &[DynSolValue]| items.iter().map(|item| self.value(item)).join(", ");
        match value {
            DynSolValue::Address(address) => self.name(*address),
            DynSolValue::Bool(flag) => flag.to_string(),
            DynSolValue::Uint(number, _) if number.bit_len() <= 128 => number.to_string(),
            DynSolValue::Uint(number, _) => format!("{number:#x}"),
            DynSolValue::Int(number, _) => number.to_string(),
            DynSolValue::Tuple(parts) => format!("({})", list(parts)),
            DynSolValue::Array(items) | DynSolValue::FixedArray(items) => {
                format!("[{}]", list(items))
            }
            other => Bytes::from(other.abi_encode_packed()).to_string(),
        }
    }

    fn name(&self, address: Address) -> String {
        self.symbols.book.name(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_the_data_is_dropped() {
        let arguments = [7, 0x1ff].map(U256::from);
        let step = Step::call(STRANGER, Address::ZERO, [1, 2, 3, 4].into(), &arguments);
        let shown = |types: &'static str| {
            Vocabulary::new(&Symbols::default(), &|_| types.parse().ok()).step(&step)
        };
        assert!(shown("(uint256,uint256)").ends_with("0x01020304(7, 511)"));
        assert!(shown("(uint256)").ends_with(&format!("(7; and {:#066x})", arguments[1])));
        assert!(shown("(uint256,bool)").ends_with(&format!("({})", step.data.slice(4..))));
    }
}
