//! What a change would break.

mod figures;
mod filters;
mod report;

pub use report::describe_site;

use super::trace::TraceStudy;
use crate::{
    Context, JobError, Json, OutputFile, Presentation, Proposal, RuleOptions, Study, Workspace,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use substate_analysis::{
    fork::{Assessment, ForkFindings, ForkSummary, Impact},
    what_if::{Change, GasLimit, Target},
};
use substate_model::{Fork, Selection, list, schema};

const USUAL_GAS_LIMIT: GasLimit = GasLimit::Times(10.0);

/// Rerun transactions under another fork, other prices or other code, and say what breaks.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ForkStudy {
    /// The fork to compare with, or `own` for history. By default a fork is compared with history,
    /// and a schedule, an added EIP or an override with the same fork without it.
    #[arg(long, value_name = "FORK")]
    #[schemars(with = "Option<Fork>")]
    pub from: Option<Target>,
    /// How far a gas limit may be raised before its transaction counts as broken: a multiple or an
    /// amount, and never more than its block allows. The default is 10x.
    #[arg(long, value_name = "LIMIT")]
    #[schemars(with = "Option<String>", example = &"10x")]
    pub gas_limit: Option<GasLimit>,
    /// Also run each block in sequence, with fixable limits raised.
    #[arg(long)]
    pub carry: bool,
    /// Fail if any transaction has one of these impacts, such as `broken,fixable`.
    #[arg(long, value_name = "IMPACT", value_delimiter = ',')]
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<Impact>")]
    pub fail_on: Vec<Impact>,
    /// Also give a row for each fork, over the calls that precede it.
    #[arg(long)]
    pub table: bool,
    /// Do not look for the least gas limit, or for the cause of each new failure.
    #[arg(long)]
    pub no_diagnosis: bool,
    /// Also draw the main results as SVG, into this folder.
    #[arg(long, value_name = "DIR", conflicts_with = "no_diagnosis")]
    #[serde(skip)]
    pub figures: Option<PathBuf>,
}

impl Study for ForkStudy {
    const NAME: &'static str = "fork";
    const EXAMPLES: &'static str = "\
Examples:
  substate fork --to amsterdam --figures figures --rows rows.parquet
  substate fork --eip 8037 --address 0xdac17f958d2ee523a2206206994597c13d831ec7 --fail-on broken
  substate fork --to cancun --schedule config/schedules/eip-7623.toml
  substate fork --override upgrade.json --address 0xdac17f958d2ee523a2206206994597c13d831ec7

With no change named, it moves each transaction to its next fork, and prints the table.";
    const READS_HISTORY: bool = true;
    const TAKES_RULES: bool = true;
    const TAKES_NAMES: bool = true;
    const PRESENTATION: Presentation = Presentation {
        main_fields: &["to", "schedule", "blocks", "address"],
        main_columns: &[
            "block",
            "index",
            "impact",
            "cause",
            "to",
            "selector",
            "gas_before",
            "gas_after",
            "least_gas_limit",
        ],
        is_test: false,
    };

    type Analysis = Assessment;
    type Findings = ForkFindings;

    fn analysis(&self, context: &Context<'_>) -> Result<Assessment, JobError> {
        if matches!(self.gas_limit, Some(GasLimit::Times(..1.0))) {
            return Err(JobError::invalid("gas_limit", "the multiple must be at least 1x"));
        }
        let proposal = context.proposal()?;
        let tabulates = self.table || proposal.is_none();
        let Proposal { change, baseline } = proposal
            .unwrap_or(Proposal { change: Change::to(Target::Next), baseline: Target::Own });
        Ok(Assessment {
            change,
            baseline: self.from.unwrap_or(baseline),
            gas_limit: self.gas_limit.unwrap_or(USUAL_GAS_LIMIT),
            diagnoses: !self.no_diagnosis,
            tabulates,
            carries: self.carry,
            fail_on: self.fail_on.clone(),
            symbols: context.symbols(),
            spells_out: context.has_names(),
            history: context.history()?,
        })
    }

    fn conclude(&self, assessment: &Assessment, summary: ForkSummary) -> ForkFindings {
        summary.findings(assessment)
    }

    fn retrace(&self, row: &Json, rules: &mut RuleOptions) -> TraceStudy {
        if rules.first_given().is_none() {
            rules.to = Some(Target::Next);
        }
        let gas_limit = row.get("broken_at_gas_limit").and_then(|limit| limit.as_u64());
        let gas_limit = gas_limit.map(GasLimit::Gas);
        TraceStudy { from: self.from, gas_limit, ..TraceStudy::default() }
    }

    fn files(
        &self,
        findings: &ForkFindings,
        _: &Workspace,
        _: &Selection,
    ) -> Result<Vec<OutputFile>, JobError> {
        Ok(self.figures.as_deref().map_or_default(|folder| figures::all(findings, folder)))
    }
}
