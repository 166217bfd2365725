//! From the names in an invariant to addresses, slots and selectors.

use super::{
    Condition, Invariant, Operator, Term, Value,
    syntax::{Form, Tree},
};
use crate::{AGENT, Node, Runner, STRANGER, word_of};
use alloy_dyn_abi::DynSolType;
use alloy_primitives::{Address, Selector, U256, keccak256};
use itertools::Itertools;
use std::ops::Range;
use substate_symbols::{Field, SymbolError, Symbols, amount, unknown};

/// Each argument that may be an address or a number doubles the signatures to try.
const MAX_SIGNATURES: usize = 16;

/// Whether a function's name says that it is an invariant, as in Foundry, Echidna and Medusa.
pub fn is_property(name: &str) -> bool {
    ["invariant_", "echidna_", "property_"].iter().any(|prefix| name.starts_with(prefix))
}

impl Invariant {
    /// A name with no contract before it is of one of `contracts`. Where no ABI gives a function's
    /// types, they are those with which it answers at `start`.
    pub fn resolve(
        &self,
        symbols: &Symbols,
        contracts: &[Address],
        start: &Node,
        runner: &mut Runner<'_>,
    ) -> Result<Condition, SymbolError> {
        let mut symbols = symbols.clone();
        for (name, address) in [("stranger", STRANGER), ("stranger_contract", AGENT)] {
            // A scenario may have an account of its own by that name.
            symbols.book.add(name, address).ok();
        }
        let mut resolver = Resolver { invariant: self, symbols, contracts, start, runner };
        Ok(Condition::new(self.clone(), resolver.value(&self.tree)?))
    }
}

struct Resolver<'a, 'r> {
    invariant: &'a Invariant,
    symbols: Symbols,
    contracts: &'a [Address],
    start: &'a Node,
    runner: &'a mut Runner<'r>,
}

/// A term with no place of its own in the text.
fn implied(span: &Range<usize>, term: Term) -> Value {
    Value { span: span.clone(), term }
}

fn account(span: &Range<usize>, address: Address) -> Value {
    implied(span, Term::Number(word_of(address)))
}

