use crate::{
    console::{Console, Reported},
    junit,
    names::SolcArgs,
    selection::NodeArgs,
};
use eyre::WrapErr;
use itertools::Itertools;
use std::path::{Path, PathBuf};
use substate_jobs::{ScenarioSpec, Verdict};
use substate_scenario::Scenario;

/// Files of other tools, which a project keeps beside its tests.
const FOREIGN: [&str; 6] = [
    "Cargo.toml",
    "foundry.toml",
    "substate.toml",
    "node_modules",
    "pnpm-lock.yaml",
    "pnpm-workspace.yaml",
];

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate scenario examples/scenarios
  substate scenario tests/buy.yaml --junit scenarios.xml
  substate scenario --schema > scenario.schema.json")]
pub(crate) struct Args {
    /// YAML or TOML files, or folders of them
    #[arg(value_name = "PATH", required_unless_present = "schema")]
    paths: Vec<PathBuf>,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print the steps only of scenarios that fail
    #[arg(long, short)]
    quiet: bool,
    /// Chromium or Chrome, for front-end steps [default: the one on the PATH]
    #[arg(long, env = "SUBSTATE_BROWSER", value_name = "PROGRAM")]
    browser: Option<PathBuf>,
    #[command(flatten)]
    node: NodeArgs,
    #[command(flatten)]
    solc: SolcArgs,
    /// Print the JSON Schema of scenario files, for an editor
    #[arg(long, conflicts_with = "paths")]
    schema: bool,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        if self.schema {
            let schema = schemars::schema_for!(Scenario);
            return console
                .print(&schema, || format!("{:#}", schema.as_value()))
                .map(|()| Verdict::Pass);
        }
        let mut workspace = console.workspace();
        workspace.local_files = Some(self.solc.sources());
        workspace.browser.program = self.browser;
        let source = self.node.add_to(&mut workspace);
        let files = self.paths.iter().map(|path| find(path)).flatten_ok().try_collect();
        let report = files.and_then(|files| {
            let spec = ScenarioSpec { files, source, scenario: Vec::new() };
            console.run_job(&workspace, &spec, "Testing")
        });
        let written = self.junit.iter().try_for_each(|path| junit::write_scenarios(path, &report));
        let mut report = report?;
        if self.quiet && !console.args.json {
            report.findings.scenarios.retain(|outcome| !outcome.passed);
        }
        let verdict = super::print_after(console, &report, &report.sections(), written)?;
        if report.findings.errors > 0 { Err(Reported.into()) } else { Ok(verdict) }
    }
}

fn find(path: &Path) -> eyre::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_own = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with('.') && !FOREIGN.contains(&&*name)
    };
    let is_scenario = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default();
        ["yaml", "yml", "toml"].iter().any(|own| extension.eq_ignore_ascii_case(own))
    };
    let entries = walkdir::WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_own);
    let files: Vec<_> = entries
        .map_ok(walkdir::DirEntry::into_path)
        .filter_ok(is_scenario)
        .try_collect()
        .wrap_err_with(|| path.display().to_string())?;
    eyre::ensure!(!files.is_empty(), "{} has no .yaml, .yml or .toml file", path.display());
    Ok(files)
}
