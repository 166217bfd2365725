use crate::{Job, JobError, Presentation, Progress, Render, Report, Run, Workspace};
use alloy_primitives::B256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Instant;
use substate_archive::{Archive, Verifier, VerifyReport};
use substate_model::{BlockRanges, abridge, schema};
use substate_recorder::{HeadProof, HeadReport, RecordError};
use substate_report::{Cell, Figures, Section, format::counted};

/// Checks every stored byte against its checksum, and every table against the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct VerifySpec {
    /// A block hash that you trust: also prove that the archive's blocks lead up to it. An archive
    /// with gaps needs one for the last block of each range.
    #[arg(long, value_name = "HASH", value_delimiter = ',')]
    #[serde(deserialize_with = "substate_model::list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "schema::List<schema::HashText>")]
    pub head: Vec<B256>,
    /// Pass even if the archive also has blocks that lead up to no trusted hash.
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_gaps: bool,
}

/// What a `verify` job found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Verified {
    /// What was checked, and all faults.
    #[serde(flatten)]
    pub checked: VerifyReport,
    /// What the trusted hashes prove, if any were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<HeadReport>,
}

/// Where the work stands: first the check of the bytes, and then the proof.
#[derive(Serialize, Deserialize)]
struct Checkpoint {
    seconds: f64,
    verifier: Verifier,
    proof: Option<HeadProof>,
    blocks_to_prove: u64,
}

impl Checkpoint {
    fn new(archive: &Archive, heads: &[B256]) -> Result<Self, JobError> {
        let proof = match heads {
            [] => None,
            _ => Some(HeadProof::new(archive, heads).map_err(|error| match error {
                RecordError::Archive(error) => error.into(),
                unusable => JobError::invalid("head", unusable.to_string()),
            })?),
        };
        let blocks_to_prove = proof.as_ref().map_or(0, HeadProof::blocks_left);
        Ok(Self { seconds: 0.0, verifier: Verifier::new(archive)?, proof, blocks_to_prove })
    }

    /// `false` once no work is left.
    fn step(&mut self, run: &Run<'_>) -> Result<bool, JobError> {
        let replayer = run.workspace.replayer()?;
        let archive = replayer.archive();
        if self.verifier.step(archive) {
            return Ok(true);
        }
        let Some(proof) = &mut self.proof else { return Ok(false) };
        let Some(faults) = replayer.pool().install(|| proof.step(archive)) else {
            return Ok(false);
        };
        faults.into_iter().for_each(|fault| self.verifier.report.add_fault(fault));
        Ok(true)
    }

    fn progress(&self) -> Progress {
        let report = &self.verifier.report;
        let all = self.verifier.block_count() + self.blocks_to_prove;
        let proven = self.blocks_to_prove - self.proof.as_ref().map_or(0, HeadProof::blocks_left);
        Progress {
            fraction: Some((report.blocks + proven) as f64 / all.max(1) as f64),
            blocks: report.blocks,
            transactions: report.transactions,
            findings: report.fault_count,
            ..Progress::default()
        }
    }
}

impl Job for VerifySpec {
    const TYPE: &'static str = "verify";
    const PRESENTATION: Presentation =
        Presentation { main_fields: &["head"], main_columns: &[], is_test: true };

    type Findings = Verified;

    fn check(&self, _: &Workspace, _: &BlockRanges) -> Result<(), JobError> {
        if self.allow_gaps && self.head.is_empty() {
            return Err(JobError::invalid(
                "allow_gaps",
                "--allow-gaps applies only with --head HASH",
            ));
        }
        Ok(())
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report<Verified>, JobError> {
        let start = Instant::now();
        let mut work = match run.resumed()? {
            Some(saved) => saved,
            None => Checkpoint::new(run.workspace.archive()?, &self.head)?,
        };
        let earlier_seconds = work.seconds;
        let seconds = || earlier_seconds + start.elapsed().as_secs_f64();
        while work.step(run)? {
            run.monitor.progress(work.progress());
            let is_canceled = run.is_canceled();
            if is_canceled || run.monitor.wants_checkpoint() {
                work.seconds = seconds();
                run.save(&work)?;
            }
            if is_canceled {
                return Err(JobError::Interrupted);
            }
        }
        let proof = work.proof.map(HeadProof::finish);
        let is_whole = proof.as_ref().is_none_or(|proof| proof.unproven_ranges.is_empty());
        let checked = work.verifier.report;
        let passed = checked.fault_count == 0 && (is_whole || self.allow_gaps);
        Ok(run.report::<Self>(
            Verified { checked, proof },
            passed,
            seconds(),
            &BlockRanges::default(),
        ))
    }
}

impl Render for Verified {
    fn sections(&self) -> Vec<Section> {
        let checked = &self.checked;
        let figures = Figures::default()
            .words("Checked ")
            .count(checked.blocks, "block")
            .count(checked.transactions, "transaction")
            .words(" and ")
            .count(checked.contracts, "contract")
            .words(": ")
            .count(checked.fault_count, "fault");
        let proof = self.proof.iter().flat_map(describe_proof);
        vec![
            Section::Note { lines: checked.faults.iter().cloned().map(Cell::Text).collect() },
            crate::layout::cut_note(
                checked.faults.len(),
                checked.fault_count,
                "`substate repair` finds them all",
            ),
            figures.into(),
            Section::Note { lines: proof.map(Cell::Text).collect() },
        ]
    }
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
