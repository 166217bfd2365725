//! The layout of an assessment: what breaks first, and then the detail.

use super::filters;
use crate::{Render, layout};
use alloy_primitives::{Address, Selector};
use substate_analysis::fork::{
    Assessed, BlockLoad, BrokenRow, CarryFindings, Cause, CauseRow, ContractRow, Divergence,
    Failures, ForkFindings, Impact, Multiplier, Outcome, Site, Tally,
};
use substate_report::{
    Cell, Part, Section, Table, Tone,
    format::{counted, number, words},
    line,
};

const SHOWN_DIVERGENCES: usize = 5;

/// The worst first.
pub(super) const IMPACTS: [(Impact, Tone); 8] = [
    (Impact::Broken, Tone::Bad),
    (Impact::EffectsChanged, Tone::Odd),
    (Impact::Fixable, Tone::Warning),
    (Impact::NewlySucceeding, Tone::Info),
    (Impact::GasOnly, Tone::Notice),
    (Impact::Unchanged, Tone::Good),
    (Impact::AlreadyFailing, Tone::Neutral),
    (Impact::Inconclusive, Tone::Unknown),
];

impl Render for ForkFindings {
    fn sections(&self) -> Vec<Section> {
        let mut sections = Vec::new();
        // A report of release 0.1.0 has only the outcomes.
        if self.impact.total() > 0 {
            sections.extend(headline(self));
        }
        sections.extend(self.carry.iter().flat_map(carry));
        sections.extend(outcomes(&self.tally));
        sections.extend(detail(self));
        if self.violation_count > 0 {
            let transactions = counted(self.violation_count, "transaction");
            let verdict = line![
                Cell::badge("FAIL", Tone::Bad),
                format!(": --fail-on applies to {transactions}")
            ];
            sections.push(Section::note(verdict));
        }
        sections
    }
}

fn headline(findings: &ForkFindings) -> Vec<Section> {
    let ForkFindings { change, highest_gas_limit, impact, tally, .. } = findings;
    let parts = IMPACTS.map(|(own, tone)| {
        Part::new(words(own), Cell::Count(impact.of(own)).of_rows(format!("impact = {own}")), tone)
    });
    let title = format!("Impact of {change}, with gas limits of up to {highest_gas_limit}");
    let fixable = impact.fixable;
    let bands = bands(&findings.multipliers).into_iter();
    let bands = bands.map(|Band { label, filter, transactions }| {
        [
            label.into(),
            Cell::Count(transactions).of_rows(filter),
            Cell::share(transactions, fixable),
        ]
    });
    let causes = findings.cause_totals.iter().map(|total| {
        let count = Cell::Count(total.transactions).of_rows(format!("cause = {}", total.cause));
        [words(total.impact).into(), describe_cause(total.cause).into(), count]
    });
    let broken_headings =
        ["entry point", "failing call", "cause", "transactions", "silent", "first"];
    vec![
        Section::Shares { title, parts: parts.into() },
        baseline_note(findings.failing_under_baseline),
        Table::new(
            "Gas limit that the fixable need",
            ["of their own", "transactions", "share"],
            bands,
        )
        .with_bars(1)
        .into(),
        gas(tally),
        Table::new("Causes", ["impact", "cause", "transactions"], causes).with_bars(2).into(),
        Table::new("Broken", broken_headings, findings.broken.iter().map(broken))
            .ranking(findings.cut_tables.rows_of("broken"))
            .into(),
        silence_note(&findings.broken),
    ]
}

fn baseline_note(failing: u64) -> Section {
    let mut lines = Vec::new();
    if failing > 0 {
        let line = format!(
            "Of the already failing, {} succeeded in history, and fail under the rules that are \
             compared with. --from own studies those too.",
            number(failing)
        );
        lines.push(line.into());
    }
    Section::Note { lines }
}

