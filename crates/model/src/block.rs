use crate::{AccountWrite, Fork, Input, Substate, Waivers, schema, substate::contracts};
use alloy_eips::{eip2935, eip4788, eip7002, eip7251, eip8282};
use alloy_primitives::{Address, B256, U128, U256, address};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The values and rules that all transactions of a block share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlockEnv {
    /// The answer to `CHAINID`.
    pub chain_id: u64,
    /// The EVM rules in force.
    pub fork: Fork,
    /// The block's height.
    pub number: u64,
    /// Seconds since the Unix epoch.
    pub timestamp: u64,
    /// Who receives the fees.
    #[schemars(with = "schema::AddressText")]
    pub coinbase: Address,
    /// The block's gas limit.
    pub gas_limit: u64,
    /// Zero from the Merge on.
    #[schemars(with = "schema::Quantity")]
    pub difficulty: U256,
    /// From the Merge on.
    #[schemars(with = "Option<schema::HashText>")]
    pub prev_randao: Option<B256>,
    /// From London on.
    pub base_fee: Option<u64>,
    /// From Cancun on.
    pub excess_blob_gas: Option<u64>,
    /// The price of blob gas under the schedule in force, from Cancun on.
    #[schemars(with = "Option<schema::Quantity>")]
    pub blob_base_fee: Option<U128>,
    /// The beacon chain's slot, which `SLOTNUM` answers, from Amsterdam on.
    pub slot_number: Option<u64>,
    /// The rules that the block does without, as its chain allows.
    #[serde(default, skip_serializing_if = "Waivers::is_empty")]
    pub waivers: Waivers,
}

impl BlockEnv {
    /// The block under another fork. What it lacks gets the value that changes the least: no base
    /// fee, the lowest blob fee, slot 0, and for opcode `0x44` the answer that it had.
    pub fn under(&self, fork: Fork) -> Self {
        let opcode_0x44 = self.prev_randao.map_or(self.difficulty, Into::into);
        Self {
            fork,
            difficulty: if fork < Fork::Paris { opcode_0x44 } else { U256::ZERO },
            prev_randao: (fork >= Fork::Paris).then(|| opcode_0x44.into()),
            base_fee: (fork >= Fork::London).then(|| self.base_fee.unwrap_or(0)),
            excess_blob_gas: (fork >= Fork::Cancun).then(|| self.excess_blob_gas.unwrap_or(0)),
            blob_base_fee: (fork >= Fork::Cancun).then(|| self.blob_base_fee.unwrap_or(U128::ONE)),
            slot_number: (fork >= Fork::Amsterdam).then(|| self.slot_number.unwrap_or(0)),
            waivers: Waivers {
                pure_ecrecover: self.waivers.pure_ecrecover && fork == self.fork,
                ..self.waivers
            },
            ..*self
        }
    }

    /// Moves on to a later block, as if no slot were missed on the way.
    pub fn advance(&mut self, seconds: u64, blocks: u64) {
        self.timestamp = self.timestamp.saturating_add(seconds);
        self.number = self.number.saturating_add(blocks);
        self.slot_number = self.slot_number.map(|slot| slot.saturating_add(blocks));
    }
}

/// One recorded block: the unit of storage.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockRecord {
    /// What its transactions share.
    pub env: BlockEnv,
    /// The block's hash.
    pub hash: B256,
    /// Its parent's hash.
    pub parent_hash: B256,
    /// How much the recording proved.
    pub verification: Verification,
    /// In block order.
    pub transactions: Vec<Substate>,
    /// Changes outside transactions, in the order in which they happened.
    pub system: Vec<SystemStep>,
    /// Code that never ran in this block, and that the source did not have.
    pub unknown_code: Vec<B256>,
    /// Accounts that the block's witness has no proof for. They are recorded as absent, which the
    /// state root bears out for the results, and not for the accounts themselves.
    pub assumed_absent: Vec<Address>,
}

impl BlockRecord {
    /// Whether it came from another tool's archive. It then has no hash, nothing of what happened
    /// outside transactions, and no proof that its last transaction is the block's last.
    pub fn is_from_peer(&self) -> bool {
        self.hash.is_zero()
    }

    /// The gas that its transactions used.
    pub fn gas_used(&self) -> u64 {
        self.transactions.iter().fold(0, |sum, tx| sum.saturating_add(tx.output.gas_used))
    }

    /// What each transaction and system step read and wrote, in the order of execution. Of a step
    /// that the source could not vouch for, there is only the kind.
    pub fn steps(
        &self,
    ) -> impl DoubleEndedIterator<Item = Result<(&Input, &[AccountWrite]), SystemKind>> {
        let system = |early: bool| {
            let steps =
                self.system.iter().filter(move |step| step.kind.precedes_transactions() == early);
            steps.map(|step| {
                step.effect
                    .as_ref()
                    .map(|effect| (&effect.input, &effect.writes[..]))
                    .ok_or(step.kind)
            })
        };
        let transactions =
            self.transactions.iter().map(|tx| Ok((&tx.input, &tx.output.writes[..])));
        system(true).chain(transactions).chain(system(false))
    }

