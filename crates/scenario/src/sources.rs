//! Artifacts from the user's files: compiled by solc, or left by Foundry or Hardhat.

use itertools::Itertools;
use serde_json::{Map, Value, json};
use std::{
    collections::HashMap,
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};
use substate_symbols::{Artifact, unknown};

/// Finds artifacts, and compiles each source once.
#[derive(Debug)]
pub struct Sources {
    solc: PathBuf,
    /// solc's output by its input.
    compiled: Mutex<HashMap<String, Arc<Value>>>,
}

fn read(path: &Path) -> Result<String, String> {
    substate_recorder::read_text(path)
        .map_err(|error| format!("{}: {}", path.display(), substate_model::describe(&error)))
}

fn read_json(path: &Path) -> Result<Value, String> {
    serde_json::from_str(&read(path)?).map_err(|error| format!("{}: {error}", path.display()))
}

impl Sources {
    /// `solc` is a path, or a name on the `PATH`.
    pub fn new(solc: PathBuf) -> Self {
        Self { solc, compiled: Mutex::default() }
    }

    /// From `FILE.sol`, `FILE.sol:Name` or an artifact's file. `settings` are solc's.
    pub fn load(
        &self,
        folder: &Path,
        reference: &str,
        settings: &Map<String, Value>,
    ) -> Result<Artifact, String> {
        let (file, name) = reference.rsplit_once(':').filter(|(file, _)| is_solidity(file)).unzip();
        let file = file.unwrap_or(reference);
        let path = folder.join(file.replace('\\', "/"));
        if !is_solidity(file) {
            return read_artifact(&path);
        }
        let absolute =
            std::fs::canonicalize(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let output = self.compile(folder, &absolute, settings)?;
        let own = output["contracts"][absolute.to_string_lossy().as_ref()].as_object();
        let all = own.into_iter().flatten().collect_vec();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let deployable =
            all.iter().filter(|(_, contract)| contract["evm"]["bytecode"]["object"] != "");
        let chosen = all.iter().find(|(own, _)| *own == name.unwrap_or(&stem));
        let mut names = all.iter().map(|(name, _)| name);
        let (name, contract) = match (chosen, name, deployable.exactly_one()) {
            (Some(chosen), ..) | (_, None, Ok(chosen)) => chosen,
            (_, Some(name), _) => return Err(unknown("contract", name, names)),
            _ => return Err(format!("write {file}:Name, with one of: {}", names.join(", "))),
        };
        Artifact::of(&[&json!({ "contractName": name }), contract, &output])
    }

    fn compile(
        &self,
        folder: &Path,
        file: &Path,
        settings: &Map<String, Value>,
    ) -> Result<Arc<Value>, String> {
        let mut settings = settings.clone();
        let parts = ["abi", "evm.bytecode.object", "evm.bytecode.linkReferences", "storageLayout"];
        settings.insert("outputSelection".into(), json!({ "*": { "*": parts, "": ["ast"] } }));
        let sources = json!({ file.to_string_lossy(): { "content": read(file)? } });
        let input =
            json!({ "language": "Solidity", "sources": sources, "settings": settings }).to_string();
        let (key, mut compiled) = (
            format!("{}{input}", folder.display()),
            self.compiled.lock().expect("it is not poisoned"),
        );
        if let Some(output) = compiled.get(&key) {
            return Ok(Arc::clone(output));
        }
        let solc = which::which(&self.solc).map_err(|_| {
            format!(
                "{} is not installed: name the Solidity compiler with --solc, or use an `artifact`",
                self.solc.display()
            )
        })?;
        let run = || {
            let mut stdin = tempfile::tempfile()?;
            stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind())?;
            // These are the user's own files, and an import may lead anywhere among them.
            let arguments = ["--standard-json", "--allow-paths", "/"];
            Command::new(std::path::absolute(&solc)?)
                .args(arguments)
                .current_dir(folder.join("."))
                .stdin(stdin)
                .output()
        };
        let ran = run().map_err(|error| format!("{}: {error}", solc.display()))?;
        let output: Value = serde_json::from_slice(&ran.stdout).map_err(|_| {
            format!("{} failed: {}", solc.display(), String::from_utf8_lossy(&ran.stderr).trim())
        })?;
        let errors = output["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|error| error["severity"] == "error");
        match errors.filter_map(|error| error["formattedMessage"].as_str()).join("") {
            none if none.is_empty() => {
                Ok(Arc::clone(compiled.entry(key).or_insert(Arc::new(output))))
            }
            errors => Err(format!("it does not compile:\n{}", errors.trim_end())),
        }
    }
}

fn is_solidity(file: &str) -> bool {
    Path::new(file).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sol"))
}

fn read_artifact(path: &Path) -> Result<Artifact, String> {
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
