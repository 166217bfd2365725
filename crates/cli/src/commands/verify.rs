use crate::{
    console::{Console, Reported},
    format::counted,
};
use alloy_primitives::B256;
use substate_jobs::{Findings, JobSpec, Verdict, Verified, VerifySpec};
use substate_model::{BlockRanges, abridge};
use substate_recorder::HeadReport;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate verify --archive /backups/monday
  substate verify --head 0x9d78f73579811aa17b112188ce020cda4362b0d57a4a339a0c3911c4ace7220c")]
pub(crate) struct Args {
    /// A block hash that you trust: also prove that the archive's blocks lead up to it. An archive
    /// with gaps needs one for the last block of each range
    #[arg(long, value_name = "HASH", value_delimiter = ',')]
    head: Vec<B256>,
    /// Pass even if the archive also has blocks that lead up to no trusted hash
    #[arg(long, requires = "head")]
    allow_gaps: bool,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let spec = JobSpec::Verify(VerifySpec { head: self.head, allow_gaps: self.allow_gaps });
        let report =
            console.run_job(&console.workspace(), &spec, "Verifying", &Default::default())?;
        let has_faults =
            matches!(&report.findings, Findings::Verify(found) if found.checked.fault_count > 0);
        match super::print_report(console, &report)? {
            // Blocks that could not be proven are work not done, and no fault of the archive.
            Verdict::Fail if !has_faults => Err(Reported.into()),
            verdict => Ok(verdict),
        }
    }
}

pub(super) fn summarize(Verified { checked, proof }: &Verified) -> String {
    let mut lines = checked.faults.clone();
    lines.push(format!(
        "Checked {}, {} and {}: {}",
        counted(checked.blocks, "block"),
        counted(checked.transactions, "transaction"),
        counted(checked.contracts, "contract"),
        counted(checked.fault_count, "fault")
    ));
    if let Some(proof) = proof {
        lines.extend(describe_proof(proof));
    }
    lines.join("\n") + "\n"
}

fn describe_proof(proof: &HeadReport) -> Vec<String> {
    let mut lines = Vec::new();
    if !proof.proven_ranges.is_empty() {
        lines.push(format!(
            "Proven to lead up to the head: blocks {}",
            abridge(&proof.proven_ranges)
        ));
        lines.push("  their block values, and their transactions with senders".into());
        lines.push(format!(
            "  success, gas and logs, in {}",
            counted(proof.receipts_proven, "block")
        ));
        lines.push(format!("  the values written, in {}", counted(proof.writes_proven, "block")));
        lines.push("Not proven of those blocks:".into());
        lines.extend(proof.unproven.iter().map(|what| format!("  {what}")));
    }
    let without_header = BlockRanges::from_iter(proof.ranges_without_header.iter().copied());
    let others =
        BlockRanges::from_iter(proof.unproven_ranges.iter().copied()).without(&without_header);
    if !without_header.is_empty() {
        lines.push(format!(
            "Not proven at all: blocks {}, which have no header until they are recorded again",
            abridge(without_header.as_slice())
        ));
    }
    if !others.is_empty() {
        lines.push(format!(
            "Not proven at all: blocks {}, which are faulty, above the head, or cut off from it",
            abridge(others.as_slice())
        ));
    }
    lines
}
