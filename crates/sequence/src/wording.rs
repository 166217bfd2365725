//! Steps in plain words.

use crate::{AGENT, Function, Reaction, STRANGER, Step};
use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, Bytes};
use itertools::Itertools;

/// The tuple of a function's arguments, where that is known.
type ArgumentTypes<'a> = &'a dyn Fn(Function) -> Option<DynSolType>;

/// A step as a sentence. Arguments of unknown types are shown as bytes.
pub fn describe(step: &Step, types: ArgumentTypes<'_>) -> String {
    let mut text =
        format!("{} calls {}", name(step.from), describe_call(step.to, &step.data, types));
    if !step.value.is_zero() {
        text += &format!(" with {} wei", step.value);
    }
    if step.wait_seconds > 0 {
        text += &format!(", after {} s", step.wait_seconds);
    }
    if let Some(context) = step.context {
        text += &format!(", {context}");
    }
    text + &match &step.reaction {
        Reaction::Accept => String::new(),
        Reaction::Refuse => "; the stranger's contract refuses calls".into(),
        Reaction::SpendGas => "; the stranger's contract spends gas when it is called".into(),
        Reaction::Reenter { to, data } => {
            format!("; the stranger's contract re-enters with {}", describe_call(*to, data, types))
        }
    }
}

fn describe_call(to: Address, data: &Bytes, types: ArgumentTypes<'_>) -> String {
    let function = Step { to, data: data.clone(), ..Step::default() }.function();
    let arguments = data.get(4..).unwrap_or(data);
    match types(function).and_then(|kind| kind.abi_decode_params(arguments).ok()) {
        Some(values) => format!("{function}{}", describe_value(&values)),
        None if arguments.is_empty() => format!("{function}()"),
        None => format!("{function}({})", Bytes::copy_from_slice(arguments)),
    }
}

fn name(address: Address) -> String {
    match address {
        STRANGER => "the stranger".into(),
        AGENT => "the stranger's contract".into(),
        other => format!("{other:#x}"),
    }
}

fn describe_value(value: &DynSolValue) -> String {
    match value {
        DynSolValue::Address(address) => name(*address),
        DynSolValue::Bool(flag) => flag.to_string(),
        DynSolValue::Uint(number, _) if number.bit_len() <= 128 => number.to_string(),
        DynSolValue::Int(number, _) => number.to_string(),
        DynSolValue::Tuple(parts) => format!("({})", parts.iter().map(describe_value).join(", ")),
        DynSolValue::Array(items) | DynSolValue::FixedArray(items) => {
            format!("[{}]", items.iter().map(describe_value).join(", "))
        }
        other => Bytes::from(other.abi_encode_packed()).to_string(),
    }
}
