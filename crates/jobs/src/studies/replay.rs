//! Replay with its equality check.

use crate::{Context, Document, JobError, Presentation, Render, Study, Workspace, layout};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_engines::{EngineCheck, Evm2, OtherEvm, TestRunner};
use substate_evm::{Engine, Executor};
use substate_model::{TxPosition, TxRef};
use substate_replayer::{
    Analysis, Equality, EqualityRow, EqualitySummary, Mismatch, TraceComparison, TraceStep,
};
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
    /// Make this many passes, and time each. Only code and its translated paths outlive a pass.
    #[arg(long, value_name = "N")]
    #[schemars(range(min = 1, max = MAX_REPEAT))]
    pub repeat: Option<u32>,
    /// `fast`, revm's own loop as `reference`, or `evm2`. The default is `fast`, and with a baseline `reference`.
    #[arg(long, value_name = "NAME")]
    pub engine: Option<EngineName>,
    /// Replay on a program that runs state tests, such as 'evm statetest'. A request to a server gives
    /// the name that its configuration has for one.
    #[arg(long, value_name = "COMMAND")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine_command: Option<String>,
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
    /// revm's own loop. It has the same precompiles as `fast`.
    Reference,
    /// evm2, another implementation of the EVM.
    Evm2,
    /// The program that `engine_command` names.
    Command,
}

fn unknown_engine(_: &str) -> String {
    "the engines are fast, reference and evm2; another program is --engine-command".into()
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
        match self.engine {
            Some(name) => name,
            None if self.engine_command.is_some() => EngineName::Command,
            None if self.baseline.is_some() => EngineName::Reference,
            None => EngineName::Fast,
        }
    }

    fn other_evm(&self, workspace: &Workspace) -> Result<Option<OtherEvm>, JobError> {
        let refuse = |problem: &str| Err(JobError::invalid("engine_command", problem));
        match (self.engine_name(), &self.engine_command) {
            (EngineName::Command, Some(command)) => {
                match TestRunner::new(workspace.engine_commands.resolve(command)?) {
                    Some(runner) => Ok(Some(OtherEvm::Program(runner))),
                    None => {
                        refuse("a command is a program and its arguments, with each quote closed")
                    }
                }
            }
            (EngineName::Command, None) => refuse("name the program with --engine-command"),
            (_, Some(_)) => refuse("give either --engine or --engine-command"),
            (EngineName::Evm2, None) => Ok(Some(OtherEvm::Evm2(Evm2::default()))),
            (EngineName::Fast | EngineName::Reference, None) => Ok(None),
        }
    }
}

impl Study for Replay {
    const NAME: &'static str = "replay";
    const EXAMPLES: &'static str = "\
Examples:
  substate replay
  substate replay --blocks 15M-16M --kind call
  substate replay --tx 19426587:0
  substate replay --sample 100000 --baseline accepted.json --junit replay.xml
  substate replay --engine evm2
  substate replay --sample 1000 --engine-command 'evm statetest'";
    const PRESENTATION: Presentation = Presentation {
        main_fields: &["blocks", "address", "engine"],
        main_columns: &["block", "index", "hash", "gas", "matched", "differences", "skipped"],
        is_test: true,
    };

    type Analysis = EngineCheck;
    type Findings = ReplayFindings;

    fn analysis(&self, context: &Context<'_>) -> Result<EngineCheck, JobError> {
        if self.repeat.is_some_and(|passes| !(1..=MAX_REPEAT).contains(&passes)) {
            let problem = format!("repeat must be from 1 to {MAX_REPEAT}");
            return Err(JobError::invalid("repeat", problem));
        }
        let earlier =
            self.baseline.iter().flat_map(|old| old.mismatches.iter().chain(&old.known_mismatches));
        let known =
            earlier.flat_map(|old| old.differences.iter().map(|found| (old.hash, found.clone())));
        let is_fast = self.engine_name() == EngineName::Fast;
        let equality = Equality {
            engine: Engine { is_fast, ..context.workspace.engine },
            fail_fast: self.fail_fast,
            known: known.collect(),
        };
        Ok(EngineCheck { equality, other: self.other_evm(context.workspace)? })
    }

    fn runs_on_workers(&self) -> bool {
        self.engine_command.is_none()
    }

    fn require_work(summary: &EqualitySummary) -> Result<(), JobError> {
        if summary.matched + summary.mismatched > 0 {
            return Ok(());
        }
        let reasons = Vec::from_iter(summary.skips.keys().map(String::as_str)).join("; ");
        Err(JobError::invalid(
            "engine",
            format!("no selected transaction could be replayed: {reasons}"),
        ))
    }

    fn conclude(&self, _: &EngineCheck, summary: EqualitySummary) -> ReplayFindings {
        ReplayFindings { summary, engine: self.engine_name() }
    }

    fn timed_passes(&self) -> Option<usize> {
        Some(self.repeat.unwrap_or(1) as usize)
    }
}

impl Render for ReplayFindings {
    fn sections(&self) -> Vec<Section> {
        let EqualitySummary { matched, mismatched, known, engine_faults, skipped, .. } =
            self.summary;
        let shown = self.summary.mismatches.iter().take(SHOWN_MISMATCHES);
        let mut sections: Vec<_> = shown.map(mismatch_section).collect();
        sections.push(layout::cut_note(sections.len(), mismatched - known, "--json lists them"));

        let mut figures = Figures::default()
            .count(matched + mismatched + skipped, "transaction")
            .of_rows("")
            .figure(matched, "matched")
            .of_rows("matched = true")
            .figure(mismatched, "mismatched")
            .of_rows("matched = false and skipped = null");
        if known > 0 {
            figures = figures.words(" (").figure(known, "in the baseline").words(")");
        }
        if skipped > 0 {
            figures = figures.figure(skipped, "skipped").of_rows("skipped != null");
        }
        sections.push(figures.into());
        for (reason, count) in &self.summary.skips {
            let transactions = Cell::from(counted(*count, "transaction"))
                .of_rows(layout::equals("skipped", Some(reason)));
            sections.push(Section::note(line!["Skipped ", transactions, format!(": {reason}")]));
        }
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
pub fn mismatch_section(mismatch: &Mismatch) -> Section {
    let &Mismatch { block, index, hash, .. } = mismatch;
    let mut sections = vec![layout::differences(&mismatch.differences, "recorded", "replayed")];
    sections.extend(mismatch.traces.as_ref().map(trace_section));
    Section::Group {
        title: line!["Mismatch in ", TxPosition { block, index }, " (", Cell::code(hash), ")"],
        sections,
    }
}

fn trace_section(comparison: &TraceComparison) -> Section {
    let describe = |step: &Option<TraceStep>| match step {
        None => "its trace has ended".to_owned(),
        Some(TraceStep { pc, op, gas, depth, stack_size, top }) => {
            let top = top.map_or_default(|value| format!(", top {value:#x}"));
            format!(
                "{op} at pc {pc}, depth {depth}, {gas} gas left, {stack_size} on the stack{top}"
            )
        }
    };
    match comparison {
        TraceComparison::Differ { step, reference, tested } => Section::Note {
            lines: vec![
                format!("The traces first differ at step {step}, counted from 0:").into(),
                line!["  reference  ", Cell::Old(describe(reference))],
                line!["  tested     ", Cell::New(describe(tested))],
            ],
        },
        TraceComparison::Agree { steps } => Section::note(format!(
            "The traces agree in all {}, so the difference is in what no step shows.",
            counted(*steps, "step")
        )),
        TraceComparison::NotMade { reason } => {
            Section::note(format!("The traces were not compared in full: {reason}."))
        }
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
