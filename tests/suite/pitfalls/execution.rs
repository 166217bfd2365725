//! Rules of execution that are easily missed.

use super::{A, B, CALL, RETURN_TOP, after, before, call_code, first_slot, returned};
use crate::support::{
    lab::{BLOCK_SECONDS, Lab, Source},
    nodes::{record_from, without_methods},
    tx::{SENDER, Tx, call, create},
};
use alloy_primitives::{Address, B256, U256, hex};
use serde_json::json;
use substate_model::{Account, Fork, Status};
use substate_tests::{GethHistory, Proxy};

from_each_source!(
    a_failed_call_still_deletes_an_empty_ripemd_account,
    a_recreated_contract_starts_afresh_until_cancun,
    a_frontier_creation_that_cannot_pay_for_its_code_stands,
    using_all_gas_is_no_failure_before_byzantium,
    init_code_may_be_longer_than_sixteen_bits_reach,
);

fn a_failed_call_still_deletes_an_empty_ripemd_account(source: Source) {
    let mut lab = Lab::at(Fork::SpuriousDragon);
    let [sha256, ripemd] = [2, 3].map(Address::with_last_byte);
    let starved_calls = [sha256, ripemd].map(|precompile| call_code(CALL, precompile, 1));
    lab.fund(sha256, 0).fund(ripemd, 0).code(A, &starved_calls.concat());
    let [tx] = lab.block([call(A)]).substates(source);

    assert_eq!([before(&tx, sha256), before(&tx, ripemd)], [Some(Account::EMPTY); 2]);
    assert_eq!((tx.output.write(sha256), after(&tx, ripemd)), (None, None));
}

fn a_recreated_contract_starts_afresh_until_cancun(source: Source) {
    // Adds one to slot 0, and deploys code that self-destructs.
    let init_code = hex!("6001600054016000556133ff6000526002601ef3");
    let child = A.create2_from_code(B256::ZERO, init_code);
    let mut lab = Lab::at(Fork::Shanghai);
    lab.genesis["config"]["cancunTime"] = json!(3 * BLOCK_SECONDS);
    // The factory runs CREATE2 on its call data, and returns the address.
    lab.code(A, &format!("36600060003760003660006000f5{RETURN_TOP}"));
    let deploy = || Tx { data: init_code.into(), ..call(A) };
    lab.block([deploy()]).block([call(child), deploy()]).block([call(child), deploy()]);
    let [first, destroyed, second, spared, collision] = lab.substates(source);

    assert_eq!((after(&destroyed, child), before(&second, child)), (None, None));
    assert_eq!(after(&second, child), after(&first, child));
    assert_eq!([&first, &second].map(|tx| first_slot(tx, child)), [[Some(0), Some(1)]; 2]);
    assert_eq!(spared.output.write(child), None);
    assert_eq!(
        (before(&collision, child), returned(&collision)),
        (after(&first, child), U256::ZERO)
    );
}

fn a_frontier_creation_that_cannot_pay_for_its_code_stands(source: Source) {
    let mut lab = Lab::at(Fork::Frontier);
    lab.genesis["config"]["homesteadBlock"] = json!(2);
    // Stores 1, and returns 1,000 bytes of code, which cost 200,000 gas.
    let deploy = || Tx { gas: 100_000, value: 5, ..create("60016000556103e86000f3") };
    let [frontier, homestead] = lab.block([deploy()]).block([deploy()]).substates(source);

    let [kept, undone] = [0, 1].map(|nonce| SENDER.address().create(nonce));
    assert_eq!(after(&frontier, kept), Some(Account { balance: U256::from(5), ..Account::EMPTY }));
    assert_eq!(
        (frontier.output.status, first_slot(&frontier, kept)[1]),
        (Status::Success, Some(1))
    );
    assert_eq!((homestead.output.status, homestead.output.write(undone)), (Status::Halt, None));
}

fn using_all_gas_is_no_failure_before_byzantium(source: Source) {
    let mut lab = Lab::at(Fork::TangerineWhistle);
    // Two pushes and LOG0 take all of this gas. B runs into an undefined opcode.
    lab.code(A, "60006000a0").code(B, "fe");
    let transactions = [A, B].map(|to| Tx { gas: 21_381, ..call(to) });
    let found = lab.block(transactions).substates(source).map(|tx| tx.output);
    assert_eq!(
        found.map(|output| (output.status, output.gas_used, output.logs.len())),
        [(Status::Success, 21_381, 1), (Status::Halt, 21_381, 0)]
    );
}

fn init_code_may_be_longer_than_sixteen_bits_reach(source: Source) {
    // Jumps to 70,000 over a stretch of STOP, and stores the program counter.
    let init_code = format!("6201117056{}5b58600055", "00".repeat(70_000 - 5));
    let [tx] = Lab::at(Fork::Paris).block([create(&init_code)]).substates(source);
    assert_eq!(first_slot(&tx, SENDER.address().create(0)), [Some(0), Some(70_001)]);
}

/// The conformance suite has the opposite case, that of EIP-7610.
#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn on_a_chain_of_geths_a_creation_takes_over_storage() {
    let mut lab = Lab::at(Fork::Cancun);
    let target = SENDER.address().create(0);
    // It adds one to slot 0.
    let [tx] =
        lab.slot(target, 0, 7).block([create("5f546001015f5560015ff3")]).substates(Source::File);
    assert_eq!(first_slot(&tx, target), [Some(7), Some(8)]);
    let geth = lab.scratch.geth(substate_tests::GethHistory::Archive);
    let client = lab.scratch.with_same_genesis();
    client.json(&crate::support::nodes::record_from(&geth.url, "--blocks 1"));
    assert_eq!(client.records()[0].transactions, [tx]);
}

#[test]
fn a_transaction_without_funds_fails_visibly() {
    let mut lab = Lab::at(Fork::London);
    lab.block([call(A)]).record(Source::File);
    lab.scratch.alter(1, |block| {
        let reads = &mut block.transactions[0].input.accounts;
        let sender = reads.iter_mut().find(|read| read.address == SENDER.address()).unwrap();
        sender.account = Some(Account { balance: U256::ONE, ..Account::EMPTY });
    });
    assert!(lab.scratch.text(&["replay"], 1).contains("lack of funds"));
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth")]
fn before_byzantium_each_receipt_is_compared() {
    let mut lab = Lab::at(Fork::Homestead);
    // Logs slot 0 as data, which the header's bloom does not cover.
    lab.code(A, "60005460005260206000a0").slot(A, 0, 1).block([call(A)]).write();
    let geth = lab.scratch.geth(GethHistory::Archive);
    for hidden in [&[][..], &["eth_getBlockReceipts"]] {
        let liar =
            Proxy::start(&geth.url, move |request| match request.asks_for("eth_getStorageAt") {
                true => request.rewrite(|_, slot| slot["result"] = json!(B256::with_last_byte(2))),
                false => without_methods(request, hidden),
            });
        let liar = liar.unwrap();
        let url = liar.url();
        let flags = "--blocks 1 --means reads";
        lab.scratch.refuses(&record_from(&url, flags), &["block 1: a receipt's logs is given as"]);
    }
    let report = lab.scratch.json(&record_from(&geth.url, "--blocks 1 --means reads"));
    assert_eq!(report["verification"], json!({ "gas_and_bloom": 1 }));
}
