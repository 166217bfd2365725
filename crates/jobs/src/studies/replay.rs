//! Replay with its equality check.

use crate::{Context, Document, JobError, Render, Study, Workspace, layout};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_evm::{Engine, Executor};
use substate_model::{TxPosition, TxRef};
use substate_replayer::{Analysis, Equality, EqualityRow, EqualitySummary, Mismatch};
use substate_report::{Cell, Figures, Section, format::counted, line};

const MAX_REPEAT: u32 = 10_000;
const SHOWN_MISMATCHES: usize = 20;

/// Replay transactions, each alone, and check that they do exactly what was recorded.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Replay {
    /// Stop at the first mismatch that the baseline does not have.
    #[arg(long)]
    pub fail_fast: bool,
    /// Make this many passes, and time each. Only the code cache outlives a pass.
    #[arg(long, value_name = "N")]
    #[schemars(range(min = 1, max = MAX_REPEAT))]
    pub repeat: Option<u32>,
    /// `fast`, or stock revm as `reference`. The default is `fast`, and with a baseline `reference`.
    #[arg(long, value_name = "NAME")]
    pub engine: Option<EngineName>,
    /// An earlier report as JSON. The mismatches that it has do not fail this run.
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<Document<Baseline>>,
}

/// The engines.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown_engine)]
pub enum EngineName {
    /// revm with shortcuts. A mismatch is run again on the reference before it is reported.
    Fast,
    /// Stock revm.
    Reference,
}

fn unknown_engine(_: &str) -> String {
    "the engines are fast and reference".into()
}

/// The part of a replay report that a later replay is compared with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    /// The mismatches that were new in the earlier report.
    pub mismatches: Vec<Mismatch>,
    /// The mismatches that its own baseline already had.
    #[serde(default)]
    pub known_mismatches: Vec<Mismatch>,
}

/// What a replay found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReplayFindings {
    /// How the replays compare with the records.
    #[serde(flatten)]
    pub summary: EqualitySummary,
    /// The engine that replayed.
    pub engine: EngineName,
}

impl Replay {
    fn engine_name(&self) -> EngineName {
        let usual = if self.baseline.is_some() { EngineName::Reference } else { EngineName::Fast };
        self.engine.unwrap_or(usual)
    }
}

impl Study for Replay {
    const NAME: &'static str = "replay";
    const EXAMPLES: &'static str = "\
Examples:
  substate replay
  substate replay --blocks 15M-16M --kind call
  substate replay --tx 19426587:0
  substate replay --sample 100000 --baseline accepted.json --junit replay.xml";

    type Analysis = Equality;
    type Findings = ReplayFindings;

    fn analysis(&self, context: &Context<'_>) -> Result<Equality, JobError> {
        if self.repeat.is_some_and(|passes| !(1..=MAX_REPEAT).contains(&passes)) {
            let problem = format!("repeat must be from 1 to {MAX_REPEAT}");
            return Err(JobError::invalid("repeat", problem));
        }
        let earlier =
            self.baseline.iter().flat_map(|old| old.mismatches.iter().chain(&old.known_mismatches));
        let known =
            earlier.flat_map(|old| old.differences.iter().map(|found| (old.hash, found.clone())));
        let is_fast = self.engine_name() == EngineName::Fast;
        Ok(Equality {
            engine: Engine { is_fast, ..context.workspace.engine },
            fail_fast: self.fail_fast,
            known: known.collect(),
        })
    }

    fn conclude(&self, _: &Equality, summary: EqualitySummary) -> ReplayFindings {
        ReplayFindings { summary, engine: self.engine_name() }
    }

    fn timed_passes(&self) -> Option<usize> {
        Some(self.repeat.unwrap_or(1) as usize)
    }
}

impl Render for ReplayFindings {
    fn sections(&self) -> Vec<Section> {
        let EqualitySummary { matched, mismatched, known, engine_faults, .. } = self.summary;
        let shown = self.summary.mismatches.iter().take(SHOWN_MISMATCHES);
        let mut sections: Vec<_> = shown.map(mismatch_section).collect();
        sections.push(layout::cut_note(sections.len(), mismatched - known, "--json lists them"));

        let mut figures = Figures::default()
            .count(matched + mismatched, "transaction")
            .figure(matched, "matched")
            .figure(mismatched, "mismatched");
        if known > 0 {
            figures = figures.words(" (").figure(known, "in the baseline").words(")");
        }
        sections.push(figures.into());
        if engine_faults > 0 {
            sections.push(Section::note(format!(
                "The fast engine is at fault: {} matched only on the reference engine",
                counted(engine_faults, "transaction")
            )));
        }
        sections
    }
}

/// One mismatch, field by field.
pub fn mismatch_section(&Mismatch { block, index, hash, ref differences }: &Mismatch) -> Section {
    Section::Group {
        title: line!["Mismatch in ", TxPosition { block, index }, " (", Cell::code(hash), ")"],
        sections: vec![layout::differences(differences, "recorded", "replayed")],
    }
}

impl Workspace {
    /// Replays one transaction on the calling thread.
    pub fn replay(&self, tx: TxRef) -> Result<(EqualityRow, EqualitySummary), JobError> {
        let mut summary = EqualitySummary::default();
        let equality = Equality { engine: self.engine.fast(), ..Equality::default() };
        self.with_transaction_alone(tx, |subject| {
            let step = Executor::with_engine(equality.engine(), |executor| {
                equality.analyze(subject, executor, &mut summary)
            });
            Ok((step.map_err(|source| subject.failure(source))?.row, summary))
        })
    }
}
