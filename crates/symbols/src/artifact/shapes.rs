//! Where each tool keeps the parts of an artifact.

use crate::storage::has_slot;
use serde_json::Value;
use std::borrow::Cow;

/// A part of an artifact, such as its ABI.
pub(super) struct Part {
    /// The part's key in the artifacts that we write.
    pub(super) key: &'static str,
    /// Where documents have the part, as JSON pointers.
    places: &'static [&'static str],
    /// The part, from a document that is nothing else or that no pointer describes.
    elsewhere: fn(&Value) -> Option<&Value>,
}

pub(super) const NAME: Part = Part {
    key: "contractName",
    places: &["/contractName", "/ContractName", "/compilation/name"],
    elsewhere: |document| {
        let places = ["/metadata/settings/compilationTarget", "/settings/compilationTarget"];
        places.iter().find_map(|place| document.pointer(place)?.as_object()?.values().next())
    },
};

pub(super) const ABI: Part = Part {
    key: "abi",
    places: &["/abi", "/ABI", "/output/abi", "/metadata/output/abi", "/compilerOutput/abi"],
    // Before 0.5, solc-js called it `interface`. Vyper has source text under that key.
    elsewhere: |document| match &document["interface"] {
        _ if document.is_array() => Some(document),
        interface => interface.as_str()?.starts_with('[').then_some(interface),
    },
};

pub(super) const BYTECODE: Part = Part {
    key: "bytecode",
    places: &[
        "/bytecode/object",
        "/evm/bytecode/object",
        "/data/bytecode/object",
        "/compilerOutput/evm/bytecode/object",
        "/deploymentBytecode/bytecode",
        "/creationBytecode/recompiledBytecode",
        "/bytecode",
        "/bin",
        "/unlinked_binary",
    ],
    elsewhere: |_| None,
};

pub(super) const LIBRARIES: Part = Part {
    key: "linkReferences",
    places: &[
        "/bytecode/linkReferences",
        "/evm/bytecode/linkReferences",
        "/data/bytecode/linkReferences",
        "/compilerOutput/evm/bytecode/linkReferences",
        "/creationBytecode/linkReferences",
        "/linkReferences",
    ],
    elsewhere: |_| None,
};

pub(super) const LAYOUT: Part = Part {
    key: "storageLayout",
    places: &["/storageLayout", "/storage-layout", "/layout"],
    elsewhere: |document| {
        let is_variable = |entry: &Value| has_slot(entry) && entry["type"].is_string();
        let is_layout = document["storage"].is_array()
            || document["storage_layout"].is_object()
            || document.as_object()?.values().any(is_variable);
        is_layout.then_some(document)
    },
};

pub(super) const LINES: Part =
    Part { key: "sourceLines", places: &["/sourceLines"], elsewhere: |_| None };

impl Part {
    /// What a document has in the places of this part, the likeliest first.
    pub(super) fn candidates<'a>(
        &self,
        document: &'a Value,
    ) -> impl Iterator<Item = Cow<'a, Value>> + use<'a> {
        let placed = self.places.iter().filter_map(|place| document.pointer(place));
        placed.chain((self.elsewhere)(document)).filter(|part| !part.is_null()).map(unquoted)
    }
}

/// Explorers and early versions of solc put JSON into a string.
fn unquoted(value: &Value) -> Cow<'_, Value> {
    let text = value.as_str().filter(|text| text.trim_start().starts_with(['[', '{']));
    text.and_then(|text| serde_json::from_str(text).ok()).map_or(Cow::Borrowed(value), Cow::Owned)
}

/// The artifact in an answer of Etherscan's API, or else the document itself.
pub(super) fn unwrapped(document: &Value) -> Result<Cow<'_, Value>, String> {
    if document.get("status").is_none() || document.get("result").is_none() {
        return Ok(unquoted(document));
    }
    let result = &document["result"];
    let contract = if result[0].get("ABI").is_some() { &result[0] } else { result };
    let abi = contract.get("ABI").unwrap_or(contract);
    match &*unquoted(abi) {
        Value::Array(_) => Ok(unquoted(contract)),
        _ => Err(format!("the explorer has answered {:.200}", abi.to_string())),
    }
}
