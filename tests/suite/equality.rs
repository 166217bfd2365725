//! The equality check can fail, and says exactly what differs.

use crate::support::Scratch;
use alloy_primitives::{Address, B256, Bytes, U256};
use serde_json::{Value, json};
use substate_model::{AccountWrite, Status, Substate};
use substate_sample::TOKEN;

/// A successful token transfer: it has logs, return data and storage writes.
fn a_transfer(scratch: &Scratch) -> (u64, usize, Substate) {
    let is_transfer = |tx: &Substate| {
        tx.message.to == Some(TOKEN)
            && tx.output.logs.len() == 1
            && tx.output.write(TOKEN).is_some_and(|write| write.storage.len() == 2)
    };
    let mut all = scratch.records().into_iter().flat_map(|block| {
        block
            .transactions
            .into_iter()
            .enumerate()
            .map(move |(index, tx)| (block.env.number, index, tx))
    });
    all.find(|(_, _, tx)| is_transfer(tx)).unwrap()
}

fn written(tx: &mut Substate, address: Address) -> &mut AccountWrite {
    tx.output.writes.iter_mut().find(|write| write.address == address).unwrap()
}

fn difference(field: impl ToString, recorded: impl ToString, replayed: impl ToString) -> Value {
    json!({ "field": field.to_string(), "recorded": recorded.to_string(), "replayed": replayed.to_string() })
}

#[test]
fn each_altered_field_is_reported_and_nothing_else() {
    let scratch = Scratch::with_sample(400);
    let (number, index, real) = a_transfer(&scratch);
    let from = real.message.from;
    let out = &real.output;
    let log = &real.output.logs[0];
    let sender = out.write(from).unwrap().account.unwrap();
    let token = real.input.get(TOKEN).unwrap();
    let token_code = token.account.unwrap().code_hash;
    let slot = out.write(TOKEN).unwrap().storage[0];
    let slot_field = format!("{TOKEN:#x}.storage[{:#x}]", slot.key);
    let stranger = Address::repeat_byte(0xff);
    let no_code = sender.code_hash;

    type Change<'a> = &'a dyn Fn(&mut Substate);
    let cases: [(Change<'_>, Value); 17] = [
        (&|tx| tx.output.status = Status::Revert, difference("status", "revert", "success")),
        (&|tx| tx.output.gas_used += 1, difference("gas_used", out.gas_used + 1, out.gas_used)),
        (
            &|tx| tx.output.return_data = Bytes::new(),
            difference("return_data", "0x", &out.return_data),
        ),
        (&|tx| tx.output.logs.clear(), difference("logs.count", 0, 1)),
        (
            &|tx| tx.output.logs[0].address = stranger,
            difference("logs[0].address", format!("{stranger:#x}"), format!("{TOKEN:#x}")),
        ),
        (
            &|tx| tx.output.logs[0].data.set_topics_unchecked(vec![B256::ZERO]),
            difference(
                "logs[0].topics",
                format!("[{}]", B256::ZERO),
                format!("{:?}", log.topics()),
            ),
        ),
        (
            &|tx| tx.output.logs[0].data.data = [7].into(),
            difference("logs[0].data", "0x07", &log.data.data),
        ),
        (
            &|tx| written(tx, from).account.as_mut().unwrap().nonce = 999,
            difference(format!("{from:#x}.nonce"), 999, sender.nonce),
        ),
        (
            &|tx| written(tx, from).account.as_mut().unwrap().balance = U256::from(5),
            difference(format!("{from:#x}.balance"), 5, sender.balance),
        ),
        (
            &|tx| written(tx, from).account.as_mut().unwrap().code_hash = token_code,
            difference(format!("{from:#x}.code_hash"), token_code, no_code),
        ),
        (
            &|tx| written(tx, TOKEN).storage[0].value = U256::from(1),
            difference(&slot_field, "0x1", format!("{:#x}", slot.value)),
        ),
        (
            &|tx| written(tx, TOKEN).storage.retain(|s| s.key != slot.key),
            difference(
                &slot_field,
                format!("{:#x}", token.slot(slot.key).unwrap()),
                format!("{:#x}", slot.value),
            ),
        ),
        (
            &|tx| written(tx, from).account = None,
            difference(format!("{from:#x}.exists"), false, true),
        ),
        (
            &|tx| {
                tx.output.writes.push(AccountWrite {
                    address: stranger,
                    account: Some(sender),
                    storage: vec![],
                });
            },
            difference(format!("{stranger:#x}.exists"), true, false),
        ),
        (
            &|tx| tx.input.accounts.retain(|read| read.address != TOKEN),
            difference("read", "not recorded", format!("account {TOKEN:#x}")),
        ),
        (
            &|tx| {
                tx.input
                    .accounts
                    .iter_mut()
                    .for_each(|read| read.storage.retain(|s| s.key != slot.key));
            },
            difference("read", "not recorded", format!("slot {:#x} of {TOKEN:#x}", slot.key)),
        ),
        (
            &|tx| tx.message.nonce += 1,
            difference(
                "validity",
                "valid",
                format!("nonce {} too high, expected {}", sender.nonce, sender.nonce - 1),
            ),
        ),
    ];
    for (change, expected) in cases {
        scratch.alter(number, |block| {
            block.transactions[index] = real.clone();
            change(&mut block.transactions[index]);
        });
        let report = scratch.report(&["replay"], 1);
        let mismatch = json!({ "block": number, "index": index, "hash": real.hash, "differences": [expected], "traces": null });
        assert_eq!(report["mismatches"], json!([mismatch]));
        assert_eq!((&report["matched"], &report["verdict"]), (&399.into(), &"fail".into()));
    }
}

#[test]
fn it_goes_on_past_mismatches_unless_told_to_stop() {
    let scratch = Scratch::with_sample(3000);
    let blocks = scratch.records();
    let early = &blocks[3];
    let late = blocks.last().unwrap();
    for block in [early, late] {
        scratch.alter(block.env.number, |block| block.transactions[0].output.gas_used = 1);
    }
    let text = scratch.text(&["replay"], 1);
    assert!(text.contains("3,000 transactions, 2,998 matched, 2 mismatched"), "{text}");
    assert!(text.contains("Mismatch in 3:0") && text.contains("gas_used  recorded  1\n"), "{text}");

    let before = blocks[..3].iter().map(|block| block.transactions.len()).sum::<usize>();
    for workers in ["1", "7"] {
        let report = scratch.report(&["replay", "--fail-fast", "--workers", workers], 1);
        assert_eq!((&report["matched"], &report["mismatched"]), (&before.into(), &1.into()));
    }
}

#[test]
fn ctrl_c_ends_a_replay_without_a_verdict() {
    let scratch = Scratch::with_sample(2000);
    let mut command = scratch.command(&["replay", "--repeat", "10000", "--json"]);
    let child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    // The workers start after the signal handler is in place.
    let threads = format!("/proc/{}/task", child.id());
    let is_worker = |task: std::fs::DirEntry| {
        std::fs::read(task.path().join("comm")).is_ok_and(|name| name.starts_with(b"replay"))
    };
    while !std::fs::read_dir(&threads).unwrap().flatten().any(is_worker) {
        std::thread::yield_now();
    }
    crate::support::signal(&child, "INT");
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["error"]["message"].as_str().unwrap().starts_with("interrupted after"));
}
