use crate::{console::Console, progress::Bar};
use std::{
    path::{Path, PathBuf},
    time::Instant,
};
use substate_archive::RepairReport;
use substate_jobs::{Progress, Verdict};
use substate_model::abridge;
use substate_report::format::counted;
use substate_server::JobsRepaired;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate repair
  substate repair --jobs substate-data/jobs

It needs room for a second copy, and keeps the damaged files until you delete them.
Exit status 1 means that something could not be kept.")]
pub(crate) struct Args {
    /// Repair this job store, and not the archive
    #[arg(long, value_name = "DIR")]
    jobs: Option<PathBuf>,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let start = Instant::now();
        if let Some(folder) = self.jobs {
            let report = substate_server::repair_jobs(&folder)?;
            return console.print_outcome(&report, report.is_whole, start, || {
                describe_jobs(&report).join("\n")
            });
        }
        let mut bar = Bar::new("Repairing");
        let report = substate_archive::repair(&console.workspace().path, |share| {
            bar.step(Progress { fraction: Some(share), ..Progress::default() })
        })?;
        drop(bar);
        let is_whole =
            report.lost_ranges.is_empty() && report.lost_headers == 0 && !report.lost_world_state;
        console.print_outcome(&report, is_whole, start, || describe_archive(&report).join("\n"))
    }
}

fn describe_archive(report: &RepairReport) -> Vec<String> {
    let blocks = counted(report.blocks, "block");
    if !report.was_damaged {
        return vec![format!("Nothing to repair: {blocks}, and no fault")];
    }
    let mut lines = vec![format!("Kept {blocks}")];
    if !report.lost_ranges.is_empty() {
        lines.push(format!("Lost blocks {}; record them again", abridge(&report.lost_ranges)));
    }
    if report.lost_headers > 0 {
        let headers = counted(report.lost_headers, "header");
        lines.push(format!("Lost {headers}; the same `record` command adds them again"));
    }
    if report.lost_world_state {
        lines.push("Lost the world state, so the next import starts at genesis".into());
    }
    lines.extend(report.damaged_files.as_deref().map(set_aside));
    lines
}

fn describe_jobs(report: &JobsRepaired) -> Vec<String> {
    let jobs = counted(report.jobs, "job");
    if !report.was_damaged {
        return vec![format!("Nothing to repair: {jobs}, and no fault")];
    }
    let mut lines = vec![format!("Kept {jobs}")];
    if !report.is_whole {
        lines.push("Other jobs, or the last changes to these, are lost".into());
    }
    lines.extend(report.damaged_files.as_deref().map(set_aside));
    lines
}

fn set_aside(folder: &Path) -> String {
    format!("The damaged files are in {}, until you delete them", folder.display())
}
