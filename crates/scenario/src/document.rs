//! Reading a scenario, and finding the line of a mistake in it.
//!
//! YAML and TOML both become a JSON value in which every number that JSON would change stays text:
//! an address, 10^18 and `0x00` all come through as they were written.

use crate::{
    Scenario, ScenarioError,
    error::{At, Fault},
};
use itertools::Itertools;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_path_to_error::Segment;
use serde_saphyr::Spanned;
use std::{collections::HashMap, fmt, path::Path};
use substate_symbols::unknown;
use toml::de::DeValue;

const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_STEPS: usize = 10_000;

/// A scenario, with where it came from.
#[derive(Debug)]
pub struct Document {
    pub(crate) scenario: Scenario,
    /// Its file, or its place in a request.
    pub(crate) origin: String,
    lines: Lines,
}

/// The line of a value, and of each of its parts by key or index.
#[derive(Debug, Default)]
struct Lines(Option<u64>, HashMap<String, Self>);

impl Document {
    /// Reads a file, whose extension says whether it is TOML.
    pub fn read(path: &Path) -> Result<Self, ScenarioError> {
        let origin = path.display().to_string();
        let text = substate_files::read_text(path).map_err(|error| {
            ScenarioError::Mistake(format!("{origin}: {}", substate_model::describe(&error)))
        })?;
        let is_toml = path.extension().is_some_and(|own| own.eq_ignore_ascii_case("toml"));
        let (value, lines) = parse(&text, is_toml, &origin)?;
        Self::new(&value, lines, origin)
    }

    /// Reads a request's object, or its text.
    pub fn of(value: &Value, origin: String) -> Result<Self, ScenarioError> {
        let Value::String(text) = value else { return Self::new(value, Lines::default(), origin) };
        let (value, lines) = parse(text, is_toml(text), &origin)?;
        Self::new(&value, lines, origin)
    }

    /// The text of a scenario as JSON, with every number as it is written.
    pub fn json_of(text: &str, origin: String) -> Result<Value, ScenarioError> {
        let (value, lines) = parse(text, is_toml(text), &origin)?;
        Self::new(&value, lines, origin)?;
        Ok(value)
    }

    fn new(value: &Value, lines: Lines, origin: String) -> Result<Self, ScenarioError> {
        let unread = Self { scenario: Scenario::default(), origin, lines };
        match interpret(value) {
            Ok(scenario) => Ok(Self { scenario, ..unread }),
            Err(fault) => Err(unread.locate(fault)),
        }
    }

    /// The line of the deepest of these keys that the text has.
    pub(crate) fn line<'k>(&self, keys: impl IntoIterator<Item = &'k str>) -> Option<u64> {
        let parts = keys.into_iter().scan(&self.lines, |lines, key| {
            *lines = lines.1.get(key)?;
            lines.0
        });
        parts.last()
    }

    /// Puts the file, the line and the keys before a mistake.
    pub(crate) fn locate(&self, Fault { mut keys, error }: Fault) -> ScenarioError {
        let ScenarioError::Mistake(problem) = error else { return error };
        keys.reverse();
        let place = match self.line(keys.iter().map(String::as_str)) {
            Some(line) => Some(format!("line {line}")),
            None => (!keys.is_empty()).then(|| keys.join(".")),
        };
        ScenarioError::Mistake(
            [self.origin.clone()].into_iter().chain(place).chain([problem]).join(": "),
        )
    }
}

/// Whether the first line that says anything is TOML.
fn is_toml(text: &str) -> bool {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
    let sign = first.and_then(|line| line.chars().find(|sign| "[=:{".contains(*sign)));
    matches!(sign, Some('[' | '='))
}

fn parse(text: &str, is_toml: bool, origin: &str) -> Result<(Value, Lines), ScenarioError> {
    let text = text.trim_start_matches('\u{feff}');
    let parsed = match is_toml {
        _ if text.len() > MAX_TEXT_BYTES => Err("a scenario can have at most 16 MiB".into()),
        true => parse_toml(text),
        false => parse_yaml(text),
    };
    parsed.map_err(|problem| ScenarioError::Mistake(format!("{origin}: {problem}")))
}

