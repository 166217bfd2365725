use crate::{console::Console, names::NamesArgs};
use alloy_primitives::{Bytes, Log, U256};
use std::{collections::BTreeSet, fmt::Display};
use substate_analysis::trace::Named;
use substate_jobs::{TransactionView, Verdict, layout};
use substate_model::{Account, AccountRead, AccountWrite, Substate, TxRef};
use substate_report::format::{columns, fields, indented, number, words};
use substate_report::print;
use substate_symbols::Explanation;

/// How much of a byte string is printed for people. `--json` has it all.
const SHOWN_BYTES: usize = 100;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate show 19426587:0
  substate show 19426587:0 --names 0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2=out/WETH9.sol/WETH9.json")]
pub(crate) struct Args {
    /// A transaction's hash, or BLOCK:INDEX
    tx: TxRef,
    #[command(flatten)]
    names: NamesArgs,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let workspace = console.workspace();
        let mut view = TransactionView::of(workspace.archive()?, self.tx)?;
        view.named =
            self.names.resolve(&[])?.map(|names| workspace.name(self.tx, &names)).transpose()?;
        console.print(&view, || describe(&view)).map(|()| Verdict::Pass)
    }
}

fn describe(view: &TransactionView) -> String {
    let (env, Substate { hash, message, input, output }) = (&view.env, &view.substate);
    let level = words(view.verification);
    let overview = fields([
        ("Transaction", hash.to_string()),
        (
            "Position",
            format!("{}:{} ({}; checked against {level})", view.block, view.index, env.fork),
        ),
        ("Kind", format!("{} (type {})", view.kind, message.tx_type)),
        ("From", format!("{:#x} (nonce {})", message.from, message.nonce)),
        ("To", message.to.map_or_else(|| "a new contract".into(), |to| format!("{to:#x}"))),
        ("Value", format!("{} wei", message.value)),
        ("Data", abridged(&message.data)),
        ("Status", output.status.to_string()),
        ("Gas", {
            let price = message.gas_price(env.base_fee.unwrap_or(0));
            format!("{} of {}, at {price} wei", number(output.gas_used), number(message.gas_limit))
        }),
        ("Returned", abridged(&output.return_data)),
    ]);
    let accounts = input
        .accounts
        .iter()
        .map(|read| account(read, output.write(read.address), view.named.is_none()));
    let hashes = input
        .block_hashes
        .iter()
        .map(|read| format!("Hash of block {}: {}", read.number, read.hash));
    let logs = output.logs.iter().enumerate().map(log).filter(|_| view.named.is_none());
    let named = view.named.iter().flat_map(|Named { explanation, variables }| {
        let calls = print(&layout::explanation(&Explanation {
            changes: Vec::new(),
            ..explanation.clone()
        }));
        let variables = (!variables.is_empty())
            .then(|| format!("Variables\n{}", indented(&print(&[layout::changes(variables)]))));
        [format!("Calls and events\n{}", indented(&calls))].into_iter().chain(variables)
    });
    [overview]
        .into_iter()
        .chain(accounts)
        .chain(hashes)
        .chain(logs)
        .chain(named)
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn account(read: &AccountRead, write: Option<&AccountWrite>, lists_slots: bool) -> String {
    let after = write.map_or(read.account, |write| write.account);
    let title = format!("Account {:#x}", read.address);
    let note = match (read.account, after) {
        (None, None) => return format!("{title} does not exist"),
        (None, Some(_)) => " (created)",
        (Some(_), None) => " (deleted)",
        (Some(_), Some(_)) => "",
    };
    let before = read.account.unwrap_or_default();
    let after = after.unwrap_or(before);
    let code =
        |account: Account| account.code().map_or_else(|| "none".into(), |hash| hash.to_string());
    let mut rows = vec![
        ["  nonce".into(), change(before.nonce, after.nonce)],
        ["  balance".into(), change(before.balance, after.balance)],
        ["  code".into(), change(code(before), code(after))],
    ];
    let slots = read.storage.iter().chain(write.iter().flat_map(|write| &write.storage));
    for key in slots.filter(|_| lists_slots).map(|slot| slot.key).collect::<BTreeSet<_>>() {
        // Only a new contract writes a slot without reading it.
        let old = read.slot(key).unwrap_or(U256::ZERO);
        let new = write.and_then(|write| write.slot(key)).unwrap_or(old);
        rows.push([
            "  slot".into(),
            format!("{key:#x}: {}", change(format!("{old:#x}"), format!("{new:#x}"))),
        ]);
    }
    format!("{title}{note}\n{}", columns(rows, |_| false))
}

fn log((index, log): (usize, &Log)) -> String {
    let topics = log.topics().iter().map(|topic| ("  topic", topic.to_string()));
    let rows = fields(topics.chain([("  data", abridged(&log.data.data))]));
    format!("Log {index} of {:#x}\n{rows}", log.address)
}

fn change<T: PartialEq + Display>(before: T, after: T) -> String {
    if before == after { before.to_string() } else { format!("{before} -> {after}") }
}

fn abridged(bytes: &Bytes) -> String {
    match bytes.len() {
        0..=SHOWN_BYTES => bytes.to_string(),
        length => format!("{}... ({} bytes)", bytes.slice(..SHOWN_BYTES), number(length as u64)),
    }
}
