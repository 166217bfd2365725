use super::schedule::activate;
use alloy_hardforks::{EthereumHardfork, ForkCondition};
use alloy_primitives::{Address, B256, address, b256};
use strum::VariantArray;
use substate_model::{Chain, ChainRules, Fork, MAINNET_MERGE_BLOCK};

/// 2027-01-26 14:40:23 UTC. alloy-hardforks has the times of the test networks only.
const MAINNET_AMSTERDAM_TIMESTAMP: u64 = 1_800_974_423;

/// A public network whose rules are built in.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    serde_with::DeserializeFromStr,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_network)]
#[expect(missing_docs, reason = "the names are the networks' own")]
pub enum Network {
    #[default]
    Mainnet,
    Sepolia,
    Hoodi,
}

fn unknown_network(_: &str) -> String {
    "the public networks are mainnet, sepolia and hoodi; any other takes its genesis file".into()
}

impl Network {
    /// The public network that starts with this block. A shadow fork does too, under another id.
    pub(crate) fn public_chain(genesis_hash: B256, chain_id: u64) -> Option<Chain> {
        let network =
            Self::VARIANTS.iter().find(|network| network.genesis_hash() == genesis_hash)?;
        Some(network.chain()).filter(|chain| chain.rules.chain_id == chain_id)
    }

    /// The public network that has this chain id.
    pub(crate) fn with_id(chain_id: u64) -> Option<Chain> {
        Self::VARIANTS
            .iter()
            .map(|network| network.chain())
            .find(|chain| chain.rules.chain_id == chain_id)
    }

    const fn genesis_hash(self) -> B256 {
        match self {
            Self::Mainnet => {
                b256!("d4e56740f876aef8c010b86a40d5f56745a118d0906a34e69aec8c0db1cb8fa3")
            }
            Self::Sepolia => {
                b256!("25a5cc106eea7138acab33231d7160d69cb777ee0c2c553fcddf5138993e6dd9")
            }
            Self::Hoodi => {
                b256!("bbe312868b376a3001692a646dd2d7d1e4406380dfd86b98aa8a34d1557c971b")
            }
        }
    }

    /// Its identity and its whole fork schedule.
    pub fn chain(self) -> Chain {
        let usual = alloy_eips::eip6110::MAINNET_DEPOSIT_CONTRACT_ADDRESS;
        let (chain_id, deposit_contract, schedule) = match self {
            Self::Mainnet => (1, usual, EthereumHardfork::mainnet().to_vec()),
            Self::Sepolia => (
                11_155_111,
                address!("7f02c3e3c98b133055b8b348b2ac625669ed295d"),
                EthereumHardfork::sepolia().to_vec(),
            ),
            Self::Hoodi => (560_048, usual, EthereumHardfork::hoodi().to_vec()),
        };
        let mut rules = ChainRules { chain_id, deposit_contract, ..ChainRules::default() };
        for (hardfork, condition) in schedule {
            let at = match condition {
                ForkCondition::Block(at) | ForkCondition::Timestamp(at) => at,
                ForkCondition::TTD { total_difficulty, .. } => {
                    rules.terminal_total_difficulty = Some(total_difficulty);
                    0
                }
                ForkCondition::Never => continue,
            };
            match hardfork {
                EthereumHardfork::Dao if self == Self::Mainnet => rules.dao_block = Some(at),
                EthereumHardfork::SpuriousDragon => rules.eip155_block = Some(at),
                _ => {}
            }
            activate(&mut rules, hardfork, at, None);
        }
        if self == Self::Mainnet {
            activate(&mut rules, EthereumHardfork::Amsterdam, MAINNET_AMSTERDAM_TIMESTAMP, None);
        }
        Chain { name: Some(self.to_string()), genesis_hash: self.genesis_hash(), rules }
    }
}

/// Whether an account with no nonce and no code is known to have storage, for sources that cannot
/// tell. Such accounts could arise only before Spurious Dragon, so mainnet's list is final.
pub(crate) fn is_vacant_with_storage(chain_id: u64, fork: Fork, address: Address) -> bool {
    chain_id == 1 && fork >= Fork::SpuriousDragon && MAINNET_VACANT_WITH_STORAGE.contains(&address)
}

/// The accounts that EIP-7610 concerns, as go-ethereum's survey of mainnet found them.
const MAINNET_VACANT_WITH_STORAGE: [Address; 28] = [
    address!("02820e4bee488c40f7455fdca53125565148708f"),
    address!("14725085d004f1b10ee07234a4ab28c5ad2a7b9e"),
    address!("19272418753b90d9a3e3efc8430b1612c55fcb3a"),
    address!("2c081ed1949d7dd9447f9d96e509befe576d4461"),
    address!("3311c08066580cb906a7287b6786e504c2ebd09f"),
    address!("361d7a60b43587c7f6bba4f9fd9642747f65210a"),
    address!("40490c9c468622d5c89646d6f3097f8eaf80c411"),
    address!("4d149eb99bdeefc1f858f8fd22289c6beae99f2c"),
    address!("5071cb62aa170b7f66b26cae8004d90e6078bb1e"),
    address!("50b1497068bae652df3562eb8ea7677ff84477fa"),
    address!("5983c6ac846dcf85fbbc4303f43eb91c379f79ae"),
    address!("59ec0410867828e3b8c23dd8a29d9796ef523b17"),
    address!("5cc182fabfb81a056b6080d4200bc5150673d06f"),
    address!("6f156dbf8ed30e53f7c9df73144e69f65cbb7e94"),
    address!("7d6ae067de8d44ae1a08750e7d626d61a623c44a"),
    address!("8398ff6c618e9515468c1c4b198d53666cbe8462"),
    address!("a21b22389bfc1cd6bc7ba19a4fc96adc3d0fe074"),
    address!("add92e0650457c5db0c4c08cbf7ca580175d33d2"),
    address!("ae3703584494ade958ad27ec2d289b7a67c19e90"),
    address!("b619f45637c39ca49a41ac64c11637a0a194455e"),
    address!("d8253352f6044cfe55bcc0748c3fa37b7df81f98"),
    address!("db7c577b93baeb56dab50af4d6f86f99a06b96a2"),
    address!("de425ad4b8d2d9e0e12f65cbcd6d55f447b44083"),
    address!("e62dc49c92fa799033644d2a9afd7e3babe5a80a"),
    address!("f468bcbc4a0bfdb06336e773382c5202e674db71"),
    address!("f4a835ec1364809003de3925685f24cd360bdffe"),
    address!("fc4465f84b29a1f8794dc753f41bef1f4b025ed2"),
    address!("fee7707fa4b8c0a923a0e40399db3e7ce26069c6"),
];

/// The first mainnet blocks of the forks that go by time, or by total difficulty.
const LATE_FORKS: [(Fork, u64); 5] = [
    (Fork::Paris, MAINNET_MERGE_BLOCK),
    (Fork::Shanghai, 17_034_870),
    (Fork::Cancun, 19_426_587),
    (Fork::Prague, 22_431_084),
    (Fork::Osaka, 23_935_694),
];

/// The fork that a mainnet block is under, up to Osaka.
pub fn mainnet_fork_at(block: u64) -> Fork {
    match LATE_FORKS.iter().rfind(|(_, first)| block >= *first) {
        Some((fork, _)) => *fork,
        None => Network::Mainnet.chain().rules.fork_at(block, 0, false),
    }
}
