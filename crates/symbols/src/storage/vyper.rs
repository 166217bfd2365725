//! The storage layout that `vyper -f layout` gives, from 0.2.16 on.
//!
//! Nothing is packed, and only mappings hash. The layout has no more than the name of a struct, an
//! interface or a flag, so the rest is taken from the variable's getter, if it has one.

use super::layout::{Language, Layout, MAX_DEPTH, Member, Shape, Type};
use crate::artifact::Unusable;
use alloy_dyn_abi::DynSolType;
use alloy_json_abi::{JsonAbi, Param};
use alloy_primitives::U256;
use serde_json::Value;

const WORD_BYTES: usize = 32;

pub(super) fn is_layout(json: &Value) -> bool {
    let Some(entries) = json.as_object() else { return false };
    // A contract with no variables has an empty table, or only those of its other data.
    let is_section = |key: &String| key.ends_with("_layout");
    entries.keys().all(is_section) || has_variables(json)
}

fn has_variables(json: &Value) -> bool {
    let mut entries = json.as_object().into_iter().flat_map(|entries| entries.values());
    entries.any(|entry| has_slot(entry) || has_variables(entry))
}

/// Whether an entry of a layout is a variable, and not a module or a section.
pub(crate) fn has_slot(entry: &Value) -> bool {
    entry["slot"].is_number() || entry["slot"].is_string()
}

/// Reads a slot or a size. A parsed JSON number is exact only below 2^64, so a larger one must come
/// as a string.
fn whole_number(value: &Value) -> Option<U256> {
    match value {
        Value::String(digits) if !digits.is_empty() => digits.parse().ok(),
        _ => value.as_u64().map(U256::from),
    }
}

pub(super) fn layout(json: &Value, abi: &JsonAbi, unusable: &mut Unusable) -> Layout {
    let has_sections = json.as_object().is_some_and(|all| {
        all.iter().all(|(key, entry)| key.ends_with("_layout") && !has_slot(entry))
    });
    let mut builder = Builder { types: Vec::new(), unusable };
    let variables =
        builder.variables(if has_sections { &json["storage_layout"] } else { json }, Some(abi));
    Layout { variables, types: builder.types, language: Language::Vyper }
}

struct Builder<'a> {
    types: Vec<Type>,
    unusable: &'a mut Unusable,
}

/// What is known of a type beside its name.
#[derive(Clone, Copy)]
struct Hints<'a> {
    /// What the getter returns, which is the innermost type behind all keys and indexes.
    returned: &'a [Param],
    /// What the getter takes, from this type's key on.
    keys: &'a [Param],
    slots: Option<U256>,
    /// Whether the type is an array's element, so that all else is misplaced without its size.
    needs_size: bool,
    depth: usize,
}

