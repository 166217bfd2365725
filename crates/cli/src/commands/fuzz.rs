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
  substate fuzz setup.yaml --sender stranger --exclude vault.pause --lcov lcov.info
  substate fuzz --blocks 19M- --top 50
  substate fuzz --reproduce substate-findings/reentrancy-1f0c93aa.json")]
pub(crate) struct Args {
    /// The contracts, each fuzzed by itself; --address adds to them [default: all that the
    /// selection calls]. Or a scenario file, to start where that ends
    #[arg(value_name = "ADDRESS|FILE", value_parser = parse_subject, value_delimiter = ',')]
    subjects: Vec<Subject>,
    /// Where each finding's files go [default: substate-findings; with --reproduce, none]
    #[arg(long, value_name = "DIR")]
    findings: Option<PathBuf>,
    /// Write the lines that ran as an lcov tracefile. It needs .sol files, in --names or a scenario
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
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

#[derive(Clone, Debug)]
enum Subject {
    Contract(Address),
    Scenario(PathBuf),
}

fn parse_subject(text: &str) -> Result<Subject, &'static str> {
    match Path::new(text).extension() {
        Some(_) => Ok(Subject::Scenario(text.into())),
        None => parse_address(text).map(Subject::Contract),
    }
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let mut request = serde_json::from_value(serde_json::to_value(self.spec)?)?;
        let documents = Documents::read_into(&mut request)?;
        let mut spec: FuzzSpec = documents.blame(JobType::read(&request))?;
        let mut workspace = console.workspace();
        spec.source = self.node.add_to(&mut workspace);
        spec.selection = self.selection.resolve()?;
        for subject in self.subjects {
            match subject {
                Subject::Contract(address) => spec.selection.address.push(address),
                Subject::Scenario(path) => {
                    output::protect(&path);
                    eyre::ensure!(
                        spec.scenario_file.replace(path).is_none(),
                        "name only one scenario"
                    );
                    workspace.local_files = Some(self.names.solc.sources());
                }
            }
        }
        eyre::ensure!(
            self.findings.is_none() || spec.reproduce.is_none() || spec.overrides.is_none(),
            "a finding that is run again with --override is not saved, so leave --findings out"
        );
        spec.lcov = self.lcov.is_some();
        spec.save_knowledge = self.save_knowledge.is_some();
        let subject = spec.reproduce.as_ref().map_or(&spec.selection.address, |own| &own.contracts);
        spec.names = self.names.resolve(subject)?.map(Document::from);

        let mut report = documents.blame(console.run_job(&workspace, &spec, "Fuzzing"))?;
        let usual_folder = spec.reproduce.is_none().then_some(Path::new("substate-findings"));
        let folder = self.findings.as_deref().or(usual_folder);
        let written = write(
            &mut report.findings,
            self.save_knowledge.as_deref(),
            self.lcov.as_deref(),
            folder,
        );
        super::print_after(console, &report, &report.sections(), written)
    }
}

fn write(
    report: &mut FuzzReport,
    knowledge_file: Option<&Path>,
    lcov_file: Option<&Path>,
    folder: Option<&Path>,
) -> eyre::Result<()> {
    if let Some(path) = lcov_file {
        files::write(
            path,
            String::from_iter(report.contracts.iter_mut().filter_map(|it| it.lcov.take())),
        )?;
    }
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
    let tests = [
        ("yaml", &finding.scenario, &mut finding.scenario_file),
        ("t.sol", &finding.forge_test, &mut finding.forge_file),
    ];
    for (extension, content, saved_as) in tests {
        let Some(content) = content else { continue };
        let path = path.with_extension(extension);
        // It may have been edited since, to try a repair.
        if !path.exists() {
            files::write(&path, content)?;
        }
        *saved_as = Some(path.display().to_string());
    }
    files::write(&path, text)
}
