use crate::console::Console;
use substate_jobs::Verdict;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  substate completions bash > ~/.local/share/bash-completion/completions/substate
  substate completions zsh > ~/.zfunc/_substate")]
pub(crate) struct Args {
    /// The shell to complete for
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> eyre::Result<Verdict> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut console.program.command(),
            "substate",
            &mut script,
        );
        let script = String::from_utf8(script)?;
        console
            .print(&serde_json::json!({ "script": script }), || script.clone())
            .map(|()| Verdict::Pass)
    }
}