impl Builder<'_> {
    fn add(&mut self, kind: Type) -> usize {
        self.types.push(kind);
        self.types.len() - 1
    }

    fn add_value(&mut self, label: &str, kind: DynSolType) -> usize {
        self.add(sized(label, Shape::Value(kind, Vec::new()), U256::ONE, None))
    }

    /// The variables of a contract or a module, in the order of their slots. `abi` has their getters.
    fn variables(&mut self, json: &Value, abi: Option<&JsonAbi>) -> Vec<Member> {
        let mut members = Vec::new();
        for (name, entry) in json.as_object().into_iter().flatten() {
            // Locks are called `$.nonreentrant_key` or `nonreentrant.NAME`.
            let name = name.trim_start_matches("$.").replace('.', "_").escape_debug().to_string();
            let member = match entry["type"].as_str() {
                Some(_) if entry["location"].as_str().is_some_and(|own| own != "storage") => {
                    continue;
                }
                Some(label) => self.variable(&name, label, entry, abi),
                None => self.module(&name, entry),
            };
            match member {
                Ok(member) => members.push(member),
                Err(problem) => _ = self.unusable.insert(name, problem),
            }
        }
        members.sort_by_key(|member| member.slot);
        members
    }

    fn variable(
        &mut self,
        name: &str,
        label: &str,
        entry: &Value,
        abi: Option<&JsonAbi>,
    ) -> Result<Member, String> {
        let slot = whole_number(&entry["slot"])
            .ok_or("its slot is not a whole number; inline, write one from 2^64 on as a string")?;
        let getter = abi.and_then(|abi| abi.function(name)?.first());
        let hints = Hints {
            returned: getter.map_or(&[], |getter| &getter.outputs),
            keys: getter.map_or(&[], |getter| &getter.inputs),
            slots: whole_number(&entry["n_slots"]),
            needs_size: false,
            depth: 0,
        };
        let kind = self.kind(label, hints)?;
        Ok(Member { name: name.into(), slot, offset: 0, kind })
    }

    /// An imported module's variables are as a struct's members.
    fn module(&mut self, name: &str, entry: &Value) -> Result<Member, String> {
        // A function of the same name may be any other module's.
        let mut members = self.variables(entry, None);
        let slot = members.first().ok_or("it has no `type`")?.slot;
        members.iter_mut().for_each(|member| member.slot -= slot);
        let kind = self.structure(&format!("module {name}"), members);
        Ok(Member { name: name.into(), slot, offset: 0, kind })
    }

    fn structure(&mut self, label: &str, members: Vec<Member>) -> usize {
        let end = |member: &Member| member.slot.saturating_add(self.types[member.kind].slots());
        let slots = members.iter().map(end).max().unwrap_or(U256::ONE);
        self.add(sized(label, Shape::Struct(members), slots, None))
    }

    fn kind(&mut self, label: &str, hints: Hints<'_>) -> Result<usize, String> {
        let label = label.trim();
        let malformed = || format!("{label:.100?} is not a type of Vyper");
        if hints.depth > MAX_DEPTH {
            return Err(malformed());
        }
        let inner = Hints { slots: None, needs_size: false, depth: hints.depth + 1, ..hints };
        let bound = |digits: &str| digits.trim().parse::<usize>().map_err(|_| malformed());

        // Early versions repeat a mapping's arguments after it.
        if let Some(rest) = label.strip_prefix("HashMap[") {
            let (key, rest) = rest.split_once(',').ok_or_else(malformed)?;
            let value = up_to_closing_bracket(rest).ok_or_else(malformed)?;
            let (own, keys) = hints.keys.split_at(hints.keys.len().min(1));
            let key = self.kind(key, Hints { returned: own, ..inner })?;
            let inner = Hints { keys, ..inner };
            let value = self.kind(value, inner)?;
            return Ok(self.add(sized(label, Shape::Mapping { key, value }, U256::ONE, None)));
        }
        let Some((head, last)) = split_last_brackets(label) else {
            return self.named(label, hints);
        };
        let kind = match head {
            "String" | "Bytes" => {
                let capacity = bound(last)?;
                let kind = if head == "String" { DynSolType::String } else { DynSolType::Bytes };
                let slots = U256::from(1 + capacity.div_ceil(WORD_BYTES));
                sized(label, Shape::Bytes(kind), slots, Some(capacity))
            }
            "DynArray" => {
                let (element, capacity) = last.rsplit_once(',').ok_or_else(malformed)?;
                let capacity = bound(capacity)?;
                let data = hints.slots.map(|slots| slots.saturating_sub(U256::ONE));
                let count = U256::from(capacity);
                let element = self.element(element, count, Hints { slots: data, ..inner })?;
                let slots = self.slots_of(element, count).saturating_add(U256::ONE);
                sized(label, Shape::Array { element, length: None }, slots, Some(capacity))
            }
            _ => {
                let length = whole_number(&last.trim().into()).ok_or_else(malformed)?;
                let element = self.element(head, length, Hints { slots: hints.slots, ..inner })?;
                let shape = Shape::Array { element, length: Some(length) };
                sized(label, shape, self.slots_of(element, length), None)
            }
        };
        Ok(self.add(kind))
    }

    /// Adds the type of an array's elements. `hints.slots` are the slots of all `count` together.
    fn element(&mut self, label: &str, count: U256, hints: Hints<'_>) -> Result<usize, String> {
        let slots = hints.slots.and_then(|slots| slots.checked_div(count));
        self.kind(label, Hints { slots, needs_size: true, ..hints })
    }

    fn slots_of(&self, element: usize, count: U256) -> U256 {
        self.types[element].slots().saturating_mul(count)
    }

    /// Adds the type of a single value, or a type of which the layout has only the name.
    fn named(&mut self, label: &str, hints: Hints<'_>) -> Result<usize, String> {
        let label = label.trim_end_matches(" declaration object");
        if let Some(kind) = value_type(label) {
            return Ok(self.add_value(label, kind));
        }
        // An imported interface goes by the path of its file.
        if let Some(path) = label.strip_suffix(".vyi") {
            let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
            return Ok(self.add_value(name, DynSolType::Address));
        }
        // Before 0.3, a getter returned a struct's members one by one.
        let members = match hints.returned {
            [only] if let Some(kind) = value_type(&only.ty) => {
                return Ok(self.add_value(label, kind));
            }
            [only] => &only.components[..],
            several => several,
        };
        if let Some(kind) = self.structure_from(label, members, hints.depth)
            && hints.slots.is_none_or(|slots| slots == self.types[kind].slots())
        {
            return Ok(kind);
        }
        let word = self.add(sized(label, Shape::Opaque, U256::ONE, None));
        match hints.slots {
            Some(slots) if slots > U256::ONE => {
                let words = Shape::Array { element: word, length: Some(slots) };
                self.types[word].label = "word".into();
                Ok(self.add(sized(label, words, slots, None)))
            }
            None if hints.needs_size => Err(format!("the layout has no size for {label:.100?}")),
            _ => Ok(word),
        }
    }

    /// Adds a struct as its getter returns it. `None` if a member is a string or a dynamic array,
    /// whose bound an ABI does not have.
    fn structure_from(&mut self, label: &str, params: &[Param], depth: usize) -> Option<usize> {
        let mut members = Vec::new();
        let mut slot = U256::ZERO;
        for param in params {
            let (base, _) = param.ty.split_once('[').unwrap_or((&param.ty, ""));
            if param.name.is_empty() || ["string", "bytes"].contains(&base) {
                return None;
            }
            let innermost = [Param { ty: base.into(), ..param.clone() }];
            let hints = Hints {
                returned: &innermost,
                keys: &[],
                slots: None,
                needs_size: true,
                depth: depth + 1,
            };
            let kind = self.kind(&param.ty, hints).ok()?;
            members.push(Member { name: param.name.clone(), slot, offset: 0, kind });
            slot = slot.saturating_add(self.types[kind].slots());
        }
        (!members.is_empty()).then(|| self.structure(label, members))
    }
}

