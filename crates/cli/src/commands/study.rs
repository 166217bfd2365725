//! The command of any study. It builds the request that a client of the server would send.

use super::print_after;
use crate::{
    console::Console,
    files, junit,
    names::NamesArgs,
    rows::RowsArgs,
    selection::{NodeArgs, SelectionArgs},
};
use clap::{ArgMatches, Args, FromArgMatches, Subcommand};
use serde_json::json;
use std::path::PathBuf;
use substate_jobs::{
    EngineCommands, JobType, JobTypes, Json, Report, RuleOptions, Study, StudyCommand, Verdict,
    Workspace,
    studies::{fork::ForkStudy, replay::Replay},
};
use substate_model::Selection;

/// Where the studies stand in the list of commands: after `demo` and `record`.
const DISPLAY_ORDER: usize = 2;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
struct JunitArgs {
    /// Also write the result as JUnit XML. For `fork`, the default of --fail-on is then `broken`
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

/// `trace` has a command of its own, for one transaction.
pub(crate) fn has_command(name: &str) -> bool {
    !super::Command::has_subcommand(name)
}

pub(crate) fn add_commands(mut program: clap::Command, job_types: &JobTypes) -> clap::Command {
    for kind in job_types.iter().filter(|kind| has_command(kind.name)) {
        let Some(study) = kind.command else { continue };
        let own = (study.define)(clap::Command::new(kind.name));
        let about = own.get_about().cloned().unwrap_or_default();
        let mut command = own.display_order(DISPLAY_ORDER);
        if study.takes_rules {
            command = RuleOptions::augment_args(command);
        }
        if study.reads_history {
            command = NodeArgs::augment_args(command);
        }
        command = RowsArgs::augment_args(SelectionArgs::augment_args(command));
        if study.takes_names {
            command = NamesArgs::augment_args(command);
        }
        command = match kind.name {
            Replay::NAME => JunitArgs::augment_args(command),
            ForkStudy::NAME => JunitArgs::augment_args(command).alias("replay-fork"),
            _ => command,
        };
        program = program.subcommand(command.about(about));
    }
    program
}

pub(crate) fn run(name: &str, matches: &ArgMatches, console: &Console) -> eyre::Result<Verdict> {
    let mut workspace = console.workspace();
    workspace.engine_commands = EngineCommands::Any;
    let kind = *workspace.job_types.get(name)?;
    let study = kind.command.expect("only studies have such a command");
    let mut selection = Selection::default();
    let report = SelectionArgs::from_arg_matches(matches)?.resolve().and_then(|resolved| {
        selection = resolved;
        run_job(kind, study, matches, &selection, &mut workspace, console)
    });
    let mut written = Ok(());
    if let Ok(Some(path)) = matches.try_get_one::<PathBuf>("junit") {
        written = match name {
            Replay::NAME => junit::write_replay(path, &report),
            _ => junit::write_fork(path, &report),
        };
    }
    let report = report?;
    let written = written.and_then(|()| {
        let outputs = (study.files)(matches, &report, &workspace, &selection)?;
        outputs.iter().try_for_each(|file| files::write(&file.path, &file.content))
    });
    print_after(console, &report, &(kind.sections)(&report)?, written)
}

fn run_job(
    kind: JobType,
    study: StudyCommand,
    matches: &ArgMatches,
    selection: &Selection,
    workspace: &mut Workspace,
    console: &Console,
) -> eyre::Result<Report<Json>> {
    let mut request = (study.fields)(matches)?;
    if study.takes_rules {
        request.extend(serde_json::from_value::<Json>(json!(RuleOptions::from_arg_matches(
            matches
        )?))?);
    }
    // A file in which nothing can fail would pass for a gate.
    if kind.name == ForkStudy::NAME && matches.contains_id("junit") {
        request.entry("fail_on").or_insert("broken".into());
    }
    let documents = files::Documents::read_into(&mut request)?;
    request.insert("type".into(), kind.name.into());
    request.extend(serde_json::from_value::<Json>(json!(selection))?);
    if study.reads_history {
        let source = NodeArgs::from_arg_matches(matches)?.add_to(workspace);
        request.insert("source".into(), source.into());
    }
    if study.takes_names {
        let names = NamesArgs::from_arg_matches(matches)?.resolve(&selection.address)?;
        request.insert("names".into(), json!(names));
    }
    let rows = RowsArgs::from_arg_matches(matches)?.create((kind.columns)())?;
    let spec = documents.blame(workspace.job_types.parse(request))?;
    documents.blame(console.watch(workspace, "Running", rows, |run| spec.run(run)))
}
