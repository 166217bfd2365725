//! An analysis with its options and its report, and the job that runs any such one.

use crate::{
    Context, Document, Job, JobError, Json, Presentation, Render, Report, RuleOptions, Run, Task,
    Workspace,
    job::{fields_of, request_of},
    passes::{Analyzed, Passes, pass_so_far, run_passes},
    source::ChainNode,
    studies::trace::TraceStudy,
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned, de::Error};
use serde_json::json;
use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
    time::Instant,
};
use substate_model::{BlockRanges, Selection};
use substate_replayer::{Analysis, Coverage};
use substate_report::{Figures, Section, format::levels};
use substate_rows::Columns;
use substate_symbols::Names;

/// An analysis as a command and as a type of job.
///
/// The type that implements it holds the analysis's own options, each declared once: as a flag, and
/// as a field of a request. Its doc comments are the help and the API's description. A selection,
/// rows, progress, checkpoints and the cluster come with it.
pub trait Study:
    clap::Args + Clone + Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static
{
    /// The name of its command, and the `type` of its requests.
    const NAME: &'static str;
    /// What its help ends with.
    const EXAMPLES: &'static str = "";
    /// Whether it uses [`Context::history`]. Its command then has `--rpc`, and a request `source`.
    const READS_HISTORY: bool = false;
    /// Whether it uses [`Context::proposal`]. Its command then has `--to`, `--schedule` and their like.
    const TAKES_RULES: bool = false;
    /// Whether it uses [`Context::symbols`]. Its command then has `--names`.
    const TAKES_NAMES: bool = false;
    /// What the web page shows first.
    const PRESENTATION: Presentation = Presentation::PLAIN;

    /// The fold over transactions. The schema of its row gives the columns of CSV and Parquet.
    type Analysis: Analysis<Row: JsonSchema>;
    /// The part of the report that is its own. The job fails if [`Analysis::findings`] counts any.
    type Findings: Serialize + DeserializeOwned + JsonSchema + Render;

    /// Checks the options, and sets the analysis up. It must be quick.
    fn analysis(&self, context: &Context<'_>) -> Result<Self::Analysis, JobError>;

    /// What the whole selection has come to.
    fn conclude(&self, analysis: &Self::Analysis, summary: Summary<Self>) -> Self::Findings;

    /// Whether these options need blocks beyond the selected ones, even where no rules are given.
    fn needs_history(&self) -> bool {
        Self::READS_HISTORY
    }

    /// Whether a cluster may run it with these options.
    fn runs_on_workers(&self) -> bool {
        true
    }

    /// Fails if a run that has gone through its selection has tested nothing all the same.
    fn require_work(_summary: &Summary<Self>) -> Result<(), JobError> {
        Ok(())
    }

    /// How many passes to make over the selection, if the report is to time each.
    fn timed_passes(&self) -> Option<usize> {
        None
    }

    /// How to trace a row's transaction as these options ran it. They may add to the job's `rules`.
    fn retrace(&self, _row: &Json, _rules: &mut RuleOptions) -> TraceStudy {
        TraceStudy::default()
    }

    /// The files that options of the command alone ask for. Those have `#[serde(skip)]`.
    fn files(
        &self,
        _findings: &Self::Findings,
        _workspace: &Workspace,
        _selection: &Selection,
    ) -> Result<Vec<OutputFile>, JobError> {
        Ok(Vec::new())
    }
}

/// What a study's analysis knows at the end.
pub type Summary<S> = <<S as Study>::Analysis as Analysis>::Summary;

/// A file that a command writes besides its report.
#[derive(Clone, Debug)]
pub struct OutputFile {
    /// Where it goes.
    pub path: PathBuf,
    /// Its text.
    pub content: String,
}

impl OutputFile {
    /// A graph, in the form that the file's name asks for.
    pub fn graph(
        path: &Path,
        dot: impl FnOnce() -> String,
        svg: impl FnOnce() -> String,
    ) -> Result<Self, JobError> {
        let content = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("dot" | "gv") => dot(),
            Some("svg") => svg(),
            _ => {
                let problem =
                    format!("{}: a graph's file name ends in .dot or .svg", path.display());
                return Err(JobError::invalid("graph", problem));
            }
        };
        Ok(Self { path: path.to_owned(), content })
    }
}

