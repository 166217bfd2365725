//! An invariant whose names are resolved, and its value in a state.

use super::{Invariant, Operator, is_property};
use crate::{Fault, Node, Runner, STRANGER, Step, fault::Proof, words};
use alloy_primitives::{Address, Selector, Signed, U256, U512};
use itertools::Itertools;
use std::{collections::VecDeque, fmt, ops::Range};
use substate_evm::{Instruction, Observer, State, StateError, revm::bytecode::opcode as op};
use substate_model::AccountWrite;

const MAX_COMPARISONS: usize = 4;

/// Wide enough that sums and products of words neither wrap nor lose their sign.
type Number = Signed<512, 8>;

/// An invariant that can be evaluated.
#[derive(Clone, Debug)]
pub struct Condition {
    pub(super) written: Invariant,
    pub(crate) root: Value,
    /// The slots that it reads, if it reads nothing else.
    slots: Option<Vec<(Address, U256)>>,
}

/// A part of a condition, with where it was written.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub(super) span: Range<usize>,
    pub(crate) term: Term,
}

/// What is true is 1, and anything but 0 counts as true.
#[derive(Clone, Debug)]
pub(crate) enum Term {
    Number(U256),
    Balance(Box<Value>),
    /// An account, and a key.
    Slot(Box<[Value; 2]>),
    Call {
        owner: Box<Value>,
        selector: Selector,
        arguments: Vec<Value>,
        /// The name of a property, which need not return anything.
        property: Option<String>,
    },
    /// The lowest bits of a value.
    Cast {
        bits: usize,
        is_signed: bool,
        value: Box<Value>,
    },
    Not(Box<Value>),
    Binary(Operator, Box<[Value; 2]>),
}

/// A condition's value in one state.
#[derive(Debug)]
pub struct Reading {
    result: Result<Number, Stop>,
    /// The comparisons that were made, in order.
    pub(crate) bounds: Vec<Bound>,
    /// What was read of the state, by where it is written.
    inputs: Vec<(Range<usize>, Number)>,
}

/// One comparison.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bound {
    pub(crate) position: u32,
    pub(crate) holds: bool,
    sides: [Number; 2],
    /// Whether it is in the text, and not within a property's code.
    is_written: bool,
}

/// Why a condition has no value. That counts as false.
#[derive(Debug)]
enum Stop {
    Failure(Range<usize>, Box<Step>),
    Arithmetic(Range<usize>),
    State(StateError),
}

impl From<StateError> for Stop {
    fn from(error: StateError) -> Self {
        Self::State(error)
    }
}

fn number(word: U256) -> Number {
    Number::from_raw(U512::from(word))
}

fn word(number: Number) -> U256 {
    number.into_raw().wrapping_to()
}

fn address(number: Number) -> Address {
    Address::from_word(word(number).into())
}

const fn truth(is_true: bool) -> Number {
    if is_true { Number::ONE } else { Number::ZERO }
}

impl Bound {
    pub(crate) fn words(&self) -> [U256; 2] {
        self.sides.map(word)
    }
}

impl Reading {
    /// Whether the condition is true.
    pub fn holds(&self) -> bool {
        self.result.as_ref().is_ok_and(|value| !value.is_zero())
    }

    /// The call that has failed or returned nothing, if one has.
    pub fn failed_call(&self) -> Option<&Step> {
        match &self.result {
            Err(Stop::Failure(_, call)) => Some(call),
            _ => None,
        }
    }
}

impl Condition {
    pub(super) fn new(written: Invariant, root: Value) -> Self {
        let slots = root.parts().into_iter().filter_map(|value| match &value.term {
            Term::Slot(place) => Some(match [&place[0].term, &place[1].term] {
                [Term::Number(owner), Term::Number(key)] => Some((address(number(*owner)), *key)),
                _ => None,
            }),
            Term::Balance(_) | Term::Call { .. } => Some(None),
            _ => None,
        });
        Self { slots: slots.collect(), written, root }
    }

    /// What reports call it.
    pub fn title(&self) -> &str {
        self.written.title()
    }

    /// The same as an invariant that needs no names, with its title as a comment.
    pub fn without_names(&self) -> Result<Invariant, String> {
        format!("{} // {}", self.root, self.title()).parse()
    }

    /// The first of some contracts that it names.
    pub fn subject(&self, contracts: &[Address]) -> Option<Address> {
        self.root.parts().into_iter().find_map(|value| match value.term {
            Term::Number(word) => contracts.iter().copied().find(|it| crate::word_of(*it) == word),
            _ => None,
        })
    }

    /// Whether it reads anything of the state.
    pub fn reads_state(&self) -> bool {
        self.slots.as_ref().is_none_or(|slots| !slots.is_empty())
    }

    pub(crate) fn may_change_with(&self, writes: &[AccountWrite]) -> bool {
        let Some(slots) = &self.slots else { return !writes.is_empty() };
        writes.iter().cartesian_product(slots).any(|(write, (owner, key))| {
            write.address == *owner && (write.account.is_none() || write.slot(*key).is_some())
        })
    }

