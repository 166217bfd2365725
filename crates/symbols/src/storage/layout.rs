//! solc's storage layout, checked and with its types resolved.

use super::vyper;
use crate::artifact::{Definitions, Unusable};
use alloy_dyn_abi::DynSolType;
use alloy_json_abi::JsonAbi;
use alloy_primitives::{U256, keccak256};
use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::sync::LazyLock;

/// How deep types are followed. Only a struct that holds itself comes near it.
pub(super) const MAX_DEPTH: usize = 64;
const MAX_DECLARATIONS: usize = 10_000;

/// The variables of a contract.
#[derive(Debug)]
pub(crate) struct Layout {
    pub(super) variables: Vec<Member>,
    pub(super) types: Vec<Type>,
    pub(super) language: Language,
}

/// Solidity hashes a key and then its mapping's slot, and Vyper the slot and then the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Solidity,
    Vyper,
}

#[derive(Debug)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) slot: U256,
    pub(super) offset: usize,
    /// A position among the layout's types.
    pub(super) kind: usize,
}

#[derive(Debug)]
pub(super) struct Type {
    pub(super) label: String,
    pub(super) bytes: U256,
    pub(super) shape: Shape,
    /// The most that a string or a dynamic array of Vyper holds. Vyper puts the data right after
    /// the length, where Solidity puts it behind a hash.
    pub(super) capacity: Option<usize>,
}

#[derive(Debug)]
pub(super) enum Shape {
    /// A value that fits into a slot, with the names of its members if it is an enum.
    Value(DynSolType, Vec<String>),
    /// A value that fits into a slot, but nothing says how its bytes are to be read.
    Opaque,
    /// `string` or `bytes`.
    Bytes(DynSolType),
    Mapping {
        key: usize,
        value: usize,
    },
    /// An array, which has no length here if it is dynamic.
    Array {
        element: usize,
        length: Option<U256>,
    },
    Struct(Vec<Member>),
}

impl Type {
    pub(super) fn word(label: &str, shape: Shape) -> Self {
        Self { label: label.into(), bytes: U256::from(32), shape, capacity: None }
    }

    pub(super) fn slots(&self) -> U256 {
        // The size has overflowed, as that of a Vyper module does whose variables lie far apart.
        if self.bytes == U256::MAX {
            return U256::MAX;
        }
        self.bytes.div_ceil(U256::from(32))
    }
}

/// The type of a dynamic array's length.
pub(super) static LENGTH: LazyLock<Type> =
    LazyLock::new(|| Type::word("uint256", Shape::Value(DynSolType::Uint(256), Vec::new())));
/// The type of a slot without a name.
pub(super) static RAW: LazyLock<Type> = LazyLock::new(|| Type::word("bytes32", Shape::Opaque));

/// A variable, or a part of one, that can be set.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Declaration {
    /// With a type in the place of each key, such as `balances[address]`.
    pub path: String,
    /// The variable's Solidity type.
    #[serde(rename = "type")]
    pub kind: String,
    /// The names of an enum's members.
    pub members: Vec<String>,
    /// The slot of the variable that it is in.
    pub slot: String,
}

#[derive(Deserialize)]
struct RawLayout {
    storage: Vec<RawMember>,
    types: Option<IndexMap<String, RawType>>,
}

#[derive(Deserialize)]
struct RawMember {
    label: String,
    slot: U256,
    offset: u8,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawType {
    label: String,
    encoding: String,
    number_of_bytes: U256,
    base: Option<String>,
    key: Option<String>,
    value: Option<String>,
    members: Option<Vec<RawMember>>,
}

struct Resolver<'a> {
    types: IndexMap<String, RawType>,
    definitions: &'a Definitions,
}

impl Resolver<'_> {
    fn position(&self, id: &str) -> Result<usize, String> {
        self.types.get_index_of(id).ok_or_else(|| format!("the type {id:?} is not among its types"))
    }

    /// A name that a base contract has too gets a number: `_gap#1`, `_gap#2`.
    fn members(&self, raw: &[RawMember]) -> Result<Vec<Member>, String> {
        let totals = raw.iter().map(|member| &member.label).counts();
        let (mut seen, mut end) = (IndexMap::<_, usize>::new(), (U256::ZERO, 0));
        let resolve = |RawMember { label, slot, offset, kind }: &RawMember| {
            let kind = self.position(kind)?;
            let offset = usize::from(*offset);
            let bytes = self.types[kind].number_of_bytes;
            let is_packed = bytes < U256::from(32);
            let reach = if is_packed { offset + bytes.to::<usize>() } else { offset + 32 };
            if (*slot, offset) < end || reach > 32 || label.contains(char::is_control) {
                return Err(format!("{label:?} overlaps its neighbour or the end of its slot"));
            }
            end = (slot.saturating_add(bytes.saturating_sub(U256::ONE) >> 5), reach);
            let number = seen.entry(label.clone()).and_modify(|number| *number += 1).or_insert(1);
            let name = if totals[label] > 1 { format!("{label}#{number}") } else { label.clone() };
            Ok(Member { name, slot: *slot, offset, kind })
        };
        raw.iter().map(resolve).collect()
    }

    fn shape(&self, raw: &RawType) -> Result<Shape, String> {
        let label = raw.label.as_str();
        let bytes = raw.number_of_bytes.saturating_to::<usize>();
        let is_whole = raw.number_of_bytes.byte(0).is_multiple_of(32);
        Ok(match (raw.encoding.as_str(), raw) {
            _ if bytes == 0 => return Err(format!("{label:?} has no size")),
            ("bytes", _) if bytes == 32 => {
                Shape::Bytes(if label == "string" { DynSolType::String } else { DynSolType::Bytes })
            }
            ("mapping", RawType { key: Some(key), value: Some(value), .. }) if bytes == 32 => {
                Shape::Mapping { key: self.position(key)?, value: self.position(value)? }
            }
            (encoding, RawType { base: Some(base), .. }) if is_whole => {
                let length = label.strip_suffix(']').and_then(|label| label.rsplit_once('['));
                let length = match length {
                    Some((_, digits)) if encoding == "inplace" => {
                        Some(digits.parse().map_err(|_| format!("{label:?} has no length"))?)
                    }
                    _ => None,
                };
                Shape::Array { element: self.position(base)?, length }
            }
            ("inplace", RawType { members: Some(members), .. }) if is_whole => {
                Shape::Struct(self.members(members)?)
            }
            ("inplace", _) if bytes <= 32 => self.value(label, bytes),
            _ => return Err(format!("{label:?} has an encoding that Solidity does not have")),
        })
    }

    fn value(&self, label: &str, bytes: usize) -> Shape {
        let name = self.definitions.underlying(label).unwrap_or(label);
        let kind = match name.split(' ').next().unwrap_or_default() {
            "contract" | "address" => Some(DynSolType::Address),
            "enum" => Some(DynSolType::Uint(bytes * 8)),
            _ => DynSolType::parse(name).ok(),
        };
        let size = match kind {
            Some(DynSolType::Address) => 20,
            Some(DynSolType::Bool) => 1,
            Some(DynSolType::Uint(bits) | DynSolType::Int(bits)) => bits / 8,
            Some(DynSolType::FixedBytes(size)) => size,
            _ => 0,
        };
        let members = self.definitions.members(label).to_vec();
        kind.filter(|_| size == bytes).map_or(Shape::Opaque, |kind| Shape::Value(kind, members))
    }
}

