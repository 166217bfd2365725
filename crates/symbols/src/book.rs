use crate::unknown;
use alloy_primitives::{Address, map::AddressMap};
use indexmap::IndexMap;
use itertools::Itertools;

/// The names of accounts and contracts.
#[derive(Clone, Debug, Default)]
pub struct Book {
    addresses: IndexMap<String, Address>,
    /// The first name of each.
    names: AddressMap<String>,
}

impl Book {
    /// Adds a name, which must be new and fit into a path.
    pub fn add(&mut self, name: &str, address: Address) -> Result<(), String> {
        if !is_name(name) {
            return Err(format!("{name:?} is no name: use a letter, then letters, digits or `_`"));
        }
        if self.addresses.contains_key(name) {
            return Err(format!("the name `{name}` is taken"));
        }
        self.addresses.insert(name.into(), address);
        self.names.entry(address).or_insert_with(|| name.into());
        Ok(())
    }

    /// The address that a name, or forty hex digits, stand for.
    pub fn address(&self, text: &str) -> Result<Address, String> {
        match self.addresses.get(text) {
            Some(address) => Ok(*address),
            None if ["0", "0x0"].contains(&text) => Ok(Address::ZERO),
            None if text.starts_with(|first: char| first.is_ascii_digit()) => (text.parse())
                .map_err(|_| format!("{text:.100} is not an address: 0x and 40 hex digits")),
            None => Err(unknown("account or contract", text, self.addresses.keys())),
        }
    }

    /// Every name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.addresses.keys().map(String::as_str)
    }

    /// Each account that has a name, with its first.
    pub fn accounts(&self) -> impl Iterator<Item = (Address, &str)> {
        self.addresses.iter().map(|(name, address)| (*address, name.as_str())).unique_by(|it| it.0)
    }

    /// Its name, or else its hex digits.
    pub fn name(&self, address: Address) -> String {
        self.names.get(&address).cloned().unwrap_or_else(|| format!("{address:#x}"))
    }

    /// Replaces each `{name}` in a text by the checksummed address.
    pub fn fill(&self, text: &str) -> Result<String, String> {
        let mut parts = text.split('{');
        let start = parts.next().unwrap_or_default().to_owned();
        parts.try_fold(start, |filled, part| {
            Ok(match part.split_once('}').filter(|(name, _)| is_name(name)) {
                Some((name, rest)) => format!("{filled}{}{rest}", self.address(name)?),
                None => format!("{filled}{{{part}"),
            })
        })
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(|letter| letter.is_alphanumeric() || "_-$".contains(letter))
}
