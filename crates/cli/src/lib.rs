//! The command line: it parses arguments into a job, runs it, and prints the report.
//!
//! Results go to stdout; progress, logs and errors go to stderr.

mod call_tree;
mod commands;
mod console;
mod files;
mod junit;
mod metrics;
mod names;
mod output;
mod peer_flags;
mod progress;
mod rows;
mod selection;

use clap::{ArgMatches, CommandFactory, FromArgMatches};
use commands::{Command, study};
use console::{Console, Reported, SharedArgs};
use std::process::ExitCode;
use substate_evm::Engine;
use substate_jobs::{ClusterBackend, JobTypes, Study, Verdict};

/// Record Ethereum transactions as self-contained substates, and replay them off-chain.
#[derive(Debug, clap::Parser)]
#[command(
    name = "substate",
    version,
    max_term_width = 100,
    after_help = "\
Start with `substate demo`.

Exit status: 0, all is well; 1, it found a mismatch or a fault; 2, it could not do the work."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: SharedArgs,
}

/// The `substate` program, to which a build of one's own can add.
#[derive(Clone, Debug)]
pub struct Program {
    engine: Engine,
    cluster: Option<ClusterBackend>,
    job_types: JobTypes,
}

impl Default for Program {
    fn default() -> Self {
        let cluster = cfg_select! {
            feature = "temporal" => Some(substate_cluster::TEMPORAL),
            _ => None,
        };
        Self { engine: Engine::REFERENCE, cluster, job_types: JobTypes::default() }
    }
}

impl Program {
    /// Replays on another engine, to put that through the same checks.
    pub fn with_engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// Has this cluster, whether or not the feature `temporal` is on.
    pub fn with_cluster(self, cluster: ClusterBackend) -> Self {
        Self { cluster: Some(cluster), ..self }
    }

    /// Adds a study, as a command and as a type of job.
    pub fn with_study<S: Study>(mut self) -> Self {
        self.job_types.add::<S>();
        self
    }

    /// Runs the command in the process's arguments.
    pub fn run(self) -> ExitCode {
        let matches = self.command().get_matches();
        let shared = SharedArgs::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let console = Console::start(shared, self);
        match run_command(&matches, &console) {
            Ok(Verdict::Pass) => ExitCode::SUCCESS,
            Ok(Verdict::Fail) => ExitCode::from(1),
            Err(error) if error.is::<Reported>() => ExitCode::from(2),
            Err(error) => {
                console.print_error(&substate_model::describe(error.as_ref()));
                ExitCode::from(2)
            }
        }
    }

    fn command(&self) -> clap::Command {
        study::add_commands(Cli::command(), &self.job_types)
    }
}

/// Runs the program with `engine` as the one that replays.
pub fn run(engine: Engine) -> ExitCode {
    Program::default().with_engine(engine).run()
}

fn run_command(matches: &ArgMatches, console: &Console) -> eyre::Result<Verdict> {
    let (name, own) = matches.subcommand().expect("a command is required");
    if let Some(address) = &console.args.metrics {
        metrics::export(address, name, console.workspace().path)?;
    }
    if study::has_command(name) {
        study::run(name, own, console)
    } else {
        Command::from_arg_matches(matches)?.run(console)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_that_it_accepts() {
        let program = Program::default().command();
        for command in program.get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples = help.lines().filter(|line| line.starts_with("  "));
            let parsed = examples.map(|line| {
                let words =
                    shlex::split(line).unwrap().into_iter().skip_while(|word| word != "substate");
                let words = words.take_while(|word| word != ">" && word != "&&");
                program.clone().try_get_matches_from(words).unwrap()
            });
            assert!(parsed.count() > 0, "`{}` has no example", command.get_name());
        }
    }
}
