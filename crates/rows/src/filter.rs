//! Choosing rows by their columns, as in `impact = broken and gas_after > 100_000`.

use crate::columns::{Columns, Kind, text};
use std::{cmp::Ordering, io, ops::RangeInclusive};

const MAX_CONDITIONS: usize = 32;

/// One that starts as another does comes before that.
const TESTS: [(&str, Test); 7] = [
    ("!=", Test::IsNot),
    ("<=", Test::Compares(&[Ordering::Less, Ordering::Equal])),
    (">=", Test::Compares(&[Ordering::Greater, Ordering::Equal])),
    ("=", Test::Is),
    ("<", Test::Compares(&[Ordering::Less])),
    (">", Test::Compares(&[Ordering::Greater])),
    ("has ", Test::Has),
];

/// Conditions that a row must all meet.
#[derive(Clone, Debug)]
pub struct Filter {
    columns: Columns,
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug)]
struct Condition {
    /// The position of its column.
    column: usize,
    test: Test,
    /// Any one of these will do.
    values: Vec<Literal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Test {
    Is,
    IsNot,
    Compares(&'static [Ordering]),
    /// The value is a whole word of a text or a list.
    Has,
}

#[derive(Clone, Debug)]
enum Literal {
    Null,
    Whole(i128),
    Real(f64),
    /// In lower case.
    Text(String),
}

impl Filter {
    /// An empty text lets every row pass.
    pub fn parse(text: &str, columns: Columns) -> Result<Self, String> {
        let mut conditions = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            if !conditions.is_empty() {
                rest = strip_word(rest, "and ")
                    .ok_or_else(|| format!("expected `and` before `{rest:.40}`"))?;
            }
            if conditions.len() == MAX_CONDITIONS {
                return Err(format!("there may be at most {MAX_CONDITIONS} conditions"));
            }
            conditions.push(Condition::take(&mut rest, &columns)?);
        }
        Ok(Self { columns, conditions })
    }

    /// Whether a line of JSON meets all conditions.
    pub fn admits(&self, line: &[u8]) -> io::Result<bool> {
        if self.conditions.is_empty() {
            return Ok(true);
        }
        let cells = self.columns.cells(line)?;
        for condition in &self.conditions {
            if !condition.holds(cells[condition.column])? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A range that has every number of this column that can pass.
    pub fn bounds(&self, name: &str) -> RangeInclusive<u64> {
        let column = self.columns.position(name).ok();
        let mut first = 0;
        let mut last = u64::MAX;
        for condition in self.conditions.iter().filter(|it| Some(it.column) == column) {
            let [Literal::Whole(number)] = condition.values[..] else { continue };
            let number = number.clamp(0, u64::MAX.into()) as u64;
            let allowed = match condition.test {
                Test::Is => &[Ordering::Equal],
                Test::Compares(allowed) => allowed,
                Test::IsNot | Test::Has => continue,
            };
            if !allowed.contains(&Ordering::Less) {
                first = first.max(number);
            }
            if !allowed.contains(&Ordering::Greater) {
                last = last.min(number);
            }
        }
        first..=last
    }
}

fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then(|| rest.trim_start())
}

/// Takes the start of a text up to a space or one of these signs.
fn take_word<'a>(rest: &mut &'a str, signs: &str) -> &'a str {
    let end = rest.find(|letter: char| letter.is_whitespace() || signs.contains(letter));
    let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
    *rest = after.trim_start();
    word
}

impl Condition {
    fn take(rest: &mut &str, columns: &Columns) -> Result<Self, String> {
        let name = take_word(rest, "!<=>");
        let column = columns.position(name)?;
        let kind = columns.0[column].kind;
        let test = TESTS.iter().find_map(|(sign, test)| Some((*test, strip_word(rest, sign)?)));
        let (test, after) =
            test.ok_or_else(|| format!("after `{name}`, expected =, !=, <, <=, >, >= or `has`"))?;
        // As in most languages, equality may have two signs.
        *rest = strip_word(after, "=").filter(|_| test == Test::Is).unwrap_or(after);

        let is_text = matches!(kind, Kind::Text | Kind::Boolean);
        if is_text && matches!(test, Test::Compares(_)) || kind != Kind::Text && test == Test::Has {
            return Err(format!("`{name}` cannot be tested in this way"));
        }
        let in_column = |problem| format!("`{name}` {problem}");
        let mut values = vec![Literal::take(rest, kind).map_err(in_column)?];
        while let Some(after) = strip_word(rest, "|") {
            *rest = after;
            values.push(Literal::take(rest, kind).map_err(in_column)?);
        }
        Ok(Self { column, test, values })
    }

