use crate::{
    console::Console,
    format::{bytes, counted},
};
use substate_archive::CompactReport;
use substate_jobs::{CompactSpec, JobSpec, Verdict};

pub(super) fn run(console: &Console) -> eyre::Result<Verdict> {
    let report = console.run_job(
        &console.workspace(),
        &JobSpec::Compact(CompactSpec {}),
        "Compacting",
        &Default::default(),
    )?;
    super::print_report(console, &report)
}

pub(super) fn summarize(report: &CompactReport) -> String {
    format!(
        "Packed {} and {}: the archive went from {} to {}\n",
        counted(report.blocks, "block"),
        counted(report.contracts, "contract"),
        bytes(report.bytes_before),
        bytes(report.bytes_after)
    )
}
