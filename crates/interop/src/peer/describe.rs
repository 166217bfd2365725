//! One of our substates in the peers' terms.

use super::{lookups::Lookups, *};
use alloy_primitives::{Address, B256, Bloom, U256, Uint, keccak256};
use std::collections::{BTreeMap, BTreeSet};
use substate_evm::{Executor, State, StateError};
use substate_model::{self as model, Status};
use substate_replayer::Subject;

/// Where code goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Inlining {
    /// Beside the substates, which name it by hash.
    Hashed,
    /// Into each, unless it is not known.
    Inline,
}

fn int<const BITS: usize, const LIMBS: usize>(number: Uint<BITS, LIMBS>) -> Vec<u8> {
    number.to_be_bytes_trimmed_vec()
}

/// `before` is the state before the transaction. The peers list a little more of it than we record.
pub(crate) fn describe(
    subject: Subject<'_>,
    before: &mut dyn State,
    executor: &mut Executor,
    inlining: Inlining,
) -> Result<Substate, StateError> {
    let env = subject.env;
    let model::Substate { message, input, output, .. } = subject.substate;
    let lookups = Lookups::of(subject, executor)?;

    let mut input_alloc = Alloc::default();
    let mut output_alloc = Alloc::default();
    for (&address, keys) in &lookups.accounts {
        let account = match input.get(address) {
            Some(read) => read.account,
            None => before.account(address)?,
        };
        let mut slots = old_slots(address, account, keys, before)?;
        if let Some(account) = account {
            input_alloc.alloc.push(entry(subject, address, account, &slots, inlining)?);
        }
        let write = output.write(address);
        for slot in write.iter().flat_map(|write| &write.storage) {
            slots.insert(slot.key, slot.value);
        }
        if let Some(account) = write.map_or(account, |write| write.account) {
            output_alloc.alloc.push(entry(subject, address, account, &slots, inlining)?);
        }
    }

    // A block that is out of reach has a hash of zero.
    let block_hashes = lookups.block_numbers.iter().map(|&number| BlockHashEntry {
        key: number,
        value: input.block_hash(number).unwrap_or_default().to_vec(),
    });
    let is_success = output.status == Status::Success && !has_unpaid_code(subject, &lookups);
    let logs = output.logs.iter().map(|log| Log {
        address: log.address.to_vec(),
        topics: log.topics().iter().map(|topic| topic.to_vec()).collect(),
        data: log.data.data.to_vec(),
    });
    Ok(Substate {
        input_alloc,
        output_alloc,
        block_env: BlockEnv {
            coinbase: env.coinbase.to_vec(),
            difficulty: int(env.difficulty),
            gas_limit: env.gas_limit,
            number: env.number,
            timestamp: env.timestamp,
            block_hashes: block_hashes.collect(),
            base_fee: env.base_fee.map(|fee| int(alloy_primitives::U64::from(fee))),
            random: env.prev_randao.map(|value| value.to_vec()),
            blob_base_fee: env.blob_base_fee.map(int),
        },
        tx_message: describe_message(message, env.base_fee.unwrap_or(0), inlining),
        result: Outcome {
            status: is_success.into(),
            bloom: Bloom::from_iter(&output.logs).to_vec(),
            logs: logs.collect(),
            gas_used: output.gas_used,
        },
    })
}

fn old_slots(
    address: Address,
    account: Option<model::Account>,
    keys: &BTreeSet<U256>,
    before: &mut dyn State,
) -> Result<BTreeMap<U256, U256>, StateError> {
    // An account without code has slots to list only if it becomes a contract, which starts empty.
    let is_new = account.is_none_or(|account| account.is_vacant());
    let mut slots = BTreeMap::new();
    for &key in keys {
        slots.insert(key, if is_new { U256::ZERO } else { before.slot(address, key)? });
    }
    Ok(slots)
}

fn entry(
    subject: Subject<'_>,
    address: Address,
    account: model::Account,
    slots: &BTreeMap<U256, U256>,
    inlining: Inlining,
) -> Result<AllocEntry, StateError> {
    let code = match (inlining, account.code()) {
        (Inlining::Hashed, _) => None,
        (Inlining::Inline, None) => Some(Vec::new()),
        (Inlining::Inline, Some(hash)) => match subject.code.code(hash) {
            Err(StateError::Unknown(_)) => None,
            code => Some(code?.bytes().to_vec()),
        },
    };
    let word = |number: &U256| B256::from(*number).to_vec();
    let storage =
        slots.iter().map(|(key, value)| StorageEntry { key: word(key), value: word(value) });
    Ok(AllocEntry {
        address: address.to_vec(),
        account: Account {
            nonce: account.nonce,
            balance: int(account.balance),
            storage: storage.collect(),
            code_hash: code.is_none().then(|| account.code_hash.to_vec()),
            code,
        },
    })
}

/// A Frontier creation that cannot pay for its code keeps its effects, and geth calls it a failure.
fn has_unpaid_code(subject: Subject<'_>, lookups: &Lookups) -> bool {
    let model::Substate { message, output, .. } = subject.substate;
    if subject.env.fork != model::Fork::Frontier || message.to.is_some() {
        return false;
    }
    let contract = output.write(message.from.create(message.nonce));
    lookups.returns_bytes && contract.and_then(|write| write.account?.code()).is_none()
}

fn describe_message(message: &model::Message, base_fee: u64, inlining: Inlining) -> TxMessage {
    let is_hashed = message.to.is_none() && inlining == Inlining::Hashed;
    let access_list = message.access_list.iter().map(|item| AccessListEntry {
        address: item.address.to_vec(),
        storage_keys: item.storage_keys.iter().map(|key| key.to_vec()).collect(),
    });
    let authorizations = message.authorizations.iter().map(|entry| Authorization {
        chain_id: int(entry.chain_id),
        address: entry.address.to_vec(),
        nonce: entry.nonce,
        v: vec![entry.y_parity],
        r: int(entry.r),
        s: int(entry.s),
    });
    TxMessage {
        nonce: message.nonce,
        gas_price: int(message.gas_price(base_fee)),
        gas: message.gas_limit,
        from: message.from.to_vec(),
        to: message.to.map(|to| to.to_vec()),
        value: int(message.value),
        data: (!is_hashed).then(|| message.data.to_vec()),
        init_code_hash: is_hashed.then(|| keccak256(&message.data).to_vec()),
        tx_type: message.tx_type.into(),
        access_list: access_list.collect(),
        gas_fee_cap: message.max_priority_fee_per_gas.map(|_| int(message.max_fee_per_gas)),
        gas_tip_cap: message.max_priority_fee_per_gas.map(int),
        blob_gas_fee_cap: (!message.blob_hashes.is_empty())
            .then(|| int(message.max_fee_per_blob_gas)),
        blob_hashes: message.blob_hashes.iter().map(|hash| hash.to_vec()).collect(),
        set_code_authorizations: authorizations.collect(),
    }
}
