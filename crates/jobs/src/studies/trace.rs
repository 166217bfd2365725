//! Traces in geth's shapes.

use crate::{Context, Document, JobError, Json, Render, Study, Workspace};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_analysis::trace::{
    HeldTrace, Named, TraceError, TraceOptions, Tracer, Tracing, check_options, trace,
};
use substate_evm::Executor;
use substate_model::TxRef;
use substate_replayer::Subject;
use substate_report::{Section, format::counted};
use substate_symbols::Names;

/// Trace transactions as geth would, one in each row.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct TraceStudy {
    /// `call`, `prestate`, `diff`, `four-byte` or `struct-logs`; geth's names work too. The default
    /// is `call`.
    #[arg(long, value_name = "NAME")]
    #[schemars(with = "Option<String>", example = &"call")]
    pub tracer: Option<Tracer>,
    /// The settings of that tracer, by geth's names.
    #[arg(long, value_name = "JSON", value_parser = parse_config)]
    pub config: Option<Document<Json>>,
}

fn parse_config(text: &str) -> serde_json::Result<Document<Json>> {
    serde_json::from_str::<Json>(text).map(Document::from)
}

/// What a trace job has done.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Traced {
    /// Transactions whose row has an `error` in place of a trace. Any at all fails the job.
    #[serde(default)]
    pub untraced: u64,
}

impl TraceStudy {
    /// The same options as geth takes them.
    pub fn options(&self) -> Result<TraceOptions, JobError> {
        let config = self.config.as_deref().cloned().unwrap_or_default();
        let options = self.tracer.unwrap_or_default().options(config);
        options
            .and_then(|options| check_options(&options).map(|()| options))
            .map_err(|error| JobError::invalid("config", error.to_string()))
    }
}

impl Study for TraceStudy {
    const NAME: &'static str = "trace";
    const EXAMPLES: &'static str = r#"Examples:
  substate trace 19426587:0
  substate trace 19426587:0 --abi erc20.json
  substate trace 19426587:0 --config '{"withLog": true}' --json
  substate trace 19426587:0 --tracer struct-logs --config '{"enableMemory": true}'"#;
    const TAKES_NAMES: bool = true;
    /// A worker holds the rows of a whole shard in memory.
    const RUNS_ON_WORKERS: bool = false;

    type Analysis = Tracing;
    type Findings = Traced;

    fn analysis(&self, context: &Context<'_>) -> Result<Tracing, JobError> {
        Ok(Tracing { options: self.options()?, symbols: context.symbols() })
    }

    fn conclude(&self, _: &Tracing, untraced: u64) -> Traced {
        Traced { untraced }
    }
}

impl Render for Traced {
    fn sections(&self) -> Vec<Section> {
        let mut sections = vec![Section::note("Each row has the trace of one transaction.")];
        if self.untraced > 0 {
            let rows = counted(self.untraced, "row");
            sections.push(Section::note(format!("With an error in place of a trace: {rows}")));
        }
        sections
    }
}

impl Workspace {
    /// A transaction by the names in some artifacts.
    pub fn name(&self, tx: TxRef, names: &Names) -> Result<Named, JobError> {
        self.with_transaction(tx, |subject| {
            let named =
                Executor::with_local(|executor| Named::of(subject, &names.symbols(), executor));
            Ok(named.map_err(|source| subject.failure(source))?)
        })
    }

    /// What geth's `debug_traceTransaction` answers.
    pub fn trace(&self, tx: TxRef, options: &TraceOptions) -> Result<HeldTrace, JobError> {
        self.with_transaction(tx, |subject| trace_subject(subject, options))
    }
}

/// Traces a transaction on the calling thread.
pub fn trace_subject(subject: Subject<'_>, options: &TraceOptions) -> Result<HeldTrace, JobError> {
    let traced = Executor::with_local(|executor| trace(subject, executor, options));
    traced.map_err(|error| match error {
        TraceError::State(source) => subject.failure(source).into(),
        refusal => JobError::invalid("config", refusal.to_string()),
    })
}
