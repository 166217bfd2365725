//! The placeholders that bytecode has for the addresses of libraries.

use alloy_primitives::{Address, hex, keccak256};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::{collections::BTreeMap, ops::Range};

/// As many characters as an address has digits.
const PLACEHOLDER_LENGTH: usize = 40;

/// The places of libraries in the code, by file and then by name.
#[derive(Debug, Default, Deserialize)]
pub(super) struct Libraries(BTreeMap<String, Map<String, Value>>);

/// Both forms of a placeholder. From 0.5 on, solc writes a hash of `FILE:Name`. Before, it wrote the start of that text.
pub(super) fn placeholders(file: &str, library: &str) -> [String; 2] {
    let name = format!("{file}:{library}");
    [format!("__${}$__", hex::encode(&keccak256(&name)[..17])), format!("__{name:_<36.36}__")]
}

/// The hex digits of the code that one of solc's link references points at.
fn digits_at(place: &Value) -> Option<Range<usize>> {
    let start = usize::try_from(place["start"].as_u64()?).ok()?.checked_mul(2)?;
    Some(start..start.checked_add(PLACEHOLDER_LENGTH)?)
}

impl Libraries {
    pub(super) fn read(json: &Value) -> Result<Self, String> {
        Self::deserialize(json).map_err(|_| "it is not a table of libraries by file".into())
    }

    /// The code, with the address that `locate` finds for each library's name. Of two libraries
    /// with one name, each goes by `FILE:Name`.
    pub(super) fn link(
        &self,
        code: &str,
        locate: impl Fn(&str) -> Result<Address, String>,
    ) -> Result<String, String> {
        let code = self.with_placeholders(code);
        let mut linked = String::new();
        let mut rest = code.as_str();
        while let Some(start) = rest.find("__")
            && let Some(placeholder) = rest.get(start..start + PLACEHOLDER_LENGTH)
        {
            linked += &rest[..start];
            linked += &hex::encode(locate(&self.name_in(placeholder))?);
            rest = &rest[start + PLACEHOLDER_LENGTH..];
        }
        Ok(linked + rest)
    }

    /// Sourcify has zeros in the place of each placeholder, which would pass for an address.
    fn with_placeholders(&self, code: &str) -> String {
        let mut code = code.trim_start_matches("0x").to_owned();
        for (file, libraries) in &self.0 {
            for (library, places) in libraries {
                let [placeholder, _] = placeholders(file, library);
                for place in places.as_array().into_iter().flatten() {
                    if let Some(digits) = digits_at(place)
                        && let Some(written) = code.get(digits.clone())
                        && written.bytes().all(|digit| digit == b'0')
                    {
                        code.replace_range(digits, &placeholder);
                    }
                }
            }
        }
        code
    }

    fn name_in(&self, placeholder: &str) -> String {
        for (file, libraries) in &self.0 {
            for library in libraries.keys() {
                if placeholders(file, library).iter().any(|own| own == placeholder) {
                    let namesakes = self.0.values().filter(|others| others.contains_key(library));
                    return match namesakes.count() {
                        1 => library.clone(),
                        _ => format!("{file}:{library}"),
                    };
                }
            }
        }
        // Truffle and Brownie write the name alone.
        placeholder.trim_matches('_').rsplit(':').next().unwrap_or_default().to_owned()
    }
}
