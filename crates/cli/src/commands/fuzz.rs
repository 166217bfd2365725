use crate::{
    console::Console,
    files,
    format::{address, counted, indented, number, ranking, share, titled, words},
    names::{self, NamesArgs},
    selection::{SelectionArgs, parse_address},
};
use alloy_primitives::Address;
use std::path::{Path, PathBuf};
use substate_fuzz::{Exploration, Finding, Invariant, Oracle, Reproducer};
use substate_jobs::{Findings, FuzzReport, FuzzSpec, JobSpec, Verdict};
use substate_model::TxRef;
use substate_recorder::NodeUrl;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate fuzz 0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2 --executions 1000000 --seed 7
  substate fuzz 0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2 --invariant 'balance >= totalSupply()'
  substate fuzz --blocks 19M- --top 50
  substate fuzz --reproduce substate-findings/reentrancy-1f0c93aa.json")]
pub(crate) struct Args {
    /// The contracts, each fuzzed by itself [default: all that the selection calls]
    #[arg(value_name = "ADDRESS", value_parser = parse_address, value_delimiter = ',')]
    contracts: Vec<Address>,
    /// How many calls to make to each [default: 200000]
    #[arg(long, value_name = "N")]
    executions: Option<u64>,
    /// Stop with each after this long. Such a run cannot be repeated exactly
    #[arg(long, value_name = "N")]
    seconds: Option<u32>,
    /// Only this many contracts, the most called
    #[arg(long, value_name = "N")]
    top: Option<u32>,
    /// Other contracts that sequences may call too
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address, value_delimiter = ',')]
    with: Vec<Address>,
    /// Start from the state just before this transaction [default: after the last]
    #[arg(long, value_name = "TX")]
    at: Option<TxRef>,
    /// What must stay true, such as 'balance >= totalSupply()'; repeat it for more
    #[arg(long, value_name = "TEXT")]
    invariant: Vec<Invariant>,
    /// Look only for these, such as reentrancy,ether_gain [default: all but invalid_opcode]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    oracle: Vec<Oracle>,
    /// An archive node, to settle the values that findings rest on
    #[arg(long, value_name = "URL")]
    rpc: Option<NodeUrl>,
    /// Where each finding's file goes
    #[arg(long, value_name = "DIR", default_value = "substate-findings")]
    findings: PathBuf,
    /// Do not fuzz, and only run this finding's file again. It needs no archive
    #[arg(long, value_name = "FILE", conflicts_with = "contracts")]
    reproduce: Option<PathBuf>,
    /// With that: replaced code, balances or slots, to try a repair
    #[arg(long = "override", value_name = "FILE", requires = "reproduce")]
    overrides: Option<PathBuf>,
    #[command(flatten)]
    strategy: StrategyArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    names: NamesArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Strategies")]
struct StrategyArgs {
    /// How the next call is chosen: random, depth-first or learned
    #[arg(long, value_name = "NAME", default_value_t)]
    exploration: Exploration,
    /// Do not walk a model of the recorded calls
    #[arg(long)]
    no_model: bool,
    /// Do not vary time, fees, gas and callees
    #[arg(long)]
    no_contexts: bool,
    /// Start from what an earlier run has learnt
    #[arg(long, value_name = "FILE")]
    knowledge: Option<PathBuf>,
    /// Save what this run has learnt
    #[arg(long, value_name = "FILE")]
    save_knowledge: Option<PathBuf>,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let Self {
            contracts,
            executions,
            seconds,
            top,
            with,
            at,
            invariant,
            oracle,
            rpc,
            findings,
            reproduce,
            overrides,
            strategy,
            selection,
            names,
        } = self;
        let StrategyArgs { exploration, no_model, no_contexts, knowledge, save_knowledge } =
            strategy;
        let mut selection = selection.resolve(console)?;
        selection.address.extend(contracts);
        let reproducer: Option<Box<Reproducer>> =
            reproduce.as_deref().map(files::read_json).transpose()?;
        let ((workspace, source), is_fuzzing) = (console.workspace_with(rpc), reproduce.is_none());
        let spec = FuzzSpec {
            names: names
                .resolve(reproducer.as_ref().map_or(&selection.address, |own| &own.contracts))?,
            selection,
            executions,
            seconds,
            top,
            with,
            at,
            invariant,
            oracle,
            no_model,
            no_contexts,
            exploration: Some(exploration),
            knowledge: knowledge.as_deref().map(files::read_json).transpose()?,
            save_knowledge: save_knowledge.is_some(),
            source,
            reproduce: reproducer,
            overrides: overrides.as_deref().map(files::read_document).transpose()?,
        };
        let report =
            console.run_job(&workspace, &JobSpec::Fuzz(spec), "Fuzzing", &Default::default());
        let mut report = files::blame(report, [("reproduce", reproduce), ("override", overrides)])?;
        let mut write = || {
            let Findings::Fuzz(found) = &mut report.findings else { return Ok(()) };
            for (path, knowledge) in save_knowledge.iter().zip(found.knowledge.take()) {
                crate::output::release(path);
                files::write(path, serde_json::to_string(&knowledge)?)?;
            }
            found
                .findings
                .iter_mut()
                .filter(|_| is_fuzzing)
                .try_for_each(|finding| save(finding, &findings))
        };
        let written = write();
        super::print_after(console, &report, written)
    }
}

