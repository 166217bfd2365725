//! The bytes of a block.
//!
//! `encode` and `decode` mirror each other function for function. Both remember the latest value
//! of each account and slot, so a read of what an earlier transaction left costs only a reference.

mod decode;
mod encode;
mod header;
mod reader;
mod streams;
#[cfg(test)]
mod tests;

pub use decode::decode_block;
pub(crate) use decode::decode_in_turn;
pub use header::{decode_header, encode_header};
pub(crate) use reader::Cursor;
pub(crate) use streams::{put_varint, tighten};

use crate::ArchiveError;
use alloy_primitives::{Address, U128, U256};
use substate_model::{BlockEnv, BlockRecord, Message};

/// A block's stored bytes, and the record as those bytes decode.
#[derive(Debug)]
pub struct EncodedBlock {
    bytes: Vec<u8>,
    record: BlockRecord,
}

impl EncodedBlock {
    /// Encodes a record, and makes sure that the bytes give it back.
    pub fn new(original: &BlockRecord) -> Result<Self, ArchiveError> {
        let bytes = encode::encode_block(original);
        let decoded = decode_block(&bytes).and_then(|record| match record == *original {
            true => Ok(record),
            false => Err(DecodeError::Invalid("round trip")),
        });
        match decoded {
            Ok(record) => Ok(Self { bytes, record }),
            Err(source) => Err(ArchiveError::Unencodable { number: original.env.number, source }),
        }
    }

    /// Takes the bytes of a block as another archive stored them.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, DecodeError> {
        decode_block(&bytes).map(|record| Self { bytes, record })
    }

    /// The bytes that go into the archive.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What every later reader will get.
    pub const fn record(&self) -> &BlockRecord {
        &self.record
    }
}

/// Bytes that are not what the format allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum DecodeError {
    #[error("its checksum does not match")]
    Checksum,
    #[error("it ends too early")]
    Truncated,
    #[error("it is over the limit of 128 MiB or 4 million entries")]
    TooLarge,
    #[error("it has an invalid {0}")]
    Invalid(&'static str),
}

/// Set in the byte of a block's fork if a slot number follows its other values.
const HAS_SLOT_NUMBER: u8 = 0x80;
/// Set in the byte of a block's fork if a byte of waivers ends its values.
const HAS_WAIVERS: u8 = 0x40;

mod waiver_flags {
    pub(super) const WAIVES_GAS_LIMITS: u8 = 1;
    pub(super) const WAIVES_CONTRACT_SENDERS: u8 = 2;
    pub(super) const WAIVES_CODE_SIZE: u8 = 4;
    pub(super) const WAIVES_STORAGE_COLLISIONS: u8 = 8;
    pub(super) const WAIVES_PURE_ECRECOVER: u8 = 16;
}

/// Bits of the flags in front of an account.
mod account_flags {
    /// It is as the block last saw it, and no fields follow.
    pub(super) const AS_KNOWN: u8 = 1;
    pub(super) const EXISTS: u8 = 1 << 1;
    /// A code hash follows.
    pub(super) const NEW_CODE: u8 = 1 << 2;
    pub(super) const HAS_STORAGE: u8 = 1 << 3;
    /// A list of slots follows.
    pub(super) const SLOTS: u8 = 1 << 4;
}

/// Bits of the flags in front of a message, each saying that a field follows.
mod message_flags {
    pub(super) const CHAIN_ID: u8 = 1;
    pub(super) const TO: u8 = 1 << 1;
    pub(super) const PRIORITY_FEE: u8 = 1 << 2;
    pub(super) const ACCESS_LIST: u8 = 1 << 3;
    pub(super) const BLOBS: u8 = 1 << 4;
    pub(super) const AUTHORIZATIONS: u8 = 1 << 5;
}

/// The payments that a message and its gas imply. Balances are stored as departures from these.
#[derive(Clone, Copy, Default)]
struct Payments([(Address, U256); 3]);

impl Payments {
    fn new(env: &BlockEnv, message: &Message, gas_used: u64) -> Self {
        let base_fee = env.base_fee.unwrap_or_default();
        let price = message.gas_price(base_fee);
        let cost = |price: U128| U256::from(price.saturating_mul(U128::from(gas_used)));
        Self([
            (message.from, cost(price).wrapping_add(message.value).wrapping_neg()),
            (message.to.unwrap_or_default(), message.value),
            (env.coinbase, cost(price.saturating_sub(U128::from(base_fee)))),
        ])
    }

    fn expected_balance(&self, address: Address, before: U256) -> U256 {
        let own = self.0.iter().filter(|(payee, _)| *payee == address);
        own.fold(before, |balance, (_, amount)| balance.wrapping_add(*amount))
    }
}
