//! What a contract's bytecode and its recorded calls tell about how to call it.

use crate::Recording;
use alloy_dyn_abi::DynSolType;
use alloy_primitives::{Selector, U256};
use evmole::{ContractInfoArgs, StateMutability, contract_info};
use std::collections::BTreeMap;
use substate_sequence::{Function, instructions};

/// One way into a contract.
#[derive(Clone, Debug)]
pub(crate) struct Entrance {
    pub(crate) function: Function,
    /// A tuple of its arguments; `None` if the bytecode does not tell.
    pub(crate) arguments: Option<DynSolType>,
    pub(crate) kind: Kind,
    /// Positions among the recorded calls.
    pub(crate) examples: Vec<usize>,
}

/// What functions of different contracts have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount)]
pub(crate) enum Kind {
    View,
    Plain,
    TakesAddress,
    TakesOther,
    Payable,
    Fallback,
}

/// By function.
pub(crate) fn entrances(recording: &Recording) -> Vec<Entrance> {
    let mut all = BTreeMap::new();
    let mut add = |function, arguments, kind| {
        _ = all.entry(function).or_insert(Entrance {
            function,
            arguments,
            kind,
            examples: Vec::new(),
        });
    };
    for (contract, code) in recording.programs() {
        add(Function { contract, selector: None }, None, Kind::Fallback);
        let found = contract_info(
            ContractInfoArgs::new(code.bytes()).with_arguments().with_state_mutability(),
        );
        for function in found.functions.unwrap_or_default() {
            let types = function.arguments.unwrap_or_default();
            let kind = match function.state_mutability {
                Some(StateMutability::Pure | StateMutability::View) => Kind::View,
                Some(StateMutability::Payable) => Kind::Payable,
                _ if types.is_empty() => Kind::Plain,
                _ if types.contains(&DynSolType::Address) => Kind::TakesAddress,
                _ => Kind::TakesOther,
            };
            add(
                Function { contract, selector: Some(Selector::from(function.selector)) },
                Some(DynSolType::Tuple(types)),
                kind,
            );
        }
    }
    recording.calls.iter().for_each(|call| add(call.step.function(), None, Kind::TakesOther));
    for (position, call) in recording.calls.iter().enumerate() {
        all.entry(call.step.function()).and_modify(|entrance| entrance.examples.push(position));
    }
    all.into_values().collect()
}

/// What the code pushes, but for what may be a position in it.
pub(crate) fn constants(code: &[u8]) -> impl Iterator<Item = U256> {
    instructions(code)
        .filter(|(_, _, pushed)| pushed.len() > 2)
        .map(|(_, _, pushed)| U256::from_be_slice(pushed))
}
