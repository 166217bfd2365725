use crate::{Account, AccountWrite, Input, Message, TxKind, schema};
use alloy_eips::eip4788::SYSTEM_ADDRESS;
use alloy_primitives::{Address, B256, Bytes, Log};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Everything needed to run one transaction alone, and what it produced on chain.
///
/// The block's values are kept once, in the [`BlockRecord`](crate::BlockRecord), and code is
/// referred to by hash.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Substate {
    /// The transaction's hash.
    #[schemars(with = "schema::HashText")]
    pub hash: B256,
    /// What was asked for.
    pub message: Message,
    /// The state that it read.
    pub input: Input,
    /// What it did.
    pub output: Output,
}

impl Substate {
    /// Whether it creates a contract, calls one, or only moves ether.
    pub fn kind(&self) -> TxKind {
        match self.message.to {
            None => TxKind::Create,
            Some(to) if self.contracts().any(|(address, _)| address == to) => TxKind::Call,
            Some(_) => TxKind::Transfer,
        }
    }

    /// Whether it reaches any of these contracts, at any depth.
    pub fn reaches(&self, contracts: &[Address]) -> bool {
        self.contracts().any(|(address, _)| contracts.contains(&address))
    }

    /// Address and code hash of each contract that it read or left behind, with repeats.
    pub fn contracts(&self) -> impl Iterator<Item = (Address, B256)> + '_ {
        contracts(&self.input, &self.output.writes)
    }
}

pub(crate) fn contracts<'a>(
    input: &'a Input,
    writes: &'a [AccountWrite],
) -> impl Iterator<Item = (Address, B256)> + 'a {
    let before = input.accounts.iter().map(|read| (read.address, read.account.as_ref()));
    let after = writes.iter().map(|write| (write.address, write.account.as_ref()));
    before.chain(after).filter_map(|(address, account)| Some((address, Account::code(account?)?)))
}

/// The lasting effects of a transaction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Output {
    /// How the outermost frame ended. It comes from execution, so it exists before Byzantium too.
    pub status: Status,
    /// Gas paid for, after refunds.
    pub gas_used: u64,
    /// Returned or reverted data. Empty for a successful creation, whose result is its code.
    #[schemars(with = "schema::HexData")]
    pub return_data: Bytes,
    /// The logs that survived.
    #[schemars(with = "Vec<schema::Log>")]
    pub logs: Vec<Log>,
    /// The accounts that changed, by ascending address.
    pub writes: Vec<AccountWrite>,
}

impl Output {
    /// What became of `address`, if it changed.
    pub fn write(&self, address: Address) -> Option<&AccountWrite> {
        let found = self.writes.binary_search_by(|write| write.address.cmp(&address)).ok()?;
        Some(&self.writes[found])
    }
}

/// Whether a log is the protocol's own note of a payment (EIP-7708), and not a contract's event.
pub fn is_ether_transfer(log: &Log) -> bool {
    log.address == SYSTEM_ADDRESS
}

/// How a transaction ended.
///
/// Consensus does not say which fault a halt had when several apply, so no reason is recorded.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::FromRepr,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[repr(u8)]
pub enum Status {
    /// The transaction's effects stand.
    #[default]
    Success = 0,
    /// `REVERT` undid its effects and returned the unused gas.
    Revert = 1,
    /// A fault undid its effects and burnt all its gas.
    Halt = 2,
}
