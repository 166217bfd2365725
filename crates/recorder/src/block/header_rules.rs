//! What a header must satisfy by itself, and what follows from its parent.

use crate::{BlockFault, error::require};
use alloy_consensus::Header;
use alloy_eips::eip1559::{BaseFeeParams, INITIAL_BASE_FEE};
use alloy_primitives::U256;
use substate_model::{ChainRules, Fork};

const MAX_EXTRA_DATA: usize = 32;
const MIN_GAS_LIMIT: u64 = 5000;
const GAS_LIMIT_BOUND_DIVISOR: u64 = 1024;
const MIN_DIFFICULTY: u64 = 131_072;
const DAO_EXTRA_DATA: &[u8] = b"dao-hard-fork";

pub(super) fn fork_of(rules: &ChainRules, header: &Header) -> Fork {
    rules.fork_at(header.number, header.timestamp, header.difficulty.is_zero())
}

/// The extra data that the ten blocks from the DAO fork on must have.
pub(crate) fn dao_mark(rules: &ChainRules, number: u64) -> Option<&'static [u8]> {
    rules.dao_block.filter(|dao| number.wrapping_sub(*dao) < 10).map(|_| DAO_EXTRA_DATA)
}

/// The names of the rules that hold in a block, and that are not implemented.
pub(super) fn foreign_rules(rules: &ChainRules, header: &Header) -> Vec<String> {
    rules.foreign_at(header.number, header.timestamp).map(|rule| rule.name.clone()).collect()
}

pub(super) fn check_alone(rules: &ChainRules, header: &Header) -> Result<(), BlockFault> {
    let fork = fork_of(rules, header);
    for (field, is_present, since) in [
        ("baseFeePerGas", header.base_fee_per_gas.is_some(), Fork::London),
        ("withdrawalsRoot", header.withdrawals_root.is_some(), Fork::Shanghai),
        ("blobGasUsed", header.blob_gas_used.is_some(), Fork::Cancun),
        ("excessBlobGas", header.excess_blob_gas.is_some(), Fork::Cancun),
        ("parentBeaconBlockRoot", header.parent_beacon_block_root.is_some(), Fork::Cancun),
        ("requestsHash", header.requests_hash.is_some(), Fork::Prague),
        ("blockAccessListHash", header.block_access_list_hash.is_some(), Fork::Amsterdam),
        ("slotNumber", header.slot_number.is_some(), Fork::Amsterdam),
    ] {
        require!(
            is_present == (fork >= since),
            "the header {} {field}, which came with {since}, but chain {} is at {fork} here",
            if is_present { "has" } else { "lacks" },
            rules.chain_id
        );
    }

    let Header { gas_limit, gas_used, extra_data, .. } = header;
    require!(
        extra_data.len() <= MAX_EXTRA_DATA,
        "extraData has {} bytes, over 32",
        extra_data.len()
    );
    require!(
        gas_used <= gas_limit || rules.waivers.gas_limits,
        "gasUsed {gas_used} is over the gas limit {gas_limit}"
    );
    if fork >= Fork::Paris {
        require!(
            header.nonce.is_zero(),
            "the nonce is {} after the Merge, and not zero",
            header.nonce
        );
        require!(header.ommers_hash_is_empty(), "it has ommers after the Merge");
    } else if let Some(mark) = dao_mark(rules, header.number) {
        require!(extra_data == mark, "extraData is {extra_data}, and not the DAO fork's mark");
    }
    Ok(())
}

pub(super) fn check_against_parent(
    rules: &ChainRules,
    header: &Header,
    parent: &Header,
) -> Result<(), BlockFault> {
    BlockFault::compare("number", header.number, parent.number + 1)?;
    require!(
        header.timestamp > parent.timestamp,
        "the timestamp {} is not after the parent's {}",
        header.timestamp,
        parent.timestamp
    );
    let fork = fork_of(rules, header);
    let expected = Inherited::new(rules, parent, fork, header.timestamp);
    let gas_limit = header.gas_limit;
    let usual = expected.gas_limit;
    require!(
        gas_limit.abs_diff(usual) < usual / GAS_LIMIT_BOUND_DIVISOR,
        "the gas limit {gas_limit} is too far from the parent's {usual}"
    );
    require!(
        (MIN_GAS_LIMIT..=i64::MAX as u64).contains(&gas_limit),
        "the gas limit {gas_limit} is outside 5000 to 2^63 - 1"
    );
    BlockFault::compare("difficulty", header.difficulty, expected.difficulty)?;
    for (field, stated, computed) in [
        ("baseFeePerGas", header.base_fee_per_gas, expected.base_fee),
        ("excessBlobGas", header.excess_blob_gas, expected.excess_blob_gas),
    ] {
        BlockFault::compare(field, stated.unwrap_or(0), computed.unwrap_or(0))?;
    }
    Ok(())
}

/// The header fields that a parent decides for its child.
pub(crate) struct Inherited {
    pub(crate) difficulty: U256,
    /// The middle of the allowed range.
    pub(crate) gas_limit: u64,
    pub(crate) base_fee: Option<u64>,
    pub(crate) excess_blob_gas: Option<u64>,
}

impl Inherited {
    pub(crate) fn new(rules: &ChainRules, parent: &Header, fork: Fork, timestamp: u64) -> Self {
        let fees = BaseFeeParams::ethereum();
        let starts_london = fork >= Fork::London && fork_of(rules, parent) < Fork::London;
        let elasticity = if starts_london { fees.elasticity_multiplier as u64 } else { 1 };
        Self {
            difficulty: difficulty(rules, parent, fork, timestamp),
            gas_limit: parent.gas_limit.saturating_mul(elasticity),
            base_fee: (fork >= Fork::London).then(|| match parent.next_block_base_fee(fees) {
                Some(fee) if !starts_london => fee,
                _ => INITIAL_BASE_FEE,
            }),
            excess_blob_gas: (rules.blob_params(fork, timestamp))
                .map(|blobs| parent.next_block_excess_blob_gas(blobs).unwrap_or(0)),
        }
    }
}

/// Ethash's difficulty: Frontier's rule, then EIP-2, then EIP-100, each with the bomb.
fn difficulty(rules: &ChainRules, parent: &Header, fork: Fork, timestamp: u64) -> U256 {
    let elapsed = timestamp.saturating_sub(parent.timestamp);
    let (rise, fall) = match fork {
        Fork::Frontier => (1, if elapsed < 13 { 0 } else { 2 }),
        _ if fork < Fork::Byzantium => (1, elapsed / 10),
        _ if fork < Fork::Paris => (if parent.ommers_hash_is_empty() { 1 } else { 2 }, elapsed / 9),
        _ => return U256::ZERO,
    };
    let step = parent.difficulty >> 11;
    let adjusted = (parent.difficulty.saturating_add(step * U256::from(rise)))
        .saturating_sub(step * U256::from(fall.min(rise + 99)));

    let number = parent.number + 1;
    let periods = number.saturating_sub(rules.bomb_delay(number)) / 100_000;
    let bomb =
        periods.checked_sub(2).map_or(U256::ZERO, |power| U256::ONE.saturating_shl(power as usize));
    adjusted.max(U256::from(MIN_DIFFICULTY)).saturating_add(bomb)
}