fn silence_note(broken: &[BrokenRow]) -> Section {
    let mut lines = Vec::new();
    if broken.iter().any(|row| row.silent > 0) {
        let line = "A silent one succeeds while a call in it fails. If a fixed amount starves that \
                    call, limits above 2^24 are not tried: nothing would tell a wallet to ask for one.";
        lines.push(line.into());
    }
    Section::Note { lines }
}

/// The fixable transactions that need about the same multiple of their gas limit.
pub(super) struct Band {
    pub(super) label: String,
    filter: String,
    pub(super) transactions: u64,
}

/// From the first that is in use to the last.
pub(super) fn bands(multipliers: &[Multiplier]) -> Vec<Band> {
    let is_used = |band: &Multiplier| band.transactions > 0;
    let (Some(first), Some(last)) =
        (multipliers.iter().position(is_used), multipliers.iter().rposition(is_used))
    else {
        return Vec::new();
    };
    let labelled = |position: usize| {
        let above = position.checked_sub(1).and_then(|before| multipliers[before].up_to);
        let Multiplier { up_to, transactions } = multipliers[position];
        let label = match (above, up_to) {
            (None, _) => "a lower one".into(),
            (Some(above), Some(up_to)) => format!("{above}x to {up_to}x"),
            (Some(above), None) => format!("over {above}x"),
        };
        Band { label, filter: filters::band(above, up_to), transactions }
    };
    (first..=last).map(labelled).collect()
}

fn gas(&Tally { gas_before, gas_after, state_gas, gas_compared, .. }: &Tally) -> Section {
    if gas_compared == 0 {
        return Section::Note { lines: Vec::new() };
    }
    let change = (gas_after as f64 / gas_before.max(1) as f64 - 1.0) * 100.0;
    let mut lines = vec![line![
        "Gas: ",
        Cell::Gas(gas_before),
        " before, ",
        Cell::Gas(gas_after),
        format!(" after ({change:+.1}%)"),
    ]];
    if state_gas > 0 {
        lines.push(line!["Of that, ", Cell::Gas(state_gas), " is state gas."]);
    }
    let compared = counted(gas_compared, "transaction");
    lines.push(
        format!(
            "It covers {compared}, at raised limits where they need them. The broken, the \
             invalid and the inconclusive are left out."
        )
        .into(),
    );
    Section::Note { lines }
}

fn carry(carry: &CarryFindings) -> Vec<Section> {
    let blocks = [
        Part::new("fit", carry.fitting_blocks, Tone::Good),
        Part::new("over their gas limit", carry.overfull_blocks, Tone::Bad),
        Part::new("inconclusive", carry.inconclusive_blocks, Tone::Unknown),
    ];
    let overfull = carry.overfull.iter().map(|load| {
        let &BlockLoad { block, gas_limit, execution_gas, state_gas, is_complete } = load;
        let counted = if is_complete { "all" } else { "up to an inconclusive one" };
        [
            Cell::Block(block),
            Cell::Gas(gas_limit),
            Cell::Gas(execution_gas),
            Cell::Gas(state_gas),
            counted.into(),
        ]
    });
    let headings = ["block", "gas limit", "execution gas", "state gas", "transactions counted"];
    let changed = carry.changed.iter().map(|row| [row.position.into(), words(row.carried).into()]);
    vec![
        Section::Shares { title: "Blocks, each run in sequence".into(), parts: blocks.into() },
        Table::new("Blocks that no longer fit", headings, overfull)
            .ranking(Some(carry.overfull_blocks))
            .into(),
        Table::new("Changed by earlier transactions", ["transaction", "in its block"], changed)
            .ranking(Some(carry.changed_transactions))
            .into(),
        Section::note(line![
            "In their blocks, ",
            Cell::from(counted(carry.changed_transactions, "transaction"))
                .of_rows("carried != null|same|inconclusive"),
            " change, and ",
            Cell::Count(carry.inconclusive_transactions).of_rows("carried = inconclusive"),
            " are inconclusive.",
        ]),
    ]
}

