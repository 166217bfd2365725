use crate::console::Console;
use substate_archive::Sizes;
use substate_jobs::{Info, Verdict};
use substate_report::format::{bytes, columns, counted, fields, levels, number};

pub(super) fn run(console: &Console) -> eyre::Result<Verdict> {
    let info = Info::of(&console.workspace())?;
    console.print(&info, || describe(&info)).map(|()| Verdict::Pass)
}

fn describe(info: &Info) -> String {
    let Some(chain) = &info.chain else { return "The archive is empty.".into() };
    let Sizes { substates, headers, code, indexes, state, total } = info.bytes;
    let parts = [
        (substates, "substates"),
        (headers, "headers"),
        (code, "code"),
        (indexes, "indexes"),
        (state, "world state"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|(size, _)| *size > 0)
        .map(|(size, of)| format!("{of} {}", bytes(*size)))
        .collect();
    let overview = fields([
        ("Chain", chain.to_string()),
        ("Blocks", number(info.blocks)),
        ("Ranges", substate_model::abridge(&info.ranges)),
        ("Transactions", number(info.transactions)),
        ("Checked against", levels(&info.verification, "block")),
        ("Headers", headers_held(info)),
        ("Size", format!("{}: {}", bytes(total), parts.join(", "))),
    ]);

    let header = ["Fork", "First block", "Last block", "Blocks", "Transactions", "Gas", "Bytes/tx"];
    let forks = info.forks.iter().map(|fork| {
        [
            fork.fork.to_string(),
            fork.first_block.to_string(),
            fork.last_block.to_string(),
            number(fork.blocks),
            number(fork.transactions),
            number(fork.gas),
            fork.bytes.checked_div(fork.transactions).map_or_else(String::new, number),
        ]
    });
    format!(
        "{overview}\n\n{}",
        columns([header.map(String::from)].into_iter().chain(forks), |column| column > 0)
    )
}

fn headers_held(info: &Info) -> String {
    match info.blocks_without_header {
        0 => "of all blocks".into(),
        count => format!("none for {}, until recorded again", counted(count, "block")),
    }
}
