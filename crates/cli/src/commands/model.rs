use crate::{
    console::Console,
    files,
    format::{counted, number, titled},
    selection::parse_address,
};
use alloy_primitives::Address;
use std::path::PathBuf;
use substate_fuzz::Model;
use substate_jobs::{Findings, JobSpec, ModelSpec, Verdict};
use substate_model::BlockRanges;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  substate model 0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2 --graph weth.svg"
)]
pub(crate) struct Args {
    /// The contracts. Calls between them are inside the boundary, and are not modelled
    #[arg(required = true, value_parser = parse_address, value_delimiter = ',')]
    address: Vec<Address>,
    /// The part of history to learn from
    #[arg(long, value_name = "RANGE")]
    blocks: Option<BlockRanges>,
    /// Draw the state machines, to a .dot or .svg file
    #[arg(long, value_name = "FILE")]
    graph: Vec<PathBuf>,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let spec = JobSpec::Model(ModelSpec { address: self.address, blocks: self.blocks });
        let report =
            console.run_job(&console.workspace(), &spec, "Modelling", &Default::default())?;
        if let Findings::Model(inferred) = &report.findings {
            self.graph.iter().try_for_each(|path| {
                files::write_picture(path, || inferred.dot.clone(), || inferred.svg.clone())
            })?;
        }
        super::print_report(console, &report)
    }
}

pub(super) fn summarize(model: &Model) -> String {
    let def_uses = model.def_uses.iter().map(|link| {
        [
            link.consumer.to_string(),
            format!("word {}", link.argument),
            link.producer.to_string(),
            link.source.to_string(),
            number(link.calls),
        ]
    });
    let orderings = model
        .orderings
        .iter()
        .map(|order| [order.first.to_string(), order.then.to_string(), number(order.calls)]);
    let machines = model.machines.iter().map(|machine| {
        let rows = machine.transitions.iter().map(|edge| {
            [
                machine.states[edge.from].clone(),
                edge.function.to_string(),
                machine.states[edge.to].clone(),
                number(edge.calls),
            ]
        });
        titled(&format!("States of {}", machine.title()), ["from", "call", "to", "calls"], 3, rows)
    });
    let constraints = [
        titled("Values handed on", ["call", "takes as", "from", "its", "calls"], 4, def_uses),
        titled("Order", ["first", "then", "calls"], 2, orderings),
    ];
    let sections = constraints.into_iter().chain(machines).filter(|section| !section.is_empty());
    sections
        .chain([format!("From {}\n", counted(model.calls, "successful call"))])
        .collect::<Vec<_>>()
        .join("\n\n")
}
