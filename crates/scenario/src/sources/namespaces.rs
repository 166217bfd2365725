//! Storage in the namespaces of ERC-7201, which solc leaves out of a contract's layout.
//!
//! solc is asked again, for a contract that has each such struct as a variable. Their members
//! then join the layout at their namespaces' slots.

use super::items;
use alloy_primitives::{U256, keccak256};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;

const TAG: &str = "@custom:storage-location erc7201:";
const PROBE: &str = "SubstateNamespaces";

fn slot_of(namespace: &str) -> U256 {
    let before = U256::from_be_bytes(keccak256(namespace).0).wrapping_sub(U256::ONE);
    U256::from_be_bytes(keccak256(before.to_be_bytes::<32>()).0) & !U256::from(0xff)
}

/// A contract's layout with its namespaces and those of its bases; null if there are none.
pub(super) fn layout(
    unit: &str,
    name: &str,
    input: &Value,
    output: &Value,
    compile: impl FnOnce(Value) -> Result<Arc<Value>, String>,
) -> Result<Value, String> {
    let sources = output["sources"].as_object().into_iter().flatten();
    let contracts = sources
        .flat_map(|(file, source)| items(&source["ast"]["nodes"]).map(move |node| (file, node)))
        .collect_vec();
    let own = contracts.iter().find(|(file, node)| *file == unit && node["name"] == name);
    let bases = own.into_iter().flat_map(|(_, node)| items(&node["linearizedBaseContracts"]));
    let bases = bases.filter_map(|id| contracts.iter().find(|(_, node)| node["id"] == *id));
    let structs =
        bases.flat_map(|(file, base)| items(&base["nodes"]).map(move |node| (file, base, node)));
    let namespaces = Vec::from_iter(
        structs.filter(|(.., node)| node["nodeType"] == "StructDefinition").filter_map(
            |(file, base, node)| {
                let namespace = node["documentation"]["text"]
                    .as_str()?
                    .split_once(TAG)?
                    .1
                    .split_whitespace()
                    .next()?;
                Some((slot_of(namespace), file, base["name"].as_str()?, node["name"].as_str()?))
            },
        ),
    );
    if namespaces.is_empty() {
        return Ok(Value::Null);
    }

    let (imports, variables): (String, String) = (namespaces.iter().enumerate())
        .map(|(index, (_, file, base, kind))| {
            (
                format!("import {{{base} as B{index}}} from {};", json!(file)),
                format!("B{index}.{kind} n{index};"),
            )
        })
        .unzip();
    let mut input = input.clone();
    input["sources"][PROBE] =
        json!({ "content": format!("{imports} contract {PROBE} {{ {variables} }}") });
    // Types are known by their place in the syntax tree, so both layouts come from this one run.
    input["settings"]["outputSelection"] = json!({ unit: { name: ["storageLayout", "metadata"] }, PROBE: { PROBE: ["storageLayout"] } });
    let output = compile(input)?;
    let [own, probe] = [&output["contracts"][unit][name], &output["contracts"][PROBE][PROBE]]
        .map(|contract| &contract["storageLayout"]);

    let slot = |member: &Value| U256::deserialize(&member["slot"]).unwrap_or_default();
    let members =
        namespaces.iter().zip(items(&probe["storage"])).flat_map(|((start, ..), variable)| {
            items(&probe["types"][variable["type"].as_str().unwrap_or_default()]["members"]).map(
                |member| {
                    let mut moved = member.clone();
                    moved["slot"] = start.wrapping_add(slot(member)).to_string().into();
                    moved
                },
            )
        });
    let types = [own, probe]
        .into_iter()
        .flat_map(|layout| layout["types"].as_object().cloned().unwrap_or_default());
    Ok(
        json!({ "storage": Value::from_iter(items(&own["storage"]).cloned().chain(members).sorted_by_key(slot)), "types": Value::from_iter(types) }),
    )
}
