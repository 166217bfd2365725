use crate::{
    Findings, JobError, Report, Run, Workspace,
    analysis::run_once,
    document::{Inline, inline},
    spec::Work,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use substate_analysis::trace::{
    MAX_STRUCT_LOG_BYTES, Named, Trace, TraceError, TraceOptions, Tracer, Tracing, check_options,
    trace,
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

/// A trace job has nothing to sum.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Traced {}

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
        run_once(&tracing, &self.selection, None, run, Findings::Trace, |_| Traced {})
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
    pub fn trace(&self, tx: TxRef, options: &TraceOptions) -> Result<Trace, JobError> {
        self.with_transaction(tx, |subject| {
            trace_within(subject, options, &mut { MAX_STRUCT_LOG_BYTES })
        })
    }
}

/// Traces a transaction on the calling thread, taking its struct logs out of `room_bytes`.
pub fn trace_within(
    subject: Subject<'_>,
    options: &TraceOptions,
    room_bytes: &mut u64,
) -> Result<Trace, JobError> {
    let traced = Executor::with_local(|executor| trace(subject, executor, options, room_bytes));
    traced.map_err(|error| match error {
        TraceError::State(source) => subject.failure(source).into(),
        refusal => JobError::invalid("config", refusal.to_string()),
    })
}
