use crate::{
    console::Console,
    files::{self, Documents},
    names::NamesArgs,
    output,
    selection::{NodeArgs, SelectionArgs},
};
use alloy_primitives::Address;
use std::path::{Path, PathBuf};
use substate_jobs::{Document, FuzzReport, FuzzSpec, JobType, Verdict, parse_address};
use substate_sequence::Finding;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate fuzz 0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2 --executions 1000000 --seed 7
  substate fuzz 0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2 --invariant 'balance >= totalSupply()'
  substate fuzz --blocks 19M- --top 50
  substate fuzz --reproduce substate-findings/reentrancy-1f0c93aa.json")]
pub(crate) struct Args {
    /// The contracts, each fuzzed by itself; --address adds to them [default: all that the selection calls]
    #[arg(value_name = "ADDRESS", value_parser = parse_address, value_delimiter = ',')]
    contracts: Vec<Address>,
    /// Where each finding's files go [default: substate-findings; with --reproduce, none]
    #[arg(long, value_name = "DIR", conflicts_with = "overrides")]
    findings: Option<PathBuf>,
    #[command(flatten)]
    spec: FuzzSpec,
    /// Save what this run has learnt
    #[arg(long, value_name = "FILE", help_heading = "Strategies")]
    save_knowledge: Option<PathBuf>,
    #[command(flatten)]
    node: NodeArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    names: NamesArgs,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let mut request = serde_json::from_value(serde_json::to_value(self.spec)?)?;
        let documents = Documents::read_into(&mut request)?;
        let mut spec: FuzzSpec = documents.blame(JobType::read(&request))?;
        let mut workspace = console.workspace();
        spec.source = self.node.add_to(&mut workspace);
        spec.selection = self.selection.resolve()?;
        spec.selection.address.extend(self.contracts);
        spec.save_knowledge = self.save_knowledge.is_some();
        let subject = spec.reproduce.as_ref().map_or(&spec.selection.address, |own| &own.contracts);
        spec.names = self.names.resolve(subject)?.map(Document::from);

        let mut report = documents.blame(console.run_job(&workspace, &spec, "Fuzzing"))?;
        let usual_folder = spec.reproduce.is_none().then_some(Path::new("substate-findings"));
        let folder = self.findings.as_deref().or(usual_folder);
        let written = write(&mut report.findings, self.save_knowledge.as_deref(), folder);
        super::print_after(console, &report, &report.sections(), written)
    }
}

fn write(
    report: &mut FuzzReport,
    knowledge_file: Option<&Path>,
    folder: Option<&Path>,
) -> eyre::Result<()> {
    if let Some((path, knowledge)) = knowledge_file.zip(report.knowledge.take()) {
        output::release(path);
        files::write(path, serde_json::to_string(&knowledge)?)?;
    }
    let Some(folder) = folder else { return Ok(()) };
    report.findings.iter_mut().try_for_each(|finding| save(finding, folder))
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
