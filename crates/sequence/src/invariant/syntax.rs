//! Reading an invariant. Its operators, and how tightly they bind, are Solidity's.

use std::ops::Range;
use strum::VariantArray;

/// Brackets take one level or two, so this allows at least 16 of them within each other.
const MAX_DEPTH: usize = 48;
/// A long sum is as deep a tree as brackets make.
const MAX_OPERATORS: usize = 256;
const UNITS: [&str; 9] = ["wei", "gwei", "ether", "eth", "second", "minute", "hour", "day", "week"];

/// A part of an invariant, with where it is in the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Tree {
    pub(super) span: Range<usize>,
    pub(super) form: Form,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// A number, with any unit.
    Number,
    Name,
    Member(Box<Tree>, String),
    /// An entry of a mapping or an array. Its key stays text, as the variable's type decides it.
    Entry(Box<Tree>),
    Call {
        owner: Option<Box<Tree>>,
        name: String,
        arguments: Vec<Tree>,
    },
    Not(Box<Tree>),
    Negative(Box<Tree>),
    Binary(Operator, Box<[Tree; 2]>),
}

/// One that starts as another does comes before that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, VariantArray)]
pub(crate) enum Operator {
    #[strum(to_string = "||")]
    Or,
    #[strum(to_string = "&&")]
    And,
    #[strum(to_string = "==")]
    Equal,
    #[strum(to_string = "!=")]
    Unequal,
    #[strum(to_string = "<<")]
    ShiftLeft,
    #[strum(to_string = ">>")]
    ShiftRight,
    #[strum(to_string = "<=")]
    AtMost,
    #[strum(to_string = ">=")]
    AtLeast,
    #[strum(to_string = "<")]
    Less,
    #[strum(to_string = ">")]
    Greater,
    #[strum(to_string = "+")]
    Add,
    #[strum(to_string = "-")]
    Subtract,
    #[strum(to_string = "**")]
    Power,
    #[strum(to_string = "*")]
    Multiply,
    #[strum(to_string = "/")]
    Divide,
    #[strum(to_string = "%")]
    Remainder,
}

impl Operator {
    const fn strength(self) -> u8 {
        match self {
            Self::Or => 1,
            Self::And => 2,
            Self::Equal | Self::Unequal => 3,
            Self::AtMost | Self::AtLeast | Self::Less | Self::Greater => 4,
            Self::ShiftLeft | Self::ShiftRight => 5,
            Self::Add | Self::Subtract => 6,
            Self::Multiply | Self::Divide | Self::Remainder => 7,
            Self::Power => 8,
        }
    }

    /// Whether `a self b next c` reads as `(a self b) next c`.
    pub(crate) const fn chains_with(self, next: Self) -> bool {
        !self.is_comparison() && !matches!(self, Self::Power) && self.strength() >= next.strength()
    }

    pub(crate) const fn is_comparison(self) -> bool {
        matches!(self.strength(), 3 | 4)
    }
}

pub(super) fn parse(text: &str) -> Result<Tree, String> {
    let mut parser = Parser { text, at: 0, operators: 0 };
    let tree = parser.expression(0, MAX_DEPTH)?;
    if parser.rest().is_empty() { Ok(tree) } else { Err(parser.lacks("an operator such as `==`")) }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    operators: usize,
}

