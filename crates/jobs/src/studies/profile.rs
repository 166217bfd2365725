//! Where gas goes.

use crate::{Context, JobError, OutputFile, Render, Study, Workspace, layout};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use substate_analysis::profile::{
    FunctionCost, NamedCost, Profile, ProfileFindings, ProfileSummary, Storage,
};
use substate_model::Selection;
use substate_report::{Cell, Section, Table, format::bytes};

/// Say where gas goes: by opcode, precompile, contract and function.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ProfileStudy {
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
  substate profile --flame-graph gas.svg";

    type Analysis = Profile;
    type Findings = ProfileFindings;

    fn analysis(&self, _: &Context<'_>) -> Result<Profile, JobError> {
        Ok(Profile)
    }

    fn conclude(&self, _: &Profile, summary: ProfileSummary) -> ProfileFindings {
        summary.findings()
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
        let named = |NamedCost { name, cost }: &NamedCost| {
            [
                Cell::code(name),
                cost.count.into(),
                Cell::Gas(cost.gas),
                Cell::share(cost.gas, executed),
            ]
        };
        let contracts = self.contracts.iter().map(|row| {
            let [contract, _, calls, own, total, state] = function(row);
            [contract, calls, own, total, state]
        });
        let bands = self.code.bands.iter().filter(|band| band.calls + band.deployments > 0);
        let bands = bands.map(|band| {
            [band.up_to.0.min(self.code.largest.0), band.calls, band.deployments].map(Cell::from)
        });
        let cut = |key| self.cut_tables.rows_of(key);
        vec![
            Section::Picture { title: "Gas by call stack".into(), svg: self.flame_graph.clone() },
            layout::gas_sum(self.instructions.gas, &self.other_gas),
            Table::new(
                "By opcode",
                ["opcode", "count", "gas", "share"],
                self.opcodes.iter().map(named),
            )
            .ranking(None)
            .with_bars(2)
            .into(),
            Table::new(
                "By precompile",
                ["precompile", "calls", "gas", "share"],
                self.precompiles.iter().map(named),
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
                self.selectors.iter().map(function),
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
            layout::pruning_note(self.is_pruned),
        ]
    }
}

fn function(row: &FunctionCost) -> [Cell; 6] {
    [
        row.contract.into(),
        row.selector.map(Cell::code).into(),
        row.cost.count.into(),
        Cell::Gas(row.cost.gas),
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
        sums.slots_read.into(),
        sums.slots_written.into(),
        sums.slots_created.into(),
        sums.slots_cleared.into(),
    ];
    Table::new("State", ["", "read", "written", "created", "deleted"], [accounts, slots])
}
