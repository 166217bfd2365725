//! Scenarios that start from the archive, and names for what it holds.

use super::{changes, failures, items};
use crate::support::{
    Scratch, contents,
    lab::{Lab, Source},
    repository,
    tx::{Tx, call},
};
use alloy_primitives::{Address, U256, keccak256};
use serde_json::{Value, json};
use substate_model::{Fork, Status, Substate};
use substate_sample::{PROXY, TOKEN};
use substate_tests::GethHistory;

/// With the sample's token compiled into `Token.json`.
fn with_token() -> Scratch {
    let scratch = Scratch::with_sample(600);
    let listed = scratch
        .equipped_report(&["variables", &repository("crates/sample/contracts/Token.sol")], 0);
    scratch.write("Token.json", listed["artifact"].to_string());
    scratch
}

/// A recorded `transfer`, with its position, recipient and amount.
fn transfer(scratch: &Scratch, token: Address) -> (String, Substate, Address, U256) {
    let is_transfer = |tx: &Substate| {
        let is_call = tx.message.to == Some(token)
            && tx.message.data.starts_with(&keccak256("transfer(address,uint256)")[..4]);
        is_call && tx.output.status == Status::Success && tx.output.write(token).is_some()
    };
    let found = scratch.records().into_iter().rev().find_map(|block| {
        let index = block.transactions.iter().position(is_transfer)?;
        Some((format!("{}:{index}", block.env.number), block.transactions[index].clone()))
    });
    let (position, tx) = found.unwrap();
    let recipient = Address::from_slice(&tx.message.data[16..36]);
    let amount = U256::from_be_slice(&tx.message.data[36..]);
    (position, tx, recipient, amount)
}