/// A key without a value would be as good as left out, and an expectation would pass unchecked.
fn refuse_missing_values(scenario: &Value) -> Result<(), Fault> {
    let check = |table: &Value| match table
        .as_object()
        .into_iter()
        .flatten()
        .find(|(_, value)| value.is_null())
    {
        Some((key, _)) => {
            Err(format!("`{key}` has no value; in YAML, a text that starts with `#` needs quotes"))
                .at(key)
        }
        None => Ok(()),
    };
    for (index, step) in scenario["steps"].as_array().into_iter().flatten().enumerate() {
        check(step).and(check(&step["expect"]).at("expect")).at(index).at("steps")?;
    }
    check(&scenario["expect"]).at("expect")
}

/// serde takes a list for a table's values in their order, which nobody means.
fn refuse_lists(written: &Value, understood: &Value) -> Result<(), Fault> {
    match (written, understood) {
        (Value::Array(_), Value::Object(_)) => Err("expected a table here, and not a list".into()),
        (Value::Array(items), _) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| refuse_lists(item, &understood[index]).at(index)),
        (Value::Object(entries), _) => {
            entries.iter().try_for_each(|(key, item)| refuse_lists(item, &understood[key]).at(key))
        }
        _ => Ok(()),
    }
}

fn interpret(value: &Value) -> Result<Scenario, Fault> {
    if !value.is_object() {
        return Err("a scenario is a table, with keys such as `contracts` and `steps`".into());
    }
    refuse_missing_values(value)?;
    let scenario: Scenario = serde_path_to_error::deserialize(value).map_err(|error| {
        let mut keys = Vec::from_iter(error.path().iter().map(|segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        }));
        let mut problem = error.inner().to_string();
        // serde says: unknown field `a`, expected one of `b`, `c`.
        let mut quoted = problem.split('`').skip(1).step_by(2);
        let kinds = [("unknown field", "key"), ("unknown variant", "choice")];
        if let Some((_, kind)) = kinds.iter().find(|(start, _)| problem.starts_with(start))
            && let Some(name) = quoted.next()
        {
            if keys.last().is_none_or(|last| last != name) {
                keys.push(name.to_owned());
            }
            problem = unknown(kind, name, quoted);
        }
        keys.reverse();
        Fault { keys, error: ScenarioError::Mistake(problem) }
    })?;
    refuse_lists(value, &serde_json::json!(scenario))?;
    match scenario.steps.len() {
        0..=MAX_STEPS => Ok(scenario),
        _ => Err("a scenario can have at most 10,000 steps").at("steps"),
    }
}

/// A number only where that changes nothing.
fn number_or_text(text: &str) -> Value {
    text.parse::<u64>()
        .ok()
        .filter(|number| number.to_string() == text)
        .map_or(text.into(), Value::from)
}

fn list(line: u64, items: impl Iterator<Item = (Value, Lines)>) -> (Value, Lines) {
    let (values, lines): (Vec<_>, Vec<_>) = items.unzip();
    (
        values.into(),
        Lines(Some(line), (0..).map(|index: u32| index.to_string()).zip(lines).collect()),
    )
}

/// An entry is at the line of its key.
fn table(
    line: u64,
    entries: impl Iterator<Item = (String, u64, (Value, Lines))>,
) -> (Value, Lines) {
    let (values, lines) = entries
        .map(|(key, line, (value, parts))| {
            ((key.clone(), value), (key, Lines(Some(line), parts.1)))
        })
        .unzip();
    (Value::Object(values), Lines(Some(line), lines))
}

