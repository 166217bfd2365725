//! What gas is wasted.

use crate::{Context, JobError, OutputFile, Presentation, Render, Study, Workspace, layout};
use alloy_primitives::{Address, B256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{num::NonZeroU64, path::PathBuf};
use substate_analysis::deadcode::{
    Bounds, Class, Classes, DeadCode, DeadCodeFindings, DeadCodeSummary, Drawing, RangeWaste,
    Waste, with_graph,
};
use substate_evm::Executor;
use substate_model::{Selection, TxRef};
use substate_report::{
    Cell, Column, Part, Section, Table, Tone,
    format::{counted, number, words},
    line,
};

const MAX_RANGES: u64 = 100_000;
const USUAL_RANGES: u64 = 50;

const CLASSES: [(Class, Tone); 5] = [
    (Class::Data, Tone::Good),
    (Class::Control, Tone::Info),
    (Class::RolledBack, Tone::Warning),
    (Class::RedundantStore, Tone::Odd),
    (Class::Dead, Tone::Bad),
];

/// Find the instructions that nothing needs, and the gas that they waste.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct DeadCodeStudy {
    /// How many blocks each range of the report covers. The default is a power of ten.
    #[arg(long, value_name = "N")]
    pub range_blocks: Option<NonZeroU64>,
    /// Draw the value graph of the one --tx, to a .dot or .svg file.
    #[arg(long, value_name = "FILE", requires = "tx")]
    #[serde(skip)]
    pub graph: Vec<PathBuf>,
}

impl Study for DeadCodeStudy {
    const NAME: &'static str = "deadcode";
    const EXAMPLES: &'static str = "\
Examples:
  substate deadcode
  substate deadcode --address 0xdac17f958d2ee523a2206206994597c13d831ec7
  substate deadcode --tx 19426587:0 --graph graph.svg";
    const PRESENTATION: Presentation = Presentation {
        main_fields: &["blocks", "address"],
        main_columns: &[
            "block",
            "index",
            "gas",
            "instructions.total",
            "instructions.dead",
            "instructions.redundant_store",
            "instructions.rolled_back",
            "gas_by_class.dead",
        ],
        is_test: false,
    };

    type Analysis = DeadCode;
    type Findings = DeadCodeFindings;

    fn analysis(&self, context: &Context<'_>) -> Result<DeadCode, JobError> {
        let blocks = match &context.selection.blocks {
            Some(wanted) => wanted.intersection(context.held),
            None => context.held.clone(),
        };
        let span = match blocks.as_slice() {
            [] => 0,
            ranges => ranges[ranges.len() - 1].last - ranges[0].first,
        };
        let digits = (span / USUAL_RANGES).checked_ilog10().map_or(0, |log| log + 1);
        let usual = NonZeroU64::new(10u64.pow(digits)).expect("a power of ten is not zero");
        let range_blocks = self.range_blocks.unwrap_or(usual);
        if span / range_blocks >= MAX_RANGES {
            let problem = format!("a report has at most {MAX_RANGES} ranges; make them longer");
            return Err(JobError::invalid("range_blocks", problem));
        }
        Ok(DeadCode { contracts: context.selection.address.clone(), range_blocks })
    }

    fn conclude(&self, analysis: &DeadCode, summary: DeadCodeSummary) -> DeadCodeFindings {
        summary.findings(analysis)
    }

    fn files(
        &self,
        _: &DeadCodeFindings,
        workspace: &Workspace,
        selection: &Selection,
    ) -> Result<Vec<OutputFile>, JobError> {
        let draw = |path: &PathBuf| {
            let &[tx] = &selection.tx[..] else {
                return Err(JobError::invalid("graph", "--graph draws one transaction"));
            };
            let drawing = workspace.draw(tx)?;
            OutputFile::graph(path, || drawing.dot(), || drawing.svg())
        };
        self.graph.iter().map(draw).collect()
    }
}

impl Workspace {
    /// A transaction's value graph, ready to be written out.
    pub fn draw(&self, tx: TxRef) -> Result<Drawing, JobError> {
        self.with_transaction_alone(tx, |subject| {
            let drawn = Executor::with_local(|executor| {
                with_graph(subject, executor, |graph| Drawing::of(graph.map(|(graph, _)| graph)))
            });
            drawn
                .map_err(|source| subject.failure(source))?
                .map_err(|error| JobError::invalid("tx", error.to_string()))
        })
    }
}

impl Render for DeadCodeFindings {
    fn sections(&self) -> Vec<Section> {
        let Waste { instructions, gas_by_class } = self.waste;
        let mut sections = vec![
            classes("Instructions", "instructions", instructions, Cell::Count),
            classes("Their gas", "gas_by_class", gas_by_class, Cell::Gas),
            Section::note(line![
                "Wasted: ",
                bounds(self.wasted_share, Cell::Share),
                " of instructions, and ",
                bounds(self.wasted_gas_per_transaction, gas),
                " gas for each transaction that runs code.",
            ]),
            Section::note(
                "The lower figure takes every executed branch as needed, and the upper one none.",
            ),
            layout::gas_sum(gas_by_class.total, "gas_by_class.total", &self.other_gas),
        ];
        sections.extend(by_range(&self.ranges));
        sections.extend(rankings(self).map(Section::from));
        if self.too_large > 0 {
            let transactions = counted(self.too_large, "transaction");
            sections.push(Section::note(format!("Left out as too large: {transactions}")));
        }
        sections.push(layout::pruning_note(self.is_pruned));
        sections
    }
}

