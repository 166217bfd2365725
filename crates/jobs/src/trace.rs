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
    MAX_STRUCT_LOG_BYTES, Trace, TraceError, TraceOptions, Tracer, Tracing, check_options, trace,
};
use substate_model::{Selection, TxRef};
use substate_replayer::Subject;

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
        run_once(&Tracing(self.options()?), &self.selection, None, run, Findings::Trace, |_| {
            Traced {}
        })
    }
}

impl Workspace {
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
    let traced = substate_evm::Executor::with_local(|executor| {
        trace(subject, executor, options, room_bytes)
    });
    traced.map_err(|error| match error {
        TraceError::State(source) => subject.failure(source).into(),
        refusal => JobError::invalid("config", refusal.to_string()),
    })
}
