//! How parallel blocks are.

use crate::{Context, JobError, OutputFile, Presentation, Render, Study, Workspace, layout};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use substate_analysis::conflicts::{
    AccessLists, ConflictFindings, ConflictSummary, Conflicts, ContendedKey, Graph, KeyName,
};
use substate_model::Selection;
use substate_report::{
    Cell, Figures, Section, Table,
    format::{bytes, counted},
};

const DEFAULT_CORES: u32 = 8;
const MAX_CORES: u32 = 65_536;

/// Find which transactions of each block depend on which, and how much parallel execution could gain.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ConflictStudy {
    /// The number of cores to give each block's speed-up for. The default is 8.
    #[arg(long, value_name = "N")]
    #[schemars(range(min = 1, max = MAX_CORES))]
    pub cores: Option<u32>,
    /// Also draw the graph of the one selected block, as .svg or .dot.
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub graph: Option<PathBuf>,
}

impl Study for ConflictStudy {
    const NAME: &'static str = "conflicts";
    const EXAMPLES: &'static str = "\
Examples:
  substate conflicts
  substate conflicts --blocks 19M- --cores 32 --rows blocks.parquet
  substate conflicts --blocks 19426587 --graph block.svg";
    const PRESENTATION: Presentation = Presentation {
        main_fields: &["blocks", "cores"],
        main_columns: &[
            "block",
            "transactions",
            "gas",
            "independent",
            "critical_path_gas",
            "speed_up",
            "speed_up_on_cores",
            "access_list_bytes",
        ],
        is_test: false,
    };

    type Analysis = Conflicts;
    type Findings = ConflictFindings;

    fn analysis(&self, context: &Context<'_>) -> Result<Conflicts, JobError> {
        let cores = self.cores.unwrap_or(DEFAULT_CORES);
        if !(1..=MAX_CORES).contains(&cores) {
            return Err(JobError::invalid("cores", format!("cores must be from 1 to {MAX_CORES}")));
        }
        if let Some(field) = context.selection.first_narrowing() {
            let problem = "conflicts are found in whole blocks, so select with --blocks alone";
            return Err(JobError::invalid(field, problem));
        }
        let archive = context.workspace.archive()?.clone();
        Ok(Conflicts { cores, archive, only_block: only_block(context.selection) })
    }

    fn conclude(&self, _: &Conflicts, summary: ConflictSummary) -> ConflictFindings {
        summary.findings()
    }

    fn files(
        &self,
        _: &ConflictFindings,
        workspace: &Workspace,
        selection: &Selection,
    ) -> Result<Vec<OutputFile>, JobError> {
        let Some(path) = &self.graph else { return Ok(Vec::new()) };
        let Some(number) = only_block(selection) else {
            return Err(JobError::invalid(
                "graph",
                "--graph draws one block; select it with --blocks",
            ));
        };
        let graph = Graph::of(&workspace.archive()?.block(number)?);
        Ok(vec![OutputFile::graph(path, || graph.dot(number), || graph.svg(number))?])
    }
}

fn only_block(selection: &Selection) -> Option<u64> {
    selection.blocks.as_ref().filter(|blocks| blocks.count() == 1)?.last()
}

impl Render for ConflictFindings {
    fn sections(&self) -> Vec<Section> {
        let times = |ratio: f64| Cell::from(format!("{ratio:.2}x"));
        let figures = Figures::default()
            .figure(Cell::Share(self.independent_share), "of transactions wait for no other")
            .of_rows("")
            .figure(Cell::Gas(self.critical_path_gas), "gas on critical paths")
            .of_rows("")
            .figure(times(self.speed_up), "at most");
        let speed_ups =
            self.speed_ups.iter().map(|row| [row.cores.to_string().into(), times(row.speed_up)]);
        let unlimited = [
            ["any number".into(), times(self.speed_up)],
            [
                "any number, if fees to the coinbase conflicted".into(),
                times(self.speed_up_with_fees),
            ],
        ];
        vec![
            figures.into(),
            Section::Picture {
                title: "The block's graph".into(),
                svg: self.picture.clone().unwrap_or_default(),
            },
            Table::new("Speed-up, in gas", ["cores", "speed-up"], speed_ups.chain(unlimited))
                .into(),
            Table::new(
                "Keys with the most conflicts",
                ["account", "slot", "conflicts", "on a critical path", "example"],
                self.keys.iter().map(key),
            )
            .ranking(self.cut_tables.rows_of("keys"))
            .with_bars(2)
            .into(),
            access_lists(&self.access_lists),
            layout::pruning_note(self.is_pruned),
        ]
    }
}

fn key(row: &ContendedKey) -> [Cell; 5] {
    let slot = row
        .slot
        .map_or_else(|| "balance, nonce or code".into(), |slot| Cell::code(format!("{slot:#x}")));
    let filter = format!("contended has {}", KeyName { address: row.address, slot: row.slot });
    let account = Cell::from(row.address).of_rows(&filter);
    let conflicts = Cell::Count(row.conflicts).of_rows(filter);
    [account, slot, conflicts, row.critical.into(), row.example.into()]
}

fn access_lists(lists: &AccessLists) -> Section {
    let mut lines = vec![format!(
        "Access lists (EIP-7928): {} on average, {} at most",
        bytes(lists.bytes / lists.count.max(1)),
        bytes(lists.largest_bytes.0)
    )];
    for (count, remark) in [
        (lists.partial, "Without a system step that the archive lacks"),
        (lists.matched, "With the hash that the header has"),
        (lists.mismatched, "With ANOTHER hash than the header has"),
    ] {
        if count > 0 {
            lines.push(format!("  {remark}: {}", counted(count, "list")));
        }
    }
    Section::Note { lines: lines.into_iter().map(Cell::from).collect() }
}
