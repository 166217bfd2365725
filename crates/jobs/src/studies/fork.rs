//! What a change would break.

use crate::{Context, Document, JobError, Render, Study, layout};
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use substate_analysis::fork::{
    Assessed, Assessment, Cause, CauseRow, ContractRow, Divergence, Failures, ForkFindings,
    ForkSummary, Outcome, Tally, Target,
};
use substate_evm::{Overlay, check_schedule};
use substate_model::{Fork, Overrides, Schedule};
use substate_recorder::mainnet_fork_at;
use substate_report::{
    Cell, Part, Section, Table, Tone,
    format::{counted, words},
    line,
};

const SHOWN_DIVERGENCES: usize = 5;

/// Rerun transactions under another fork, other prices or other code, and say what changes.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ForkStudy {
    /// The fork to run under: a name, `next`, or `own`. With a schedule or an override, the default
    /// is `own`.
    #[arg(long, value_name = "FORK")]
    #[schemars(with = "Option<Fork>", example = &"osaka")]
    pub to: Option<Target>,
    /// The fork to run under, as record-replay names it: by a mainnet block that was under it.
    #[arg(long, value_name = "BLOCK", value_parser = |text: &str| text.replace('_', "").parse::<u64>())]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hard_fork: Option<u64>,
    /// The prices and limits of a proposal, as TOML or JSON. They are laid over the fork, and
    /// compared with it.
    #[arg(long, value_name = "FILE")]
    pub schedule: Option<Document<Schedule>>,
    /// Replaced code, balances or slots, in the shape of geth's state overrides.
    #[arg(long = "override", value_name = "FILE")]
    #[serde(rename = "override")]
    pub overrides: Option<Document<Overrides>>,
    /// Also give a row for each fork, over the calls that precede it.
    #[arg(long)]
    pub table: bool,
    /// Do not look for the cause of each new failure.
    #[arg(long)]
    pub no_diagnosis: bool,
}

impl Study for ForkStudy {
    const NAME: &'static str = "fork";
    const EXAMPLES: &'static str = "\
Examples:
  substate fork --to osaka
  substate fork --to cancun --schedule config/schedules/eip-7623.toml
  substate fork --override upgrade.json --address 0xdac17f958d2ee523a2206206994597c13d831ec7

With no change named, it moves each transaction to its next fork, and prints the table.";
    const READS_HISTORY: bool = true;
    const TAKES_NAMES: bool = true;

    type Analysis = Assessment;
    type Findings = ForkFindings;

    fn analysis(&self, context: &Context<'_>) -> Result<Assessment, JobError> {
        if self.to.is_some() && self.hard_fork.is_some() {
            return Err(JobError::invalid("hard_fork", "give either --to or --hard-fork"));
        }
        let named = self.to.or(self.hard_fork.map(|block| Target::Fork(mainnet_fork_at(block))));
        let is_bare = named.is_none() && self.schedule.is_none() && self.overrides.is_none();
        let target = named.unwrap_or(if is_bare { Target::Next } else { Target::Own });
        if let Some(schedule) = &self.schedule {
            check_fit(schedule, target)?;
        }
        let mut overrides = Overlay::default();
        if let Some(given) = &self.overrides {
            check_overrides(given)?;
            overrides.replace(given);
        }
        Ok(Assessment {
            target,
            schedule: self.schedule.as_deref().cloned().map(Arc::new),
            diagnoses: !self.no_diagnosis,
            tabulates: self.table || is_bare,
            overrides,
            symbols: context.symbols(),
            history: context.history()?,
        })
    }

    fn conclude(&self, assessment: &Assessment, summary: ForkSummary) -> ForkFindings {
        summary.findings(assessment.symbols.as_ref())
    }
}

fn check_fit(schedule: &Schedule, target: Target) -> Result<(), JobError> {
    if *schedule == Schedule::default() {
        return Err(JobError::invalid("schedule", "the schedule sets nothing"));
    }
    // Without one fork for all, a fault under some forks only shows when the job gets there.
    let checks = Fork::ALL.iter().map(|own| check_schedule(schedule, target.of(*own)));
    let fitting = checks.reduce(Result::or).expect("there are forks");
    fitting.map_err(|error| JobError::invalid("schedule", error.to_string()))
}

pub(crate) fn check_overrides(Overrides(overrides): &Overrides) -> Result<(), JobError> {
    let problem =
        match overrides.iter().find(|(_, new)| new.state.is_some() && new.state_diff.is_some()) {
            Some((address, _)) => {
                format!("the override of {address:#x} has both `state` and `stateDiff`")
            }
            None if overrides.is_empty() => "the override names no address".into(),
            None => return Ok(()),
        };
    Err(JobError::invalid("override", problem))
}

