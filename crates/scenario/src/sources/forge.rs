//! Asking forge how it would compile a source.
//!
//! Remappings, profiles, restrictions and what each version of solc takes are forge's to work out.
//! No command prints the result for one file without compiling it. So `forge build` gets a stand-in
//! for the compiler, which saves what it is asked and stops the build. Nothing is downloaded, and
//! nothing is written into the project.

use super::{Compiler, Language, Problem, Request, entries, items, read};
use serde_json::Value;
use std::{
    env,
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Output},
};

/// A compiler that only saves its input. It keeps to the shell's own commands, as the `PATH` may
/// have no others.
const STAND_IN: &str = r#"#!/bin/sh
for argument; do
  if [ "$argument" = --version ]; then printf %s "$SUBSTATE_COMPILER_VERSION"; exit; fi
done
printf '%s\n' "$@" > "$0.$$.arguments"
command -p cat > "$0.$$.input"
exit 1
"#;

pub(super) struct Forge<'a> {
    program: PathBuf,
    root: &'a Path,
}

fn failure(error: io::Error) -> Problem {
    Problem::Tool(format!("forge: {error}"))
}

fn complaint(output: &Output) -> Problem {
    let text = String::from_utf8_lossy(&output.stderr);
    Problem::Tool(format!("forge says: {}", text.trim().trim_start_matches("Error: ")))
}

