//! A compiler's whole output, which has many contracts.

use super::{BYTECODE, Definitions, LIBRARIES, NAME, links::placeholders};
use crate::unknown;
use itertools::Itertools;
use serde_json::{Map, Value, json};
use std::path::Path;

/// How many names a message lists.
const MAX_LISTED: usize = 50;

pub(super) struct Output<'a> {
    /// The whole output, which has the syntax trees and the errors.
    whole: &'a Value,
    contracts: Vec<Contract<'a>>,
}

struct Contract<'a> {
    file: &'a str,
    name: &'a str,
    parts: &'a Value,
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Why the output of a compiler that has failed lacks code.
pub(super) fn failure(output: &Value) -> Option<String> {
    let mut errors = output["errors"].as_array()?.iter();
    let message = errors.find(|error| error["severity"] == "error")?["message"].as_str()?;
    Some(format!("the compiler has failed: {message:.200}"))
}

impl<'a> Output<'a> {
    /// Reads standard JSON, `--combined-json`, build information, Vyper's `combined_json`, or Ape's
    /// manifest.
    pub(super) fn of(document: &'a Value) -> Option<Self> {
        let is_wrapped = document["output"]["contracts"].is_object();
        let whole = if is_wrapped { &document["output"] } else { document };
        let mut contracts = Vec::new();
        for (key, value) in entries(&whole["contracts"]) {
            let is_combined = value["bin"].is_string()
                || value["bytecode"].is_string()
                || value["abi"].is_string()
                || value["abi"].is_array()
                || value.get("storage-layout").is_some();
            if is_combined {
                let (file, name) = key.rsplit_once(':').unwrap_or(("", key));
                contracts.push(Contract { file, name, parts: value });
                continue;
            }
            for (name, parts) in entries(value) {
                // `forge build --json` has a list, with an entry for each version of solc.
                let parts = parts.pointer("/0/contract").unwrap_or(parts);
                contracts.push(Contract { file: key, name, parts });
            }
        }
        for (file, parts) in entries(whole).filter(|(file, _)| file.ends_with(".vy")) {
            let name = Path::new(file).file_stem().and_then(|stem| stem.to_str()).unwrap_or(file);
            contracts.push(Contract { file, name, parts });
        }
        for (name, parts) in entries(&whole["contractTypes"]) {
            let file = parts["sourceId"].as_str().unwrap_or_default();
            contracts.push(Contract { file, name, parts });
        }
        if contracts.is_empty() {
            return None;
        }
        Some(Self { whole, contracts })
    }

    /// One contract as an artifact, with what only the whole knows of it.
    pub(super) fn choose(&self, name: Option<&str>, stem: Option<&str>) -> Result<Value, String> {
        let contract = self.find(name, stem)?;
        let mut definitions = Definitions::default();
        definitions.learn(self.whole);
        let mut parts = contract.parts.as_object().cloned().unwrap_or_default();
        parts.insert(NAME.key.into(), contract.name.into());
        parts.insert("definitions".into(), json!(definitions));
        parts.insert(LIBRARIES.key.into(), self.libraries_of(contract));
        if let Some(failure) = failure(self.whole) {
            parts.insert("unusable".into(), json!({ BYTECODE.key: failure }));
        }
        Ok(parts.into())
    }

    fn find(&self, name: Option<&str>, stem: Option<&str>) -> Result<&Contract<'a>, String> {
        let all = || self.contracts.iter();
        let called = |name: &str| {
            let has_whole_path = |own: &&Contract<'_>| format!("{}:{}", own.file, own.name) == name;
            match all().find(has_whole_path) {
                Some(own) => vec![own],
                None => all().filter(|own| own.is_called(name)).collect_vec(),
            }
        };
        let mut candidates = name.or(stem).map(called).unwrap_or_default();
        if candidates.is_empty() {
            if let Some(name) = name {
                return Err(unknown("contract", name, all().map(|own| own.name)));
            }
            candidates = all().filter(|own| !own.code().is_empty()).collect();
        }
        if candidates.is_empty() {
            candidates = all().collect();
        }
        if let [only] = candidates[..] {
            return Ok(only);
        }
        let has_twins = !candidates.iter().map(|own| own.name).all_unique();
        let names = candidates.iter().take(MAX_LISTED).map(|own| match has_twins {
            true => format!("{}:{}", own.file, own.name),
            false => own.name.into(),
        });
        let names = names.map(|name| name.escape_debug().to_string()).join(", ");
        let how = if stem.is_some() { "write FILE:Name" } else { "add `contractName`" };
        Err(format!("it has {} contracts; {how}, with one of: {names}", candidates.len()))
    }

    /// The libraries that a contract needs. `--combined-json` does not list them, but its
    /// placeholders are made from their names.
    fn libraries_of(&self, contract: &Contract<'_>) -> Value {
        let code = contract.code();
        let mut libraries = Value::Object(Map::new());
        if !code.contains("__") {
            return libraries;
        }
        for other in &self.contracts {
            if placeholders(other.file, other.name).iter().any(|own| code.contains(own)) {
                libraries[other.file][other.name] = json!([]);
            }
        }
        libraries
    }
}

impl Contract<'_> {
    fn is_called(&self, name: &str) -> bool {
        match name.rsplit_once(':') {
            Some((file, name)) => self.name == name && Path::new(self.file).ends_with(file),
            None => self.name == name,
        }
    }

    /// The init code as hex digits, which is empty for an interface or an abstract contract.
    fn code(&self) -> String {
        let code = BYTECODE.candidates(self.parts).next().unwrap_or_default();
        code.as_str().unwrap_or_default().trim_start_matches("0x").into()
    }
}
