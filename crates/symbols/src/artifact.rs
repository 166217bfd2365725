//! What a compiler says of a contract, from the files of solc, Foundry and Hardhat.

use crate::{Declaration, storage::Layout};
use alloy_json_abi::{JsonAbi, Param};
use alloy_primitives::{Address, Bytes, hex, keccak256};
use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Map, Value};
use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

/// Each part, and where the tools keep it.
const PARTS: [(&str, &[&str]); 5] = [
    ("contractName", &["/contractName"]),
    ("abi", &["/abi"]),
    ("bytecode", &["/bytecode/object", "/evm/bytecode/object", "/bytecode", "/bin"]),
    (
        "linkReferences",
        &["/bytecode/linkReferences", "/evm/bytecode/linkReferences", "/linkReferences"],
    ),
    ("storageLayout", &["/storageLayout", "/storage-layout"]),
];

/// A contract's ABI, init code and storage layout, or some of those. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Artifact(Arc<Parts>);

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parts {
    contract_name: Option<String>,
    abi: JsonAbi,
    bytecode: String,
    link_references: BTreeMap<String, Map<String, Value>>,
    definitions: Definitions,
    #[serde(skip)]
    layout: Option<Layout>,
    /// The same parts, as they are written out.
    #[serde(skip)]
    json: Value,
}

/// What only the syntax tree knows, by canonical name. `None` for a name with two meanings.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Definitions {
    enums: BTreeMap<String, Option<Vec<String>>>,
    aliases: BTreeMap<String, Option<String>>,
}

impl Definitions {
    /// The members of an enum, from a label such as `enum Shop.Tier`; none if they are not known.
    pub(crate) fn members(&self, label: &str) -> &[String] {
        let name = label.strip_prefix("enum ").and_then(|name| name.split('[').next());
        name.and_then(|name| self.enums.get(name)?.as_deref()).unwrap_or_default()
    }

    /// The type behind a user-defined value type.
    pub(crate) fn underlying(&self, label: &str) -> Option<&str> {
        self.aliases.get(label)?.as_deref()
    }

    fn gather(&mut self, node: &Value) {
        fn define<T: PartialEq>(all: &mut BTreeMap<String, Option<T>>, name: &str, new: Option<T>) {
            let is_same = all.get(name).is_none_or(|known| *known == new);
            all.insert(name.into(), new.filter(|_| is_same));
        }
        let text = |value: &Value| value.as_str().map(String::from);
        match (node["nodeType"].as_str(), node["canonicalName"].as_str()) {
            (Some("EnumDefinition"), Some(name)) => {
                let members = node["members"].as_array().into_iter().flatten();
                define(&mut self.enums, name, members.map(|one| text(&one["name"])).collect());
            }
            (Some("UserDefinedValueTypeDefinition"), Some(name)) => {
                let underlying = &node["underlyingType"]["typeDescriptions"]["typeString"];
                define(&mut self.aliases, name, text(underlying));
            }
            _ => node["nodes"].as_array().into_iter().flatten().for_each(|own| self.gather(own)),
        }
    }
}

/// What can be set and called.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Interface {
    /// The contract's name, where the artifact has it.
    pub contract: Option<String>,
    /// `None` without a storage layout.
    pub variables: Option<Vec<Declaration>>,
    /// The constructor's parameters.
    pub constructor: Vec<String>,
    /// Each function, with its parameters.
    pub functions: Vec<String>,
    /// The artifact with only the parts that are used, to be put into a scenario.
    pub artifact: Artifact,
}

impl Artifact {
    /// Takes each part from the first document that has it. A document is an artifact, a bare ABI,
    /// a bare layout, or solc's whole output, which gives the names of enums' members.
    pub fn of(documents: &[&Value]) -> Result<Self, String> {
        let mut json = Map::new();
        let mut definitions = Definitions::default();
        for document in documents {
            let bare =
                [("abi", document.is_array()), ("storageLayout", document["storage"].is_array())];
            let bare =
                bare.into_iter().filter(|(_, is_so)| *is_so).map(|(key, _)| (key, *document));
            let parts = PARTS.iter().filter_map(|(key, places)| {
                Some((*key, places.iter().find_map(|place| document.pointer(place))?))
            });
            for (key, part) in parts.chain(bare).filter(|(_, part)| !part.is_null()) {
                json.entry(key).or_insert_with(|| part.clone());
            }
            let target = &document["metadata"]["settings"]["compilationTarget"];
            if let Some(name) = target.as_object().and_then(|target| target.values().next()) {
                json.entry("contractName").or_insert_with(|| name.clone());
            }
            if let Ok(known) = Definitions::deserialize(&document["definitions"]) {
                definitions.enums.extend(known.enums);
                definitions.aliases.extend(known.aliases);
            }
            let sources = document["sources"].as_object().into_iter().flat_map(Map::values);
            sources.chain([*document]).for_each(|source| definitions.gather(&source["ast"]));
        }
        if !["abi", "bytecode", "storageLayout"].iter().any(|key| json.contains_key(*key)) {
            return Err("it has no `abi`, `bytecode` or `storageLayout`".into());
        }
        json.insert("definitions".into(), serde_json::json!(definitions));
        let json = Value::Object(json);
        // The ABI's parser borrows its strings, which takes text.
        let text = json.to_string();
        let parts =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text));
        let parts: Parts = parts.map_err(|error| {
            let problem = error.to_string();
            problem.split(" at line ").next().unwrap_or_default().to_owned()
        })?;
        let layout = json.get("storageLayout").map(|raw| Layout::parse(raw, &parts.definitions));
        let layout = layout.transpose().map_err(|problem| format!("storageLayout: {problem}"))?;
        Ok(Self(Arc::new(Parts { layout, json, ..parts })))
    }

    /// This one, with what it lacks from another.
    pub fn merged(&self, other: &Self) -> Result<Self, String> {
        Self::of(&[&self.0.json, &other.0.json])
    }

    /// The contract's name.
    pub fn name(&self) -> Option<&str> {
        self.0.contract_name.as_deref()
    }

    /// Whether it can name slots.
    pub fn has_layout(&self) -> bool {
        self.0.layout.is_some()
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
        let mut code = self.0.bytecode.clone();
        for (file, libraries) in &self.0.link_references {
            for library in libraries.keys() {
                let mark = hex::encode(&keccak256(format!("{file}:{library}"))[..17]);
                code = code.replace(&format!("__${mark}$__"), &hex::encode(locate(library)?));
            }
        }
        match code.parse::<Bytes>() {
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
            "description": "An artifact of solc, Foundry or Hardhat; or a bare ABI or storage layout.",
            "type": ["object", "array"],
        })
    }
}