/// Named by its content, so that no other finding's file is ever replaced.
fn save(finding: &mut Finding, folder: &Path) -> eyre::Result<()> {
    let text = serde_json::to_string_pretty(&finding.reproducer)? + "\n";
    let path = folder.join(format!("{}-{}.json", finding.oracle, files::fingerprint(&text)));
    finding.file = Some(path.display().to_string());
    if let Some(scenario) = &finding.scenario {
        let path = path.with_extension("yaml");
        // It may have been edited since, to try a repair.
        if !path.exists() {
            files::write(&path, scenario)?;
        }
        finding.scenario_file = Some(path.display().to_string());
    }
    files::write(&path, text)
}

pub(super) fn summarize(report: &FuzzReport, seconds: f64) -> String {
    let contracts = report.contracts.iter().map(|one| {
        let [calls, functions, recorded, edges] =
            [one.recorded_calls, one.functions, one.recorded_edges, one.edges].map(number);
        [
            address(one.address),
            calls,
            functions,
            recorded,
            edges,
            share(one.successes, one.executions),
        ]
    });
    let contexts = report.contracts.iter().flat_map(|one| &one.contexts).map(|found| {
        [
            found.function.to_string(),
            found.condition.clone(),
            words(found.effect),
            number(found.gas[0]),
            number(found.gas[1]),
        ]
    });
    let sections = report.findings.iter().map(describe).chain([
        ranking(
            "Only in a context (no finding: it may be as intended)",
            ["call", "context", "effect", "gas", "then"],
            3,
            contexts,
        ),
        titled(
            "Coverage",
            [
                "contract",
                "recorded calls",
                "functions",
                "recorded edges",
                "edges",
                "calls that succeed",
            ],
            1,
            contracts,
        ),
        format!(
            "{} ({} unconfirmed) from {} in {seconds:.3} s ({} a second)\n",
            counted(report.findings.len() as u64, "finding"),
            number(report.unconfirmed),
            counted(report.executions, "call"),
            number((report.executions as f64 / seconds) as u64)
        ),
    ]);
    sections.filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn describe(finding: &Finding) -> String {
    let place = finding.pc.map(|pc| format!(" at pc {pc}")).unwrap_or_default();
    let standing = if finding.confirmed { "confirmed" } else { "unconfirmed" };
    let mut lines = vec![
        format!("{} in {}{place} ({standing})", words(finding.oracle), address(finding.contract)),
        finding.summary.clone(),
    ];
    for (index, call) in finding.calls.iter().enumerate() {
        lines.push(format!("{}. {call}", index + 1));
        lines.extend(finding.named.get(index).map(|step| indented(&names::explanation(step))));
    }
    lines.extend(
        finding
            .uncertain
            .first()
            .map(|first| format!("It rests on guesses, such as {first}. --rpc URL settles them.")),
    );
    lines.extend(finding.file.as_ref().map(|file| format!("substate fuzz --reproduce {file}")));
    lines.extend(
        finding
            .scenario_file
            .as_ref()
            .map(|file| format!("substate scenario {file}    # as a regression test")),
    );
    lines.join("\n").replace('\n', "\n  ")
}
