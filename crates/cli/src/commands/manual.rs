use crate::console::Console;
use eyre::WrapErr;
use std::path::PathBuf;
use substate_jobs::Verdict;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Example:
  substate manual ~/.local/share/man/man1")]
pub(crate) struct Args {
    /// The folder for the pages: one for the program, and one for each command
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let Self { folder } = self;
        std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(console.program.command(), &folder))
            .wrap_err_with(|| format!("cannot write to {}", folder.display()))?;
        let text = || format!("Wrote the manual to {}", folder.display());
        console.print(&serde_json::json!({ "folder": folder }), text).map(|()| Verdict::Pass)
    }
}
