//! Artifacts from the user's files: compiled by solc, or left by Foundry or Hardhat.

mod built;
mod namespaces;
mod project;

use itertools::Itertools;
use project::Project;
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
    /// solc's output, by its folder and its input.
    compiled: Mutex<HashMap<(PathBuf, String), Arc<Value>>>,
}

fn read(path: &Path) -> Result<String, String> {
    substate_files::read_text(path)
        .map_err(|error| format!("{}: {}", path.display(), substate_model::describe(&error)))
}

fn is_solidity(file: &str) -> bool {
    Path::new(file).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sol"))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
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
            return built::read_artifact(&path);
        }
        let content = read(&path)?;
        let project = Project::around(&path)?;
        let mut input = json!({ "language": "Solidity", "sources": { &project.unit: { "content": content } }, "settings": settings });
        let remappings = project
            .remappings
            .iter()
            .map(|line| json!(line))
            .chain(items(&input["settings"]["remappings"]).cloned());
        input["settings"]["remappings"] = remappings.collect();
        let parts = ["abi", "evm.bytecode.object", "evm.bytecode.linkReferences", "storageLayout"];
        input["settings"]["outputSelection"] =
            json!({ "*": { "": ["ast"] }, &project.unit: { "*": parts } });

        let output = self.compile(&project.root, &input)?;
        let all =
            output["contracts"][&project.unit].as_object().into_iter().flatten().collect_vec();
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
        let layout = namespaces::layout(&project.unit, name, input, &output, |input| {
            self.compile(&project.root, input)
        })?;
        Artifact::of(&[
            &json!({ "contractName": name, "storageLayout": layout }),
            contract,
            &output,
        ])
    }

    fn compile(&self, folder: &Path, input: &Value) -> Result<Arc<Value>, String> {
        let key = (folder.to_owned(), input.to_string());
        let mut compiled = self.compiled.lock().expect("it is not poisoned");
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
            stdin.write_all(key.1.as_bytes()).and_then(|()| stdin.rewind())?;
            // These are the user's own files, and an import may lead anywhere among them.
            let arguments = ["--standard-json", "--allow-paths", "/"];
            Command::new(std::path::absolute(&solc)?)
                .args(arguments)
                .current_dir(folder)
                .stdin(stdin)
                .output()
        };
        let ran = run().map_err(|error| format!("{}: {error}", solc.display()))?;
        let output: Value = serde_json::from_slice(&ran.stdout).map_err(|_| {
            format!("{} failed: {}", solc.display(), String::from_utf8_lossy(&ran.stderr).trim())
        })?;
        let errors = items(&output["errors"]).filter(|error| error["severity"] == "error");
        let errors = errors
            .filter_map(|error| error["formattedMessage"].as_str().or(error["message"].as_str()))
            .join("");
        if !errors.is_empty() {
            return Err(format!("it does not compile:\n{}", errors.trim_end()));
        }
        Ok(Arc::clone(compiled.entry(key).or_insert(Arc::new(output))))
    }
}