fn sized(label: &str, shape: Shape, slots: U256, capacity: Option<usize>) -> Type {
    let bytes = slots.max(U256::ONE).saturating_mul(U256::from(WORD_BYTES));
    Type { label: label.replace(char::is_control, " "), bytes, shape, capacity }
}

fn value_type(label: &str) -> Option<DynSolType> {
    match label.split(' ').next()? {
        // In units of 10^-10, as in the ABI.
        "decimal" | "fixed168x10" => Some(DynSolType::Int(168)),
        "enum" | "flag" | "nonreentrant" => Some(DynSolType::Uint(256)),
        name => DynSolType::parse(name).ok().filter(|kind| {
            use DynSolType::{Address, Bool, FixedBytes, Int, Uint};
            matches!(kind, Address | Bool | FixedBytes(_) | Int(_) | Uint(_))
        }),
    }
}

/// The text before the first `]` that closes nothing in it.
fn up_to_closing_bracket(text: &str) -> Option<&str> {
    let mut depth = 0;
    let end = text.find(|letter| {
        depth += i32::from(letter == '[') - i32::from(letter == ']');
        depth < 0
    })?;
    Some(&text[..end])
}

/// Splits `uint8[3][2]` into `uint8[3]` and `2`.
fn split_last_brackets(label: &str) -> Option<(&str, &str)> {
    let text = label.strip_suffix(']')?;
    let mut depth = 0;
    let start = text.rfind(|letter| {
        depth += i32::from(letter == ']') - i32::from(letter == '[');
        depth < 0
    })?;
    Some((&text[..start], &text[start + 1..]))
}
