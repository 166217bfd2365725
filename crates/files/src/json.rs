use crate::InputError;
use serde::Deserialize;

/// Far more than the JSON of a full block has, with its state or its traces.
pub const MAX_VALUES: usize = 1_000_000;
/// Room for a block of 12 MiB in hex.
const MAX_STRING_BYTES: u64 = 24 << 20;

/// Refuses JSON that would take many times its length in memory: two bytes of text can parse to
/// hundreds, and a parser's message quotes a string whole, with escapes.
pub fn limit_values(text: &str, limit: usize) -> Result<(), InputError> {
    if text.len() <= limit {
        return Ok(());
    }
    let mut rest = text;
    let mut values = 0;
    while !rest.is_empty() {
        let (between, string) = rest.split_once('"').unwrap_or((rest, ""));
        values += between.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
        if values > limit {
            return Err(InputError::Invalid(format!(
                "it is over the limit of {limit} JSON values"
            )));
        }
        let is_escaped =
            |at: usize| string[..at].bytes().rev().take_while(|b| *b == b'\\').count() % 2 == 1;
        let end = string.match_indices('"').map(|(at, _)| at).find(|at| !is_escaped(*at));
        if end.unwrap_or(string.len()) as u64 > MAX_STRING_BYTES {
            return Err(InputError::TooLarge { what: "a string", limit: MAX_STRING_BYTES });
        }
        rest = end.map_or("", |end| &string[end + 1..]);
    }
    Ok(())
}

/// Parses one JSON document. An error names the path to the value, its line and its column.
pub fn parse_json<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, InputError> {
    parse_long_json(text, MAX_VALUES)
}

/// The same, for a type that keeps its values compactly.
pub fn parse_long_json<'a, T: Deserialize<'a>>(
    text: &'a str,
    max_values: usize,
) -> Result<T, InputError> {
    limit_values(text, max_values)?;
    // Tracking the path slows parsing, so it waits for a second run over text that has failed.
    serde_json::from_str(text).map_err(|error| abridged(error.to_string())).map_err(|plain| {
        let traced =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        InputError::Invalid(traced.err().map_or(plain, |error| abridged(error.to_string())))
    })
}

/// Parses `part`, a value within a `document` whose size has been checked. An error names the `path`
/// to it, and the line and the column in the whole document.
pub fn parse_part<'a, T: Deserialize<'a>>(
    document: &str,
    path: &dyn std::fmt::Display,
    part: &'a str,
) -> Result<T, InputError> {
    let mut json = serde_json::Deserializer::from_str(part);
    if let Ok(value) = T::deserialize(&mut json) {
        return Ok(value);
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(part)).map_err(
        |traced| {
            let error = traced.inner();
            let before = &document[..part.as_ptr().addr() - document.as_ptr().addr()];
            let line = before.matches('\n').count() + error.line().max(1);
            let mut column = error.column();
            if error.line() <= 1 {
                column += before.rsplit('\n').next().map_or(0, str::len);
            }
            let message = abridged(error.to_string());
            let problem =
                message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
            let inner = traced.path().to_string();
            let inner = if inner == "." { String::new() } else { format!(".{inner}") };
            InputError::Invalid(abridged(format!(
                "{path}{inner}: {problem} at line {line} column {column}"
            )))
        },
    )
}

/// A parser's message may quote a value of any length, between the path and the line number.
fn abridged(message: String) -> String {
    const KEPT_AT_EACH_END: usize = 300;
    if message.len() <= 2 * KEPT_AT_EACH_END {
        return message;
    }
    let [head, tail] = [KEPT_AT_EACH_END, message.len() - KEPT_AT_EACH_END]
        .map(|at| message.floor_char_boundary(at));
    format!("{}...{}", &message[..head], &message[tail..])
}
