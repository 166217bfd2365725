//! Calls, results, events and reverts, from text and back.

use crate::{
    Artifact, Book, Invocation, Symbols, text_of, unknown,
    value::{meets, parse_single, show},
};
use alloy_dyn_abi::{DecodedEvent, DynSolType, DynSolValue, EventExt, FunctionExt, JsonAbiExt};
use alloy_json_abi::{Error, Function, Param};
use alloy_primitives::{Address, Bytes, Log, keccak256};
use itertools::Itertools;
use serde_json::Value;
use std::sync::LazyLock;

/// Reads values by an ABI's parameters.
#[derive(Clone, Copy)]
struct Reader<'a> {
    artifact: Option<&'a Artifact>,
    symbols: &'a Symbols,
}

impl<'a> Reader<'a> {
    /// Pairs parameters with what is written for them: a list, or a table by their names.
    fn pair<'v>(params: &[Param], literal: &'v Value) -> Result<Vec<&'v Value>, String> {
        let names = || params.iter().map(|param| &param.name);
        match literal {
            Value::Array(items) if items.len() == params.len() => Ok(items.iter().collect()),
            Value::Object(entries) => match entries.keys().find(|key| !names().contains(key)) {
                Some(stray) => Err(unknown("parameter", stray, names())),
                None => names()
                    .map(|name| entries.get(name).ok_or(format!("`{name}` is missing")))
                    .collect(),
            },
            _ => Err(format!(
                "expected a value for each of ({})",
                params.iter().map(Param::selector_type).join(", ")
            )),
        }
    }

    fn all(self, params: &[Param], literal: &Value) -> Result<Vec<DynSolValue>, String> {
        let pairs = params.iter().zip(Self::pair(params, literal)?);
        pairs.map(|(param, item)| self.one(param, &resolve(param)?, item)).collect()
    }

    fn one(self, param: &Param, kind: &DynSolType, literal: &Value) -> Result<DynSolValue, String> {
        let each = |element, items: &[Value]| {
            items.iter().map(|item| self.one(param, element, item)).try_collect()
        };
        match (kind, literal) {
            (DynSolType::Tuple(_), _) => {
                self.all(&param.components, literal).map(DynSolValue::Tuple)
            }
            (DynSolType::Array(element), Value::Array(items)) => {
                each(element, items).map(DynSolValue::Array)
            }
            (DynSolType::FixedArray(element, length), Value::Array(items))
                if items.len() == *length =>
            {
                each(element, items).map(DynSolValue::FixedArray)
            }
            (DynSolType::Array(_) | DynSolType::FixedArray(..), _) => {
                Err(format!("expected a list for a {kind}"))
            }
            // Such as the initialiser that a proxy is given.
            (DynSolType::Bytes, Value::String(text))
                if let Ok(Invocation { owner: Some(owner), name, arguments }) =
                    Invocation::parse(text) =>
            {
                let to = self.symbols.book.address(owner)?;
                Ok(self
                    .symbols
                    .encode_call(to, name, &arguments.unwrap_or_default().into())?
                    .0
                    .to_vec()
                    .into())
            }
            _ => parse_single(
                &text_of(literal)?,
                kind,
                members(self.artifact, param),
                &self.symbols.book,
            ),
        }
    }

    fn all_meet(
        self,
        params: &[Param],
        found: &[DynSolValue],
        expected: &Value,
    ) -> Result<bool, String> {
        let mut all = params.iter().zip(found).zip(Self::pair(params, expected)?);
        all.try_fold(true, |is_met, ((param, found), expected)| {
            Ok(self.meets(param, found, expected)? && is_met)
        })
    }

    /// `_` stands for any value.
    fn meets(self, param: &Param, found: &DynSolValue, expected: &Value) -> Result<bool, String> {
        match (found, expected) {
            _ if expected == "_" => Ok(true),
            (DynSolValue::Tuple(parts) | DynSolValue::CustomStruct { tuple: parts, .. }, _) => {
                self.all_meet(&param.components, parts, expected)
            }
            (
                DynSolValue::Array(items) | DynSolValue::FixedArray(items),
                Value::Array(expected),
            ) => {
                let is_as_long = items.len() == expected.len();
                items.iter().zip(expected).try_fold(is_as_long, |is_met, (item, own)| {
                    Ok(self.meets(param, item, own)? && is_met)
                })
            }
            // An event has an indexed string only as its hash.
            (DynSolValue::FixedBytes(hash, 32), _) if param.ty == "string" => {
                let text = text_of(expected)?;
                Ok(keccak256(&*text) == *hash || hash.to_string() == text)
            }
            _ => {
                let kind = found
                    .as_type()
                    .filter(|_| found.as_array().or(found.as_fixed_array()).is_none());
                meets(
                    found,
                    &text_of(expected)?,
                    &kind.ok_or("expected a list")?,
                    members(self.artifact, param),
                    &self.symbols.book,
                )
            }
        }
    }
}

