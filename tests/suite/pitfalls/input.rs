//! What a transaction read.

use super::{
    A, B, C, CALL, CALLCODE, DELEGATECALL, RETURN_TOP, STATICCALL, after, before, call_code,
    first_slot, returned,
};
use crate::support::{
    lab::{ETHER, Lab, Source},
    tx::{GAS_PRICE, Key, SENDER, Tx, call, create},
};
use alloy_primitives::{Address, B256, KECCAK256_EMPTY, U256, hex, keccak256};
use substate_model::{Account, Fork, Slot, Status};

from_each_source!(
    a_slot_is_recorded_as_the_transaction_found_it,
    a_creation_records_the_ether_already_at_its_address,
    a_delegated_account_brings_its_delegate,
    an_authority_is_recorded_though_no_opcode_touches_it,
    a_blob_senders_balance_is_read_before_any_fee,
    block_hashes_are_recorded_within_their_window,
    an_empty_account_is_not_an_absent_one,
    a_slot_that_cannot_matter_may_be_there_or_not,
);

fn a_slot_is_recorded_as_the_transaction_found_it(source: Source) {
    let mut lab = Lab::at(Fork::Cancun);
    // A stores 1 and then 2 over zero. B stores 2 and then 1 over 1, as a lock does. C stores 0.
    lab.code(A, "60016000556002600055");
    lab.code(B, "60026000556001600055").slot(B, 0, 1);
    lab.code(C, "6000600055").slot(C, 0, 9).fund(C, 5);
    let [twice, lock, cleared] = lab.block([A, B, C].map(call)).substates(source);

    assert_eq!(first_slot(&twice, A), [Some(0), Some(2)]);
    assert_eq!(twice.output.gas_used, 21_000 + 4 * 3 + 22_100 + 100);
    assert_eq!((first_slot(&lock, B), lock.output.write(B)), ([Some(1), None], None));
    assert_eq!(lock.output.gas_used, 21_000 + 4 * 3 + 5_000 + 100 - 2_800);
    // Becoming zero is a change, and the fields that did not change do not become zero.
    assert_eq!(first_slot(&cleared, C), [Some(9), Some(0)]);
    assert_eq!(after(&cleared, C).map(|account| account.balance), Some(U256::from(5)));
}

fn a_creation_records_the_ether_already_at_its_address(source: Source) {
    let mut lab = Lab::at(Fork::London);
    let target = SENDER.address().create(0);
    let [tx] = lab.fund(target, 7).block([Tx { value: 5, ..create("00") }]).substates(source);
    assert_eq!(before(&tx, target), Some(Account { balance: U256::from(7), ..Account::EMPTY }));
    assert_eq!(
        after(&tx, target),
        Some(Account { nonce: 1, balance: U256::from(12), ..Account::EMPTY })
    );
}

fn a_delegated_account_brings_its_delegate(source: Source) {
    let mut lab = Lab::at(Fork::Prague);
    let answer = format!("602a{RETURN_TOP}");
    lab.code(A, &format!("ef0100{B:x}")).code(B, &answer).block([call(A)]);
    for opcode in [CALL, CALLCODE, DELEGATECALL, STATICCALL] {
        let caller = Address::repeat_byte(opcode);
        lab.code(caller, &format!("{}60206000f3", call_code(opcode, A, 9000)));
        lab.block([call(caller)]);
    }
    for tx in lab.substates::<5>(source) {
        assert_eq!(returned(&tx), U256::from(42));
        assert_eq!(before(&tx, A).unwrap().code_hash, designator_hash(B));
        assert_eq!(before(&tx, B).unwrap().code_hash, keccak256(hex::decode(&answer).unwrap()));
    }
}

fn designator_hash(delegate: Address) -> B256 {
    keccak256([&hex!("ef0100"), delegate.as_slice()].concat())
}

fn an_authority_is_recorded_though_no_opcode_touches_it(source: Source) {
    let mut lab = Lab::at(Fork::Prague);
    let key = Key(2);
    let delegate = |nonce, to| Tx { delegation: Some((key, nonce, to)), ..call(C) };
    lab.block([delegate(0, B)]).block([delegate(7, A), delegate(1, Address::ZERO)]);
    let [set, void, cleared] = lab.substates(source);

    let delegated = Account { nonce: 1, code_hash: designator_hash(B), ..Account::EMPTY };
    let authority = key.address();
    assert_eq!((before(&set, authority), after(&set, authority)), (None, Some(delegated)));
    assert_eq!((before(&void, authority), void.output.write(authority)), (Some(delegated), None));
    assert_eq!(
        after(&cleared, authority).map(|a| (a.nonce, a.code_hash)),
        Some((2, KECCAK256_EMPTY))
    );
}

