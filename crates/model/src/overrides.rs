use crate::schema;
use alloy_primitives::{Address, Bytes, U64, U256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{MapPreventDuplicates, serde_as};
use std::collections::BTreeMap;

/// Replaced state, in the shape of geth's state overrides.
#[serde_as(schemars = false)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Overrides(
    #[serde_as(as = "MapPreventDuplicates<_, _>")]
    #[schemars(with = "BTreeMap<schema::AddressText, AccountOverride>")]
    pub BTreeMap<Address, AccountOverride>,
);

/// What is replaced at one address.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct AccountOverride {
    /// In wei.
    #[schemars(with = "Option<schema::Quantity>")]
    pub balance: Option<U256>,
    /// The nonce.
    #[schemars(with = "Option<schema::Quantity>")]
    pub nonce: Option<U64>,
    /// The deployed code.
    #[schemars(with = "Option<schema::HexData>")]
    pub code: Option<Bytes>,
    /// The whole storage: every other slot is zero.
    #[schemars(with = "Option<BTreeMap<schema::Quantity, schema::Quantity>>")]
    pub state: Option<BTreeMap<U256, U256>>,
    /// Some slots: every other one stays as it is.
    #[schemars(with = "Option<BTreeMap<schema::Quantity, schema::Quantity>>")]
    pub state_diff: Option<BTreeMap<U256, U256>>,
}
