//! A substate as record-replay and Aida hold it: their protobuf messages, which are also their JSON.

mod complete;
mod describe;
mod lookups;
mod rlp;

pub(crate) use complete::complete;
pub(crate) use describe::{Inlining, describe};
pub(crate) use lookups::LAST_FORK;

use alloy_primitives::{B256, KECCAK256_EMPTY};
use prost::Message;
use serde::{Deserialize, Serialize};
use serde_with::{
    DisplayFromStr, PickFirst, Same, base64::Base64, serde_as, skip_serializing_none,
};

/// protobuf's JSON writes 64 bits as a string, and reads a number too.
type Decimal = PickFirst<(DisplayFromStr, Same)>;

macro_rules! messages {
    ($(struct $name:ident $fields:tt)+) => {$(
        #[serde_as]
        #[skip_serializing_none]
        #[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(crate) struct $name $fields
    )+};
}

// Numbers in bytes are big-endian with no leading zeros. An optional message of bytes is a `BytesValue`.
messages! {
    struct Substate {
        #[prost(message, required, tag = 1)] input_alloc: Alloc,
        #[prost(message, required, tag = 2)] output_alloc: Alloc,
        #[prost(message, required, tag = 3)] block_env: BlockEnv,
        #[prost(message, required, tag = 4)] tx_message: TxMessage,
        #[prost(message, required, tag = 5)] result: Outcome,
    }
    struct Alloc {
        #[prost(message, repeated, tag = 1)] alloc: Vec<AllocEntry>,
    }
    struct AllocEntry {
        #[prost(bytes, required, tag = 1)] #[serde_as(as = "Base64")] address: Vec<u8>,
        #[prost(message, required, tag = 2)] account: Account,
    }
    struct Account {
        #[prost(uint64, required, tag = 1)] #[serde_as(as = "Decimal")] nonce: u64,
        #[prost(bytes, required, tag = 2)] #[serde_as(as = "Base64")] balance: Vec<u8>,
        #[prost(message, repeated, tag = 3)] storage: Vec<StorageEntry>,
        #[prost(bytes, optional, tag = 4)] #[serde_as(as = "Option<Base64>")] code: Option<Vec<u8>>,
        #[prost(bytes, optional, tag = 5)] #[serde_as(as = "Option<Base64>")] code_hash: Option<Vec<u8>>,
    }
    struct StorageEntry {
        #[prost(bytes, required, tag = 1)] #[serde_as(as = "Base64")] key: Vec<u8>,
        #[prost(bytes, required, tag = 2)] #[serde_as(as = "Base64")] value: Vec<u8>,
    }
    struct BlockEnv {
        #[prost(bytes, required, tag = 1)] #[serde_as(as = "Base64")] coinbase: Vec<u8>,
        #[prost(bytes, required, tag = 2)] #[serde_as(as = "Base64")] difficulty: Vec<u8>,
        #[prost(uint64, required, tag = 3)] #[serde_as(as = "Decimal")] gas_limit: u64,
        #[prost(uint64, required, tag = 4)] #[serde_as(as = "Decimal")] number: u64,
        #[prost(uint64, required, tag = 5)] #[serde_as(as = "Decimal")] timestamp: u64,
        #[prost(message, repeated, tag = 6)] block_hashes: Vec<BlockHashEntry>,
        #[prost(message, optional, tag = 7)] #[serde_as(as = "Option<Base64>")] base_fee: Option<Vec<u8>>,
        #[prost(message, optional, tag = 8)] #[serde_as(as = "Option<Base64>")] random: Option<Vec<u8>>,
        #[prost(message, optional, tag = 9)] #[serde_as(as = "Option<Base64>")] blob_base_fee: Option<Vec<u8>>,
    }
    struct BlockHashEntry {
        #[prost(uint64, required, tag = 1)] #[serde_as(as = "Decimal")] key: u64,
        #[prost(bytes, required, tag = 2)] #[serde_as(as = "Base64")] value: Vec<u8>,
    }
    struct TxMessage {
        #[prost(uint64, required, tag = 1)] #[serde_as(as = "Decimal")] nonce: u64,
        #[prost(bytes, required, tag = 2)] #[serde_as(as = "Base64")] gas_price: Vec<u8>,
        #[prost(uint64, required, tag = 3)] #[serde_as(as = "Decimal")] gas: u64,
        #[prost(bytes, required, tag = 4)] #[serde_as(as = "Base64")] from: Vec<u8>,
        #[prost(message, optional, tag = 5)] #[serde_as(as = "Option<Base64>")] to: Option<Vec<u8>>,
        #[prost(bytes, required, tag = 6)] #[serde_as(as = "Base64")] value: Vec<u8>,
        #[prost(bytes, optional, tag = 7)] #[serde_as(as = "Option<Base64>")] data: Option<Vec<u8>>,
        #[prost(bytes, optional, tag = 8)] #[serde_as(as = "Option<Base64>")] init_code_hash: Option<Vec<u8>>,
        #[prost(uint32, required, tag = 9)] #[serde_as(as = "TypeName")] tx_type: u32,
        #[prost(message, repeated, tag = 10)] access_list: Vec<AccessListEntry>,
        #[prost(message, optional, tag = 11)] #[serde_as(as = "Option<Base64>")] gas_fee_cap: Option<Vec<u8>>,
        #[prost(message, optional, tag = 12)] #[serde_as(as = "Option<Base64>")] gas_tip_cap: Option<Vec<u8>>,
        #[prost(message, optional, tag = 13)] #[serde_as(as = "Option<Base64>")] blob_gas_fee_cap: Option<Vec<u8>>,
        #[prost(bytes, repeated, tag = 14)] #[serde_as(as = "Vec<Base64>")] blob_hashes: Vec<Vec<u8>>,
        // record-replay does not know this one, and its JSON reader refuses what it does not know.
        #[prost(message, repeated, tag = 15)] #[serde(skip_serializing_if = "Vec::is_empty")] set_code_authorizations: Vec<Authorization>,
    }
    struct AccessListEntry {
        #[prost(bytes, required, tag = 1)] #[serde_as(as = "Base64")] address: Vec<u8>,
        #[prost(bytes, repeated, tag = 2)] #[serde_as(as = "Vec<Base64>")] storage_keys: Vec<Vec<u8>>,
    }
    struct Authorization {
        #[prost(bytes, required, tag = 1)] #[serde_as(as = "Base64")] chain_id: Vec<u8>,
        #[prost(bytes, required, tag = 2)] #[serde_as(as = "Base64")] address: Vec<u8>,
        #[prost(uint64, required, tag = 3)] #[serde_as(as = "Decimal")] nonce: u64,
        #[prost(bytes, required, tag = 4)] #[serde_as(as = "Base64")] v: Vec<u8>,
        #[prost(bytes, required, tag = 5)] #[serde_as(as = "Base64")] r: Vec<u8>,
        #[prost(bytes, required, tag = 6)] #[serde_as(as = "Base64")] s: Vec<u8>,
    }
    struct Outcome {
        #[prost(uint64, required, tag = 1)] #[serde_as(as = "Decimal")] status: u64,
        #[prost(bytes, required, tag = 2)] #[serde_as(as = "Base64")] bloom: Vec<u8>,
        #[prost(message, repeated, tag = 3)] logs: Vec<Log>,
        #[prost(uint64, required, tag = 4)] #[serde_as(as = "Decimal")] gas_used: u64,
    }
    struct Log {
        #[prost(bytes, required, tag = 1)] #[serde_as(as = "Base64")] address: Vec<u8>,
        #[prost(bytes, repeated, tag = 2)] #[serde_as(as = "Vec<Base64>")] topics: Vec<Vec<u8>>,
        #[prost(bytes, required, tag = 3)] #[serde_as(as = "Base64")] data: Vec<u8>,
    }
}