fn a_blob_senders_balance_is_read_before_any_fee(source: Source) {
    let [tx] = Lab::at(Fork::Cancun).block([Tx { has_blob: true, ..call(A) }]).substates(source);
    let balances = [before, after].map(|when| when(&tx, SENDER.address()).unwrap().balance);
    // A blob is 2^17 units of blob gas, at the least price of one wei.
    assert_eq!(balances, [ETHER, ETHER - 21_000 * GAS_PRICE - (1 << 17)].map(U256::from));
}

fn block_hashes_are_recorded_within_their_window(source: Source) {
    let mut lab = Lab::at(Fork::Shanghai);
    lab.code(A, &format!("60003540{RETURN_TOP}"));
    for _ in 1..258 {
        lab.block([]);
    }
    let ask = |number: u64| Tx { data: U256::from(number).to_be_bytes_vec().into(), ..call(A) };
    let [parent, oldest, too_old, own] = lab.block([257, 2, 1, 258].map(ask)).substates(source);

    let blocks = lab.write();
    for (tx, number) in [(parent, 257), (oldest, 2)] {
        let hash = blocks[number as usize - 1].hash_slow();
        assert_eq!((returned(&tx), tx.input.block_hash(number)), (hash.into(), Some(hash)));
    }
    for tx in [too_old, own] {
        assert_eq!((returned(&tx), tx.input.block_hashes.len()), (U256::ZERO, 0));
    }
    lab.scratch.alter(258, |block| block.transactions[1].input.block_hashes.clear());
    assert!(lab.scratch.text(&["replay"], 1).contains("the hash of block 2"));
}

fn an_empty_account_is_not_an_absent_one(source: Source) {
    let mut lab = Lab::at(Fork::Homestead);
    let identity = Address::with_last_byte(4);
    let targets = [A, B, identity];
    let callers = [0xd1, 0xd2, 0xd3].map(Address::repeat_byte);
    for (caller, target) in callers.into_iter().zip(targets) {
        lab.code(caller, &call_code(CALL, target, 100));
    }
    lab.fund(A, 0).block(callers.map(call)).block([call(callers[1])]);
    let [empty, absent, precompile, made_empty] = lab.substates(source);

    assert_eq!([before(&empty, A), before(&made_empty, B)], [Some(Account::EMPTY); 2]);
    assert_eq!([before(&absent, B), before(&precompile, identity)], [None; 2]);
    // Seven pushes, the call, and a word of memory. The identity function costs 15.
    let base = 21_000 + 7 * 3 + 40 + 3;
    assert_eq!(
        [empty, absent, precompile, made_empty].map(|tx| tx.output.gas_used),
        [base, base + 25_000, base + 25_000 + 15, base]
    );
}

fn a_slot_that_cannot_matter_may_be_there_or_not(source: Source) {
    let mut lab = Lab::at(Fork::Istanbul);
    // A calls B statically, and B tries to store. C's load lacks one unit of gas.
    lab.code(A, &format!("{}{RETURN_TOP}", call_code(STATICCALL, B, 30_000)));
    lab.code(B, "6001600055").slot(B, 0, 5).code(C, "600054").slot(C, 0, 5);
    let starved = Tx { gas: 21_000 + 3 + 799, ..call(C) };
    let [store, load] = lab.block([call(A), starved]).substates(source);

    assert_eq!((returned(&store), first_slot(&store, B)), (U256::ZERO, [None; 2]));
    assert_eq!((load.output.status, load.output.gas_used), (Status::Halt, 21_802));
    lab.scratch.alter(1, |block| {
        let reads = block.transactions.iter_mut().flat_map(|tx| &mut tx.input.accounts);
        for read in reads.filter(|read| [B, C].contains(&read.address)) {
            read.storage = vec![Slot { key: U256::ZERO, value: U256::from(5) }];
        }
    });
    assert_eq!(lab.scratch.json(&["replay"])["matched"], 2);
}
