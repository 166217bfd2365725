use crate::{
    cases::describe_divergence,
    console::Console,
    files,
    format::{address, counted, number, or_dash, percent, ranking, share, titled, words},
    names::NamesArgs,
    peer_flags::parse_hard_fork,
    rows::RowsArgs,
    selection::SelectionArgs,
};
use std::path::PathBuf;
use substate_analysis::fork::{
    Assessed, Cause, CauseRow, Failures, ForkFindings, Outcome, Tally, Target,
};
use substate_jobs::{ForkSpec, JobSpec, Verdict};
use substate_model::{TxPosition, TxRef};
use substate_recorder::NodeUrl;

const SHOWN_DIVERGENCES: usize = 5;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate fork --to osaka
  substate fork --to cancun --schedule config/schedules/eip-7623.toml
  substate fork --override upgrade.json --address 0xdac17f958d2ee523a2206206994597c13d831ec7

With no change named, it moves each transaction to its next fork, and prints the table.")]
pub(crate) struct Args {
    /// A fork's name, `next`, or `own` [default: own, with a schedule or an override]
    #[arg(long, value_name = "FORK")]
    to: Option<Target>,
    /// The same as record-replay names it: a mainnet block that was under that fork
    #[arg(long, value_name = "BLOCK", conflicts_with = "to", value_parser = parse_hard_fork)]
    hard_fork: Option<Target>,
    /// A proposal's prices and limits (TOML or JSON), laid over the fork and compared with it
    #[arg(long, value_name = "FILE")]
    schedule: Option<PathBuf>,
    /// Replaced code, balances or slots, in the shape of geth's state overrides
    #[arg(long = "override", value_name = "FILE")]
    overrides: Option<PathBuf>,
    /// Also print a row for each fork, over the calls that precede it
    #[arg(long)]
    table: bool,
    /// Do not look for the cause of each new failure
    #[arg(long)]
    no_diagnosis: bool,
    /// An archive node to ask for state that the archive does not settle
    #[arg(long, value_name = "URL")]
    rpc: Option<NodeUrl>,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    rows: RowsArgs,
    #[command(flatten)]
    names: NamesArgs,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let Self {
            to,
            hard_fork,
            schedule,
            overrides,
            table,
            no_diagnosis,
            rpc,
            selection,
            rows,
            names,
        } = self;
        let selection = selection.resolve(console)?;
        let (workspace, source) = console.workspace_with(rpc);
        let spec = ForkSpec {
            to: to.or(hard_fork),
            names: names.resolve(&selection.address)?,
            selection,
            schedule: schedule.as_deref().map(files::read_document).transpose()?,
            overrides: overrides.as_deref().map(files::read_document).transpose()?,
            table,
            no_diagnosis,
            source,
        };
        let report = console.run_job(&workspace, &JobSpec::Fork(spec), "Assessing", &rows);
        super::print_report(
            console,
            &files::blame(report, [("schedule", schedule), ("override", overrides)])?,
        )
    }
}

pub(super) fn summarize(found: &ForkFindings) -> Vec<String> {
    let contracts = found.contracts.iter().map(|row| {
        let outcomes = row.tally.outcomes;
        let [broken, more, less, all] =
            [outcomes.broken(), outcomes.more_gas, outcomes.less_gas, outcomes.total()].map(number);
        [
            row.name.clone().unwrap_or_else(|| address(row.contract)),
            or_dash(row.selector),
            broken,
            more,
            less,
            all,
        ]
    });
    let reasons = found
        .reasons
        .iter()
        .map(|row| [row.reason.clone(), number(row.transactions), example(row.example)]);
    vec![
        outcomes(&found.tally),
        ranking(
            "Where new failures begin",
            ["contract", "selector", "at", "cause", "transactions", "first"],
            4,
            found.causes.iter().map(cause),
        ),
        ranking(
            "Most affected",
            ["contract", "selector", "broken", "more gas", "less gas", "of"],
            2,
            contracts,
        ),
        found
            .divergences
            .iter()
            .take(SHOWN_DIVERGENCES)
            .map(describe_divergence)
            .collect::<Vec<_>>()
            .join("\n\n"),
        ranking("Not valid, or not known", ["reason", "transactions", "first"], 1, reasons),
        titled(
            "Each fork over the calls that precede it",
            [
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
            ],
            1,
            found.table.iter().map(table_row),
        ),
        format!(
            "Inconclusive: {}. Filled from outside the record: {}.\n{}",
            percent(found.inconclusive_share),
            counted(found.filled, "transaction"),
            found.note
        ),
    ]
}

fn outcomes(Tally { outcomes, failures, gas_before, gas_after }: &Tally) -> String {
    let Failures { out_of_gas, revert, invalid_opcode, invalid_jump, other } = *failures;
    let ways = [
        ("out of gas", out_of_gas),
        ("revert", revert),
        ("invalid opcode", invalid_opcode),
        ("invalid jump", invalid_jump),
        ("other", other),
    ];
    let row = |label: String, count: u64| [label, number(count), share(count, outcomes.total())];
    let rows = outcomes.counts().into_iter().flat_map(|(outcome, count)| {
        let ways = ways
            .into_iter()
            .filter(move |(_, count)| outcome == Outcome::NewlyFailing && *count > 0);
        [row(words(outcome), count)]
            .into_iter()
            .chain(ways.map(|(way, count)| row(format!("  {way}"), count)))
    });
    let change =
        (*gas_after as f64 / (*gas_before).max(1) as f64 - f64::from(*gas_before > 0)) * 100.0;
    format!(
        "{}\nGas where only gas can differ: {} before, {} after ({change:+.1}%)",
        titled("Outcomes", ["", "transactions", "share"], 1, rows),
        number(*gas_before),
        number(*gas_after)
    )
}

fn cause(
    CauseRow { site, name, transactions, example: first, least_gas_limit }: &CauseRow,
) -> [String; 6] {
    let cause = match site.cause {
        Cause::GasLimit => {
            format!("a gas limit of {} cures it", or_dash(least_gas_limit.map(number)))
        }
        Cause::Stipend => "the 2,300-gas stipend starves it".into(),
        Cause::FixedGas => {
            format!("a fixed {} gas starves it", or_dash(site.fixed_gas.map(number)))
        }
        Cause::GasCap => "out of gas at any limit".into(),
        Cause::Behaviour => "more gas does not help".into(),
        Cause::Unknown => "with more gas, it reads unknown state".into(),
    };
    let at = site.opcode.as_ref().zip(site.pc).map(|(opcode, pc)| format!("{opcode} at {pc}"));
    [
        name.clone().unwrap_or_else(|| address(site.contract)),
        or_dash(site.selector),
        or_dash(at),
        cause,
        number(*transactions),
        example(*first),
    ]
}

fn table_row(
    Assessed { fork, transactions, tally: Tally { outcomes, failures, .. } }: &Assessed,
) -> [String; 12] {
    let of_all = |count| if count == 0 { "-".into() } else { share(count, *transactions) };
    [
        fork.to_string(),
        number(*transactions),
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
}

fn example(position: Option<TxPosition>) -> String {
    or_dash(position.map(TxRef::Position))
}
