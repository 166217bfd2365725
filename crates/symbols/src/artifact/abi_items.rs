//! An ABI, item by item, so that one that cannot be read does not take the others with it.

use super::Unusable;
use alloy_json_abi::{AbiItem, JsonAbi};
use serde_json::{Value, json};

pub(super) fn read(json: &Value, unusable: &mut Unusable) -> Result<JsonAbi, String> {
    let items = json.as_array().ok_or("it is not a list")?;
    let mut usable = Vec::new();
    let mut left_out = Vec::new();
    for (index, json) in items.iter().enumerate() {
        match item(json) {
            Ok(item) => usable.push(item),
            Err(problem) => {
                let name = json["name"].as_str().or(json["type"].as_str());
                let name = name.map_or_else(|| format!("item {}", index + 1), String::from);
                left_out.push((format!("{name:.100}").escape_debug().to_string(), problem));
            }
        }
    }
    // Any list would pass for an ABI otherwise.
    let is_of_items = items.iter().any(|json| json["inputs"].is_array());
    if usable.is_empty()
        && !is_of_items
        && let Some((name, problem)) = left_out.first()
    {
        return Err(format!("{name}: {problem}"));
    }
    unusable.extend(left_out);
    Ok(usable.into_iter().collect())
}

fn item(json: &Value) -> Result<AbiItem<'static>, String> {
    let mut fields = match json {
        // As ethers and viem write them.
        Value::String(text) => {
            return AbiItem::parse(text).map_err(|_| format!("{text:.100?} is no signature"));
        }
        Value::Object(fields) => fields.clone(),
        _ => return Err("it is neither an object nor a signature".into()),
    };
    // Early compilers, and people, leave these out.
    if fields.contains_key("inputs") {
        fields.entry("type").or_insert(json!("function"));
    }
    fields.entry("inputs").or_insert(json!([]));
    fields.entry("outputs").or_insert(json!([]));
    fields.entry("anonymous").or_insert(json!(false));
    // The parser borrows its strings, which takes text.
    serde_json::from_str(&Value::Object(fields).to_string()).map_err(|error| {
        let problem = error.to_string();
        format!("{:.200}", problem.split(" at line ").next().unwrap_or_default())
    })
}
