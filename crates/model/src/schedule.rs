use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

use crate::Fork;

/// A proposal's own prices and limits, laid over a fork. What it leaves out stays the fork's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Schedule {
    /// EIPs of Amsterdam to add to Osaka, by number.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub eips: BTreeSet<u16>,
    /// EIPs to take out of Amsterdam, by number.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub without: BTreeSet<u16>,
    /// The constant part of an opcode's price, by the opcode's name.
    pub opcodes: BTreeMap<String, u16>,
    /// All other prices.
    pub prices: BTreeMap<Price, u32>,
    /// By the precompile's name.
    pub precompiles: BTreeMap<Precompile, PrecompilePrice>,
    /// Sizes in bytes, and gas.
    pub limits: BTreeMap<Limit, u32>,
    /// The addresses at which another precompile answers, or none, as a call's overrides can ask.
    #[serde(skip)]
    pub moved_precompiles: BTreeMap<Address, Option<Address>>,
}

impl Schedule {
    /// Whether it sets any price or limit, beyond switching EIPs.
    pub fn has_prices(&self) -> bool {
        !(self.opcodes.is_empty()
            && self.prices.is_empty()
            && self.precompiles.is_empty()
            && self.limits.is_empty())
    }
}

/// A price that is not the constant part of an opcode's. Each is a total, as the EIPs state it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "docs/fork.md has the table")]
pub enum Price {
    WarmAccess,
    ColdSload,
    ColdAccountAccess,
    SstoreSet,
    SstoreReset,
    SstoreClearRefund,
    SelfdestructRefund,
    RefundQuotient,
    AccessListAddress,
    AccessListKey,
    CallValue,
    CallStipend,
    NewAccount,
    Create,
    CodeDepositByte,
    CopyWord,
    ExpByte,
    KeccakWord,
    LogByte,
    LogTopic,
    MemoryWord,
    Transaction,
    ZeroByte,
    NonzeroByte,
    FloorZeroByte,
    FloorNonzeroByte,
    InitcodeWord,
    Authorization,
    AccountWrite,
    TransactionRecipient,
    TransactionValue,
    StateByte,
    SstoreSetState,
    NewAccountState,
    CreateState,
    CodeDepositByteState,
    DelegationState,
}

/// A bound that a fork sets.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// Deployed code (EIP-170).
    CodeSize,
    /// Init code (EIP-3860).
    InitcodeSize,
    /// A transaction's gas limit (EIP-7825).
    TransactionGas,
}

/// The precompiled contracts. The discriminants are their addresses.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::FromRepr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[repr(u16)]
#[expect(missing_docs, reason = "the names are Ethereum's own")]
pub enum Precompile {
    Ecrecover = 1,
    Sha256,
    Ripemd160,
    Identity,
    Modexp,
    Ecadd,
    Ecmul,
    Ecpairing,
    Blake2f,
    PointEvaluation,
    Bls12G1add,
    Bls12G1msm,
    Bls12G2add,
    Bls12G2msm,
    Bls12Pairing,
    Bls12MapG1,
    Bls12MapG2,
    P256verify = 0x100,
}

impl Precompile {
    /// Where it lives.
    pub fn address(self) -> Address {
        Address::left_padding_from(&(self as u16).to_be_bytes())
    }

    /// How many words, pairs or rounds an input has; `None` if the price does not count any.
    pub fn items(self, input: &[u8]) -> Option<u64> {
        let item_bytes = match self {
            Self::Sha256 | Self::Ripemd160 | Self::Identity => 32,
            Self::Bls12G1msm => 160,
            Self::Ecpairing => 192,
            Self::Bls12G2msm => 288,
            Self::Bls12Pairing => 384,
            Self::Blake2f => {
                return Some(
                    input.first_chunk().map_or(0, |rounds| u32::from_be_bytes(*rounds).into()),
                );
            }
            _ => return None,
        };
        Some(input.len().div_ceil(item_bytes) as u64)
    }

    /// The one that lives at an address, in the forks that have it.
    pub fn at(address: Address) -> Option<Self> {
        Self::from_repr(u16::from_be_bytes([address[18], address[19]]))
            .filter(|found| found.address() == address)
    }
}

/// A precompile's new price.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum PrecompilePrice {
    /// One price for any input.
    Fixed(u32),
    /// A base, and a price for each item of the input: a word, a pair, or a round.
    Linear {
        /// For any input.
        base: u32,
        /// For each item.
        each: u32,
    },
    /// A share of the fork's own price.
    Percent(u32),
    /// The precompile as another fork has it. This can add one that the fork lacks.
    AsIn(Fork),
}
