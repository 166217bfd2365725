//! Laying findings out as sections, and the pieces that several reports share.

use substate_analysis::{OtherGas, trace::CallDiff};
use substate_model::{BlockRange, Difference, abridge};
use substate_report::{Cell, Section, Table, format, line};
use substate_symbols::{CallLine, Change, Explanation};

const SHOWN_EFFECTS: usize = 10;

/// Findings that can be laid out. The terminal and the web page both draw the result.
pub trait Render {
    /// What was found.
    fn sections(&self) -> Vec<Section>;

    /// How fast that went, given the wall time of the job.
    fn timing(&self, _seconds: f64) -> Vec<Section> {
        Vec::new()
    }
}

/// The filter for the rows in which a column has a value, or has none.
pub fn equals(column: &str, value: Option<impl ToString>) -> String {
    let Some(text) = value.map(|value| value.to_string()) else {
        return format!("{column} = null");
    };
    match text.contains(|letter: char| !letter.is_alphanumeric() && letter != '_') {
        true => format!("{column} = {}", serde_json::Value::from(text)),
        false => format!("{column} = {text}"),
    }
}

/// What a report says if one of its tables has forgotten rows.
pub fn pruning_note(is_pruned: bool) -> Section {
    let line =
        "A table outgrew its bound and forgot its lighter rows, so its counts may be too low.";
    Section::Note { lines: if is_pruned { vec![line.into()] } else { Vec::new() } }
}

/// What a report says if it shows only the first of some groups.
pub fn cut_note(shown: usize, all: u64, where_to_look: &str) -> Section {
    let mut lines = Vec::new();
    if let unshown @ 1.. = all.saturating_sub(shown as u64) {
        lines.push(format!("... and {} more; {where_to_look}", format::number(unshown)).into());
    }
    Section::Note { lines }
}

/// What a report says of the blocks that were asked for, and that the archive lacks.
pub fn missing_note(missing: &[BlockRange]) -> Section {
    let mut lines = Vec::new();
    if !missing.is_empty() {
        lines.push(format!("Not in the archive: blocks {}", abridge(missing)).into());
    }
    Section::Note { lines }
}

/// Each field that differs, with its two values under the names of the two sides.
pub(crate) fn differences(differences: &[Difference], old_side: &str, new_side: &str) -> Section {
    let rows = differences.iter().flat_map(|Difference { field, recorded, replayed }| {
        [
            [Cell::code(field), old_side.into(), Cell::Old(recorded.clone())],
            ["".into(), new_side.into(), Cell::New(replayed.clone())],
        ]
    });
    Table::bare(rows).into()
}

/// The sum that gives the gas of the receipts. `instruction_column` has a row's part of the first.
pub(crate) fn gas_sum(instructions: u64, instruction_column: &str, other: &OtherGas) -> Section {
    let &OtherGas { intrinsic, precompiles, state, code_deposit, burnt, floor, refund } = other;
    let parts = [
        ("instructions", instructions, instruction_column),
        ("intrinsic", intrinsic, "other_gas.intrinsic"),
        ("precompiles", precompiles, "other_gas.precompiles"),
        ("new state", state, "other_gas.state"),
        ("code deposit", code_deposit, "other_gas.code_deposit"),
        ("burnt by faults", burnt, "other_gas.burnt"),
        ("calldata floor", floor, "other_gas.floor"),
    ];
    let used = parts.iter().map(|(_, gas, _)| gas).sum::<u64>().saturating_sub(refund);
    let parts = parts.into_iter().chain([("less refunds", refund, "other_gas.refund")]);
    let rows = parts.map(|(label, gas, column)| {
        [label.into(), Cell::Gas(gas).of_rows(format!("{column} > 0"))]
    });
    let table = Table::bare(rows.chain([["used".into(), Cell::Gas(used).of_rows("")]]));
    Table { title: "Gas".into(), ..table }.with_bars(1).into()
}

