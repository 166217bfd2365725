//! A block's values, and the changes outside its transactions.

use super::{A, B, RETURN_TOP, after, before, returned};
use crate::support::{
    IMPORT,
    lab::{BLOCK_SECONDS, DIFFICULTY, ETHER, Lab, MINER, Source},
    tx::{GAS_PRICE, Tx, call},
};
use alloy_eips::{eip2935::HISTORY_STORAGE_ADDRESS, eip4788::BEACON_ROOTS_ADDRESS};
use alloy_primitives::{Address, B256, U256, address};
use serde_json::json;
use substate_model::{BlockRecord, Fork, Status, SystemKind};

from_each_source!(
    the_fork_and_prevrandao_follow_number_difficulty_and_time,
    system_calls_come_before_the_first_transaction,
    the_blob_price_follows_the_schedule_in_force,
    the_dao_transfer_comes_once_before_the_transactions,
    rewards_and_withdrawals_account_for_what_no_transaction_did,
);

/// The balance of an account before and after a step of the block.
fn balances(block: &BlockRecord, kind: SystemKind, address: Address) -> [u128; 2] {
    let step = block.system.iter().find(|step| step.kind == kind).unwrap();
    let effect = step.effect.as_ref().unwrap();
    let write = effect.writes.iter().find(|write| write.address == address).unwrap();
    [effect.input.get(address).unwrap().account, write.account]
        .map(|account| account.unwrap_or_default().balance.to())
}

