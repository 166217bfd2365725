use crate::{JobError, Json, Render, layout};
use alloy_primitives::Address;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use substate_fuzz::{ContractReport, FunctionReport, Knowledge};
use substate_model::schema;
use substate_report::{
    Cell, Column, Figures, File, Part, Section, Table, Tone,
    format::{counted, shortened, words},
    line,
};
use substate_sequence::Finding;

/// Each has its reproducer, with code, so a report must not have too many.
const MAX_FINDINGS: usize = 2000;
const SHOWN_FINDINGS: usize = 100;
const SHOWN_CHANGES: usize = 6;
const SHOWN_FUNCTIONS: usize = 12;
/// With more contracts than this, only `--json` has their functions and timelines.
const DETAILED_CONTRACTS: usize = 4;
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
    /// The first 2,000 faults: the confirmed ones first, and among those the gravest.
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
    /// The accounts and contracts that have names.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub names: BTreeMap<Address, String>,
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
        self.findings.sort_by(Finding::by_gravity);
        self.unlisted_findings += self.findings.len().saturating_sub(MAX_FINDINGS) as u64;
        self.findings.truncate(MAX_FINDINGS);
        self.unconfirmed = self.findings.iter().filter(|finding| !finding.confirmed).count() as u64;
    }

    /// Calls that all fail, or change nothing, have tested nothing. That must not pass for no fault.
    pub(super) fn require_work(&self, are_contracts_named: bool) -> Result<(), JobError> {
        let idle = self.idle_contracts().collect_vec();
        let is_tested =
            idle.is_empty() || !are_contracts_named && idle.len() < self.contracts.len();
        if is_tested || !self.findings.is_empty() {
            return Ok(());
        }
        let functions = ranked(idle[0]).take(SHOWN_FUNCTIONS).map(|function| {
            let reason = function.commonest_revert.as_ref().map_or_default(|it| format!("; {it}"));
            format!(
                "\n  {}: {} of {} succeed{reason}",
                function.name,
                function.successes,
                counted(function.calls, "call")
            )
        });
        let address = idle[0].address;
        let problem = format!(
            "no call has changed the state of {address:#x}, so nothing was tested{}",
            functions.format("")
        );
        Err(JobError::invalid("address", problem))
    }

    fn idle_contracts(&self) -> impl Iterator<Item = &ContractReport> {
        self.contracts
            .iter()
            .filter(|contract| !contract.calls.is_empty() && !contract.has_changed_state())
    }

    fn cell(&self, account: Address) -> Cell {
        self.names.get(&account).map_or_else(|| account.into(), Cell::code)
    }

    /// A text with names in the place of addresses.
    fn named(&self, text: &str) -> String {
        let names = self.names.iter();
        names.fold(text.into(), |text: String, (account, name)| {
            text.replace(&format!("{account:#x}"), name)
        })
    }

    const fn finding_count(&self) -> u64 {
        self.findings.len() as u64 + self.unlisted_findings
    }
}

