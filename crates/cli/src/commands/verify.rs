use crate::{console::Console, format::counted};
use substate_archive::VerifyReport;
use substate_jobs::{JobSpec, Verdict, VerifySpec};

pub(super) fn run(console: &Console) -> eyre::Result<Verdict> {
    let report = console.run_job(
        &console.workspace(),
        &JobSpec::Verify(VerifySpec {}),
        "Verifying",
        &Default::default(),
    )?;
    super::print_report(console, &report)
}

pub(super) fn summarize(report: &VerifyReport) -> String {
    let faults: String = report.faults.iter().map(|fault| format!("{fault}\n")).collect();
    format!(
        "{faults}Checked {}, {} and {}: {}\n",
        counted(report.blocks, "block"),
        counted(report.transactions, "transaction"),
        counted(report.contracts, "contract"),
        counted(report.fault_count, "fault")
    )
}