impl Layout {
    pub(crate) fn parse(
        json: &Value,
        definitions: &Definitions,
        abi: &JsonAbi,
        unusable: &mut Unusable,
    ) -> Result<Self, String> {
        if vyper::is_layout(json) {
            return Ok(vyper::layout(json, abi, unusable));
        }
        let RawLayout { storage, types } =
            serde_path_to_error::deserialize(json).map_err(|error| error.to_string())?;
        let resolver = Resolver { types: types.unwrap_or_default(), definitions };
        let types = resolver.types.values().map(|raw| {
            let label = raw.label.escape_debug().to_string();
            Ok(Type {
                label,
                bytes: raw.number_of_bytes,
                shape: resolver.shape(raw)?,
                capacity: None,
            })
        });
        Ok(Self {
            types: types.collect::<Result<_, String>>()?,
            variables: resolver.members(&storage)?,
            language: Language::Solidity,
        })
    }

    /// The slots that EIP-1967 gives to proxies.
    pub(crate) fn of_proxies() -> &'static Self {
        static LAYOUT: LazyLock<Layout> = LazyLock::new(|| {
            let variables = ["implementation", "admin", "beacon"].map(|name| Member {
                name: format!("eip1967_{name}"),
                slot: U256::from_be_bytes(keccak256(format!("eip1967.proxy.{name}")).0) - U256::ONE,
                offset: 0,
                kind: 0,
            });
            let shape = Shape::Value(DynSolType::Address, Vec::new());
            let address = Type { bytes: U256::from(20), ..Type::word("address", shape) };
            Layout {
                variables: variables.into(),
                types: vec![address],
                language: Language::Solidity,
            }
        });
        &LAYOUT
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(|variable| variable.name.as_str())
    }

    pub(crate) fn declarations(&self) -> Vec<Declaration> {
        let mut all = Vec::new();
        for Member { name, slot, kind, .. } in &self.variables {
            self.declare(name.clone(), *slot, &mut vec![*kind], &mut all);
        }
        all
    }

    /// `within` are the types that the path passes through, and at the end its own.
    fn declare(
        &self,
        path: String,
        slot: U256,
        within: &mut Vec<usize>,
        all: &mut Vec<Declaration>,
    ) {
        let Some((own, outer)) = within.split_last().filter(|_| all.len() < MAX_DECLARATIONS)
        else {
            return;
        };
        let (own, is_repeated) =
            (&self.types[*own], outer.contains(own) || outer.len() > MAX_DEPTH);
        let mut list = |path, Type { label, shape, .. }: &Type| {
            let members =
                if let Shape::Value(_, members) = shape { members.clone() } else { Vec::new() };
            all.push(Declaration {
                path,
                kind: label.clone(),
                members,
                slot: if slot.bit_len() > 64 { format!("{slot:#x}") } else { slot.to_string() },
            });
        };
        let parts = match &own.shape {
            Shape::Mapping { key, value } if !is_repeated => {
                vec![(format!("{path}[{}]", self.types[*key].label), *value)]
            }
            Shape::Array { element, length } if !is_repeated => {
                if length.is_none() {
                    list(format!("{path}.length"), &LENGTH);
                }
                let last = length.map(|length| format!("0..{}", length.saturating_sub(U256::ONE)));
                vec![(format!("{path}[{}]", last.as_deref().unwrap_or("index")), *element)]
            }
            Shape::Struct(members) if !is_repeated && !members.is_empty() => members
                .iter()
                .map(|member| (format!("{path}.{}", member.name), member.kind))
                .collect(),
            _ => return list(path, own),
        };
        for (path, kind) in parts {
            within.push(kind);
            self.declare(path, slot, within, all);
            within.pop();
        }
    }
}