fn members<'a>(artifact: Option<&'a Artifact>, param: &Param) -> &'a [String] {
    let known = artifact.zip(param.internal_type.as_ref());
    known.map_or(&[], |(artifact, kind)| artifact.definitions().members(&kind.to_string()))
}

/// Whether a log has just the bytes that these values give, and so every value fits its type.
fn is_exactly(event: &DecodedEvent, log: &Log) -> bool {
    // Each topic has become a value, so there are no more of them than a log can have.
    event.encode_log_data() == log.data && event.indexed.iter().chain(&event.body).all(fits)
}

/// The decoder keeps a whole word, whatever the type's size.
fn fits(value: &DynSolValue) -> bool {
    match value {
        DynSolValue::Uint(number, bits) => number.bit_len() <= *bits,
        DynSolValue::Int(number, bits) => number.bits() as usize <= *bits,
        DynSolValue::FixedBytes(word, size) => word[*size..].iter().all(|byte| *byte == 0),
        _ => value.as_fixed_seq().or(value.as_array()).unwrap_or_default().iter().all(fits),
    }
}

fn resolve(param: &Param) -> Result<DynSolType, String> {
    DynSolType::parse(&param.selector_type()).map_err(|error| error.to_string())
}

impl Symbols {
    /// The arguments of an artifact's constructor, encoded.
    pub fn encode_arguments(
        &self,
        artifact: &Artifact,
        arguments: &Value,
    ) -> Result<Vec<u8>, String> {
        let values = Reader { artifact: Some(artifact), symbols: self }
            .all(artifact.constructor(), arguments)?;
        Ok(DynSolValue::Tuple(values).abi_encode_params())
    }

    /// Encodes a call, by a name in the contract's ABI or by a signature, which needs none. A signature
    /// that is new comes back as an artifact, by which the call and its result can be decoded.
    pub fn encode_call(
        &self,
        to: Address,
        function: &str,
        arguments: &Value,
    ) -> Result<(Bytes, Option<Artifact>), String> {
        let artifacts = self.artifacts(to);
        let known = || {
            artifacts
                .iter()
                .flat_map(|artifact| artifact.abi().functions().map(move |own| (artifact, own)))
        };
        let encode = |artifact, function: &Function| {
            let values = Reader { artifact, symbols: self }.all(&function.inputs, arguments)?;
            function.abi_encode_input(&values).map(Bytes::from).map_err(|error| error.to_string())
        };
        if function.contains('(') {
            let written = Function::parse(function)
                .map_err(|_| format!("{function:.100?} is no signature"))?;
            return match known().find(|(_, own)| own.signature() == written.signature()) {
                Some((artifact, own)) => Ok((encode(Some(artifact), own)?, None)),
                None => Ok((
                    encode(None, &written)?,
                    Some(Artifact::of(&[&serde_json::json!([written])])?),
                )),
            };
        }
        let overloads =
            known().filter(|(_, own)| own.name == function).unique_by(|(_, own)| own.signature());
        let (mut fitting, mut problems): (Vec<_>, Vec<_>) = overloads
            .map(|(artifact, own)| match encode(Some(artifact), own) {
                Ok(data) => Ok((own.signature(), data)),
                Err(problem) => Err(format!("{}: {problem}", own.signature())),
            })
            .partition_result();
        problems.extend(
            problems
                .is_empty()
                .then(|| unknown("function", function, known().map(|(_, own)| &own.name))),
        );
        match fitting.len() {
            0 if let Some(excuse) = self.excuse(to, "abi", function) => Err(excuse),
            0 if known().next().is_none() => {
                Err("this contract has no ABI: write the signature, and give the values as `args`"
                    .into())
            }
            0 => Err(problems.join("; ")),
            1 => Ok((fitting.remove(0).1, None)),
            _ => Err(format!(
                "the values fit {}: write one of those, and give the values as `args`",
                fitting.iter().map(|(signature, _)| signature).join(" and ")
            )),
        }
    }
}

/// A call, a result, an event or an error, with its values.
#[derive(Clone, Debug)]
pub struct Decoded {
    /// Empty for a result.
    pub name: String,
    artifact: Option<Artifact>,
    params: Vec<Param>,
    values: Vec<DynSolValue>,
}

impl Decoded {
    fn new(
        name: &str,
        artifact: Option<&Artifact>,
        params: &[Param],
        values: Vec<DynSolValue>,
    ) -> Self {
        Self {
            name: name.escape_debug().to_string(),
            artifact: artifact.cloned(),
            params: params.into(),
            values,
        }
    }