/// The job that runs a study.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StudyJob<S> {
    /// The study's own options.
    #[serde(flatten)]
    pub options: S,
    /// Other rules, or other state, than history's.
    #[serde(flatten)]
    pub rules: RuleOptions,
    /// The transactions to work on.
    #[serde(flatten)]
    pub selection: Selection,
    /// The name of a configured node, to ask for state that the archive does not settle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Artifacts by address, to name slots, calls, events and reverts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<Document<Names>>,
}

/// Every field that a study's request could have.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Request<S> {
    #[serde(flatten)]
    options: S,
    #[serde(flatten)]
    rules: RuleOptions,
    #[serde(flatten)]
    selection: Selection,
    /// The name of a configured node, to ask for state that the archive does not settle.
    source: Option<String>,
    /// Artifacts by address, to name slots, calls, events and reverts.
    names: Option<Document<Names>>,
}

impl<'de, S: Study> Deserialize<'de> for StudyJob<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Request { options, rules, selection, source, names } =
            Request::deserialize(deserializer)?;
        if !S::TAKES_RULES
            && let Some(field) = rules.first_given()
        {
            return Err(D::Error::custom(format!("unknown field `{field}`")));
        }
        if source.is_some() && !S::READS_HISTORY {
            return Err(D::Error::custom("unknown field `source`"));
        }
        if names.is_some() && !S::TAKES_NAMES {
            return Err(D::Error::custom("unknown field `names`"));
        }
        Ok(Self { options, rules, selection, source, names })
    }
}

impl<S: Study> JsonSchema for StudyJob<S> {
    fn schema_name() -> Cow<'static, str> {
        S::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Request::<S>::json_schema(generator);
        if let Some(description) = S::json_schema(generator).remove("description") {
            schema.insert("description".into(), description);
        }
        if let Some(properties) = schema.get_mut("properties").and_then(|own| own.as_object_mut()) {
            properties.retain(|name, _| match name.as_str() {
                "source" => S::READS_HISTORY,
                "names" => S::TAKES_NAMES,
                name => S::TAKES_RULES || !RuleOptions::FIELDS.contains(&name),
            });
        }
        schema
    }
}

/// The findings of a study, with what they cover.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Covered<Found> {
    /// What was run, in one pass.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// What the analysis made of it.
    #[serde(flatten)]
    pub found: Found,
    /// Whether the analysis ended the run before the end of the selection.
    #[serde(default)]
    pub stopped: bool,
    /// The seconds of each pass, if the passes are timed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passes: Vec<f64>,
}

impl<Found: Render> Render for Covered<Found> {
    fn sections(&self) -> Vec<Section> {
        let mut sections = self.found.sections();
        if self.stopped {
            sections.push(Section::note("It stopped there, before the end of the selection."));
        }
        let levels = levels(&self.coverage.verification, "transaction");
        sections.push(Section::note(format!("The records were checked against: {levels}")));
        sections
    }

    fn timing(&self, seconds: f64) -> Vec<Section> {
        let Coverage { transactions, gas, .. } = self.coverage;
        if self.passes.len() <= 1 {
            let work =
                Figures::default().count(transactions, "transaction").of_rows("").words(" in ");
            return vec![work.speed(transactions, gas, seconds).into()];
        }
        let pass = |(number, seconds): (u32, &f64)| {
            let figures = Figures::default().words(format!("Pass {number}: "));
            Section::note(substate_report::print(&[figures
                .speed(transactions, gas, *seconds)
                .into()]))
        };
        (1..).zip(&self.passes).map(pass).collect()
    }
}

