//! From a path to where its value is kept.

use super::{
    Language, Layout, Preimages,
    layout::{LENGTH, Member, RAW, Shape, Type},
};
use crate::{
    Book, amount,
    syntax::Access,
    text_of, unknown,
    value::{parse_single, show},
};
use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{B256, U256};
use serde_json::Value;

/// A variable, or a part of one.
#[derive(Clone, Debug)]
pub(crate) struct Place<'a> {
    pub(super) layout: &'a Layout,
    pub(crate) path: String,
    pub(crate) slot: U256,
    /// In bytes, from the slot's least significant one.
    pub(super) offset: usize,
    pub(super) kind: &'a Type,
    /// Each dynamic array on the way here, with the index taken.
    pub(super) indexes: Vec<(Self, U256)>,
    /// The array whose length this is.
    pub(super) array: Option<Box<Self>>,
}

impl Layout {
    /// All the variables together, as a struct's members are.
    pub(super) fn root(&self) -> Place<'_> {
        let (path, slot, offset, indexes, array) = Default::default();
        Place { layout: self, path, slot, offset, kind: &RAW, indexes, array }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<Place<'_>> {
        let variable = self.variables.iter().find(|variable| variable.name == name)?;
        Some(self.root().member(variable))
    }
}

impl<'a> Place<'a> {
    /// A whole slot, by its number.
    pub(crate) fn raw(slot: U256) -> Self {
        Self { path: format!(".slot[{slot:#x}]"), slot, ..Layout::of_proxies().root() }
    }

    /// With its contract's name before its path.
    pub(crate) fn of(self, owner: &str) -> Self {
        Self { path: format!("{owner}{}", self.path), ..self }
    }

    pub(super) fn part(&self, suffix: String, slot: U256, offset: usize, kind: usize) -> Self {
        let layout = self.layout;
        let path = format!("{}{suffix}", self.path);
        let indexes = self.indexes.clone();
        Self { layout, path, slot, offset, kind: &layout.types[kind], indexes, array: None }
    }

    pub(super) fn member(&self, Member { name, slot, offset, kind }: &Member) -> Self {
        self.part(format!(".{name}"), self.slot.wrapping_add(*slot), *offset, *kind)
    }

    pub(super) fn length(&self) -> Self {
        let path = format!("{}.length", self.path);
        let array = Some(Box::new(self.clone()));
        Self { path, kind: &LENGTH, array, ..self.clone() }
    }

    /// How many elements share a slot, and how many slots that many take.
    pub(super) fn packing(&self, element: usize) -> (U256, U256) {
        let element = &self.layout.types[element];
        ((U256::from(32) / element.bytes).max(U256::ONE), element.slots())
    }

    /// An element of the array whose data begins at `start`.
    pub(super) fn element(&self, start: U256, element: usize, index: U256) -> Self {
        let (together, slots) = self.packing(element);
        let offset = (index % together) * self.layout.types[element].bytes;
        let slot = start.wrapping_add((index / together).wrapping_mul(slots));
        self.part(format!("[{index}]"), slot, offset.to(), element)
    }

    pub(super) fn at(&self, index: U256, preimages: &mut Preimages) -> Result<Self, String> {
        match self.kind.shape {
            Shape::Array { element, length: Some(length) } if index < length => {
                Ok(self.element(self.slot, element, index))
            }
            Shape::Array { element, length: None }
                if self.kind.capacity.is_none_or(|capacity| index < U256::from(capacity)) =>
            {
                let start = match self.kind.capacity {
                    Some(_) => self.slot.wrapping_add(U256::ONE),
                    None => preimages.derive(&[], self.slot),
                };
                let mut place = self.element(start, element, index);
                place.indexes.push((Self { indexes: Vec::new(), ..self.length() }, index));
                Ok(place)
            }
            _ => Err(format!("{} is a {}, and has no [{index}]", self.path, self.kind.label)),
        }
    }

    /// Whether keys of this type stand as their hashes, as Vyper's strings do.
    pub(super) fn hashes_key_first(&self, key: usize) -> bool {
        self.layout.language == Language::Vyper
            && matches!(self.layout.types[key].shape, Shape::Bytes(_))
    }

    /// Where this mapping has the value under the encoded key, whose type is `key`.
    fn slot_under(&self, key: usize, bytes: &[u8], preimages: &mut Preimages) -> U256 {
        let slot = self.slot.to_be_bytes::<32>();
        match self.layout.language {
            Language::Solidity => preimages.derive(bytes, self.slot),
            Language::Vyper if self.hashes_key_first(key) => {
                let hash = preimages.hash(bytes).to_be_bytes::<32>();
                preimages.hash(&[slot, hash].concat())
            }
            Language::Vyper => preimages.hash(&[&slot, bytes].concat()),
        }
    }