    fn holds(&self, json: Option<&str>) -> io::Result<bool> {
        let cell = json.map(text).transpose()?;
        let cell = cell.as_deref();
        let is = |value: &Literal| value.order_of(cell) == Some(Ordering::Equal);
        let mut values = self.values.iter();
        Ok(match self.test {
            Test::Is => values.any(is),
            Test::IsNot => !values.any(is),
            Test::Compares(allowed) => {
                values.any(|value| value.order_of(cell).is_some_and(|it| allowed.contains(&it)))
            }
            Test::Has => {
                let cell = cell.unwrap_or_default().to_ascii_lowercase();
                values.any(|value| matches!(value, Literal::Text(word) if has_word(&cell, word)))
            }
        })
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let is_of_word = |letter: char| letter.is_alphanumeric();
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(is_of_word) && !text[start + word.len()..].starts_with(is_of_word)
    })
}

impl Literal {
    fn take(rest: &mut &str, kind: Kind) -> Result<Self, String> {
        let word = if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            let quoted =
                strings.next().and_then(Result::ok).ok_or("has a quote that is not closed")?;
            *rest = rest[strings.byte_offset()..].trim_start();
            quoted
        } else {
            match take_word(rest, "|") {
                "" => return Err("needs a value".into()),
                word if word.eq_ignore_ascii_case("null") => return Ok(Self::Null),
                word => word.to_owned(),
            }
        };
        let word = word.to_ascii_lowercase();
        match kind {
            Kind::Boolean if !["true", "false"].contains(&&*word) => Err("is true or false".into()),
            Kind::Boolean | Kind::Text => Ok(Self::Text(word)),
            Kind::Unsigned | Kind::Signed | Kind::Real | Kind::Decimal => {
                let digits = word.replace('_', "");
                let number = digits.parse().map(Self::Whole).or(digits.parse().map(Self::Real));
                number.map_err(|_| format!("is a number, and `{word:.40}` is none"))
            }
        }
    }

    /// How a cell compares with it, if it does.
    fn order_of(&self, cell: Option<&str>) -> Option<Ordering> {
        let Some(cell) = cell else { return matches!(self, Self::Null).then_some(Ordering::Equal) };
        match self {
            Self::Null => None,
            Self::Text(text) => cell.eq_ignore_ascii_case(text).then_some(Ordering::Equal),
            Self::Whole(number) if let Ok(own) = cell.parse::<i128>() => Some(own.cmp(number)),
            Self::Whole(number) => cell.parse::<f64>().ok()?.partial_cmp(&(*number as f64)),
            Self::Real(number) => cell.parse::<f64>().ok()?.partial_cmp(number),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(schemars::JsonSchema)]
    #[expect(dead_code, reason = "only its schema is used")]
    struct Row {
        block: u64,
        share: f64,
        matched: bool,
        reason: Option<String>,
        opcodes: Vec<String>,
    }

    fn filter(text: &str) -> Result<Filter, String> {
        Filter::parse(text, Columns::of::<Row>())
    }

    #[test]
    fn conditions_choose_rows() {
        let rows = [
            r#"{"block":9007199254740993,"share":0.5,"matched":true,"reason":null,"opcodes":["ADDMOD"]}"#,
            r#"{"block":2,"share":1.1,"matched":false,"reason":"a \"b\" and c","opcodes":["ADD","POP"]}"#,
        ];
        for (text, expected) in [
            (" ", [true, true]),
            ("block=9007199254740993", [true, false]),
            ("block == 9_007_199_254_740_992", [false, false]),
            ("share <= 1.1 AND share > 1", [false, true]),
            ("Matched = TRUE", [true, false]),
            ("reason = null", [true, false]),
            (r#"reason = "a \"b\" and c" and block != 1|3"#, [false, true]),
            ("reason != x", [true, true]),
            ("opcodes has add", [false, true]),
            ("opcodes has POP | ADDMOD", [true, true]),
        ] {
            let filter = filter(text).unwrap();
            assert_eq!(rows.map(|row| filter.admits(row.as_bytes()).unwrap()), expected, "{text}");
        }
        assert_eq!(filter("block >= 5 and block < 9").unwrap().bounds("block"), 5..=9);
        assert_eq!(filter("block = 5|7 and block != 6").unwrap().bounds("block"), 0..=u64::MAX);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, phrase) in [
            ("blok = 1", "there is no column `blok`"),
            ("block 1", "after `block`, expected"),
            ("block =", "needs a value"),
            ("block = 1,000", "is a number"),
            ("block = 1 or block = 2", "expected `and` before `or"),
            ("matched = yes", "true or false"),
            ("reason > a", "cannot be tested"),
            ("reason = \"open", "not closed"),
        ] {
            let problem = filter(text).unwrap_err();
            assert!(problem.contains(phrase), "{text}: {problem}");
        }
    }
}