impl<'a> Forge<'a> {
    pub(super) fn at(root: &'a Path) -> Result<Self, Problem> {
        let program = which::which("forge").ok().and_then(|own| std::path::absolute(own).ok());
        let program = program.ok_or_else(|| Problem::Tool("forge is not on the PATH".into()))?;
        Ok(Self { program, root })
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments).arg("--root").arg(self.root).current_dir(self.root).envs([
            ("FOUNDRY_OFFLINE", "true"),
            ("FOUNDRY_FORCE", "false"),
            ("FOUNDRY_SKIP", "[]"),
            ("FOUNDRY_LINT_LINT_ON_BUILD", "false"),
            ("NO_COLOR", "1"),
            // Even offline, a build would have git fetch the submodules that are missing.
            ("GIT_DIR", "/dev/null"),
        ]);
        command
    }

    fn unit(&self, source: &Path) -> String {
        source.strip_prefix(self.root).unwrap_or(source).display().to_string()
    }

    /// Where the project has its sources and its libraries.
    pub(super) fn source_folders(&self) -> Result<Vec<PathBuf>, Problem> {
        let config = answer(&mut self.command(&["config", "--json"]))?;
        let folders =
            items(&config["libs"]).chain(["src", "test", "script"].map(|key| &config[key]));
        Ok(folders.filter_map(Value::as_str).map(|folder| self.root.join(folder)).collect())
    }

    /// The compiler that forge picks for a source, if that is installed.
    pub(super) fn compiler_for(
        &self,
        source: &Path,
        language: Language,
    ) -> Result<Option<PathBuf>, Problem> {
        let config = answer(&mut self.command(&["config", "--json"]))?;
        let is_vyper = language == Language::Vyper;
        let pinned = if is_vyper { &config["vyper"]["path"] } else { &config["solc"] }.as_str();
        if let Some(path) = pinned.map(|own| self.root.join(own)).filter(|path| path.is_file()) {
            return Ok(Some(path));
        }
        if is_vyper {
            return Ok(pinned.map(PathBuf::from));
        }
        let installed = self.version_for(source).and_then(|version| installed_solc(&version));
        if let (Some(version), None) = (pinned, &installed) {
            tracing::warn!(
                "forge has not installed solc {version}, so the solc on the PATH stands in for it"
            );
        }
        Ok(installed)
    }

    /// The version of solc in a build of the whole project, or else in one of this source alone.
    fn version_for(&self, source: &Path) -> Option<String> {
        let unit = self.unit(source);
        [&[][..], &["FOUNDRY_SRC", "FOUNDRY_TEST", "FOUNDRY_SCRIPT"]].iter().find_map(|narrowed| {
            let mut command = self.command(&["compiler", "resolve", "--json", "-vv"]);
            let languages = answer(command.envs(narrowed.iter().map(|name| (name, &unit)))).ok()?;
            let builds = entries(&languages).flat_map(|(_, builds)| items(builds));
            let own = builds.filter(|build| items(&build["paths"]).any(|path| *path == unit));
            Some(own.last()?["version"].as_str()?.to_owned())
        })
    }

    /// What forge would ask of this compiler.
    pub(super) fn request(
        &self,
        source: &Path,
        language: Language,
        compiler: Compiler,
    ) -> Result<Request, Problem> {
        let scratch = tempfile::tempdir().map_err(failure)?;
        let stand_in = scratch.path().join("compiler");
        fs::write(&stand_in, STAND_IN).map_err(failure)?;
        fs::set_permissions(&stand_in, Permissions::from_mode(0o700)).map_err(failure)?;

        let mut build = self.command(&["build"]);
        build.arg(source).arg("--use").arg(&stand_in);
        build.arg("--out").arg(scratch.path().join("out"));
        build.arg("--cache-path").arg(scratch.path().join("cache"));
        build.env("SUBSTATE_COMPILER_VERSION", compiler.version.as_deref().unwrap_or_default());
        if language == Language::Vyper {
            build.env("FOUNDRY_VYPER_PATH", &stand_in);
        }
        let built = build.output().map_err(failure)?;

        let unit = self.unit(source);
        for entry in fs::read_dir(scratch.path()).map_err(failure)? {
            let path = entry.map_err(failure)?.path();
            if path.extension().is_none_or(|extension| extension != "input") {
                continue;
            }
            let input = serde_json::from_str(&read(&path).map_err(Problem::Tool)?);
            let input: Value = input.map_err(|error| failure(error.into()))?;
            if input["sources"].get(&unit).is_some() {
                let arguments = read(&path.with_extension("arguments")).map_err(Problem::Tool)?;
                return Ok(Request {
                    compiler,
                    folder: self.root.into(),
                    include_paths: self.include_paths(&arguments),
                    unit,
                    input: for_scenarios(input),
                });
            }
        }
        Err(complaint(&built))
    }

    /// `arguments` has one on each line.
    fn include_paths(&self, arguments: &str) -> Vec<PathBuf> {
        let pairs = arguments.lines().zip(arguments.lines().skip(1));
        let paths = pairs.filter(|(flag, _)| *flag == "--include-path");
        paths.map(|(_, path)| self.root.join(path)).collect()
    }
}

fn answer(command: &mut Command) -> Result<Value, Problem> {
    let output = command.output().map_err(failure)?;
    serde_json::from_slice(&output.stdout).map_err(|_| complaint(&output))
}

/// Where forge's version manager, svm, keeps a version.
fn installed_solc(version: &str) -> Option<PathBuf> {
    let home = env::home_dir()?;
    let data = env::var_os("XDG_DATA_HOME").map_or(home.join(".local/share"), PathBuf::from);
    let folders =
        [home.join(".svm"), data.join("svm"), home.join("Library/Application Support/svm")];
    let programs = folders.map(|folder| folder.join(format!("{version}/solc-{version}")));
    programs.into_iter().find(|program| program.is_file())
}

fn for_scenarios(mut input: Value) -> Value {
    if let Some(settings) = input["settings"].as_object_mut() {
        // A scenario links its own libraries, as the project's addresses are of another chain.
        settings.shift_remove("libraries");
        settings.shift_remove("modelChecker");
    }
    for source in input["sources"].as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        if let Some(text) = source["content"].as_str().and_then(|own| own.strip_prefix('\u{feff}'))
        {
            source["content"] = text.into();
        }
    }
    input
}