fn detail(findings: &ForkFindings) -> Vec<Section> {
    let cut = |key| findings.cut_tables.rows_of(key);
    let causes = findings.causes.iter().map(cause);
    let contracts = findings.contracts.iter().filter(|row| row.impact.total() > 0).map(affected);
    let reasons = findings.reasons.iter().map(|row| {
        let filter = layout::equals("reason_kind", Some(&row.reason));
        [
            row.reason.clone().into(),
            Cell::Count(row.transactions).of_rows(filter),
            row.example.into(),
        ]
    });
    let diverged = cut("divergences").unwrap_or(findings.divergences.len() as u64);
    let filled = Cell::from(counted(findings.filled, "transaction")).of_rows("filled > 0");

    let mut sections = vec![
        Table::new(
            "Where new failures begin",
            ["call", "at", "cause", "transactions", "first"],
            causes,
        )
        .ranking(cut("causes"))
        .into(),
        Table::new(
            "Most affected",
            [
                "entry point",
                "broken",
                "effects changed",
                "fixable",
                "newly succeeding",
                "gas only",
                "of",
            ],
            contracts,
        )
        .ranking(cut("contracts"))
        .into(),
    ];
    sections.extend(findings.divergences.iter().take(SHOWN_DIVERGENCES).map(divergence));
    sections.extend([
        layout::cut_note(SHOWN_DIVERGENCES, diverged, "the rows have them all"),
        Table::new(
            "Not valid at their own limit, or not known",
            ["reason", "transactions", "first"],
            reasons,
        )
        .ranking(cut("reasons"))
        .into(),
        fork_table(&findings.table).into(),
        Section::note(line!["Filled from outside the record: ", filled, "."]),
        Section::note(findings.note.as_str()),
        layout::pruning_note(findings.is_pruned),
    ]);
    sections
}

fn outcomes(&Tally { outcomes, failures, .. }: &Tally) -> Vec<Section> {
    let part = |(outcome, count)| {
        let tone = match outcome {
            Outcome::Unaffected => Tone::Neutral,
            Outcome::MoreGas => Tone::Notice,
            Outcome::LessGas => Tone::Good,
            Outcome::OutputChanged => Tone::Odd,
            Outcome::NewlyFailing => Tone::Bad,
            Outcome::NewlySucceeding => Tone::Info,
            Outcome::NoLongerValid => Tone::Severe,
            Outcome::Inconclusive => Tone::Unknown,
        };
        Part::new(words(outcome), Cell::Count(count).of_rows(format!("outcome = {outcome}")), tone)
    };
    let Failures { out_of_gas, revert, invalid_opcode, invalid_jump, other } = failures;
    let endings = [
        ("out_of_gas", out_of_gas),
        ("revert", revert),
        ("invalid_opcode", invalid_opcode),
        ("invalid_jump", invalid_jump),
        ("other", other),
    ];
    let endings = endings.into_iter().filter(|(_, count)| *count > 0);
    let endings = endings.map(|(ending, count)| {
        [words(ending).into(), Cell::Count(count).of_rows(format!("failure = {ending}"))]
    });
    let title = "Outcomes at each transaction's own limit".into();
    vec![
        Section::Shares { title, parts: outcomes.counts().map(part).into() },
        Table::new("How new failures end there", ["", "transactions"], endings).with_bars(1).into(),
    ]
}

/// A contract with its function, by name where there is one.
fn function(contract: Address, selector: Option<Selector>, name: Option<&String>) -> Cell {
    let address = format!("{contract:#x}");
    match (name, selector) {
        (Some(name), _) if let Some(rest) = name.strip_prefix(&address) => {
            line![contract, Cell::code(rest)]
        }
        (Some(name), _) => Cell::code(name),
        (None, Some(selector)) => line![contract, Cell::Code(format!(":{selector}"))],
        (None, None) => contract.into(),
    }
}

