use crate::{Json, Render, layout};
use alloy_primitives::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substate_fuzz::{ContractReport, Knowledge};
use substate_model::schema;
use substate_report::{
    Cell, Column, Figures, File, Part, Section, Table, Tone,
    format::{counted, words},
    line,
};
use substate_sequence::Finding;

/// Each has its reproducer, with code, so a report must not have too many.
const MAX_FINDINGS: usize = 2000;
const SHOWN_FINDINGS: usize = 100;
const SHOWN_TIMELINES: usize = 4;
const TIMELINE_POINTS: u64 = 40;

/// What fuzzing found.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FuzzReport {
    /// How many calls were made.
    pub executions: u64,
    /// How many of the calls did not fail.
    pub successes: u64,
    /// How many ways of conditional jumps were taken, in history or now.
    pub edges: u64,
    /// How many of those ways the recorded calls took.
    pub recorded_edges: u64,
    /// The first 2,000 faults, the confirmed ones first.
    pub findings: Vec<Finding>,
    /// How many more faults were found than are listed.
    #[serde(default)]
    pub unlisted_findings: u64,
    /// How many of the listed faults rest on a value that is not certain.
    pub unconfirmed: u64,
    /// Each contract that was fuzzed.
    pub contracts: Vec<ContractReport>,
    /// Contracts that the selection calls, and that have no code at the starting point.
    #[serde(default)]
    #[schemars(with = "Vec<schema::AddressText>")]
    pub skipped: Vec<Address>,
    /// What the run has learnt, if that was asked for.
    #[schemars(with = "Option<Json>")]
    pub knowledge: Option<Box<Knowledge>>,
}

impl FuzzReport {
    pub(super) fn add_contract(&mut self, contract: ContractReport) {
        self.executions += contract.executions;
        self.successes += contract.successes;
        self.edges += contract.edges;
        self.recorded_edges += contract.recorded_edges;
        self.contracts.push(contract);
    }

    pub(super) fn add_findings(&mut self, findings: Vec<Finding>) {
        self.findings.extend(findings);
        self.findings.sort_by_key(|finding| !finding.confirmed);
        self.unlisted_findings += self.findings.len().saturating_sub(MAX_FINDINGS) as u64;
        self.findings.truncate(MAX_FINDINGS);
        self.unconfirmed = self.findings.iter().filter(|finding| !finding.confirmed).count() as u64;
    }

    const fn finding_count(&self) -> u64 {
        self.findings.len() as u64 + self.unlisted_findings
    }
}

impl Render for FuzzReport {
    fn sections(&self) -> Vec<Section> {
        let contexts = self.contracts.iter().flat_map(|one| &one.contexts).map(|found| {
            let [usual_gas, gas] = found.gas.map(Cell::Gas);
            [
                Cell::code(found.function),
                found.condition.clone().into(),
                words(found.effect).into(),
                usual_gas,
                gas,
            ]
        });
        let coverage = self.contracts.iter().map(|one| {
            [
                one.address.into(),
                one.recorded_calls.into(),
                one.functions.into(),
                one.recorded_edges.into(),
                one.edges.into(),
                Cell::share(one.successes, one.executions),
            ]
        });
        let mut sections: Vec<_> = self.findings.iter().take(SHOWN_FINDINGS).map(finding).collect();
        sections.extend([
            layout::cut_note(SHOWN_FINDINGS, self.finding_count(), "--json lists up to 2,000"),
            Table::new(
                "Only in a context (no finding: it may be as intended)",
                ["call", "context", "effect", "gas", "then"],
                contexts,
            )
            .ranking(None)
            .into(),
            Table::new(
                "Coverage",
                ["contract", "seeds", "functions", "recorded edges", "edges", "calls that succeed"],
                coverage,
            )
            .into(),
        ]);
        sections.extend(self.contracts.iter().take(SHOWN_TIMELINES).map(timeline));
        if self.contracts.is_empty() && self.findings.is_empty() {
            sections.push(Section::note("The fault no longer shows."));
        } else if !self.contracts.is_empty() {
            sections.push(Section::note(
                "The search takes the values of nearby transactions, and zero for all others. Only \
                 findings are checked against certain ones.",
            ));
        }
        if let Some(first) = self.contracts.iter().find_map(|one| one.assumed.first()) {
            sections.push(Section::note(format!(
                "An invariant starts from guesses, such as {first}. --rpc URL settles them."
            )));
        }
        if let Some(first) = self.skipped.first() {
            let contracts = counted(self.skipped.len() as u64, "contract");
            let lead = format!(
                "Not fuzzed, for lack of code at the starting point: {contracts}, such as "
            );
            sections.push(Section::note(line![lead, *first]));
        }
        sections
    }

