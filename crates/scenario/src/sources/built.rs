//! The files that compilers, frameworks and explorers have left.

use super::{pruned, read};
use serde_json::Value;
use std::path::{Path, PathBuf};
use substate_symbols::Artifact;

fn read_json(path: &Path) -> Result<Value, String> {
    pruned::parse(&read(path)?).map_err(|error| format!("{}: {error}", path.display()))
}

/// `name` picks one of several contracts; `stem` is the file's name without its extension.
pub(super) fn read_artifact(
    path: &Path,
    name: Option<&str>,
    stem: &str,
) -> Result<Artifact, String> {
    let document = read_json(path)?;
    let artifact = Artifact::chosen(&document, name, stem)
        .map_err(|problem| format!("{}: {problem}", path.display()))?;
    match with_hardhat_build(&artifact, path, &document) {
        Ok(completed) => Ok(completed.unwrap_or(artifact)),
        Err(problem) => {
            tracing::warn!("{}: left out its build information: {problem}", path.display());
            Ok(artifact)
        }
    }
}

fn with_hardhat_build(
    artifact: &Artifact,
    path: &Path,
    document: &Value,
) -> Result<Option<Artifact>, String> {
    let Some(build) = hardhat_build(path, document)? else { return Ok(None) };
    let source = document["inputSourceName"].as_str().or(document["sourceName"].as_str());
    let name = format!("{}:{}", source.unwrap_or_default(), artifact.name().unwrap_or_default());
    artifact.merged(&Artifact::chosen(&read_json(&build)?, Some(&name), "")?).map(Some)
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