impl<S: Study> StudyJob<S> {
    fn context<'a>(&'a self, workspace: &'a Workspace, held: &'a BlockRanges) -> Context<'a> {
        let names = self.names.as_deref();
        Context {
            workspace,
            selection: &self.selection,
            held,
            forks: None,
            rules: &self.rules,
            names,
            node: None,
        }
    }

    /// Its analysis, which may ask its node until `cancel` is set.
    pub(crate) fn analysis(
        &self,
        workspace: &Workspace,
        held: &BlockRanges,
        cancel: &Arc<AtomicBool>,
    ) -> Result<S::Analysis, JobError> {
        let node = self.source.as_deref().map(|source| (source, cancel));
        self.options.analysis(&Context { node, ..self.context(workspace, held) })
    }

    fn report(
        &self,
        analysis: &S::Analysis,
        done: Analyzed<Summary<S>>,
        run: &Run<'_>,
    ) -> Report<Covered<S::Findings>> {
        let start = Instant::now();
        let timed_passes = self.options.timed_passes();
        let passed = S::Analysis::findings(&done.last.summary) == 0;
        let found = self.options.conclude(analysis, done.last.summary);
        let mut seconds = done.seconds.iter().sum();
        if timed_passes.is_none() {
            seconds += start.elapsed().as_secs_f64();
        }
        let findings = Covered {
            coverage: done.last.coverage,
            found,
            stopped: done.last.stopped,
            passes: timed_passes.map_or_default(|_| done.seconds),
        };
        let mut report = run.report::<Self>(findings, passed, seconds, &done.missing);
        report.versions.engine = analysis.engine().label();
        report
    }

    /// The request from which other machines can set up the same analysis, if they can.
    fn request_for_workers(&self, passes: usize) -> Option<Json> {
        // Passes are repeated to time this machine, and only this machine knows where the node is.
        if !self.options.runs_on_workers() || passes > 1 || self.source.is_some() {
            return None;
        }
        // A list may have millions of entries, and each task names its own.
        let selection = Selection { tx: Vec::new(), tx_list: Vec::new(), ..self.selection.clone() };
        let options = self.options.clone();
        let rules = self.rules.clone();
        let names = self.names.clone();
        Some(request_of(&Self { options, rules, selection, source: None, names }))
    }
}

impl<S: Study> Job for StudyJob<S> {
    const TYPE: &'static str = S::NAME;
    const PRESENTATION: Presentation = S::PRESENTATION;

    type Findings = Covered<S::Findings>;

    fn columns() -> Option<Columns> {
        Some(Columns::of::<<S::Analysis as Analysis>::Row>())
    }

    fn selection(&self) -> Option<&Selection> {
        Some(&self.selection)
    }

    fn reads_history(&self) -> bool {
        self.options.needs_history() || self.rules.first_given().is_some()
    }

    fn check(&self, workspace: &Workspace, held: &BlockRanges) -> Result<(), JobError> {
        ChainNode::check(self.source.as_deref(), workspace)?;
        self.options.analysis(&self.context(workspace, held)).map(drop)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report<Self::Findings>, JobError> {
        let held = run.held()?;
        let analysis = self.analysis(run.workspace, &held, run.cancel)?;
        let count = self.options.timed_passes().unwrap_or(1);
        let for_workers =
            run.workspace.cluster.as_ref().and_then(|_| self.request_for_workers(count));
        let passes = Passes { count, for_workers, reads_history: self.reads_history() };
        let done = run_passes(&analysis, &self.selection, passes, run)?;
        S::require_work(&done.last.summary)?;
        Ok(self.report(&analysis, done, run))
    }

    fn so_far(&self, run: &mut Run<'_>) -> Result<Option<Report<Self::Findings>>, JobError> {
        let analysis = self.options.analysis(&self.context(run.workspace, &run.held()?))?;
        Ok(pass_so_far::<S::Analysis>(run)?.map(|done| self.report(&analysis, done, run)))
    }

    fn what_if(&self, row: &Json) -> Option<Json> {
        let mut rules = self.rules.clone();
        let options = self.options.retrace(row, &mut rules);
        let mut fields = fields_of(&options);
        fields.extend(fields_of(&rules));
        fields.retain(|_, value| !value.is_null() && *value != false);
        if fields.is_empty() {
            return None;
        }
        fields.extend(self.source.iter().map(|source| ("source".into(), json!(source))));
        fields.extend(self.names.iter().map(|names| ("names".into(), json!(names))));
        Some(fields)
    }

    fn run_task(
        &self,
        task: &Task,
        workspace: &Workspace,
        cancel: &AtomicBool,
    ) -> Result<Vec<u8>, JobError> {
        let context = Context { forks: Some(&task.forks), ..self.context(workspace, &task.held) };
        task.fold(&self.options.analysis(&context)?, workspace, cancel)
    }
}
