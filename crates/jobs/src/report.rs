use crate::{Job, Json, Render, Run, layout};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::num::NonZeroU64;
use substate_model::{BlockRange, BlockRanges};
use substate_report::{Section, format::counted};

/// The result of a job that ran to its end.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report<Findings> {
    /// What the exit status of the command would be.
    pub verdict: Verdict,
    /// Wall time of the work.
    pub seconds: f64,
    /// The type of the job.
    #[serde(rename = "type")]
    pub kind: String,
    /// What is particular to that type.
    #[serde(flatten)]
    pub findings: Findings,
    /// Blocks that were asked for, and that the archive lacks.
    pub missing_ranges: Vec<BlockRange>,
    /// Rows that a server has left out, at its limit of size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped_rows: Option<NonZeroU64>,
    /// The program and the engine that produced the result.
    pub versions: Versions,
}

impl Run<'_> {
    pub(crate) fn report<J: Job>(
        &self,
        findings: J::Findings,
        passed: bool,
        seconds: f64,
        missing: &BlockRanges,
    ) -> Report<J::Findings> {
        Report {
            verdict: Verdict::of(passed),
            seconds,
            kind: J::TYPE.to_owned(),
            findings,
            missing_ranges: missing.as_slice().to_vec(),
            dropped_rows: None,
            versions: self.workspace.versions(),
        }
    }
}

impl<Findings> Report<Findings> {
    pub(crate) fn map<Other>(self, change: impl FnOnce(Findings) -> Other) -> Report<Other> {
        let Self { verdict, seconds, kind, findings, missing_ranges, dropped_rows, versions } =
            self;
        let findings = change(findings);
        Report { verdict, seconds, kind, findings, missing_ranges, dropped_rows, versions }
    }
}

impl Report<Json> {
    /// The same report, with its findings as their own type.
    pub fn typed<Findings: DeserializeOwned>(&self) -> serde_json::Result<Report<Findings>> {
        Ok(Report {
            verdict: self.verdict,
            seconds: self.seconds,
            kind: self.kind.clone(),
            findings: Findings::deserialize(&self.findings)?,
            missing_ranges: self.missing_ranges.clone(),
            dropped_rows: self.dropped_rows,
            versions: self.versions.clone(),
        })
    }
}

impl<Findings: Render> Report<Findings> {
    /// The whole report, laid out.
    pub fn sections(&self) -> Vec<Section> {
        let mut sections = self.findings.sections();
        sections.extend(self.findings.timing(self.seconds));
        sections.push(layout::missing_note(&self.missing_ranges));
        if let Some(dropped) = self.dropped_rows {
            let rows = counted(dropped.get(), "row");
            sections.push(Section::note(format!("Left out at the server's limit of size: {rows}")));
        }
        sections.retain(|section| !section.is_empty());
        sections
    }
}

/// Whether all is well.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Exit status 0.
    Pass,
    /// Exit status 1: it found a mismatch or a fault.
    Fail,
}

impl Verdict {
    /// `Pass` for `true`.
    pub const fn of(passed: bool) -> Self {
        if passed { Self::Pass } else { Self::Fail }
    }
}

/// The versions that a result depends on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Versions {
    /// The version of this program.
    pub substate: String,
    /// The version of revm, the EVM that it is built on.
    pub revm: String,
    /// The engine that ran the transactions, such as `reference` or `fast`.
    pub engine: String,
}
