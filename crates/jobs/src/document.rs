//! What the command line reads from a file, and a request carries inline.

use alloy_primitives::Address;
use clap::builder::{MapValueParser, PathBufValueParser, TypedValueParser, ValueParserFactory};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Error},
};
use serde_json::Value;
use std::{
    borrow::Cow,
    ops::Deref,
    path::{Path, PathBuf},
};
use substate_files::parse_document;

/// The key under which a flag's path waits to be read.
const PATH_KEY: &str = "$path";

/// An option that is a file's path as a flag, and in a request an object or the text of that file.
///
/// The command line turns its flags into a request, with each file's text in place of its path. So
/// a job only ever has the value, and nothing that reads a request can be made to open a file.
#[derive(Clone, Debug)]
pub struct Document<T>(Content<T>);

#[derive(Clone, Debug)]
enum Content<T> {
    Path(PathBuf),
    Value(Box<T>),
}

impl Document<()> {
    /// The path that a field of the command line's request has, if it is still to be read.
    pub fn path_in(field: &Value) -> Option<&Path> {
        field.get(PATH_KEY)?.as_str().map(Path::new)
    }
}

impl<T> From<T> for Document<T> {
    fn from(value: T) -> Self {
        Self(Content::Value(value.into()))
    }
}

impl<T> Deref for Document<T> {
    type Target = T;

    fn deref(&self) -> &T {
        match &self.0 {
            Content::Value(value) => value,
            Content::Path(_) => unreachable!("a job is read from a request"),
        }
    }
}

impl<T: Clone + Send + Sync + 'static> ValueParserFactory for Document<T> {
    type Parser = MapValueParser<PathBufValueParser, fn(PathBuf) -> Self>;

    fn value_parser() -> Self::Parser {
        PathBufValueParser::new().map(|path| Self(Content::Path(path)))
    }
}

impl<T: Serialize> Serialize for Document<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Content::Path(path) => serializer.collect_map([(PATH_KEY, path.to_string_lossy())]),
            Content::Value(value) => value.serialize(serializer),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Document<T> {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let value: T = match Value::deserialize(field)? {
            Value::String(text) => parse_document(&text).map_err(D::Error::custom)?,
            value => serde_path_to_error::deserialize(value).map_err(D::Error::custom)?,
        };
        Ok(value.into())
    }
}

impl<T: JsonSchema> JsonSchema for Document<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Document_of_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let text =
            json_schema!({ "type": "string", "description": "The text of a file with the same." });
        json_schema!({ "anyOf": [generator.subschema_for::<T>(), text] })
    }
}

/// Reads an address as a flag's value, in any letter case.
pub fn parse_address(text: &str) -> Result<Address, &'static str> {
    text.trim().to_ascii_lowercase().parse().map_err(|_| "an address is 0x and 40 hex digits")
}
