//! One run of solc or vyper, through standard JSON.

use super::{items, pruned};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::{
    io::{self, Seek, Write},
    path::{Path, PathBuf},
    process::{Command, Output},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(super) enum Language {
    Solidity,
    Yul,
    Vyper,
}

impl Language {
    pub(super) fn of(file: &Path) -> Option<Self> {
        match file.extension()?.to_ascii_lowercase().to_str()? {
            "sol" => Some(Self::Solidity),
            "yul" => Some(Self::Yul),
            "vy" => Some(Self::Vyper),
            _ => None,
        }
    }

    pub(super) const fn program(self) -> &'static str {
        match self {
            Self::Solidity | Self::Yul => "solc",
            Self::Vyper => "vyper",
        }
    }

    fn output_selection(self, unit: &str) -> Value {
        let code = "evm.bytecode.object";
        match self {
            Self::Solidity => {
                // The cache checks imported files against the metadata.
                let parts = [
                    "abi",
                    code,
                    "evm.bytecode.linkReferences",
                    "storageLayout",
                    "metadata",
                    "evm.deployedBytecode.object",
                    "evm.deployedBytecode.sourceMap",
                ];
                json!({ "*": { "": ["ast"] }, unit: { "*": parts } })
            }
            Self::Yul => json!({ unit: { "*": [code] } }),
            Self::Vyper => json!({ unit: ["abi", code, "layout"] }),
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Problem {
    /// A program is missing, or has failed.
    #[error("{0}")]
    Tool(String),
    /// An import is not found, as it may be under other remappings.
    #[error("{0}")]
    Imports(String),
    /// The source is wrong.
    #[error("{0}")]
    Code(String),
}

#[derive(Clone, Debug)]
pub(super) struct Compiler {
    pub(super) program: PathBuf,
    /// The answer to `--version`. The same program may stand for another version tomorrow, as the
    /// shim of a version manager does.
    pub(super) version: Option<String>,
}

impl Compiler {
    /// `program` is a path, or a name on the `PATH`. It will run in `folder`.
    pub(super) fn find(program: &Path, folder: &Path, language: Language) -> Result<Self, Problem> {
        let found = which::which(program).ok().and_then(|found| std::path::absolute(found).ok());
        let program = found.ok_or_else(|| {
            let advice = match language {
                Language::Vyper => "put the Vyper compiler on the PATH",
                _ => "name the Solidity compiler with --solc",
            };
            let program = program.display();
            Problem::Tool(format!("{program} is not installed: {advice}, or use an `artifact`"))
        })?;
        let answer = Command::new(&program).arg("--version").current_dir(folder).output().ok();
        let answer = answer.filter(|answer| answer.status.success());
        let version = answer.and_then(|answer| String::from_utf8(answer.stdout).ok());
        Ok(Self { program, version })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Request {
    pub(super) compiler: Compiler,
    /// Where it runs, and first looks for an import that the input lacks.
    pub(super) folder: PathBuf,
    /// Where it looks next.
    pub(super) include_paths: Vec<PathBuf>,
    /// The compiler's name for the source.
    pub(super) unit: String,
    pub(super) input: Value,
}

impl Request {
    /// With a scenario's settings over its own, and asking for the parts of an artifact.
    pub(super) fn with(mut self, settings: &Map<String, Value>, language: Language) -> Self {
        // A scenario's settings are for solc.
        if language != Language::Vyper {
            self.lay_over(settings, language);
        }
        self.input["settings"]["outputSelection"] = language.output_selection(&self.unit);
        self
    }

    fn lay_over(&mut self, settings: &Map<String, Value>, language: Language) {
        let own = &mut self.input["settings"];
        for (key, value) in settings {
            match key.as_str() {
                "remappings" if language == Language::Yul => {}
                "remappings" => own[key] = items(&own[key]).chain(items(value)).cloned().collect(),
                _ => overlay(&mut own[key], value),
            }
        }
    }

    /// All that the output depends on, but for the files that the compiler reads itself.
    pub(super) fn identity(&self) -> String {
        let Self { compiler, folder, include_paths, input, .. } = self;
        let file = compiler.program.metadata().and_then(|own| Ok((own.len(), own.modified()?)));
        format!("{compiler:?} {:?} {folder:?} {include_paths:?} {input}", file.ok())
    }

    pub(super) fn run(&self) -> Result<Value, Problem> {
        let program = self.compiler.program.display();
        let ran = self.spawn().map_err(|error| Problem::Tool(format!("{program}: {error}")))?;
        let output = pruned::parse(&String::from_utf8_lossy(&ran.stdout)).map_err(|_| {
            let complaint = String::from_utf8_lossy(&ran.stderr);
            Problem::Tool(format!("{program} failed: {}", complaint.trim()))
        })?;
        let errors = items(&output["errors"])
            .filter(|error| error["severity"] == "error")
            .map(describe)
            .join("");
        if errors.is_empty() {
            return Ok(output);
        }
        let message = format!("it does not compile:\n{}", errors.trim_end());
        if errors.contains("\" not found:") {
            return Err(Problem::Imports(message));
        }
        Err(Problem::Code(message))
    }

    fn spawn(&self) -> io::Result<Output> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(self.input.to_string().as_bytes())?;
        stdin.rewind()?;
        let mut command = Command::new(&self.compiler.program);
        command.arg("--standard-json").current_dir(&self.folder).stdin(stdin);
        if self.input["language"] != json!(Language::Vyper) {
            // These are the user's own files, and an import may lead anywhere among them.
            command.args(["--allow-paths", "/"]);
        }
        if !self.include_paths.is_empty() {
            command.arg("--base-path").arg(&self.folder);
        }
        for path in &self.include_paths {
            command.arg("--include-path").arg(path);
        }
        command.output()
    }
}

/// solc starts a message with its kind, and Vyper does not.
fn describe(error: &Value) -> String {
    let message = error["formattedMessage"].as_str().or(error["message"].as_str());
    let message = message.unwrap_or("an error with no message");
    match error["type"].as_str() {
        Some(kind) if !message.contains(kind) => format!("{kind}: {message}"),
        _ => message.into(),
    }
}

fn overlay(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over.clone(),
    }
}
