//! Where gas goes.

use super::trace::TraceStudy;
use crate::{
    Context, JobError, Json, OutputFile, Presentation, Render, RuleOptions, Study, Workspace,
    layout,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use substate_analysis::profile::{
    FunctionCost, NamedCost, Profile, ProfileFindings, ProfileSummary, Storage, function_name,
};
use substate_analysis::what_if::{GasLimit, MessageChange};
use substate_model::Selection;
use substate_report::{
    Cell, Section, Table,
    format::{bytes, counted},
    line,
};

/// Say where gas goes: by opcode, precompile, contract and function.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ProfileStudy {
    /// Give each transaction this gas limit: a multiple of its own, such as 10x, or an amount.
    #[arg(long, value_name = "LIMIT")]
    #[schemars(with = "Option<String>", example = &"10x")]
    pub gas_limit: Option<GasLimit>,
    /// Also draw gas by call stack, as SVG.
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub flame_graph: Option<PathBuf>,
}

impl Study for ProfileStudy {
    const NAME: &'static str = "profile";
    const EXAMPLES: &'static str = "\
Examples:
  substate profile --blocks 19M-
  substate profile --flame-graph gas.svg
  substate profile --to amsterdam --gas-limit 10x";
    const READS_HISTORY: bool = true;
    const TAKES_RULES: bool = true;
    const PRESENTATION: Presentation = Presentation {
        main_fields: &["blocks", "address", "to"],
        main_columns: &[
            "block",
            "index",
            "gas",
            "instructions",
            "calls",
            "depth",
            "slots_read",
            "slots_written",
            "error",
        ],
        is_test: false,
    };

    type Analysis = Profile;
    type Findings = ProfileFindings;

    fn analysis(&self, context: &Context<'_>) -> Result<Profile, JobError> {
        let message = MessageChange { gas_limit: self.gas_limit, ..MessageChange::default() };
        Ok(Profile { what_if: context.what_if(message)? })
    }

    fn needs_history(&self) -> bool {
        self.gas_limit.is_some()
    }

    fn conclude(&self, _: &Profile, summary: ProfileSummary) -> ProfileFindings {
        summary.findings()
    }

    fn retrace(&self, _: &Json, _: &mut RuleOptions) -> TraceStudy {
        TraceStudy { gas_limit: self.gas_limit, ..TraceStudy::default() }
    }

    fn files(
        &self,
        findings: &ProfileFindings,
        _: &Workspace,
        _: &Selection,
    ) -> Result<Vec<OutputFile>, JobError> {
        let file = |path: &PathBuf| OutputFile {
            path: path.clone(),
            content: findings.flame_graph.clone(),
        };
        Ok(self.flame_graph.iter().map(file).collect())
    }
}

impl Render for ProfileFindings {
    fn sections(&self) -> Vec<Section> {
        let executed = self.instructions.gas + self.other_gas.precompiles;
        let named = |column: &'static str| {
            move |NamedCost { name, cost }: &NamedCost| {
                let filter = format!("{column} has {name}");
                [
                    Cell::code(name),
                    Cell::Count(cost.count).of_rows(&filter),
                    Cell::Gas(cost.gas).of_rows(filter),
                    Cell::share(cost.gas, executed),
                ]
            }
        };
        let contracts = self.contracts.iter().map(|row| {
            let [contract, _, calls, own, total, state] =
                function(row, &format!("{:#x}", row.contract));
            [contract, calls, own, total, state]
        });
        let functions = self.selectors.iter();
        let functions =
            functions.map(|row| function(row, &function_name(row.contract, row.selector)));
        let bands = self.code.bands.iter().filter(|band| band.calls + band.deployments > 0);
        let bands = bands.map(|band| {
            [band.up_to.0.min(self.code.largest.0), band.calls, band.deployments].map(Cell::from)
        });
        let cut = |key| self.cut_tables.rows_of(key);
        vec![
            Section::Picture { title: "Gas by call stack".into(), svg: self.flame_graph.clone() },
            layout::gas_sum(self.instructions.gas, "instruction_gas", &self.other_gas),
            Table::new(
                "By opcode",
                ["opcode", "count", "gas", "share"],
                self.opcodes.iter().map(named("opcodes")),
            )
            .ranking(None)
            .with_bars(2)
            .into(),
            Table::new(
                "By precompile",
                ["precompile", "calls", "gas", "share"],
                self.precompiles.iter().map(named("precompiles")),
            )
            .ranking(None)
            .with_bars(2)
            .into(),
            Table::new(
                "By contract",
                ["contract", "calls", "own gas", "with callees", "state gas"],
                contracts,
            )
            .ranking(cut("contracts"))
            .with_bars(2)
            .into(),
            Table::new(
                "By function",
                ["contract", "selector", "calls", "own gas", "with callees", "state gas"],
                functions,
            )
            .ranking(cut("selectors"))
            .with_bars(3)
            .into(),
            storage(&self.storage).into(),
            Table::new(
                format!("Code ({} deployed)", bytes(self.code.deployed_bytes)),
                ["bytes, up to", "calls", "deployments"],
                bands,
            )
            .into(),
            gaps(self),
            layout::pruning_note(self.is_pruned),
        ]
    }
}

/// What a what-if does not count, or not in full.
fn gaps(findings: &ProfileFindings) -> Section {
    let mut lines = Vec::new();
    if findings.newly_failing > 0 {
        let transactions = counted(findings.newly_failing, "transaction");
        lines.push(format!("Newly failing, and counted as far as they get: {transactions}. --gas-limit 10x may help.").into());
    }
    if findings.not_run > 0 {
        let transactions = Cell::from(counted(findings.not_run, "transaction"));
        let lead = "Left out, as not valid or for state that is not known: ";
        lines.push(line![lead, transactions.of_rows("error != null")]);
    }
    Section::Note { lines }
}

/// `name` is what the rows have for it.
fn function(row: &FunctionCost, name: &str) -> [Cell; 6] {
    let filter = format!("functions has {name}");
    [
        Cell::from(row.contract).of_rows(&filter),
        row.selector.map(Cell::code).into(),
        Cell::Count(row.cost.count).of_rows(&filter),
        Cell::Gas(row.cost.gas).of_rows(filter),
        Cell::Gas(row.total_gas),
        Cell::GasChange(row.state_gas),
    ]
}

fn storage(sums: &Storage) -> Table {
    let accounts = [
        "accounts".into(),
        sums.accounts_read.into(),
        Cell::Empty,
        sums.accounts_created.into(),
        sums.accounts_deleted.into(),
    ];
    let slots = [
        "slots".into(),
        Cell::Count(sums.slots_read).of_rows("slots_read > 0"),
        Cell::Count(sums.slots_written).of_rows("slots_written > 0"),
        sums.slots_created.into(),
        sums.slots_cleared.into(),
    ];
    Table::new("State", ["", "read", "written", "created", "deleted"], [accounts, slots])
}
