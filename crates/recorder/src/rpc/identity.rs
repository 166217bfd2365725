//! Which chain a node is on, and under which rules. Those are never guessed.

use super::{Node, NodeError};
use crate::{Network, chain::bogota};
use alloy_primitives::{Address, B256, U64};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use std::collections::BTreeMap;
use substate_model::{Activation, BlobLimits, Chain, ChainRules, Fork, Waivers};

/// What the user has said about a node's chain.
#[derive(Clone, Debug)]
pub enum ExpectedChain {
    /// The node must be on this chain.
    Exactly(Chain),
    /// Whichever it is, this fork holds from its first block on, as on a development node.
    AlwaysAt(Fork),
    /// A public network, or else the chain of the archive, or else one whose rules the node names.
    Known(Option<Chain>),
}

/// The answer to `anvil_nodeInfo`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Anvil {
    hard_fork: String,
    fork_config: Option<AnvilOrigin>,
    network: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AnvilOrigin {
    fork_block_number: Option<u64>,
}

/// The answer to `eth_config` (EIP-7910).
#[derive(Deserialize)]
struct Configs {
    current: Config,
    next: Option<Config>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    activation_time: u64,
    blob_schedule: Blobs,
    precompiles: BTreeMap<String, Address>,
    system_contracts: BTreeMap<String, Address>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Blobs {
    target: u64,
    max: u64,
    base_fee_update_fraction: std::num::NonZeroU64,
}

impl Node {
    /// The chain that its blocks are recorded as.
    pub fn chain(&self, expected: ExpectedChain) -> Result<Chain, NodeError> {
        let chain_id = self.chain_id()?;
        let Some(anvil) = self.anvil()? else {
            return self.identify(chain_id, expected, || self.configured_rules(chain_id));
        };
        if anvil.network.as_deref().is_some_and(|network| network != "ethereum") {
            let problem = "anvil runs another network than Ethereum; layer 2s are not supported";
            return Err(NodeError::Unsupported(problem.into()));
        }
        let own_rules = || anvil.fork().map(|fork| development_rules(chain_id, fork));
        let first_block = match anvil.forked_at() {
            Some(number) => Some(number),
            None => self.late_start()?,
        };
        let mut chain = match first_block {
            None => self.identify(chain_id, expected, || own_rules().map(Some))?,
            Some(number) => {
                let mut rules = match expected {
                    ExpectedChain::AlwaysAt(fork) => development_rules(chain_id, fork),
                    _ => own_rules()?,
                };
                rules.forked_at = Some(number);
                rules.blob_schedule =
                    Network::with_id(chain_id).map_or_default(|origin| origin.rules.blob_schedule);
                let found =
                    Chain { name: None, genesis_hash: self.block_hashes([number])?[0], rules };
                match expected {
                    ExpectedChain::Exactly(other) | ExpectedChain::Known(Some(other))
                        if other.identity() != found.identity() =>
                    {
                        return Err(NodeError::LocalFork {
                            found: found.to_string(),
                            expected: other.to_string(),
                        });
                    }
                    _ => found,
                }
            }
        };
        if chain.name.is_none() {
            let rules = &mut chain.rules;
            rules.has_optional_requests = true;
            rules.has_unsigned_senders = true;
            rules.waivers = Waivers {
                gas_limits: true,
                contract_senders: true,
                code_size: true,
                storage_collisions: true,
                pure_ecrecover: false,
            };
        }
        Ok(chain)
    }

    /// Requires that it can be asked for the state of a chain's blocks, as a local fork of that can too.
    pub fn require_state_of(&self, chain: &Chain) -> Result<(), NodeError> {
        let expected = ExpectedChain::Exactly(chain.clone());
        if chain.rules.forked_at.is_some() {
            return self.chain(expected).map(drop);
        }
        self.identify(self.chain_id()?, expected, || Ok(None))?;
        self.anvil().map(drop)
    }

    /// `None` if it is another program.
    fn anvil(&self) -> Result<Option<Anvil>, NodeError> {
        let anvil = self.offered::<Anvil>("anvil_nodeInfo")?;
        // A fork deadlocks for good, with all its state, if it is asked for old state twice at once.
        if anvil.as_ref().and_then(Anvil::forked_at).is_some() {
            self.client.send_one_call_at_a_time();
        }
        Ok(anvil)
    }

    /// The number of the node's first block, unless that is 0: anvil's `--number`, or the first block
    /// whose history has not expired.
    pub(super) fn late_start(&self) -> Result<Option<u64>, NodeError> {
        #[derive(Deserialize)]
        struct Numbered {
            number: U64,
        }
        let first: Option<Numbered> =
            self.client.call("eth_getBlockByNumber", json!(["earliest", false]))?;
        Ok(first.map(|block| block.number.to()).filter(|number| *number > 0))
    }

