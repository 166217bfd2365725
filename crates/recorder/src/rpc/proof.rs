//! What `eth_getProof` can settle: whether an account exists, and whether a node told the truth.

use super::{
    Node, NodeError,
    client::{Answer, Call},
    parent::RemoteParent,
};
use crate::{
    BlockFault, RecordError,
    error::require,
    world::{MerkleWorld, Witness},
};
use alloy_consensus::Header;
use alloy_primitives::{Address, B256, Bytes, U256, hex, keccak256};
use serde::Deserialize;
use serde_json::json;
use std::collections::BTreeMap;
use substate_evm::State;
use substate_model::{Fork, StateKey};

/// geth refuses more than 1,024 keys in one proof.
const KEYS_PER_PROOF: usize = 256;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AccountProof {
    account_proof: Vec<Bytes>,
    #[serde(default)]
    storage_proof: Vec<StorageProof>,
}

#[derive(Deserialize)]
struct StorageProof {
    proof: Vec<Bytes>,
}

/// Asks for the proof of an account and some of its slots.
pub(super) fn proof_call(address: Address, keys: &[B256], block: B256) -> Call {
    ("eth_getProof", json!([address, keys, { "blockHash": block }]))
}

/// The nodes in the answers to such calls, the root's node first.
fn trie_nodes(proofs: Vec<Answer>) -> Result<Vec<Bytes>, NodeError> {
    let mut nodes = Vec::new();
    for proof in proofs {
        let AccountProof { account_proof, storage_proof } = proof.parse()?;
        nodes.extend(account_proof);
        nodes.extend(storage_proof.into_iter().flat_map(|slot| slot.proof));
    }
    Ok(nodes)
}

/// Which of these accounts exist, if the proofs settle that for all of them.
pub(super) fn proven_existence(proofs: Vec<Answer>, addresses: &[Address]) -> Option<Vec<bool>> {
    let nodes = trie_nodes(proofs).ok()?;
    let root = keccak256(nodes.first()?);
    let mut world = MerkleWorld::new(Witness::from_iter(nodes), root);
    addresses.iter().map(|address| Some(world.account(*address).ok()?.is_some())).collect()
}

/// Which of these accounts exist, all of which have no balance, nonce or code at `block`.
pub(super) fn existence(
    node: &Node,
    addresses: &[Address],
    block: B256,
    fork: Fork,
) -> Result<Vec<bool>, NodeError> {
    let calls: Vec<_> = addresses.iter().map(|address| proof_call(*address, &[], block)).collect();
    let proven = match node.client.call_all(&calls) {
        Ok(proofs) => proven_existence(proofs, addresses),
        Err(error) if error.is_declined() => None,
        Err(error) => return Err(error),
    };
    match proven {
        Some(exist) => Ok(exist),
        // From Spurious Dragon on, no transaction can tell the two apart.
        None if fork >= Fork::SpuriousDragon => Ok(vec![false; addresses.len()]),
        None => existence_by_gas(node, addresses, block),
    }
}

/// Before Spurious Dragon, a call costs 25,000 gas more if its target does not exist.
fn existence_by_gas(
    node: &Node,
    addresses: &[Address],
    block: B256,
) -> Result<Vec<bool>, NodeError> {
    let params = addresses.iter().map(|address| {
        // Init code: GAS; CALL the address with no gas, value or data; return the gas that it took.
        let probe = [
            &hex!("5a6000600060006000600073")[..],
            &address[..],
            &hex!("6000f1505a900360005260206000f3"),
        ];
        // The sender of a call comes to exist by it, so it must be some other address.
        json!([{ "from": !*address, "data": Bytes::from(probe.concat()) }, { "blockHash": block }])
    });
    Ok(node
        .client
        .call_each::<U256>("eth_call", params)?
        .into_iter()
        .map(|gas| gas < U256::from(25_000))
        .collect())
}

/// Proves every value that the last pass was told, and returns the state that the proofs show.
pub(super) fn prove(
    node: &Node,
    parent: &RemoteParent,
    number: u64,
) -> Result<MerkleWorld<Witness>, RecordError> {
    let mut keys: BTreeMap<_, Vec<_>> =
        parent.told_accounts.keys().map(|address| (*address, Vec::new())).collect();
    for (address, key) in parent.told_slots.keys() {
        keys.entry(*address).or_default().push(B256::from(*key));
    }
    let wanted = keys.iter().flat_map(|(address, keys)| {
        keys.chunks(KEYS_PER_PROOF)
            .chain(keys.is_empty().then_some(&[][..]))
            .map(|keys| proof_call(*address, keys, parent.hash))
    });
    let proofs = node.client.call_all(&wanted.collect::<Vec<_>>())?;
    let code = parent.code.values().map(|code| Bytes::copy_from_slice(code.bytes()));
    let witness = trie_nodes(proofs)?.into_iter().chain(code).collect();

    let oldest = parent.block_hashes.keys().next().copied().unwrap_or(number - 1);
    let ancestors = node.headers((oldest..number).rev())?;
    check(witness, &ancestors, parent).map_err(BlockFault::in_block(number))
}

fn check(
    mut witness: Witness,
    ancestors: &[Header],
    told: &RemoteParent,
) -> Result<MerkleWorld<Witness>, BlockFault> {
    let mut hash = told.hash;
    for header in ancestors {
        BlockFault::compare("an ancestor's hash", hash, header.hash_slow())?;
        witness.block_hashes.insert(header.number, hash);
        hash = header.parent_hash;
    }
    let mut world = MerkleWorld::new(witness, ancestors[0].state_root);
    let compare = |key: &dyn std::fmt::Display, told: String, proven: String| {
        require!(
            told == proven,
            "the node gave {told} for {key}, and the parent's state root proves {proven}"
        );
        Ok(())
    };
    for (&address, account) in &told.told_accounts {
        let account = account.unwrap_or_default();
        let proven = world.account(address)?.unwrap_or_default();
        let field = |name| format!("the {name} of {address:#x}");
        compare(&field("balance"), account.balance.to_string(), proven.balance.to_string())?;
        compare(&field("nonce"), account.nonce.to_string(), proven.nonce.to_string())?;
        compare(&field("code hash"), account.code_hash.to_string(), proven.code_hash.to_string())?;
    }
    for (&(address, key), value) in &told.told_slots {
        compare(
            &StateKey::Slot(address, key),
            format!("{value:#x}"),
            format!("{:#x}", world.slot(address, key)?),
        )?;
    }
    Ok(world)
}
