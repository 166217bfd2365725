//! An analysis with its options and its report, and the job that runs any such one.

use crate::{
    Document, Job, JobError, Render, Report, Run, Task, Workspace,
    job::request_of,
    passes::{Passes, run_passes},
    source::ChainNode,
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned, de::Error};
use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
    time::Instant,
};
use substate_model::{BlockRanges, Selection};
use substate_replayer::{Analysis, Coverage, History};
use substate_report::{Figures, Section, format::levels};
use substate_rows::Columns;
use substate_symbols::{Names, Symbols};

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
    /// Whether it uses [`Context::symbols`]. Its command then has `--names`.
    const TAKES_NAMES: bool = false;
    /// Whether a cluster may run it.
    const RUNS_ON_WORKERS: bool = true;

    /// The fold over transactions. The schema of its row gives the columns of CSV and Parquet.
    type Analysis: Analysis<Row: JsonSchema>;
    /// The part of the report that is its own. The job fails if [`Analysis::findings`] counts any.
    type Findings: Serialize + DeserializeOwned + JsonSchema + Render;

    /// Checks the options, and sets the analysis up. It must be quick.
    fn analysis(&self, context: &Context<'_>) -> Result<Self::Analysis, JobError>;

    /// What the whole selection has come to.
    fn conclude(&self, analysis: &Self::Analysis, summary: Summary<Self>) -> Self::Findings;

    /// How many passes to make over the selection, if the report is to time each.
    fn timed_passes(&self) -> Option<usize> {
        None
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

/// What an analysis is set up from, besides its own options.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// What the job runs on.
    pub workspace: &'a Workspace,
    /// The transactions that it works on.
    pub selection: &'a Selection,
    /// The blocks that it sees.
    pub held: &'a BlockRanges,
    names: Option<&'a Names>,
    /// The source to ask, and the flag that interrupts that. Checking a job asks no node.
    node: Option<(&'a str, &'a Arc<AtomicBool>)>,
}

impl Context<'_> {
    /// All that a [`StateAt`](substate_replayer::StateAt) needs.
    pub fn history(&self) -> Result<History, JobError> {
        ChainNode::history(self.workspace, self.held.clone(), self.node)
    }

    /// The names of slots, calls, events and reverts, if any were given.
    pub fn symbols(&self) -> Option<Symbols> {
        self.names.map(Names::symbols)
    }
}

/// The job that runs a study.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StudyJob<S> {
    /// The study's own options.
    #[serde(flatten)]
    pub options: S,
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
    selection: Selection,
    /// The name of a configured node, to ask for state that the archive does not settle.
    source: Option<String>,
    /// Artifacts by address, to name slots, calls, events and reverts.
    names: Option<Document<Names>>,
}

impl<'de, S: Study> Deserialize<'de> for StudyJob<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Request { options, selection, source, names } = Request::deserialize(deserializer)?;
        if source.is_some() && !S::READS_HISTORY {
            return Err(D::Error::custom("unknown field `source`"));
        }
        if names.is_some() && !S::TAKES_NAMES {
            return Err(D::Error::custom("unknown field `names`"));
        }
        Ok(Self { options, selection, source, names })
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
                _ => true,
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
            let work = Figures::default().count(transactions, "transaction").words(" in ");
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
        Context { workspace, selection: &self.selection, held, names, node: None }
    }

    /// The request from which other machines can set up the same analysis, if they can.
    fn request_for_workers(&self, passes: usize) -> Option<crate::Json> {
        // Passes are repeated to time this machine, and only this machine knows where the node is.
        if !S::RUNS_ON_WORKERS || passes > 1 || self.source.is_some() {
            return None;
        }
        // A list may have millions of entries, and each task names its own.
        let selection = Selection { tx: Vec::new(), tx_list: Vec::new(), ..self.selection.clone() };
        let options = self.options.clone();
        Some(request_of(&Self { options, selection, source: None, names: self.names.clone() }))
    }
}

impl<S: Study> Job for StudyJob<S> {
    const TYPE: &'static str = S::NAME;
    const READS_HISTORY: bool = S::READS_HISTORY;

    type Findings = Covered<S::Findings>;

    fn columns() -> Option<Columns> {
        Some(Columns::of::<<S::Analysis as Analysis>::Row>())
    }

    fn selection(&self) -> Option<&Selection> {
        Some(&self.selection)
    }

    fn check(&self, workspace: &Workspace, held: &BlockRanges) -> Result<(), JobError> {
        ChainNode::check(self.source.as_deref(), workspace)?;
        self.options.analysis(&self.context(workspace, held)).map(drop)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report<Self::Findings>, JobError> {
        let held = run.held()?;
        let node = self.source.as_deref().map(|source| (source, run.cancel));
        let analysis =
            self.options.analysis(&Context { node, ..self.context(run.workspace, &held) })?;
        let timed_passes = self.options.timed_passes();
        let count = timed_passes.unwrap_or(1);
        let for_workers =
            run.workspace.cluster.as_ref().and_then(|_| self.request_for_workers(count));
        let passes = Passes { count, for_workers, reads_history: S::READS_HISTORY };
        let done = run_passes(&analysis, &self.selection, passes, run)?;

        let start = Instant::now();
        let passed = S::Analysis::findings(&done.last.summary) == 0;
        let found = self.options.conclude(&analysis, done.last.summary);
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
        Ok(report)
    }

    fn run_task(
        &self,
        task: &Task,
        workspace: &Workspace,
        cancel: &AtomicBool,
    ) -> Result<Vec<u8>, JobError> {
        let analysis = self.options.analysis(&self.context(workspace, task.held()))?;
        task.fold(&analysis, workspace, cancel)
    }
}
