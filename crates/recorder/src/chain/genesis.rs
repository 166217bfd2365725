use super::{Network, genesis_json::GethGenesis, schedule::rules_of};
use crate::{InputError, RecordError};
use alloy_consensus::{EMPTY_ROOT_HASH, Header};
use alloy_eip7928::EMPTY_BLOCK_ACCESS_LIST_HASH;
use alloy_eips::{eip1559::INITIAL_BASE_FEE, eip7685::EMPTY_REQUESTS_HASH};
use alloy_genesis::{Genesis, GenesisAccount};
use alloy_primitives::{Address, B256, KECCAK256_EMPTY, U256};
use std::{collections::BTreeMap, path::Path};
use substate_evm::Code;
use substate_files::read_text;
use substate_model::{Account, AccountWrite, Chain, ChainRules, Fork, Slot};

/// geth's gas limit for a genesis that gives none.
const DEFAULT_GAS_LIMIT: u64 = 4_712_388;

/// The start of a chain: its first header and state, and its rules.
#[derive(Clone, Debug)]
pub struct GenesisFile {
    /// Its identity and rules.
    pub chain: Chain,
    /// Block 0.
    pub header: Header,
    /// The state at block 0.
    pub alloc: BTreeMap<Address, GenesisAccount>,
}

impl GenesisFile {
    /// A public network gets its built-in schedule, which may go further than the file's own.
    pub fn new(genesis: Genesis) -> Result<Self, InputError> {
        Self::of(GethGenesis { genesis, gas_used: 0, foreign: Vec::new() })
    }

    fn of(GethGenesis { genesis, gas_used, foreign }: GethGenesis) -> Result<Self, InputError> {
        if genesis.number.is_some_and(|number| number != 0) {
            return Err(InputError::Invalid("number: a genesis must be block 0".into()));
        }
        let mut rules = rules_of(&genesis.config)?;
        rules.foreign.extend(foreign);
        // Such a rule may change the genesis hash too, so no later error could name it.
        if let Some(rule) = rules.foreign_at(0, genesis.timestamp).find(|rule| rule.is_pervasive) {
            return Err(InputError::Invalid(format!("config.{}: it is not supported", rule.name)));
        }
        let header = Header { gas_used, ..genesis_header(&genesis, &rules)? };
        let genesis_hash = header.hash_slow();
        let public = Network::public_chain(genesis_hash, rules.chain_id);
        let chain = public.unwrap_or(Chain { name: None, genesis_hash, rules });
        Ok(Self { chain, header, alloc: genesis.alloc })
    }
}

/// Reads a geth genesis file.
pub fn read_genesis(path: &Path) -> Result<GenesisFile, RecordError> {
    let read = || GenesisFile::of(GethGenesis::parse(&read_text(path)?)?);
    read().map_err(RecordError::in_file(path))
}

fn genesis_header(genesis: &Genesis, rules: &ChainRules) -> Result<Header, InputError> {
    let fork = rules.fork_at(0, genesis.timestamp, true);
    let base_fee = (genesis.base_fee_per_gas.map_or(Ok(INITIAL_BASE_FEE), u64::try_from))
        .map_err(|_| InputError::Invalid("baseFeePerGas: it does not fit 64 bits".into()))?;
    // geth keeps these two in the header even before their forks.
    let has_base_fee = fork >= Fork::London || genesis.base_fee_per_gas.is_some();
    let has_blob_gas = fork >= Fork::Cancun || genesis.excess_blob_gas.is_some();
    if has_blob_gas && fork < Fork::Shanghai {
        let problem = "excessBlobGas: geth would put it in a header that no fork has; take it out";
        return Err(InputError::Invalid(problem.into()));
    }
    let blob_gas_used = if fork >= Fork::Cancun { genesis.blob_gas_used } else { None };
    Ok(Header {
        parent_hash: genesis.parent_hash.unwrap_or_default(),
        beneficiary: genesis.coinbase,
        state_root: alloy_trie::root::state_root_ref_unhashed(&genesis.alloc),
        difficulty: genesis.difficulty,
        gas_limit: if genesis.gas_limit == 0 { DEFAULT_GAS_LIMIT } else { genesis.gas_limit },
        timestamp: genesis.timestamp,
        extra_data: genesis.extra_data.clone(),
        mix_hash: genesis.mix_hash,
        nonce: genesis.nonce.into(),
        base_fee_per_gas: has_base_fee.then_some(base_fee),
        withdrawals_root: (fork >= Fork::Shanghai).then_some(EMPTY_ROOT_HASH),
        blob_gas_used: has_blob_gas.then(|| blob_gas_used.unwrap_or(0)),
        excess_blob_gas: has_blob_gas.then(|| genesis.excess_blob_gas.unwrap_or(0)),
        parent_beacon_block_root: (fork >= Fork::Cancun).then_some(B256::ZERO),
        requests_hash: (fork >= Fork::Prague).then_some(EMPTY_REQUESTS_HASH),
        block_access_list_hash: (fork >= Fork::Amsterdam).then_some(EMPTY_BLOCK_ACCESS_LIST_HASH),
        slot_number: (fork >= Fork::Amsterdam).then(|| genesis.slot_number.unwrap_or(0)),
        ..Header::default()
    })
}

/// An allocation as writes to an empty world, with the code that they name.
pub(crate) fn initial_state(
    alloc: &BTreeMap<Address, GenesisAccount>,
) -> (Vec<AccountWrite>, Vec<(B256, Code)>) {
    let mut code = Vec::new();
    let writes = alloc.iter().map(|(address, entry)| {
        let code_hash = entry.code_hash();
        code.extend(code_hash.zip(entry.code.clone().map(Code::new)));
        let account = Account {
            nonce: entry.nonce.unwrap_or(0),
            balance: entry.balance,
            code_hash: code_hash.unwrap_or(KECCAK256_EMPTY),
        };
        let slots = entry
            .storage_slots()
            .map(|(key, value)| Slot { key: U256::from_be_bytes(*key), value });
        AccountWrite { address: *address, account: Some(account), storage: slots.collect() }
    });
    (writes.collect(), code)
}
