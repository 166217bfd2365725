use crate::{
    console::Console,
    files,
    format::{counted, number, titled},
    names::NamesArgs,
    selection::parse_address,
};
use alloy_primitives::Address;
use std::path::PathBuf;
use substate_jobs::{Findings, JobSpec, ModelReport, ModelSpec, Verdict};
use substate_model::BlockRanges;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  substate model 0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2 --graph weth.svg --scenarios tests/weth"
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
    /// Generate sequences of calls from the model, and write them here as scenario files
    #[arg(long, value_name = "DIR")]
    scenarios: Option<PathBuf>,
    /// How many, at most
    #[arg(long, value_name = "N", default_value_t = 10, requires = "scenarios")]
    sequences: u16,
    /// Decides which ones
    #[arg(long, value_name = "N", default_value_t = 0, requires = "scenarios")]
    seed: u64,
    #[command(flatten)]
    names: NamesArgs,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let (names, sequences) =
            (self.names.resolve(&self.address)?, self.scenarios.as_ref().map(|_| self.sequences));
        let spec = JobSpec::Model(ModelSpec {
            address: self.address,
            blocks: self.blocks,
            sequences,
            seed: self.seed,
            names,
        });
        let report =
            console.run_job(&console.workspace(), &spec, "Modelling", &Default::default())?;
        let write = || {
            let Findings::Model(inferred) = &report.findings else { return Ok(()) };
            for (folder, text) in self.scenarios.iter().cycle().zip(&inferred.scenarios) {
                // Named by its content, so that no other test is ever replaced.
                files::write(
                    &folder.join(format!("sequence-{}.yaml", files::fingerprint(text))),
                    text,
                )?;
            }
            self.graph.iter().try_for_each(|path| {
                files::write_picture(path, || inferred.dot.clone(), || inferred.svg.clone())
            })
        };
        super::print_after(console, &report, write())
    }
}

pub(super) fn summarize(ModelReport { model, scenarios, .. }: &ModelReport) -> String {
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
        .chain(
            (!scenarios.is_empty())
                .then(|| format!("Wrote {}", counted(scenarios.len() as u64, "scenario"))),
        )
        .chain([format!("From {}\n", counted(model.calls, "successful call"))])
        .collect::<Vec<_>>()
        .join("\n\n")
}