    /// A call, and its result if that decodes. Another function may share the selector, so the
    /// values must encode to the same bytes again.
    pub(crate) fn call(
        artifact: &Artifact,
        function: &Function,
        data: &[u8],
        output: &[u8],
    ) -> Option<(Self, Option<Self>)> {
        let values = function.abi_decode_input(data.get(4..)?).ok()?;
        let result = function.abi_decode_output(output).ok();
        data.starts_with(&function.abi_encode_input(&values).ok()?).then(|| {
            let result =
                result.map(|values| Self::new("", Some(artifact), &function.outputs, values));
            (Self::new(&function.name, Some(artifact), &function.inputs, values), result)
        })
    }

    /// An indexed string, array or struct is only there as its hash.
    pub(crate) fn event(
        artifact: Option<&Artifact>,
        event: &alloy_json_abi::Event,
        log: &Log,
    ) -> Option<Self> {
        let decoded = event.decode_log(&log.data).ok()?;
        if event.anonymous && !is_exactly(&decoded, log) {
            return None;
        }
        let mut indexed = decoded.indexed.into_iter();
        let mut body = decoded.body.into_iter();
        let pairs = event.inputs.iter().map(|own| {
            let value = if own.indexed { indexed.next() } else { body.next() }?;
            let ty = own.ty.clone();
            let components = own.components.clone();
            Some((
                Param {
                    ty,
                    components,
                    name: own.name.clone(),
                    internal_type: own.internal_type.clone(),
                },
                value,
            ))
        });
        let (params, values): (Vec<_>, _) = pairs.collect::<Option<_>>()?;
        Some(Self::new(&event.name, artifact, &params, values))
    }

    pub(crate) fn error(artifact: Option<&Artifact>, error: &Error, data: &[u8]) -> Option<Self> {
        let values =
            error.abi_decode_input(data.strip_prefix(error.selector().as_slice())?).ok()?;
        Some(Self::new(&error.name, artifact, &error.inputs, values))
    }

    /// The two errors that Solidity itself raises.
    pub(crate) fn built_in_errors() -> &'static [Error; 2] {
        static ERRORS: LazyLock<[Error; 2]> = LazyLock::new(|| {
            ["Error(string reason)", "Panic(uint256 code)"]
                .map(|text| text.parse().expect("it is a signature"))
        });
        &ERRORS
    }

    /// The log of a payment, which has the shape of a token's (EIP-7708).
    pub(crate) fn ether_transfer(log: &Log) -> Option<Self> {
        static TRANSFER: LazyLock<alloy_json_abi::Event> = LazyLock::new(|| {
            let signature = "Transfer(address indexed from, address indexed to, uint256 value)";
            signature.parse().expect("it is a signature")
        });
        Self::event(None, &TRANSFER, log)
    }

    /// Whether it has no values.
    pub const fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The text that `require` or `revert` was given.
    pub fn reason(&self) -> Option<&str> {
        self.values.first().filter(|_| self.name == "Error")?.as_str()
    }

    pub(crate) fn panic_code(&self) -> Option<u32> {
        self.values.first().filter(|_| self.name == "Panic")?.as_uint()?.0.try_into().ok()
    }

    /// Whether the values are as expected. A single result needs no list around it.
    pub fn meets(&self, expected: &Value, symbols: &Symbols) -> Result<bool, String> {
        let reader = Reader { artifact: self.artifact.as_ref(), symbols };
        match (&self.params[..], &self.values[..]) {
            ([param], [found]) if self.name.is_empty() => reader.meets(param, found, expected),
            (params, found) => reader.all_meet(params, found, expected),
        }
    }

    /// As it would be written.
    pub fn show(&self, book: &Book) -> String {
        let values = self.show_values(book);
        if self.name.is_empty() && self.values.len() <= 1 {
            values
        } else {
            format!("{}({values})", self.name)
        }
    }

    /// Its values alone, as they would be written.
    pub fn show_values(&self, book: &Book) -> String {
        self.show_all(&self.params, &self.values, book)
    }

    /// Each of its values, as it would be written.
    pub fn show_each(&self, book: &Book) -> Vec<String> {
        let pairs = self.params.iter().zip(&self.values);
        pairs.map(|(param, value)| self.show_one(param, value, book)).collect()
    }

    /// How many bytes its values take in a call.
    pub fn encoded_bytes(&self) -> usize {
        DynSolValue::Tuple(self.values.clone()).abi_encode_params().len()
    }

    fn show_all(&self, params: &[Param], values: &[DynSolValue], book: &Book) -> String {
        params.iter().zip(values).map(|(param, value)| self.show_one(param, value, book)).join(", ")
    }

    fn show_one(&self, param: &Param, value: &DynSolValue, book: &Book) -> String {
        match value {
            DynSolValue::Tuple(parts) | DynSolValue::CustomStruct { tuple: parts, .. } => {
                format!("({})", self.show_all(&param.components, parts, book))
            }
            DynSolValue::Array(items) | DynSolValue::FixedArray(items) => format!(
                "[{}]",
                items.iter().map(|item| self.show_one(param, item, book)).join(", ")
            ),
            single => show(single, members(self.artifact.as_ref(), param), book),
        }
    }
}
