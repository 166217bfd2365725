//! The artifacts that Foundry and Hardhat have built.

use super::read;
use serde_json::Value;
use std::path::{Path, PathBuf};
use substate_symbols::Artifact;

fn read_json(path: &Path) -> Result<Value, String> {
    serde_json::from_str(&read(path)?).map_err(|error| format!("{}: {error}", path.display()))
}

pub(super) fn read_artifact(path: &Path) -> Result<Artifact, String> {
    let artifact = read_json(path)?;
    let build = hardhat_build(path, &artifact)?
        .map(|path| read_json(&path))
        .transpose()?
        .unwrap_or_default();
    let source = artifact["inputSourceName"]
        .as_str()
        .or(artifact["sourceName"].as_str())
        .unwrap_or_default();
    let contract = &build["output"]["contracts"][source]
        [artifact["contractName"].as_str().unwrap_or_default()];
    Artifact::of(&[&artifact, contract, &build["output"]])
        .map_err(|problem| format!("{}: {problem}", path.display()))
}

/// Hardhat keeps layouts and syntax trees apart. Version 3 names that file by an id, and version 2
/// in a file beside the artifact.
fn hardhat_build(path: &Path, artifact: &Value) -> Result<Option<PathBuf>, String> {
    let debug = path.with_extension("dbg.json");
    let candidates = match artifact["buildInfoId"].as_str() {
        Some(id) => {
            let path = std::path::absolute(path).map_err(|error| error.to_string())?;
            path.ancestors()
                .map(|folder| folder.join(format!("build-info/{id}.output.json")))
                .collect()
        }
        None if debug.is_file() => Vec::from_iter(
            read_json(&debug)?["buildInfo"]
                .as_str()
                .map(|build| path.with_file_name(build.replace('\\', "/"))),
        ),
        None => Vec::new(),
    };
    Ok(candidates.into_iter().find(|candidate| candidate.is_file()))
}
