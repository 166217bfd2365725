use crate::console::Console;
use substate_jobs::{CompactSpec, Verdict};

pub(super) fn run(console: &Console) -> eyre::Result<Verdict> {
    let report = console.run_job(&console.workspace(), &CompactSpec {}, "Compacting")?;
    super::print_report(console, &report)
}
