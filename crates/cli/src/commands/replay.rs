use crate::{
    cases::describe_mismatch,
    console::Console,
    files,
    format::{counted, levels, number, speed},
    junit,
    rows::RowsArgs,
    selection::SelectionArgs,
};
use std::path::PathBuf;
use substate_jobs::{EngineName, JobSpec, ReplayReport, ReplaySpec, Verdict};

/// How many mismatches are printed for people. `--json` has many more.
const SHOWN_MISMATCHES: usize = 20;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate replay
  substate replay --blocks 15M-16M --kind call
  substate replay --tx 19426587:0
  substate replay --sample 100000 --baseline accepted.json --junit replay.xml")]
pub(crate) struct Args {
    /// Stop at the first mismatch
    #[arg(long)]
    fail_fast: bool,
    /// Make N passes and time each; only the code cache outlives a pass
    #[arg(long, value_name = "N")]
    repeat: Option<u32>,
    /// fast, or stock revm as reference [default: fast; with a baseline, reference]
    #[arg(long, value_name = "NAME")]
    engine: Option<EngineName>,
    /// An earlier --json report: the mismatches that it has do not fail this run
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    rows: RowsArgs,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let Self { fail_fast, repeat, engine, baseline, junit, selection, rows } = self;
        let report = selection.resolve(console).and_then(|selection| {
            let baseline = baseline.as_deref().map(files::read_json).transpose()?;
            let spec = ReplaySpec { selection, fail_fast, repeat, engine, baseline };
            console.run_job(&console.workspace(), &JobSpec::Replay(spec), "Replaying", &rows)
        });
        let written = junit.iter().try_for_each(|path| junit::write(path, "replay", &report));
        super::print_after(console, &report?, written)
    }
}

pub(super) fn summarize(
    ReplayReport { coverage, summary, stopped, passes, .. }: &ReplayReport,
) -> String {
    let mut lines: Vec<_> =
        summary.mismatches.iter().take(SHOWN_MISMATCHES).map(describe_mismatch).collect();
    let unshown = summary.mismatched - summary.known - lines.len() as u64;
    lines.extend(
        (unshown > 0).then(|| format!("... and {} more; --json lists them\n", number(unshown))),
    );

    let known =
        (summary.known > 0).then(|| format!(" ({} in the baseline)", number(summary.known)));
    lines.push(format!(
        "{}, {} matched, {} mismatched{}{}",
        counted(coverage.transactions, "transaction"),
        number(summary.matched),
        number(summary.mismatched),
        known.unwrap_or_default(),
        if *stopped { "; stopped there" } else { "" }
    ));
    if summary.engine_faults > 0 {
        lines.push(format!(
            "The fast engine is at fault: {} matched only on the reference engine",
            counted(summary.engine_faults, "transaction")
        ));
    }
    for (pass, seconds) in (1..).zip(passes) {
        let label = if passes.len() == 1 { "Time".to_owned() } else { format!("Pass {pass}") };
        lines.push(format!("{label}: {}", speed(coverage.transactions, coverage.gas, *seconds)));
    }
    lines.push(format!(
        "The records were checked against: {}",
        levels(&coverage.verification, "transaction")
    ));
    lines.join("\n") + "\n"
}
