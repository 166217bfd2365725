//! geth's call trace as text, with the names of common standards.

use alloy_primitives::{Log, hex};
use substate_analysis::trace::{CallFrame, CallLog};
use substate_model::Precompile;
use substate_report::format::gas;
use substate_symbols::Symbols;

/// Longer arguments are cut.
const CALL_CHARS: usize = 240;

enum Line<'a> {
    Call(&'a CallFrame),
    Log(&'a CallLog),
}

pub(crate) fn call_tree(outermost: &CallFrame) -> String {
    let symbols = Symbols::default().with_standards();
    let mut lines = Vec::new();
    let mut waiting = vec![(Line::Call(outermost), 0)];
    while let Some((line, depth)) = waiting.pop() {
        let text = match line {
            Line::Log(log) => event(log, &symbols),
            Line::Call(frame) => {
                waiting.extend(inside(frame).into_iter().rev().map(|line| (line, depth + 1)));
                call(frame, &symbols)
            }
        };
        lines.push("  ".repeat(depth) + &text);
    }
    lines.join("\n")
}

/// A frame's calls and logs, in the order in which it made them.
fn inside(frame: &CallFrame) -> Vec<Line<'_>> {
    let mut logs = frame.logs.iter().peekable();
    let mut lines = Vec::new();
    for (position, callee) in frame.calls.iter().enumerate() {
        while let Some(log) = logs.next_if(|log| log.position.to::<usize>() <= position) {
            lines.push(Line::Log(log));
        }
        lines.push(Line::Call(callee));
    }
    lines.extend(logs.map(Line::Log));
    lines
}

fn event(CallLog { address, topics, data, .. }: &CallLog, symbols: &Symbols) -> String {
    match symbols.event(&Log::new_unchecked(*address, topics.clone(), data.clone())) {
        Some(event) => format!("LOG {}", cut(event.show(&symbols.book))),
        None => format!("LOG {}", topics.first().map_or_default(ToString::to_string)),
    }
}

fn call(frame: &CallFrame, symbols: &Symbols) -> String {
    let mut parts = vec![frame.kind.to_owned()];
    parts.extend(frame.to.map(|address| format!("{address:#x}")));
    parts.extend(function(frame, symbols));
    if frame.kind != "DELEGATECALL"
        && let Some(value) = frame.value.filter(|value| !value.is_zero())
    {
        parts.push(format!("with {value} wei"));
    }
    let execution_gas = frame.regular_gas_used.unwrap_or(frame.gas_used);
    parts.push(gas(execution_gas.to(), frame.state_gas_used.unwrap_or(0)));
    if let Some(error) = &frame.error {
        parts.push(error.clone());
        let reason = frame.output.as_ref().and_then(|output| symbols.error(output));
        parts.extend(reason.map(|reason| cut(reason.show(&symbols.book))));
    }
    parts.join(" ")
}

fn function(frame: &CallFrame, symbols: &Symbols) -> Option<String> {
    let to = frame.to?;
    if frame.kind.starts_with("CREATE") {
        return None;
    }
    if let Some(precompile) = Precompile::at(to) {
        return Some(precompile.to_string());
    }
    match symbols.call(to, &frame.input, &[]) {
        Some((function, _)) => Some(cut(function.show(&symbols.book))),
        None => frame.input.get(..4).map(hex::encode_prefixed),
    }
}

fn cut(text: String) -> String {
    match text.char_indices().nth(CALL_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
