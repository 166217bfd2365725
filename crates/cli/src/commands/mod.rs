mod compact;
mod completions;
mod conformance;
mod demo;
mod exchange;
mod fuzz;
mod info;
mod maintenance;
mod manual;
mod model;
mod publish;
mod pull;
mod record;
mod repair;
mod scenario;
mod serve;
mod show;
pub(crate) mod study;
mod trace;
mod variables;
mod verify;
mod worker;

use crate::console::Console;
use serde::Serialize;
use substate_jobs::{Render, Report, Verdict};
use substate_report::Section;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Generate a sample chain, record it and replay it
    Demo(demo::Args),
    /// Record blocks into the archive
    Record(record::Args),
    /// Trace one transaction, as geth would
    Trace(Box<trace::Args>),
    /// Fuzz contracts in their recorded state, with no node, source or ABI
    Fuzz(Box<fuzz::Args>),
    /// Infer from recorded calls how contracts are called: constraints and state machines
    Model(model::Args),
    /// Run scenario files: set variables by name, make calls or drive a front end, and check
    Scenario(scenario::Args),
    /// List the variables of a contract that a scenario can set
    Variables(variables::Args),
    /// Print one transaction's substate
    Show(show::Args),
    /// Say what the archive holds
    #[command(after_help = "Example:\n  substate info --archive substate-demo/archive")]
    Info,
    /// Check the integrity of every stored byte, and with --head that the blocks are canonical
    Verify(verify::Args),
    /// Rebuild a damaged archive or job store from all that is intact
    Repair(repair::Args),
    /// Make the archive smaller
    #[command(after_help = "Example:\n  substate compact")]
    Compact,
    /// Import the databases and files of record-replay and Aida
    Import(exchange::ImportArgs),
    /// Export to those tools' formats, Parquet, state tests or bytecode
    Export(exchange::ExportArgs),
    /// Copy blocks into a new archive, or merge them into another
    Copy(maintenance::CopyArgs),
    /// Make a consistent copy of the whole archive, even while it is being recorded to
    Backup(maintenance::BackupArgs),
    /// Delete blocks
    Delete(maintenance::DeleteArgs),
    /// Run Ethereum's BlockchainTests through record, store and replay
    Conformance(conformance::Args),
    /// Serve the archive over HTTP: jobs, metrics and a web page
    Serve(serve::Args),
    /// Write the archive to a folder or to S3, as checksummed shards
    Publish(publish::Args),
    /// Fetch published blocks into the archive
    Pull(pull::Args),
    /// Work on the shards of a server's jobs, as one machine of a cluster
    Worker(worker::Args),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Args),
    /// Write the pages that `man substate` shows
    Manual(manual::Args),
}

impl Command {
    pub(crate) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        match self {
            Self::Demo(args) => args.run(console),
            Self::Record(args) => args.run(console),
            Self::Trace(args) => args.run(console),
            Self::Fuzz(args) => args.run(console),
            Self::Model(args) => args.run(console),
            Self::Scenario(args) => args.run(console),
            Self::Variables(args) => args.run(console),
            Self::Completions(args) => args.run(console),
            Self::Manual(args) => args.run(console),
            Self::Import(args) => args.run(console),
            Self::Export(args) => args.run(console),
            Self::Copy(args) => args.run(console),
            Self::Backup(args) => args.run(console),
            Self::Delete(args) => args.run(console),
            Self::Show(args) => args.run(console),
            Self::Conformance(args) => args.run(console),
            Self::Serve(args) => args.run(console),
            Self::Publish(args) => args.run(console),
            Self::Pull(args) => args.run(console),
            Self::Worker(args) => args.run(console),
            Self::Info => info::run(console),
            Self::Verify(args) => args.run(console),
            Self::Repair(args) => args.run(console),
            Self::Compact => compact::run(console),
        }
    }
}

/// A long run's result is not lost for a file that could not be `written`.
fn print_after(
    console: &Console,
    report: &Report<impl Serialize>,
    sections: &[Section],
    written: eyre::Result<()>,
) -> eyre::Result<Verdict> {
    // With `--json`, the error is the one document.
    if written.is_ok() || !console.args.json {
        console.print(report, || substate_report::print(sections))?;
    }
    written.map(|()| report.verdict)
}

fn print_report(
    console: &Console,
    report: &Report<impl Serialize + Render>,
) -> eyre::Result<Verdict> {
    print_after(console, report, &report.sections(), Ok(()))
}
