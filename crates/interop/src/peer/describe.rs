//! One of our substates in the peers' terms.

use super::*;
use alloy_primitives::{B256, Bloom, Uint, keccak256};
use std::collections::BTreeMap;
use substate_evm::{Executor, Instruction, Observer, StateError, revm::bytecode::opcode};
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

pub(crate) fn describe(subject: Subject<'_>, inlining: Inlining) -> Result<Substate, StateError> {
    let (env, model::Substate { message, input, output, .. }) = (subject.env, subject.substate);
    let mut before = Vec::new();
    let mut after = Vec::new();
    for read in &input.accounts {
        let entry =
            |account: model::Account, slots: &BTreeMap<B256, B256>| -> Result<_, StateError> {
                let code = match account
                    .code()
                    .filter(|_| inlining == Inlining::Inline)
                    .map(|hash| subject.code.code(hash))
                {
                    None => (inlining == Inlining::Inline).then(Vec::new),
                    Some(Err(StateError::Unknown(_))) => None,
                    Some(code) => Some(code?.bytes().to_vec()),
                };
                let storage = slots
                    .iter()
                    .map(|(key, value)| StorageEntry { key: key.to_vec(), value: value.to_vec() })
                    .collect();
                let code_hash = code.is_none().then(|| account.code_hash.to_vec());
                Ok(AllocEntry {
                    address: read.address.to_vec(),
                    account: Account {
                        nonce: account.nonce,
                        balance: int(account.balance),
                        storage,
                        code,
                        code_hash,
                    },
                })
            };
        let pair = |slot: &model::Slot| (slot.key.into(), slot.value.into());
        let write = output.write(read.address);
        let mut slots = read.storage.iter().map(pair).collect();
        before.extend(read.account.map(|account| entry(account, &slots)).transpose()?);
        slots.extend(write.iter().flat_map(|write| &write.storage).map(pair));
        after.extend(
            write
                .map_or(read.account, |write| write.account)
                .map(|account| entry(account, &slots))
                .transpose()?,
        );
    }
    let logs = output.logs.iter().map(|log| Log {
        address: log.address.to_vec(),
        topics: log.topics().iter().map(|topic| topic.to_vec()).collect(),
        data: log.data.data.to_vec(),
    });
    Ok(Substate {
        input_alloc: Alloc { alloc: before },
        output_alloc: Alloc { alloc: after },
        block_env: BlockEnv {
            coinbase: env.coinbase.to_vec(),
            difficulty: int(env.difficulty),
            gas_limit: env.gas_limit,
            number: env.number,
            timestamp: env.timestamp,
            block_hashes: input
                .block_hashes
                .iter()
                .map(|known| BlockHashEntry { key: known.number, value: known.hash.to_vec() })
                .collect(),
            base_fee: env.base_fee.map(|fee| int(alloy_primitives::U64::from(fee))),
            random: env.prev_randao.map(|value| value.to_vec()),
            blob_base_fee: env.blob_base_fee.map(int),
        },
        tx_message: describe_message(message, env.base_fee.unwrap_or(0), inlining),
        result: Outcome {
            status: (output.status == Status::Success && !has_unpaid_code(subject)?).into(),
            bloom: Bloom::from_iter(&output.logs).to_vec(),
            logs: logs.collect(),
            gas_used: output.gas_used,
        },
    })
}

/// A Frontier creation that cannot pay for its code keeps its effects, and geth calls it a failure.
fn has_unpaid_code(subject: Subject<'_>) -> Result<bool, StateError> {
    /// Whether the last instruction returned any bytes.
    struct Returns(bool);

    impl Observer for Returns {
        fn instruction(&mut self, instruction: &mut Instruction<'_, '_>) {
            self.0 = instruction.opcode() == opcode::RETURN && !instruction.peek(1).is_zero();
            instruction.execute();
        }
    }

    let (model::Substate { message, output, .. }, mut returns) = (subject.substate, Returns(false));
    let has_code = || {
        output
            .write(message.from.create(message.nonce))
            .and_then(|write| write.account?.code())
            .is_some()
    };
    if subject.env.fork == model::Fork::Frontier && message.to.is_none() && !has_code() {
        Executor::with_local(|executor| {
            executor.observe(subject.execution(), &mut subject.state(), &mut returns)
        })?;
    }
    Ok(returns.0)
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
