use crate::schema;
use alloy_primitives::{Address, B256, KECCAK256_EMPTY, U256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

/// An account that exists, without its storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    /// Transactions sent, or contracts created.
    pub nonce: u64,
    /// Balance in wei.
    #[schemars(with = "schema::Quantity")]
    pub balance: U256,
    /// Keccak-256 of the code.
    #[schemars(with = "schema::HashText")]
    pub code_hash: B256,
}

impl Account {
    /// No nonce, balance or code. Before Spurious Dragon, this differs from not existing.
    pub const EMPTY: Self = Self { nonce: 0, balance: U256::ZERO, code_hash: KECCAK256_EMPTY };

    /// The hash of the account's code, if it has any.
    pub fn code(&self) -> Option<B256> {
        (self.code_hash != KECCAK256_EMPTY).then_some(self.code_hash)
    }

    /// Whether only storage could keep a contract from being created here (EIP-7610).
    pub fn is_vacant(&self) -> bool {
        self.nonce == 0 && self.code().is_none()
    }
}

impl Default for Account {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// One word of storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Slot {
    /// Position in the account's storage.
    #[schemars(with = "schema::Quantity")]
    pub key: U256,
    /// The word held there.
    #[schemars(with = "schema::Quantity")]
    pub value: U256,
}

/// What a transaction found at one address.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AccountRead {
    /// The address that was looked up.
    #[schemars(with = "schema::AddressText")]
    pub address: Address,
    /// `None` if no account existed there.
    pub account: Option<Account>,
    /// Whether a [vacant](Account::is_vacant) account had storage; `false` for all others.
    pub has_storage: bool,
    /// The slots that were read, zeros included, by ascending key.
    pub storage: Vec<Slot>,
}

impl AccountRead {
    /// The value of a slot, where the record settles it.
    pub fn slot(&self, key: U256) -> Option<U256> {
        find_slot(&self.storage, key).or_else(|| self.account.is_none().then_some(U256::ZERO))
    }
}

/// What a transaction left at an address that it changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AccountWrite {
    /// The address that changed.
    #[schemars(with = "schema::AddressText")]
    pub address: Address,
    /// `None` if the account was deleted, with all its storage.
    pub account: Option<Account>,
    /// The slots whose value changed, by ascending key.
    pub storage: Vec<Slot>,
}

impl AccountWrite {
    /// The new value of a slot, if it changed.
    pub fn slot(&self, key: U256) -> Option<U256> {
        find_slot(&self.storage, key)
    }
}

fn find_slot(storage: &[Slot], key: U256) -> Option<U256> {
    storage.binary_search_by(|slot| slot.key.cmp(&key)).ok().map(|found| storage[found].value)
}

/// An answer to `BLOCKHASH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AncestorHash {
    /// The block that was asked for.
    pub number: u64,
    /// The block's hash.
    #[schemars(with = "schema::HashText")]
    pub hash: B256,
}

/// All the state that a transaction read, as it was before the transaction began.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    /// By ascending address.
    pub accounts: Vec<AccountRead>,
    /// By ascending number.
    pub block_hashes: Vec<AncestorHash>,
}

impl Input {
    /// What was found at `address`; `None` if it was never looked up.
    pub fn get(&self, address: Address) -> Option<&AccountRead> {
        // Testing equality is cheaper than ordering, and most transactions read a few accounts.
        if self.accounts.len() <= 16 {
            return self.accounts.iter().find(|read| read.address == address);
        }
        let found = self.accounts.binary_search_by(|read| read.address.cmp(&address)).ok()?;
        Some(&self.accounts[found])
    }

    /// The hash of an ancestor, if it was asked for.
    pub fn block_hash(&self, number: u64) -> Option<B256> {
        self.block_hashes.iter().find(|known| known.number == number).map(|known| known.hash)
    }
}

/// The name of one piece of state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StateKey {
    /// An account's existence, nonce, balance and code hash.
    Account(Address),
    /// One slot of an account.
    Slot(Address, U256),
    /// Code, by its hash.
    Code(B256),
    /// The hash of an ancestor block.
    BlockHash(u64),
}

impl fmt::Display for StateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Account(address) => write!(f, "account {address:#x}"),
            Self::Slot(address, key) => write!(f, "slot {key:#x} of {address:#x}"),
            Self::Code(hash) => write!(f, "code {hash}"),
            Self::BlockHash(number) => write!(f, "the hash of block {number}"),
        }
    }
}
