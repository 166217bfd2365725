//! The rules behind a fixture's `network`, such as `Cancun` or `BerlinToLondonAt5`.

use crate::chain::activate;
use alloy_hardforks::EthereumHardfork::{self, *};
use alloy_primitives::U256;
use substate_model::ChainRules;

pub(super) fn rules_of(network: &str) -> Option<ChainRules> {
    let (from, to, trigger) = match network.split_once("To") {
        Some((from, rest)) => rest.split_once("At").map(|(to, trigger)| (from, to, trigger))?,
        None => (network, network, "0"),
    };
    let (from, to) = (hardfork(from)?, hardfork(to)?);
    let at = match (trigger.strip_prefix("Time"), trigger.strip_prefix("Diff")) {
        (Some(time), _) => time.replace('k', "000").parse().ok()?,
        (_, Some(total_difficulty)) => u64::from_str_radix(total_difficulty, 16).ok()?,
        _ => trigger.parse().ok()?,
    };
    let start = |fork| (fork <= to).then_some(if fork <= from { 0 } else { at });

    let mut rules = ChainRules {
        chain_id: 1,
        eip155_block: start(SpuriousDragon),
        dao_block: start(Dao).filter(|_| to == Dao),
        terminal_total_difficulty: start(Paris).map(U256::from),
        deposit_contract: alloy_eips::eip6110::MAINNET_DEPOSIT_CONTRACT_ADDRESS,
        ..ChainRules::default()
    };
    for (fork, at) in
        EthereumHardfork::VARIANTS.iter().filter_map(|fork| Some((*fork, start(*fork)?)))
    {
        activate(&mut rules, fork, at, None);
    }
    Some(rules)
}

fn hardfork(name: &str) -> Option<EthereumHardfork> {
    match name {
        "EIP150" | "TangerineWhistle" => Some(Tangerine),
        "EIP158" => Some(SpuriousDragon),
        "ConstantinopleFix" => Some(Petersburg),
        "Merge" => Some(Paris),
        // Later blob-parameter forks have no settled values.
        _ => name.parse().ok().filter(|fork| *fork <= Bpo2),
    }
}