/// A holder's recorded balance before and after, at the slot that Solidity's documentation gives.
fn balances(tx: &Substate, token: Address, holder: Address) -> String {
    let key = keccak256([holder.into_word().0, U256::ONE.to_be_bytes()].concat()).into();
    format!(
        "{} -> {}",
        tx.input.get(token).unwrap().slot(key).unwrap(),
        tx.output.write(token).unwrap().slot(key).unwrap()
    )
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn a_recorded_transaction_runs_again_on_a_changed_state() {
    let scratch = with_token();
    let (position, tx, recipient, amount) = transfer(&scratch, PROXY);
    let start = format!(
        "
from: {position}
accounts: {{sender: {{address: {}}}, recipient: {{address: {recipient}}}, newcomer: 0}}
contracts:
  proxy: {{recorded: {PROXY}}}
  token: {{recorded: {TOKEN}, artifact: Token.json}}
",
        tx.message.from
    );
    let outcome = scratch.scenario(format!("{start}steps: [{{replay: true, expect: {{gas: {}, events: ['proxy.Transfer(sender, recipient, {amount})']}}}}]", tx.output.gas_used), 0);
    assert!(
        changes(&outcome["steps"][0]["changes"])
            .contains(&format!("proxy.balanceOf[recipient]: {}", balances(&tx, PROXY, recipient))),
        "{outcome}"
    );
    assert_eq!(
        outcome["steps"][0]["calls"][1]["call"],
        format!("token.transfer(recipient, {amount})")
    );

    scratch.scenario(format!("{start}set: {{'proxy.balanceOf[sender]': 0}}\nsteps: [{{replay: true, expect: {{reverts: balance too low}}}}]"), 0);
    // Nobody can have paid an account that the scenario has made up.
    scratch.scenario(format!("{start}steps: [{{call: 'proxy.transfer(newcomer, 1)', expect: {{variables: {{'proxy.balanceOf[newcomer]': 1}}}}}}]"), 0);
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn what_the_archive_does_not_settle_is_never_silently_zero() {
    let scratch = with_token();
    let unseen = Address::repeat_byte(0x99);
    // With the token's creation, the archive would settle every slot.
    scratch.json(&["delete", "--blocks", "0-3"]);
    let text = format!(
        "contracts:\n  token: {{recorded: {TOKEN}, artifact: Token.json}}\nsteps:\n  - call: token.balanceOf({unseen})\n    expect: {{returns: 0}}"
    );
    let message = scratch.scenario(&text, 2);
    assert!(
        message
            .as_str()
            .unwrap()
            .contains(&format!("line 4: the archive does not settle token.balanceOf[{unseen}]")),
        "{message}"
    );
    assert_eq!(
        scratch.scenario(format!("unknown: zero\n{text}"), 0)["assumed"],
        json!([format!("token.balanceOf[{unseen}]")])
    );
    let outcome = scratch.scenario(format!("set: {{'token.balanceOf[{unseen}]': 5}}\n{text}"), 1);
    assert_eq!(failures(&outcome), ["the result | 0 | 5"]);
    assert_eq!(changes(&outcome["prepared"]), [format!("token.balanceOf[{unseen}]: unknown -> 5")]);

    let named = format!(
        "accounts: {{far: {{address: {unseen}}}}}\ncontracts: {{token: {{recorded: {TOKEN}}}}}\nexpect: {{balances: {{far: 0}}}}"
    );
    assert!(scratch.scenario(named, 2).as_str().unwrap().contains("does not settle account"));

    // Without `from`, it starts after the contract's last transaction.
    let writes = scratch.records().into_iter().flat_map(|block| block.transactions);
    let supply =
        writes.filter_map(|tx| tx.output.write(PROXY)?.slot(U256::ZERO)).next_back().unwrap();
    scratch.scenario(
        text.replace(&TOKEN.to_string(), &PROXY.to_string())
            .replace(&format!("balanceOf({unseen})"), "totalSupply")
            .replace("returns: 0", &format!("returns: {supply}")),
        0,
    );
}

#[test]
fn a_slot_is_found_far_back() {
    let contract = Address::repeat_byte(0xc0);
    let mut lab = Lab::at(Fork::Cancun);
    // With call data it returns slot 0, and otherwise it stops.
    lab.code(contract, "36600557005b5f545f5260205ff3").slot(contract, 0, 7);
    lab.block([Tx { data: [1].into(), ..call(contract) }]);
    (0..300).for_each(|_| _ = lab.block([call(contract)]));
    lab.record(Source::File);
    let steps = "steps: [{call: 'far.read() returns (uint8)', expect: {returns: 7}}]";
    lab.scratch.scenario(format!("contracts: {{far: {{recorded: {contract}}}}}\n{steps}"), 0);
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn show_trace_and_fork_use_the_same_names() {
    let scratch = with_token();
    let names = format!("--names={TOKEN}=Token.json");
    let (position, tx, recipient, amount) = transfer(&scratch, PROXY);
    let call = format!("Token.transfer({recipient:#x}, {amount})");
    let variable = format!("{PROXY:#x}.balanceOf[{recipient:#x}]");
    let named = scratch.json(&["show", &position, &names])["named"].take();
    assert!(
        changes(&named["variables"])
            .contains(&format!("{variable}: {}", balances(&tx, PROXY, recipient))),
        "{named}"
    );
    assert!(
        changes(&named["variables"])
            .contains(&format!("{PROXY:#x}.eip1967_implementation: Token -> Token"))
    );
    for command in ["show", "trace"] {
        let text = scratch.text(&[command, &position, &names], 0);
        assert!(
            [&call, &variable, ".Transfer("].iter().all(|phrase| text.contains(phrase)),
            "{text}"
        );
    }
    // An ABI alone names calls and events, and no slot.
    let text = scratch.text(&["trace", &position, "--abi", "Token.json"], 0);
    assert!(
        text.contains(".transfer(") && text.contains(".slot[0x") && !text.contains("balanceOf"),
        "{text}"
    );

    let server = scratch.serve("");
    let artifact = scratch.json(&["variables", "Token.json"])["artifact"].take();
    let inline = json!({ TOKEN.to_string(): artifact });
    assert_eq!(
        server.ask(&format!("POST /v1/transactions/{position}/names"), Some(&inline)),
        (200, named.clone())
    );
    let id = server.submit(&json!({ "type": "trace", "tx": position, "names": inline }));
    server.finished(id);
    assert_eq!(
        serde_json::from_str::<Value>(&server.text(&format!("/v1/jobs/{id}/rows.jsonl"))).unwrap()
            ["named"],
        named
    );

    scratch.write("empty.json", json!({ PROXY.to_string(): { "stateDiff": { keccak256([tx.message.from.into_word().0, U256::ONE.to_be_bytes()].concat()).to_string(): "0x0" } } }).to_string());
    let report = scratch.json(&["fork", "--override", "empty.json", "--tx", &position, &names]);
    let differences = Vec::from_iter(
        items(&report["divergences"][0]["differences"])
            .map(|one| json!([one["field"], one["replayed"]])),
    );
    assert_eq!(differences[0], json!(["result", r#"fails: Error("balance too low")"#]));
    assert!(
        differences.contains(&json!(["event 0", "none"]))
            && differences.iter().any(|one| one[0] == variable),
        "{differences:?}"
    );
    assert_eq!(report["causes"][0]["name"], "Token.transfer");
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn findings_and_a_models_sequences_become_tests_that_need_no_archive() {
    let scratch = with_token();
    let token = TOKEN.to_string();
    let supply = scratch.scenario(format!("contracts: {{t: {{recorded: {TOKEN}, artifact: Token.json}}}}\nsteps: [call: t.totalSupply]"), 0)["steps"][0]["calls"][0]["result"].take();
    let invariant = format!("--invariant=totalSupply() <= {}", supply.as_str().unwrap());
    let finding = scratch
        .report(&["fuzz", &token, "--executions", "3000", &invariant, "--names", "Token.json"], 1)
        ["findings"][0]
        .take();
    assert_eq!(
        finding["named"][0]["calls"].as_array().unwrap().last().unwrap()["call"],
        "Token.claim()"
    );
    assert!(
        changes(&finding["named"][0]["changes"])
            .iter()
            .any(|line| line.starts_with("Token.totalSupply: "))
    );
    assert!(finding["scenario"].as_str().unwrap().contains("call: Token.claim()"));

    for (folder, names, subject) in [
        ("named", &["--names", "Token.json"][..], "Token.balanceOf["),
        ("raw", &[], "target.slot["),
    ] {
        scratch.json(&[&["model", &token, "--scenarios", folder], names].concat());
        let files = contents(&scratch.path(folder));
        assert!(
            scratch.json(&["scenario", folder, "--archive", "none"])["passed"].as_u64() > Some(2)
        );
        // They notice a contract that no longer writes.
        let text = files
            .values()
            .map(|bytes| String::from_utf8_lossy(bytes))
            .find(|text| text.contains(subject))
            .unwrap();
        let code = text.lines().find(|line| line.trim_start().starts_with("code:")).unwrap();
        assert!(
            failures(&scratch.scenario(text.replace(code, "    code: 0x00"), 1))
                .iter()
                .any(|failure| failure.contains(&subject[..6]))
        );
    }
}

#[test]
#[cfg_attr(not(geth), ignore = "needs geth: make tools")]
fn a_contract_that_the_archive_never_saw_is_unknown_until_a_node_gives_it() {
    let seen = Address::repeat_byte(0xc0);
    let unseen = Address::repeat_byte(0xc1);
    let mut lab = Lab::at(Fork::Cancun);
    // It returns slot 0.
    let code = "5f545f5260205ff3";
    lab.code(seen, code).code(unseen, code).slot(unseen, 0, 7).block([call(seen)]);
    lab.record(Source::File);
    lab.scratch.write(
        "test.yaml",
        format!(
            "from: '1:0'
accounts: {{caller: 1 ether, far: {{address: {unseen}, balance: 5}}}}
steps: [{{from: caller, call: 'far.read() returns (uint8)', expect: {{returns: 7}}}}]"
        ),
    );
    let message = lab.scratch.refuses(&["scenario", "test.yaml"], &["does not settle"]);
    assert!(!message.contains("a balance"), "{message}");

    let geth = lab.scratch.geth(GethHistory::Archive);
    let outcome = &lab.scratch.json(&["scenario", "test.yaml", "--rpc", &geth.url])["scenarios"][0];
    assert_eq!(json!([outcome["passed"], outcome["assumed"]]), json!([true, []]));
}