const TYPE_NAMES: [&str; 5] =
    ["TXTYPE_LEGACY", "TXTYPE_ACCESSLIST", "TXTYPE_DYNAMICFEE", "TXTYPE_BLOB", "TXTYPE_SETCODE"];

serde_with::serde_conv!(
    TypeName,
    u32,
    |number: &u32| TYPE_NAMES.get(*number as usize),
    |name: String| {
        (0..)
            .zip(TYPE_NAMES)
            .find_map(|(number, known)| (known == name).then_some(number))
            .ok_or("unknown transaction type")
    }
);

impl Substate {
    /// From protobuf, its JSON, or any of the RLP layouts. Their first bytes tell them apart.
    pub(crate) fn read(bytes: &[u8]) -> Result<Self, String> {
        match bytes.first() {
            Some(0xf8..) => rlp::read(bytes).map_err(|error| format!("its RLP is faulty: {error}")),
            Some(b'{') => serde_json::from_slice(bytes).map_err(|error| error.to_string()),
            _ => Self::decode(bytes).map_err(|error| error.to_string()),
        }
    }

    /// The hashes that it names in place of the code that it starts from.
    pub(crate) fn code_hashes(&self) -> impl Iterator<Item = &[u8]> {
        let accounts =
            self.input_alloc.alloc.iter().filter_map(|entry| entry.account.code_hash.as_deref());
        accounts.chain(self.tx_message.init_code_hash.as_deref())
    }

    /// The hashes that it names in place of its accounts' code, before and after.
    pub(crate) fn contracts(&self) -> impl Iterator<Item = B256> {
        let entries = self.input_alloc.alloc.iter().chain(&self.output_alloc.alloc);
        entries
            .filter_map(|entry| B256::try_from(entry.account.code_hash.as_deref()?).ok())
            .filter(|hash| *hash != KECCAK256_EMPTY)
    }
}
