use crate::{
    console::Console,
    files,
    format::{address, counted, number, or_dash, percent, ranking, share, titled, words},
    rows::RowsArgs,
    selection::SelectionArgs,
};
use std::{
    num::NonZeroU64,
    path::{Path, PathBuf},
};
use strum::VariantArray;
use substate_analysis::deadcode::{Bounds, Class, DeadCodeFindings, Waste};
use substate_jobs::{DeadCodeSpec, JobSpec, Verdict, Workspace};
use substate_model::Selection;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate deadcode
  substate deadcode --address 0xdac17f958d2ee523a2206206994597c13d831ec7
  substate deadcode --tx 19426587:0 --graph graph.svg")]
pub(crate) struct Args {
    /// How many blocks each range of the report covers [default: a power of ten]
    #[arg(long, value_name = "N")]
    range_blocks: Option<NonZeroU64>,
    /// Draw the value graph of the one --tx, to a .dot or .svg file
    #[arg(long, value_name = "FILE", requires = "tx")]
    graph: Vec<PathBuf>,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    rows: RowsArgs,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let Self { range_blocks, graph, selection, rows } = self;
        let (selection, workspace) = (selection.resolve(console)?, console.workspace());
        graph.iter().try_for_each(|path| draw(&workspace, &selection, path))?;
        let spec = JobSpec::Deadcode(DeadCodeSpec { selection, range_blocks });
        super::print_report(console, &console.run_job(&workspace, &spec, "Classing", &rows)?)
    }
}

fn draw(workspace: &Workspace, selection: &Selection, path: &Path) -> eyre::Result<()> {
    let &[tx] = &selection.tx[..] else { eyre::bail!("--graph draws one transaction") };
    let drawing = workspace.draw(tx)?;
    files::write_picture(path, || drawing.dot(), || drawing.svg())
}

pub(super) fn summarize(found: &DeadCodeFindings) -> Vec<String> {
    let Waste { instructions, gas_by_class: gas } = found.waste;
    let classes = Class::VARIANTS.iter().map(|&class| {
        let (count, spent) = (instructions.of(class), gas.of(class));
        [
            words(class),
            number(count),
            share(count, instructions.total),
            number(spent),
            share(spent, gas.total),
        ]
    });
    let shares = |Bounds { lower, upper }| [percent(lower), percent(upper)].join(" to ");
    let amounts =
        |Bounds { lower, upper }| [number(lower as u64), number(upper as u64)].join(" to ");
    let ranges = found.ranges.iter().map(|range| {
        [
            format!("{}-{}", range.first, range.last),
            number(range.transactions),
            shares(range.wasted_share),
            amounts(range.wasted_gas_per_transaction),
        ]
    });
    let wasted = |name: String, Waste { instructions, gas_by_class: gas }: Waste| {
        [name, number(instructions.wasted()), number(gas.wasted()), share(gas.wasted(), gas.total)]
    };
    let sites = found.sites.iter().map(|site| {
        [
            or_dash(site.contract.map(address)),
            site.opcode.clone(),
            site.pc.to_string(),
            number(site.wasted),
            number(site.executions),
            number(site.wasted_gas),
        ]
    });
    vec![
        titled("Classes", ["", "instructions", "share", "gas", "share"], 1, classes),
        format!(
            "Wasted: {} of instructions, and {} gas for each transaction that runs code.\n\
             The lower figure takes every executed branch as needed, and the upper one none.",
            shares(found.wasted_share),
            amounts(found.wasted_gas_per_transaction)
        ),
        super::profile::other_gas(gas.total, &found.other_gas),
        titled(
            "By range",
            ["blocks", "transactions", "instructions wasted", "gas wasted by each"],
            1,
            ranges,
        ),
        ranking(
            "By opcode",
            ["opcode", "wasted", "gas", "of its gas"],
            1,
            found.opcodes.iter().map(|row| wasted(row.opcode.clone(), row.waste)),
        ),
        ranking(
            "By contract",
            ["contract", "wasted", "gas", "of its gas"],
            1,
            found.contracts.iter().map(|row| wasted(or_dash(row.contract.map(address)), row.waste)),
        ),
        ranking("By instruction", ["contract", "opcode", "pc", "wasted", "of", "gas"], 2, sites),
        if found.too_large > 0 {
            format!("Left out as too large: {}", counted(found.too_large, "transaction"))
        } else {
            Default::default()
        },
    ]
}
