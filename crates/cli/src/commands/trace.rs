use crate::{console::Console, names::NamesArgs};
use substate_analysis::trace::{CallFrame, Trace, Tracer};
use substate_jobs::{Study, Verdict, layout, studies::trace::TraceStudy};
use substate_model::TxRef;
use substate_report::{format::gas, print};

#[derive(Debug, clap::Args)]
#[command(after_help = TraceStudy::EXAMPLES)]
pub(crate) struct Args {
    /// A transaction's hash, or BLOCK:INDEX
    tx: TxRef,
    #[command(flatten)]
    study: TraceStudy,
    #[command(flatten)]
    names: NamesArgs,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let workspace = console.workspace();
        let trace = workspace.trace(self.tx, &self.study.options()?)?.trace;
        let printed = match self.names.resolve(&[])? {
            None => console.print(&trace, || describe(&trace)),
            Some(given) => {
                let named = workspace.name(self.tx, &given)?;
                let both = serde_json::json!({ "result": trace, "named": named });
                console.print(&both, || match self.study.tracer.unwrap_or_default() {
                    Tracer::Call => print(&layout::explanation(&named.explanation)),
                    Tracer::Prestate => print(&[layout::changes(&named.variables)]),
                    Tracer::Diff => print(&[layout::changes(&named.explanation.changes)]),
                    _ => describe(&trace),
                })
            }
        };
        printed.map(|()| Verdict::Pass)
    }
}

fn describe(trace: &Trace) -> String {
    match trace {
        Trace::Calls(outermost) => tree(outermost),
        _ => serde_json::to_string_pretty(trace).expect("a trace has only text keys"),
    }
}

fn tree(outermost: &CallFrame) -> String {
    let mut lines = Vec::new();
    let mut open = vec![(outermost, 0)];
    while let Some((frame, depth)) = open.pop() {
        let indent = "  ".repeat(depth);
        lines.push(format!("{indent}{}", call(frame)));
        lines.extend(frame.logs.iter().map(|log| {
            format!(
                "{indent}  LOG {}",
                log.topics.first().map(ToString::to_string).unwrap_or_default()
            )
        }));
        open.extend(frame.calls.iter().rev().map(|callee| (callee, depth + 1)));
    }
    lines.join("\n")
}

fn call(frame: &CallFrame) -> String {
    let mut parts = vec![frame.kind.to_owned()];
    parts.extend(frame.to.map(|address| format!("{address:#x}")));
    parts.extend(
        frame
            .input
            .get(..4)
            .filter(|_| !frame.kind.starts_with("CREATE"))
            .map(alloy_primitives::hex::encode_prefixed),
    );
    parts.extend(
        frame
            .value
            .filter(|value| !value.is_zero() && frame.kind != "DELEGATECALL")
            .map(|value| format!("with {value} wei")),
    );
    let execution_gas = frame.regular_gas_used.unwrap_or(frame.gas_used);
    parts.push(gas(execution_gas.to(), frame.state_gas_used.unwrap_or(0)));
    parts.extend(frame.error.clone());
    // The reason is the contract's own text, and must not drive the terminal.
    parts.extend(frame.revert_reason.as_ref().map(|reason| format!("{reason:?}")));
    parts.join(" ")
}
