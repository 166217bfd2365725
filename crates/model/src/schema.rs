//! JSON Schemas for the types that travel as text, and stand-ins for alloy's, which have none.

use crate::{BlockRanges, Fork, TxRef};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use std::borrow::Cow;

macro_rules! inline_schema {
    ($name:ty, $schema:tt) => {
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

/// Stands for `Address`.
#[derive(Debug)]
pub struct AddressText;
inline_schema!(AddressText, { "type": "string", "pattern": "^(0[xX])?[0-9a-fA-F]{40}$" });

/// Stands for `B256`.
#[derive(Debug)]
pub struct HashText;
inline_schema!(HashText, { "type": "string", "pattern": "^(0[xX])?[0-9a-fA-F]{64}$" });

/// Stands for `U256` and `U128`.
#[derive(Debug)]
pub struct Quantity;
inline_schema!(Quantity, { "type": "string", "pattern": "^0x[0-9a-fA-F]{1,64}$" });

/// Stands for `Bytes`.
#[derive(Debug)]
pub struct HexData;
inline_schema!(HexData, { "type": "string", "pattern": "^0x[0-9a-fA-F]*$" });

inline_schema!(BlockRanges, {
    "type": ["string", "integer"],
    "minimum": 0,
    "examples": ["15M-16M", "1_000-2_000,15M-", 19426587],
});

inline_schema!(TxRef, {
    "type": "string",
    "pattern": "^((0[xX])?[0-9a-fA-F]{64}|(0|[1-9][0-9]{0,17}):[0-9]{1,9})$",
    "examples": ["19426587:0"],
});

inline_schema!(Fork, {
    "type": "string",
    "examples": Fork::ALL,
});

/// Stands for a field that [`list`](crate::list) reads.
#[derive(Debug, JsonSchema)]
#[schemars(untagged, inline, description = "")]
pub enum List<T> {
    /// The items.
    Items(#[schemars(length(min = 1))] Vec<T>),
    /// One item, or several with commas between them.
    Text(String),
}

/// An event that a contract emitted.
#[derive(Debug, JsonSchema)]
pub struct Log {
    /// The contract.
    pub address: AddressText,
    /// The log's indexed values.
    pub topics: Vec<HashText>,
    /// The log's values that are not indexed.
    pub data: HexData,
}

/// An address and slots that start warm.
#[derive(Debug, JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct AccessListItem {
    /// The address.
    pub address: AddressText,
    /// The account's listed slots.
    pub storage_keys: Vec<HashText>,
}
