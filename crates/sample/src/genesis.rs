use crate::{
    contracts::{self, units},
    schedule::{first_block, timestamp},
};
use alloy_eips::eip7840::BlobParams;
use alloy_genesis::{ChainConfig, EthashConfig, Genesis, GenesisAccount};
use alloy_primitives::{Address, U256};
use substate_model::Fork;

/// The id that development chains use by convention.
pub(crate) const CHAIN_ID: u64 = 1337;

/// London makes this the target. It is above the fullest blocks' state gas, so the base fee only falls.
const GAS_LIMIT: u64 = 100_000_000;
const BALANCE_ETHER: u64 = 100_000_000;

/// Ethash's minimum. Twelve-second blocks keep it there, and an ommer adds only 1/2048.
const DIFFICULTY: u64 = 131_072;

/// The genesis of a chain that starts with the system contracts and the `funded` accounts.
pub(crate) fn genesis(funded: impl Iterator<Item = Address>) -> Genesis {
    let account = GenesisAccount::default().with_balance(units(BALANCE_ETHER));
    let system_contracts = contracts::system_contracts().map(|(address, code)| {
        (address, GenesisAccount::default().with_nonce(Some(1)).with_code(Some(code)))
    });
    Genesis {
        config: config(),
        timestamp: timestamp(0),
        gas_limit: GAS_LIMIT,
        difficulty: U256::from(DIFFICULTY),
        alloc: funded.map(|address| (address, account.clone())).chain(system_contracts).collect(),
        ..Default::default()
    }
}

fn config() -> ChainConfig {
    let block = |fork| Some(first_block(fork));
    let time = |fork| block(fork).map(timestamp);
    ChainConfig {
        chain_id: CHAIN_ID,
        homestead_block: Some(0),
        eip150_block: Some(0),
        eip155_block: Some(0),
        eip158_block: Some(0),
        byzantium_block: Some(0),
        constantinople_block: Some(0),
        petersburg_block: Some(0),
        istanbul_block: block(Fork::Istanbul),
        berlin_block: block(Fork::Berlin),
        london_block: block(Fork::London),
        merge_netsplit_block: block(Fork::Paris),
        // The sum over every block before Paris, genesis included.
        terminal_total_difficulty: Some(U256::from(DIFFICULTY * first_block(Fork::Paris))),
        shanghai_time: time(Fork::Shanghai),
        cancun_time: time(Fork::Cancun),
        prague_time: time(Fork::Prague),
        osaka_time: time(Fork::Osaka),
        amsterdam_time: time(Fork::Amsterdam),
        ethash: Some(EthashConfig {}),
        blob_schedule: [
            ("cancun".into(), BlobParams::cancun()),
            ("prague".into(), BlobParams::prague()),
            ("osaka".into(), BlobParams::osaka()),
        ]
        .into(),
        ..Default::default()
    }
}
