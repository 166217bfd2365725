//! Results that steps have saved, for later steps to use as `$name`.

use crate::{
    error::{At, Fault},
    format::{Step, Text},
    session::{Run, Session},
};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use std::borrow::Cow;
use substate_sequence::{as_address, words};

/// Each value as it would be written, by its name.
#[derive(Default)]
pub(crate) struct Saved(IndexMap<String, String>);

fn is_of_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

impl Saved {
    /// Gives names to the first values that the last call has returned.
    pub(crate) fn add(&mut self, names: &[Text], session: &Session<'_>) -> Result<(), Fault> {
        let values = session.runs.last().filter(|run| !run.has_failed());
        let values = values.map_or_default(|run| results(run, session));
        if names.len() > values.len() {
            return Err(format!(
                "the call returns {} values, and this names {}",
                values.len(),
                names.len()
            )
            .into());
        }
        for (name, value) in names.iter().zip(values) {
            let name = name.trim_start_matches('$');
            if !name.starts_with(char::is_alphabetic) && name != "_"
                || !name.chars().all(is_of_name)
            {
                return Err(format!(
                    "{name:?} is no name: use a letter, then letters, digits or `_`"
                )
                .into());
            }
            self.0.insert(name.into(), value);
        }
        Ok(())
    }

    /// A step with the saved values in the place of their names.
    pub(crate) fn fill<'a>(&self, step: &'a Step) -> Result<Cow<'a, Step>, Fault> {
        if self.0.is_empty() {
            return Ok(Cow::Borrowed(step));
        }
        let filled = Step::deserialize(self.fill_value(json!(Step { save: None, ..step.clone() })));
        let filled = filled.map_err(|error| error.to_string()).at("expect")?;
        Ok(Cow::Owned(Step { save: step.save.clone(), ..filled }))
    }

    fn fill_value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => {
                let whole = text.strip_prefix('$').and_then(|name| self.0.get(name));
                // A saved string has its quotes, which only a place inside a call needs.
                let unquoted = whole.and_then(|value| serde_json::from_str::<String>(value).ok());
                unquoted.unwrap_or_else(|| self.fill_text(&text)).into()
            }
            Value::Array(items) => items.into_iter().map(|item| self.fill_value(item)).collect(),
            Value::Object(entries) => entries
                .into_iter()
                .map(|(key, it)| (self.fill_text(&key), self.fill_value(it)))
                .collect(),
            other => other,
        }
    }

    /// A `$` before anything else stays, as in the price on a page.
    fn fill_text(&self, text: &str) -> String {
        let mut parts = text.split('$');
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) =
                part.split_at(part.find(|letter| !is_of_name(letter)).unwrap_or(part.len()));
            match self.0.get(name) {
                Some(value) => filled.extend([value, rest]),
                None => filled.extend(["$", part]),
            }
        }
        filled
    }
}

/// By the function's ABI, or else word by word.
fn results(Run { message, output, .. }: &Run, session: &Session<'_>) -> Vec<String> {
    let symbols = &session.symbols;
    let decoded = symbols.call(message.to.unwrap_or_default(), &message.data, &output.return_data);
    if let Some((_, Some(result))) =
        decoded.filter(|(_, result)| result.as_ref().is_some_and(|it| !it.is_empty()))
    {
        return result.show_each(&symbols.book);
    }
    let shown = words(&output.return_data).map(|word| match as_address(word) {
        Some(address) => format!("{address:#x}"),
        None if word.bit_len() > 160 => format!("{word:#066x}"),
        None => word.to_string(),
    });
    shown.collect()
}
