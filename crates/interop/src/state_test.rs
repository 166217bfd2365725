//! A recorded transaction as one of Ethereum's state tests.

use crate::export::holds_in;
use alloy_eips::eip7840::BlobParams;
use alloy_primitives::{B256, Bytes, U64, U128, U256, keccak256};
use alloy_trie::{
    TrieAccount,
    root::{state_root_unhashed, storage_root_unhashed},
};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use substate_evm::{Executor, StateError};
use substate_model::{Account, BlockEnv, Fork, Message, Substate};
use substate_replayer::Subject;

/// The test, or what the format cannot express.
pub(crate) fn state_test(
    subject: Subject<'_>,
    executor: &mut Executor,
) -> Result<Result<Value, &'static str>, StateError> {
    let (env, Substate { message, input, output, .. }) = (subject.env, subject.substate);
    let usual_blobs = match env.fork {
        Fork::Amsterdam => BlobParams::bpo2(),
        Fork::Prague | Fork::Osaka => BlobParams::prague(),
        _ => BlobParams::cancun(),
    };
    let blob_base_fee =
        env.excess_blob_gas.map(|excess| U128::from(usual_blobs.calc_blob_fee(excess)));
    let obstacles = [
        (env.chain_id != 1, "a state test's chain id is 1"),
        (
            !input.block_hashes.is_empty(),
            "it reads BLOCKHASH, and a state test has made-up block hashes",
        ),
        (
            !holds_in(&BlockEnv { blob_base_fee, ..*env }, subject, executor),
            "its blob fee follows a schedule that its fork's state tests do not have",
        ),
        (
            input.accounts.iter().any(|read| read.has_storage),
            "it depends on storage of which no slot is known",
        ),
    ];
    if let Some((_, obstacle)) = obstacles.into_iter().find(|(applies, _)| *applies) {
        return Ok(Err(obstacle));
    }
    let mut pre = Map::new();
    let mut post = Vec::new();
    for read in &input.accounts {
        let mut slots: BTreeMap<B256, U256> =
            read.storage.iter().map(|slot| (slot.key.into(), slot.value)).collect();
        if let Some(account) = read.account {
            let code = match account.code().map(|hash| subject.code.code(hash)).transpose() {
                Err(StateError::Unknown(_)) => {
                    return Ok(Err("it names code that was not recorded"));
                }
                code => Bytes::copy_from_slice(code?.unwrap_or_default().bytes()),
            };
            let storage: BTreeMap<_, _> = slots
                .iter()
                .filter(|(_, value)| !value.is_zero())
                .map(|(key, value)| (*key, B256::from(*value)))
                .collect();
            pre.insert(format!("{:#x}", read.address), json!({ "nonce": U64::from(account.nonce), "balance": account.balance, "code": code, "storage": storage }));
        }
        let write = output.write(read.address);
        slots.extend(
            write
                .iter()
                .flat_map(|write| &write.storage)
                .map(|slot| (B256::from(slot.key), slot.value)),
        );
        if let Some(Account { nonce, balance, code_hash }) =
            write.map_or(read.account, |write| write.account)
        {
            let storage_root =
                storage_root_unhashed(slots.into_iter().filter(|(_, value)| !value.is_zero()));
            post.push((read.address, TrieAccount { nonce, balance, storage_root, code_hash }));
        }
    }
    let expected = json!({ "hash": state_root_unhashed(post), "logs": keccak256(alloy_rlp::encode(&output.logs)), "indexes": { "data": 0, "gas": 0, "value": 0 } });
    let block = present(json!({
        "currentCoinbase": env.coinbase,
        "currentNumber": U64::from(env.number),
        "currentTimestamp": U64::from(env.timestamp),
        "currentGasLimit": U64::from(env.gas_limit),
        "currentDifficulty": env.difficulty,
        "currentRandom": env.prev_randao,
        "currentBaseFee": env.base_fee.map(U64::from),
        "currentExcessBlobGas": env.excess_blob_gas.map(U64::from),
        "slotNumber": env.slot_number.map(U64::from),
    }));
    let test = json!({ "env": block, "pre": pre, "transaction": transaction(message), "post": { fork_name(env.fork): [expected] } });
    Ok(Ok(json!({ format!("block_{}_transaction_{}", env.number, subject.index): test })))
}

fn present(mut object: Value) -> Value {
    object
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

/// With its sender in place of a key.
fn transaction(message: &Message) -> Value {
    let is_typed = message.max_priority_fee_per_gas.is_some();
    let has_blobs = !message.blob_hashes.is_empty();
    let authorizations = Vec::from_iter(message.authorizations.iter().map(|entry| {
        let parity = U64::from(entry.y_parity);
        present(json!({ "chainId": entry.chain_id, "address": entry.address, "nonce": U64::from(entry.nonce), "v": parity, "yParity": parity, "r": entry.r, "s": entry.s, "signer": entry.authority }))
    }));
    present(json!({
        "sender": message.from,
        "to": message.to.map(|to| format!("{to:#x}")).unwrap_or_default(),
        "nonce": U64::from(message.nonce),
        "value": [message.value],
        "data": [message.data],
        "gasLimit": [U64::from(message.gas_limit)],
        "gasPrice": (!is_typed).then_some(message.max_fee_per_gas),
        "maxFeePerGas": is_typed.then_some(message.max_fee_per_gas),
        "maxPriorityFeePerGas": message.max_priority_fee_per_gas,
        "accessLists": (message.tx_type > 0).then_some([&message.access_list]),
        "blobVersionedHashes": has_blobs.then_some(&message.blob_hashes),
        "maxFeePerBlobGas": has_blobs.then_some(message.max_fee_per_blob_gas),
        "authorizationList": (!authorizations.is_empty()).then_some(authorizations),
    }))
}

fn fork_name(fork: Fork) -> String {
    match fork {
        Fork::TangerineWhistle => "EIP150".into(),
        Fork::SpuriousDragon => "EIP158".into(),
        Fork::Petersburg => "ConstantinopleFix".into(),
        _ => format!("{fork:?}"),
    }
}
