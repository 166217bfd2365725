//! A recorded transaction as one of Ethereum's state tests.

use alloy_eips::eip7840::BlobParams;
use alloy_primitives::{Address, B256, Bytes, U64, U128, U256, keccak256};
use alloy_trie::{
    TrieAccount,
    root::{state_root_unhashed, storage_root_unhashed},
};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use substate_evm::{Execution, Executor, StateError};
use substate_model::{
    Account, AccountRead, AccountWrite, BlockEnv, Fork, Input, Message, Output, Substate, Waivers,
};
use substate_replayer::{CodeSource, Subject};

/// The chain id of every state test.
const CHAIN_ID: u64 = 1;

/// A state test with one case.
#[derive(Debug)]
pub struct StateTest {
    /// Its key in a file of tests.
    pub name: String,
    /// Its value there.
    pub body: Value,
    /// The root of the state that it expects, which has only the accounts and slots of the record.
    pub(crate) state_root: B256,
    /// The block and the message, as far as a state test can have them.
    pub(crate) env: BlockEnv,
    pub(crate) message: Message,
}

/// Whether a transaction does what it did, once a format has changed its block to `env` and itself to `message`.
pub fn holds_in(
    env: &BlockEnv,
    message: &Message,
    subject: Subject<'_>,
    executor: &mut Executor,
) -> bool {
    (env, message) == (subject.env, &subject.substate.message)
        || executor
            .matches_output(
                Execution::new(env, message),
                &mut subject.state(),
                &subject.substate.output,
            )
            .unwrap_or(false)
}

impl StateTest {
    /// The test, or what the format cannot express.
    pub fn of(
        subject: Subject<'_>,
        executor: &mut Executor,
    ) -> Result<Result<Self, &'static str>, StateError> {
        let substate = subject.substate;
        if !substate.input.block_hashes.is_empty() {
            return Ok(Err("it reads BLOCKHASH, and a state test has made-up block hashes"));
        }
        if substate.input.accounts.iter().any(|read| read.has_storage) {
            return Ok(Err("it depends on storage of which no slot is known"));
        }
        let mut env = BlockEnv { waivers: Waivers::default(), ..*subject.env };
        let mut message = substate.message.clone();
        if !holds_in(&env, &message, subject, executor) {
            return Ok(Err("it breaks a rule that only its own chain waives"));
        }
        env.blob_base_fee = env.excess_blob_gas.map(|excess| usual_blob_fee(env.fork, excess));
        if !holds_in(&env, &message, subject, executor) {
            return Ok(Err(
                "its blob fee follows a schedule that its fork's state tests do not have",
            ));
        }
        env.chain_id = CHAIN_ID;
        message.chain_id = message.chain_id.map(|_| CHAIN_ID);
        if !holds_in(&env, &message, subject, executor) {
            return Ok(Err("it depends on its chain id, and a state test's is 1"));
        }
        let pre = match pre_state(&substate.input, subject.code) {
            Err(StateError::Unknown(_)) => return Ok(Err("it names code that was not recorded")),
            pre => pre?,
        };
        let name = format!("block_{}_transaction_{}", env.number, subject.index);
        Ok(Ok(Self::new(name, env, message, pre, substate)))
    }

    /// A plain transfer, and the same with a result that no EVM gives.
    pub(crate) fn trials() -> [Self; 2] {
        const GAS: u64 = 21_000;
        let sender = Address::repeat_byte(0x5e);
        let env = BlockEnv { chain_id: CHAIN_ID, gas_limit: GAS, ..BlockEnv::default() }
            .under(Fork::Cancun);
        let message =
            Message { from: sender, to: Some(sender), gas_limit: GAS, ..Message::default() };
        let before = Account { balance: U256::ONE, ..Account::EMPTY };
        let read = AccountRead { address: sender, account: Some(before), ..AccountRead::default() };
        let input = Input { accounts: vec![read], block_hashes: Vec::new() };
        [("trial_right", 1), ("trial_wrong", 2)].map(|(name, nonce)| {
            let write = AccountWrite {
                address: sender,
                account: Some(Account { nonce, ..before }),
                storage: Vec::new(),
            };
            let output = Output { writes: vec![write], ..Output::default() };
            let substate = Substate { input: input.clone(), output, ..Substate::default() };
            let pre = pre_state(&input, &alloy_primitives::map::B256Map::default())
                .expect("it has no code");
            Self::new(name.into(), env.clone(), message.clone(), pre, &substate)
        })
    }

    fn new(
        name: String,
        env: BlockEnv,
        message: Message,
        pre: Map<String, Value>,
        substate: &Substate,
    ) -> Self {
        let state_root = post_root(substate);
        let expected = json!({
            "hash": state_root,
            "logs": keccak256(alloy_rlp::encode(&substate.output.logs)),
            "indexes": { "data": 0, "gas": 0, "value": 0 },
        });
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
        let mut body = json!({ "env": block, "pre": null, "transaction": transaction(&message) });
        body["pre"] = pre.into();
        body["post"][fork_name(env.fork)] = json!([expected]);
        Self { name, body, state_root, env, message }
    }
}

fn usual_blob_fee(fork: Fork, excess_blob_gas: u64) -> U128 {
    let schedule = match fork {
        Fork::Amsterdam => BlobParams::bpo2(),
        Fork::Prague | Fork::Osaka => BlobParams::prague(),
        _ => BlobParams::cancun(),
    };
    U128::from(schedule.calc_blob_fee(excess_blob_gas))
}

fn pre_state(input: &Input, code: &dyn CodeSource) -> Result<Map<String, Value>, StateError> {
    let mut accounts = Map::new();
    for read in &input.accounts {
        let Some(account) = read.account else { continue };
        let own_code = account.code().map(|hash| code.code(hash)).transpose()?.unwrap_or_default();
        let slots = read.storage.iter().filter(|slot| !slot.value.is_zero());
        let storage =
            BTreeMap::from_iter(slots.map(|slot| (B256::from(slot.key), B256::from(slot.value))));
        let fields = json!({
            "nonce": U64::from(account.nonce),
            "balance": account.balance,
            "code": Bytes::copy_from_slice(own_code.bytes()),
            "storage": storage,
        });
        accounts.insert(format!("{:#x}", read.address), fields);
    }
    Ok(accounts)
}

fn post_root(Substate { input, output, .. }: &Substate) -> B256 {
    state_root_unhashed(input.accounts.iter().filter_map(|read| {
        let write = output.write(read.address);
        let Account { nonce, balance, code_hash } =
            write.map_or(read.account, |write| write.account)?;
        let in_order =
            read.storage.iter().chain(write.into_iter().flat_map(|write| &write.storage));
        let mut slots = BTreeMap::new();
        slots.extend(in_order.map(|slot| (B256::from(slot.key), slot.value)));
        let storage_root =
            storage_root_unhashed(slots.into_iter().filter(|(_, value)| !value.is_zero()));
        Some((read.address, TrieAccount { nonce, balance, storage_root, code_hash }))
    }))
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
