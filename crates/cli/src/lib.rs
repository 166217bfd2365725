//! The command line: it parses arguments into a job, runs it, and prints the report.
//!
//! Results go to stdout; progress, logs and errors go to stderr.

mod cases;
mod commands;
mod console;
mod files;
mod format;
mod junit;
mod names;
mod output;
mod peer_flags;
mod progress;
mod rows;
mod selection;

use clap::Parser;
use commands::Command;
use console::{Console, Reported, SharedArgs};
use std::process::ExitCode;
use substate_evm::Engine;
use substate_jobs::{ClusterBackend, Verdict};

/// Record Ethereum transactions as self-contained substates, and replay them off-chain.
#[derive(Debug, Parser)]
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

/// Runs the command in the process's arguments.
///
/// `engine` replays, so a build of one's own can put a changed engine through the same checks.
pub fn run(engine: Engine) -> ExitCode {
    let cluster = cfg_select! {
        feature = "temporal" => Some(substate_cluster::TEMPORAL),
        _ => None,
    };
    run_with_cluster(engine, cluster)
}

/// Like [`run`], with the cluster given by the caller and not by the feature `temporal`.
pub fn run_with_cluster(engine: Engine, cluster: Option<ClusterBackend>) -> ExitCode {
    let Cli { command, shared } = Cli::parse();
    let console = Console::start(shared, engine, cluster);
    match command.run(&console) {
        Ok(Verdict::Pass) => ExitCode::SUCCESS,
        Ok(Verdict::Fail) => ExitCode::from(1),
        Err(error) if error.is::<Reported>() => ExitCode::from(2),
        Err(error) => {
            console.print_error(&substate_model::describe(error.as_ref()));
            ExitCode::from(2)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::CommandFactory;

    #[test]
    fn every_command_has_examples_that_it_accepts() {
        for command in Cli::command().get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples = help.lines().filter(|line| line.starts_with("  "));
            let parsed = examples.map(|line| {
                let words =
                    shlex::split(line).unwrap().into_iter().skip_while(|word| word != "substate");
                Cli::try_parse_from(words.take_while(|word| word != ">" && word != "&&")).unwrap()
            });
            assert!(parsed.count() > 0, "`{}` has no example", command.get_name());
        }
    }
}
