//! What a compiler says of a contract, from the files of compilers, frameworks and explorers.

mod abi_items;
mod definitions;
mod links;
mod output;
mod shapes;
mod source_lines;

pub(crate) use definitions::Definitions;
pub use source_lines::SourceLines;

use crate::{Declaration, storage::Layout, unknown};
use alloy_json_abi::{JsonAbi, Param};
use alloy_primitives::{Address, Bytes};
use itertools::Itertools;
use links::Libraries;
use output::Output;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Map, Value, json};
use shapes::{ABI, BYTECODE, LAYOUT, LIBRARIES, LINES, NAME, Part};
use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

/// A contract's ABI, init code and storage layout, or some of those. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Artifact(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    contract_name: Option<String>,
    abi: JsonAbi,
    bytecode: String,
    libraries: Libraries,
    definitions: Definitions,
    layout: Option<Layout>,
    lines: Option<SourceLines>,
    unusable: Unusable,
    /// All the parts above, as they are written out.
    json: Value,
}

/// Why each part, item of the ABI or variable that was left out cannot be used, by its name.
pub(crate) type Unusable = BTreeMap<String, String>;

/// Gathers the parts that some documents have.
struct Gatherer<'a> {
    documents: &'a [&'a Value],
    json: Map<String, Value>,
    unusable: Unusable,
}

impl Gatherer<'_> {
    /// Reads a part from the first place where it can be read. A failure is only noted, so that
    /// the rest of the artifact can still be used.
    fn take<T>(
        &mut self,
        part: &Part,
        read: impl Fn(&Value, &mut Unusable) -> Result<T, String>,
    ) -> Option<T> {
        for found in self.documents.iter().flat_map(|document| part.candidates(document)) {
            match read(&found, &mut self.unusable) {
                Ok(value) => {
                    self.unusable.remove(part.key);
                    self.json.insert(part.key.into(), found.into_owned());
                    return Some(value);
                }
                Err(problem) => _ = self.unusable.entry(part.key.into()).or_insert(problem),
            }
        }
        None
    }
}

fn problems(unusable: &Unusable) -> impl Iterator<Item = String> {
    let printable = |text: String| text.replace(char::is_control, " ");
    unusable.iter().map(move |(name, problem)| printable(format!("{name}: {problem}")))
}

fn text(value: &Value, _: &mut Unusable) -> Result<String, String> {
    value.as_str().map(String::from).ok_or_else(|| "it is not a string".into())
}

/// What can be set and called.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Interface {
    /// The contract's name, where the artifact has it.
    pub contract: Option<String>,
    /// The variables, or `None` without a storage layout.
    pub variables: Option<Vec<Declaration>>,
    /// The constructor's parameters.
    pub constructor: Vec<String>,
    /// Each function, with its parameters.
    pub functions: Vec<String>,
    /// The parts of the file that cannot be used, each with the reason.
    pub unusable: Vec<String>,
    /// The artifact with only the parts that are used, to be put into a scenario.
    pub artifact: Artifact,
}

impl Artifact {
    /// Takes each part from the first document that has it. A document is an artifact, a bare ABI
    /// or layout, an explorer's answer, or a compiler's whole output. Of that, the contract is taken
    /// that a `contractName` beside it names, or else the only one.
    pub fn of(documents: &[&Value]) -> Result<Self, String> {
        let mut opened = Vec::new();
        for document in documents {
            let document = shapes::unwrapped(document)?;
            opened.push(match Output::of(&document) {
                Some(output) => Cow::Owned(output.choose(document[NAME.key].as_str(), None)?),
                None => document,
            });
        }
        Self::gather(&opened.iter().map(Cow::as_ref).collect_vec())
    }

    /// One contract of a document: `Name` or `PATH:Name`. With no `name`, it is the one that is
    /// called as its file is, which is `stem`, or else the only one that can be deployed.
    pub fn chosen(document: &Value, name: Option<&str>, stem: &str) -> Result<Self, String> {
        if let Some(output) = Output::of(document) {
            let name = name.or(document[NAME.key].as_str());
            return Self::gather(&[&output.choose(name, Some(stem))?]);
        }
        let artifact = Self::of(&[document])?;
        match name.and_then(|name| name.rsplit(':').next()).zip(artifact.name()) {
            Some((name, own)) if name != own => Err(unknown("contract", name, [own])),
            _ => Ok(artifact),
        }
    }