impl<'a> Resolver<'a, '_> {
    fn text(&self, tree: &Tree) -> &'a str {
        &self.invariant.text[tree.span.clone()]
    }

    fn value(&mut self, tree: &Tree) -> Result<Value, SymbolError> {
        let span = &tree.span;
        let text = self.text(tree);
        let term = match &tree.form {
            Form::Number => Term::Number(amount(&text.into())?),
            Form::Name => match text {
                "true" | "false" => Term::Number(U256::from(text == "true")),
                "max" => Term::Number(U256::MAX),
                _ if let Some(address) = self.address(tree) => Term::Number(word_of(address)),
                "balance" => Term::Balance(account(span, self.only_contract(text)?).into()),
                _ => self.variable(tree)?,
            },
            Form::Member(owner, name) if name == "balance" => match self.address(owner) {
                Some(address) => Term::Balance(account(span, address).into()),
                None => self
                    .variable(tree)
                    .or_else(|_| Ok::<_, SymbolError>(Term::Balance(self.value(owner)?.into())))?,
            },
            Form::Member(..) | Form::Entry(_) => self.variable(tree)?,
            Form::Call { owner, name, arguments } => {
                self.call(span, owner.as_deref(), name, arguments)?
            }
            Form::Not(inner) => Term::Not(self.value(inner)?.into()),
            Form::Negative(inner) => {
                let zero = implied(span, Term::Number(U256::ZERO));
                Term::Binary(Operator::Subtract, [zero, self.value(inner)?].into())
            }
            Form::Binary(operator, sides) => {
                Term::Binary(*operator, [self.value(&sides[0])?, self.value(&sides[1])?].into())
            }
        };
        Ok(implied(span, term))
    }

    /// The account that a name or forty hex digits stand for.
    fn address(&self, tree: &Tree) -> Option<Address> {
        match (&tree.form, self.text(tree)) {
            (Form::Name, "this") => self.only_contract("this").ok(),
            (Form::Name | Form::Number, text) if text != "0" => {
                self.symbols.book.address(text).ok()
            }
            _ => None,
        }
    }

    fn only_contract(&self, name: &str) -> Result<Address, String> {
        self.one_of(self.contracts.iter().copied(), name)
    }

    fn one_of(&self, owners: impl Iterator<Item = Address>, name: &str) -> Result<Address, String> {
        owners.exactly_one().map_err(|owners| {
            let choices = owners.map(|it| format!("`{}.{name}`", self.symbols.book.name(it)));
            match choices.take(4).join(" or ") {
                choices if choices.is_empty() => format!("no contract has `{name}`"),
                choices => format!("say which contract it is about: {choices}"),
            }
        })
    }

    fn variable(&self, path: &Tree) -> Result<Term, SymbolError> {
        let mut root = path;
        while let Form::Member(inner, _) | Form::Entry(inner) = &root.form {
            root = inner;
        }
        let text = self.text(path);
        let field_of =
            |contract: Address, path: &str| self.symbols.field(&format!("{contract}{path}"));
        let field = match self.address(root) {
            Some(contract) => field_of(contract, &text[self.text(root).len()..])?,
            None => {
                let fields = self.contracts.iter().map(|it| field_of(*it, &format!(".{text}")));
                let (mut found, problems): (Vec<_>, Vec<_>) = fields.partition_result();
                if found.is_empty() {
                    return Err(self.no_such_name(self.text(root), problems).into());
                }
                self.one_of(found.iter().map(|field| field.address), text)?;
                found.remove(0)
            }
        };
        let Field { address, slot, offset_bits, bits, is_signed } = field;
        let span = &path.span;
        let number = |word| implied(span, Term::Number(word));
        let mut term = Term::Slot([account(span, address), number(slot)].into());
        if offset_bits > 0 {
            let sides = [implied(span, term), number(U256::from(offset_bits))];
            term = Term::Binary(Operator::ShiftRight, sides.into());
        }
        if bits < 256 || is_signed {
            term = Term::Cast { bits, is_signed, value: implied(span, term).into() };
        }
        Ok(term)
    }

    fn no_such_name(&self, name: &str, problems: Vec<String>) -> String {
        let artifacts = self.contracts.iter().flat_map(|it| self.symbols.artifacts(*it));
        let variables = artifacts.flat_map(|it| it.interface().variables).flatten();
        let variables = variables
            .filter_map(|it| it.path.split(['.', '[']).next().map(String::from))
            .collect_vec();
        if variables.iter().any(|own| own == name) {
            let problems =
                problems.into_iter().filter(|it| !it.starts_with("there is no variable"));
            return problems.take(1).collect();
        }
        if variables.is_empty() && self.symbols.book.names().count() <= 2 {
            return format!(
                "`{name}` is not known: a call needs its brackets, and a variable needs --names \
                 with a source or a storage layout"
            );
        }
        let accounts = self.symbols.book.names().map(String::from);
        unknown("variable, account or contract", name, accounts.chain(variables))
    }

    fn call(
        &mut self,
        span: &Range<usize>,
        owner: Option<&Tree>,
        name: &str,
        written: &[Tree],
    ) -> Result<Term, SymbolError> {
        let mut arguments: Vec<_> = written.iter().map(|it| self.value(it)).try_collect()?;
        if let (None, 1, Some((bits, is_signed))) = (owner, arguments.len(), cast(name)) {
            return Ok(Term::Cast { bits, is_signed, value: arguments.remove(0).into() });
        }
        let owner = match owner {
            Some(owner) => self.value(owner)?,
            None if self.contracts.len() == 1 || name == "slot" => {
                account(span, self.only_contract(&format!("{name}(…)"))?)
            }
            None => {
                let has_it = |it: &Address| self.symbols.functions(*it).any(|own| own.name == name);
                let owners = self.contracts.iter().copied().filter(has_it);
                account(span, self.one_of(owners, &format!("{name}(…)"))?)
            }
        };
        if name == "slot" && arguments.len() == 1 {
            return Ok(Term::Slot([owner, arguments.remove(0)].into()));
        }

        let property = (is_property(name) && written.is_empty()).then(|| name.to_owned());
        let mut candidates = Vec::new();
        for (selector, is_signed) in self.selectors(&owner, name, written)? {
            let call = Term::Call {
                owner: owner.clone().into(),
                selector,
                arguments: arguments.clone(),
                property: property.clone(),
            };
            candidates.push(match is_signed {
                true => Term::Cast { bits: 256, is_signed, value: implied(span, call).into() },
                false => call,
            });
        }
        for candidate in candidates.iter().skip(1) {
            let alone = Condition::new(self.invariant.clone(), implied(span, candidate.clone()));
            if alone.read(self.start, self.runner)?.failed_call().is_none() {
                return Ok(candidate.clone());
            }
        }
        Ok(candidates.remove(0))
    }

    /// The functions that may be meant, at least one, each with whether its result is signed.
    fn selectors(
        &self,
        owner: &Value,
        name: &str,
        arguments: &[Tree],
    ) -> Result<Vec<(Selector, bool)>, String> {
        if let Some(selector) = name.strip_prefix("0x") {
            return Ok(vec![(
                selector.parse().map_err(|_| format!("{name} is no selector"))?,
                false,
            )]);
        }
        let types = arguments.iter().map(|argument| self.types_of(argument));
        let signatures = types.multi_cartesian_product().take(MAX_SIGNATURES);
        let signatures = signatures.map(|types| format!("{name}({})", types.iter().join(",")));
        let by_form = signatures.map(|it| Selector::from_slice(&keccak256(it)[..4])).collect_vec();

        let known = match owner.term {
            Term::Number(word) => self.symbols.functions(Address::from_word(word.into())).collect(),
            _ => Vec::new(),
        };
        if known.is_empty() {
            return Ok(by_form.into_iter().map(|selector| (selector, false)).collect());
        }
        let named = known.iter().filter(|function| function.name == name).collect_vec();
        let takes_words = |inputs: &[alloy_json_abi::Param]| {
            let is_word = |ty: &str| {
                DynSolType::parse(ty).is_ok_and(|it| it.minimum_words() == 1 && !it.is_dynamic())
            };
            inputs.len() == arguments.len() && inputs.iter().all(|input| is_word(&input.ty))
        };
        let mut fitting =
            named.iter().filter(|function| takes_words(&function.inputs)).collect_vec();
        if fitting.iter().any(|function| by_form.contains(&function.selector())) {
            fitting.retain(|function| by_form.contains(&function.selector()));
        }
        match (named.first(), fitting.is_empty()) {
            (None, _) => Err(unknown("function", name, known.iter().map(|it| &it.name))),
            (Some(function), true) => Err(format!(
                "`{}` cannot be called with {} numbers or addresses",
                function.signature(),
                arguments.len()
            )),
            _ => Ok(Vec::from_iter(fitting.into_iter().map(|function| {
                let is_signed = function.outputs.first().is_some_and(|it| it.ty.starts_with("int"));
                (function.selector(), is_signed)
            }))),
        }
    }

    /// The types that an argument may have, by how it is written.
    fn types_of(&self, argument: &Tree) -> Vec<String> {
        let text = self.text(argument);
        let types: &[&str] = match &argument.form {
            Form::Number if text.starts_with("0x") && text.len() == 66 => &["bytes32"],
            Form::Number if text.starts_with("0x") && text.len() == 42 => &["address"],
            Form::Name if ["true", "false"].contains(&text) => &["bool"],
            Form::Name if self.address(argument).is_some() => &["address"],
            Form::Call { owner: None, name, .. } if cast(name).is_some() => &[name],
            Form::Negative(_) => &["int256"],
            Form::Number | Form::Binary(..) => &["uint256"],
            _ => &["uint256", "address", "bytes32"],
        };
        types.iter().map(|name| (*name).to_owned()).collect()
    }
}

