//! What the web page needs to know of a type of job, and of one request.

use crate::Json;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

const SHOWN_ITEMS: usize = 3;
/// A hash fits. A longer text is a file's.
const SHOWN_LETTERS: usize = 70;

/// What the web page shows first of a type of job.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Presentation {
    /// The fields that its form starts with.
    pub main_fields: &'static [&'static str],
    /// The columns that a list of its rows starts with; none stands for all.
    pub main_columns: &'static [&'static str],
    /// Whether a verdict of `pass` says that all is well, and not only that the job has ended.
    pub is_test: bool,
}

impl Presentation {
    /// That of a job which measures something in a selection.
    pub const PLAIN: Self =
        Self { main_fields: &["blocks", "address"], main_columns: &[], is_test: false };
}

/// A request in a line, such as `to amsterdam; blocks 19000000-; carry`.
pub fn summary_of(request: &Json) -> String {
    let given = request.iter().filter(|(name, _)| *name != "type").filter_map(|(name, value)| {
        let name = name.replace('_', " ");
        match value {
            Value::Null | Value::Bool(false) => None,
            Value::Array(items) if items.is_empty() => None,
            Value::Number(_) if name == "seed" && value == 0 => None,
            _ => Some([name].into_iter().chain(in_brief(value)).join(" ")),
        }
    });
    given.format("; ").to_string()
}

fn in_brief(value: &Value) -> Option<String> {
    match value {
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) if text.len() <= SHOWN_LETTERS && !text.contains('\n') => {
            Some(text.clone())
        }
        Value::Object(fields) => in_brief(fields.get("name").filter(|name| name.is_string())?),
        Value::Array(items) => {
            let shown = items.iter().take(SHOWN_ITEMS).filter_map(in_brief).collect_vec();
            match items.len() - shown.len() {
                0 => Some(shown.join(", ")),
                1 if shown.is_empty() => None,
                all if shown.is_empty() => Some(format!("({all})")),
                more => Some(format!("{} and {more} more", shown.join(", "))),
            }
        }
        _ => None,
    }
}
