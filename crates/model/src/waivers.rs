use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Rules of the protocol that some private chains do without.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Waivers {
    /// A transaction's gas limit may be over the cap of EIP-7825, and over its block's.
    pub gas_limits: bool,
    /// An account with code may send a transaction, which EIP-3607 forbids.
    pub contract_senders: bool,
    /// Code and init code may have any size.
    pub code_size: bool,
    /// A contract may be created where there is storage, and keeps that. EIP-7610 forbids it.
    pub storage_collisions: bool,
    /// ECRECOVER is no pure function: it looks at the signer's code, as under Bogota (EIP-8151).
    pub pure_ecrecover: bool,
}

impl Waivers {
    /// Whether every rule holds.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The waivers that both sets have.
    pub const fn shared_with(self, other: Self) -> Self {
        Self {
            gas_limits: self.gas_limits && other.gas_limits,
            contract_senders: self.contract_senders && other.contract_senders,
            code_size: self.code_size && other.code_size,
            storage_collisions: self.storage_collisions && other.storage_collisions,
            pure_ecrecover: self.pure_ecrecover && other.pure_ecrecover,
        }
    }
}