/// The bits of a type such as `uint64`, and whether it is signed.
fn cast(name: &str) -> Option<(usize, bool)> {
    match DynSolType::parse(name).ok()? {
        DynSolType::Uint(bits) => Some((bits, false)),
        DynSolType::Int(bits) => Some((bits, true)),
        DynSolType::Address => Some((160, false)),
        DynSolType::FixedBytes(32) => Some((256, false)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use substate_evm::{EmptyState, Executor, Overlay};
    use substate_model::BlockEnv;

    #[test]
    fn arithmetic_is_exact_and_reads_back_the_same_without_names() {
        let contract = Address::repeat_byte(0xc0);
        let mut ground = Overlay::new(EmptyState);
        ground.set_balance(contract, U256::from(1_500_000_000_000_000_000_u64));
        ground.set_slot(contract, U256::ONE, U256::MAX);
        let mut runner = Runner {
            executor: &mut Executor::default(),
            ground: &mut ground,
            env: &BlockEnv::default(),
            gas_limit: 100_000,
            skips_unknown: false,
        };
        let start = Node::start();
        for (text, holds) in [
            ("1 + 2 * 3 == 7 && (1 + 2) * 3 == 9", true),
            ("10 - 3 - 2 == 5 && 10 - (3 - 2) == 9 && 2 ** 3 ** 2 == 512", true),
            ("3 - 5 < 0 && -7 / 2 == -3 && 7 % 4 == 3 && 1 << 4 >> 1 == 8", true),
            ("slot(1) + 1 > slot(1) && slot(1) * 2 / 2 == max", true),
            ("int256(slot(1)) == -1 && uint8(slot(1)) == 255", true),
            ("balance == 1.5 ether && this.balance > 1e18 && 2 days == 48 hours", true),
            ("stranger.balance == 1_000_000 ether && stranger != stranger_contract", true),
            ("slot(0) == 0 || 1 / slot(0) > 0", true),
            ("!(1 / slot(0) > 0)", false),
            ("slot(0)", false),
            ("!slot(0) && 1 > 2", false),
        ] {
            let mut invariant: Invariant = text.parse().unwrap();
            for _ in 0..2 {
                let condition = invariant
                    .resolve(&Symbols::default(), &[contract], &start, &mut runner)
                    .unwrap();
                assert_eq!(
                    condition.read(&start, &mut runner).unwrap().holds(),
                    holds,
                    "{invariant}"
                );
                invariant = condition.without_names().unwrap();
                assert_eq!(invariant.title(), text);
            }
        }
    }
}
