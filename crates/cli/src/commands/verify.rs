use crate::console::{Console, Reported};
use substate_jobs::{Verdict, VerifySpec};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate verify --archive /backups/monday
  substate verify --head 0x9d78f73579811aa17b112188ce020cda4362b0d57a4a339a0c3911c4ace7220c")]
pub(crate) struct Args {
    #[command(flatten)]
    spec: VerifySpec,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let report = console.run_job(&console.workspace(), &self.spec, "Verifying")?;
        match super::print_report(console, &report)? {
            // Blocks that could not be proven are work not done, and no fault of the archive.
            Verdict::Fail if report.findings.checked.fault_count == 0 => Err(Reported.into()),
            verdict => Ok(verdict),
        }
    }
}
