//! The rules behind a fixture's `network`, such as `Cancun` or `BPO2ToBPO3AtTime15k`.

use crate::chain::activate;
use alloy_hardforks::EthereumHardfork::{self, *};
use alloy_primitives::{U64, U256};
use serde::Deserialize;
use std::collections::BTreeMap;
use substate_model::{BlobLimits, ChainRules};

/// The part of a case's `config` that its network's name does not settle.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    #[serde(rename = "chainid")]
    chain_id: Option<U64>,
    /// By the names of forks.
    blob_schedule: BTreeMap<String, Blobs>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Blobs {
    target: U64,
    max: U64,
    base_fee_update_fraction: U64,
}

pub(super) fn rules_of(network: &str, config: &Config) -> Result<ChainRules, String> {
    let unknown = || format!("unknown network {network}");
    let (first_name, last_name, at) = transition(network).ok_or_else(unknown)?;
    let first = hardfork(first_name).ok_or_else(unknown)?;
    let last = hardfork(last_name).ok_or_else(unknown)?;
    let start = |fork| (fork <= first.max(last)).then_some(if fork <= first { 0 } else { at });

    let mut rules = ChainRules {
        chain_id: config.chain_id.map_or(1, |id| id.to()),
        eip155_block: start(SpuriousDragon),
        dao_block: start(Dao).filter(|_| last == Dao),
        terminal_total_difficulty: start(Paris).map(U256::from),
        deposit_contract: alloy_eips::eip6110::MAINNET_DEPOSIT_CONTRACT_ADDRESS,
        ..ChainRules::default()
    };
    for &fork in EthereumHardfork::VARIANTS {
        if let Some(at) = start(fork) {
            activate(&mut rules, fork, at, None);
        }
    }
    for (name, timestamp) in [(first_name, 0), (last_name, at)] {
        match config.blob_schedule.get(name) {
            Some(blobs) => rules.blob_schedule.push(BlobLimits {
                timestamp,
                target: blobs.target.to(),
                max: blobs.max.to(),
                update_fraction: blobs.base_fee_update_fraction.to(),
            }),
            None if is_unsettled_blob_fork(name) => {
                return Err(format!("config.blobSchedule lacks {name}, which {network} needs"));
            }
            None => {}
        }
    }
    // Of the entries for one time the last counts, so the case's own win over the usual ones.
    rules.blob_schedule.sort_by_key(|limits| limits.timestamp);
    Ok(rules)
}

/// The fork at genesis, the one that follows, and the block, time or difficulty that starts it.
fn transition(network: &str) -> Option<(&str, &str, u64)> {
    let Some((first, rest)) = network.split_once("To") else { return Some((network, network, 0)) };
    let (last, trigger) = rest.split_once("At")?;
    let at = match (trigger.strip_prefix("Time"), trigger.strip_prefix("Diff")) {
        (Some(time), _) => time.replace('k', "000").parse().ok()?,
        (_, Some(total_difficulty)) => u64::from_str_radix(total_difficulty, 16).ok()?,
        _ => trigger.parse().ok()?,
    };
    Some((first, last, at))
}

fn hardfork(name: &str) -> Option<EthereumHardfork> {
    match name {
        "EIP150" | "TangerineWhistle" => Some(Tangerine),
        "EIP158" => Some(SpuriousDragon),
        "ConstantinopleFix" => Some(Petersburg),
        "Merge" => Some(Paris),
        _ if is_unsettled_blob_fork(name) => Some(Bpo2),
        _ => name.parse().ok().filter(|fork| *fork <= Amsterdam),
    }
}

/// A blob-parameter fork after BPO2. It has Osaka's rules, and only the case can give its limits.
fn is_unsettled_blob_fork(name: &str) -> bool {
    name.strip_prefix("BPO").and_then(|number| number.parse::<u32>().ok()) > Some(2)
}
