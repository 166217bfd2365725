//! From a list of activations, in geth's or alloy's terms, to [`ChainRules`].

use crate::InputError;
use alloy_eips::eip7840::BlobParams;
use alloy_genesis::ChainConfig;
use alloy_hardforks::EthereumHardfork::{self, *};
use substate_model::{Activation, BlobLimits, BombDelay, ChainRules, ForeignRule, Fork, Waivers};

/// Adds a fork at a block or, from Shanghai on, a timestamp. Forks must come oldest first.
pub(crate) fn activate(
    rules: &mut ChainRules,
    hardfork: EthereumHardfork,
    at: u64,
    blobs: Option<BlobParams>,
) {
    let activation = match hardfork {
        Paris => Activation::Merge,
        _ if hardfork < Paris => Activation::Block(at),
        _ => Activation::Timestamp(at),
    };
    // Each of the other hardforks is an alias of an earlier fork, which then has its entry.
    if let Ok(fork) = hardfork.name().parse::<Fork>()
        && fork > rules.forks.last().map_or(Fork::Frontier, |(latest, _)| *latest)
    {
        rules.forks.push((fork, activation));
    }

    let delay = match hardfork {
        Byzantium => Some(3_000_000),
        Constantinople => Some(5_000_000),
        MuirGlacier => Some(9_000_000),
        London => Some(9_700_000),
        ArrowGlacier => Some(10_700_000),
        GrayGlacier => Some(11_400_000),
        _ => None,
    };
    rules.bomb_delays.extend(delay.map(|delay| BombDelay { block: at, delay }));

    let usual_blobs = match hardfork {
        Cancun => Some(BlobParams::cancun()),
        Prague => Some(BlobParams::prague()),
        Bpo1 => Some(BlobParams::bpo1()),
        Bpo2 => Some(BlobParams::bpo2()),
        _ => None,
    };
    rules.blob_schedule.extend(blobs.or(usual_blobs).map(|blobs| BlobLimits {
        timestamp: at,
        target: blobs.target_blob_count,
        max: blobs.max_blob_count,
        update_fraction: blobs.update_fraction.try_into().unwrap_or(u64::MAX),
    }));
}

pub(super) fn rules_of(config: &ChainConfig) -> Result<ChainRules, InputError> {
    // geth wants a terminal difficulty in every genesis file, and heeds it only from London on.
    let merges = config.london_block.is_some()
        && (config.terminal_total_difficulty.is_some() || config.shanghai_time.is_some());
    if config.clique.is_some() && config.terminal_total_difficulty.is_none_or(|ttd| !ttd.is_zero())
    {
        return Err(InputError::Invalid(
            "config.clique: proof of authority is not supported".into(),
        ));
    }
    let schedule = [
        (Homestead, config.homestead_block),
        (Tangerine, config.eip150_block),
        (SpuriousDragon, config.eip158_block),
        (Byzantium, config.byzantium_block),
        (Constantinople, config.constantinople_block),
        (Petersburg, config.petersburg_block),
        (Istanbul, config.istanbul_block),
        (MuirGlacier, config.muir_glacier_block),
        (Berlin, config.berlin_block),
        (London, config.london_block),
        (ArrowGlacier, config.arrow_glacier_block),
        (GrayGlacier, config.gray_glacier_block),
        (Paris, merges.then_some(0)),
        (Shanghai, config.shanghai_time),
        (Cancun, config.cancun_time),
        (Prague, config.prague_time),
        (Osaka, config.osaka_time),
        (Bpo1, config.bpo1_time),
        (Bpo2, config.bpo2_time),
        (Amsterdam, config.amsterdam_time),
        (Bpo3, config.bpo3_time),
        (Bpo4, config.bpo4_time),
        (Bpo5, config.bpo5_time),
    ];
    let mut rules = ChainRules {
        chain_id: config.chain_id,
        eip155_block: config.eip155_block,
        dao_block: config.dao_fork_block.filter(|_| config.dao_fork_support),
        terminal_total_difficulty: config.terminal_total_difficulty,
        deposit_contract: config.deposit_contract_address.unwrap_or_default(),
        bogota_time: config.bogota_time,
        waivers: Waivers { storage_collisions: true, ..Waivers::default() },
        foreign: foreign_rules(config),
        ..ChainRules::default()
    };
    let mut previous = (Frontier, 0);
    for (hardfork, at) in schedule.into_iter().filter_map(|(fork, at)| Some((fork, at?))) {
        if hardfork != Paris && at < previous.1 {
            let (earlier, then) = previous;
            return Err(InputError::Invalid(format!(
                "config: {hardfork} at {at} comes before {earlier} at {then}"
            )));
        }
        // Clients disagree on which blob-parameter forks come before Amsterdam.
        if hardfork != Amsterdam {
            previous = (hardfork, at);
        }
        let blobs = config.blob_schedule.get(&hardfork.name().to_lowercase());
        // As in geth, Amsterdam keeps the blob limits that it finds, whatever the file lists for it.
        activate(&mut rules, hardfork, at, blobs.copied().filter(|_| hardfork != Amsterdam));
    }
    Ok(rules)
}

fn foreign_rules(config: &ChainConfig) -> Vec<ForeignRule> {
    let mut rules = Vec::new();
    // Until Petersburg took it back, Constantinople had other prices for storage (EIP-1283).
    if let (Some(first), Some(end)) = (config.constantinople_block, config.petersburg_block)
        && first < end
    {
        rules.push(ForeignRule {
            name: "constantinopleBlock".into(),
            from: Activation::Block(first),
            until: Some(Activation::Block(end)),
            is_pervasive: false,
        });
    }
    if let Some(time) = config.bogota_time {
        // Without Amsterdam under it, geth mixes the prices of one fork with the rules of another.
        let is_pervasive = config.amsterdam_time.is_none_or(|amsterdam| amsterdam > time);
        rules.push(ForeignRule { is_pervasive, ..bogota(time) });
    }
    rules
}

/// Bogota's blocks are recorded unless they use EIP-7851, by which a contract delegates itself.
pub(crate) fn bogota(time: u64) -> ForeignRule {
    let from = Activation::Timestamp(time);
    ForeignRule { name: "bogotaTime".into(), from, until: None, is_pervasive: false }
}