fn the_fork_and_prevrandao_follow_number_difficulty_and_time(source: Source) {
    let mut lab = Lab::at(Fork::Berlin);
    let config = &mut lab.genesis["config"];
    config["londonBlock"] = json!(2);
    config["terminalTotalDifficulty"] = json!(3 * DIFFICULTY);
    config["shanghaiTime"] = json!(4 * BLOCK_SECONDS);
    // BASEFEE came with London and PUSH0 with Shanghai. Opcode 0x44 changed at the Merge.
    let probes = [0x48, 0x5f, 0x44].map(Address::repeat_byte);
    for probe in probes {
        lab.code(probe, &format!("{:02x}{RETURN_TOP}", probe[0]));
    }
    for _ in 0..4 {
        lab.block(probes.map(call));
    }
    let records = lab.record(source);
    let blocks = lab.write();

    let expected = [
        (Fork::Berlin, [Status::Halt, Status::Halt], U256::from(DIFFICULTY)),
        (Fork::London, [Status::Success, Status::Halt], U256::from(DIFFICULTY)),
        (Fork::Paris, [Status::Success, Status::Halt], blocks[2].mix_hash.into()),
        (Fork::Shanghai, [Status::Success, Status::Success], blocks[3].mix_hash.into()),
    ];
    let found = records.iter().map(|BlockRecord { env, transactions, .. }| {
        (env.fork, [0, 1].map(|n| transactions[n].output.status), returned(&transactions[2]))
    });
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

fn system_calls_come_before_the_first_transaction(source: Source) {
    let mut lab = Lab::at(Fork::Prague);
    let ask = |to, word: u64| Tx { data: U256::from(word).to_be_bytes_vec().into(), ..call(to) };
    lab.block([ask(BEACON_ROOTS_ADDRESS, BLOCK_SECONDS)]).block([ask(HISTORY_STORAGE_ADDRESS, 1)]);
    let ([beacon_root, parent_hash], blocks) = (lab.substates(source), lab.write());
    assert_eq!(Some(returned(&beacon_root).into()), blocks[0].parent_beacon_block_root);
    assert_eq!(B256::from(returned(&parent_hash)), blocks[0].hash_slow());
}

fn the_blob_price_follows_the_schedule_in_force(source: Source) {
    let mut lab = Lab::at(Fork::Cancun);
    lab.genesis["excessBlobGas"] = json!(U256::from(40_000_000));
    let config = &mut lab.genesis["config"];
    for (setting, block) in [("pragueTime", 2), ("osakaTime", 3), ("bpo1Time", 4)] {
        config[setting] = json!(block * BLOCK_SECONDS);
    }
    config["blobSchedule"]["osaka"] = config["blobSchedule"]["prague"].clone();
    config["blobSchedule"]["bpo1"] =
        json!({ "target": 10, "max": 15, "baseFeeUpdateFraction": 8_346_193 });
    lab.code(A, &format!("4a{RETURN_TOP}"));
    for _ in 0..4 {
        lab.block([Tx { has_blob: true, ..call(A) }]);
    }

    let fractions = [3_338_477.0, 5_007_716.0, 5_007_716.0, 8_346_193.0];
    for (block, fraction) in lab.record(source).iter().zip(fractions) {
        // EIP-4844's integer series approximates this.
        let price = (block.env.excess_blob_gas.unwrap() as f64 / fraction).exp() as u64;
        assert!(price > 50);
        assert_eq!(returned(&block.transactions[0]), U256::from(price));
        assert_eq!(block.env.blob_base_fee.map(|stored| stored.to()), Some(price));
    }
}

fn the_dao_transfer_comes_once_before_the_transactions(source: Source) {
    // The DAO itself, and the refund contract, from EIP-779.
    let dao = address!("bb9bc244d798123fde783fcc1c72d3bb8c189413");
    let refunds = address!("bf4ed7b27f1d666546e30d74d50d173d20bca754");
    let mut lab = Lab::at(Fork::Homestead);
    lab.genesis["config"]["daoForkBlock"] = json!(2);
    lab.genesis["config"]["daoForkSupport"] = json!(true);
    lab.fund(dao, 100).code(A, &format!("73{refunds:x}31{RETURN_TOP}"));
    for _ in 0..3 {
        lab.block([call(A), Tx { value: 7, ..call(dao) }]);
    }
    let records = lab.record(source);

    let seen = records.iter().map(|block| returned(&block.transactions[0]).to::<u64>());
    assert_eq!(seen.collect::<Vec<_>>(), [0, 107, 107]);
    assert_eq!(balances(&records[1], SystemKind::DaoTransfer, dao), [107, 0]);
    assert_eq!(after(&records[2].transactions[1], dao).unwrap().balance, U256::from(14));
}

fn rewards_and_withdrawals_account_for_what_no_transaction_did(source: Source) {
    let mut lab = Lab::at(Fork::London);
    lab.genesis["config"]["terminalTotalDifficulty"] = json!(2 * DIFFICULTY);
    lab.genesis["config"]["shanghaiTime"] = json!(2 * BLOCK_SECONDS);
    let pay = || Tx { value: 1, ..call(B) };
    lab.block([pay()]).block([pay()]).withdraw(B, 3).block([pay()]);
    let records = lab.record(source);

    let tip = 21_000 * (GAS_PRICE - u128::from(records[0].env.base_fee.unwrap()));
    assert_eq!(balances(&records[0], SystemKind::Rewards, MINER), [tip, tip + 2 * ETHER]);
    assert_eq!(balances(&records[1], SystemKind::Withdrawals, B), [2, 3_000_000_002]);
    assert_eq!(before(&records[2].transactions[0], B).unwrap().balance.to::<u64>(), 3_000_000_002);
}

#[test]
fn a_chain_with_other_gas_rules_is_refused_and_not_misrecorded() {
    let mut lab = Lab::at(Fork::Berlin);
    lab.code(A, "600054").block([call(A)]).write();
    lab.genesis["config"]["berlinBlock"].take();
    lab.scratch.write("genesis.json", lab.genesis.to_string());
    // A first load costs 2,100 from Berlin on, and 800 before.
    lab.scratch.refuses(IMPORT, &["block 1: gasUsed is given as 23103, but comes to 21803"]);
    assert_eq!(lab.scratch.json(&["info"])["transactions"], 0);
}
