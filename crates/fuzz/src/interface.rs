//! What a contract's ABI, its bytecode and its recorded calls tell about how to call it.

use crate::{FuzzError, Recording, assets::Assets, surroundings::Surroundings};
use alloy_dyn_abi::DynSolType;
use alloy_json_abi::StateMutability;
use alloy_primitives::{Address, Selector};
use evmole::{ContractInfoArgs, contract_info};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use substate_sequence::{Function, is_property, token};
use substate_symbols::{Symbols, unknown};

/// One way into a contract.
#[derive(Clone, Debug)]
pub(crate) struct Entrance {
    pub(crate) function: Function,
    /// A tuple of its arguments; `None` if neither an ABI nor the bytecode tells.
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

/// All that sequences may call. Both lists are in the order of their functions.
#[derive(Debug)]
pub(crate) struct Interface {
    /// Of the contracts under test.
    pub(crate) own: Vec<Entrance>,
    /// Of their neighbours, as far as they may change anything.
    pub(crate) others: Vec<Entrance>,
    /// What must not be called.
    pub(crate) excluded: BTreeSet<Function>,
}

impl Entrance {
    fn new(
        contract: Address,
        selector: Selector,
        types: Vec<DynSolType>,
        kind: Option<Kind>,
    ) -> Self {
        let kind = kind.unwrap_or(match &types[..] {
            [] => Kind::Plain,
            types if types.contains(&DynSolType::Address) => Kind::TakesAddress,
            _ => Kind::TakesOther,
        });
        let function = Function { contract, selector: Some(selector) };
        Self { function, arguments: Some(DynSolType::Tuple(types)), kind, examples: Vec::new() }
    }

    const fn untyped(function: Function, kind: Kind) -> Self {
        Self { function, arguments: None, kind, examples: Vec::new() }
    }

    /// The positions of the words among its arguments that may be amounts.
    pub(crate) fn amount_words(&self) -> Vec<usize> {
        fn heads<'a>(kind: &'a DynSolType, all: &mut Vec<&'a DynSolType>) {
            match kind {
                DynSolType::Tuple(parts) if !kind.is_dynamic() => {
                    parts.iter().for_each(|part| heads(part, all));
                }
                _ if kind.is_dynamic() => all.push(kind),
                _ => all.extend(std::iter::repeat_n(kind, kind.minimum_words().min(64))),
            }
        }
        let mut all = Vec::new();
        let parts = self.arguments.as_ref().and_then(DynSolType::as_tuple).unwrap_or_default();
        parts.iter().for_each(|part| heads(part, &mut all));
        all.iter().positions(|kind| matches!(kind, DynSolType::Uint(96..))).collect()
    }
}

impl Interface {
    /// `excluded` has names, signatures or selectors, each perhaps after its contract and a dot.
    pub(crate) fn of(
        recording: &Recording<'_>,
        surroundings: &Surroundings,
        assets: &Assets,
        symbols: &Symbols,
        excluded: &[String],
    ) -> Result<Self, FuzzError> {
        let mut all = BTreeMap::new();
        let mut add = |entrance: Entrance| _ = all.entry(entrance.function).or_insert(entrance);
        for program in &surroundings.programs {
            let contract = program.contract;
            if !recording.boundary.contains(&contract) && assets.is_plain_token(contract) {
                token_entrances(contract).into_iter().for_each(&mut add);
                continue;
            }
            add(Entrance::untyped(Function { contract, selector: None }, Kind::Fallback));
            declared(contract, contract, symbols)
                .chain(declared(contract, program.source, symbols))
                .for_each(&mut add);
            guessed(contract, program.code.bytes()).for_each(&mut add);
        }
        for (position, call) in recording.calls.iter().enumerate() {
            let function = call.step.function();
            let entrance =
                all.entry(function).or_insert(Entrance::untyped(function, Kind::TakesOther));
            entrance.examples.push(position);
        }

        let symbols = symbols.clone().with_standards();
        let name_of = |function: &Function| symbols.name_of(function.contract, function.selector?);
        let mut left_out = BTreeSet::from_iter(
            all.keys().filter(|it| name_of(it).is_some_and(|name| is_property(&name))).copied(),
        );
        for text in excluded {
            let named = all.keys().filter(|function| is_named(**function, text, &symbols));
            let named = named.copied().collect_vec();
            if named.is_empty() {
                let hint = unknown("function", text, all.keys().filter_map(name_of));
                return Err(FuzzError::UnknownFunction(hint));
            }
            left_out.extend(named);
        }
        all.retain(|function, _| !left_out.contains(function));
        let (own, mut others): (Vec<_>, Vec<_>) =
            all.into_values().partition(|it| recording.boundary.contains(&it.function.contract));
        others.retain(|entrance| entrance.kind != Kind::View);
        if own.is_empty() {
            return Err(FuzzError::UnknownFunction("every function is left out".into()));
        }
        Ok(Self { own, others, excluded: left_out })
    }

