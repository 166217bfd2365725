mod compact;
mod completions;
mod conformance;
mod deadcode;
mod demo;
mod exchange;
mod fork;
mod fuzz;
mod info;
mod maintenance;
mod model;
mod profile;
mod publish;
mod pull;
mod record;
mod repair;
mod replay;
mod scenario;
mod serve;
mod show;
mod trace;
mod variables;
mod verify;
mod worker;

use crate::{
    console::Console,
    format::{counted, speed},
};
use substate_jobs::{Findings, Report, Verdict};
use substate_replayer::Coverage;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Generate a sample chain, record it and replay it
    Demo(demo::Args),
    /// Record blocks into the archive
    Record(record::Args),
    /// Replay transactions, each alone, and check that they do exactly what was recorded
    Replay(replay::Args),
    /// Rerun transactions under another fork, other prices or other code, and say what changes
    #[command(alias = "replay-fork")]
    Fork(fork::Args),
    /// Find the instructions that nothing needs, and the gas that they waste
    Deadcode(deadcode::Args),
    /// Say where gas goes: by opcode, precompile, contract and function
    Profile(profile::Args),
    /// Trace one transaction, as geth would
    Trace(trace::Args),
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
}

impl Command {
    pub(crate) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        match self {
            Self::Demo(args) => args.run(console),
            Self::Record(args) => args.run(console),
            Self::Replay(args) => args.run(console),
            Self::Fork(args) => args.run(console),
            Self::Deadcode(args) => args.run(console),
            Self::Profile(args) => args.run(console),
            Self::Trace(args) => args.run(console),
            Self::Fuzz(args) => args.run(console),
            Self::Model(args) => args.run(console),
            Self::Scenario(args) => args.run(console),
            Self::Variables(args) => args.run(console),
            Self::Completions(args) => args.run(console),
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

/// A job's report, for people.
fn summarize(report: &Report) -> String {
    let mut text = match &report.findings {
        Findings::Record(summary) => record::summarize(summary, report.seconds),
        Findings::Replay(replayed) => replay::summarize(replayed),
        Findings::Fuzz(found) => fuzz::summarize(found, report.seconds),
        Findings::Model(inferred) => model::summarize(inferred),
        Findings::Scenario(done) => scenario::summarize(done, report.seconds, true),
        Findings::Verify(checked) => verify::summarize(checked),
        Findings::Compact(packed) => compact::summarize(packed),
        Findings::Fork(done) => analyzed(fork::summarize(&done.found), &done.coverage, report),
        Findings::Deadcode(done) => {
            analyzed(deadcode::summarize(&done.found), &done.coverage, report)
        }
        Findings::Profile(done) => {
            analyzed(profile::summarize(&done.found), &done.coverage, report)
        }
        Findings::Trace(done) => analyzed(Vec::new(), &done.coverage, report),
    };
    if !report.missing_ranges.is_empty() {
        text += &format!(
            "Not in the archive: blocks {}\n",
            substate_model::abridge(&report.missing_ranges)
        );
    }
    text
}

fn analyzed(
    mut sections: Vec<String>,
    Coverage { transactions, gas, .. }: &Coverage,
    report: &Report,
) -> String {
    sections.retain(|section| !section.is_empty());
    sections.push(format!(
        "{} in {}\n",
        counted(*transactions, "transaction"),
        speed(*transactions, *gas, report.seconds)
    ));
    sections.join("\n\n")
}

/// A long run's result is not lost for a file that could not be `written`.
fn print_after(
    console: &Console,
    report: &Report,
    written: eyre::Result<()>,
) -> eyre::Result<Verdict> {
    // With `--json`, the error is the one document.
    if written.is_ok() || !console.args.json {
        print_report(console, report)?;
    }
    written.map(|()| report.verdict)
}

fn print_report(console: &Console, report: &Report) -> eyre::Result<Verdict> {
    console.print(report, || summarize(report)).map(|()| report.verdict)
}