impl Render for ForkFindings {
    fn sections(&self) -> Vec<Section> {
        let cut = |key| self.cut_tables.rows_of(key);
        let reasons = (self.reasons.iter())
            .map(|row| [row.reason.clone().into(), row.transactions.into(), row.example.into()]);
        let divergences = self.divergences.iter().take(SHOWN_DIVERGENCES).map(divergence);
        let diverged = cut("divergences").unwrap_or(self.divergences.len() as u64);

        let mut sections = outcomes(&self.tally);
        sections.extend([
            Table::new(
                "Where new failures begin",
                ["contract", "selector", "at", "cause", "transactions", "first"],
                self.causes.iter().map(cause),
            )
            .ranking(cut("causes"))
            .into(),
            Table::new(
                "Most affected",
                ["contract", "selector", "broken", "more gas", "less gas", "of"],
                self.contracts.iter().map(affected),
            )
            .ranking(cut("contracts"))
            .into(),
        ]);
        sections.extend(divergences);
        sections.extend([
            layout::cut_note(SHOWN_DIVERGENCES, diverged, "the rows have them all"),
            Table::new("Not valid, or not known", ["reason", "transactions", "first"], reasons)
                .ranking(cut("reasons"))
                .into(),
            fork_table(&self.table).into(),
            Section::note(line![
                "Inconclusive: ",
                Cell::Share(self.inconclusive_share),
                format!(
                    ". Filled from outside the record: {}.",
                    counted(self.filled, "transaction")
                ),
            ]),
            Section::note(self.note.as_str()),
            layout::pruning_note(self.is_pruned),
        ]);
        sections
    }
}

fn outcomes(&Tally { outcomes, failures, gas_before, gas_after }: &Tally) -> Vec<Section> {
    let part = |(outcome, count)| {
        let tone = match outcome {
            Outcome::Unaffected => Tone::Neutral,
            Outcome::MoreGas => Tone::Notice,
            Outcome::LessGas => Tone::Good,
            Outcome::OutputChanged => Tone::Odd,
            Outcome::NewlyFailing => Tone::Bad,
            Outcome::NewlySucceeding => Tone::Info,
            Outcome::NoLongerValid => Tone::Severe,
            Outcome::Inconclusive => Tone::Unknown,
        };
        Part::new(words(outcome), Cell::Count(count), tone)
    };
    let Failures { out_of_gas, revert, invalid_opcode, invalid_jump, other } = failures;
    let endings = [
        ("out of gas", out_of_gas),
        ("revert", revert),
        ("invalid opcode", invalid_opcode),
        ("invalid jump", invalid_jump),
        ("other", other),
    ];
    let endings = endings.into_iter().filter(|(_, count)| *count > 0);
    let endings = endings.map(|(ending, count)| [ending.into(), count.into()]);
    let change = (gas_after as f64 - gas_before as f64) / gas_before.max(1) as f64 * 100.0;
    vec![
        Section::Shares { title: "Outcomes".into(), parts: outcomes.counts().map(part).into() },
        Section::note(line![
            "Gas where only gas can differ: ",
            Cell::Gas(gas_before),
            " before, ",
            Cell::Gas(gas_after),
            format!(" after ({change:+.1}%)"),
        ]),
        Table::new("How new failures end", ["", "transactions"], endings).with_bars(1).into(),
    ]
}

fn contract(address: Address, name: Option<&String>) -> Cell {
    name.map_or(address.into(), Cell::code)
}

fn cause(CauseRow { site, name, transactions, example, least_gas_limit }: &CauseRow) -> [Cell; 6] {
    let cause = match site.cause {
        Cause::GasLimit => line!["a gas limit of ", *least_gas_limit, " cures it"],
        Cause::Stipend => "the 2,300-gas stipend starves it".into(),
        Cause::FixedGas => line!["a fixed ", site.fixed_gas, " gas starves it"],
        Cause::GasCap => "out of gas at any limit".into(),
        Cause::Behaviour => "more gas does not help".into(),
        Cause::Unknown => "with more gas, it reads unknown state".into(),
    };
    let at = site.opcode.as_ref().zip(site.pc).map(|(opcode, pc)| format!("{opcode} at {pc}"));
    [
        contract(site.contract, name.as_ref()),
        site.selector.map(Cell::code).into(),
        at.map(Cell::Code).into(),
        cause,
        (*transactions).into(),
        (*example).into(),
    ]
}

fn affected(row: &ContractRow) -> [Cell; 6] {
    let outcomes = row.tally.outcomes;
    [
        contract(row.contract, row.name.as_ref()),
        row.selector.map(Cell::code).into(),
        outcomes.broken().into(),
        outcomes.more_gas.into(),
        outcomes.less_gas.into(),
        outcomes.total().into(),
    ]
}

fn divergence(Divergence { position, call, differences }: &Divergence) -> Section {
    Section::Group {
        title: line![*position, " ", Cell::code(call)],
        sections: vec![layout::differences(differences, "before", "after")],
    }
}

fn fork_table(forks: &[Assessed]) -> Table {
    let row =
        |&Assessed { fork, transactions, tally: Tally { outcomes, failures, .. } }: &Assessed| {
            let of_all =
                |count| if count == 0 { Cell::Empty } else { Cell::share(count, transactions) };
            [
                fork.to_string().into(),
                transactions.into(),
                of_all(outcomes.unaffected),
                of_all(outcomes.more_gas),
                of_all(outcomes.less_gas),
                of_all(outcomes.output_changed + outcomes.newly_succeeding),
                of_all(failures.out_of_gas),
                of_all(failures.revert),
                of_all(failures.invalid_opcode + failures.other),
                of_all(failures.invalid_jump),
                of_all(outcomes.no_longer_valid),
                of_all(outcomes.inconclusive),
            ]
        };
    let headings = [
        "fork",
        "calls",
        "unaffected",
        "more gas",
        "less gas",
        "changed",
        "out of gas",
        "revert",
        "opcode",
        "jump",
        "invalid",
        "inconclusive",
    ];
    Table::new("Each fork over the calls that precede it", headings, forks.iter().map(row))
}
