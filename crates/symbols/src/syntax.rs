//! The little language of paths and calls: `pool.reserves[token].amount`, `buy(3, [a, b], "x")`.

use serde_json::Value;

const MAX_DEPTH: usize = 32;

/// One move along a path.
#[derive(Debug, PartialEq)]
pub(crate) enum Access<'a> {
    Member(&'a str),
    Key(Value),
}

/// A function, an event or an error, as users write it: `token.transfer(bob, 1 ether)`.
#[derive(Debug, PartialEq)]
pub struct Invocation<'a> {
    /// What stands before the dot.
    pub owner: Option<&'a str>,
    /// What stands after it, or alone.
    pub name: &'a str,
    /// `None` without parentheses.
    pub arguments: Option<Vec<Value>>,
}

impl<'a> Invocation<'a> {
    /// Reads one.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut rest = Rest(text);
        let first = rest.name()?;
        let (owner, name) = if rest.eat('.') { (Some(first), rest.name()?) } else { (None, first) };
        let arguments = rest.eat('(').then(|| rest.items(')', MAX_DEPTH)).transpose()?;
        rest.end().map(|()| Self { owner, name, arguments })
    }
}

/// Splits a path into its first name and the moves from there.
pub(crate) fn parse_path(text: &str) -> Result<(&str, Vec<Access<'_>>), String> {
    let mut rest = Rest(text);
    let first = rest.name()?;
    let mut accesses = Vec::new();
    while accesses.len() < 2 * MAX_DEPTH {
        if rest.eat('.') {
            accesses.push(Access::Member(rest.name()?));
        } else if rest.eat('[') {
            accesses.push(Access::Key(rest.value(0)?));
            rest.expect(']')?;
        } else {
            break;
        }
    }
    rest.end().map(|()| (first, accesses))
}

struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn lacks(&self, wanted: &str) -> String {
        match self.0.trim() {
            "" => format!("expected {wanted} at the end"),
            rest => format!("expected {wanted} before `{:.40}`", rest.escape_debug().to_string()),
        }
    }

    fn eat(&mut self, sign: char) -> bool {
        self.0.trim_start().strip_prefix(sign).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, sign: char) -> Result<(), String> {
        if self.eat(sign) { Ok(()) } else { Err(self.lacks(&format!("`{sign}`"))) }
    }

    fn end(&self) -> Result<(), String> {
        if self.0.trim().is_empty() { Ok(()) } else { Err(self.lacks("nothing more")) }
    }

    fn until(&mut self, wanted: &str, ends: impl Fn(char) -> bool) -> Result<&'a str, String> {
        let text = self.0.trim_start();
        let (taken, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
        if taken.is_empty() {
            return Err(self.lacks(wanted));
        }
        self.0 = rest;
        Ok(taken.trim_end())
    }

    fn name(&mut self) -> Result<&'a str, String> {
        self.until("a name", |letter| !letter.is_alphanumeric() && !"_-$#".contains(letter))
    }

    fn value(&mut self, depth: usize) -> Result<Value, String> {
        self.0 = self.0.trim_start();
        if self.0.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(self.0).into_iter::<String>();
            let text = strings.next().and_then(Result::ok);
            let text = text.ok_or_else(|| self.lacks("a whole string"))?;
            self.0 = &self.0[strings.byte_offset()..];
            return Ok(text.into());
        }
        if self.eat('\'') {
            let (text, rest) = self.0.split_once('\'').ok_or("a quote is not closed")?;
            self.0 = rest;
            return Ok(text.into());
        }
        for (open, close) in [('[', ']'), ('(', ')')] {
            if depth > 0 && self.eat(open) {
                return self.items(close, depth - 1).map(Value::Array);
            }
        }
        self.until("a value", |letter| ",()[]".contains(letter)).map(Value::from)
    }

    fn items(&mut self, close: char, depth: usize) -> Result<Vec<Value>, String> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(',') {
                return Err(self.lacks(&format!("`,` or `{close}`")));
            }
            items.push(self.value(depth)?);
        }
        Ok(items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn reads_nested_and_quoted_arguments() {
        let call = Invocation::parse(r#" shop.buy( 1.5 ether,[a, (b, "x,\"]")], '' ) "#).unwrap();
        assert_eq!((call.owner, call.name), (Some("shop"), "buy"));
        assert_eq!(json!(call.arguments), json!(["1.5 ether", ["a", ["b", "x,\"]"]], ""]));
    }

    #[test]
    fn says_where_it_stops() {
        assert_eq!(parse_path("a.b[c").unwrap_err(), "expected `]` at the end");
        assert_eq!(Invocation::parse("f(1,,2)").unwrap_err(), "expected a value before `,2)`");
        assert!(Invocation::parse(&format!("f({}", "[".repeat(100_000))).is_err());
    }
}
