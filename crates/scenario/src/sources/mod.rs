//! Artifacts from the user's files: compiled here, or left by a compiler, a framework or an explorer.

mod built;
mod cache;
mod compiler;
mod forge;
mod lines;
mod namespaces;
mod place;
mod project;
mod pruned;

use cache::Cache;
use compiler::{Compiler, Language, Problem, Request};
use forge::Forge;
use place::Place;
use serde_json::{Map, Value, json};
use std::{
    collections::HashMap,
    hash::Hash,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};
use substate_symbols::Artifact;

/// Finds artifacts, and compiles a source only if it has changed.
#[derive(Debug)]
pub struct Sources {
    solc: Option<PathBuf>,
    cache: Option<Cache>,
    /// By the program and the folder that it runs in.
    compilers: Memo<[PathBuf; 2], Compiler>,
    /// What forge would ask of the compiler, by the project and the source.
    forge_requests: Memo<[PathBuf; 2], Request>,
    outputs: Memo<String, Arc<Value>>,
}

#[derive(Debug)]
struct Memo<K, V>(Mutex<HashMap<K, V>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: K, make: impl FnOnce() -> Result<V, Problem>) -> Result<V, Problem> {
        let mut known = self.0.lock().expect("it is not poisoned");
        if let Some(value) = known.get(&key) {
            return Ok(value.clone());
        }
        Ok(known.entry(key).or_insert(make()?).clone())
    }
}

struct Compiled {
    request: Request,
    output: Arc<Value>,
}