impl Render for FuzzReport {
    fn sections(&self) -> Vec<Section> {
        let coverage = self.contracts.iter().map(|one| {
            [
                self.cell(one.address),
                one.recorded_calls.into(),
                one.functions.into(),
                one.recorded_edges.into(),
                one.edges.into(),
                Cell::share(one.successes, one.executions),
            ]
        });
        let mut sections: Vec<_> =
            self.findings.iter().take(SHOWN_FINDINGS).map(|it| self.finding(it)).collect();
        sections.extend([
            layout::cut_note(SHOWN_FINDINGS, self.finding_count(), "--json lists up to 2,000"),
            Table::new(
                "Coverage",
                ["contract", "seeds", "functions", "recorded edges", "edges", "calls that succeed"],
                coverage,
            )
            .into(),
        ]);
        if self.contracts.len() <= DETAILED_CONTRACTS {
            for one in &self.contracts {
                sections.extend((one.edges > 0).then(|| timeline(one, self.cell(one.address))));
                sections.push(functions(one));
            }
        }
        sections.extend(self.caveats());
        if self.contracts.is_empty() && self.findings.is_empty() {
            sections.push(Section::note("The fault no longer shows."));
        } else if self.contracts.iter().any(|one| one.start.is_some()) {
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

impl FuzzReport {
    fn caveats(&self) -> Vec<Section> {
        let mut notes = Vec::new();
        let functions = self.contracts.iter().flat_map(|one| &one.calls);
        let cheating = functions.filter(|it| it.wants_cheat_codes).map(|it| &it.name).collect_vec();
        if let Some(first) = cheating.first() {
            let functions = counted(cheating.len() as u64, "function");
            notes.push(Section::note(format!("Not tested, as Foundry's cheat codes are not supported: {functions}, such as {first}")));
        }
        if let Some(first) = self.idle_contracts().next() {
            let contracts = counted(self.idle_contracts().count() as u64, "contract");
            let lead = format!("Not tested, as no call changed the state: {contracts}, such as ");
            notes.push(Section::note(line![lead, first.address]));
        }
        let effects = self.contracts.iter().map(|one| one.contexts.len() as u64).sum();
        if effects > 0 {
            let effects = counted(effects, "effect");
            notes.push(Section::note(format!(
                "Contexts bring out {effects} that may be as intended; --json lists them."
            )));
        }
        notes
    }

    fn finding(&self, finding: &Finding) -> Section {
        let mut sections = vec![Section::note(self.named(&finding.summary))];
        let mut steps = Vec::new();
        if !finding.stake.is_empty() {
            let stake = self.named(&finding.stake.join(", and "));
            steps.push(format!("The stranger and its contract each start with {stake}.").into());
        }
        let mut first = 1;
        for (times, call) in finding.calls.iter().dedup_with_count() {
            let numbers = match times {
                1 => format!("{first}. "),
                _ => format!("{first} to {}. ", first + times - 1),
            };
            steps.push(line![numbers, Cell::code(call)]);
            first += times;
        }
        sections.push(Section::Note { lines: steps });
        let changes = finding.named.last().map_or(&[][..], |last| &last.changes);
        sections.push(layout::changes(&changes[..changes.len().min(SHOWN_CHANGES)]));
        sections.push(layout::cut_note(
            SHOWN_CHANGES,
            changes.len() as u64,
            "the scenario shows all changes",
        ));
        let mut lines = Vec::from_iter(finding.also.iter().map(|other| {
            Cell::from(format!("Also {}: {}", words(other.oracle), self.named(&other.summary)))
        }));
        if let Some(first) = finding.uncertain.first() {
            lines.push(
                format!("It rests on guesses, such as {first}. --rpc URL settles them.").into(),
            );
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
        if let Some(file) = &finding.forge_file {
            lines.push(Cell::Code(format!("cp {file} test/    # the same for forge")));
        }
        let file = |label: &str, extension: &str, content| File {
            label: label.to_owned(),
            name: format!("{}.{extension}", finding.oracle),
            content,
        };
        let reproducer =
            serde_json::to_string_pretty(&finding.reproducer).expect("it is plain data");
        let scenario =
            finding.scenario.clone().map(|text| file("As a regression test", "yaml", text));
        let forge_test =
            finding.forge_test.clone().map(|text| file("As a test for forge", "t.sol", text));
        let files = scenario.into_iter().chain(forge_test).chain([file(
            "The file for --reproduce",
            "json",
            reproducer,
        )]);
        sections.extend([Section::Note { lines }, Section::Files { files: files.collect() }]);

        let standing = match finding.confirmed {
            true => Cell::badge("confirmed", Tone::Bad),
            false => Cell::badge("unconfirmed", Tone::Unknown),
        };
        let place = finding.line.clone().or(finding.pc.map(|pc| format!("pc {pc}")));
        let place = place.map_or_default(|place| format!(" at {place}"));
        let title = line![
            words(finding.oracle),
            " in ",
            self.cell(finding.contract),
            place,
            " (",
            standing,
            ")"
        ];
        sections.retain(|section| !section.is_empty());
        Section::Group { title, sections }
    }
}

/// The functions that may change the state, those that succeed least first.
fn ranked(contract: &ContractReport) -> impl Iterator<Item = &FunctionReport> {
    let is_worth_showing =
        |it: &&FunctionReport| it.function.selector.is_some() || it.successes > 0;
    let share = |it: &FunctionReport| it.successes * 1000 / it.calls.max(1);
    contract.calls.iter().filter(is_worth_showing).sorted_by_key(|it| (it.is_view, share(it)))
}

fn functions(contract: &ContractReport) -> Section {
    let rows = ranked(contract).map(|function| {
        let reason = function.commonest_revert.as_deref().map_or_default(|it| shortened(it, 60));
        [
            Cell::code(&function.name),
            function.calls.into(),
            function.successes.into(),
            reason.into(),
        ]
    });
    let table = Table::new(
        "Calls, the least successful first",
        ["function", "calls", "succeed", "commonest revert"],
        rows,
    );
    Table { shown_rows: SHOWN_FUNCTIONS.min(table.rows.len()), ..table }.into()
}

fn timeline(contract: &ContractReport, name: Cell) -> Section {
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
        title: line!["Coverage of ", name],
        columns: (0..=TIMELINE_POINTS).map(column).collect(),
    }
}