    pub(crate) fn find(&self, function: Function) -> Option<&Entrance> {
        [&self.own, &self.others].into_iter().find_map(|entrances| {
            let found = entrances.binary_search_by_key(&function, |entrance| entrance.function);
            Some(&entrances[found.ok()?])
        })
    }
}

fn is_named(function: Function, text: &str, symbols: &Symbols) -> bool {
    let text = text.replace(' ', "");
    let name = match text.split_once('.') {
        Some((owner, _)) if symbols.book.address(owner) != Ok(function.contract) => return false,
        Some((_, name)) => name,
        None => &text,
    };
    let Some(selector) = function.selector else { return ["fallback", "receive"].contains(&name) };
    let by_signature = alloy_json_abi::Function::parse(name).map(|it| it.selector());
    name.parse() == Ok(selector)
        || by_signature == Ok(selector)
        || symbols.name_of(function.contract, selector).is_some_and(|own| own == name)
}

/// The functions in the ABI of `source`, as those of `contract`.
fn declared(
    contract: Address,
    source: Address,
    symbols: &Symbols,
) -> impl Iterator<Item = Entrance> {
    symbols.functions(source).filter_map(move |function| {
        // By its type in a signature, a struct is a plain tuple.
        let types = function.inputs.iter().map(|input| input.selector_type().parse().ok());
        let types = types.collect::<Option<_>>()?;
        let kind = match function.state_mutability {
            StateMutability::Pure | StateMutability::View => Some(Kind::View),
            StateMutability::Payable => Some(Kind::Payable),
            StateMutability::NonPayable => None,
        };
        Some(Entrance::new(contract, function.selector(), types, kind))
    })
}

pub(crate) fn guessed(contract: Address, code: &[u8]) -> impl Iterator<Item = Entrance> {
    let found = contract_info(ContractInfoArgs::new(code).with_arguments().with_state_mutability());
    found.functions.unwrap_or_default().into_iter().map(move |function| {
        let kind = match function.state_mutability {
            Some(evmole::StateMutability::Pure | evmole::StateMutability::View) => Some(Kind::View),
            Some(evmole::StateMutability::Payable) => Some(Kind::Payable),
            _ => None,
        };
        Entrance::new(
            contract,
            function.selector.into(),
            function.arguments.unwrap_or_default(),
            kind,
        )
    })
}

/// Whatever else a token can do is not about the contracts under test.
fn token_entrances(token: Address) -> [Entrance; 3] {
    use DynSolType::{Address, Uint};
    [
        Entrance::new(token, token::TRANSFER, vec![Address, Uint(256)], None),
        Entrance::new(token, token::APPROVE, vec![Address, Uint(256)], None),
        Entrance::new(token, token::TRANSFER_FROM, vec![Address, Address, Uint(256)], None),
    ]
}
