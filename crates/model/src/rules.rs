use crate::{Fork, Waivers, schema};
use alloy_eips::eip7840::BlobParams;
use alloy_primitives::{Address, B256, U256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Mainnet's first block under proof of stake. Its rules give the Merge only as a total difficulty.
pub const MAINNET_MERGE_BLOCK: u64 = 15_537_394;

/// One chain: what tells it from all others, and its rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Chain {
    /// The name of a public network.
    pub name: Option<String>,
    /// The hash of its first block, or of the one at which a development node has forked another
    /// chain. Test chains share chain ids, so the id is not enough.
    #[schemars(with = "schema::HashText")]
    pub genesis_hash: B256,
    /// The chain's fork schedule.
    pub rules: ChainRules,
}

impl Chain {
    /// What tells it from other chains, whichever forks it has scheduled.
    pub const fn identity(&self) -> (B256, u64) {
        (self.genesis_hash, self.rules.chain_id)
    }

    /// Whether it is the same chain as `earlier`, with the same rules but for those added since.
    pub fn is_extension_of(&self, earlier: &Self) -> bool {
        let mut rules = self.rules.clone();
        rules.forks.truncate(earlier.rules.forks.len());
        rules.blob_schedule.truncate(earlier.rules.blob_schedule.len());
        rules.bogota_time = earlier.rules.bogota_time.and(rules.bogota_time);
        rules.foreign.retain(|rule| earlier.rules.foreign.contains(rule));
        rules.waivers = rules.waivers.shared_with(earlier.rules.waivers);
        rules.has_optional_requests &= earlier.rules.has_optional_requests;
        rules.has_unsigned_senders &= earlier.rules.has_unsigned_senders;
        self.genesis_hash == earlier.genesis_hash && rules == earlier.rules
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ChainRules { chain_id, forked_at, .. } = self.rules;
        match (&self.name, forked_at) {
            (Some(name), _) => f.write_str(name),
            (None, Some(block)) => write!(f, "a local fork of chain {chain_id} at block {block}"),
            (None, None) => write!(f, "chain {chain_id} with genesis {}", self.genesis_hash),
        }
    }
}

/// When each rule of a chain takes effect.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChainRules {
    /// The EIP-155 chain id.
    pub chain_id: u64,
    /// The forks after Frontier, oldest first.
    pub forks: Vec<(Fork, Activation)>,
    /// The first block whose transactions may be signed with a chain id.
    pub eip155_block: Option<u64>,
    /// The block of the DAO transfer.
    pub dao_block: Option<u64>,
    /// Delays of the difficulty bomb, oldest first.
    pub bomb_delays: Vec<BombDelay>,
    /// The total difficulty at which proof of work ends.
    #[schemars(with = "Option<schema::Quantity>")]
    pub terminal_total_difficulty: Option<U256>,
    /// Blob limits, oldest first.
    pub blob_schedule: Vec<BlobLimits>,
    /// The contract whose logs are deposit requests (EIP-6110).
    #[schemars(with = "schema::AddressText")]
    pub deposit_contract: Address,
    /// Whether a block is valid without the contracts of EIP-7002 and EIP-7251, as on anvil.
    #[serde(default)]
    pub has_optional_requests: bool,
    /// When Bogota, the fork after Amsterdam, begins. Of its rules, EIP-7851 is not implemented.
    #[serde(default)]
    pub bogota_time: Option<u64>,
    /// The rules that a block may do without.
    #[serde(default)]
    pub waivers: Waivers,
    /// Whether a transaction's sender is whom the node names, as anvil can impersonate anyone.
    #[serde(default)]
    pub has_unsigned_senders: bool,
    /// The last block of the other chain, if a development node has forked one.
    #[serde(default)]
    pub forked_at: Option<u64>,
    /// The chain's forks and engines that are not implemented here.
    #[serde(default)]
    pub foreign: Vec<ForeignRule>,
}

/// A fork or an engine that is not implemented here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ForeignRule {
    /// The rule's key in a genesis file.
    pub name: String,
    /// When the rule starts.
    pub from: Activation,
    /// When the rule ends, if it does.
    pub until: Option<Activation>,
    /// Whether it rules out every block. If not, those that it makes no difference to are recorded.
    pub is_pervasive: bool,
}

impl ChainRules {
    /// The fork of a block. A block is proof of stake when its difficulty is zero.
    pub fn fork_at(&self, number: u64, timestamp: u64, is_proof_of_stake: bool) -> Fork {
        let active = self.forks.iter().take_while(|(_, activation)| {
            activation.is_reached(number, timestamp, is_proof_of_stake)
        });
        active.last().map_or(Fork::Frontier, |(fork, _)| *fork)
    }

    /// Whether a block of this time is under Bogota.
    pub fn is_bogota(&self, timestamp: u64) -> bool {
        self.bogota_time.is_some_and(|first| timestamp >= first)
    }

    /// The foreign rules that hold in a block.
    pub fn foreign_at(&self, number: u64, timestamp: u64) -> impl Iterator<Item = &ForeignRule> {
        let is_reached = move |at: Activation| at.is_reached(number, timestamp, true);
        (self.foreign.iter())
            .filter(move |rule| is_reached(rule.from) && !rule.until.is_some_and(is_reached))
    }

    /// How many blocks the difficulty bomb is set back at `number`.
    pub fn bomb_delay(&self, number: u64) -> u64 {
        self.bomb_delays.iter().rfind(|bomb| number >= bomb.block).map_or(0, |bomb| bomb.delay)
    }

    /// The blob limits and pricing of a block; `None` before Cancun.
    pub fn blob_params(&self, fork: Fork, timestamp: u64) -> Option<BlobParams> {
        let defaults = match fork {
            _ if fork >= Fork::Osaka => BlobParams::osaka(),
            Fork::Prague => BlobParams::prague(),
            Fork::Cancun => BlobParams::cancun(),
            _ => return None,
        };
        let scheduled = self.blob_schedule.iter().rfind(|limits| timestamp >= limits.timestamp);
        Some(scheduled.map_or(defaults, |limits| BlobParams {
            target_blob_count: limits.target,
            max_blob_count: limits.max,
            update_fraction: limits.update_fraction.into(),
            max_blobs_per_tx: match fork >= Fork::Osaka {
                true => defaults.max_blobs_per_tx,
                false => limits.max,
            },
            ..defaults
        }))
    }
}

/// What starts a fork.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    /// Reaching this height.
    Block(u64),
    /// The first block of zero difficulty.
    Merge,
    /// Reaching this time.
    Timestamp(u64),
}

impl Activation {
    const fn is_reached(self, number: u64, timestamp: u64, is_proof_of_stake: bool) -> bool {
        match self {
            Self::Block(first) => number >= first,
            Self::Merge => is_proof_of_stake,
            Self::Timestamp(first) => timestamp >= first,
        }
    }
}

/// From `block` on, the difficulty bomb acts as if the chain were `delay` blocks shorter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BombDelay {
    /// The first block that it applies to.
    pub block: u64,
    /// In blocks.
    pub delay: u64,
}

/// One entry of the blob schedule (EIP-7840).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlobLimits {
    /// When it takes effect.
    pub timestamp: u64,
    /// Blobs in a block at which the price holds still.
    pub target: u64,
    /// The most blobs in a block.
    pub max: u64,
    /// How slowly the price moves.
    pub update_fraction: u64,
}