/// A row for each value, with only one side where it has not changed.
pub fn changes(changes: &[Change]) -> Section {
    let row = |change: &Change| {
        let Change { before, after, .. } = change.clone();
        let value = match before == after {
            true => Cell::Code(after),
            false => line![Cell::Old(before), " -> ", Cell::New(after)],
        };
        [Cell::Code(change.title()), value]
    };
    Table::bare(changes.iter().map(row)).into()
}

/// The calls and events of a run, and what it changed.
pub fn explanation(explanation: &Explanation) -> Vec<Section> {
    let mut lines: Vec<_> = explanation.calls.iter().map(call).collect();
    if explanation.unlisted_calls > 0 {
        lines.push(format!("and {} more calls", format::number(explanation.unlisted_calls)).into());
    }
    lines.extend(explanation.events.iter().map(|event| Cell::Code(format!("emits {event}"))));
    let mut sections = vec![Section::Note { lines }, changes(&explanation.changes)];
    sections.retain(|section| !section.is_empty());
    sections
}

fn call(line: &CallLine) -> Cell {
    let indent = "  ".repeat(line.depth);
    let mut text = match line.depth {
        0 => format!("{} calls {}", line.from, line.call),
        _ if line.is_delegated => format!("{indent}delegates to {}", line.call),
        _ if line.call.starts_with("new ") => format!("{indent}{}", line.call),
        _ => format!("{indent}calls {}", line.call),
    };
    if line.value != "0" {
        text += &format!(" with {} wei", line.value);
    }
    if !line.result.is_empty() {
        text += &format!(" {} {}", if line.succeeded { "->" } else { "fails:" }, line.result);
    }
    Cell::Code(format!("{text} {}", format::gas(line.gas_used, line.state_gas)))
}

/// Two call trees side by side, from the first call that differs, under its callers.
pub fn call_diff(diff: &CallDiff) -> Vec<Section> {
    let pair = |position: usize| {
        let pair = &diff.calls[position];
        let mark = match pair.differs {
            _ if Some(position) == diff.first_difference => ">",
            true => "*",
            false => "",
        };
        [
            mark.into(),
            pair.before.as_ref().map(brief_call).into(),
            pair.after.as_ref().map(brief_call).into(),
        ]
    };
    let first = diff.first_difference.unwrap_or(0);
    let callers = if diff.calls.is_empty() { Vec::new() } else { diff.callers_of(first) };
    let passed_over = (first - callers.len()) as u64;
    let rows = callers.into_iter().chain(first..diff.calls.len()).map(pair);

    let mut lines = vec![Cell::from(match diff.first_difference {
        Some(_) => "> is the first call to differ in more than its gas, and * marks the others.",
        None if diff.effects.is_empty() => "Nothing differs but gas.",
        None => "The calls differ only in their gas, but the effects differ.",
    })];
    if passed_over > 0 {
        lines.push(
            format!(
                "Not shown: {} that came before it.",
                format::counted(passed_over, "equal call")
            )
            .into(),
        );
    }
    if diff.is_cut {
        lines.push("Only the first 2,000 calls of each run are compared.".into());
    }
    let shown = diff.effects.len().min(SHOWN_EFFECTS);
    vec![
        Table::new("", ["", "before", "after"], rows).into(),
        Section::Note { lines },
        differences(&diff.effects[..shown], "before", "after"),
        cut_note(shown, diff.effects.len() as u64, "--json has them all"),
    ]
}

/// A call in half a line.
fn brief_call(line: &CallLine) -> Cell {
    let indent = "  ".repeat(line.depth);
    let call = format::shortened(&line.call, 56);
    let gas = format::gas(line.gas_used, line.state_gas);
    let mut text = match line.value.as_str() {
        "0" => format!("{indent}{call} {gas}"),
        value => format!("{indent}{call} with {value} wei {gas}"),
    };
    if !line.result.is_empty() {
        let result = format::shortened(&line.result, 40);
        text += &format!(" {} {result}", if line.succeeded { "->" } else { "fails:" });
    }
    Cell::Code(text)
}
