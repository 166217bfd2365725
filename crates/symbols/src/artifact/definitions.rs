use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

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

    /// Adds what a document has: syntax trees, or the definitions that we have written out.
    pub(super) fn learn(&mut self, document: &Value) {
        if let Ok(known) = Self::deserialize(&document["definitions"]) {
            self.enums.extend(known.enums);
            self.aliases.extend(known.aliases);
        }
        let sources = document["sources"].as_object().into_iter().flat_map(Map::values);
        for source in sources.chain([document]) {
            let trees = ["/ast", "/AST", "/0/source_file/ast"].iter();
            trees.filter_map(|place| source.pointer(place)).for_each(|tree| self.gather(tree));
        }
    }

    fn gather(&mut self, node: &Value) {
        fn define<T: PartialEq>(all: &mut BTreeMap<String, Option<T>>, name: &str, new: Option<T>) {
            let is_same = all.get(name).is_none_or(|known| *known == new);
            all.insert(name.into(), if is_same { new } else { None });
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
