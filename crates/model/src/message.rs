use crate::schema;
use alloy_eips::{eip2930::AccessListItem, eip4844::DATA_GAS_PER_BLOB};
use alloy_primitives::{Address, B256, Bytes, U128, U256, address};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The gas that Solidity's `transfer` and `send` give the payee.
pub const STIPEND: u64 = 2300;

/// Where Foundry's cheat codes answer. It is a hash of some words, so no chain has code there.
pub const CHEAT_CODES: Address = address!("0x7109709ECfa91a80626fF3989D68f67F5b1DD12D");

/// A transaction as the EVM sees it: the sender in place of the signature.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// The EIP-2718 type, 0 to 4.
    #[serde(rename = "type")]
    pub tx_type: u8,
    /// `None` for a legacy transaction signed without EIP-155.
    pub chain_id: Option<u64>,
    /// The sender.
    #[schemars(with = "schema::AddressText")]
    pub from: Address,
    /// The recipient; `None` creates a contract.
    #[schemars(with = "Option<schema::AddressText>")]
    pub to: Option<Address>,
    /// The sender's nonce.
    pub nonce: u64,
    /// Wei sent.
    #[schemars(with = "schema::Quantity")]
    pub value: U256,
    /// Call data, or init code.
    #[schemars(with = "schema::HexData")]
    pub data: Bytes,
    /// The most gas that it may use.
    pub gas_limit: u64,
    /// The fee cap; the gas price for types 0 and 1.
    #[schemars(with = "schema::Quantity")]
    pub max_fee_per_gas: U128,
    /// The tip cap, from type 2 on.
    #[schemars(with = "Option<schema::Quantity>")]
    pub max_priority_fee_per_gas: Option<U128>,
    /// Addresses and slots that start warm (EIP-2930).
    #[schemars(with = "Vec<schema::AccessListItem>")]
    pub access_list: Vec<AccessListItem>,
    /// Versioned hashes of the blobs (EIP-4844).
    #[schemars(with = "Vec<schema::HashText>")]
    pub blob_hashes: Vec<B256>,
    /// The blob fee cap; zero unless the type is 3.
    #[schemars(with = "schema::Quantity")]
    pub max_fee_per_blob_gas: U128,
    /// Delegations to set (EIP-7702).
    pub authorizations: Vec<Authorization>,
}

impl Message {
    /// The price that the sender pays for each unit of gas.
    pub fn gas_price(&self, base_fee: u64) -> U128 {
        self.max_priority_fee_per_gas.map_or(self.max_fee_per_gas, |tip| {
            self.max_fee_per_gas.min(tip.saturating_add(U128::from(base_fee)))
        })
    }

    /// The gas of its blobs (EIP-4844).
    pub const fn blob_gas(&self) -> u64 {
        self.blob_hashes.len() as u64 * DATA_GAS_PER_BLOB
    }
}

/// One signed entry of an EIP-7702 authorization list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Authorization {
    /// The chain that it is valid on; zero for all.
    #[schemars(with = "schema::Quantity")]
    pub chain_id: U256,
    /// The account to delegate to.
    #[schemars(with = "schema::AddressText")]
    pub address: Address,
    /// The authority's nonce.
    pub nonce: u64,
    /// The signer; `None` if the signature is invalid, which voids only this entry.
    #[schemars(with = "Option<schema::AddressText>")]
    pub authority: Option<Address>,
    /// Signature parity.
    pub y_parity: u8,
    /// Signature r.
    #[schemars(with = "schema::Quantity")]
    pub r: U256,
    /// Signature s.
    #[schemars(with = "schema::Quantity")]
    pub s: U256,
}
