//! A transaction as rows of four tables. Words are hexadecimal text, as no column type holds 256 bits.

use alloy_primitives::{Address, B256, Bytes, U128, U256};
use schemars::JsonSchema;
use serde::Serialize;
use substate_model::{Fork, Status, Substate, TxKind};
use substate_replayer::Subject;
use substate_rows::Columns;

/// The name and the columns of each table.
pub(crate) fn tables() -> [(&'static str, Columns); 4] {
    [
        ("transactions", Columns::of::<Row<Transaction<'_>>>()),
        ("accounts", Columns::of::<Row<Account>>()),
        ("slots", Columns::of::<Row<Slot>>()),
        ("logs", Columns::of::<Row<Log<'_>>>()),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Row<T> {
    block: u64,
    index: u32,
    #[serde(flatten)]
    rest: T,
}

#[derive(Serialize, JsonSchema)]
struct Transaction<'a> {
    #[schemars(with = "String")]
    hash: B256,
    timestamp: u64,
    fork: Fork,
    kind: TxKind,
    r#type: u8,
    #[schemars(with = "String")]
    from: Address,
    #[schemars(with = "Option<String>")]
    to: Option<Address>,
    nonce: u64,
    #[schemars(with = "String")]
    value: U256,
    #[schemars(with = "String")]
    data: &'a Bytes,
    gas_limit: u64,
    #[schemars(with = "String")]
    gas_price: U128,
    status: Status,
    gas_used: u64,
    #[schemars(with = "String")]
    return_data: &'a Bytes,
}

/// Where the account does not exist, its values are null.
#[derive(Serialize, JsonSchema)]
struct Account {
    #[schemars(with = "String")]
    address: Address,
    is_written: bool,
    nonce_before: Option<u64>,
    nonce_after: Option<u64>,
    #[schemars(with = "Option<String>")]
    balance_before: Option<U256>,
    #[schemars(with = "Option<String>")]
    balance_after: Option<U256>,
    #[schemars(with = "Option<String>")]
    code_hash_before: Option<B256>,
    #[schemars(with = "Option<String>")]
    code_hash_after: Option<B256>,
}

#[derive(Serialize, JsonSchema)]
struct Slot {
    #[schemars(with = "String")]
    address: Address,
    #[schemars(with = "String")]
    key: B256,
    #[schemars(with = "String")]
    before: B256,
    #[schemars(with = "String")]
    after: B256,
}

#[derive(Serialize, JsonSchema)]
struct Log<'a> {
    position: usize,
    #[schemars(with = "String")]
    address: Address,
    #[schemars(with = "Option<String>")]
    topic0: Option<&'a B256>,
    #[schemars(with = "Option<String>")]
    topic1: Option<&'a B256>,
    #[schemars(with = "Option<String>")]
    topic2: Option<&'a B256>,
    #[schemars(with = "Option<String>")]
    topic3: Option<&'a B256>,
    #[schemars(with = "String")]
    data: &'a Bytes,
}

fn lines(subject: Subject<'_>, rows: impl IntoIterator<Item = impl Serialize>) -> Vec<u8> {
    let mut lines = Vec::new();
    for rest in rows {
        serde_json::to_writer(
            &mut lines,
            &Row { block: subject.env.number, index: subject.index, rest },
        )
        .expect("a row has only text keys");
        lines.push(b'\n');
    }
    lines
}

/// Lines of JSON for each of the [`tables`].
pub(crate) fn rows(subject: Subject<'_>) -> [Vec<u8>; 4] {
    let (env, Substate { hash, message, input, output }) = (subject.env, subject.substate);
    let transaction = Transaction {
        hash: *hash,
        timestamp: env.timestamp,
        fork: env.fork,
        kind: subject.substate.kind(),
        r#type: message.tx_type,
        from: message.from,
        to: message.to,
        nonce: message.nonce,
        value: message.value,
        data: &message.data,
        gas_limit: message.gas_limit,
        gas_price: message.gas_price(env.base_fee.unwrap_or(0)),
        status: output.status,
        gas_used: output.gas_used,
        return_data: &output.return_data,
    };
    let accounts = input.accounts.iter().map(|read| {
        let write = output.write(read.address);
        let sides = [read.account, write.map_or(read.account, |write| write.account)];
        let [nonce_before, nonce_after] = sides.map(|side| side.map(|account| account.nonce));
        let [balance_before, balance_after] = sides.map(|side| side.map(|account| account.balance));
        let [code_hash_before, code_hash_after] =
            sides.map(|side| side.map(|account| account.code_hash));
        Account {
            address: read.address,
            is_written: write.is_some(),
            nonce_before,
            nonce_after,
            balance_before,
            balance_after,
            code_hash_before,
            code_hash_after,
        }
    });
    let slots = input.accounts.iter().flat_map(|read| {
        let write = output.write(read.address);
        let keys = read
            .storage
            .iter()
            .chain(write.into_iter().flat_map(|write| &write.storage))
            .map(|slot| slot.key);
        std::collections::BTreeSet::from_iter(keys).into_iter().map(move |key| {
            let before = read.slot(key).unwrap_or_default();
            let after =
                write
                    .and_then(|write| {
                        if write.account.is_some() { write.slot(key) } else { Some(U256::ZERO) }
                    })
                    .unwrap_or(before);
            Slot {
                address: read.address,
                key: key.into(),
                before: before.into(),
                after: after.into(),
            }
        })
    });
    let logs = output.logs.iter().enumerate().map(|(position, log)| {
        let [topic0, topic1, topic2, topic3] = std::array::from_fn(|index| log.topics().get(index));
        Log { position, address: log.address, topic0, topic1, topic2, topic3, data: &log.data.data }
    });
    [
        lines(subject, [transaction]),
        lines(subject, accounts),
        lines(subject, slots),
        lines(subject, logs),
    ]
}