const fn describe_cause(cause: Cause) -> &'static str {
    match cause {
        Cause::Stipend => "the 2,300-gas stipend starves it",
        Cause::FixedGas => "a hard-coded amount of gas is too little",
        Cause::GasCap => "out of gas at the highest limit",
        Cause::Behaviour => "it fails with gas left",
        Cause::Invalid => "not valid at any limit",
        Cause::GasLimit => "a higher limit cures it",
        Cause::Reservoir => "only the reservoir above 2^24 cures it",
        Cause::OverCap => "a limit within the cap cures it",
        Cause::OtherEffects => "another limit lets it succeed, with other effects",
        Cause::Unknown => "with more gas, it reads unknown state",
    }
}

/// Why a call fails, in words.
pub fn describe_site(site: &Site) -> String {
    match (site.cause, site.fixed_gas) {
        (Cause::FixedGas, Some(gas)) => format!("a fixed {} gas starves it", number(gas)),
        (Cause::FixedGas, None) => "it measures its gas against a bound".into(),
        (cause, _) => describe_cause(cause).into(),
    }
}

fn broken(row: &BrokenRow) -> [Cell; 6] {
    let entry =
        row.entry_contract.map(|to| function(to, row.entry_selector, row.entry_name.as_ref()));
    let filter = filters::broken(row);
    [
        entry.unwrap_or("a creation".into()).of_rows(&filter),
        function(row.site.contract, row.site.selector, row.name.as_ref()).of_rows(&filter),
        describe_site(&row.site).into(),
        Cell::Count(row.transactions).of_rows(&filter),
        Cell::Count(row.silent).of_rows(format!("{filter} and fails_silently = true")),
        row.example.into(),
    ]
}

fn cause(CauseRow { site, name, transactions, example, .. }: &CauseRow) -> [Cell; 5] {
    let at = site.opcode.as_ref().zip(site.pc).map(|(opcode, pc)| format!("{opcode} at {pc}"));
    let filter = filters::site(site);
    [
        function(site.contract, site.selector, name.as_ref()).of_rows(&filter),
        at.map(Cell::Code).into(),
        describe_site(site).into(),
        Cell::Count(*transactions).of_rows(filter),
        (*example).into(),
    ]
}

fn affected(ContractRow { contract, selector, name, impact, .. }: &ContractRow) -> [Cell; 7] {
    let filter = format!("kind = call and {}", filters::entry(Some(*contract), *selector));
    let with = |own| Cell::Count(impact.of(own)).of_rows(format!("impact = {own} and {filter}"));
    [
        function(*contract, *selector, name.as_ref()).of_rows(&filter),
        with(Impact::Broken),
        with(Impact::EffectsChanged),
        with(Impact::Fixable),
        with(Impact::NewlySucceeding),
        with(Impact::GasOnly),
        Cell::Count(impact.total()).of_rows(&filter),
    ]
}

fn divergence(Divergence { position, call, differences }: &Divergence) -> Section {
    Section::Group {
        title: line![*position, " ", Cell::code(call)],
        sections: vec![layout::differences(differences, "before", "after")],
    }
}

fn fork_table(forks: &[Assessed]) -> Table {
    let row =
        |&Assessed { fork, transactions, tally: Tally { outcomes, failures, .. } }: &Assessed| {
            let of_all =
                |count| if count == 0 { Cell::Empty } else { Cell::share(count, transactions) };
            [
                fork.to_string().into(),
                transactions.into(),
                of_all(outcomes.unaffected),
                of_all(outcomes.more_gas),
                of_all(outcomes.less_gas),
                of_all(outcomes.output_changed + outcomes.newly_succeeding),
                of_all(failures.out_of_gas),
                of_all(failures.revert),
                of_all(failures.invalid_opcode + failures.other),
                of_all(failures.invalid_jump),
                of_all(outcomes.no_longer_valid),
                of_all(outcomes.inconclusive),
            ]
        };
    let headings = [
        "fork",
        "calls",
        "unaffected",
        "more gas",
        "less gas",
        "changed",
        "out of gas",
        "revert",
        "opcode",
        "jump",
        "invalid",
        "inconclusive",
    ];
    Table::new("Each fork over the calls that precede it", headings, forks.iter().map(row))
}
