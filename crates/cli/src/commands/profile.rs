use crate::{
    console::Console,
    files,
    format::{address, bytes, number, or_dash, ranking, share, table, titled},
    rows::RowsArgs,
    selection::SelectionArgs,
};
use std::path::PathBuf;
use substate_analysis::{
    OtherGas,
    profile::{FunctionCost, NamedCost, ProfileFindings, Storage},
};
use substate_jobs::{Findings, JobSpec, ProfileSpec, Verdict};
use thousands::Separable;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate profile --blocks 19M-
  substate profile --flame-graph gas.svg")]
pub(crate) struct Args {
    /// Also draw gas by call stack, as SVG
    #[arg(long, value_name = "FILE")]
    flame_graph: Option<PathBuf>,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    rows: RowsArgs,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let spec = JobSpec::Profile(ProfileSpec { selection: self.selection.resolve(console)? });
        let report = console.run_job(&console.workspace(), &spec, "Profiling", &self.rows)?;
        let drawn = match (&self.flame_graph, &report.findings) {
            (Some(path), Findings::Profile(done)) => files::write(path, &done.found.flame_graph),
            _ => Ok(()),
        };
        super::print_after(console, &report, drawn)
    }
}

pub(super) fn summarize(found: &ProfileFindings) -> Vec<String> {
    let executed = found.instructions.gas + found.other_gas.precompiles;
    let named = |NamedCost { name, cost }: &NamedCost| {
        [name.clone(), number(cost.count), number(cost.gas), share(cost.gas, executed)]
    };
    let function = |row: &FunctionCost| {
        let [calls, own, total] = [row.cost.count, row.cost.gas, row.total_gas].map(number);
        let state = row.state_gas.separate_with_commas();
        [address(row.contract), or_dash(row.selector), calls, own, total, state]
    };
    let contracts = found
        .contracts
        .iter()
        .map(function)
        .map(|[contract, _, calls, own, total, state]| [contract, calls, own, total, state]);
    let bands = found.code.bands.iter().filter(|band| band.calls + band.deployments > 0);
    let bands = bands.map(|band| {
        [
            number(band.up_to.0.min(found.code.largest.0)),
            number(band.calls),
            number(band.deployments),
        ]
    });
    vec![
        other_gas(found.instructions.gas, &found.other_gas),
        ranking(
            "By opcode",
            ["opcode", "count", "gas", "share"],
            1,
            found.opcodes.iter().map(named),
        ),
        ranking(
            "By precompile",
            ["precompile", "calls", "gas", "share"],
            1,
            found.precompiles.iter().map(named),
        ),
        ranking(
            "By contract",
            ["contract", "calls", "own gas", "with callees", "state gas"],
            1,
            contracts,
        ),
        ranking(
            "By function",
            ["contract", "selector", "calls", "own gas", "with callees", "state gas"],
            2,
            found.selectors.iter().map(function),
        ),
        storage(&found.storage),
        titled(
            &format!("Code ({} deployed)", bytes(found.code.deployed_bytes)),
            ["bytes, up to", "calls", "deployments"],
            0,
            bands,
        ),
    ]
}

/// The sum that gives the receipts' gas.
pub(super) fn other_gas(instructions: u64, other: &OtherGas) -> String {
    let &OtherGas { intrinsic, precompiles, state, code_deposit, burnt, floor, refund } = other;
    let parts = [
        ("instructions", instructions),
        ("intrinsic", intrinsic),
        ("precompiles", precompiles),
        ("new state", state),
        ("code deposit", code_deposit),
        ("burnt by faults", burnt),
        ("calldata floor", floor),
    ];
    let used = parts.iter().map(|(_, gas)| gas).sum::<u64>().saturating_sub(refund);
    let rows = parts.into_iter().chain([("less refunds", refund), ("used", used)]);
    format!("Gas\n{}", table(rows.map(|(label, gas)| [label.to_owned(), number(gas)]), 1))
}

fn storage(sums: &Storage) -> String {
    let rows = [
        ("accounts", [sums.accounts_read, sums.accounts_created, sums.accounts_deleted], None),
        (
            "slots",
            [sums.slots_read, sums.slots_created, sums.slots_cleared],
            Some(sums.slots_written),
        ),
    ];
    let rows = rows.map(|(label, counts, written)| {
        let [read, created, deleted] = counts.map(number);
        [label.to_owned(), read, or_dash(written.map(number)), created, deleted]
    });
    titled("State", ["", "read", "written", "created", "deleted"], 1, rows)
}