    fn gather(documents: &[&Value]) -> Result<Self, String> {
        let mut parts = Gatherer { documents, json: Map::new(), unusable: Unusable::new() };
        let mut definitions = Definitions::default();
        for document in documents {
            definitions.learn(document);
            parts.unusable.extend(Unusable::deserialize(&document["unusable"]).unwrap_or_default());
        }
        let contract_name = parts.take(&NAME, text);
        let abi = parts.take(&ABI, abi_items::read).unwrap_or_default();
        let bytecode = parts.take(&BYTECODE, text).unwrap_or_default();
        let libraries = parts.take(&LIBRARIES, |json, _| Libraries::read(json)).unwrap_or_default();
        let layout =
            parts.take(&LAYOUT, |json, unusable| Layout::parse(json, &definitions, &abi, unusable));

        let lines = parts.take(&LINES, |json, _| {
            SourceLines::deserialize(json).map_err(|error| error.to_string())
        });

        let Gatherer { mut json, unusable, .. } = parts;
        if ![ABI, BYTECODE, LAYOUT].iter().any(|part| json.contains_key(part.key)) {
            let failure = documents.iter().find_map(|document| output::failure(document));
            let problem = failure.or_else(|| problems(&unusable).next());
            return Err(problem.unwrap_or("it has no `abi`, `bytecode` or `storageLayout`".into()));
        }
        json.insert("definitions".into(), json!(definitions));
        if !unusable.is_empty() {
            json.insert("unusable".into(), json!(unusable));
        }
        Ok(Self(Arc::new(Parts {
            contract_name,
            abi,
            bytecode,
            libraries,
            definitions,
            layout,
            lines,
            unusable,
            json: json.into(),
        })))
    }

    /// This artifact, with what it lacks from another.
    pub fn merged(&self, other: &Self) -> Result<Self, String> {
        Self::of(&[&self.0.json, &other.0.json])
    }

    /// The contract's name.
    pub fn name(&self) -> Option<&str> {
        self.0.contract_name.as_deref()
    }

    /// Whether the artifact has a storage layout, and so can name slots.
    pub fn has_layout(&self) -> bool {
        self.0.layout.is_some()
    }

    /// The line of each instruction, if it was compiled from a source here.
    pub fn lines(&self) -> Option<&SourceLines> {
        self.0.lines.as_ref()
    }

    /// The same artifact, with the line of each instruction.
    pub fn with_lines(&self, lines: &SourceLines) -> Result<Self, String> {
        Self::of(&[&self.0.json, &json!({ LINES.key: lines })])
    }

    /// As JSON, with only what gives names.
    pub fn names_alone(&self) -> Value {
        let mut json = self.0.json.clone();
        if let Some(parts) = json.as_object_mut() {
            parts.retain(|key, _| ![BYTECODE.key, LINES.key].contains(&key.as_str()));
        }
        json
    }

    /// Each thing that was left out, with the reason.
    pub fn unusable(&self) -> Vec<String> {
        problems(&self.0.unusable).collect()
    }

    /// Why a function, an event or a variable is not there: it was left out, or its whole `part` was.
    pub(crate) fn excuse(&self, part: &str, name: &str) -> Option<String> {
        let (name, problem) =
            [name, part].iter().find_map(|key| self.0.unusable.get_key_value(*key))?;
        Some(format!(
            "the artifact's `{name}` cannot be used: {}",
            problem.replace(char::is_control, " ")
        ))
    }

    pub(crate) fn abi(&self) -> &JsonAbi {
        &self.0.abi
    }

    pub(crate) fn layout(&self) -> Option<&Layout> {
        self.0.layout.as_ref()
    }

    pub(crate) fn definitions(&self) -> &Definitions {
        &self.0.definitions
    }

    pub(crate) fn constructor(&self) -> &[Param] {
        self.0.abi.constructor().map_or(&[], |constructor| &constructor.inputs)
    }

    /// The init code, linked with the libraries that `locate` finds by name.
    pub fn init_code(
        &self,
        locate: impl Fn(&str) -> Result<Address, String>,
    ) -> Result<Bytes, String> {
        if let Some(excuse) = self.excuse(BYTECODE.key, "constructor") {
            return Err(excuse);
        }
        match self.0.libraries.link(self.0.bytecode.trim(), locate)?.parse::<Bytes>() {
            Ok(code) if code.is_empty() => {
                Err("it has no bytecode, as an interface has none".into())
            }
            code => code.map_err(|error| format!("its bytecode is not hexadecimal: {error}")),
        }
    }

    /// What can be set and called.
    pub fn interface(&self) -> Interface {
        let declared =
            |param: &Param| format!("{} {}", param.selector_type(), param.name).trim().to_owned();
        Interface {
            artifact: self.clone(),
            unusable: self.unusable(),
            contract: self.0.contract_name.clone(),
            variables: self.layout().map(Layout::declarations),
            constructor: self.constructor().iter().map(declared).collect(),
            functions: Vec::from_iter(self.abi().functions().map(|function| {
                format!("{}({})", function.name, function.inputs.iter().map(declared).join(", "))
            })),
        }
    }
}

impl PartialEq for Artifact {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.json == other.0.json
    }
}

impl Eq for Artifact {}

impl Serialize for Artifact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Artifact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::of(&[&Value::deserialize(deserializer)?]).map_err(D::Error::custom)
    }
}

impl JsonSchema for Artifact {
    fn schema_name() -> Cow<'static, str> {
        "Artifact".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "An artifact of a compiler, a framework or an explorer; or a bare ABI or storage layout.",
            "type": ["object", "array"],
        })
    }
}