fn parse_toml(text: &str) -> Result<(Value, Lines), String> {
    fn convert(
        node: &toml::Spanned<DeValue<'_>>,
        text: &str,
        line_of: &dyn Fn(usize) -> u64,
    ) -> (Value, Lines) {
        let line = line_of(node.span().start);
        let value = match node.get_ref() {
            DeValue::String(own) => own.as_ref().into(),
            DeValue::Boolean(flag) => (*flag).into(),
            DeValue::Array(items) => {
                return list(line, items.iter().map(|item| convert(item, text, line_of)));
            }
            DeValue::Table(entries) => {
                let entries = entries.iter().sorted_by_key(|(key, _)| key.span().start);
                return table(
                    line,
                    entries.map(|(key, value)| {
                        (
                            key.get_ref().to_string(),
                            line_of(key.span().start),
                            convert(value, text, line_of),
                        )
                    }),
                );
            }
            _ => number_or_text(&text[node.span()]),
        };
        (value, Lines(Some(line), HashMap::new()))
    }
    let ends = text.match_indices('\n').map(|(at, _)| at).collect_vec();
    let line_of = |offset| ends.partition_point(|end| *end < offset) as u64 + 1;
    let root = toml::de::DeTable::parse(text).map_err(|error| {
        format!("line {}: {}", line_of(error.span().map_or(0, |span| span.start)), error.message())
    })?;
    Ok(convert(&toml::Spanned::new(root.span(), DeValue::Table(root.into_inner())), text, &line_of))
}

fn parse_yaml(text: &str) -> Result<(Value, Lines), String> {
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    let root = serde_saphyr::from_str_with_options(text, options);
    let root =
        root.map_err(|error| error.render_with_formatter(&serde_saphyr::UserMessageFormatter))?;
    Ok(Yaml::convert(root, text))
}

enum Yaml {
    Plain(Value),
    /// Its text is taken from the source.
    Number,
    List(Vec<Spanned<Self>>),
    Table(Vec<(Spanned<String>, Spanned<Self>)>),
}

impl Yaml {
    fn convert(
        Spanned { value, referenced, defined, .. }: Spanned<Self>,
        text: &str,
    ) -> (Value, Lines) {
        let line = referenced.line();
        let span = defined.span();
        let value = match value {
            Self::Plain(value) => value,
            Self::Number => {
                let [start, length] =
                    [span.byte_offset(), span.byte_len()].map(|count| count.unwrap_or(0) as usize);
                text.get(start..start + length).map_or(Value::Null, number_or_text)
            }
            Self::List(items) => {
                return list(line, items.into_iter().map(|item| Self::convert(item, text)));
            }
            Self::Table(entries) => {
                return table(
                    line,
                    entries.into_iter().map(|(key, value)| {
                        (key.value, key.referenced.line(), Self::convert(value, text))
                    }),
                );
            }
        };
        (value, Lines(Some(line), HashMap::new()))
    }
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlVisitor)
    }
}

struct YamlVisitor;

macro_rules! visit {
    ($($method:ident($($value:tt: $kind:ty)?) => $node:expr;)+) => {$(
        fn $method<E>(self, $($value: $kind)?) -> Result<Yaml, E> {
            Ok($node)
        }
    )+};
}

impl<'de> Visitor<'de> for YamlVisitor {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value, a list or a table")
    }

    visit! {
        visit_unit() => Yaml::Plain(Value::Null);
        visit_none() => Yaml::Plain(Value::Null);
        visit_bool(flag: bool) => Yaml::Plain(flag.into());
        visit_str(text: &str) => Yaml::Plain(text.into());
        visit_i64(_: i64) => Yaml::Number;
        visit_u64(_: u64) => Yaml::Number;
        visit_i128(_: i128) => Yaml::Number;
        visit_u128(_: u128) => Yaml::Number;
        visit_f64(_: f64) => Yaml::Number;
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).try_collect().map(Yaml::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).try_collect().map(Yaml::Table)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn numbers_come_through_as_they_are_written() {
        let numbers = [
            "0x00",
            "0x00000000000000000000000000000000000000a1",
            "1e18",
            "1.10",
            "-5",
            "1_000",
            "123456789012345678901234567890123456789012345",
        ];
        let expected = json!({ "é": numbers, "b": 7, "a": "no" });
        let yaml = format!("é: [{}]\r\nb: &seven 7\r\na: no\r\n", numbers.join(", "));
        assert_eq!(parse_yaml(&yaml).unwrap().0.to_string(), expected.to_string());
        let toml = format!("'é' = [{}]\nb = 7\na = 'no'", numbers.join(", "));
        assert_eq!(parse_toml(&toml).unwrap().0.to_string(), expected.to_string());
        assert_eq!(parse_yaml("a: &big 0x0010\nb: *big").unwrap().0["b"], "0x0010");
    }
}
