//! An assessment's main results as figures for a paper.

use super::report::{Band, IMPACTS, bands};
use crate::OutputFile;
use itertools::Itertools;
use std::{cmp::Reverse, path::Path};
use substate_analysis::fork::{BrokenRow, ForkFindings, Tally};
use substate_report::{
    Bar, BarChart, Tone,
    format::{counted, number, percent, shortened, words},
};

const DRAWN_ENTRY_POINTS: usize = 15;
const LABEL_CHARS: usize = 34;

pub(super) fn all(findings: &ForkFindings, folder: &Path) -> Vec<OutputFile> {
    let charts = [
        ("impact", impact(findings)),
        ("multipliers", multipliers(findings)),
        ("gas", gas(findings)),
        ("broken", broken(findings)),
    ];
    let file = |(name, chart): (&str, BarChart)| OutputFile {
        path: folder.join(format!("{name}.svg")),
        content: chart.svg(),
    };
    charts.map(file).into()
}

fn chart(findings: &ForkFindings, title: &str, axis: &'static str, bars: Vec<Bar>) -> BarChart {
    let caption = format!(
        "{}; {}; gas limits of up to {}",
        findings.change,
        counted(findings.impact.total(), "transaction"),
        findings.highest_gas_limit
    );
    BarChart { title: title.to_owned(), caption, axis, bars }
}

fn share_bar(label: String, count: u64, whole: u64, tone: Tone) -> Bar {
    let share = percent(count as f64 / whole.max(1) as f64);
    Bar { label, value: count, text: format!("{} ({share})", number(count)), tone }
}

fn impact(findings: &ForkFindings) -> BarChart {
    let counts = findings.impact;
    let bars = IMPACTS
        .map(|(impact, tone)| share_bar(words(impact), counts.of(impact), counts.total(), tone));
    chart(findings, "Transactions by impact", "transactions", bars.into())
}

fn multipliers(findings: &ForkFindings) -> BarChart {
    let bar = |band: Band| {
        share_bar(band.label, band.transactions, findings.impact.fixable, Tone::Warning)
    };
    let bars = bands(&findings.multipliers).into_iter().map(bar).collect();
    chart(
        findings,
        "Least gas limit, as a multiple of the transaction's own",
        "fixable transactions",
        bars,
    )
}

fn gas(findings: &ForkFindings) -> BarChart {
    let Tally { gas_before, gas_after, state_gas, gas_compared, .. } = findings.tally;
    let bar =
        |label: &str, value, tone| Bar { label: label.into(), value, text: number(value), tone };
    let mut bars =
        vec![bar("before", gas_before, Tone::Neutral), bar("after", gas_after, Tone::Info)];
    if state_gas > 0 {
        bars.push(bar("of which state gas", state_gas, Tone::Odd));
    }
    let title = format!("Gas of the {} that can be compared", counted(gas_compared, "transaction"));
    chart(findings, &title, "gas", bars)
}

fn broken(findings: &ForkFindings) -> BarChart {
    let label = |row: &BrokenRow| match (row.entry_contract, &row.entry_name) {
        (None, _) => "a creation".to_owned(),
        (Some(contract), name) => {
            let selector = row.entry_selector.map_or_default(|selector| format!(":{selector}"));
            shortened(&name.clone().unwrap_or(format!("{contract:#x}{selector}")), LABEL_CHARS)
        }
    };
    let entries = findings.broken.iter().map(|row| (label(row), row.transactions));
    let entries = entries.into_grouping_map().sum().into_iter();
    let ranked = entries.sorted_by_key(|(label, count)| (Reverse(*count), label.clone()));
    let all = findings.impact.broken;
    let mut bars = Vec::from_iter(
        ranked
            .take(DRAWN_ENTRY_POINTS)
            .map(|(label, count)| share_bar(label, count, all, Tone::Bad)),
    );
    if let rest @ 1.. = all - bars.iter().map(|bar| bar.value).sum::<u64>() {
        bars.push(share_bar("others".into(), rest, all, Tone::Neutral));
    }
    chart(findings, "Broken transactions by entry point", "broken transactions", bars)
}
