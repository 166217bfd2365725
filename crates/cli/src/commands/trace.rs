use crate::{
    call_tree::call_tree,
    console::{Console, INTERRUPTED},
    files::Documents,
    names::NamesArgs,
    selection::NodeArgs,
};
use serde_json::json;
use substate_analysis::trace::{Trace, TraceRow, Tracer};
use substate_jobs::{
    JobType, Json, RuleOptions, Study, StudyJob, Verdict, layout, studies::trace::TraceStudy,
};
use substate_model::TxRef;
use substate_report::print;

#[derive(Debug, clap::Args)]
#[command(after_help = TraceStudy::EXAMPLES)]
pub(crate) struct Args {
    /// A transaction's hash, or BLOCK:INDEX
    tx: TxRef,
    #[command(flatten)]
    study: TraceStudy,
    #[command(flatten)]
    rules: RuleOptions,
    #[command(flatten)]
    node: NodeArgs,
    #[command(flatten)]
    names: NamesArgs,
}

impl Args {
    pub(super) fn run(mut self, console: &Console) -> eyre::Result<Verdict> {
        let mut workspace = console.workspace();
        let tracer = self.study.tracer.unwrap_or_default();
        // geth leaves logs out unless it is asked, and a reader expects them.
        if tracer == Tracer::Call && self.study.config.is_none() && !console.is_json() {
            self.study.config = Some(Json::from_iter([("withLog".into(), true.into())]).into());
        }
        let mut request: Json = serde_json::from_value(json!(self.rules))?;
        let documents = Documents::read_into(&mut request)?;
        let job = StudyJob {
            options: self.study,
            source: self.node.add_to(&mut workspace),
            names: self.names.resolve(&[])?.map(Into::into),
            ..documents.blame(JobType::read::<StudyJob<TraceStudy>>(&request))?
        };
        let row = documents.blame(job.row_of(self.tx, &workspace, &INTERRUPTED))?;
        let Some(held) = &row.result else { eyre::bail!(row.error.unwrap_or_default()) };
        for guess in &row.assumed {
            tracing::warn!("{guess} is not known, and is taken for a new one");
        }

        let text = || describe(&row, &held.trace, tracer);
        if row.named.is_none() && row.diff.is_none() {
            console.print(held, text)?;
        } else {
            let mut parts = json!({ "result": held, "named": row.named, "diff": row.diff });
            parts.as_object_mut().expect("it is one").retain(|_, part| !part.is_null());
            console.print(&parts, text)?;
        }
        Ok(Verdict::Pass)
    }
}

fn describe(row: &TraceRow, trace: &Trace, tracer: Tracer) -> String {
    if let Some(diff) = &row.diff {
        return print(&layout::call_diff(diff));
    }
    match (&row.named, tracer, trace) {
        (Some(named), Tracer::Call, _) => print(&layout::explanation(&named.explanation)),
        (Some(named), Tracer::Prestate, _) => print(&[layout::changes(&named.variables)]),
        (Some(named), Tracer::Diff, _) => print(&[layout::changes(&named.explanation.changes)]),
        (_, _, Trace::Calls(outermost)) => call_tree(outermost),
        _ => serde_json::to_string_pretty(trace).expect("a trace has only text keys"),
    }
}