    fn chain_id(&self) -> Result<u64, NodeError> {
        Ok(self.client.call::<U64>("eth_chainId", json!([]))?.to())
    }

    /// `own_rules` asks the node for those, if nothing else gives them.
    fn identify(
        &self,
        chain_id: u64,
        expected: ExpectedChain,
        own_rules: impl FnOnce() -> Result<Option<ChainRules>, NodeError>,
    ) -> Result<Chain, NodeError> {
        let genesis_hash = self.genesis_hash(chain_id, &expected)?;
        let private = |rules| Chain { name: None, genesis_hash, rules };
        match (expected, Network::public_chain(genesis_hash, chain_id)) {
            (ExpectedChain::AlwaysAt(_) | ExpectedChain::Known(_), Some(public)) => Ok(public),
            (ExpectedChain::AlwaysAt(fork), None) => Ok(private(development_rules(chain_id, fork))),
            (ExpectedChain::Known(None), None) => {
                own_rules()?.map(private).ok_or(NodeError::UnknownChain(chain_id))
            }
            (ExpectedChain::Exactly(chain) | ExpectedChain::Known(Some(chain)), _) => {
                if chain.identity() == (genesis_hash, chain_id) {
                    return Ok(chain);
                }
                Err(NodeError::WrongChain { chain_id, genesis_hash, expected: chain.to_string() })
            }
        }
    }

    /// Where even the first header has expired, only the chain id is left to go by.
    fn genesis_hash(&self, chain_id: u64, expected: &ExpectedChain) -> Result<B256, NodeError> {
        match self.block_hashes([0]) {
            Err(NodeError::Expired(_) | NodeError::Lacks(_)) => {}
            hashes => return Ok(hashes?[0]),
        }
        match expected {
            ExpectedChain::Exactly(chain) | ExpectedChain::Known(Some(chain))
                if chain.rules.chain_id == chain_id =>
            {
                Ok(chain.genesis_hash)
            }
            _ => Network::with_id(chain_id).map(|chain| chain.genesis_hash).ok_or_else(|| {
                NodeError::Lacks(format!("block 0, so its chain {chain_id} needs --genesis FILE"))
            }),
        }
    }

    /// `None` if it gives no such answer. Gateways turn an unknown method down in any way at all.
    pub(super) fn offered<T: DeserializeOwned>(
        &self,
        method: &'static str,
    ) -> Result<Option<T>, NodeError> {
        match self.client.call(method, json!([])) {
            Err(NodeError::Interrupted) => Err(NodeError::Interrupted),
            answer => Ok(answer.ok()),
        }
    }

    /// The rules of a chain that has had one fork from its start, as that of `geth --dev`.
    fn configured_rules(&self, chain_id: u64) -> Result<Option<ChainRules>, NodeError> {
        let Some(Configs { current, next: None }) = self.offered("eth_config")? else {
            return Ok(None);
        };
        if current.activation_time > 0 {
            return Ok(None);
        }
        let has = |contract: &str| current.system_contracts.contains_key(contract);
        let fork = match current.precompiles.contains_key("P256VERIFY") {
            true if has("BUILDER_EXIT_CONTRACT_ADDRESS") => Fork::Amsterdam,
            true => Fork::Osaka,
            false if has("HISTORY_STORAGE_ADDRESS") => Fork::Prague,
            false => Fork::Cancun,
        };
        let Blobs { target, max, base_fee_update_fraction } = current.blob_schedule;
        let mut rules = ChainRules {
            blob_schedule: vec![BlobLimits {
                timestamp: 0,
                target,
                max,
                update_fraction: base_fee_update_fraction.get(),
            }],
            deposit_contract: current
                .system_contracts
                .get("DEPOSIT_CONTRACT_ADDRESS")
                .copied()
                .unwrap_or_default(),
            waivers: Waivers { storage_collisions: true, ..Waivers::default() },
            ..development_rules(chain_id, fork)
        };
        if has("VALIDATOR_PQ_REGISTRATION_REQUEST_PREDEPLOY_ADDRESS") {
            rules.bogota_time = Some(0);
            rules.foreign.push(bogota(0));
        }
        Ok(Some(rules))
    }
}

impl Anvil {
    fn fork(&self) -> Result<Fork, NodeError> {
        self.hard_fork.parse().map_err(|_| {
            let name = self.hard_fork.replace(|c: char| !c.is_ascii_alphanumeric(), "");
            NodeError::Unsupported(format!(
                "anvil runs {name:.40}, which is no known fork of Ethereum; layer 2s are not supported"
            ))
        })
    }

    fn forked_at(&self) -> Option<u64> {
        self.fork_config.as_ref()?.fork_block_number
    }
}

fn development_rules(chain_id: u64, fork: Fork) -> ChainRules {
    ChainRules {
        chain_id,
        forks: vec![(fork, Activation::Block(0))],
        eip155_block: Some(0),
        has_optional_requests: true,
        ..ChainRules::default()
    }
}