    /// The known ones among those.
    pub fn transitions(&self) -> impl Iterator<Item = (&Input, &[AccountWrite])> {
        self.steps().flatten()
    }

    /// The hashes of the code that belongs with this block, with repeats.
    pub fn code_hashes(&self) -> impl Iterator<Item = B256> + '_ {
        self.transitions()
            .flat_map(|(input, writes)| contracts(input, writes))
            .map(|(_, hash)| hash)
            .filter(|hash| !self.unknown_code.contains(hash))
    }
}

/// Whether two hashes can be those of one block. One from another tool has zero, and fits any.
pub fn hashes_agree(one: B256, other: B256) -> bool {
    one == other || one.is_zero() || other.is_zero()
}

/// What a block was checked against when it was recorded, from the weakest to the strongest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::FromRepr,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[repr(u8)]
pub enum Verification {
    /// Nothing but the word of whoever made the record.
    #[default]
    Imported = 0,
    /// The header's gas used and logs bloom.
    GasAndBloom = 1,
    /// Also the header's receipts root.
    ReceiptsRoot = 2,
    /// Also every value read, by Merkle proof against the parent's state root.
    StateProofs = 3,
    /// Also the block's own state root.
    StateRoot = 4,
}

/// A change that the protocol makes outside any transaction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SystemStep {
    /// The rule that made the step.
    pub kind: SystemKind,
    /// `None` where it happened but the source could not vouch for the state involved.
    pub effect: Option<SystemEffect>,
}

/// The state that a system step read and wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SystemEffect {
    /// The state that it read.
    pub input: Input,
    /// The accounts that changed, by ascending address.
    pub writes: Vec<AccountWrite>,
}

/// The rules that change state outside transactions.
#[derive(
    Clone,
    Copy,
    Debug,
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
#[derive(strum::VariantArray)]
#[repr(u8)]
pub enum SystemKind {
    /// The DAO fork's transfer (EIP-779).
    DaoTransfer = 0,
    /// The parent beacon block's root is stored (EIP-4788).
    BeaconRoot = 1,
    /// The parent's hash is stored (EIP-2935).
    ParentHash = 2,
    /// Block and ommer rewards.
    Rewards = 3,
    /// Withdrawals from the beacon chain (EIP-4895).
    Withdrawals = 4,
    /// Withdrawal requests are dequeued (EIP-7002).
    WithdrawalRequests = 5,
    /// Consolidation requests are dequeued (EIP-7251).
    ConsolidationRequests = 6,
    /// Builders' deposit requests are dequeued (EIP-8282).
    BuilderDepositRequests = 7,
    /// Builders' exit requests are dequeued (EIP-8282).
    BuilderExitRequests = 8,
    /// Validators' post-quantum keys are dequeued (EIP-8483).
    ValidatorKeyRequests = 9,
    /// Builders' post-quantum keys are dequeued (EIP-8483).
    BuilderKeyRequests = 10,
}

impl SystemKind {
    /// The contract that it calls; `None` if it only changes balances.
    pub const fn contract(self) -> Option<Address> {
        match self {
            Self::BeaconRoot => Some(eip4788::BEACON_ROOTS_ADDRESS),
            Self::ParentHash => Some(eip2935::HISTORY_STORAGE_ADDRESS),
            Self::WithdrawalRequests => Some(eip7002::WITHDRAWAL_REQUEST_PREDEPLOY_ADDRESS),
            Self::ConsolidationRequests => Some(eip7251::CONSOLIDATION_REQUEST_PREDEPLOY_ADDRESS),
            Self::BuilderDepositRequests => Some(eip8282::BUILDER_DEPOSIT_CONTRACT_ADDRESS),
            Self::BuilderExitRequests => Some(eip8282::BUILDER_EXIT_CONTRACT_ADDRESS),
            Self::ValidatorKeyRequests => {
                Some(address!("0000a087e18201adfab5f03b33cb571f7e158344"))
            }
            Self::BuilderKeyRequests => Some(address!("00001d225e8c1148b8f9c412a514727f9808ee20")),
            Self::DaoTransfer | Self::Rewards | Self::Withdrawals => None,
        }
    }

    /// Whether it happens before the first transaction, and not after the last.
    pub const fn precedes_transactions(self) -> bool {
        matches!(self, Self::DaoTransfer | Self::BeaconRoot | Self::ParentHash)
    }
}