    /// Its value at the end of a sequence.
    pub fn read(&self, node: &Node, runner: &mut Runner<'_>) -> Result<Reading, StateError> {
        let mut reader = Reader { node, runner, bounds: Vec::new(), inputs: Vec::new() };
        match reader.value(&self.root) {
            Err(Stop::State(error)) => Err(error),
            result => Ok(Reading { result, bounds: reader.bounds, inputs: reader.inputs }),
        }
    }

    /// What a reading has read, in the words of the invariant.
    pub fn explain(&self, reading: &Reading) -> String {
        let text = |span: &Range<usize>| &self.written.text[span.clone()];
        let inputs = reading.inputs.iter().unique_by(|(span, _)| text(span));
        let inputs = inputs.map(|(span, value)| format!("`{}` is {}", text(span), shown(*value)));
        let stop = match &reading.result {
            Err(Stop::Failure(span, _)) => {
                Some(format!("`{}` fails or returns nothing", text(span)))
            }
            Err(Stop::Arithmetic(span)) => {
                Some(format!("`{}` divides by zero or is too large", text(span)))
            }
            _ => None,
        };
        inputs.chain(stop).join(", ")
    }

    /// The fault, if it holds `before` and not `after`.
    pub(crate) fn breach(
        &self,
        before: &Node,
        after: &Node,
        runner: &mut Runner<'_>,
    ) -> Result<Option<Fault>, StateError> {
        if !self.read(before, runner)?.holds() {
            return Ok(None);
        }
        let reading = self.read(after, runner)?;
        let values = match (&reading.result, reading.bounds.iter().rfind(|it| it.is_written)) {
            _ if reading.holds() => return Ok(None),
            (Err(Stop::Failure(..)), _) => ": a call in it fails".into(),
            (Err(_), _) => ": it divides by zero or is too large".into(),
            (_, Some(Bound { sides: [left, right], .. })) => {
                format!(": it compares {} with {}", shown(*left), shown(*right))
            }
            (_, None) => String::new(),
        };
        let summary = format!("The invariant `{}` stops holding{values}.", self.title());
        Ok(Some(Fault::new(summary).with(Proof::Breach(self.clone().into()))))
    }
}

fn shown(value: Number) -> String {
    match crate::as_address(word(value)) {
        Some(address) if value == number(word(value)) && value.bits() > 144 => {
            format!("{address:#x}")
        }
        _ => value.to_string(),
    }
}

impl Value {
    /// Itself, and every value within it.
    pub(crate) fn parts(&self) -> Vec<&Self> {
        let inner: Vec<&Self> = match &self.term {
            Term::Number(_) => Vec::new(),
            Term::Balance(value) | Term::Not(value) | Term::Cast { value, .. } => vec![value],
            Term::Slot(pair) | Term::Binary(_, pair) => pair.iter().collect(),
            Term::Call { owner, arguments, .. } => {
                [&**owner].into_iter().chain(arguments).collect()
            }
        };
        [self].into_iter().chain(inner.into_iter().flat_map(Self::parts)).collect()
    }
}

/// In a form that reads back as the same value.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operand = |value: &Self| match value.term {
            Term::Binary(..) | Term::Not(_) => format!("({value})"),
            _ => value.to_string(),
        };
        let account = |value: &Self| match value.term {
            Term::Number(word) => format!("{:#x}", address(number(word))),
            _ => operand(value),
        };
        match &self.term {
            Term::Number(word) if word.bit_len() > 112 => write!(f, "{word:#x}"),
            Term::Number(word) => write!(f, "{word}"),
            Term::Balance(owner) => write!(f, "{}.balance", account(owner)),
            Term::Slot(place) => write!(f, "{}.slot({})", account(&place[0]), place[1]),
            Term::Call { owner, property: Some(name), .. } => {
                write!(f, "{}.{name}()", account(owner))
            }
            Term::Call { owner, selector, arguments, .. } => {
                write!(f, "{}.{selector}({})", account(owner), arguments.iter().join(", "))
            }
            Term::Cast { bits, is_signed, value } => {
                write!(f, "{}int{bits}({value})", if *is_signed { "" } else { "u" })
            }
            Term::Not(value) => write!(f, "!{}", operand(value)),
            Term::Binary(operator, sides) => {
                // Brackets around each part of a long sum would nest too deeply.
                let left = match sides[0].term {
                    Term::Binary(first, _) if first.chains_with(*operator) => sides[0].to_string(),
                    _ => operand(&sides[0]),
                };
                write!(f, "{left} {operator} {}", operand(&sides[1]))
            }
        }
    }
}

/// The last comparisons that a property makes once it has read some state. Its bound is among them.
#[derive(Default)]
struct Comparisons {
    has_loaded: bool,
    last: VecDeque<Bound>,
}