    /// A mapping's key as it is hashed.
    fn encode_key(&self, key: usize, text: &str, book: &Book) -> Result<Vec<u8>, String> {
        match &self.layout.types[key].shape {
            Shape::Value(kind, members) => {
                Ok(parse_single(text, kind, members, book)?.abi_encode())
            }
            Shape::Bytes(kind) => Ok(parse_single(text, kind, &[], book)?.abi_encode_packed()),
            _ => text.parse::<B256>().map(|word| word.to_vec()).map_err(|_| {
                "the artifact does not say what this key is: write all 32 bytes of it".to_owned()
            }),
        }
    }

    /// The reverse. `None` for bytes that no key of this type is hashed as.
    pub(super) fn decode_key(&self, key: usize, bytes: &[u8], book: &Book) -> Option<String> {
        match &self.layout.types[key].shape {
            Shape::Value(kind, members) => {
                let text = show(&kind.abi_decode(bytes).ok()?, members, book);
                (self.encode_key(key, &text, book).ok()? == bytes).then_some(text)
            }
            Shape::Bytes(DynSolType::String) => {
                Some(show(&str::from_utf8(bytes).ok()?.to_owned().into(), &[], book))
            }
            Shape::Bytes(_) => Some(show(&DynSolValue::Bytes(bytes.into()), &[], book)),
            _ => B256::try_from(bytes).ok().map(|word| word.to_string()),
        }
    }

    /// Makes one move along a path.
    pub(crate) fn follow(
        &self,
        access: &Access<'_>,
        book: &Book,
        preimages: &mut Preimages,
    ) -> Result<Self, String> {
        match (&self.kind.shape, access) {
            (Shape::Struct(members), Access::Member(name)) => {
                let member = members.iter().find(|member| member.name == *name);
                let names = members.iter().map(|member| &member.name);
                Ok(self.member(member.ok_or_else(|| unknown("member", name, names))?))
            }
            (Shape::Array { length: None, .. }, Access::Member(name)) => match *name {
                "length" => Ok(self.length()),
                _ => Err(unknown("member", name, ["length"])),
            },
            (Shape::Array { .. }, Access::Key(index)) => self.at(amount(index)?, preimages),
            (&Shape::Mapping { key, value }, Access::Key(literal)) => {
                let bytes = self.encode_key(key, &text_of(literal)?, book)?;
                let suffix =
                    format!("[{}]", self.decode_key(key, &bytes, book).unwrap_or_default());
                Ok(self.part(suffix, self.slot_under(key, &bytes, preimages), 0, value))
            }
            _ => Err(self.misfit()),
        }
    }

    fn misfit(&self) -> String {
        let form = match self.kind.shape {
            Shape::Mapping { .. } => "name a key, as in [KEY], or give a table",
            Shape::Array { .. } => "name an element, as in [0], or give a list",
            Shape::Struct(_) => "name a member after a dot, or give a table",
            _ => "it has no parts",
        };
        format!("{} is a {}: {form}", self.path, self.kind.label)
    }

    /// Splits a value into single ones, each with its place.
    pub(crate) fn spread(
        self,
        literal: &Value,
        book: &Book,
        preimages: &mut Preimages,
        singles: &mut Vec<(Self, String)>,
    ) -> Result<(), String> {
        let parts: Vec<(Access<'_>, &Value)> = match (&self.kind.shape, literal) {
            (Shape::Value(..) | Shape::Opaque | Shape::Bytes(_), _) => {
                singles.push((self, text_of(literal)?.into_owned()));
                return Ok(());
            }
            (Shape::Array { length, .. }, Value::Array(items)) => {
                match length {
                    None => singles.push((self.length(), items.len().to_string())),
                    Some(length) if *length == U256::from(items.len()) => {}
                    Some(length) => return Err(format!("{} has {length} elements", self.path)),
                }
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| (Access::Key(index.into()), item))
                    .collect()
            }
            (Shape::Struct(members), Value::Array(items)) if members.len() == items.len() => {
                members.iter().map(|member| Access::Member(&member.name)).zip(items).collect()
            }
            (Shape::Struct(_), Value::Object(entries)) => {
                entries.iter().map(|(name, item)| (Access::Member(name), item)).collect()
            }
            (_, Value::Object(entries)) => {
                entries.iter().map(|(key, item)| (Access::Key(key.as_str().into()), item)).collect()
            }
            _ => return Err(self.misfit()),
        };
        parts.into_iter().try_for_each(|(access, item)| {
            self.follow(&access, book, preimages)?.spread(item, book, preimages, singles)
        })
    }
}
