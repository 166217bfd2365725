use crate::{Artifact, Symbols};
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Artifacts by the address of their contract. One under any other key gives only its ABI, which
/// then serves for every contract.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, Artifact>")]
pub struct Names(BTreeMap<String, Artifact>);

impl TryFrom<BTreeMap<String, Artifact>> for Names {
    type Error = String;

    fn try_from(entries: BTreeMap<String, Artifact>) -> Result<Self, String> {
        entries.into_iter().try_fold(Self::default(), |mut names, (key, artifact)| {
            let address = key.starts_with("0x").then(|| key.parse()).transpose();
            names.add(address.map_err(|_| format!("{key:.100?} is not an address"))?, artifact)?;
            Ok(names)
        })
    }
}

impl Names {
    /// Several files for one address, such as an ABI and a layout, are put together.
    pub fn add(&mut self, address: Option<Address>, artifact: Artifact) -> Result<(), String> {
        let key =
            address.map_or_else(|| format!("abi-{}", self.0.len()), |own| format!("{own:#x}"));
        let merged = self.0.get(&key).map(|known| known.merged(&artifact)).transpose()?;
        self.0.insert(key, merged.unwrap_or(artifact));
        Ok(())
    }

    /// Each artifact, with its contract if it has one.
    pub fn iter(&self) -> impl Iterator<Item = (Option<Address>, &Artifact)> {
        self.0.iter().map(|(key, artifact)| (key.parse().ok(), artifact))
    }

    /// A contract is called as its artifact calls it, unless another has taken that name.
    pub fn symbols(&self) -> Symbols {
        let mut symbols = Symbols::default();
        for (address, artifact) in self.iter() {
            symbols.add(address, artifact);
            if let Some((address, name)) = address.zip(artifact.name()) {
                symbols.book.add(name, address).ok();
            }
        }
        symbols
    }
}
