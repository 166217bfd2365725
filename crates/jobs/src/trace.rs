use crate::{
    Findings, JobError, Report, Run, Verdict, Workspace,
    analysis::run_once,
    document::{Inline, inline},
    spec::Work,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use substate_analysis::trace::{
    HeldTrace, Named, TraceError, TraceOptions, Tracer, Tracing, check_options, trace,
};
use substate_evm::Executor;
use substate_model::{Selection, TxRef};
use substate_replayer::Subject;
use substate_symbols::Names;

/// Traces transactions in geth's shapes, one in each row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TraceSpec {
    /// What to record: call, prestate, diff, four-byte or struct-logs.
    #[schemars(with = "Option<String>", example = &"call")]
    pub tracer: Option<Tracer>,
    /// Which transactions.
    #[serde(flatten)]
    pub selection: Selection,
    /// That tracer's settings, by geth's names.
    #[serde(deserialize_with = "inline")]
    #[schemars(with = "Option<Inline<Map<String, Value>>>")]
    pub config: Option<Map<String, Value>>,
    /// Artifacts by address, to name slots, calls, events and reverts.
    #[serde(deserialize_with = "inline")]
    #[schemars(with = "Option<Inline<Names>>")]
    pub names: Option<Names>,
}

/// What a trace job has done.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Traced {
    /// Transactions whose row has an `error` in place of a trace. Any at all fails the job.
    pub untraced: u64,
}

impl TraceSpec {
    /// The same request as geth takes it.
    pub fn options(&self) -> Result<TraceOptions, JobError> {
        let options =
            self.tracer.unwrap_or_default().options(self.config.clone().unwrap_or_default());
        options
            .and_then(|options| check_options(&options).map(|()| options))
            .map_err(|error| JobError::invalid("config", error.to_string()))
    }
}

impl Work for TraceSpec {
    fn selection(&self) -> Option<&Selection> {
        Some(&self.selection)
    }

    fn check(&self, _: &Workspace) -> Result<(), JobError> {
        self.options().map(drop)
    }

    fn run(&self, run: &mut Run<'_>) -> Result<Report, JobError> {
        let tracing =
            Tracing { options: self.options()?, symbols: self.names.as_ref().map(Names::symbols) };
        let conclude = |&untraced: &u64| Traced { untraced };
        let mut report = run_once(&tracing, &self.selection, None, run, Findings::Trace, conclude)?;
        if matches!(&report.findings, Findings::Trace(done) if done.found.untraced > 0) {
            report.verdict = Verdict::Fail;
        }
        Ok(report)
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
