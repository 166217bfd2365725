use crate::{
    console::{Console, go_on},
    progress::Bar,
};
use serde::Serialize;
use std::{path::PathBuf, time::Instant};
use substate_jobs::{Monitor, Progress, Verdict, Versions};
use substate_recorder::{ConformanceFailure, ConformanceSummary, run_conformance};
use substate_report::format::{counted, number};

/// How many failures are printed for people. `--json` has many more.
const SHOWN_FAILURES: usize = 50;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  substate conformance fixtures/blockchain_tests")]
pub(crate) struct Args {
    /// BlockchainTests: JSON files, .tar.zst or .tar.gz archives of them, or folders
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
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
        let summary = run_conformance(&self.paths, console.workers(), |so_far| {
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