impl Observer for Comparisons {
    fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
        let opcode = instruction.opcode();
        self.has_loaded |= matches!(opcode, op::SLOAD | op::BALANCE | op::SELFBALANCE);
        if !self.has_loaded || !matches!(opcode, op::LT..=op::EQ) {
            instruction.execute();
            return;
        }
        let position = instruction.pc() as u32;
        let sides = [0, 1].map(|depth| number(instruction.peek(depth)));
        instruction.execute();
        let holds = !instruction.peek(0).is_zero();
        self.last.push_back(Bound { position, holds, sides, is_written: false });
        if self.last.len() > MAX_COMPARISONS {
            self.last.pop_front();
        }
    }
}

struct Reader<'a, 'r> {
    node: &'a Node,
    runner: &'a mut Runner<'r>,
    bounds: Vec<Bound>,
    inputs: Vec<(Range<usize>, Number)>,
}

impl Reader<'_, '_> {
    fn value(&mut self, Value { span, term }: &Value) -> Result<Number, Stop> {
        let earlier_inputs = self.inputs.len();
        let input = match term {
            Term::Number(word) => return Ok(number(*word)),
            Term::Not(value) => return Ok(truth(self.value(value)?.is_zero())),
            Term::Binary(operator, sides) => return self.binary(*operator, sides, span),
            Term::Balance(owner) => {
                let owner = address(self.value(owner)?);
                number(
                    self.runner.state_after(self.node).account(owner)?.unwrap_or_default().balance,
                )
            }
            Term::Slot(place) => {
                let owner = address(self.value(&place[0])?);
                let key = word(self.value(&place[1])?);
                let mut state = self.runner.state_after(self.node);
                state.account(owner)?;
                number(state.slot(owner, key)?)
            }
            Term::Call { owner, selector, arguments, property } => {
                let owner = address(self.value(owner)?);
                let arguments: Vec<_> =
                    arguments.iter().map(|it| self.value(it).map(word)).try_collect()?;
                let call = Step::call(STRANGER, owner, *selector, &arguments);
                let mut comparisons = Comparisons::default();
                let ran = match property {
                    Some(_) => self.runner.run(self.node, &call, &mut comparisons)?,
                    None => self.runner.run(self.node, &call, &mut ())?,
                };
                self.bounds.extend(comparisons.last);
                let answer = ran.success().and_then(|effects| {
                    let usual = property.as_deref().is_some_and(is_property).then_some(U256::ONE);
                    words(&effects.output.return_data).next().or(usual)
                });
                number(answer.ok_or_else(|| Stop::Failure(span.clone(), call.into()))?)
            }
            Term::Cast { bits, is_signed, value } => {
                let unused = Number::BITS - bits;
                let raised = self.value(value)?.into_raw() << unused;
                // A variable is a cast of a part of its slot, and is shown in that one's place.
                self.inputs.truncate(earlier_inputs);
                match is_signed {
                    true => Number::from_raw(raised).asr(unused),
                    false => Number::from_raw(raised >> unused),
                }
            }
        };
        self.inputs.push((span.clone(), input));
        Ok(input)
    }

    fn binary(
        &mut self,
        operator: Operator,
        [left, right]: &[Value; 2],
        span: &Range<usize>,
    ) -> Result<Number, Stop> {
        let position = right.span.start as u32;
        let left = self.value(left)?;
        match operator {
            Operator::Or if !left.is_zero() => return Ok(Number::ONE),
            Operator::And if left.is_zero() => return Ok(Number::ZERO),
            _ => {}
        }
        let right = self.value(right)?;
        let exponent = || (!right.is_negative()).then(|| right.into_raw());
        let power_of_two = || number(U256::from(2)).checked_pow(exponent()?);
        let result = match operator {
            Operator::Or | Operator::And => Some(truth(!right.is_zero())),
            Operator::Equal => Some(truth(left == right)),
            Operator::Unequal => Some(truth(left != right)),
            Operator::AtMost => Some(truth(left <= right)),
            Operator::AtLeast => Some(truth(left >= right)),
            Operator::Less => Some(truth(left < right)),
            Operator::Greater => Some(truth(left > right)),
            Operator::Add => left.checked_add(right),
            Operator::Subtract => left.checked_sub(right),
            Operator::Multiply => left.checked_mul(right),
            Operator::Divide => left.checked_div(right),
            Operator::Remainder => left.checked_rem(right),
            Operator::Power => exponent().and_then(|exponent| left.checked_pow(exponent)),
            Operator::ShiftLeft => power_of_two().and_then(|factor| left.checked_mul(factor)),
            Operator::ShiftRight => exponent().map(|bits| left.asr(bits.saturating_to())),
        };
        let result = result.ok_or_else(|| Stop::Arithmetic(span.clone()))?;
        if operator.is_comparison() {
            self.bounds.push(Bound {
                position,
                holds: !result.is_zero(),
                sides: [left, right],
                is_written: true,
            });
        }
        Ok(result)
    }
}
