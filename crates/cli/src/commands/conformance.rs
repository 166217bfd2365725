use crate::{
    console::{Console, go_on},
    progress::Bar,
};
use serde::Serialize;
use std::{path::PathBuf, time::Instant};
use substate_engines::{Evm2, Judgement};
use substate_jobs::{Monitor, Progress, Verdict, Versions};
use substate_model::Difference;
use substate_recorder::{ConformanceFailure, ConformanceSummary, SecondOpinion, run_conformance};
use substate_replayer::Subject;
use substate_report::format::{counted, number};

/// How many failures are printed for people. `--json` has many more.
const SHOWN_FAILURES: usize = 50;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  substate conformance fixtures/blockchain_tests")]
pub(crate) struct Args {
    /// BlockchainTests: JSON files, .tar.zst or .tar.gz archives of them, or folders
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Replay each transaction on this EVM too, besides our own engines
    #[arg(long, value_name = "NAME", value_parser = ["evm2"], ignore_case = true)]
    engine: Option<String>,
}

#[derive(Serialize)]
struct Report {
    verdict: Verdict,
    seconds: f64,
    #[serde(flatten)]
    summary: ConformanceSummary,
    versions: Versions,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let start = Instant::now();
        let mut bar = Bar::new("Testing");
        let evm2 = Evm2::default();
        let on_evm2 = |subject: Subject<'_>| replay_on(&evm2, subject);
        let second_opinion = self.engine.map(|_| &on_evm2 as SecondOpinion<'_>);
        let summary = run_conformance(&self.paths, console.workers(), second_opinion, |so_far| {
            bar.progress(Progress {
                transactions: so_far.transactions,
                findings: so_far.failed,
                ..Progress::default()
            });
            go_on()
        })?;
        drop(bar);
        let verdict = Verdict::of(summary.failed == 0);
        let seconds = start.elapsed().as_secs_f64();
        let report = Report { verdict, seconds, summary, versions: console.workspace().versions() };
        console.print(&report, || summarize(&report)).map(|()| verdict)
    }
}

fn replay_on(evm2: &Evm2, subject: Subject<'_>) -> Result<Option<&'static str>, String> {
    match evm2.judge(subject).map_err(|error| error.to_string())? {
        Judgement::Skipped(reason) => Ok(Some(reason)),
        Judgement::Ran(differences) => match differences.first() {
            None => Ok(None),
            Some(Difference { field, recorded, replayed }) => {
                Err(format!("on evm2, {field} is {replayed}, and not {recorded}"))
            }
        },
    }
}

fn summarize(Report { summary, seconds, .. }: &Report) -> String {
    let failures = summary.failures.iter().take(SHOWN_FAILURES).map(
        |ConformanceFailure { file, case, problem }| {
            format!(
                "FAILED {}\n  in {}\n  {problem}",
                case.escape_debug(),
                file.to_string_lossy().escape_debug()
            )
        },
    );
    let skips = summary
        .skips
        .iter()
        .map(|(reason, cases)| format!("Skipped {}: {reason}", counted(*cases, "case")));
    let totals = format!(
        "Replayed {} and rejected {} in {seconds:.1} s\n{} passed, {} failed, {} skipped",
        counted(summary.transactions, "transaction"),
        counted(summary.rejected_blocks, "invalid block"),
        number(summary.passed),
        number(summary.failed),
        number(summary.skipped)
    );
    failures.chain(skips).chain([totals]).collect::<Vec<_>>().join("\n")
}