    fn timing(&self, seconds: f64) -> Vec<Section> {
        let figures = Figures::default()
            .count(self.finding_count(), "finding")
            .words(" (")
            .figure(self.unconfirmed, "unconfirmed")
            .words(") from ")
            .count(self.executions, "call")
            .words(" in ")
            .figure(Cell::Seconds(seconds), "")
            .words(" (")
            .figure((self.executions as f64 / seconds) as u64, "a second")
            .words(")");
        vec![figures.into()]
    }
}

fn finding(finding: &Finding) -> Section {
    let mut sections = vec![Section::note(finding.summary.as_str())];
    for (index, call) in finding.calls.iter().enumerate() {
        sections.push(Section::Group {
            title: line![format!("{}. ", index + 1), Cell::code(call)],
            sections: finding.named.get(index).map_or_default(layout::explanation),
        });
    }
    let mut lines = Vec::new();
    if let Some(first) = finding.uncertain.first() {
        lines.push(format!("It rests on guesses, such as {first}. --rpc URL settles them.").into());
    }
    if !finding.assumed.is_empty() {
        lines.push(format!("Taken to have no code: {}.", finding.assumed.join(", ")).into());
    }
    if let Some(file) = &finding.file {
        lines.push(Cell::Code(format!("substate fuzz --reproduce {file}")));
    }
    if let Some(file) = &finding.scenario_file {
        lines.push(Cell::Code(format!("substate scenario {file}    # as a regression test")));
    }
    let file = |label: &str, extension: &str, content| File {
        label: label.to_owned(),
        name: format!("{}.{extension}", finding.oracle),
        content,
    };
    let reproducer = serde_json::to_string_pretty(&finding.reproducer).expect("it is plain data");
    let scenario = finding.scenario.clone().map(|text| file("As a regression test", "yaml", text));
    let files = scenario.into_iter().chain([file("The file for --reproduce", "json", reproducer)]);
    sections.extend([Section::Note { lines }, Section::Files { files: files.collect() }]);

    let standing = match finding.confirmed {
        true => Cell::badge("confirmed", Tone::Bad),
        false => Cell::badge("unconfirmed", Tone::Unknown),
    };
    let place = finding.pc.map_or_default(|pc| format!(" at pc {pc}"));
    let title = line![words(finding.oracle), " in ", finding.contract, place, " (", standing, ")"];
    Section::Group { title, sections }
}

fn timeline(contract: &ContractReport) -> Section {
    let column = |point: u64| {
        let calls = (u128::from(contract.executions) * u128::from(point)
            / u128::from(TIMELINE_POINTS)) as u64;
        let reached = contract.timeline.iter().rfind(|point| point.executions <= calls);
        let added = reached.map_or(0, |point| point.edges - contract.recorded_edges);
        let parts = vec![
            Part::new("edges of the recorded calls", contract.recorded_edges, Tone::Neutral),
            Part::new("added by fuzzing", added, Tone::Info),
        ];
        Column { label: counted(calls, "call"), parts }
    };
    Section::Histogram {
        title: line!["Coverage of ", contract.address],
        columns: (0..=TIMELINE_POINTS).map(column).collect(),
    }
}
