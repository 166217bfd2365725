//! The source line of each instruction, from solc's source map and the files that it has read.

use super::{Request, entries};
use alloy_primitives::Bytes;
use serde_json::Value;
use std::path::Path;
use substate_symbols::SourceLines;

/// The characters that stand for the address of a library that is not linked yet.
const PLACEHOLDER_LENGTH: usize = 40;

/// `None` unless the output maps the deployed code of the contract with this name.
pub(super) fn of(name: &str, request: &Request, output: &Value) -> Option<SourceLines> {
    let deployed = &output["contracts"][&request.unit][name]["evm"]["deployedBytecode"];
    let source_map = deployed["sourceMap"].as_str().filter(|map| !map.is_empty())?;
    let mut digits = deployed["object"].as_str()?.to_owned();
    while let Some(start) = digits.find("__") {
        digits.get(start..start + PLACEHOLDER_LENGTH)?;
        digits.replace_range(start..start + PLACEHOLDER_LENGTH, &"0".repeat(PLACEHOLDER_LENGTH));
    }
    let here = std::env::current_dir().unwrap_or_default();
    let sources = entries(&output["sources"]).filter_map(|(unit, source)| {
        let mut folders = [&request.folder].into_iter().chain(&request.include_paths);
        let text = match request.input["sources"][unit]["content"].as_str() {
            Some(given) => given.to_owned(),
            None => folders.find_map(|folder| std::fs::read_to_string(folder.join(unit)).ok())?,
        };
        let path = Path::new(unit).strip_prefix(&here).unwrap_or(unit.as_ref());
        Some((source["id"].as_u64()?, (path.display().to_string(), text)))
    });
    Some(SourceLines::new(&digits.parse::<Bytes>().ok()?, source_map, &sources.collect()))
}