const fn gas(amount: f64) -> Cell {
    Cell::Gas(amount as u64)
}

fn bounds(Bounds { lower, upper }: Bounds, cell: fn(f64) -> Cell) -> Cell {
    line![cell(lower), " to ", cell(upper)]
}

fn classes(title: &str, column: &str, counts: Classes, cell: fn(u64) -> Cell) -> Section {
    let parts = CLASSES.map(|(class, tone)| {
        let amount = cell(counts.of(class)).of_rows(format!("{column}.{class} > 0"));
        Part::new(words(class), amount, tone)
    });
    Section::Shares { title: title.into(), parts: parts.into() }
}

fn by_range(ranges: &[RangeWaste]) -> Vec<Section> {
    let filter = |RangeWaste { first, last, .. }: &RangeWaste| {
        format!("block >= {first} and block <= {last} and instructions.total > 0")
    };
    let histogram = |title: &str, measure: fn(&RangeWaste) -> Bounds, cell: fn(f64) -> Cell| {
        let column = |range: &RangeWaste| {
            let Bounds { lower, upper } = measure(range);
            let parts = vec![
                Part::new(
                    "with every branch needed",
                    cell(lower).of_rows(filter(range)),
                    Tone::Bad,
                ),
                Part::new(
                    "more with no branch needed",
                    cell(upper - lower).of_rows(filter(range)),
                    Tone::Info,
                ),
            ];
            Column { label: format!("block {}", number(range.first)), parts }
        };
        Section::Histogram { title: title.into(), columns: ranges.iter().map(column).collect() }
    };
    let row = |range: &RangeWaste| {
        [
            format!("{}-{}", range.first, range.last).into(),
            Cell::Count(range.transactions).of_rows(filter(range)),
            bounds(range.wasted_share, Cell::Share),
            bounds(range.wasted_gas_per_transaction, gas),
        ]
    };
    let headings =
        ["blocks", "transactions that run code", "instructions wasted", "gas wasted by each"];
    let mut sections = vec![Table::new("By range", headings, ranges.iter().map(row)).into()];
    if ranges.len() > 1 {
        sections.extend([
            histogram("Share of instructions wasted", |range| range.wasted_share, Cell::Share),
            histogram("Wasted gas per transaction", |range| range.wasted_gas_per_transaction, gas),
        ]);
    }
    sections
}

fn rankings(findings: &DeadCodeFindings) -> [Table; 4] {
    let wasted = |name: Cell, filter: String, Waste { instructions, gas_by_class: gas }: Waste| {
        [
            name.of_rows(&filter),
            Cell::Count(instructions.wasted()).of_rows(&filter),
            Cell::Gas(gas.wasted()).of_rows(filter),
            Cell::share(gas.wasted(), gas.total),
        ]
    };
    let in_code = |code_hash: B256| format!("wasteful_code has {code_hash}");
    let opcodes = findings.opcodes.iter().map(|row| {
        wasted(Cell::code(&row.opcode), format!("wasted_opcodes has {}", row.opcode), row.waste)
    });
    let addresses = findings.addresses.iter().map(|row| {
        let filter = format!("wasteful_code has {:#x}", row.contract);
        wasted(marked(row.contract.into(), row.is_init_code), filter, row.waste)
    });
    let codes = findings.contracts.iter().map(|row| {
        let owner = owner(row.contract, row.code_hash, row.instances);
        wasted(marked(owner, row.is_init_code), in_code(row.code_hash), row.waste)
    });
    let sites = findings.sites.iter().map(|site| {
        let owner = owner(site.contract, site.code_hash, site.instances);
        [
            marked(owner, site.is_init_code).of_rows(in_code(site.code_hash)),
            Cell::code(&site.opcode),
            Cell::code(site.pc),
            site.wasted.into(),
            site.executions.into(),
            Cell::Gas(site.wasted_gas),
        ]
    });
    let cut = |key| findings.cut_tables.rows_of(key);
    [
        Table::new("By opcode", ["opcode", "wasted", "gas", "of its gas"], opcodes)
            .ranking(None)
            .with_bars(2),
        Table::new("By contract", ["contract", "wasted", "gas", "of its gas"], addresses)
            .ranking(cut("addresses"))
            .with_bars(2),
        Table::new("By code", ["code of", "wasted", "gas", "of its gas"], codes)
            .ranking(cut("contracts"))
            .with_bars(2),
        Table::new("By instruction", ["code of", "opcode", "pc", "wasted", "of", "gas"], sites)
            .ranking(cut("sites")),
    ]
}

/// A row that adds up several contracts goes by their code, and by none of their addresses.
fn owner(contract: Option<Address>, code_hash: B256, instances: u64) -> Cell {
    let code = Cell::Code(format!("{code_hash:#}"));
    match instances {
        1 => contract.into(),
        // An earlier release did not count them, and a pruned table may have forgotten them.
        0 => line!["code ", code],
        _ => line![format!("{} contracts, code ", number(instances)), code],
    }
}

fn marked(owner: Cell, is_init_code: bool) -> Cell {
    if is_init_code { line![owner, " (creation)"] } else { owner }
}