fn is_of_word(letter: char) -> bool {
    letter.is_alphanumeric() || "_$".contains(letter)
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        self.text[self.at..].trim_start()
    }

    fn position(&self) -> usize {
        self.text.len() - self.rest().len()
    }

    fn lacks(&self, wanted: &str) -> String {
        match self.rest() {
            "" => format!("it is mistyped: expected {wanted} at the end"),
            rest => format!("it is mistyped: expected {wanted} before `{rest:.40}`"),
        }
    }

    fn eat(&mut self, sign: &str) -> bool {
        let is_there = self.rest().starts_with(sign);
        if is_there {
            self.at = self.position() + sign.len();
        }
        is_there
    }

    fn expect(&mut self, sign: &str) -> Result<(), String> {
        if self.eat(sign) { Ok(()) } else { Err(self.lacks(&format!("`{sign}`"))) }
    }

    fn next_word(&self) -> &'a str {
        self.rest().split(|letter| !is_of_word(letter)).next().unwrap_or_default()
    }

    fn word(&mut self, wanted: &str) -> Result<&'a str, String> {
        let word = self.next_word();
        if word.is_empty() || !self.eat(word) { Err(self.lacks(wanted)) } else { Ok(word) }
    }

    fn tree(&mut self, start: usize, form: Form) -> Result<Tree, String> {
        self.operators += 1;
        if self.operators > MAX_OPERATORS {
            return Err("an invariant has at most 256 operators and calls".into());
        }
        Ok(Tree { span: start..self.at, form })
    }

    /// As far as the operators bind more tightly than `strength`.
    fn expression(&mut self, strength: u8, depth: usize) -> Result<Tree, String> {
        let start = self.position();
        let mut left = self.operand(depth)?;
        let mut is_compared = false;
        while let Some(&operator) =
            Operator::VARIANTS.iter().find(|it| self.rest().starts_with(<&str>::from(**it)))
            && operator.strength() > strength
        {
            if is_compared && operator.is_comparison() {
                return Err(self.lacks("`&&` or `||` between two comparisons"));
            }
            is_compared = operator.is_comparison();
            self.eat(operator.into());
            let binds_right = u8::from(operator == Operator::Power);
            let right = self.expression(operator.strength() - binds_right, depth - 1)?;
            left = self.tree(start, Form::Binary(operator, [left, right].into()))?;
        }
        Ok(left)
    }

    fn operand(&mut self, depth: usize) -> Result<Tree, String> {
        let depth = depth.checked_sub(1).ok_or("it is nested too deeply")?;
        let start = self.position();
        if self.eat("!") {
            let inner = self.operand(depth)?;
            return self.tree(start, Form::Not(inner.into()));
        }
        if self.eat("-") {
            let inner = self.operand(depth)?;
            return self.tree(start, Form::Negative(inner.into()));
        }
        let mut tree = self.atom(depth)?;
        loop {
            let form = if self.eat(".") {
                let name = self.word("a name")?.to_owned();
                match self.arguments(depth)? {
                    Some(arguments) => Form::Call { owner: Some(tree.into()), name, arguments },
                    None => Form::Member(tree.into(), name),
                }
            } else if self.eat("[") {
                self.at = self.position() + self.rest().find(']').unwrap_or(self.rest().len());
                self.expect("]")?;
                Form::Entry(tree.into())
            } else {
                return Ok(tree);
            };
            tree = self.tree(start, form)?;
        }
    }

    fn atom(&mut self, depth: usize) -> Result<Tree, String> {
        if self.eat("(") {
            let inner = self.expression(0, depth)?;
            return self.expect(")").map(|()| inner);
        }
        let start = self.position();
        let word = self.word("a number, a name or a call")?;
        if !word.starts_with(|first: char| first.is_ascii_digit()) {
            return match self.arguments(depth)? {
                Some(arguments) => {
                    self.tree(start, Form::Call { owner: None, name: word.into(), arguments })
                }
                None => Ok(Tree { span: start..self.at, form: Form::Name }),
            };
        }
        if !word.starts_with("0x") && self.eat(".") {
            self.word("digits")?;
        }
        let unit = self.next_word();
        if UNITS.iter().any(|own| own.eq_ignore_ascii_case(unit.trim_end_matches('s'))) {
            self.eat(unit);
        }
        Ok(Tree { span: start..self.at, form: Form::Number })
    }

    fn arguments(&mut self, depth: usize) -> Result<Option<Vec<Tree>>, String> {
        if !self.eat("(") {
            return Ok(None);
        }
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() && !self.eat(",") {
                return Err(self.lacks("`,` or `)`"));
            }
            arguments.push(self.expression(0, depth)?);
        }
        Ok(Some(arguments))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn says_where_it_stops() {
        for (text, problem) in [
            ("a = 1", "expected an operator such as `==` before `= 1`"),
            ("f(1 2)", "expected `,` or `)` before `2)`"),
            ("1 < a < 3", "expected `&&` or `||` between two comparisons before `< 3`"),
            ("a[b", "expected `]` at the end"),
            ("a >", "expected a number, a name or a call at the end"),
            (&"(".repeat(10_000), "nested too deeply"),
            (&("2 ** ".repeat(100) + "2"), "nested too deeply"),
            (&("1 + ".repeat(1000) + "1"), "at most 256 operators and calls"),
        ] {
            assert!(parse(text).unwrap_err().ends_with(problem), "{text:.40}");
        }
    }
}
