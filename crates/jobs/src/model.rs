use crate::{Document, Job, JobError, Presentation, Render, Report, Run, Workspace, parse_address};
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, time::Instant};
use substate_fuzz::{Machine, Model, Recording};
use substate_model::{BlockRanges, Selection, StateKey, list, schema};
use substate_report::{Cell, Figures, File, Section, Table, format::counted};
use substate_scenario::Export;
use substate_symbols::Names;

const MAX_SEQUENCES: u16 = 1000;

/// Infer from recorded calls how some contracts are called: constraints, and state machines.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSpec {
    /// The contracts. Calls between them are inside the boundary, and are not modelled.
    #[arg(required = true, value_parser = parse_address, value_delimiter = ',')]
    #[serde(deserialize_with = "list")]
    #[schemars(with = "schema::List<schema::AddressText>")]
    pub address: Vec<Address>,
    /// The blocks to learn from.
    #[arg(long, value_name = "RANGE")]
    pub blocks: Option<BlockRanges>,
    /// Go on even if a closed range has blocks that are not recorded.
    #[arg(long)]
    #[serde(default)]
    pub allow_gaps: bool,
    /// Generate up to this many sequences of calls, as scenario files.
    #[arg(long, value_name = "N", requires = "scenarios")]
    #[schemars(range(min = 1, max = MAX_SEQUENCES))]
    pub sequences: Option<u16>,
    /// The same seed generates the same sequences.
    #[arg(long, value_name = "N", default_value_t = 0, requires = "scenarios")]
    #[serde(default)]
    pub seed: u64,
    /// Artifacts by address, to name slots, calls, events and reverts.
    #[arg(skip)]
    pub names: Option<Document<Names>>,
}

/// A model of how contracts are called, and its pictures.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ModelReport {
    /// What was inferred.
    #[serde(flatten)]
    pub model: Model,
    /// The state machines, for Graphviz.
    pub dot: String,
    /// The state machines, drawn as SVG.
    pub svg: String,
    /// Sequences of calls as scenario files, each of which expects what its calls do today.
    pub scenarios: Vec<String>,
    /// The values in those files that the archive does not settle, and that are guesses.
    #[serde(default)]
    pub assumed: Vec<String>,
}

impl ModelSpec {
    fn selected(&self) -> Selection {
        Selection {
            blocks: self.blocks.clone(),
            address: self.address.clone(),
            allow_gaps: self.allow_gaps,
            ..Selection::default()
        }
    }
}

impl Job for ModelSpec {
    const TYPE: &'static str = "model";
    const PRESENTATION: Presentation =
        Presentation { main_fields: &["address", "blocks"], main_columns: &[], is_test: false };

    type Findings = ModelReport;

    fn reads_history(&self) -> bool {
        true
    }

    fn check(&self, _: &Workspace, _: &BlockRanges) -> Result<(), JobError> {
        if self.address.is_empty() {
            return Err(JobError::invalid("address", "name a contract"));
        }
        if self.sequences.is_some_and(|count| !(1..=MAX_SEQUENCES).contains(&count)) {
            return Err(JobError::invalid("sequences", "sequences must be from 1 to 1,000"));
        }
        Ok(())
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report<ModelReport>, JobError> {
        let start = Instant::now();
        let plan = run.plan(&self.selected())?;
        let history = run.history(None)?;
        let recording = Recording::of(&self.address, None, &plan, &history)?;
        let model = Model::of(&recording);
        let names = self.names.as_deref().map_or_default(Names::symbols);
        let count = self.sequences.unwrap_or(0).into();

        let mut scenarios = Vec::new();
        let mut guesses = BTreeSet::new();
        for sequence in model.sequences(&recording, count, self.seed)? {
            let title = format!("Sequence {} of {:#x}", scenarios.len() + 1, self.address[0]);
            let trial = recording.trial(&sequence.steps);
            let guessed = sequence.guesses.iter().map(StateKey::to_string).collect();
            let export = Export::new(title, trial, &sequence.state, &names).with_guesses(guessed);
            scenarios.push(export.pinned()?);
            guesses.extend(sequence.guesses);
        }
        let assumed = guesses.iter().map(StateKey::to_string).collect();
        let report = ModelReport { dot: model.dot(), svg: model.svg(), scenarios, assumed, model };
        Ok(run.report::<Self>(report, true, start.elapsed().as_secs_f64(), &plan.missing))
    }
}

impl Render for ModelReport {
    fn sections(&self) -> Vec<Section> {
        let def_uses = self.model.def_uses.iter().map(|link| {
            [
                Cell::code(link.consumer),
                format!("word {}", link.argument).into(),
                Cell::code(link.producer),
                link.source.to_string().into(),
                link.calls.into(),
            ]
        });
        let orderings = (self.model.orderings.iter())
            .map(|order| [Cell::code(order.first), Cell::code(order.then), order.calls.into()]);
        let files = (1..).zip(&self.scenarios).map(|(number, content): (u32, _)| File {
            label: format!("Sequence {number}"),
            name: format!("sequence-{number}.yaml"),
            content: content.clone(),
        });
        let mut figures =
            Figures::default().words("From ").count(self.model.calls, "successful call");
        if !self.scenarios.is_empty() {
            figures = figures.words(", it made ").count(self.scenarios.len() as u64, "scenario");
        }

        let mut sections = vec![
            Section::Picture { title: "State machines".into(), svg: self.svg.clone() },
            Table::new("Values handed on", ["call", "takes as", "from", "its", "calls"], def_uses)
                .into(),
            Table::new("Order", ["first", "then", "calls"], orderings).into(),
        ];
        sections.extend(self.model.machines.iter().map(transitions));
        sections.extend([Section::Files { files: files.collect() }, figures.into()]);
        sections.push(Section::note(
            "It learns from at most the last 4,096 calls, in the last 256 blocks that have any.",
        ));
        if let Some(first) = self.assumed.first() {
            let values = counted(self.assumed.len() as u64, "value");
            sections.push(Section::note(format!(
                "They guess {values}, such as {first}; --json lists them."
            )));
        }
        sections
    }
}

fn transitions(machine: &Machine) -> Section {
    let rows = machine.transitions.iter().map(|edge| {
        [
            machine.states[edge.from].clone().into(),
            Cell::code(edge.function),
            machine.states[edge.to].clone().into(),
            edge.calls.into(),
        ]
    });
    Table::new(format!("States of {}", machine.title()), ["from", "call", "to", "calls"], rows)
        .into()
}