fn read(path: &Path) -> Result<String, String> {
    substate_files::read_text(path)
        .map_err(|error| format!("{}: {}", path.display(), substate_model::describe(&error)))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// Splits `FILE:Name` or `FILE:PATH:Name` after the first file whose kind is known.
fn split_reference(reference: &str) -> (&str, Option<&str>) {
    let is_known = |file: &str| {
        let file = file.to_ascii_lowercase();
        Language::of(file.as_ref()).is_some()
            || [".json", ".gz", ".zst"].iter().any(|end| file.ends_with(end))
    };
    let colon = reference.match_indices(':').find(|(at, _)| is_known(&reference[..*at]));
    colon.map_or((reference, None), |(at, _)| (&reference[..at], Some(&reference[at + 1..])))
}

impl Sources {
    /// `solc` is a path, or a name on the `PATH`. Without it, a Foundry project gets the compiler
    /// that forge picks, and any other source the `solc` on the `PATH`.
    pub fn new(solc: Option<PathBuf>) -> Self {
        Self {
            solc,
            cache: Cache::of_user(),
            compilers: Memo::new(),
            forge_requests: Memo::new(),
            outputs: Memo::new(),
        }
    }

    /// From a source or an artifact's file, with `:Name` after it to pick one of several contracts.
    /// `settings` are the compiler's, and go before the project's.
    pub fn load(
        &self,
        folder: &Path,
        reference: &str,
        settings: &Map<String, Value>,
    ) -> Result<Artifact, String> {
        let (file, name) = split_reference(reference);
        let path = folder.join(file.replace('\\', "/"));
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let in_file = |problem| format!("{}: {problem}", path.display());
        let artifact = match Language::of(&path) {
            None => built::read_artifact(&path, name, &stem)?,
            Some(language) => {
                let place = Place::of(folder, &path).map_err(|error| in_file(error.to_string()))?;
                let Compiled { request, output } = self.compile(&place, language, settings)?;
                if entries(&output["contracts"][&request.unit]).next().is_none() {
                    return Err(in_file("it has no contract".into()));
                }
                let artifact = Artifact::chosen(&output, name, &stem).map_err(in_file)?;
                let artifact = self.with_namespaces(artifact, &request, &output)?;
                match lines::of(artifact.name().unwrap_or_default(), &request, &output) {
                    Some(lines) => artifact.with_lines(&lines)?,
                    None => artifact,
                }
            }
        };
        if let Some(first) = artifact.unusable().first() {
            let others = artifact.unusable().len() - 1;
            let others = if others > 0 { format!(", and {others} more") } else { String::new() };
            tracing::warn!("{}: left out {first}{others}", path.display());
        }
        Ok(artifact)
    }

    /// As forge would, in a Foundry project. If forge cannot, imports are looked for as elsewhere.
    fn compile(
        &self,
        place: &Place,
        language: Language,
        settings: &Map<String, Value>,
    ) -> Result<Compiled, String> {
        let attempt = |request: Request| {
            let request = request.with(settings, language);
            Ok(Compiled { output: self.output_of(&request)?, request })
        };
        let mut obstacle = None;
        let source = &place.as_named;
        for root in place.roots() {
            let key = [root.to_owned(), source.to_owned()];
            let request = self.forge_requests.get(key, || self.ask_forge(root, source, language));
            match request.and_then(attempt) {
                Ok(compiled) => return Ok(compiled),
                Err(Problem::Code(errors)) => return Err(errors),
                Err(problem) => _ = obstacle.get_or_insert(problem),
            }
        }
        match (self.infer(&place.real, language).and_then(attempt), obstacle) {
            (Ok(compiled), None) => Ok(compiled),
            (Ok(compiled), Some(obstacle)) => {
                let source = source.display();
                tracing::warn!("{source} is compiled without its Foundry settings: {obstacle}");
                Ok(compiled)
            }
            (Err(_), Some(Problem::Imports(errors))) => Err(errors),
            (Err(problem), Some(obstacle)) if problem != obstacle => {
                Err(format!("{problem}\nIts Foundry settings could not be used: {obstacle}"))
            }
            (Err(problem), _) => Err(problem.to_string()),
        }
    }

    fn ask_forge(
        &self,
        root: &Path,
        source: &Path,
        language: Language,
    ) -> Result<Request, Problem> {
        let forge = Forge::at(root)?;
        let program = match self.named_program(language) {
            Some(program) => program.to_owned(),
            None => forge.compiler_for(source, language)?.unwrap_or(language.program().into()),
        };
        forge.request(source, language, self.compiler(&program, root, language)?)
    }

    fn infer(&self, source: &Path, language: Language) -> Result<Request, Problem> {
        let content = read(source).map_err(Problem::Code)?;
        let project = project::Project::around(source).map_err(Problem::Code)?;
        let program = self.named_program(language).unwrap_or(language.program().as_ref());
        let mut input = json!({
            "language": language,
            "sources": { &project.unit: { "content": content } },
            "settings": {},
        });
        if language == Language::Solidity {
            input["settings"]["remappings"] = project.remappings.into();
        }
        Ok(Request {
            compiler: self.compiler(program, &project.root, language)?,
            folder: project.root,
            include_paths: Vec::new(),
            unit: project.unit,
            input,
        })
    }

    fn named_program(&self, language: Language) -> Option<&Path> {
        match language {
            Language::Solidity | Language::Yul => self.solc.as_deref(),
            Language::Vyper => None,
        }
    }

    fn compiler(
        &self,
        program: &Path,
        folder: &Path,
        language: Language,
    ) -> Result<Compiler, Problem> {
        let key = [program.to_owned(), folder.to_owned()];
        self.compilers.get(key, || Compiler::find(program, folder, language))
    }

    fn output_of(&self, request: &Request) -> Result<Arc<Value>, Problem> {
        self.outputs.get(request.identity(), || {
            // A compiler that names no version could be replaced unnoticed.
            let cache = request.compiler.version.as_ref().and(self.cache.as_ref());
            if let Some(output) = cache.and_then(|cache| cache.get(request)) {
                return Ok(Arc::new(output));
            }
            let output = request.run()?;
            if let Some(Err(error)) = cache.map(|cache| cache.put(request, &output)) {
                tracing::debug!("the compiler's output is not cached: {error}");
            }
            Ok(Arc::new(output))
        })
    }

    fn with_namespaces(
        &self,
        artifact: Artifact,
        request: &Request,
        output: &Value,
    ) -> Result<Artifact, String> {
        let name = artifact.name().unwrap_or_default();
        let layout = namespaces::layout(&request.unit, name, &request.input, output, |input| {
            let probe = Request { input, ..request.clone() };
            self.output_of(&probe).map_err(|problem| problem.to_string())
        })?;
        if layout.is_null() {
            return Ok(artifact);
        }
        Artifact::of(&[&layout])?.merged(&artifact)
    }
}
